"""What the heads read: HOG, and for the default recipe a small learned layer over it.

A look is (channels, rows, columns); the maps made from it are (N, rows, columns, channels).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.tiles.hog import Hog
from tiledet.tiles.strip import CHUNK, Strip, in_chunks

TONES = 12  # three colours in each quarter of a cell
CUES = 8


class Look(nn.Module):
    """A frame as cells of the strip: their HOG and, if `toned`, their colours. Nothing here is learned."""

    def __init__(self, grid: Tensor, size: tuple[int, int], hog: Hog, toned: bool) -> None:
        super().__init__()
        self.strip, self.hog, self.toned = Strip(grid, size, hog.cell), hog, toned
        inside = -F.max_pool2d(-self.strip.inside[None].float(), hog.cell)[0]
        self.inside = nn.Buffer(inside.unflatten(1, (-1, CHUNK // hog.cell)), persistent=False)

    def forward(self, frame: Tensor, chunks: Tensor | None = None) -> Tensor:
        """(channels, rows, columns), which are 0 outside the frame."""
        green, colours = self.strip(frame, chunks)
        cells = self.hog(_tone(green)[None])[0].permute(2, 0, 1)
        inside = in_chunks(self.inside, chunks)
        if not self.toned:
            return cells * inside[: cells.shape[1], : cells.shape[2]]
        return torch.cat([cells * inside, _tone(colours).flatten(0, 1) * inside])


def _tone(values: Tensor) -> Tensor:
    """The root evens out shade and sun, and the offset keeps it from amplifying noise in black."""
    return torch.sqrt((values + 8) * (1 / 263))


def compare(look: Tensor, background: Tensor) -> Tensor:
    """A toned look's HOG, its difference from the background's, and `CUES` of change and colour."""
    hog, red, green, blue = look.split([look.shape[0] - 12, 4, 4, 4])
    hog_change, redder, greener, bluer = (look - background).split([hog.shape[0], 4, 4, 4])
    lighter = (redder + greener + bluer) * (1 / 3)
    hue_change = (redder - greener).abs() + (bluer - greener).abs()
    cues = [
        _squashed(lighter.abs() + 0.5 * hue_change),
        _squashed(lighter.mean(0, keepdim=True)),
        _squashed(hue_change.mean(0, keepdim=True)),
        2 * green.mean(0, keepdim=True) - 1,
        _squashed((red - blue).mean(0, keepdim=True)),
    ]
    return torch.cat([hog, hog_change, torch.cat(cues)])


def _squashed(change: Tensor) -> Tensor:
    return 1.5 * change / (change.abs() + 0.1)


class LearnedLayer(nn.Module):
    """A few narrow convolutions that all tiles share. They halve the rows, since people are tall.

    Before the last of them, a detour of `context` channels at half the resolution tells each cell what lies
    around its person: who hides whom, and where the head is over the table.
    """

    def __init__(self, inputs: int, channels: int, depth: int, context: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList([_stage(nn.Conv2d(inputs, channels, (2, 1), stride=(2, 1), bias=False))])
        self.stages.extend(_stage(_square(channels, channels)) for _ in range(depth))
        self.context = _Context(channels, context) if context else nn.Identity()

    def forward(self, cells: Tensor) -> Tensor:
        features = cells.permute(0, 3, 1, 2)
        for index, stage in enumerate(self.stages):
            features = stage(features)
            if index == max(len(self.stages) - 2, 0):
                features = self.context(features)
        return features.permute(0, 2, 3, 1)


class _Context(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.stages = nn.Sequential(
            _stage(nn.Conv2d(channels, width, (3, 2), stride=2, padding=(1, 0), bias=False)),
            _stage(_square(width, width)),
            _stage(_square(width, width)),
            nn.Conv2d(width, channels, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + F.interpolate(self.stages(features), scale_factor=2.0)[:, :, : features.shape[2]]


def _square(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


def _stage(convolution: nn.Conv2d) -> nn.Module:
    stage = nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU())
    return stage.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
