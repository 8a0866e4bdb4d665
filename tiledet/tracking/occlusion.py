"""Who is hidden behind whom."""

from bisect import bisect
from collections.abc import Iterable

import cv2
import numpy as np

from tiledet.scene.scene import PERSON_HEIGHT

Rect = tuple[float, ...]  # left, top, width and height, as OpenCV has them

IN_VIEW, HIDDEN = 0.3, 0.8  # the shares of a box behind someone else at which it is so
BODY_RADIUS = 0.3  # m


class Occluders:
    """The people in one frame who may hide others. They are sorted, so that a query visits few of a crowd."""

    def __init__(self, rects: Iterable[Rect]) -> None:
        self._rects = sorted(rects)
        self._lefts = [rect[0] for rect in self._rects]
        self._widest = max([rect[2] for rect in self._rects], default=0)

    def visibility(self, rect: Rect, abreast: float = 0.0) -> float:
        """1 in the open, and 0 behind someone whose feet are lower in the picture.

        Those also count whose feet are higher by less than the share `abreast` of its height.
        """
        left, top, width, height = rect
        feet, most = top + (1 - abreast) * height, 0.0
        first, last = bisect(self._lefts, left - self._widest), bisect(self._lefts, left + width)
        for other in self._rects[first:last]:
            if other[1] + other[3] > feet and (share := cover(rect, other)) > most:
                most = share
        return 1.0 if most <= IN_VIEW else max(HIDDEN - most, 0) / (HIDDEN - IN_VIEW)


def cover(rect: Rect, other: Rect) -> float:
    """The share of `rect` that lies in the `other`."""
    return cv2.rectangleIntersectionArea(rect, other) / (rect[2] * rect[3] + 1e-12)


def overlap(rect: Rect, other: Rect) -> float:
    """Intersection over union."""
    common = cv2.rectangleIntersectionArea(rect, other)
    return common / (rect[2] * rect[3] + other[2] * other[3] - common)


def silhouettes(camera: np.ndarray, positions: np.ndarray) -> list[Rect]:
    """Round people at floor points (2, N), in radians of bearing and dip from a camera at (x, y, z)."""
    x, y = positions - camera[:2, None]
    sides = [[BODY_RADIUS], [camera[2] - PERSON_HEIGHT], [camera[2]]]
    half, top, bottom = np.arctan2(sides, np.hypot(x, y))
    return list(zip(*np.array([np.arctan2(y, x) - half, top, 2 * half, bottom - top]).tolist(), strict=True))
