"""Difference-of-Gaussians interest points and the grey patches around them (Leibe 3.1).

Coordinates here and in the rest of `ism` are those of boxes: pixel (0, 0) spans 0..1 each way.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def to_grey(frame: Tensor) -> Tensor:
    """(H, W, 3) uint8 RGB to (H, W) luma in 0..1."""
    return frame.float() @ torch.tensor([0.299, 0.587, 0.114], device=frame.device) / 255


def blur(images: Tensor, sigma: float) -> Tensor:
    """Gaussian blur of (N, H, W) images, whose borders are repeated."""
    radius = math.ceil(3 * sigma)
    kernel = torch.softmax(-0.5 * (torch.arange(-radius, radius + 1, device=images.device) / sigma) ** 2, 0)
    height, width = images.shape[1], images.shape[2]
    padded = F.pad(images, [radius] * 4, mode="replicate")
    rows, blurred = torch.zeros_like(padded[:, :height]), torch.zeros_like(images)
    taps: list[float] = kernel.tolist()
    for offset, tap in enumerate(taps):
        rows.add_(padded[:, offset : offset + height], alpha=tap)
    for offset, tap in enumerate(taps):
        blurred.add_(rows[:, :, offset : offset + width], alpha=tap)
    return blurred


def sample(image: Tensor, grid: Tensor) -> Tensor:
    """(N, h, w) bilinear samples of an (H, W) image, at an (N, h, w, 2) grid that spans it from -1 to 1."""
    flat = F.grid_sample(
        image[None, None], grid.flatten(0, 1)[None], padding_mode="border", align_corners=False
    )
    return flat.view(grid.shape[:3])


def windows(image: Tensor, centres: Tensor, radii: Tensor, side: int) -> Tensor:
    """(N, side, side) bilinear samples of an (H, W) image, in squares of (N, 2) centres and (N,) radii."""
    steps = (torch.arange(side, device=image.device) + 0.5) * (2 / side) - 1
    along = centres[:, :, None] + radii[:, None, None] * steps
    x, y = along[:, 0] * (2 / image.shape[1]) - 1, along[:, 1] * (2 / image.shape[0]) - 1
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), -1)
    return sample(image, grid)


def is_peak(maps: Tensor) -> Tensor:
    """Where (..., H, W) maps are at least as high as their 8 neighbours."""
    padded = F.pad(maps, [1, 1, 1, 1], value=-math.inf)
    rows = torch.maximum(torch.maximum(padded[..., :-2, :], padded[..., 2:, :]), padded[..., 1:-1, :])
    return maps >= torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])


class PatchSampler(nn.Module):
    """Patches of radius 3 sigma, at 25x25, around the extrema of each level of a DoG pyramid.

    An extremum need not be one across scales too. Limbs are ridges, whose scale peak is too flat to repeat.
    """

    def __init__(self, min_contrast: float) -> None:
        super().__init__()
        self.min_contrast = min_contrast
        self.side, self.first_sigma, self.levels, self.octaves = 25, 2.0, 3, 5

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        """From (H, W) grey in 0..1: (N, 3) x, y and radius in pixels, and (N, 625) normalised patches.

        Patches have zero mean and unit length, so the product of two is their normalised grey correlation.
        """
        ratio = 2 ** (1 / self.levels)
        # The root keeps the outlines of dark clothes from being drowned by any bright thing near them.
        image = grey.sqrt()
        points, patches = [], []
        for octave in range(self.octaves):
            sigma = self.first_sigma
            finer = blur(image[None], sigma)[0]
            for _ in range(self.levels):
                coarser = blur(finer[None], sigma * math.sqrt(ratio**2 - 1))[0]
                response = (finer - coarser).abs()
                centres = (is_peak(response) & (response > self.min_contrast)).nonzero().flip(1) + 0.5
                radii = torch.full_like(centres[:, 0], 3 * sigma)
                patches.append(windows(image, centres, radii, self.side).flatten(1))
                points.append(torch.cat([centres, radii[:, None]], 1) * 2.0**octave)
                finer, sigma = coarser, sigma * ratio
            image = F.avg_pool2d(image[None], 2, ceil_mode=True)[0]
        flat = torch.cat(patches)
        return torch.cat(points), F.normalize(flat - flat.mean(1, keepdim=True), dim=1)
