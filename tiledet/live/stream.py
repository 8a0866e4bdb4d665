"""Detection in one camera's frames, in their order, with all that earlier frames can add."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from tiledet.detections import UNKNOWN, Detections
from tiledet.live.background import Background
from tiledet.live.gate import Gate
from tiledet.live.shift import CameraMoved, ShiftWatch
from tiledet.scene.scene import Scene
from tiledet.tiles.detector import TileDetector
from tiledet.tracking.tracker import WEAK_SCORE, Tracker

NOMINAL_FPS = 10  # for frames that come without a time
# When both have passed, the whole view is searched whatever the gate says, and the background learns.
SWEEP_SECONDS, SWEEP_FRAMES = 1.0, 4
SUSPECT_SCORE = 0.2  # the least that holds the gate open and keeps the background from learning
# The strip is searched in multiples of this many chunks, since the convolutions' library builds and keeps
# code for each width that it meets. Compiled code would also take a length of 1 for a constant.
CHUNK_STEP = 4

Finder = Callable[[np.ndarray | Tensor, float], Detections]


class Stream:
    """`people = stream(frame)` for each RGB uint8 frame in turn. Made by `Detector.stream`."""

    def __init__(self, find: Finder, *, min_score: float, track: bool) -> None:
        tracker = Tracker(min_score)
        self._find, self._follow = find, tracker if track else tracker.steadied
        self._time = -1 / NOMINAL_FPS

    def __call__(self, frame: np.ndarray | Tensor, time: float | None = None) -> Detections:
        """`time` is in seconds. Raises `CameraMoved` for as long as the view is not the model's."""
        self._time = self._time + 1 / NOMINAL_FPS if time is None else float(time)
        return self._follow(self._find(frame, self._time), self._time, (frame.shape[1], frame.shape[0]))


class TileSearch:
    """A tile detector behind the gate, against the current background, in a steadied picture.

    Args:
        run: a `PartialDetector` of `detector`, compiled or not.
        fit: brings a frame to the detector's size.
    """

    def __init__(
        self,
        detector: TileDetector,
        scene: Scene,
        run: Callable[..., Sequence[Tensor]],
        fit: Callable[[np.ndarray | Tensor], Tensor],
        *,
        min_score: float,
    ) -> None:
        self._run, self._fit, self._min_score = run, fit, max(min(min_score, WEAK_SCORE), 0)
        self._size, self._device = scene.camera.size, detector.limits.device
        self._seat_ids = tuple(seat.id for seat in scene.room.all_seats)
        self._gate = Gate(detector.layout["boxes"].numpy(force=True), self._size)
        self._background = Background(detector) if detector.background_cue else None
        self._empty_look = detector.background
        self._shift_watch, self._shift = ShiftWatch(scene.background), np.zeros(2)
        # A column in each chunk of a window, and to either side of it, where the learned layer looks too.
        reach = np.append(
            np.arange(-2, detector.columns + 1, detector.columns_per_chunk), detector.columns + 1
        )
        columns = detector.corners[:, :1].numpy(force=True) + reach
        self._chunk_count = detector.look.inside.shape[1]
        self._chunks_of_tiles = (columns // detector.columns_per_chunk).clip(0, self._chunk_count - 1)
        self._all_tiles = np.ones(len(columns), bool)
        self._known, self._scores = np.zeros((0, 4)), np.zeros(0)
        self._time = self._swept_at = -np.inf
        self._frames_since, self._is_checked = 0, False

    @torch.no_grad()
    def __call__(self, frame: np.ndarray | Tensor, time: float) -> Detections:
        image = self._fit(frame).numpy(force=True)
        gap, self._time = abs(time - self._time), time
        elapsed = abs(time - self._swept_at)
        self._frames_since += 1
        # The view is checked in the frame before a sweep, so that no frame bears both.
        sweep = elapsed == np.inf or self._is_checked
        self._is_checked = not sweep and elapsed >= SWEEP_SECONDS and self._frames_since >= SWEEP_FRAMES
        if elapsed == np.inf or self._is_checked:
            self._check_view(image)
        if sweep:
            self._swept_at, self._frames_since = time, 0
        if self._shift.any():
            motion = np.column_stack([np.eye(2), -self._shift])
            image = cv2.warpAffine(image, motion, self._size, borderMode=cv2.BORDER_REPLICATE)

        # In frames that far apart, whoever the gate overlooked would be missing for too long.
        is_gated = not sweep and gap < SWEEP_SECONDS
        if elapsed == np.inf:
            self._gate(image, self._known)  # It sees nothing in its first frame.
        enabled = self._gate(image, self._known) if is_gated else self._all_tiles
        if not enabled.any():
            return Detections.nobody(self._seat_ids)
        look, people = self._search(image, enabled)
        if sweep and self._background and self._background.update(look, self._known, self._scores, elapsed):
            _, people = self._search(image, enabled)
        if self._shift.any() or frame.shape[:2] != image.shape[:2]:
            size, boxes = np.tile([frame.shape[1], frame.shape[0]], 2), people.boxes.numpy()
            boxes[:] = ((boxes + np.tile(self._shift, 2)) * size / np.tile(self._size, 2)).clip(0, size)
        return people

    def _check_view(self, image: np.ndarray) -> None:
        view = self._shift_watch(image)
        if view.problem:
            self._swept_at = -np.inf
            raise CameraMoved(view.problem)
        # Training covers the tremble of a pixel, and resampling the frame for it would only blur.
        self._shift = np.array(view.shift) * (np.hypot(*view.shift) > max(self._size) / 1000)

    def _search(self, image: np.ndarray, enabled: np.ndarray) -> tuple[Tensor, Detections]:
        needed = np.zeros(self._chunk_count, bool)
        needed[self._chunks_of_tiles[enabled]] = True
        needed[np.flatnonzero(~needed)[: -needed.sum() % CHUNK_STEP]] = True
        frame, chunks, tiles = (
            torch.from_numpy(each).to(self._device) for each in (image, np.flatnonzero(needed), enabled)
        )
        look, *found = self._run(
            frame, self._background.look if self._background else self._empty_look, chunks, tiles
        )
        # In numpy, since for so few rows torch's overhead would be a tenth of the frame's time.
        boxes, scores, *others = (column.numpy(force=True) for column in found)
        is_kept, is_suspect = scores > self._min_score, scores >= SUSPECT_SCORE
        self._known, self._scores = boxes[is_suspect], scores[is_suspect]
        columns = boxes, scores, *others, np.full(len(scores), UNKNOWN)
        people = (torch.from_numpy(column[is_kept]) for column in columns)
        return look, Detections.of(*people, seat_ids=self._seat_ids)
