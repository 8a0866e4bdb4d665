"""Tables of arrays with one row for each person."""

from typing import Any, Self

import numpy as np


class Rows:
    """For a dataclass whose fields are arrays of one length, other `Rows`, or None."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*[None if column is None else column[rows] for column in vars(self).values()])

    def __add__(self, other: Self) -> Self:
        """These rows, then the other's."""
        return type(self)(*map(_joined, vars(self).values(), vars(other).values()))


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    return first and first + second
