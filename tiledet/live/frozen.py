"""Whether a picture with people in it has stopped."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.live.pictures import size_of


@dataclass(frozen=True)
class FreezeSettings:
    """Changes are those of a block of the picture, in mean grey levels."""

    interval: float = 0.5  # s between the frames that are compared
    rest: float = 2.0  # s after a sign of life, in which none are
    patience: float = 16.0  # s in which everyone moves a little
    remembered: int = 48  # pictures
    grid: tuple[int, int] = (16, 12)  # blocks across and down
    block: int = 8  # samples along a block's side
    repeated: float = 0.2  # the change that all blocks stay under, but for those of a burnt-in clock
    clock_share: float = 0.1  # of the blocks
    grain: float = 0.8  # the change that a sensor's noise gives three blocks in four
    even: float = 1.35  # times that, which it gives hardly any. A codec's errors keep to the edges.
    stir: float = 2.5  # the change in someone who moves, over a key frame's, which changes all blocks
    stride: float = 16.0  # the change in someone who walks, which no key frame reaches


FREEZE = FreezeSettings()


class FreezeWatch:
    """A frozen picture repeats itself. If it is encoded again it changes too, but only by a codec's errors.

    A quiet room's picture may do the same, so there have to be people in it, who never hold quite still.
    """

    def __init__(self, settings: FreezeSettings = FREEZE) -> None:
        self._settings = settings
        self._shown: deque[np.ndarray] = deque(maxlen=settings.remembered)
        self._compared_at = self._alive_at = self._repeated_at = -np.inf

    def __call__(self, image: np.ndarray, time: float, boxes: np.ndarray) -> bool:
        """Whether the picture is frozen, given the `boxes` (N, 4) of the people who were last seen."""
        settings = self._settings
        if not len(boxes):
            self._alive_at = time
        elif time - self._compared_at >= settings.interval and time - self._alive_at >= settings.rest:
            self._compared_at, changes = time, self._changes(image)
            latest, novelty = changes[-1], changes.min(0)
            if self._stirs(latest, boxes / np.tile(size_of(image), 2)) or self._has_grain(latest, novelty):
                self._alive_at = time
            if np.quantile(novelty, 1 - settings.clock_share) < settings.repeated:
                self._repeated_at = time
        return time - self._alive_at > settings.patience > time - self._repeated_at

    def _stirs(self, change: np.ndarray, people: np.ndarray) -> bool:
        settings = self._settings
        stirred = change > min(settings.stir + 3 * np.quantile(change, 0.75), settings.stride)
        blocks = (people * np.tile(settings.grid, 2)).astype(int).tolist()
        return any(stirred[top : bottom + 1, left : right + 1].any() for left, top, right, bottom in blocks)

    def _has_grain(self, change: np.ndarray, novelty: np.ndarray) -> bool:
        """Whether the picture changes all over: evenly, or else into one that it has not shown lately."""
        settings = self._settings
        calm, most = np.quantile(change, (0.25, 1 - settings.clock_share))
        return calm > settings.grain and (
            most < settings.even * calm or np.quantile(novelty, 0.25) > settings.grain
        )

    def _changes(self, image: np.ndarray) -> np.ndarray:
        """(N, rows, columns) from each remembered picture, the oldest first."""
        (columns, rows), block = self._settings.grid, self._settings.block
        size = (columns * block, rows * block)
        samples = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)[..., 1].copy()
        changes = [cv2.absdiff(samples, earlier) for earlier in self._shown] or [np.full_like(samples, 255)]
        self._shown.append(samples)
        sums = np.diff(np.diff(cv2.integral(np.vstack(changes))[::block, ::block], axis=0))
        return sums.reshape(-1, rows, columns) / block**2
