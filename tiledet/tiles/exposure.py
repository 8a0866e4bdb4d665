"""How dark, foggy and noisy a frame is, measured against the empty view.

Night and fog both turn the view's colours into `contrast * view + veil`. Fog thickens with distance, so both
terms may change linearly from the frame's top to its bottom.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ROWS, COLUMNS = 16, 24  # of the places at which a frame is probed
# People stand on many places, so noise is read from the quietest share of them. For normal values, the mean
# size in that share is this many deviations.
QUIET_SHARE, QUIET_DEVIATIONS = 0.6, 0.3965


class Reading(NamedTuple):
    """A frame's exposure. Pairs are for its top and its bottom.

    Attributes:
        contrast: (2,) as a share of the empty view's.
        veil: (2, 3) the RGB levels that black has.
        noise: () the sensor's deviation, in levels of green.
    """

    contrast: Tensor
    veil: Tensor
    noise: Tensor


class Exposure(nn.Module):
    """Reads frames at a few hundred places. `adopt` must give it the empty view first."""

    def __init__(self) -> None:
        super().__init__()
        self.taps = nn.Buffer(torch.zeros(4, ROWS, COLUMNS, 3, dtype=torch.long))
        self.usable = nn.Buffer(torch.ones(ROWS, COLUMNS))
        self.to_noise = nn.Buffer(torch.zeros(int(QUIET_SHARE * ROWS * COLUMNS)))
        self.means = nn.Buffer(torch.zeros(ROWS, 3))
        self.to_contrast = nn.Buffer(torch.zeros(2, ROWS))
        self.to_veil = nn.Buffer(torch.zeros(2, ROWS))
        depth = (torch.arange(ROWS) + 0.5) / ROWS
        self.blend = nn.Buffer(torch.stack([1 - depth, depth], dim=1), persistent=False)
        # Under this a spread is the sensor's, and a view without any detail reads as a contrast of 1.
        self.least_spread = 0.3
        self.noise_spread = 0.4  # what a level of noise adds: the mean size of four normal values' mean
        self.light_slack = 1.3  # A crowd in dark clothes takes light away, and no contrast.

    def adopt(self, view: Tensor) -> None:
        """Choose the places in the (H, W, 3) empty view, and solve for all that depends on it alone."""
        self.taps.copy_(_plain_places(view[..., 1])[..., None] * 3 + torch.arange(3))
        probes = self._probed(view)
        usable = ~_is_clipped(probes[..., 1]).all(0)
        self.usable.copy_(usable | ~usable.any())
        quiet = max(int(QUIET_SHARE * self.usable.sum()), 1)
        self.to_noise.copy_((torch.arange(len(self.to_noise)) < quiet) / (quiet * QUIET_DEVIATIONS))
        means, spreads = self._rows(probes)
        self.means.copy_(means)
        # Least squares, in which a row counts by its detail. The last equation favours an even fog.
        evenness = 0.2 * spreads.mean() * torch.tensor([[1.0, -1.0]])
        self.to_contrast.copy_(torch.cat([self.blend * spreads[:, None], evenness]).pinverse()[:, :ROWS])
        self.to_veil.copy_((self.blend * spreads[:, None]).pinverse() * spreads)

    def forward(self, frame: Tensor) -> Reading:
        """For a (H, W, 3) RGB frame of 0..255, of the empty view's size."""
        probes = self._probed(frame)
        # Slopes of light cancel in this sum, and its deviation is that of one pixel.
        green = probes[:, :, :, 1]
        twists = (green[0] - green[1] - green[2] + green[3]).abs() / 2 + 255 * (1 - self.usable)
        noise = (twists.flatten().topk(self.to_noise.shape[0], largest=False)[0] * self.to_noise).sum()
        means, spreads = self._rows(probes)
        # Where noise is most of a spread, what is left is too uncertain to take as less than half.
        spreads = (
            (spreads.square() - (self.noise_spread * noise).square()).maximum(spreads.square() / 4).sqrt()
        )
        contrast = (self.to_contrast * spreads).sum(1)
        # People add to the spread of a plain view. But no picture has more contrast than it has light.
        light = means[:, 1].sum() / self.means[:, 1].sum().clamp(min=1)
        mean = contrast.mean().minimum(self.light_slack * light).clamp(min=1e-3)
        # Fog never hides the near more than the far. Such a reading is sun and shade, and is evened out.
        top = contrast[0].clamp(mean / 4, mean)
        contrast = torch.stack([top, 2 * mean - top])
        unexplained = means - (self.blend * contrast).sum(1, keepdim=True) * self.means
        veil = (self.to_veil[:, :, None] * unexplained).sum(1)
        return Reading(contrast, veil, noise.clamp(min=self.least_spread))

    def _probed(self, frame: Tensor) -> Tensor:
        return frame.detach().reshape(-1).gather(0, self.taps.flatten()).view_as(self.taps).float()

    def _rows(self, probes: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's mean colour (ROWS, 3), and how far its green strays from that (ROWS,)."""
        colours, weights = probes.mean(0), self.usable / self.usable.sum(1, keepdim=True).clamp(min=1)
        means = (colours * weights[:, :, None]).sum(1)
        spreads = ((colours[:, :, 1] - means[:, 1:2]).abs() * weights).sum(1)
        return means, spreads.clamp(min=self.least_spread)


def correction(reading: Reading) -> Reading:
    """What to take out of a frame: nothing in daylight, where crowds sway a reading, and all in murk."""
    daylight, murk = 0.75, 0.5  # contrasts
    share = ((daylight - reading.contrast.mean()) / (daylight - murk)).clamp(0, 1)
    return Reading(1 + share * (reading.contrast.clamp(max=1) - 1), share * reading.veil, reading.noise)


def at_depth(ends: Tensor, depth: Tensor) -> Tensor:
    """One of a reading's pairs (2, ...), at a `depth` that runs from 0 at the top to 1 at the bottom."""
    return ends[0] + (ends[1] - ends[0]) * depth


def restored(picture: Tensor, reading: Reading) -> Tensor:
    """A (H, W, 3) uint8 picture of any size, as it would look in the empty view's light."""
    contrast, veil, _ = correction(reading)
    depth = torch.linspace(0, 1, len(picture), device=picture.device)[:, None, None]
    return ((picture - at_depth(veil, depth)) / at_depth(contrast, depth)).round_().clamp_(0, 255).byte()


def _plain_places(green: Tensor) -> Tensor:
    """(4, ROWS, COLUMNS) flat indices: a small square's corners where each part of the view is plainest.

    There, what differs between the corners is noise, and a camera that trembles sees the same.
    """
    height, width = green.shape
    side = max(2, max(height, width) // 400)  # Compression and enlargement make neighbours' noise alike.
    coarse = green[: height - side : side, : width - side : side].float()[None]
    detail = F.max_pool2d(coarse, 5, 1, 2) + F.max_pool2d(-coarse, 5, 1, 2)
    plainness = -(detail + 255 * _is_clipped(coarse))
    places = F.adaptive_max_pool2d(plainness, (ROWS, COLUMNS), return_indices=True)[1][0]
    first = (places // coarse.shape[2] * width + places % coarse.shape[2]) * side
    return first + side * torch.tensor([0, 1, width, width + 1])[:, None, None]


def _is_clipped(green: Tensor) -> Tensor:
    """Black bars and burnt-out windows show neither noise nor fog."""
    return (green < 6) | (green > 250)
