"""Resamplings of the camera's view in which people stand upright and are about one size.

A band is a map between directions from the camera and pixels of its own. It knows nothing of the lens or
of the camera's tilt and roll, so all of those look alike once they are resampled.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

STATURE = 1.75  # metres: the height of the cylinder around a standing person
RADIUS = 0.25
MAX_ZOOM = 1.6  # Seen from above people are small, and are enlarged by up to this.
OVERHEAD_DEG = 68  # Nearer to straight down than this, a panorama would wrap a person around its pole.
RING_RATIO = 1.2  # At eye level all distances share one image row, and rings differ in size alone.
MAX_RINGS = 8


@dataclass(frozen=True, kw_only=True)
class Panorama:
    """Columns are azimuths and rows are elevations, for people `near` to `far` metres from the camera's foot.

    `scale` is pixels a radian, across and down. `origin` is the azimuth and the depression of pixel (0, 0).
    """

    near: float
    far: float
    scale: np.ndarray
    origin: np.ndarray
    rings: np.ndarray  # (rings + 1,) the distances that bound its rings of tiles
    ring_centres: np.ndarray

    def locate(self, offsets: np.ndarray) -> np.ndarray:
        """(..., 3) world offsets from the camera to (..., 2) pixels."""
        x, y, z = np.moveaxis(offsets, -1, 0)
        rightward = (self.origin[0] - np.arctan2(y, x) + np.pi) % (2 * np.pi) - np.pi
        return np.stack([rightward, np.arctan2(-z, np.hypot(x, y)) - self.origin[1]], axis=-1) * self.scale

    def directions(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels to (..., 3) world directions."""
        azimuth, depression = np.moveaxis(self.origin + pixels / self.scale * (-1, 1), -1, 0)
        level = np.cos(depression)
        return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), -np.sin(depression)], axis=-1)

    def lattice(self, stride: np.ndarray) -> np.ndarray:
        """(N, 2) floor offsets from the camera's foot, a column of `stride` pixels apart along each ring."""
        half = int(np.pi * self.scale[0] / stride[0])
        azimuths = self.origin[0] - np.arange(-half, half + 1) * stride[0] / self.scale[0]
        outward = np.stack([np.cos(azimuths), np.sin(azimuths)], axis=1)
        return (self.ring_centres[:, None, None] * outward).reshape(-1, 2)

    def ring_of(self, offsets: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.rings[1:-1], np.hypot(*offsets.T))

    def steps(self, offsets: np.ndarray, stride: np.ndarray) -> np.ndarray:
        """(N, 2, 2) whose columns are the floor vectors to the next tile rightward and downward."""
        outward = offsets / np.hypot(*offsets.T)[:, None]
        depth = np.diff(self.rings)[self.ring_of(offsets), None]
        return np.stack([offsets[:, ::-1] * (1, -1) * stride[0] / self.scale[0], -outward * depth], axis=-1)


@dataclass(frozen=True, kw_only=True)
class Overhead:
    """The view straight down, out to `far` metres, of people whose middles are `drop` metres below."""

    near = 0.0
    far: float
    drop: float
    pixels_per_metre: float

    def locate(self, offsets: np.ndarray) -> np.ndarray:
        return offsets[..., :2] * (1, -1) / -offsets[..., 2:] * self.drop * self.pixels_per_metre

    def directions(self, pixels: np.ndarray) -> np.ndarray:
        across = pixels * (1, -1) / self.pixels_per_metre
        return np.concatenate([across, np.full_like(across[..., :1], -self.drop)], axis=-1)

    def lattice(self, stride: np.ndarray) -> np.ndarray:
        pitch = stride / self.pixels_per_metre
        axes = (np.arange(-(count := int(self.far / step) + 1), count + 1) * step for step in pitch)
        offsets = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        return offsets[np.hypot(*offsets.T) < self.far + pitch.max() / 4]

    def ring_of(self, offsets: np.ndarray) -> np.ndarray:
        """People lean away from the middle, so quadrants take the place of rings."""
        return (offsets > 0) @ np.array([1, 2])

    def steps(self, offsets: np.ndarray, stride: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.diag(stride * (1, -1) / self.pixels_per_metre), (len(offsets), 2, 2))


Band = Panorama | Overhead


def bands(
    height: float, heading: float, reach: float, *, person_px: float, size_ratio: float, row_px: float
) -> Iterator[Band]:
    """Bands from `reach` metres away in to the foot of a camera `height` metres up.

    People are about `person_px` tall in each, and differ by about `size_ratio` within one. Rings of tiles
    lie `row_px` apart. A panorama's seam is opposite the azimuth `heading`, in radians.
    """
    drop, far = height - STATURE / 2, reach
    nearest = max(drop / np.tan(np.radians(OVERHEAD_DEG)), 2 * RADIUS)
    # Inward, so that the band which is left part empty is the narrowest, and not the widest.
    while far > 1.001 * nearest:
        distances = np.geomspace(far, max(far / 4, nearest), 400)
        scales = _scales(distances, height, person_px)
        growth = np.abs(np.log(scales / scales[0])).max(axis=1)
        end = int(np.argmax(np.append(growth[:-1] > np.log(size_ratio), True)))
        rows = np.abs(np.diff(np.arctan2(drop, distances))) / row_px
        # The scale sets how far the rings reach, and that sets the best scale: two rounds settle it.
        for _ in range(2):
            scale = scales[end // 2]
            walked = np.maximum(rows * scale[1], -np.diff(np.log(distances)) / np.log(RING_RATIO))
            walked = np.append(0, walked.cumsum())
            count = int(np.clip(round(walked[end]), 1, MAX_RINGS))
            end = min(int(np.searchsorted(walked, count)), len(walked) - 1)
        marks = np.interp(np.linspace(min(count, walked[-1]), 0, 2 * count + 1), walked, distances)
        origin = np.array([heading, np.arctan2(drop, marks[1])])
        yield Panorama(
            near=marks[0], far=far, scale=scale, origin=origin, rings=marks[::2], ring_centres=marks[1::2]
        )
        far = marks[0]
    if height > STATURE + 2 * RADIUS:
        scale = _scales(far / 2, height, person_px)[1] / np.hypot(far / 2, drop)
        yield Overhead(far=far, drop=drop, pixels_per_metre=scale)


def _scales(distance: np.ndarray | float, height: float, person_px: float) -> np.ndarray:
    """(..., 2) the pixels a radian of azimuth and of elevation that suit a person at `distance`."""
    corners = [np.arctan2(height - z, distance + r) for z in (0, STATURE) for r in (-RADIUS / 2, RADIUS / 2)]
    sight = np.hypot(distance, height - STATURE / 2)
    down = np.minimum(person_px / np.ptp(corners, axis=0), MAX_ZOOM * person_px / STATURE * sight)
    return np.stack([down * distance / sight, down], axis=-1)
