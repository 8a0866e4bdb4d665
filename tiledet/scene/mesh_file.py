"""CAD and scanned meshes: reading them, and where they leave room to stand."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh

from tiledet.errors import InputError
from tiledet.scene.calibration import METRES

MAX_BYTES = 100_000_000
MAX_FACES = 500_000
# What lies wholly below is stepped over, and what lies wholly above is walked under.
STEP, HEADROOM = 0.15, 1.8


def read_mesh(path: Path, units: str = "m", up: str | None = None) -> trimesh.Trimesh:
    """An OBJ, PLY or glTF file's triangles, in metres with Z up."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("obj", "ply", "gltf", "glb"):
        raise InputError(f"{path}: a mesh must be an .obj, .ply, .gltf or .glb file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB for a mesh; decimate it")
    try:
        parts = trimesh.load_scene(path, file_type=kind, skip_materials=True, process=False)
        placed = [parts.graph[node] for node in parts.graph.nodes_geometry]
        surfaces = [(parts.geometry[name], pose) for pose, name in placed]
        surfaces = [(part, pose) for part, pose in surfaces if isinstance(part, trimesh.Trimesh)]
        # Counted before the copies are made: glTF can place one part many times.
        count = sum(len(part.faces) for part, _ in surfaces)
        if 0 < count <= MAX_FACES:
            mesh: Any = trimesh.util.concatenate(
                [trimesh.Trimesh(part.vertices, part.faces).apply_transform(pose) for part, pose in surfaces]
            )
            extent = np.ptp(mesh.triangles.reshape(-1, 3), axis=0).max() * METRES[units]
    except Exception as error:  # trimesh's readers fail with whatever a damaged file leads them to.
        raise InputError(f"{path}: cannot be read as a mesh: {error}") from None
    if not 0 < count <= MAX_FACES:
        raise InputError(f"{path}: has {count:,} triangles, and a mesh needs 1 to {MAX_FACES:,}")
    if not 0.02 <= extent <= 300:
        raise InputError(f"{path}: would be {extent:.4g} m across with `units: {units}`; set its units")
    if (up or ("y" if kind.startswith("gl") else "z")) == "y":
        mesh.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0]))
    return mesh.apply_scale(METRES[units])


def blocks(mesh: trimesh.Trimesh, points: np.ndarray, viewpoint: np.ndarray) -> np.ndarray:
    """Whether a person at each floor point (N, 2) would meet the surface or be inside it: bool (N,).

    Walls that enclose the camera's `viewpoint` (3,) too are the room's own.
    """
    triangles = in_the_way(mesh)
    if not len(triangles):
        return np.zeros(len(points), bool)
    walls = max(_winding(mesh, viewpoint[None, :2], viewpoint[2])[0], 0)
    return _covered(triangles, points) | (_winding(mesh, points, STEP) > walls + 0.75)


def in_the_way(mesh: trimesh.Trimesh) -> np.ndarray:
    """(T, 3, 2) from above, the triangles that a person can neither step over nor walk under."""
    heights = mesh.triangles[..., 2]
    return mesh.triangles[(heights.max(1) > STEP) & (heights.min(1) < HEADROOM), :, :2]


def _covered(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether points (N, 2) lie on triangles (T, 3, 2), to about 2 cm."""
    low, high = triangles.min((0, 1)), triangles.max((0, 1))
    cell = max(0.02, (high - low).max() / 4000)
    # A free border takes all the points that lie outside.
    shape = np.round((high - low) / cell).astype(int) + 3
    plan = np.zeros(shape[::-1], np.uint8)
    for corners in np.round((triangles - low) / cell + 1).astype(np.int32):
        cv2.fillConvexPoly(plan, corners, 1)
    column, row = np.round(np.nan_to_num((points - low) / cell + 1)).clip(0, shape - 1).astype(int).T
    return plan[row, column] > 0


def _winding(mesh: trimesh.Trimesh, points: np.ndarray, height: float) -> np.ndarray:
    """How often the surface winds round points (N, 2) at a height: about 1 in a pillar, holes or not."""
    cuts, faces = trimesh.intersections.mesh_plane(mesh, [0, 0, 1], [0, 0, height + 1e-4], return_faces=True)
    start, end = (cuts[:, :, :2] @ [1, 1j]).T
    outward = mesh.face_normals[faces, :2] @ [1, 1j]
    sense = np.sign(((end - start) * outward.conj()).imag)
    places = points @ [1, 1j]
    turns = [
        np.angle((end - some[:, None]) * (start - some[:, None]).conj()) @ sense / (2 * np.pi)
        for some in np.array_split(places, len(places) * len(cuts) // 10**6 + 1)
    ]
    return np.concatenate(turns)
