"""Small operations on images that the stages share.

Coordinates here and in the rest of `ism` are those of boxes: pixel (0, 0) spans 0..1 each way.
"""

import math

import torch
import torch.nn.functional as F
from kornia.color import rgb_to_grayscale
from kornia.filters import get_gaussian_kernel1d
from torch import Tensor, nn


def to_grey(frame: Tensor) -> Tensor:
    """(H, W, 3) uint8 RGB to (H, W) luma in 0..1."""
    return rgb_to_grayscale(frame.permute(2, 0, 1) / 255)[0]


class Blur(nn.Module):
    """Gaussian blur of (N, H, W) images, whose borders are repeated.

    kornia's filters do not script, so only the kernel is theirs. Summing shifted copies is twice as fast as
    `conv2d` on single channels, and needs no planning for each new size of image.
    """

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.radius = math.ceil(3 * sigma)
        self.taps: list[float] = get_gaussian_kernel1d(2 * self.radius + 1, sigma).flatten().tolist()

    def forward(self, images: Tensor) -> Tensor:
        blurred = F.pad(images, [self.radius] * 4, mode="replicate")
        for axis in (1, 2):
            source, length = blurred, images.shape[axis]
            blurred = source.narrow(axis, 0, length) * self.taps[0]
            for shift in range(1, len(self.taps)):
                blurred.add_(source.narrow(axis, shift, length), alpha=self.taps[shift])
        return blurred


def halved(maps: Tensor) -> Tensor:
    """(..., H, W) maps of even sides as the means of 2x2 pixels, several times faster than `avg_pool2d`."""
    rows = maps[..., 0::2, :] + maps[..., 1::2, :]
    return (rows[..., 0::2] + rows[..., 1::2]) / 4


def windows(image: Tensor, centres: Tensor, steps: Tensor, rows: int, columns: int) -> Tensor:
    """(..., N, rows, columns) samples of an (..., H, W) image around (N, 2) centres, (N,) `steps` apart."""
    height, width = image.shape[-2], image.shape[-1]
    across = steps[:, None] * (torch.arange(columns, device=image.device) - (columns - 1) / 2)
    down = steps[:, None] * (torch.arange(rows, device=image.device) - (rows - 1) / 2)
    x, y = (centres[:, :1] + across) * (2 / width) - 1, (centres[:, 1:] + down) * (2 / height) - 1
    # The windows go below one another, as one tall map.
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), 3).view(1, -1, columns, 2)
    samples = F.grid_sample(
        image.reshape(1, -1, height, width), grid, padding_mode="border", align_corners=False
    )
    shape = list(image.shape[:-2])
    shape += [len(centres), rows, columns]
    return samples.view(shape)


def is_peak(maps: Tensor) -> Tensor:
    """Where (..., H, W) maps are at least as high as their 8 neighbours."""
    padded = F.pad(maps, [1, 1, 1, 1], value=-math.inf)
    rows = torch.maximum(torch.maximum(padded[..., :-2, :], padded[..., 2:, :]), padded[..., 1:-1, :])
    return maps >= torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])
