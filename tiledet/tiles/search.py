"""The search of a frame, whole or in part. Chunks and feature channels go no further than here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tiledet.detections import UNKNOWN, Detections
from tiledet.errors import Unreadable
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.exposure import Reading, correction, restored
from tiledet.tiles.features import TONES
from tiledet.tiles.quantised import ByteConvolution, Network, has_fast_bytes
from tiledet.tiles.steps import Decode, Encode, Step

# The strip is searched in multiples of this many chunks, since the convolutions' library builds and keeps
# code for each width that it meets. Compiled code would also take a length of 1 for a constant.
CHUNK_STEP = 4
LAYER_REACH = 2  # columns to either side of a window, at which the learned layer looks too
EXAMPLE_CHUNKS = 16  # enough for the compiler to find the work worth sharing between threads

Compiler = Callable[[Sequence[tuple[Step, Sequence[Tensor]]]], Sequence[Callable[..., Sequence[Tensor]]]]


class CellMap:
    """A picture as the detector sees it: cells, in rows and columns, that each stand for a few pixels."""

    def __init__(self, features: Tensor) -> None:
        self.features = features

    def copy(self) -> "CellMap":
        return CellMap(self.features.clone())

    @property
    def colours(self) -> np.ndarray:
        """(3, rows, columns) in tone, which runs from 0.17 to 1. One quarter of each cell stands for it."""
        return self.features[-TONES :: TONES // 3].numpy(force=True).copy()

    def blend(self, other: "CellMap", shares: np.ndarray) -> None:
        """Move each cell its share (rows, columns) of the way to the other's."""
        self.features.lerp_(other.features, torch.from_numpy(shares).to(self.features))

    def relight(self, gains: np.ndarray) -> None:
        """Multiply the colours by `gains` (3, rows, columns)."""
        self.features[-TONES:].unflatten(0, (3, -1)).mul_(torch.from_numpy(gains[:, None]).to(self.features))


class Light:
    """What darkness and fog have done to a frame. `noise` is in grey levels, once they are undone."""

    def __init__(self, reading: Reading) -> None:
        self._reading, contrast = reading, correction(reading).contrast.mean().item()
        self.noise, self.is_clear = reading.noise.item() / contrast, contrast == 1

    def undone(self, picture: np.ndarray) -> np.ndarray:
        """An RGB uint8 picture of any size, in the empty view's light."""
        if self.is_clear:
            return picture
        return restored(torch.from_numpy(picture).to(self._reading.noise.device), self._reading).numpy(
            force=True
        )


class Found(NamedTuple):
    """Everyone who survived selection, best first, and the frame's cells if all of it was searched."""

    people: Detections
    cells: CellMap | None


