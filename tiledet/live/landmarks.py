"""Patches of the empty view, found again in frames by their texture, which light hardly changes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tiledet.live.pictures import scaling, size_of, small_grey


@dataclass(frozen=True)
class LandmarkSettings:
    """Lengths are in pixels of the small picture in which landmarks are looked for."""

    area: int = 320 * 240  # of that picture: so small that OpenCV starts no threads to spin beside torch's
    radius: int = 9
    near: int = 4  # the reach of the search around a place that is already known
    grid: int = 6  # landmarks each way, so that neither a crowd nor a burnt-in clock holds most of them
    faintest: float = 3.0  # the deviation of a landmark's grey levels
    twin: float = 0.9  # the correlation at which a patch nearby could be taken for the landmark
    match: float = 0.35  # the correlation at which a landmark is found
    tolerance: float = 1.0  # by which a landmark may miss the place that the others give it
    still: float = 0.35  # by which it may miss its own place, in a picture that has not moved
    quorum: int = 6  # landmarks that must agree
    quorum_share: float = 0.2  # and of all
    most: float = 0.7  # of the landmarks: when so many agree, a wider search would add nothing


class Fit(NamedTuple):
    """`motion` (3, 3) takes the empty view's pixels to the frame's, by a share `support` of the landmarks."""

    motion: np.ndarray
    support: float


class Landmarks:
    """Attributes: `grey` is the empty view at the size at which pictures are compared."""

    def __init__(self, background: np.ndarray, settings: LandmarkSettings) -> None:
        self._settings, full = settings, size_of(background)
        zoom = np.sqrt(settings.area / np.prod(full))
        self._size = (max(round(full[0] * zoom), 1), max(round(full[1] * zoom), 1))
        self._to_full = scaling(self._size, full)
        self.grey = small_grey(background, self._size)
        self._texture = _texture(self.grey)
        self._places = self._choose()
        self._sentries = [
            place for index, place in enumerate(self._places) if (index + index // settings.grid) % 3 == 0
        ]
        self._quorum = max(settings.quorum, settings.quorum_share * len(self._places))

    @property
    def are_enough(self) -> bool:
        """Whether failing to find them says anything."""
        return len(self._places) >= 2 * self._quorum

    def aligned(self, frame: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """An RGB frame brought to where `grey` is, if `motion` is true."""
        zoom = np.hypot(*(motion @ self._to_full)[:2, :2])
        size = tuple(np.maximum(np.rint(size_of(frame) / zoom), 1).astype(int).tolist())
        to_small = scaling(size_of(frame), size) @ motion @ self._to_full
        grey, flags = small_grey(frame, size), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        if size == self._size and np.abs(to_small - np.eye(3)).max() < 1e-9:
            return grey
        return cv2.warpPerspective(grey, to_small, self._size, None, flags, cv2.BORDER_REPLICATE)

    def follow(self, aligned: np.ndarray, motion: np.ndarray) -> Fit | None:
        """Refine a `motion` that is nearly right, given the frame that was `aligned` by it."""
        near, still = self._settings.near, self._settings.still
        texture, in_place = _padded(_texture(aligned), near), 0
        # Nearly always nothing has moved, and a few landmarks from all over the view are enough to tell.
        for place in self._sentries:
            offset = self._find(place, texture, near)
            in_place += offset is not None and math.hypot(*offset) < still
        if in_place >= max(self._settings.quorum, self._settings.most * len(self._sentries)):
            return Fit(motion, in_place / len(self._sentries))
        return self._fit(texture, motion, near)

    def seek(self, frame: np.ndarray, motion: np.ndarray, reach: float) -> Fit | None:
        """Correct a `motion` that may be off by a share `reach` of the picture's diagonal."""
        pixels = int(reach * np.hypot(*self._size))
        rough = self._fit(_padded(_texture(self.aligned(frame, motion)), pixels), motion, pixels)
        return rough and self.follow(self.aligned(frame, rough.motion), rough.motion)

    def _find(self, place: tuple[int, int], texture: np.ndarray, reach: int) -> tuple[float, float] | None:
        """A landmark's offset, to a fraction of a pixel, if it is in a `texture` padded by `reach`."""
        (x, y), radius = place, self._settings.radius
        patch, window = (
            _around(self._texture, x, y, radius),
            _around(texture, x + reach, y + reach, radius + reach),
        )
        correlation = cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(correlation)
        if best < self._settings.match or max(abs(x - reach), abs(y - reach)) == reach:
            return None
        # The peak is a Gaussian, so its logarithm is a parabola.
        (_, up, _), (left, peak, right), (_, down, _) = np.log(
            _around(correlation, x, y, 1).clip(0.01)
        ).tolist()
        return x - reach + _vertex(left, peak, right), y - reach + _vertex(up, peak, down)

    def _fit(self, texture: np.ndarray, motion: np.ndarray, reach: int) -> Fit | None:
        tolerance = self._settings.tolerance
        offsets = {place: self._find(place, texture, reach) for place in self._places}
        pairs = [np.array([place, np.add(place, offset)]) for place, offset in offsets.items() if offset]
        if len(pairs) < self._quorum:
            return None
        places, found = np.stack(pairs, axis=1, dtype=np.float32)
        similarity, agreeing = cv2.estimateAffinePartial2D(places, found, ransacReprojThreshold=tolerance)
        if similarity is None or agreeing.sum() < self._quorum:
            return None
        correction = np.vstack([similarity, (0, 0, 1)])
        # A wide lens that turns does not just slide the picture. But from landmarks in only a part of the
        # view, a homography would go astray in the rest.
        if agreeing.sum() < len(pairs) > len(self._places) / 2:
            homography, more = cv2.findHomography(places, found, cv2.RANSAC, tolerance)
            if homography is not None and more.sum() > max(agreeing.sum() + 2, len(self._places) / 2):
                correction, agreeing = homography, more
        motion = motion @ self._to_full @ correction @ np.linalg.inv(self._to_full)
        return Fit(motion / motion[2, 2], agreeing.sum() / len(self._places))

    def _choose(self) -> list[tuple[int, int]]:
        """The strongest corner in each cell of a grid, unless it is faint or has a twin nearby."""
        radius, grid = self._settings.radius, self._settings.grid
        margin = 2 * radius
        if min(self._size) < 2 * margin + grid:
            return []
        strength = cv2.cornerMinEigenVal(self.grey, 2 * radius - 5)
        xs, ys = (np.linspace(margin, side - margin, grid + 1).astype(int).tolist() for side in self._size)
        places = []
        for row, column in np.ndindex(grid, grid):
            x, y = cv2.minMaxLoc(strength[ys[row] : ys[row + 1], xs[column] : xs[column + 1]])[3]
            x, y = xs[column] + x, ys[row] + y
            window, patch = (_around(self._texture, x, y, each) for each in (margin, radius))
            correlation = cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED)
            _around(correlation, radius, radius, 3)[:] = 0
            is_clear = _around(self.grey, x, y, radius).std() > self._settings.faintest
            if is_clear and correlation.max() < self._settings.twin:
                places.append((x, y))
        return places


def _texture(grey: np.ndarray) -> np.ndarray:
    """Fine detail at equal contrast everywhere, so that a shadow's edge cannot drown the rest of a patch."""
    detail = cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (5, 5))
    return detail / (cv2.blur(np.abs(detail), (5, 5)) + 1)


def _around(picture: np.ndarray, x: int, y: int, radius: int) -> np.ndarray:
    return picture[y - radius : y + radius + 1, x - radius : x + radius + 1]


def _padded(texture: np.ndarray, width: int) -> np.ndarray:
    return cv2.copyMakeBorder(texture, width, width, width, width, cv2.BORDER_CONSTANT)


def _vertex(before: float, peak: float, after: float) -> float:
    return (after - before) / max(2 * (2 * peak - before - after), 1e-6)
