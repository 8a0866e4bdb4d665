"""The foreground gate (Dibra 4.4): which tiles are worth scoring in this frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.tiles.search import Light

SHADOW = 127  # MOG2's mark for a pixel that has only darkened


@dataclass(frozen=True)
class GateSettings:
    side: int = 128  # pixels along the longer side of the picture that the gate sees
    least_length: int = 5  # of a tile's box in that picture, which is made larger if need be
    min_share: float = 0.2  # of a tile's box that has to be foreground
    history: int = 300  # frames
    deviations: float = 5.0  # from all of a pixel's usual colours, at which it is foreground
    colours: int = 3  # that a pixel may usually have
    noisy: float = 4.0  # grey levels, from which each pixel of the picture is the mean of many


GATE = GateSettings()


class Gate:
    """Zivkovic's mixture model with shadow detection, for tiles with `boxes` (T, 4) in frames of `size`.

    Attributes:
        light: the darkness and fog to take out of frames first, as they would hide people from it.
    """

    def __init__(self, boxes: np.ndarray, size: tuple[int, int], settings: GateSettings = GATE) -> None:
        self.light: Light | None = None
        self._settings = settings
        shortest = (boxes[:, 2:] - boxes[:, :2]).max(1).min()
        zoom = max(settings.side / max(size), settings.least_length / max(shortest, settings.least_length))
        self._size = tuple(max(round(side * zoom), 1) for side in size)
        self._scale = np.tile(np.divide(self._size, size), 2)
        self._mixture = cv2.createBackgroundSubtractorMOG2(settings.history, settings.deviations**2, True)
        self._mixture.setNMixtures(settings.colours)
        left, top, right, bottom = self._cells(boxes).T
        stride = self._size[0] + 1
        self._corners = np.stack([y * stride + x for y in (top, bottom) for x in (left, right)])
        self._needed = np.maximum(settings.min_share * (right - left) * (bottom - top), 1)

    def __call__(self, frame: np.ndarray, known: np.ndarray) -> np.ndarray:
        """(T,) which tiles are open. The boxes `known` (N, 4) count as foreground, however still they are."""
        foreground = (self._mixture.apply(self._picture(frame)) > SHADOW).view(np.uint8)
        for left, top, right, bottom in self._cells(known).tolist():
            foreground[top:bottom, left:right] = 1
        top_left, top_right, bottom_left, bottom_right = cv2.integral(foreground).take(self._corners)
        return bottom_right - bottom_left - top_right + top_left >= self._needed

    def _picture(self, frame: np.ndarray) -> np.ndarray:
        if self.light and self.light.noise > self._settings.noisy:
            frame = cv2.resize(frame, [2 * side for side in self._size])
        picture = cv2.resize(frame, self._size)
        return self.light.undone(picture) if self.light else picture

    def _cells(self, boxes: np.ndarray) -> np.ndarray:
        return np.rint(boxes * self._scale).astype(int).clip(0, np.tile(self._size, 2))
