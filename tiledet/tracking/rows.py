"""Tables of arrays with one row for each person."""

from typing import Self

import numpy as np


class Rows:
    """For a dataclass whose fields are arrays of one length, or other `Rows`."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        """By indices, not by a mask. For small arrays `take` is several times as fast as indexing."""
        columns = vars(self).values()
        return type(self)(*[each[rows] if isinstance(each, Rows) else each.take(rows, 0) for each in columns])

    def __add__(self, other: Self) -> Self:
        """These rows, then the other's."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*[a + b if isinstance(a, Rows) else np.concatenate([a, b]) for a, b in pairs])
