"""Ids that last, for the people in one camera's frames."""

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.tracking.picture import PictureTracks, Size
from tiledet.tracking.sightings import Sightings


class Tracker:
    """Follows people at any frame rate. Boxes alone will do.

    Give it detections down to `WEAK_SCORE`. Nobody is reported whose score is under `min_score`.
    """

    def __init__(self, min_score: float = 0.0) -> None:
        self._tracks, self._min_score = PictureTracks(), max(min_score, DEFAULT_MIN_SCORE)

    def __call__(
        self, people: Detections, time: float, size: Size | None = None, image: np.ndarray | None = None
    ) -> Detections:
        """The people believed present at `time` (s), each with a score of 0.5 or more and an id from 1.

        Someone briefly missed is given where their motion predicts. Pass the frame's `size` (w, h) so
        that such boxes are clipped, people who walk out of the picture go at once, and the size may change.
        With the RGB `image`, clothes tell apart those whom motion does not.
        """
        tracks = self._tracks
        if tracks.is_idle(people, time):
            return people
        tracks.follow(Sightings(people, image), time, size)
        return tracks.detections(*tracks.present(self._min_score), people.seat_ids)
