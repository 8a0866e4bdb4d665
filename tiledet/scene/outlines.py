"""The lines by which a scene is drawn, in world metres."""

import numpy as np
import trimesh
from numpy.typing import ArrayLike

# The right half of a standing adult from crown to crotch, as (across, up) in units of the height.
_HALF_FIGURE = [
    *[(0, 1), (0.03, 0.99), (0.046, 0.955), (0.042, 0.9), (0.026, 0.87), (0.03, 0.845), (0.115, 0.815)],
    *[(0.14, 0.64), (0.145, 0.44), (0.115, 0.44), (0.092, 0.72), (0.082, 0.62), (0.098, 0.5), (0.08, 0.28)],
    *[(0.066, 0.04), (0.085, 0), (0.022, 0), (0.02, 0.28), (0, 0.46)],
]
_FIGURE = np.array(_HALF_FIGURE + [(-across, up) for across, up in _HALF_FIGURE[-2::-1]])


def figure(place: ArrayLike, height: float, viewer: ArrayLike) -> np.ndarray:
    """(P, 3) once round a flat person who stands at `place` (2,) and faces the floor point `viewer`."""
    bearing = np.arctan2(*np.subtract(place, viewer)[::-1])
    axes = np.array([[np.sin(bearing), -np.cos(bearing), 0], [0, 0, 1]])
    return np.append(place, 0) + _FIGURE * height @ axes


def loop(corners: ArrayLike) -> np.ndarray:
    """(K, 2, 3) the sides of a polygon (K, 3), or (K, 2) on the floor."""
    points = np.asarray(corners, dtype=float)
    points = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])
    return np.stack([points, np.roll(points, -1, 0)], 1)


def creases(mesh: trimesh.Trimesh, limit: int) -> np.ndarray:
    """(E, 2, 3) the longest edges at which a surface folds or ends; for a smooth one, any edges."""
    rims = mesh.edges[trimesh.grouping.group_rows(mesh.edges_sorted, require_count=1)]
    folds = mesh.face_adjacency_edges[mesh.face_adjacency_angles > np.radians(10)]
    found = np.concatenate([folds, rims.reshape(-1, 2)])
    edges = np.asarray(mesh.vertices)[found if len(found) else mesh.edges_unique]
    return edges[np.argsort(-lengths(edges))[:limit]]


def lengths(edges: np.ndarray) -> np.ndarray:
    return np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)
