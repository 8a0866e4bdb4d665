"""A loaded model, as Python programs use it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import nn

from tiledet.deploy import compiled as compiling
from tiledet.deploy.model_file import read_model
from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import CameraMoved, InputError
from tiledet.formats.images import has_same_aspect
from tiledet.live.pictures import Picture, as_rgb, size_of
from tiledet.live.scheduler import Scheduler, in_frame
from tiledet.live.shift import ShiftWatch, View
from tiledet.live.stream import Follower, Stream
from tiledet.scene.scene import Scene
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.search import TileSearch
from tiledet.tracking.sightings import WEAK_SCORE
from tiledet.tracking.smoother import Smoother
from tiledet.tracking.tracker import Tracker

BATCH = 8  # frames that are searched together: more would only fill the memory


def load(
    path: Path | str, *, min_score: float = DEFAULT_MIN_SCORE, device: str = "cpu", compiled: bool = True
) -> "Detector":
    """Open a model of either kind.

    Args:
        min_score: the least score to report, in 0..1.
        device: where to compute, such as "cuda". Results are on the CPU.
        compiled: whether a tile model takes the CPU's fast path. The first load on a machine compiles it in
            the background.
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"a model is given by its path, not as {path!r}")
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score must lie between 0 and 1, not {min_score}")
    try:
        module, scene = read_model(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    try:
        module.to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device {device}: {str(error).splitlines()[0]}") from error
    if isinstance(module, TileDetector) and scene:
        return _Tiles(module, scene, min_score, torch.device(device), compiled)
    return Detector(module, scene, min_score, torch.device(device))


class Detector:
    """`people = detector(frame)`, a pure function of the two.

    A frame is an RGB uint8 (H, W, 3) array or tensor, a PIL image, or an image's path.

    Attributes:
        module: the plain torch module, which is what exports.
        scene: what a tile model was trained for; None for ISM.
    """

    def __init__(
        self, module: nn.Module, scene: Scene | None, min_score: float, device: torch.device
    ) -> None:
        self.module, self.scene, self.min_score, self.device = module, scene, min_score, device
        self.seat_ids = tuple(seat.id for seat in scene.room.all_seats) if scene else ()

    def __call__(self, frame: Picture) -> Detections:
        return self._detect_each([as_rgb(frame)])[0]

    def still(self, frame: Picture) -> Detections:
        """As a call, but a small move of the camera is undone, and a large one raises `CameraMoved`."""
        return self(frame)

    def batch(self, frames: Iterable[Picture]) -> list[Detections]:
        """Detections for each of several unrelated frames, such as an (N, H, W, 3) array."""
        if isinstance(frames, str) or not isinstance(frames, Iterable):
            raise InputError(f"a batch is several frames, not one {type(frames).__name__}")
        remaining, found = map(as_rgb, frames), []
        while images := list(islice(remaining, BATCH)):
            found += self._detect_each(images)
        return found

    def wait_for_compiler(self) -> bool:
        """Block until the fast path is ready or has failed, and say whether it is in use."""
        return False

    def stream(self, track: bool = False) -> Stream:
        """For one camera's frames in their order. With `track`, people get ids that last."""
        return self._stream(Tracker(self.min_score) if track else Smoother(self.min_score))

    def sightings(self) -> Stream:
        """A stream for a tracker of the caller's: each frame's own detections, the weak ones too."""
        return self._stream(None)

    @property
    def _weakest(self) -> float:
        return min(self.min_score, WEAK_SCORE)

    def _stream(self, follow: Follower | None) -> Stream:
        return Stream(lambda frame, _: self._detect(frame, self._weakest), follow)

    def _detect_each(self, images: Sequence[np.ndarray]) -> list[Detections]:
        return [self._detect(image, self.min_score) for image in images]

    @torch.no_grad()
    def _detect(self, frame: np.ndarray, min_score: float) -> Detections:
        found = self.module(torch.from_numpy(frame).to(self.device), min_score)
        return Detections.of(*(column.cpu() for column in found), seat_ids=self.seat_ids)


class _Tiles(Detector):
    module: TileDetector
    scene: Scene

    def __init__(
        self, module: TileDetector, scene: Scene, min_score: float, device: torch.device, compiled: bool
    ) -> None:
        super().__init__(module, scene, min_score, device)
        self._search = TileSearch(
            module, self.seat_ids, compiling.compiled if compiled and device.type == "cpu" else None
        )

    def still(self, frame: Picture) -> Detections:
        image = as_rgb(frame)
        return self._detect_in([self._shift_watch.alone(image)], [image])[0]

    def wait_for_compiler(self) -> bool:
        return all(isinstance(step, compiling.Compiled) and step.wait() for step in self._search.steps)

    @cached_property
    def _shift_watch(self) -> ShiftWatch:
        return ShiftWatch(self.scene.background)

    def _stream(self, follow: Follower | None) -> Stream:
        scheduler = Scheduler(self._search, self.scene.background, self._weakest)
        return Stream(scheduler, follow, scheduler.coverage)

    def _detect_each(self, images: Sequence[np.ndarray]) -> list[Detections]:
        return self._detect_in([self._unmoved_view(image) for image in images], images)

    def _unmoved_view(self, image: np.ndarray) -> View:
        if has_same_aspect(size_of(image), self._search.size):
            return View.stretched(self._search.size, size_of(image))
        # Only the picture can tell how a frame of another aspect holds the view.
        return self._shift_watch.alone(image)

    def _detect_in(self, views: Sequence[View], images: Sequence[np.ndarray]) -> list[Detections]:
        for view in views:
            if view.problem:
                raise CameraMoved(view.problem)
        found = self._search.each([view.steady(image) for view, image in zip(views, images, strict=True)])
        return [
            in_frame(people.at_least(self.min_score), view) for people, view in zip(found, views, strict=True)
        ]
