"""One camera's tracks. They follow boxes, so they need no calibration."""

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.tracking.motion import AxisMotion, Readings
from tiledet.tracking.sightings import Sightings, corners, cover, hidden, in_picture, on_floor
from tiledet.tracking.tracks import OUT_OF_VIEW, Tracks, pace

Size = tuple[int, int]

IN_VIEW = 0.9  # the share of a box that must be inside the picture
ABREAST = 0.1  # of a box's height: someone whose feet are that much further off may still hide it


class PictureTracks(Tracks[AxisMotion]):
    """`floor` has the floor position of each of the `people`, which is filtered but decides nothing."""

    def __init__(self) -> None:
        nobody = np.zeros((0, 4))
        super().__init__(AxisMotion.start(in_picture(nobody), pace(nobody)))
        self.floor = AxisMotion.start(on_floor(nobody[:, :2]), pace(nobody))
        self._size: Size | None = None

    def is_idle(self, people: Detections, time: float) -> bool:
        """Whether there is nobody to follow, as in most frames. If so, that was all there was to do."""
        if len(self.people.ids) or len(people):
            return False
        self.time = time
        return True

    def follow(self, sightings: Sightings, time: float, size: Size | None) -> Readings:
        """Take in a frame, and return its boxes as they were read."""
        if size and self._size and size != self._size:
            self.people.motion.rescale(np.tile(np.divide(size, self._size), 2))
        self._size = size
        paces = self.advance(time)
        self.floor.predict(self.step, paces)

        boxes = in_picture(sightings.boxes)
        found = self.take(sightings, boxes)
        self.floor.correct(found.rows, on_floor(sightings.positions.take(found.columns, 0)), found.walk, 0)
        if len(found.new):
            self.floor += AxisMotion.start(
                on_floor(sightings.positions[found.new]), pace(sightings.labels[found.new])
            )

        score, plain = self.people.scores[:, 0].copy(), self.people.plain[:, 0]
        plain[:] = 1
        if len(faint := (score < DEFAULT_MIN_SCORE).nonzero()[0]):
            expected = corners(self.people.motion.values[faint])
            plain[faint] = 1 - hidden(expected, sightings.boxes[sightings.are_sure], ABREAST)
            if size:
                plain[faint[cover(expected, np.array([[0, 0, *size]]))[:, 0] < IN_VIEW]] = OUT_OF_VIEW
        self.settle(score, plain)
        return boxes

    def keep(self, rows: np.ndarray) -> None:
        super().keep(rows)
        self.floor = self.floor[rows]

    def detections(
        self,
        boxes: np.ndarray,
        scores: np.ndarray,
        positions: np.ndarray,
        labels: np.ndarray,
        ids: np.ndarray,
        seat_ids: tuple[str, ...],
    ) -> Detections:
        """From `boxes` (N, 4) as centres and sizes."""
        boxes = np.minimum(np.maximum(corners(boxes), 0), self._size * 2 if self._size else np.inf)
        columns = *(each.astype(np.float32) for each in (boxes, scores, positions)), *labels.T, ids
        return Detections.of(*map(torch.from_numpy, columns), seat_ids=seat_ids)
