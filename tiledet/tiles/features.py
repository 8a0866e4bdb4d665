"""What the heads read: HOG, and for the default recipe a small learned layer over it.

A look is (channels, rows, columns); the maps made from it are (N, rows, columns, channels).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.tiles.exposure import Exposure, Reading, at_depth, correction
from tiledet.tiles.hog import Hog
from tiledet.tiles.strip import CHUNK, Strip, in_chunks

TONES = 12  # three colours in each quarter of a cell
CUES = 8


class Look(nn.Module):
    """A frame as cells of the strip: their HOG and, if `toned`, their colours. Nothing here is learned.

    If `restoring`, darkness and fog are taken out first, and a channel in front says how noisy that leaves
    each cell, from 0 to 1.
    """

    def __init__(self, grid: Tensor, size: tuple[int, int], hog: Hog, toned: bool, restoring: bool) -> None:
        super().__init__()
        self.strip, self.hog, self.exposure = Strip(grid, size, hog.cell), hog, Exposure()
        self.toned, self.restoring = toned, restoring
        inside = -F.max_pool2d(-self.strip.inside[None].float(), hog.cell)[0]
        self.inside = nn.Buffer(inside.unflatten(1, (-1, CHUNK // hog.cell)), persistent=False)
        self.telling_noise = 20.0  # grey levels, at which the noise channel is a half

    def forward(self, frame: Tensor, chunks: Tensor | None = None) -> Tensor:
        """(channels, rows, columns), which are 0 outside the frame."""
        green, colours = self.strip(frame, chunks)
        inside = in_chunks(self.inside, chunks)
        channels: list[Tensor] = []
        if self.restoring:
            green, colours, noise = self._restored(green, colours, self.exposure(frame), chunks)
            channels.append((noise.square() / (noise.square() + self.telling_noise**2) * inside)[None])
        cells = self.hog(_tone(green)[None])[0].permute(2, 0, 1)
        channels.append(cells * inside[: cells.shape[1], : cells.shape[2]])
        if self.toned:
            channels.append(_tone(colours).flatten(0, 1) * inside)
        return torch.cat(channels)

    def _restored(
        self, green: Tensor, colours: Tensor, reading: Reading, chunks: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The strip's samples in the empty view's light, and each cell's noise in grey levels."""
        taken, depths, cell = correction(reading), self.strip.depths(chunks), self.hog.cell
        # Compiled code stores a clone, where it would otherwise compute these again for every pixel.
        gain = (1 / at_depth(taken.contrast, depths)).clone()
        offsets = (at_depth(taken.veil[:, :, None, None], depths) * gain).clone()
        # A colour is one pixel's, and too noisy in the dark. It takes the brightness of its whole quarter.
        quarters = F.pixel_unshuffle(F.avg_pool2d(green[None, None], cell // 2), 2).clone()
        colours = (colours - colours[1:2] + quarters) * gain - offsets[:, None]
        pixel_gain, pixel_offset = _by_pixel(gain, cell), _by_pixel(offsets[1], cell)
        green = (green.unflatten(0, (-1, cell)) * pixel_gain - pixel_offset).flatten(0, 1)
        return green.clamp(0, 255), colours.clamp(0, 255), taken.noise * gain


def _by_pixel(cells: Tensor, cell: int) -> Tensor:
    """(rows, columns) to (rows, 1, columns * cell)."""
    return cells[:, :, None].expand(-1, -1, cell).flatten(1).clone()[:, None]


def _tone(values: Tensor) -> Tensor:
    """The root evens out shade and sun, and the offset keeps it from amplifying noise in black."""
    return torch.sqrt((values + 8) * (1 / 263))


def compare(look: Tensor, background: Tensor, has_noise: bool) -> Tensor:
    """A toned look's HOG, its difference from the background's, `CUES` of change and colour, and noise."""
    sizes = [int(has_noise), look.shape[0] - 12 - int(has_noise), 4, 4, 4]
    noise, hog, red, green, blue = look.split(sizes)
    _, hog_change, redder, greener, bluer = (look - background).split(sizes)
    warmth = red - blue
    if has_noise:
        # Noise drowns edges and hues long before it drowns brightness.
        trust = 1 - noise
        hog_change, warmth = hog_change * trust, warmth * trust
        redder, bluer = greener + (redder - greener) * trust, greener + (bluer - greener) * trust
    lighter = (redder + greener + bluer) * (1 / 3)
    hue_change = (redder - greener).abs() + (bluer - greener).abs()
    cues = [
        _squashed(lighter.abs() + 0.5 * hue_change),
        _squashed(lighter.mean(0, keepdim=True)),
        _squashed(hue_change.mean(0, keepdim=True)),
        2 * green.mean(0, keepdim=True) - 1,
        _squashed(warmth.mean(0, keepdim=True)),
    ]
    if has_noise:
        cues.append(noise)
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
