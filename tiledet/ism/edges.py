"""Canny edges and their truncated distance transform, for batches of small crops.

kornia's Canny does not script, and its distance transform is approximate.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def gradients(images: Tensor) -> tuple[Tensor, Tensor]:
    """Sobel derivatives of (N, H, W) images, rightward and downward, in grey levels a pixel."""
    padded = F.pad(images, [1, 1, 1, 1], mode="replicate")
    across, down = padded[:, :, 2:] - padded[:, :, :-2], padded[:, 2:] - padded[:, :-2]
    return (
        (across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]) / 8,
        (down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]) / 8,
    )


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
