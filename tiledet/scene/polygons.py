"""Plane geometry on the floor, in metres."""

import numpy as np
from numpy.typing import ArrayLike


def inside(polygon: ArrayLike, points: ArrayLike) -> np.ndarray:
    """Whether points (..., 2) lie in a polygon (K, 2), by the even-odd rule: bool (...)."""
    corners = np.asarray(polygon, dtype=float)
    x, y = np.moveaxis(np.asarray(points, dtype=float), -1, 0)
    odd = np.zeros(x.shape, bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, 0), strict=True):
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) / (y1 - y0) * (x1 - x0))
    return odd


def distance_outside(polygon: ArrayLike, point: ArrayLike) -> float:
    """How far a point (2,) is from a polygon (K, 2); zero inside it."""
    if inside(polygon, point):
        return 0.0
    corners = np.asarray(polygon, dtype=float) - np.asarray(point)
    edges = np.roll(corners, -1, 0) - corners
    along = -(corners * edges).sum(1) / np.maximum((edges**2).sum(1), 1e-12)
    return float(np.linalg.norm(corners + along.clip(0, 1)[:, None] * edges, axis=1).min())


def crosses_itself(polygon: ArrayLike) -> bool:
    """Whether two edges of a polygon (K, 2) pass through each other."""
    starts = np.asarray(polygon, dtype=float) @ [1, 1j]
    sides = ((np.roll(starts, -1) - starts).conj()[:, None] * (starts - starts[:, None])).imag
    straddled = sides * np.roll(sides, -1, 1) < -1e-9
    return bool((straddled & straddled.T).any())
