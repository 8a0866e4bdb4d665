"""A calibrated camera.

The world is in metres with Z up and the floor at z = 0. Camera axes and lens models are OpenCV's:
x right, y down, z forward, and pixel centres at whole numbers.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False, kw_only=True)
class Camera:
    """Maps between the world and an image. With no pose given, the world is the camera's own frame.

    Attributes:
        size: (width, height) in pixels.
        matrix: (3, 3) intrinsics, in pixels.
        distortion: k1, k2, p1, p2[, k3[, k4, k5, k6[, s1, s2, s3, s4]]], or a fisheye's k1 to k4.
        rotation, translation: (3, 3) and (3,), world to camera.
    """

    size: tuple[int, int]
    matrix: np.ndarray
    distortion: np.ndarray = field(default_factory=lambda: np.zeros(4))
    fisheye: bool = False
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    translation: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", (int(self.size[0]), int(self.size[1])))
        for name, shape in {"matrix": (3, 3), "distortion": -1, "rotation": (3, 3), "translation": 3}.items():
            object.__setattr__(self, name, np.array(getattr(self, name), dtype=float).reshape(shape))

    @classmethod
    def ideal(cls, size: tuple[int, int], fov_deg: float, fisheye: bool = False) -> Self:
        """A pinhole or an equidistant fisheye that spans `fov_deg` from side to side, with no pose."""
        width, height = size
        half = np.radians(fov_deg) / 2
        focal = width / 2 / (half if fisheye else np.tan(half))
        matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(size=size, matrix=matrix, fisheye=fisheye)

    @classmethod
    def mounted(
        cls,
        *,
        size: tuple[int, int],
        position: ArrayLike,
        heading_deg: float,
        tilt_deg: float,
        fov_deg: float,
        roll_deg: float = 0.0,
        fisheye: bool = False,
    ) -> Self:
        """An `ideal` lens, `placed`."""
        lens = cls.ideal(size, fov_deg, fisheye)
        return lens.placed(position=position, heading_deg=heading_deg, tilt_deg=tilt_deg, roll_deg=roll_deg)

    def placed(
        self, *, position: ArrayLike, heading_deg: float, tilt_deg: float, roll_deg: float = 0
    ) -> Self:
        """The same lens at `position` (x, y, z).

        Heading runs counter-clockwise from +X, tilt down from level, and roll clockwise seen from behind.
        """
        heading, tilt, roll = np.radians([heading_deg, tilt_deg, roll_deg])
        forward = np.array([np.cos(heading) * np.cos(tilt), np.sin(heading) * np.cos(tilt), -np.sin(tilt)])
        level = np.array([np.sin(heading), -np.cos(heading), 0])
        right = np.cos(roll) * level + np.sin(roll) * np.cross(forward, level)
        rotation = np.stack([right, np.cross(forward, right), forward])
        return replace(self, rotation=rotation, translation=-rotation @ np.asarray(position, dtype=float))

    @property
    def centre(self) -> np.ndarray:
        """(3,) where the camera is."""
        return -self.rotation.T @ self.translation

    @property
    def tilt_deg(self) -> float:
        return float(np.degrees(np.arcsin(np.clip(-self.rotation[2, 2], -1, 1))))

    @property
    def roll_deg(self) -> float:
        return float(np.degrees(np.arctan2(-self.rotation[0, 2], -self.rotation[1, 2])))

    @property
    def fov_deg(self) -> float:
        """The angle from the image's left edge to its right, or to the end of the lens model if nearer."""
        row = self.matrix[1, 2]
        along_axis = self.rays([[-0.5, row], [self.size[0] - 0.5, row]]) @ self.rotation[2]
        widest = self._reach if self.fisheye else np.arctan(self._reach)
        return float(np.degrees(np.fmin(np.arccos(along_axis.clip(-1, 1)), widest).sum()))

    def project(self, points: ArrayLike) -> np.ndarray:
        """World points (..., 3) to pixels (..., 2), also outside the image.

        NaN behind a pinhole, and so far off the axis that the lens model folds back on itself.
        """
        x, y, z = np.moveaxis(np.asarray(points, dtype=float) @ self.rotation.T + self.translation, -1, 0)
        off_axis = np.sqrt(x * x + y * y)
        with np.errstate(all="ignore"):
            if self.fisheye:
                radius = np.arctan2(off_axis, z)
                scale = radius / np.maximum(off_axis, 1e-300)
            else:
                scale = np.where(z > 0, 1 / z, np.nan)
                radius = off_axis * scale
            scale = np.where(radius <= self._reach, scale, np.nan)
            x, y, gain = x * scale, y * scale, _gain(self._coefficients, self.fisheye, radius)
            dx, dy = self._decentring(x, y)
            return np.stack([x * gain + dx, y * gain + dy], -1) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) to unit world directions (..., 3); NaN where the lens model has none."""
        bent = (np.asarray(pixels, dtype=float) - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        bent_x, bent_y = bent[..., 0], bent[..., 1]
        x, y = self._unbend(bent_x, bent_y)
        if self._is_decentred:
            # Decentring is small, so each round gains a digit or two.
            for _ in range(5):
                dx, dy = self._decentring(x, y)
                x, y = self._unbend(bent_x - dx, bent_y - dy)
        if self.fisheye:
            angle = np.sqrt(x * x + y * y)
            scale, z = np.sinc(angle / np.pi), np.cos(angle)
        else:
            scale = z = 1 / np.sqrt(x * x + y * y + 1)
        return np.stack([x * scale, y * scale, z], -1) @ self.rotation

    def to_floor(self, pixels: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) to the floor points (..., 2) that they show; NaN above the horizon."""
        rays = self.rays(pixels)
        descent = np.where(rays[..., 2:] < 0, -rays[..., 2:], np.nan)
        return self.centre[:2] + rays[..., :2] * self.centre[2] / descent

    def floor_in_view(self, reach: float = np.inf) -> np.ndarray:
        """(N, 2) the floor points that a grid of 64 x 64 pixels shows, within `reach` metres of the foot."""
        points = self.to_floor(self.pixel_grid(64))
        return points[np.linalg.norm(points - self.centre[:2], axis=1) < reach]

    def pixel_grid(self, count: int) -> np.ndarray:
        """(count^2, 2) pixels, spread evenly from corner to corner."""
        axes = (np.linspace(0, side - 1, count) for side in self.size)
        return np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)

    def sees(self, points: ArrayLike) -> np.ndarray:
        """Whether world points (..., 3) fall inside the image: bool (...)."""
        pixels = self.project(points) + 0.5
        return ((pixels >= 0) & (pixels <= self.size)).all(-1)

    def resized(self, size: tuple[int, int]) -> Self:
        """The camera whose image is this one's, scaled to (width, height)."""
        sx, sy = np.divide(size, self.size)
        scaling = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
        return replace(self, size=size, matrix=scaling @ self.matrix)

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(getattr(self, name)).tolist() for name in self.__dataclass_fields__}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        return cls(**values)

    @cached_property
    def _coefficients(self) -> tuple[float, ...]:
        return (*self.distortion.tolist(), *[0.0] * 12)[:12]

    @property
    def _is_decentred(self) -> bool:
        return not self.fisheye and any(self._coefficients[2:4] + self._coefficients[8:])

    def _decentring(self, x: np.ndarray, y: np.ndarray) -> tuple[Any, Any]:
        """The tangential and thin-prism terms."""
        if not self._is_decentred:
            return 0.0, 0.0
        p1, p2, s1, s2, s3, s4 = self._coefficients[2:4] + self._coefficients[8:]
        square, shear = x * x + y * y, 2 * (p2 * x + p1 * y)
        return x * shear + square * (p2 + s1 + s2 * square), y * shear + square * (p1 + s3 + s4 * square)

    @property
    def _reach(self) -> float:
        return _profile(self._coefficients, self.fisheye)[0][-1]

    def _unbend(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, bent, shrinkage = _profile(self._coefficients, self.fisheye)
        scale = np.interp(np.sqrt(x * x + y * y), bent, shrinkage, right=np.nan)
        return x * scale, y * scale


# Below, a radius is an ideal lens's: a ray's angle to the axis for a fisheye, else that angle's tangent.


def _gain(k: tuple[float, ...], fisheye: bool, radius: np.ndarray) -> np.ndarray:
    """The factor by which a lens with the coefficients `k` stretches a radius."""
    s = radius * radius
    if fisheye:
        return 1 + s * (k[0] + s * (k[1] + s * (k[2] + s * k[3])))
    return (1 + s * (k[0] + s * (k[1] + s * k[4]))) / (1 + s * (k[5] + s * (k[6] + s * k[7])))


@lru_cache(maxsize=16)  # A fit tries thousands of cameras with few lenses.
def _profile(k: tuple[float, ...], fisheye: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Radii, what the lens makes of them, and the ratio of the two, for as long as both rise."""
    angles = np.linspace(1e-9, np.pi - 1e-6, 16384)
    radii = angles if fisheye else np.tan(angles / 2)
    with np.errstate(all="ignore"):
        bent = radii * _gain(k, fisheye, radii)
        end = np.append(np.diff(bent) > 0, False).argmin() + 1
    return radii[:end], bent[:end], radii[:end] / bent[:end]
