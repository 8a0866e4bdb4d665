"""Whether a picture with people in it has stopped."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.live.pictures import size_of


@dataclass(frozen=True)
class FreezeSettings:
    """A block's novelty is how far it is, in mean grey levels, from all that it has shown lately."""

    interval: float = 0.5  # s between the frames that are compared
    rest: float = 2.0  # s after a sign of life, in which none are
    patience: float = 16.0  # s in which everyone moves a little
    remembered: int = 48  # pictures
    grid: tuple[int, int] = (16, 12)  # blocks across and down
    block: int = 8  # samples along a block's side
    repeated: float = 0.2  # the novelty that all blocks stay under, but for those of a burnt-in clock
    clock_share: float = 0.1  # of the blocks
    grain: float = 0.8  # the novelty that a sensor's noise gives most blocks
    stir: float = 2.5  # the novelty of someone who moves, over that of a key frame, which changes all blocks
    stride: float = 12.0  # the novelty of someone who walks, which no key frame reaches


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
            self._compared_at, novelty = time, self._novelty(image)
            calm, usual, most = np.quantile(novelty, (0.25, 0.75, 1 - settings.clock_share))
            blocks = (boxes * np.tile(np.divide(settings.grid, size_of(image)), 2)).astype(int).tolist()
            stir = max(
                novelty[top : bottom + 1, left : right + 1].max(initial=0)
                for left, top, right, bottom in blocks
            )
            if calm > settings.grain or stir > min(settings.stir + 3 * usual, settings.stride):
                self._alive_at = time
            if most < settings.repeated:
                self._repeated_at = time
        return self._is_frozen(time)

    def _is_frozen(self, time: float) -> bool:
        return time - self._alive_at > self._settings.patience > time - self._repeated_at

    def _novelty(self, image: np.ndarray) -> np.ndarray:
        (columns, rows), block = self._settings.grid, self._settings.block
        samples = cv2.resize(image, (columns * block, rows * block), interpolation=cv2.INTER_NEAREST)[
            ..., 1
        ].copy()
        changes = [cv2.absdiff(samples, earlier) for earlier in self._shown] or [np.full_like(samples, 255)]
        self._shown.append(samples)
        sums = np.diff(np.diff(cv2.integral(np.vstack(changes))[::block, ::block], axis=0))
        return sums.reshape(-1, rows, columns).min(0) / block**2
