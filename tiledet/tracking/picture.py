"""One camera's tracks. They follow boxes, so they need no calibration."""

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, UNKNOWN, Detections
from tiledet.tracking.motion import AxisMotion, Measurements
from tiledet.tracking.occlusion import Rect, cover, overlap
from tiledet.tracking.sightings import Sightings, corners
from tiledet.tracking.tracks import Track, Tracks, as_detections

Size = tuple[int, int]

IN_VIEW = 0.9  # the share of a box that must be inside the picture
ABREAST = 0.1  # of a box's height: someone whose feet are that much further off may still hide it
SAME_BOX = 0.6  # the IoU over which two tracks may be on one person
PROVEN = 0.15  # s for which a track must have had a person to itself, to be carried behind another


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
        self._drop_doubles()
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

    def _drop_doubles(self) -> None:
        """Of a seen and a carried track in one place, keep the older, unless the newer has proved itself.

        A second, weak box on a person can feed a second track, which would pass for someone behind them.
        """
        people = self.people
        sure = [row for row, track in enumerate(people) if track.belief.score >= DEFAULT_MIN_SCORE]
        carried = [
            row
            for row, track in enumerate(people)
            if track.belief.score < DEFAULT_MIN_SCORE <= track.belief.value
        ]
        rects = {row: self._rect(row) for row in sure + carried} if carried else {}
        pairs = [
            (row, other) for row in carried for other in sure if overlap(rects[row], rects[other]) > SAME_BOX
        ]
        for row in set(sure).difference(other for _, other in pairs):
            people[row].proven_for += self.step
        doubles: set[Track] = set()
        for row, other in pairs:
            older, newer = people[min(row, other)], people[max(row, other)]
            if newer.proven_for < PROVEN and doubles.isdisjoint((older, newer)):
                doubles.add(newer)
                if other > row:
                    self._hand_over(other, row)
        self.drop(doubles)

    def _hand_over(self, row: int, to: int) -> None:
        """Give one track's latest sighting and its motion to another."""
        giver, taker = self.people[row], self.people[to]
        self.seen[0][taker], self.motion.state[..., to] = self.seen[0][giver], self.motion.state[..., row]
        taker.note(0, giver.scores[0], giver.posture, giver.seat)
        taker.belief.update(0, giver.belief.score, 1.0, taker.seat != UNKNOWN)

    def _rect(self, row: int) -> Rect:
        x, y, width, height = self.motion.values[:4, row].tolist()
        width, height = max(width, 1), max(height, 1)
        return x - width / 2, y - height / 2, width, height

    def _visibility(self, row: int, sightings: Sightings) -> float | None:
        rect = self._rect(row)
        if self._size and cover(rect, (0, 0, *self._size)) < IN_VIEW:
            return None
        return sightings.occluders.visibility(rect, ABREAST)
