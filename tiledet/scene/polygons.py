"""Plane geometry on the floor, in metres."""

import numpy as np
import shapely
from numpy.typing import ArrayLike

NUDGE = (1e-8, 1e-10)  # in a direction that no drawn edge has
TOUCHING = 1e-3  # a corner this near an edge is meant to lie on it


def inside(polygon: ArrayLike, points: ArrayLike) -> np.ndarray:
    """Whether points (..., 2) lie in a polygon (K, 2): bool (...).

    A point on the border between two polygons lies in just one of them.
    """
    points = np.add(points, NUDGE)
    return shapely.contains_xy(_shape(polygon), points[..., 0], points[..., 1])


def distance_outside(polygon: ArrayLike, point: ArrayLike) -> float:
    """How far a point (2,) is from a polygon (K, 2); zero inside it."""
    return float(shapely.distance(_shape(polygon), shapely.points(point)))


def crosses_itself(polygon: ArrayLike) -> bool:
    """Whether two edges of a polygon (K, 2) pass through each other. Edges that only touch do not."""
    corners = np.asarray(polygon, dtype=float)
    edges = shapely.linestrings(np.stack([corners, np.roll(corners, -1, 0)], axis=1))
    pairs = edges[shapely.STRtree(edges).query(edges, "crosses")]
    clearances = shapely.distance(shapely.boundary(pairs), pairs[::-1])
    return bool((clearances > TOUCHING).all(axis=0).any())


def _shape(polygon: ArrayLike) -> shapely.Polygon:
    return shapely.polygons(np.asarray(polygon, dtype=float))
