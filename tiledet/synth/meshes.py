"""Triangle meshes whose faces say what they are made of, and the simple shapes that we build them from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike


class Part(IntEnum):
    """What gets a colour of its own. Colours are drawn anew each time that a render is used."""

    NONE = 0
    SKIN = 1
    HAIR = 2
    TOP = 3
    SHOULDERS = 4
    FRONT = 5
    SLEEVE = 6
    FOREARM = 7
    BOTTOM = 8
    SHIN = 9
    SHOE = 10
    BAG = 11
    FRAME = 12


@dataclass(frozen=True)
class Mesh:
    """`vertices` (V, 3) in metres, `faces` (F, 3), and each face's `parts` (F,)."""

    vertices: np.ndarray
    faces: np.ndarray
    parts: np.ndarray

    def __add__(self, other: Mesh) -> Mesh:
        return Mesh(
            np.concatenate([self.vertices, other.vertices]),
            np.concatenate([self.faces, other.faces + len(self.vertices)]),
            np.concatenate([self.parts, other.parts]),
        )

    def placed(self, position: ArrayLike = (0, 0, 0), heading: float = 0) -> Mesh:
        """Turned by `heading` radians about the Z axis, then moved."""
        return replace(self, vertices=self.vertices @ turn_about_z(heading).T + np.asarray(position))

    def normals(self) -> np.ndarray:
        """(V, 3) unit normals, weighted by the faces' areas."""
        a, b, c = self.vertices[self.faces].transpose(1, 0, 2)
        per_corner = np.cross(b - a, c - a).repeat(3, axis=0)
        sums = np.stack(
            [np.bincount(self.faces.ravel(), axis, len(self.vertices)) for axis in per_corner.T], 1
        )
        return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)


def turn_about_z(angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def tube(centres: ArrayLike, radii: ArrayLike, part: Part, *, sides: int = 10, boxy: float = 1) -> Mesh:
    """A skin over level rings, bottom first: `centres` (R, 3), `radii` (R, 2). `boxy` < 1 squares them."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False) + np.pi / sides
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    offsets = np.sign(circle) * np.abs(circle) ** boxy * np.asarray(radii)[:, None]
    rings = np.asarray(centres)[:, None] + np.pad(offsets, ((0, 0), (0, 0), (0, 1)))
    index = np.arange(len(rings) * sides).reshape(-1, sides)
    following = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], following[:-1], following[1:], index[1:]], axis=-1).reshape(-1, 4)
    faces = np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])
    return Mesh(rings.reshape(-1, 3), faces, np.full(len(faces), part, np.uint8))


def lump(centre: ArrayLike, size: ArrayLike, part: Part, *, boxy: float = 1) -> Mesh:
    """A closed shape of `size` (3,): an ellipsoid at `boxy` 1, a cushion at 0.5, a box near 0."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 6)
    half = np.asarray(size) / 2
    heights = np.sign(latitudes) * np.abs(np.sin(latitudes)) ** boxy * half[2]
    widths = np.pad(np.cos(latitudes[1:-1]) ** boxy, 1)
    centres = np.asarray(centre) + heights[:, None] * np.array([0, 0, 1])
    return tube(centres, widths[:, None] * half[:2], part, sides=8, boxy=boxy)


def rod(bottom: ArrayLike, top: ArrayLike, radius: float, part: Part) -> Mesh:
    return tube(np.array([bottom, top]), np.full((2, 2), radius), part, sides=4)
