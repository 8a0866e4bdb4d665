"""Whether the camera still points where it did, judged by landmarks in its empty view."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from tiledet.errors import InputError

# As shares of the image's longer side:
MAX_SHIFT = 0.02  # past this a turned lens no longer just slides the picture, and positions drift
MAX_DEFORMATION = 0.006  # how far a turn or zoom may move the image's corners

# Pictures are compared at one size. In its pixels:
SIDE = 384
RADIUS = 10  # of a landmark
REACH = 11  # of the search, a little past the limit

GRID = 6  # landmarks along each side, so that neither a crowd nor a burnt-in clock holds most of them
MIN_CORRELATION = 0.35
QUORUM = 6  # landmarks that must agree


class CameraMoved(InputError):
    """The picture is not the view that the model was trained for."""


class View(NamedTuple):
    """What a frame says about the camera.

    Attributes:
        shift: (dx, dy) in background pixels: what the background shows at p, the frame shows at p + shift.
        problem: why the view is no longer this camera's, or None if it is.
    """

    shift: tuple[float, float]
    problem: str | None


class ShiftWatch:
    """Finds patches of the background in frames by their texture, which light hardly changes.

    A frame too dark or blank to judge gets the last verdict. A background without landmarks accepts all.
    """

    def __init__(self, background: np.ndarray) -> None:
        height, width = background.shape[:2]
        self._scale = max(width, height) / SIDE
        self._size = (round(width / self._scale), round(height / self._scale))
        grey = self._grey(background)
        texture = _texture(grey)
        self._places = _landmarks(grey, texture)
        self._patches = [_around(texture, place, RADIUS) for place in self._places]
        self._view = View((0.0, 0.0), None)

    def __call__(self, frame: np.ndarray) -> View:
        """Judge an RGB uint8 frame of the background's aspect."""
        grey = self._grey(frame)
        texture = _texture(grey)
        found: dict[tuple[int, int], tuple[float, float]] = {}
        for half in (0, 1):  # Half of the landmarks are enough to tell that all is well.
            for place, patch in zip(self._places[half::2], self._patches[half::2], strict=True):
                if shift := _find(patch, _around(texture, place, RADIUS + REACH)):
                    found[place] = shift
            view = self._judge(np.array([*found], np.float32), np.array([*found.values()], np.float32))
            if view.problem is None:
                break
        lit = (_has_detail(_around(grey, place, RADIUS + REACH)) for place in self._places)
        if view.problem is None or sum(lit) >= max(2 * QUORUM, len(self._places) / 2):
            self._view = view
        return self._view

    def _grey(self, rgb: np.ndarray) -> np.ndarray:
        # Not OpenCV's resize, whose threads would go on spinning on the cores that the detector needs next.
        step = max(rgb.shape[1] // (2 * self._size[0]), 1)
        green = torch.from_numpy(rgb[step // 2 :: step, step // 2 :: step, 1].astype(np.float32))[None, None]
        return F.interpolate(green, self._size[::-1], mode="bilinear", antialias=True)[0, 0].numpy()

    def _judge(self, places: np.ndarray, shifts: np.ndarray) -> View:
        limit = f"{MAX_SHIFT * SIDE * self._scale:.0f} px"
        lost = View(self._view.shift, f"the camera has moved by more than {limit}, or this is another camera")
        if len(places) < QUORUM:
            return lost
        motion, agreeing = cv2.estimateAffinePartial2D(places, places + shifts, ransacReprojThreshold=1)
        if motion is None or agreeing.sum() < max(QUORUM, len(self._places) / 5):
            return lost
        deformation = np.hypot(motion[0, 0] - 1, motion[1, 0]) * np.hypot(*self._size) / 2
        if deformation > MAX_DEFORMATION * SIDE:
            return View(self._view.shift, "the camera has turned or zoomed")
        dx, dy = (np.median(shifts[agreeing[:, 0] > 0], 0) * self._scale).tolist()
        if np.hypot(dx, dy) > MAX_SHIFT * SIDE * self._scale:
            return View((dx, dy), f"the camera has moved by {np.hypot(dx, dy):.0f} px; the limit is {limit}")
        return View((dx, dy), None)


def _texture(grey: np.ndarray) -> np.ndarray:
    """Fine detail at equal contrast everywhere, so that a shadow's edge cannot drown the rest of a patch."""
    detail = cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (5, 5))
    return detail / (cv2.blur(np.abs(detail), (5, 5)) + 1)


def _around(grey: np.ndarray, place: tuple[int, int], radius: int) -> np.ndarray:
    x, y = place
    return grey[y - radius : y + radius + 1, x - radius : x + radius + 1]


def _landmarks(grey: np.ndarray, texture: np.ndarray) -> list[tuple[int, int]]:
    """The strongest corner in each cell of a grid, unless it is faint or has a double nearby."""
    margin = RADIUS + REACH
    height, width = grey.shape
    if min(width, height) < 2 * margin + GRID:
        return []
    strength = cv2.cornerMinEigenVal(grey, 2 * RADIUS - 5)
    xs, ys = (np.linspace(margin, side - margin, GRID + 1).astype(int).tolist() for side in (width, height))
    places = []
    for row, column in np.ndindex(GRID, GRID):
        x, y = cv2.minMaxLoc(strength[ys[row] : ys[row + 1], xs[column] : xs[column + 1]])[3]
        place = (xs[column] + x, ys[row] + y)
        patch = _around(texture, place, RADIUS)
        correlation = cv2.matchTemplate(_around(texture, place, margin), patch, cv2.TM_CCOEFF_NORMED)
        _around(correlation, (REACH, REACH), 3)[:] = 0
        if _around(grey, place, RADIUS).std() > 3 and correlation.max() < 0.9:
            places.append(place)
    return places


def _find(patch: np.ndarray, window: np.ndarray) -> tuple[float, float] | None:
    """The patch's offset from the window's centre, to a fraction of a pixel, if it is there."""
    correlation = cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(correlation)
    if best < MIN_CORRELATION or max(abs(x - REACH), abs(y - REACH)) == REACH:
        return None
    # The peak is a Gaussian, so its logarithm is a parabola.
    logs = np.log(np.maximum(_around(correlation, (x, y), 1), 0.01)).tolist()
    (_, up, _), (left, peak, right), (_, down, _) = logs
    return x - REACH + _vertex(left, peak, right), y - REACH + _vertex(up, peak, down)


def _vertex(before: float, peak: float, after: float) -> float:
    return (after - before) / max(2 * (2 * peak - before - after), 1e-6)


def _has_detail(window: np.ndarray) -> bool:
    """Whether a landmark would show here. In the dark, what varies is the sensor's noise."""
    mean, spread = (value.item() for value in cv2.meanStdDev(window))
    return spread > (1 if mean > 30 else 10)
