"""The parts of the detector before and after the learned layer, as a stream runs them.

These are what is compiled. The compiled code takes a step's `tensors` as arguments, so it serves all models
with the same `settings`. `free` names the dimensions in which their tensors and arguments may differ.
"""

from itertools import chain
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from tiledet.tiles.detector import People, TileDetector
from tiledet.tiles.features import Extractor
from tiledet.tiles.quantised import as_bytes
from tiledet.tiles.strip import in_chunks


class Step(nn.Module):
    free: ClassVar[dict[str, tuple[int, ...]]] = {}
    unused: ClassVar[tuple[str, ...]] = ()  # the beginnings of the names of tensors that it never reads
    settings: dict[str, Any]

    def tensors(self) -> dict[str, Tensor]:
        named = chain(self.named_parameters(), self.named_buffers(remove_duplicate=False))
        return {name: each.detach().contiguous() for name, each in named if not name.startswith(self.unused)}


class Encode(Step):
    """From a frame to the layer's inputs, in part of the strip and against any background."""

    free: ClassVar = {
        "frame": (0, 1),
        "background": (1, 2),
        "chunks": (0,),
        "extractor.strip.taps": (0, 2),
        "extractor.strip.spreads": (1,),
        "extractor.strip.fractions": (1, 3),
        "extractor.strip.colour_taps": (1, 2),
        "extractor.strip.inside": (0, 1),
        "extractor.strip.cell_depths": (0, 1),
        "extractor.strip.pixel_depths": (0, 1),
    }

    def __init__(self, extractor: Extractor, in_bytes: bool) -> None:
        super().__init__()
        self.extractor, self.in_bytes = extractor, in_bytes
        self.settings = extractor.settings | {"in_bytes": in_bytes}

    def forward(self, frame: Tensor, background: Tensor, chunks: Tensor | None) -> tuple[Tensor, ...]:
        """The cells, the inputs, the worst noise, and the fields of a `Reading`.

        Args:
            frame: (H, W, 3) uint8, of the extractor's size.
            background: the empty view's cells, all of them.
            chunks: (N,) rising, or None for all.
        """
        extractor = self.extractor
        reading = extractor.exposure(frame)
        cells = extractor(frame, reading, chunks)
        if extractor.toned:
            background = in_chunks(background.unflatten(2, extractor.strip.inside.shape[1:]), chunks)
        inputs = extractor.inputs(cells, background)
        inputs = as_bytes(inputs).clone() if self.in_bytes else inputs  # Compiled code stores a clone.
        return cells, inputs.permute(1, 2, 0).contiguous(), extractor.worst_noise(cells), *reading


class Decode(Step):
    """From the layer's outputs for part of the strip to what `TileDetector.find` gives."""

    _BY_TILE = (
        *("corners", "depths", "seats", "ranks", "bank.postures", "bank.families", "bank.pooled", "bank.own"),
        *("bank.bias", "bank.medians", "regressor.bias", "regressor.boxes", "regressor.axes"),
        *("regressor.positions", "regressor.steps", "regressor.postures", "regressor.families"),
    )
    free: ClassVar = {f"detector.{name}": (0,) for name in _BY_TILE} | {
        "features": (1, 2),
        "row_scores": (1, 2),
        "places": (0,),
        "enabled": (0,),
    }
    unused: ClassVar = ("detector.extractor.", "detector.layer.", "detector.background")

    def __init__(self, detector: TileDetector) -> None:
        super().__init__()
        self.detector = detector
        self.settings = detector.settings | {"size": None}

    def forward(
        self, features: Tensor, row_scores: Tensor, noise: Tensor, places: Tensor, enabled: Tensor
    ) -> People:
        """`places` says where in `features` each chunk of the strip is, if it holds `enabled` (T,) tiles."""
        detector, per_chunk = self.detector, self.detector.columns_per_chunk
        columns, rows = detector.corners.unbind(1)
        columns = places[columns // per_chunk] * per_chunk + columns % per_chunk
        corners = torch.stack([columns * enabled, rows], dim=1)
        return detector.decode(features, row_scores, corners, noise, enabled)
