"""The foreground gate (Dibra 4.4): which tiles are worth scoring in this frame."""

import cv2
import numpy as np

SIDE = 128  # pixels along the longer side of the picture that the gate sees
LEAST_LENGTH = 5  # of a tile's box in that picture, which is made larger if need be
MIN_SHARE = 0.2  # of a tile's box that has to be foreground
SHADOW = 127  # MOG2's mark for a pixel that has only darkened


class Gate:
    """Zivkovic's mixture model with shadow detection, for tiles with `boxes` (T, 4) in frames of `size`."""

    def __init__(self, boxes: np.ndarray, size: tuple[int, int]) -> None:
        shortest = (boxes[:, 2:] - boxes[:, :2]).max(1).min()
        zoom = max(SIDE / max(size), LEAST_LENGTH / max(shortest, LEAST_LENGTH))
        self._size = tuple(max(round(side * zoom), 1) for side in size)
        self._scale = np.tile(np.divide(self._size, size), 2)
        self._mixture = cv2.createBackgroundSubtractorMOG2(history=300, varThreshold=25, detectShadows=True)
        self._mixture.setNMixtures(3)
        left, top, right, bottom = self._cells(boxes).T
        stride = self._size[0] + 1
        self._corners = np.stack([y * stride + x for y in (top, bottom) for x in (left, right)])
        self._needed = np.maximum(MIN_SHARE * (right - left) * (bottom - top), 1)

    def __call__(self, frame: np.ndarray, known: np.ndarray) -> np.ndarray:
        """(T,) which tiles are open. The boxes `known` (N, 4) count as foreground, however still they are."""
        foreground = (self._mixture.apply(cv2.resize(frame, self._size)) > SHADOW).view(np.uint8)
        for left, top, right, bottom in self._cells(known).tolist():
            foreground[top:bottom, left:right] = 1
        top_left, top_right, bottom_left, bottom_right = cv2.integral(foreground).take(self._corners)
        return bottom_right - bottom_left - top_right + top_left >= self._needed

    def _cells(self, boxes: np.ndarray) -> np.ndarray:
        return np.rint(boxes * self._scale).astype(int).clip(0, np.tile(self._size, 2))
