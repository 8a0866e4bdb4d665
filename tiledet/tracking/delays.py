"""How far each camera lags behind the floor's clock, as learned from people who walk through two views.

Streams are delayed, recordings drop frames, and neither stays the same. At walking speed a third of a second
is half a metre, which is enough to swap two people who pass each other.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tiledet.tracking.motion import FloorMotion, Measurements, inverse
from tiledet.tracking.tracks import Track, Tracks

FIRST_SPREAD = 0.2  # s, the standard deviation of a delay before anyone has been seen
WANDER = 0.03  # s by which it changes in a second, as a random walk
LONGEST = 1.0  # s, of a delay, and between two frames that are compared
PAUSE = 0.5  # s between two comparisons, since a camera's error about a person lasts that long
SLOWEST = 0.5  # m/s, under which a track's velocity is mostly noise


class Measured(NamedTuple):
    """One camera's frame."""

    time: float
    people: Measurements


class Delays:
    """A Kalman filter of one number for each camera, which is compared with one that is listed before it.

    Attributes:
        seconds: by camera, to take off the times of its frames. The first camera's stays 0.
    """

    def __init__(self, tracks: Tracks[FloorMotion]) -> None:
        self._tracks, cameras = tracks, len(tracks.seen)
        self.seconds, self._variances = [0.0] * cameras, [FIRST_SPREAD**2] * cameras
        self._compared_at = [-math.inf] * cameras
        self._latest: dict[int, Measured] = {}

    def update(self, frames: Mapping[int, Measured]) -> None:
        """Learn from the frames, by camera, that the tracks have just taken."""
        self._latest |= frames
        due = [
            camera
            for camera in frames
            if camera and abs(frames[camera].time - self._compared_at[camera]) >= PAUSE
        ]
        rows = {track: row for row, track in enumerate(self._tracks.people)} if due else {}
        for camera in due:
            wander = abs(frames[camera].time - self._compared_at[camera]) * WANDER**2
            self._variances[camera] = min(self._variances[camera] + wander, FIRST_SPREAD**2)
            self._compared_at[camera] = frames[camera].time
            sure = [
                track for track in self._tracks.seen[camera] if track.id and camera in track.confident_cameras
            ]
            earlier = Counter(other for track in sure for other in track.confident_cameras if other < camera)
            for reference, _ in earlier.most_common(1):
                shared = [track for track in sure if reference in track.confident_cameras]
                velocities = self._tracks.motion.velocities.take([rows[track] for track in shared], -1)
                self._correct(camera, reference, shared, velocities * (np.hypot(*velocities) >= SLOWEST))

    def _correct(self, camera: int, reference: int, shared: list[Track], velocities: np.ndarray) -> None:
        """A late camera has each person behind where the `reference` has them, by their velocity (2, P)."""
        ours, theirs = (self._sightings(each, shared) for each in (camera, reference))
        if abs(ours.time - theirs.time) > LONGEST:
            return
        lags = theirs.people.values + (ours.time - theirs.time) * velocities - ours.people.values
        weights = np.einsum("ijn,jn->in", inverse(ours.people.noise + theirs.people.noise), velocities)
        self._variances[camera] = 1 / (1 / self._variances[camera] + float(np.vdot(weights, velocities)))
        delay = self.seconds[camera] + self._variances[camera] * float(np.vdot(weights, lags))
        self.seconds[camera] = min(max(delay, -LONGEST), LONGEST)

    def _sightings(self, camera: int, tracks: list[Track]) -> Measured:
        time, people = self._latest[camera]
        return Measured(
            time - self.seconds[camera], people.take([self._tracks.seen[camera][each] for each in tracks])
        )
