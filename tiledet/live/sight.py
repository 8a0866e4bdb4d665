"""What the cameras of one floor can judge between them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

Mask = Callable[[np.ndarray], np.ndarray]  # floor points (N, 2) to (N,) bool


class Observer(Protocol):
    """A `Lookout`, or one moved into a floor's coordinates."""

    @property
    def is_healthy(self) -> bool: ...
    @property
    def judges_all(self) -> bool: ...
    @property
    def places(self) -> np.ndarray: ...
    def covers(self, points: np.ndarray) -> np.ndarray: ...
    def judges(self, points: np.ndarray) -> np.ndarray: ...


class Sight(NamedTuple):
    """A place is unknown if some camera covers it, and none can judge it now.

    Attributes:
        knows: the opposite of that.
        is_whole: whether the number of people on the floor is known.
    """

    knows: Mask
    is_whole: bool

    @classmethod
    def of(cls, cameras: Sequence[Observer]) -> "Sight":
        if all(camera.judges_all for camera in cameras):
            return WHOLE

        def knows(points: np.ndarray) -> np.ndarray:
            is_covered = np.any([camera.covers(points) for camera in cameras], 0)
            return ~is_covered | np.any([camera.judges(points) for camera in cameras], 0)

        return cls(knows, all(camera.is_healthy or knows(camera.places).all() for camera in cameras))


WHOLE = Sight(lambda points: np.ones(len(points), bool), True)
