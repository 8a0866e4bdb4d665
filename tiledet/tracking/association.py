"""Which sighting is whom."""

from dataclasses import dataclass

import numpy as np

Pair = tuple[float, int, int]  # its gain, a track's row, and a sighting's column


@dataclass(frozen=True)
class Matching:
    """Costs are log odds against a sighting being a track's. A pair's gain is `stranger` less its costs."""

    tails: float = 6.0  # degrees of freedom of Student's t: people do start and turn abruptly
    stranger: float = 11.0  # the cost past which it is someone else
    weakness: float = 4.0  # times minus the log of the score: a weak sighting must be just where expected
    relabelling: float = 1.0  # of another posture, and again of another seat
    seniority: float = 4.0  # the head start, among rivals, of a track that is believed in and has an id
    close_call: float = 5.0  # the lead within which clothes are compared
    sampling: float = 1.0  # s between samples of people's clothes, while motion tells them apart


MATCHING = Matching()


def close_calls(pairs: list[Pair]) -> list[Pair]:
    """Those of the `pairs`, best first, that nearly beat all their rivals, and have a rival that does too."""
    by_row: dict[int, float] = {}
    by_column: dict[int, float] = {}
    near, rows, columns = [], set(), set()
    for pair in pairs:
        gain, row, column = pair
        if by_row.setdefault(row, gain) < gain + MATCHING.close_call > by_column.setdefault(column, gain):
            near.append(pair)
            if by_row[row] != gain:
                rows.add(row)
            if by_column[column] != gain:
                columns.add(column)
    return [pair for pair in near if pair[1] in rows or pair[2] in columns] if rows or columns else []


def best_matches(pairs: list[Pair]) -> dict[int, int]:
    """By row its column, one to one, such that the gains sum highest. They are positive, and best first."""
    # Nearly always each sighting can have the track that suits it best, which no assignment can beat.
    favourites = {column: row for _, row, column in reversed(pairs)}
    matches = {row: column for column, row in favourites.items()}
    if len(matches) == len(favourites):
        return matches
    from scipy.optimize import linear_sum_assignment  # slow to import, and only tracking needs it

    table = np.zeros((max([row for _, row, _ in pairs]) + 1, max(favourites) + 1))
    for gain, row, column in pairs:
        table[row, column] = -gain
    rows, columns = (side.tolist() for side in linear_sum_assignment(table))
    return {row: column for row, column in zip(rows, columns, strict=True) if table[row, column]}
