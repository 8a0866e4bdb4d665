"""Whether a picture with people in it has stopped."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.live.pictures import size_of


@dataclass(frozen=True)
class FreezeSettings:
    interval: float = 0.5  # s between the frames that are compared
    patience: float = 15.0  # s in which everyone moves a little
    remembered: int = 48  # pictures
    grid: tuple[int, int] = (16, 12)  # blocks across and down
    block: int = 8  # samples along a block's side
    fresh: float = (
        0.8  # grey levels by which a block's samples differ, on average, from all that it has shown
    )
    overlay: float = 0.08  # the share of the blocks that a burnt-in clock may keep changing


FREEZE = FreezeSettings()


class FreezeWatch:
    """A live picture keeps showing something new, if only the sensor's noise. A frozen one does not.

    When it is encoded again it does change, with each key frame, but it only goes round the same few
    pictures. An empty room may do that too, so there have to be people in it, who never hold quite still.
    """

    def __init__(self, settings: FreezeSettings = FREEZE) -> None:
        self._settings = settings
        self._shown: deque[np.ndarray] = deque(maxlen=settings.remembered)
        self._compared_at = self._alive_at = -np.inf

    def __call__(self, image: np.ndarray, time: float, boxes: np.ndarray) -> bool:
        """Whether the picture is frozen, given the `boxes` (N, 4) of the people who were last seen."""
        if not len(boxes) or not self._shown:
            self._alive_at = time
        if abs(time - self._compared_at) >= self._settings.interval:
            self._compared_at = time
            if self._is_alive(image, boxes):
                self._alive_at = time
        return time - self._alive_at > self._settings.patience

    def _is_alive(self, image: np.ndarray, boxes: np.ndarray) -> bool:
        settings = self._settings
        size = (settings.grid[0] * settings.block, settings.grid[1] * settings.block)
        samples = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)[..., 1].copy()
        fresh = np.ones(settings.grid[::-1], bool)
        if self._shown:
            changes = np.vstack([cv2.absdiff(samples, earlier) for earlier in self._shown])
            sums = cv2.integral(changes)[:: settings.block, :: settings.block]
            least = np.diff(np.diff(sums, axis=0)).reshape(-1, *fresh.shape).min(0)
            fresh = least > settings.fresh * settings.block**2
        self._shown.append(samples)
        blocks = (boxes * np.tile(np.divide(settings.grid, size_of(image)), 2)).astype(int).tolist()
        moves = (fresh[top : bottom + 1, left : right + 1].any() for left, top, right, bottom in blocks)
        return bool(fresh.mean() > settings.overlay or any(moves))
