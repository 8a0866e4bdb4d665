"""Canny edges and their truncated distance transform, for batches of small crops.

kornia's Canny does not script, and its distance transform is approximate.
"""

import math

import torch
import torch.nn.functional as F
from kornia.filters import get_spatial_gradient_kernel2d
from kornia.filters.kernels import normalize_kernel2d
from torch import Tensor, nn

from tiledet.ism.images import Blur


class Gradients(nn.Module):
    """Sobel derivatives of (N, H, W) images blurred by `sigma`: rightward and downward, in levels a pixel."""

    kernels: Tensor

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.blur = Blur(sigma)
        kernels = normalize_kernel2d(get_spatial_gradient_kernel2d("sobel", order=1))
        self.register_buffer("kernels", kernels[:, None], persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        padded = F.pad(self.blur(images), [1, 1, 1, 1], mode="replicate")
        across, down = F.conv2d(padded[:, None], self.kernels).unbind(1)
        return across, down


def orientations(across: Tensor, down: Tensor, count: int) -> Tensor:
    """Each gradient's direction, whatever its sign, in units of a half turn over `count`."""
    return (torch.atan2(down, across) * (count / math.pi)) % count


def canny(across: Tensor, down: Tensor, low: float, high: float) -> Tensor:
    """(N, H, W) bool: ridges of the gradient above `low` that connect to one above `high`."""
    strength = torch.hypot(across, down)
    sector = orientations(across, down, 4).round() % 4
    around = _neighbours(strength)
    ridge = torch.zeros_like(strength, dtype=torch.bool)
    for direction, (behind, ahead) in enumerate([(3, 5), (0, 8), (1, 7), (2, 6)]):
        ridge |= (sector == direction) & (strength > around[behind]) & (strength >= around[ahead])
    weak, edges = ridge & (strength > low), ridge & (strength > high)
    count = -1
    while int(edges.count_nonzero()) > count:
        count = int(edges.count_nonzero())
        for neighbour in _neighbours(edges):
            edges = edges | neighbour
        edges &= weak
    return edges


def truncated_distance(edges: Tensor, limit: int) -> Tensor:
    """Euclidean distances to the nearest of (..., H, W) bool edges, up to `limit`, which is at most 11."""
    squared = (~edges).to(torch.uint8) * (limit * limit)
    for axis in (-1, -2):
        source, length = squared.clone(), squared.shape[axis]
        for step in range(1, min(limit, length)):
            for here, there in [(0, step), (step, 0)]:
                squared.narrow(axis, here, length - step).clamp_(
                    max=source.narrow(axis, there, length - step) + step * step
                )
    return squared.float().sqrt()


def _neighbours(maps: Tensor) -> list[Tensor]:
    """Nine views of (N, H, W) maps, which hold each pixel's 3x3 neighbourhood in reading order."""
    padded = F.pad(maps, [1, 1, 1, 1])
    height, width = maps.shape[1], maps.shape[2]
    return [padded[:, at // 3 : at // 3 + height, at % 3 : at % 3 + width] for at in range(9)]