class TileSearch:
    """Runs a tile detector on frames of its own size.

    Args:
        compiler: takes steps, each with example arguments, and returns functions that do the same faster.
            With one, the learned layer also works in bytes where it can.

    Attributes:
        size: the frame's (width, height).
        boxes, positions: (T, 4) each tile's xyxy pixels, and (T, 2) its place on the floor.
        pitches: (T,) metres to a tile's farther neighbour.
        empty: the cells of the empty view that the model was trained with.
        uses_empty: whether frames are compared with an empty view at all.
        cell_centres, cell_in_frame: (rows, columns, 2) the pixel that each cell shows, and
            (rows, columns) whether it shows any.
    """

    @torch.no_grad()
    def __init__(
        self,
        detector: TileDetector,
        seat_ids: tuple[str, ...] = (),
        compiler: Compiler | None = None,
    ) -> None:
        self._detector = detector
        self.size, self.seat_ids = (detector.width, detector.height), seat_ids
        self.boxes, self.positions, steps, grid = (
            detector.layout[name].numpy(force=True) for name in ("boxes", "positions", "steps", "grid")
        )
        self.pitches = np.linalg.norm(steps, axis=1).max(1)
        self.empty, self.uses_empty = CellMap(detector.background), detector.background_cue
        self.cell_in_frame = detector.extractor.strip.inside.flatten(1).numpy(force=True) > 0
        cell = detector.extractor.hog.cell
        centres = np.nan_to_num(grid[cell // 2 :: cell, cell // 2 :: cell])
        padding = self.cell_in_frame.shape[1] - centres.shape[1]
        self.cell_centres = np.pad(centres, ((0, 0), (0, padding), (0, 0)))

        self._device = detector.limits.device
        self._chunk_count, per_chunk = detector.extractor.strip.inside.shape[1:]
        last = detector.columns - 1 + LAYER_REACH
        reach = np.append(np.arange(-LAYER_REACH, last, per_chunk), last)
        columns = detector.corners[:, :1].numpy(force=True) + reach
        self._chunks_of_tiles = (columns // per_chunk).clip(0, self._chunk_count - 1)
        self._everywhere = self._part(np.arange(self._chunk_count), np.ones(len(columns), bool))

        in_bytes = bool(compiler) and detector.settings["bounded"] and has_fast_bytes(self._device)
        self._network = Network(detector.layer, detector.bank, ByteConvolution if in_bytes else None)
        encode, decode = Encode(detector.extractor, in_bytes), Decode(detector)
        self.steps: Sequence[Callable[..., Sequence[Tensor]]] = encode, decode
        if compiler:
            self.steps = compiler(self._examples(encode, decode))

    def _examples(self, encode: Encode, decode: Decode) -> list[tuple[Step, Sequence[Tensor]]]:
        some = np.arange(min(self._chunk_count, EXAMPLE_CHUNKS))
        chunks, *where = self._part(some, np.zeros(len(self.boxes), bool))
        example = torch.zeros(*self.size[::-1], 3, dtype=torch.uint8), self.empty.features, chunks
        _, inputs, noise, *_ = encode(*example)
        return [(encode, example), (decode, [*self._network(inputs[None]), noise, *where])]

    @torch.no_grad()
    def __call__(
        self, image: np.ndarray, empty: CellMap | None = None, enabled: np.ndarray | None = None
    ) -> Found:
        """Search a contiguous RGB uint8 image against an `empty` view, in the `enabled` (T,) tiles or all."""
        if enabled is not None and not enabled.any():
            return Found(Detections.nobody(self.seat_ids), None)
        encode, decode = self.steps
        chunks, *where = self._everywhere if enabled is None else self._part(self._chunks(enabled), enabled)
        cells, inputs, noise, *_ = encode(*self._on_device(image), (empty or self.empty).features, chunks)
        hypotheses = decode(*self._network(inputs[None]), noise, *where)
        return Found(self._people(hypotheses), CellMap(cells) if enabled is None else None)

    @torch.no_grad()
    def each(self, images: Sequence[np.ndarray]) -> list[Detections]:
        """The people in unrelated images, which share the learned layer's pass. Raises as `light` does."""
        (encode, decode), (chunks, *where) = self.steps, self._everywhere
        inputs, noises = [], []
        for image in self._on_device(*images):
            _, encoded, noise, *reading = encode(image, self.empty.features, chunks)
            self._check(Reading(*reading))
            inputs.append(encoded)
            noises.append(noise)
        outputs = zip(*(each.split(1) for each in self._network(torch.stack(inputs))), noises, strict=True)
        return [self._people(decode(*output, *where)) for output in outputs]

    def light(self, image: np.ndarray, margin: float = 1.0) -> Light:
        """Raises `Unreadable` outside the pictures that the model was trained for, or `margin` from them."""
        # Compiled, the fewest chunks and the reading take less time than the reading alone does uncompiled.
        fewest = self._everywhere[0][:2]
        reading = Reading(*self.steps[0](*self._on_device(image), self.empty.features, fewest)[3:])
        self._check(reading, margin)
        return Light(reading)

    def _check(self, reading: Reading, margin: float = 1.0) -> None:
        if cause := self._detector.unreadable(reading, margin):
            raise Unreadable(cause)

    def _part(self, chunks: np.ndarray, enabled: np.ndarray) -> list[Tensor]:
        """The chunks, the place of each of the strip's chunks among them, and the enabled tiles."""
        places = np.zeros(self._chunk_count, np.int64)
        places[chunks] = np.arange(len(chunks))
        return self._on_device(chunks, places, enabled)

    def _chunks(self, enabled: np.ndarray) -> np.ndarray:
        needed = np.zeros(self._chunk_count, bool)
        needed[self._chunks_of_tiles.compress(enabled, axis=0)] = True
        needed[np.flatnonzero(~needed)[: -needed.sum() % CHUNK_STEP]] = True
        return np.flatnonzero(needed)

    def _people(self, hypotheses: Sequence[Tensor]) -> Detections:
        # In numpy, since for so few rows torch's overhead would be a tenth of the frame's time.
        boxes, scores, *others = (column.numpy(force=True) for column in hypotheses)
        kept = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
        columns = boxes, scores, *others, np.full(len(scores), UNKNOWN)
        return Detections.of(*(torch.from_numpy(column[kept]) for column in columns), seat_ids=self.seat_ids)

    def _on_device(self, *arrays: np.ndarray) -> list[Tensor]:
        return [torch.from_numpy(each).to(self._device) for each in arrays]
