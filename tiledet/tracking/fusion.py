"""Several cameras on one floor, and each person once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, UNKNOWN, Detections
from tiledet.tracking.belief import agreed
from tiledet.tracking.motion import FloorMotion
from tiledet.tracking.sightings import Sightings, hidden, seen_from, silhouettes
from tiledet.tracking.tracks import OUT_OF_VIEW, Tracks, pace

ASKED_AT_ONCE = 3  # cameras a moment. On a larger floor they take turns, and their answers hold meanwhile.


@dataclass(frozen=True)
class Fusing:
    """How cameras are weighed against each other."""

    stale: float = 1.0  # s in which the say of a camera's latest frame falls by a factor of e
    silent: float = 3.0  # s after which it has none
    certain: float = 0.85  # a sighting's score, from which no other camera is asked about the place
    proof: float = 1.0  # s for which the person must have been seen, too
    denial: float = 2.0  # the log odds that a camera takes away, if it plainly sees the place empty
    abreast: float = 0.02  # see `hidden`; sitters are taken to stand, so less than in a picture
    twins: float = 1.2  # m within which two tracks are one person, unless some camera sees both
    youth: float = 2.0  # s after which a track is taken for nobody's twin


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
    """`people = fusion(views, time)` for each moment of a floor that has so many `cameras`."""

    rules = Fusing()

    def __init__(self, cameras: int) -> None:
        nobody = np.zeros((0, 2))
        self._tracks = Tracks(FloorMotion.start(seen_from(np.ones(3), nobody), pace(nobody)), cameras)
        self._heard = np.full(cameras, -np.inf)  # the moment of each camera's latest frame
        self._asked = np.full(cameras, -np.inf)  # and when it last said whom it could not have seen

    def __call__(self, views: Sequence[View], time: float) -> Detections:
        """The people believed present, with ids and with NaN for boxes. A camera gives one view, or none."""
        tracks, rules = self._tracks, self.rules
        tracks.advance(time)
        tracks.people.scores[:, [view.camera for view in views]] = 0
        seen = [(view, Sightings(view.people, view.image)) for view in views]
        for view, sightings in seen:
            tracks.take(sightings, seen_from(view.centre, sightings.positions), view.camera, time - view.time)
            if self._heard[view.camera] == -np.inf:
                # Whom a camera clearly sees when it comes on was there all along, and counts at once.
                is_clear = tracks.people.scores[:, view.camera] >= tracks.believing.strong
                tracks.people.belief.seen_for[is_clear] += tracks.believing.confirmation
            self._heard[view.camera] = time

        age, people = np.abs(time - self._heard), tracks.people
        say = np.exp(-age / rules.stale) * (age < rules.silent)
        is_proven = ((people.scores * say).max(1) >= rules.certain) & (people.belief.seen_for >= rules.proof)
        doubtful = (~is_proven).nonzero()[0]
        for view, sightings in sorted(seen, key=lambda each: self._asked[each[0].camera])[:ASKED_AT_ONCE]:
            self._explain_misses(view, sightings, doubtful)
            self._asked[view.camera] = time
        people.plain[people.scores >= DEFAULT_MIN_SCORE] = 1
        score = agreed(people.scores, people.plain, say, rules.denial)
        tracks.settle(score, people.plain[:, say > 0].max(1, initial=OUT_OF_VIEW))
        self._drop_twins()

        people, rows = tracks.people, tracks.present(DEFAULT_MIN_SCORE)
        measures = np.full((len(rows), 4), np.nan), people.belief.value[rows], people.motion.values[rows]
        columns = *(each.astype(np.float32) for each in measures), *people.labels[rows].T, people.ids[rows]
        return Detections.of(*map(torch.from_numpy, columns), seat_ids=views[0].people.seat_ids)

    def lose(self, camera: int) -> None:
        """Note that a camera sees nothing until its next view."""
        self._heard[camera] = -np.inf
        self._tracks.people.scores[:, camera] = 0

    def ids_in(self, view: View) -> np.ndarray:
        """(M,) the id of each of the latest view's detections, or `UNKNOWN`."""
        people, rows = self._tracks.people, self._tracks.present(DEFAULT_MIN_SCORE)
        ids = np.full(len(view.people) + 1, UNKNOWN)  # The last takes those whom this camera missed.
        ids[people.sources[rows, view.camera]] = people.ids[rows]
        return ids[:-1]

    def _explain_misses(self, view: View, sightings: Sightings, doubtful: np.ndarray) -> None:
        """Note which of the `doubtful` are out of this camera's view, and which are behind someone else."""
        people = self._tracks.people
        plain, scores = people.plain[:, view.camera], people.scores[:, view.camera]
        plain[:] = np.where(scores, 1, OUT_OF_VIEW)
        faint = doubtful[scores[doubtful] < DEFAULT_MIN_SCORE]
        if len(faint) and len(faint := faint[view.judges(people.motion.values[faint])]):
            places = np.concatenate([people.motion.values[faint], sightings.positions[sightings.are_sure]])
            boxes = silhouettes(view.centre, places)
            plain[faint] = 1 - hidden(boxes[: len(faint)], boxes[len(faint) :], self.rules.abreast)

    def _drop_twins(self) -> None:
        """Two cameras may each follow one person by a track of their own. The older is to have both."""
        people = self._tracks.people
        is_sure = people.scores >= DEFAULT_MIN_SCORE
        rows = np.flatnonzero(is_sure.any(1))
        young = rows[people.belief.seen_for[rows] < self.rules.youth]
        places = people.motion.values @ (1, 1j)
        is_near = (np.abs(places[young, None] - places[rows]) < self.rules.twins) & (rows < young[:, None])
        twins = young[(is_near & ~(is_sure[young] @ is_sure[rows].T)).any(1)]
        if len(twins):
            self._tracks.keep(np.delete(np.arange(len(people.ids)), twins))
