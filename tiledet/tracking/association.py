"""Which sighting is whom."""

from dataclasses import dataclass

import numpy as np

from tiledet.tracking.motion import Candidates


@dataclass(frozen=True)
class Matching:
    """Costs are log odds against a sighting being a track's."""

    tails: float = 6.0  # degrees of freedom of Student's t: people do start and turn abruptly
    stranger: float = 11.0  # the cost past which it is someone else
    weakness: float = 4.0  # times minus the log of the score: a weak sighting must be just where expected
    relabelling: float = 1.0  # of another posture, and again of another seat
    seniority: float = 4.0  # the head start, among rivals, of a track that is believed in and has an id
    close_call: float = 5.0  # the lead within which clothes are asked
    looking: float = 1.0  # s between looks at people's clothes, while motion tells them apart

    def gains(self, pairs: Candidates, axes: int, scores: np.ndarray, relabelled: np.ndarray) -> np.ndarray:
        """(P,) for readings of so many `axes`, the sightings' `scores` (P,), and changed labels (P, 2)."""
        distance = (self.tails + axes) / 2 * np.log1p(pairs.squares / self.tails) + pairs.vagueness
        doubts = self.weakness * np.log(scores + 1e-9) - relabelled @ (self.relabelling, self.relabelling)
        return self.stranger - distance + doubts


def contested(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(P,) whether each pair shares its track or its sighting with another."""
    return np.bincount(rows)[rows] + np.bincount(columns)[columns] > 2


def near_best(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, margin: float) -> np.ndarray:
    """(P,) whether each pair's gain is within `margin` of the best of all that share a side with it."""
    are_rivals = (rows[:, None] == rows) | (columns[:, None] == columns)
    return gains > (are_rivals * gains).max(1) - margin


def best_pairs(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The indices of the pairs, no two with a row or a column in common, whose `gains` (P,) sum highest.

    The `rows` are in order.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and only tracking needs it

    table = np.zeros((rows[-1] + 1, max(columns.tolist()) + 1))
    table[rows, columns] = gains
    table[linear_sum_assignment(table, maximize=True)] *= -1  # marks them, unless they gain nothing
    return (table[rows, columns] < 0).nonzero()[0]
