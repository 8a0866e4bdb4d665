"""A loaded model, as Python programs use it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from tiledet.deploy import compiled as compiling
from tiledet.deploy.model_file import read_model
from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import InputError
from tiledet.formats.frames import check_frame_size
from tiledet.live.stream import Stream, TileSearch
from tiledet.scene.scene import Scene
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.partial import PartialDetector
from tiledet.tracking.tracker import WEAK_SCORE

Image = np.ndarray | Tensor


def load(
    path: Path | str, *, min_score: float = DEFAULT_MIN_SCORE, device: str = "cpu", compiled: bool = True
) -> "Detector":
    """Open a model of either kind.

    Args:
        min_score: the least score to report, in 0..1.
        device: where to compute, such as "cuda". Results are on the CPU.
        compiled: whether to take the fast path, which a tile model is compiled for on its first load.
    """
    module, scene = read_model(path)
    try:
        module.to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device {device}: {str(error).splitlines()[0]}") from error
    if isinstance(module, TileDetector) and scene:
        return _Tiles(module, scene, min_score, torch.device(device), compiled)
    return Detector(module, scene, min_score, torch.device(device))


class Detector:
    """`people = detector(frame)` for an RGB uint8 (H, W, 3) array or tensor: a pure function of the two.

    Attributes:
        module: the plain torch module, which is what exports.
        scene: what a tile model was trained for; None for ISM.
    """

    def __init__(
        self, module: nn.Module, scene: Scene | None, min_score: float, device: torch.device
    ) -> None:
        self.module, self.scene, self.min_score, self.device = module, scene, min_score, device
        self.seat_ids = tuple(seat.id for seat in scene.room.all_seats) if scene else ()

    def __call__(self, frame: Image) -> Detections:
        return self._detect(frame, self.min_score)

    def batch(self, frames: Iterable[Image]) -> list[Detections]:
        """Detections for each of several unrelated frames, such as an (N, H, W, 3) array."""
        return [self(frame) for frame in frames]

    def stream(self, track: bool = False) -> Stream:
        """For one camera's frames in their order. With `track`, people get ids that last."""
        least = min(self.min_score, WEAK_SCORE)
        return Stream(lambda frame, _: self._detect(frame, least), min_score=self.min_score, track=track)

    @torch.no_grad()
    def _detect(self, frame: Image, min_score: float) -> Detections:
        found = self._run(_as_tensor(frame), min_score)
        return Detections.of(*(column.cpu() for column in found), seat_ids=self.seat_ids)

    def _run(self, frame: Tensor, min_score: float) -> tuple[Tensor, ...]:
        return self.module(frame.to(self.device), min_score)


class _Tiles(Detector):
    module: TileDetector
    scene: Scene

    def __init__(
        self, module: TileDetector, scene: Scene, min_score: float, device: torch.device, compiled: bool
    ) -> None:
        super().__init__(module, scene, min_score, device)
        partial = PartialDetector(module)
        self._everywhere = (
            module.background,
            torch.arange(partial.chunk_count, device=device),
            torch.ones(len(module.seats), dtype=torch.bool, device=device),
        )
        example = torch.from_numpy(scene.background).to(device), *self._everywhere
        self._partial = compiling.compiled(partial, example, free=[2]) if compiled else partial

    def stream(self, track: bool = False) -> Stream:
        search = TileSearch(self.module, self.scene, self._partial, self._fit, min_score=self.min_score)
        return Stream(search, min_score=self.min_score, track=track)

    def _run(self, frame: Tensor, min_score: float) -> tuple[Tensor, ...]:
        found = self._partial(self._fit(frame).to(self.device), *self._everywhere)
        return self.module.report(found[1:], frame, min_score)

    def _fit(self, frame: Image) -> Tensor:
        try:
            return self.module.fitted(_as_tensor(frame)).contiguous()
        except ValueError as error:
            raise InputError(str(error)) from error


def _as_tensor(frame: Image) -> Tensor:
    if not isinstance(frame, Tensor):
        frame = torch.from_numpy(np.require(frame, requirements=["C", "W"]))
    if frame.dtype != torch.uint8 or frame.dim() != 3 or frame.shape[2] != 3 or frame.numel() == 0:
        raise InputError(f"a frame is (height, width, 3) RGB uint8, not {tuple(frame.shape)} {frame.dtype}")
    check_frame_size("the frame", frame.shape[1], frame.shape[0])
    return frame
