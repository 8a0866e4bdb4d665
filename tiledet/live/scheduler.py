"""What is done with each frame of a stream: little with most, and all of it about once a second."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import InputError
from tiledet.live.background import Background
from tiledet.live.gate import Gate
from tiledet.live.inspection import Inspection
from tiledet.live.shift import View
from tiledet.tiles.search import TileSearch


@dataclass(frozen=True)
class Schedule:
    # When both have passed, the picture is inspected, and the frame after that is swept.
    seconds: float = 1.0
    frames: int = 4
    longest: float = 10.0  # s after which that happens, however few the frames
    gated_step: float = 0.19  # s between frames, from which each is searched whole
    suspect_score: float = 0.2  # the least that holds the gate open and keeps the background from learning


SCHEDULE = Schedule()


class Phase(Enum):
    """What the next frame gets. Inspecting and sweeping take turns, so that no frame bears both."""

    START = auto()  # Nothing is known, so it is inspected and swept.
    GATED = auto()  # Only what has changed is searched. It is inspected if that is due.
    SWEEP = auto()  # All is searched, whatever the gate says, and the background learns.
    BLIND = auto()  # The last inspection failed, and frames are refused until one passes.


class Scheduler:
    """A tile search behind the gate, against the current background, in a steadied picture.

    Attributes:
        is_behind: whether frames are being skipped for want of time. Then the gate is used at any rate.
    """

    def __init__(
        self, search: TileSearch, background: np.ndarray, min_score: float, schedule: Schedule = SCHEDULE
    ) -> None:
        self._search, self._min_score, self._schedule = search, min_score, schedule
        self._inspection, self._gate = Inspection(search, background), Gate(search.boxes, search.size)
        self._background = Background(search) if search.uses_empty else None
        self.coverage = self._inspection.coverage
        self._phase, self._fault = Phase.START, InputError()
        self._people = Detections.nobody()  # in the last frame, the weak ones too
        self._time = self._swept_at = self._inspected_at = -np.inf
        self._frames_since_sweep, self.is_behind = 0, False

    def __call__(self, frame: np.ndarray, time: float) -> Detections:
        step, self._time = abs(time - self._time), time
        self._frames_since_sweep += 1
        is_due = self._is_due()
        if is_due or self._inspection.is_upset(frame):
            image = self._inspect(frame, step)
        elif self._phase is Phase.BLIND:
            raise self._fault.with_traceback(None)
        else:
            image = self._inspection.prepared(frame)

        if self._phase is Phase.GATED:
            people = self._search_changes(image, step)
            self._phase = Phase.SWEEP if is_due else Phase.GATED
        else:
            people, self._phase = self._sweep(image), Phase.GATED
        self._people = people
        return in_frame(people.at_least(self._min_score), self._inspection.view)

    @property
    def _suspects(self) -> np.ndarray:
        return self._people.boxes_from(self._schedule.suspect_score)

    def _is_due(self) -> bool:
        seconds, frames = self._schedule.seconds, self._schedule.frames
        match self._phase:
            case Phase.GATED:
                elapsed = abs(self._time - self._swept_at)
                return elapsed >= (seconds if self._frames_since_sweep >= frames else self._schedule.longest)
            case Phase.BLIND:
                return abs(self._time - self._inspected_at) >= seconds
        return self._phase is Phase.START

    def _inspect(self, frame: np.ndarray, step: float) -> np.ndarray:
        self._inspected_at = self._time
        people = self._people.boxes_from(DEFAULT_MIN_SCORE)
        try:
            image = self._inspection(frame, people, self._time, step if step < np.inf else 0)
        except InputError as fault:
            self._phase, self._fault, self._people = Phase.BLIND, fault, Detections.nobody()
            raise
        self._gate.light = self._inspection.light
        if self._phase is Phase.BLIND:
            self._phase = Phase.START
        return image

    def _search_changes(self, image: np.ndarray, step: float) -> Detections:
        # In frames that far apart, whoever the gate overlooked would be missing for too long.
        is_gated = step < self._schedule.gated_step or self.is_behind
        enabled = self._gate(image, self._suspects) if is_gated else None
        return self._search(image, self._background.cells if self._background else None, enabled).people

    def _sweep(self, image: np.ndarray) -> Detections:
        elapsed = abs(self._time - self._swept_at)
        self._swept_at, self._frames_since_sweep = self._time, 0
        if self._phase is Phase.START:
            elapsed = self._schedule.seconds  # else the empty view would take in whoever this frame misses
            self._gate(image, self._suspects)  # It sees nothing in its first frame.
        if self._background is None:
            return self._search(image).people
        people, cells = self._search(image, self._background.cells)
        suspects = people.at_least(self._schedule.suspect_score)
        assert cells and self._inspection.light
        if self._background.update(image, cells, suspects, elapsed, self._inspection.light.noise):
            return self._search(image, self._background.cells).people
        return people


def in_frame(people: Detections, view: View) -> Detections:
    """Those of the people in the model's view who are in the frame, with boxes in its pixels."""
    if view.is_whole and view.frame_size == view.size:
        return people
    boxes = view.in_frame(people.boxes.numpy()).clip(0, np.tile(view.frame_size, 2))
    people = replace(people, boxes=torch.from_numpy(boxes).float())
    is_shown = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return people if is_shown.all() else people[torch.from_numpy(is_shown)]
