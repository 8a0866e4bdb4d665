"""Histograms of oriented gradients (Dalal and Triggs), differentiable down to the pixels.

Gradients are central differences, with the border replicated, x rightward and y downward. Orientations are
unsigned, and bin k is centred on k * 180 / bins degrees from x towards y.
"""

import math
from copy import deepcopy

import torch
from kornia.filters import get_spatial_gradient_kernel2d
from torch import Tensor, nn
from torch.nn import functional as F


class Hog(nn.Module):
    """Grey images (N, H, W) to features (N, H / cell - block + 1, W / cell - block + 1, block^2 * bins).

    Args:
        cell: a histogram's side in pixels.
        block: how many cells, each way, are normalised together. A block of 1 is too small to measure
            contrast in, so it is normalised by the 3 x 3 cells around it.
        noise: the gradient below which normalisation stops amplifying, in the image's units.
    """

    def __init__(self, cell: int = 8, block: int = 2, bins: int = 9, noise: float = 0.01) -> None:
        super().__init__()
        self.cell, self.block, self.noise = cell, block, noise
        self.channels = block * block * bins
        step = math.pi / bins
        angles = torch.arange(bins)[:, None, None, None] * step
        dx, dy = get_spatial_gradient_kernel2d("diff", order=1)
        self.across = nn.Buffer(dy * angles.cos() - dx * angles.sin(), persistent=False)
        same = torch.eye(bins)
        second_difference = same.roll(1, 0) + same.roll(-1, 0) - 2 * math.cos(step) * same
        self.to_votes = nn.Buffer(second_difference / (2 * math.sin(step)), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        cells = self.histograms(images)
        if self.block == 1:
            energy = cells.square().sum(-1)[:, None]
            around = F.avg_pool2d(F.pad(energy, [1, 1, 1, 1], mode="replicate"), 3, stride=1)
            return cells * torch.rsqrt(around + self.noise**2)[:, 0, :, :, None]
        blocks = cells.unfold(1, self.block, 1).unfold(2, self.block, 1).permute(0, 1, 2, 4, 5, 3).flatten(3)
        # L2-Hys: no single edge may claim more than 0.2 of a block.
        return _normalised(_normalised(blocks, self.noise).clamp(max=0.2), 0.1)

    def histograms(self, images: Tensor) -> Tensor:
        """(N, H / cell, W / cell, bins): each cell's mean vote for each orientation.

        A gradient is the sum of two vectors along the bins on either side of it, and their lengths are its
        votes: linear interpolation, to within 2%. No arctangent is needed. The gradient's size across a bin
        is a sine of the bin's angle, with a kink where the two align, so its second difference over the bins
        is 0 except at those two. That step is linear, and can wait until after the pooling.
        """
        padded = F.pad(images, [1, 1, 1, 1], mode="replicate")[..., None].permute(0, 3, 1, 2)
        return self.sizes_across(padded).permute(0, 2, 3, 1) @ self.to_votes

    def sizes_across(self, padded: Tensor) -> Tensor:
        """(N, bins, rows, columns): the mean size of each cell's gradients across each bin."""
        return F.avg_pool2d(F.conv2d(padded, self.across).abs_(), self.cell)


class FusedHog(Hog):
    """The same, with the convolution written out, which a compiler fuses with the pooling."""

    def sizes_across(self, padded: Tensor) -> Tensor:
        grey, kernels = padded[:, 0, :, :, None], self.across[:, 0].permute(1, 2, 0).contiguous().clone()
        dx, dy = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
        return F.avg_pool2d((dx * kernels[1, 2] + dy * kernels[2, 1]).abs().permute(0, 3, 1, 2), self.cell)


class RectifiedHog(Hog):
    """The same, with |x| as relu(x) + relu(-x), which spares ONNX Runtime a large reordering."""

    def sizes_across(self, padded: Tensor) -> Tensor:
        both_signs = F.conv2d(padded, torch.cat([self.across, -self.across])).relu()
        return torch.add(*F.avg_pool2d(both_signs, self.cell).chunk(2, dim=1))


def with_hog(module: nn.Module, kind: type[Hog]) -> nn.Module:
    """A copy of `module` in which each `Hog` is of `kind`."""
    replacements = {
        id(hog): kind(hog.cell, hog.block, len(hog.across), hog.noise).to(hog.across.device)
        for hog in module.modules()
        if isinstance(hog, Hog)
    }
    return deepcopy(module, replacements)


def _normalised(blocks: Tensor, floor: float) -> Tensor:
    return blocks * torch.rsqrt(blocks.square().sum(-1, keepdim=True) + floor**2)
