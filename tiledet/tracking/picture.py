"""One camera's tracks. They follow boxes, so they need no calibration."""

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.tracking.motion import AxisMotion, Measurements
from tiledet.tracking.occlusion import cover
from tiledet.tracking.sightings import Sightings, corners
from tiledet.tracking.tracks import Tracks, as_detections

Size = tuple[int, int]

IN_VIEW = 0.9  # the share of a box that must be inside the picture
ABREAST = 0.1  # of a box's height: someone whose feet are that much further off may still hide it


class PictureTracks(Tracks[AxisMotion]):
    """Their values are a box's centre and size, then a floor position, which has no part in matching."""

    def __init__(self) -> None:
        super().__init__(AxisMotion(axes=6, gated=4))
        self._size: Size | None = None

    def is_idle(self, people: Detections, time: float) -> bool:
        """Whether there is nobody to follow, as in most frames. If so, that was all there was to do."""
        if self.people or len(people):
            return False
        self.time = time
        return True

    def follow(self, sightings: Sightings, time: float, size: Size | None) -> Measurements:
        """Take in a frame, and return what was measured in it."""
        if size and self._size and size != self._size:
            self.motion.rescale(np.append(np.tile(np.divide(size, self._size), 2), [1, 1]))
        self._size = size
        self.advance(time)
        self.take(sightings, measured := sightings.in_picture())
        scores = [track.scores.get(0, 0.0) for track in self.people]
        visibility = [
            1.0 if score >= DEFAULT_MIN_SCORE else self._visibility(row, sightings)
            for row, score in enumerate(scores)
        ]
        self.settle(zip(scores, visibility, strict=True))
        return measured

    def detections(
        self,
        values: np.ndarray,
        scores: list[float],
        labels: list[tuple[int, int, int]],
        seat_ids: tuple[str, ...],
    ) -> Detections:
        """From `values` (6, K), and each person's posture, seat and id."""
        boxes = np.minimum(np.maximum(corners(values[:4]), 0), self._size * 2 if self._size else np.inf)
        return as_detections(boxes, values[4:], scores, labels, seat_ids)

    def _visibility(self, row: int, sightings: Sightings) -> float | None:
        x, y, width, height = self.motion.values[:4, row].tolist()
        width, height = max(width, 1), max(height, 1)
        rect = x - width / 2, y - height / 2, width, height
        if self._size and cover(rect, (0, 0, *self._size)) < IN_VIEW:
            return None
        return sightings.occluders.visibility(rect, ABREAST)
