"""All that is computed from a frame before the first learned weight: HOG, colours, and their change.

A frame's cells are (channels, rows, columns).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.tiles.exposure import Exposure, Reading, at_depth, correction
from tiledet.tiles.hog import Hog
from tiledet.tiles.strip import Strip, in_chunks

TONES = 12  # three colours in each quarter of a cell
CUES = 8


class Extractor(nn.Module):
    """A frame as cells of the strip: their HOG and, if `toned`, their colours. Nothing here is learned.

    If `restoring`, darkness and fog are taken out first, and a channel in front says how noisy that leaves
    each cell, from 0 to 1.
    """

    def __init__(
        self,
        grid: Tensor,
        size: tuple[int, int],
        *,
        hog: dict[str, Any],
        toned: bool,
        restoring: bool,
        background_cue: bool,
    ) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {
            "hog": hog,
            "toned": toned,
            "restoring": restoring,
            "background_cue": background_cue,
        }
        self.hog, self.exposure = Hog(**hog), Exposure()
        self.strip = Strip(grid, size, self.hog.cell)
        self.toned, self.restoring, self.background_cue = toned, restoring, background_cue
        self.telling_noise = 20.0  # grey levels, at which the noise channel is a half

    def forward(self, frame: Tensor, reading: Reading | None = None, chunks: Tensor | None = None) -> Tensor:
        """(channels, rows, columns), which are 0 outside the frame. `reading` is the frame's `exposure`."""
        green, colours = self.strip(frame, chunks)
        inside = in_chunks(self.strip.inside, chunks)
        channels: list[Tensor] = []
        if self.restoring:
            reading = self.exposure(frame) if reading is None else reading
            green, colours, noise = self._restored(green, colours, reading, chunks)
            channels.append((noise.square() / (noise.square() + self.telling_noise**2) * inside)[None])
        cells = self.hog(tone(green)[None])[0].permute(2, 0, 1)
        channels.append(cells * inside[: cells.shape[1], : cells.shape[2]])
        if self.toned:
            channels.append(tone(colours).flatten(0, 1) * inside)
        return torch.cat(channels)

    def inputs(self, cells: Tensor, background: Tensor) -> Tensor:
        """(channels, rows, columns) for the learned layer or, without one, for the heads."""
        if not self.toned:
            return cells
        return compare(cells, background if self.background_cue else cells, self.restoring)

    def worst_noise(self, cells: Tensor) -> Tensor:
        return cells[0].max() if self.restoring else cells.new_zeros(())

    def _restored(
        self, green: Tensor, colours: Tensor, reading: Reading, chunks: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The strip's samples in the empty view's light, and each cell's noise in grey levels."""
        taken, cell = correction(reading), self.hog.cell
        gain, offsets = _undoing(taken, in_chunks(self.strip.cell_depths, chunks))
        # A colour is one pixel's, and too noisy in the dark. It takes the brightness of its whole quarter.
        quarters = F.pixel_unshuffle(F.avg_pool2d(green[None, None], cell // 2), 2).clone()
        # Compiled code stores a clone, where it would otherwise compute these again for every pixel.
        colours = (colours - colours[1:2] + quarters) * gain.clone() - offsets.clone()[:, None]
        in_green = Reading(taken.contrast, taken.veil[:, 1:2], taken.noise)
        gains, offsets = _undoing(in_green, in_chunks(self.strip.pixel_depths, chunks))
        green = green.unflatten(0, (-1, cell)) * gains.clone()[:, None] - offsets.clone()[0, :, None]
        return green.flatten(0, 1).clamp(0, 255), colours.clamp(0, 255), taken.noise * gain


def _undoing(reading: Reading, depths: Tensor) -> tuple[Tensor, Tensor]:
    """The gain, and then each colour's offset, that undo a reading at (rows, N) `depths`."""
    gain = 1 / at_depth(reading.contrast, depths)
    return gain, at_depth(reading.veil[:, :, None, None], depths) * gain


def tone(values: Tensor) -> Tensor:
    """The root evens out shade and sun, and the offset keeps it from amplifying noise in black."""
    return torch.sqrt((values + 8) * (1 / 263))


def compare(cells: Tensor, background: Tensor, has_noise: bool) -> Tensor:
    """Toned cells' HOG, its difference from the background's, `CUES` of change and colour, and noise."""
    sizes = [int(has_noise), cells.shape[0] - 12 - int(has_noise), 4, 4, 4]
    noise, hog, red, green, blue = cells.split(sizes)
    _, hog_change, redder, greener, bluer = (cells - background).split(sizes)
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
