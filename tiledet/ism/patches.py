"""Difference-of-Gaussians interest points and the grey patches around them (Leibe 3.1).

Coordinates here and in the rest of `ism` are those of boxes: pixel (0, 0) spans 0..1 each way.
"""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from kornia.color import rgb_to_grayscale
from kornia.filters import get_gaussian_kernel1d
from kornia.geometry.transform import remap
from torch import Tensor, nn

FIRST_SIGMA = 2.0  # pixels
LEVELS = 3  # in an octave


def to_grey(frame: Tensor) -> Tensor:
    """(H, W, 3) uint8 RGB to (H, W) luma in 0..1."""
    return rgb_to_grayscale(frame.permute(2, 0, 1) / 255)[0]


class Blur(nn.Module):
    """Gaussian blur of (N, H, W) images, whose borders are repeated.

    kornia's filters do not script, so only the kernel is theirs.
    """

    kernel: Tensor

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.radius = math.ceil(3 * sigma)
        kernel = get_gaussian_kernel1d(2 * self.radius + 1, sigma).view(1, 1, 1, -1)
        self.register_buffer("kernel", kernel, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        padded = F.pad(images, [self.radius] * 4, mode="replicate")
        return F.conv2d(F.conv2d(padded[:, None], self.kernel), self.kernel.mT)[:, 0]


def windows(image: Tensor, centres: Tensor, steps: Tensor, rows: int, columns: int) -> Tensor:
    """(N, rows, columns) bilinear samples of an (H, W) image around (N, 2) centres, (N,) `steps` apart."""
    across = torch.arange(columns, device=image.device) - (columns - 1) / 2
    down = torch.arange(rows, device=image.device) - (rows - 1) / 2
    x, y = (centres - 0.5)[:, :, None, None].unbind(1)  # kornia's pixel (0, 0) is centred on 0.
    x, y = torch.broadcast_tensors(
        x + steps[:, None, None] * across, y + steps[:, None, None] * down[:, None]
    )
    # The windows go below one another, as one tall map.
    x, y = x.flatten(0, 1)[None], y.flatten(0, 1)[None]
    return remap(image[None, None], x, y, padding_mode="border", align_corners=True).view(-1, rows, columns)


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
        self.side, self.octaves = 25, 5
        sigmas = [FIRST_SIGMA * 2 ** (level / LEVELS) for level in range(LEVELS + 1)]
        self.radii = [3 * sigma for sigma in sigmas]
        self.first_blur = Blur(FIRST_SIGMA)
        self.further_blurs = nn.ModuleList(Blur(math.sqrt(b**2 - a**2)) for a, b in pairwise(sigmas))

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        """From (H, W) grey in 0..1: (N, 3) x, y and radius in pixels, and (N, 625) normalised patches.

        Patches have zero mean and unit length, so the product of two is their normalised grey correlation.
        """
        # The root keeps the outlines of dark clothes from being drowned by any bright thing near them.
        image = grey.sqrt()
        points, patches = [], []
        for octave in range(self.octaves):
            finer = self.first_blur(image[None])[0]
            for level, blur in enumerate(self.further_blurs):
                coarser = blur(finer[None])[0]
                response = (finer - coarser).abs()
                centres = (is_peak(response) & (response > self.min_contrast)).nonzero().flip(1) + 0.5
                radii = torch.full_like(centres[:, 0], self.radii[level])
                patches.append(
                    windows(image, centres, 2 * radii / self.side, self.side, self.side).flatten(1)
                )
                points.append(torch.cat([centres, radii[:, None]], 1) * 2.0**octave)
                finer = coarser
            image = F.avg_pool2d(image[None], 2, ceil_mode=True)[0]
        flat = torch.cat(patches)
        return torch.cat(points), F.normalize(flat - flat.mean(1, keepdim=True), dim=1)
