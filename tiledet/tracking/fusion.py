"""Several cameras on one floor, and each person once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, UNKNOWN, Detections
from tiledet.tracking.belief import BELIEVING
from tiledet.tracking.delays import Delays, Measured
from tiledet.tracking.motion import FloorMotion
from tiledet.tracking.occlusion import Occluders, silhouettes
from tiledet.tracking.sightings import Sightings, seen_from
from tiledet.tracking.tracks import Track, Tracks, as_detections

CHECKED_AT_ONCE = 3  # cameras whose occlusions are worked out in a moment. On a larger floor they take turns.


@dataclass(frozen=True)
class Fusing:
    """How cameras are weighed against each other."""

    stale: float = 1.0  # s in which the weight of a camera's latest frame falls by a factor of e
    silent: float = 3.0  # s after which it has none
    certain: float = 0.85  # a sighting's score, from which no other camera's miss counts
    proof: float = 1.0  # s for which the person must have been seen, too
    neutral: float = 0.3  # the score of a second camera that counts neither for a person nor against
    miss: float = 2.0  # the log odds that a camera takes away, if it has a clear view and detects nobody
    abreast: float = 0.02  # see `Occluders`; sitters are taken to stand, so less than in a picture
    duplicates: float = 1.2  # m within which two tracks are one person, unless some camera sees both
    youth: float = 2.0  # s after which a track is not taken for a duplicate


@dataclass(frozen=True, eq=False)
class View:
    """One frame of one camera, in the floor's coordinates and by the floor's clock.

    Attributes:
        camera: its index.
        centre: (3,) where it is.
        judges: whether it can judge floor points (N, 2) in this frame: bool (N,).
        people: its detections, down to `WEAK_SCORE`, with the floor's seats.
        image: the RGB frame, for the colours of their clothes.
    """

    camera: int
    centre: np.ndarray
    judges: Callable[[np.ndarray], np.ndarray]
    time: float
    people: Detections
    image: np.ndarray | None = None


class Fusion:
    """`people = fusion(views, time)` for each moment of a floor that has so many `cameras`.

    Attributes:
        delays: by which the cameras' frames are older than their times.
    """

    rules = Fusing()

    def __init__(self, cameras: int) -> None:
        self._tracks = Tracks(FloorMotion(), cameras)
        self.delays = Delays(self._tracks)
        self._frame_times = [-math.inf] * cameras  # the moment of each camera's latest frame
        self._checked_at = [-math.inf] * cameras  # and when its occlusions were last worked out

    def __call__(self, views: Sequence[View], time: float) -> Detections:
        """The people believed present, with ids and with NaN for boxes. A camera gives one view, or none."""
        tracks, rules = self._tracks, self.rules
        tracks.advance(time)
        for view in views:
            tracks.clear(view.camera)
        seen = [(view, Sightings(view.people, view.image)) for view in views]
        # A frame is matched to tracks that those before it have corrected, so the least ambiguous is first.
        seen.sort(key=lambda each: sum(score * (1 - score) for score in each[1].scores))
        self.delays.update({view.camera: self._take(view, sightings, time) for view, sightings in seen})

        ages = [abs(time - each) for each in self._frame_times]
        weights = [math.exp(-age / rules.stale) if age < rules.silent else 0.0 for age in ages]
        doubtful = [row for row, track in enumerate(tracks.people) if not self._is_proven(track, weights)]
        seen.sort(key=lambda each: self._checked_at[each[0].camera])
        for view, sightings in seen[:CHECKED_AT_ONCE]:
            self._explain_misses(view, sightings, doubtful)
            self._checked_at[view.camera] = time
        tracks.settle([self._evidence(track, weights) for track in tracks.people])
        self._drop_duplicates()
        positions, scores, labels = tracks.present(DEFAULT_MIN_SCORE)
        boxes = np.full((len(scores), 4), np.nan)
        return as_detections(boxes, positions, scores, labels, views[0].people.seat_ids)

    def lose(self, camera: int) -> None:
        """Note that a camera sees nothing until its next view."""
        self._frame_times[camera] = -math.inf
        self._tracks.clear(camera)

    def ids_in(self, view: View) -> np.ndarray:
        """(M,) the id of each of the latest view's detections, or `UNKNOWN`."""
        ids = np.full(len(view.people), UNKNOWN)
        for track, column in self._tracks.seen[view.camera].items():
            if track.id and track.belief.value >= DEFAULT_MIN_SCORE:
                ids[column] = track.id
        return ids

    def _take(self, view: View, sightings: Sightings, time: float) -> Measured:
        camera, measured = view.camera, seen_from(view.centre, sightings.positions)
        self._tracks.take(sightings, measured, camera, time - view.time + self.delays.seconds[camera])
        if self._frame_times[camera] == -math.inf:
            # Whom a camera clearly sees when it comes on was there all along, and counts at once.
            for track in self._tracks.seen[camera]:
                if track.scores[camera] >= BELIEVING.strong:
                    track.belief.seen_for += BELIEVING.confirmation
        self._frame_times[camera] = time
        return Measured(view.time, measured)

    def _is_proven(self, track: Track, weights: list[float]) -> bool:
        if track.belief.seen_for < self.rules.proof:
            return False
        return any(score * weights[camera] >= self.rules.certain for camera, score in track.scores.items())

    def _explain_misses(self, view: View, sightings: Sightings, doubtful: list[int]) -> None:
        """Note which of the `doubtful` are out of this camera's view, and which are behind someone else."""
        people, camera = self._tracks.people, view.camera
        for track in people:
            if camera in track.scores:
                track.visibility[camera] = 1.0
            else:
                track.visibility.pop(camera, None)
        faint = np.array([row for row in doubtful if people[row].scores.get(camera, 0) < DEFAULT_MIN_SCORE])
        places = self._tracks.motion.values
        if len(faint) and len(faint := faint[view.judges(places[:, faint].T)]):
            confident = sightings.positions[:, sightings.confident]
            rects = silhouettes(view.centre, np.hstack([places[:, faint], confident]))
            occluders = Occluders(rects[len(faint) :])
            for row, rect in zip(faint.tolist(), rects, strict=False):
                people[row].visibility[camera] = occluders.visibility(rect, self.rules.abreast)

    def _evidence(self, track: Track, weights: list[float]) -> tuple[float, float | None]:
        """One score and the best visibility. Scores add as log odds, and a miss in plain view subtracts."""
        neutral = _logit(self.rules.neutral)
        log_odds, is_seen, best = neutral, False, None
        surest = max(track.scores.values(), default=0)
        for camera, score in track.scores.items():
            odds = weights[camera] * (_logit(score) - neutral)
            # A low score counts against someone only as far as that camera could see them.
            log_odds += odds if odds > 0 or score == surest else odds * track.visibility.get(camera, 0)
            is_seen |= weights[camera] > 0
            if score >= DEFAULT_MIN_SCORE:
                track.visibility[camera] = 1.0
        for camera, visibility in track.visibility.items():
            if weights[camera]:
                if best is None or visibility > best:
                    best = visibility
                if camera not in track.scores:
                    log_odds -= weights[camera] * self.rules.miss * visibility
        return (1 / (1 + math.exp(-log_odds)) if is_seen else 0.0), best

    def _drop_duplicates(self) -> None:
        """Two cameras may each follow one person by a track of their own. The older is to have both."""
        people, places, duplicates = self._tracks.people, self._tracks.motion.values, set()
        for row, track in enumerate(people):
            if track.belief.seen_for < self.rules.youth and (ours := track.confident_cameras):
                is_near = np.hypot(*(places[:, :row] - places[:, row, None])) < self.rules.duplicates
                others = (people[older].confident_cameras for older in is_near.nonzero()[0])
                if any(theirs and not theirs & ours for theirs in others):
                    duplicates.add(track)
        self._tracks.drop(duplicates)


def _logit(score: float) -> float:
    return math.log(score / max(1 - score, 1e-4))
