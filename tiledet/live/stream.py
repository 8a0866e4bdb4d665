"""Detection in one camera's frames, in their order, with all that earlier frames can add."""

import math
from collections.abc import Callable

import numpy as np

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.live.coverage import Coverage
from tiledet.live.pictures import Picture, as_rgb, size_of
from tiledet.live.scheduler import Scheduler

NOMINAL_FPS = 10  # for frames that come without a time

Finder = Callable[[np.ndarray, float], Detections]
Follower = Callable[[Detections, float, tuple[int, int], np.ndarray], Detections]


class Stream:
    """`people = stream(frame)` for each frame in turn. Made by `Detector.stream`.

    Args:
        find: the people in an RGB frame at a time.
        follow: what a tracker makes of them, given the frame's size and the frame too.
        coverage: the floor that `find` watches, which it keeps up to date.
    """

    def __init__(
        self, find: Finder, follow: Follower | None = None, coverage: Coverage | None = None
    ) -> None:
        self._find, self._follow, self.coverage = find, follow, coverage or Coverage()
        self._time = -1 / NOMINAL_FPS

    def __call__(self, frame: Picture, time: float | None = None) -> Detections:
        """`time` is in seconds. Raises `CameraMoved` or `Unreadable` for as long as nothing can be judged."""
        image = as_rgb(frame)
        self._time = self._time + 1 / NOMINAL_FPS if time is None else _seconds(time)
        people = self._find(image, self._time)
        return self._follow(people, self._time, size_of(image), image) if self._follow else people

    def note_skipped(self, frames: int) -> None:
        """Say how many of the camera's frames were skipped since the last, so that it can catch up."""
        if isinstance(self._find, Scheduler):
            self._find.is_behind = frames > 0


def _seconds(time: float) -> float:
    try:
        if math.isfinite(time):
            return float(time)
    except TypeError:
        pass
    raise InputError(f"a frame's time is a number of seconds, not {time!r}")
