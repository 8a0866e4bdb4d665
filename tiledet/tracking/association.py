"""Which sighting is whom."""

from dataclasses import dataclass

import numpy as np

from tiledet.tracking.motion import Candidates


@dataclass(frozen=True)
class Matching:
    """Costs are log odds against a sighting being a track's."""

    tails: float = 6.0  # degrees of freedom of Student's t: people do start and turn abruptly
    stranger: float = 11.0  # the cost past which it is someone else
    blur: float = 1.0
    weakness: float = 4.0  # of a sighting that scores 0, which so has to be just where it is expected
    relabelling: float = 1.0  # of another posture, and again of another seat
    seniority: float = 4.0  # the head start, among rivals, of a track that is believed in and has an id
    colour: float = 1.0
    looking: float = 0.5  # s between looks at people's clothes, while motion tells them apart

    def costs(self, pairs: Candidates, axes: int, scores: np.ndarray, relabelled: np.ndarray) -> np.ndarray:
        """(P,) for readings of so many `axes`, the sightings' `scores` (P,), and changed labels (P, 2)."""
        distance = (self.tails + axes) / 2 * np.log1p(pairs.squares / self.tails)
        return (
            distance
            + pairs.vagueness
            - self.weakness * np.log(scores + 1e-9)
            + relabelled @ np.full(2, self.relabelling)
        )


def are_contested(rows: np.ndarray, columns: np.ndarray) -> bool:
    """Whether any two of the pairs share a track or a sighting."""
    return min(len(set(rows.tolist())), len(set(columns.tolist()))) < len(rows)


def best_pairs(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The indices of the pairs, no two with a row or a column in common, whose `gains` (P,) sum highest."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and only tracking needs it

    shape = rows.max() + 1, columns.max() + 1
    table, index = np.zeros(shape), np.full(shape, -1)
    table[rows, columns], index[rows, columns] = gains, np.arange(len(gains))
    chosen = index[linear_sum_assignment(table, maximize=True)]
    return chosen[chosen >= 0]
