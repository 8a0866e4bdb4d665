"""Meshes to per-pixel layers through pytorch3d, for any camera. Shading comes later, elsewhere."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tiledet.scene.camera import Camera
from tiledet.synth.meshes import Mesh

BIN = 16  # pixels


@dataclass(frozen=True, kw_only=True)
class Layers:
    """What a camera sees of a mesh, cropped to it.

    Attributes:
        parts: (h, w) uint8, 0 where there is nothing.
        normals: (h, w, 3) int8, world directions times 127.
        depth: (h, w) metres from the camera's centre, 0 where there is nothing.
        corner: (2,) the crop's first pixel in the image, x then y.
    """

    parts: np.ndarray
    normals: np.ndarray
    depth: np.ndarray
    corner: np.ndarray

    @property
    def region(self) -> tuple[slice, slice]:
        """The crop's rows and columns in the image."""
        (left, top), (height, width) = self.corner, self.parts.shape
        return np.s_[top : top + height, left : left + width]


def render(mesh: Mesh, camera: Camera, *, two_sided: bool = False) -> Layers:
    """The lens bends only vertices, so faces have to be small where it is wide.

    Unless `two_sided`, faces are seen only from where their corners run counter-clockwise.
    """
    pixels = camera.project(mesh.vertices)
    distance = np.linalg.norm(mesh.vertices - camera.centre, axis=1)
    triangles = np.column_stack([pixels, distance])[mesh.faces]
    low, high = triangles[..., :2].min(axis=1), triangles[..., :2].max(axis=1)
    (ax, ay), (bx, by) = (triangles[:, 1:, :2] - triangles[:, :1, :2]).transpose(1, 2, 0)
    facing = two_sided | (ax * by < ay * bx)
    seen = np.flatnonzero(facing & ((high >= 0) & (low <= np.array(camera.size) - 1)).all(axis=1))
    first = np.floor(low[seen].min(axis=0, initial=max(camera.size)) - 1).clip(0, np.array(camera.size) - 1)
    last = np.ceil(high[seen].max(axis=0, initial=0) + 1).clip(first, np.array(camera.size) - 1)
    width, height = (last - first + 1).astype(int)
    face, weights, depth = rasterize(triangles[seen] - (*first, 0), width, height)

    covered = face >= 0
    hit = seen[face[covered]]
    parts, normals = np.zeros((height, width), np.uint8), np.zeros((height, width, 3), np.int8)
    parts[covered] = mesh.parts[hit]
    normals[covered] = 127 * np.einsum("pc,pcx->px", weights[covered], mesh.normals()[mesh.faces[hit]])
    return Layers(parts=parts, normals=normals, depth=depth * covered, corner=first.astype(int))


def rasterize(triangles: np.ndarray, width: int, height: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest of (F, 3, 3) triangles (x and y in pixels, depth) at each pixel's centre.

    pytorch3d's CPU rasteriser tests every face at every pixel. So the image is cut into bins, which it
    renders as a batch of tiny images, each with only the faces that reach it.

    Returns:
        The face (h, w), -1 for none; its barycentric weights (h, w, 3); its depth (h, w).
    """
    from pytorch3d.renderer.mesh.rasterize_meshes import rasterize_meshes

    columns, rows = -(-width // BIN), -(-height // BIN)
    low = np.ceil(triangles[..., :2].min(axis=1)).clip(0).astype(int)
    high = np.floor(triangles[..., :2].max(axis=1)).clip(None, (width - 1, height - 1)).astype(int)
    spans = (high // BIN - low // BIN + 1) * (high >= low)
    counts = spans.prod(axis=1)
    faces = np.arange(len(triangles)).repeat(counts)
    nth = np.arange(len(faces)) - (counts.cumsum() - counts)[faces]
    bins = low[faces] // BIN + np.stack([nth % spans[faces, 0], nth // spans[faces, 0]], axis=1)
    numbers = bins @ (1, columns)
    order = numbers.argsort(kind="stable")
    faces, bins = faces[order], bins[order]

    corners = triangles[faces]
    # pytorch3d's device coordinates run from 1 to -1 across an image, both rightward and downward.
    corners[..., :2] = 1 - (corners[..., :2] - BIN * bins[:, None] + 0.5) * (2 / BIN)
    batch = _Bins(
        torch.from_numpy(corners).float(), torch.from_numpy(np.bincount(numbers, minlength=rows * columns))
    )
    nearest, depth, weights, _ = rasterize_meshes(batch, BIN, faces_per_pixel=1, bin_size=0)

    def stitched(per_bin: Tensor) -> np.ndarray:
        image = (
            per_bin.reshape(rows, columns, BIN, BIN, -1)
            .transpose(1, 2)
            .reshape(rows * BIN, columns * BIN, -1)
        )
        return image[:height, :width].numpy()

    return np.append(faces, -1)[stitched(nearest)[..., 0]], stitched(weights), stitched(depth)[..., 0]


@dataclass(frozen=True)
class _Bins:
    """The packed form of pytorch3d's `Meshes`, whose constructor would loop over the bins in Python."""

    corners: Tensor
    counts: Tensor
    device = torch.device("cpu")

    @property
    def _F(self) -> int:
        return len(self.corners)

    def verts_packed(self) -> Tensor:
        return self.corners.reshape(-1, 3)

    def faces_packed(self) -> Tensor:
        return torch.arange(3 * len(self.corners)).reshape(-1, 3)

    def mesh_to_faces_packed_first_idx(self) -> Tensor:
        return self.counts.cumsum(0) - self.counts

    def num_faces_per_mesh(self) -> Tensor:
        return self.counts
