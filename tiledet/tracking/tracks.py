"""People over time, from the sightings of one camera or several: motion, association and belief together."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tiledet.detections import SITTING, STANDING, UNKNOWN
from tiledet.tracking.association import Matching, best_pairs, contested, near_best
from tiledet.tracking.belief import Belief, Believing
from tiledet.tracking.clothes import Clothes
from tiledet.tracking.motion import AxisMotion, FloorMotion, Readings
from tiledet.tracking.rows import Rows
from tiledet.tracking.sightings import WEAK_SCORE, Sightings

SITTING_PACE = 0.09  # the variance of a sitter's velocity, as a share of a walker's
FOR_EVER = 1e3  # s
OUT_OF_VIEW = -1.0  # see `Belief.update`

Motion = TypeVar("Motion", AxisMotion, FloorMotion)


@dataclass
class People(Rows, Generic[Motion]):
    """N tracks, and what the latest frame of each of C cameras said of them."""

    motion: Motion
    belief: Belief
    clothes: Clothes
    ids: np.ndarray  # (N,) 0 until confirmed
    labels: np.ndarray  # (N, 2) posture and seat, by the camera that is surest
    sources: np.ndarray  # (N, C) the index of the sighting, or UNKNOWN
    scores: np.ndarray  # (N, C) the sighting's, or 0
    plain: np.ndarray  # (N, C) how well the camera would see them: see `Belief.update`
    last_camera: np.ndarray  # (N,) that saw them


class Found(NamedTuple):
    """What a frame did to the tracks, for whoever keeps rows of their own beside them."""

    rows: np.ndarray  # the tracks that it continued
    columns: np.ndarray  # and their sightings
    walk: np.ndarray | None  # see `AxisMotion`
    new: np.ndarray  # the sightings that started tracks, which are now the last rows


class Tracks(Generic[Motion]):
    """For each moment: `advance`, `take` each camera's sightings, fill in `people.plain`, and `settle`.

    Args:
        nobody: motion of no people, of the kind that is to decide who is who.
    """

    matching, believing = Matching(), Believing()

    def __init__(self, nobody: Motion, cameras: int = 1) -> None:
        self._looked_at = np.full(cameras, -np.inf)
        self.people: People[Motion] = self._started(nobody, np.zeros((0, 2), np.int64))
        self.time, self.step = -np.inf, FOR_EVER
        self._last_id = 0

    def advance(self, time: float) -> np.ndarray:
        """Move everyone on to `time`, and return their `pace`.

        A step back is a new recording: like a long gap, it ends all tracks.
        """
        self.step = min(time - self.time, FOR_EVER) if time >= self.time else FOR_EVER
        self.time = time
        if self.step > 2 * self.believing.memory:
            self.keep(np.zeros(0, int))
        paces = pace(self.people.labels)
        self.people.motion.predict(self.step, paces)
        return paces

    def take(self, sightings: Sightings, readings: Readings, camera: int = 0, age: float = 0.0) -> Found:
        """Continue tracks and start new ones, from a frame that was taken `age` seconds before the moment."""
        rows, columns, walk = self._match(sightings, readings, camera, age)
        matched = readings[columns]
        if len(self._looked_at) > 1:  # Another camera may know better, so a weak sighting moves a track less.
            matched.noise.T[:] /= sightings.scores[columns]
        self.people.motion.correct(rows, matched, walk, age)
        is_new = sightings.scores >= self.believing.start
        is_new[columns] = False
        found = Found(rows, columns, walk, is_new.nonzero()[0])
        if len(found.new):
            count, labels = len(self.people.ids), sightings.labels[found.new]
            self.people += self._started(self.people.motion.start(readings[found.new], pace(labels)), labels)
            rows, columns = np.append(rows, count + np.arange(len(labels))), np.append(columns, found.new)
        self._note(sightings, rows, columns, camera)
        return found

    def settle(self, score: np.ndarray, plain: np.ndarray) -> None:
        """Weigh the moment, as `Belief.update` does, give ids, and forget."""
        people, belief, rules = self.people, self.people.belief, self.believing
        is_seated = people.labels[:, 1] != UNKNOWN
        belief.update(self.step, score, plain, is_seated, rules)
        if np.count_nonzero(people.ids) < len(score):
            for row in ((people.ids == 0) & belief.is_confirmed(is_seated, rules)).nonzero()[0]:
                people.ids[row] = self._last_id = self._last_id + 1
        if np.count_nonzero(score) < len(score):
            kept = belief.is_remembered(self.step, rules).nonzero()[0]
            if len(kept) < len(score):
                self.keep(kept)

    def keep(self, rows: np.ndarray) -> None:
        self.people = self.people[rows]

    def present(self, least: float) -> np.ndarray:
        """The rows of those who have an id, and are believed in that much."""
        return np.logical_and(self.people.ids, self.people.belief.value >= least).nonzero()[0]

    def _match(
        self, sightings: Sightings, readings: Readings, camera: int, age: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        people, belief, rules = self.people, self.people.belief, self.matching
        is_sitting, walk = people.labels[:, :1] == SITTING, None
        if np.count_nonzero(is_sitting):  # Whoever has got up since may have gone as far as any walker.
            walk = self.step**2 * (is_sitting & (sightings.labels[:, 0] == STANDING))
        pairs = people.motion.candidates(readings, walk, age)
        rows, columns, scores = pairs.rows, pairs.columns, sightings.scores[pairs.columns]
        relabelled = people.labels.take(rows, 0) != sightings.labels.take(columns, 0)
        gains = rules.gains(pairs, readings.values.shape[1], scores, relabelled)
        # Whoever has left may turn up in another view. Where they went out, it is someone else who comes in.
        if np.count_nonzero(belief.has_left):
            gains[(belief.has_left & (people.last_camera == camera))[rows]] = 0
        possible = ((gains > 0) & (scores >= WEAK_SCORE)).nonzero()[0]
        rows, columns = rows[possible], columns[possible]

        is_open = contested(rows, columns) | (belief.unseen_for[rows] > 0)
        if np.count_nonzero(is_open):
            undecided = is_open.nonzero()[0]
            chosen = self._decide(
                rows[undecided], columns[undecided], gains[possible[undecided]], sightings, camera
            )
            is_open[undecided[chosen]] = False
            rows, columns = rows[~is_open], columns[~is_open]
        return rows, columns, None if walk is None else walk[rows, columns]

    def _decide(
        self, rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, sightings: Sightings, camera: int
    ) -> np.ndarray:
        """Which of these pairs hold. Clothes are asked in close calls, and about those who were lost."""
        people, belief, rules = self.people, self.people.belief, self.matching
        head_starts = rules.seniority * belief.value[rows] * np.where(people.ids[rows], 1, 0.5)
        if sightings.image is not None:
            asked = near_best(rows, columns, gains, rules.close_call).nonzero()[0]
            is_lost = belief.unseen_for[rows[asked]] > 0
            if len(asked := asked[is_lost | contested(rows[asked], columns[asked])]):
                colours, own = sightings.clothes(columns[asked])
                gains[asked] -= own * people.clothes.mismatch(rows[asked], camera, colours)
        return best_pairs(rows, columns, (gains > 0) * (gains + head_starts))

    def _note(self, sightings: Sightings, rows: np.ndarray, columns: np.ndarray, camera: int) -> None:
        people, scores = self.people, sightings.scores[columns]
        sources, said = people.sources[:, camera], people.scores[:, camera]
        sources[:], said[:] = UNKNOWN, 0
        sources[rows], said[rows], people.last_camera[rows] = columns, scores, camera
        labels = sightings.labels.take(columns, 0)
        if len(self._looked_at) > 1:
            labels = _agreed_labels(people.labels.take(rows, 0), labels, people.scores.take(rows, 0), camera)
        people.labels[rows] = labels
        if sightings.image is not None and abs(self.time - self._looked_at[camera]) >= self.matching.looking:
            self._looked_at[camera] = self.time
            colours, own = sightings.clothes(columns)
            people.clothes.learn(rows, camera, colours, own * scores * self.matching.looking)

    def _started(self, motion: Motion, labels: np.ndarray) -> People[Motion]:
        count, cameras = shape = len(labels), len(self._looked_at)
        return People(
            motion=motion,
            belief=Belief.none(count),
            clothes=Clothes.unseen(count, cameras),
            ids=np.zeros(count, np.int64),
            labels=labels,
            sources=np.full(shape, UNKNOWN),
            scores=np.zeros(shape),
            plain=np.full(shape, OUT_OF_VIEW),
            last_camera=np.zeros(count, int),
        )


def _agreed_labels(known: np.ndarray, said: np.ndarray, scores: np.ndarray, camera: int) -> np.ndarray:
    """The surest camera's (P, 2), now that `camera` has `said` its own. Another may know a sitter's seat."""
    is_surest = scores.argmax(1, keepdims=True) == camera
    labels = np.where(is_surest, said, known)
    if np.count_nonzero(is_sitting := labels[:, 0] == SITTING):
        is_unseated = is_sitting & (labels[:, 1] == UNKNOWN) & (np.count_nonzero(scores, axis=1) > 1)
        labels[is_unseated, 1] = np.maximum(known, said)[is_unseated, 1]
    return labels


def pace(labels: np.ndarray) -> np.ndarray:
    """(N, 1) the variance of people's velocity, as a share of a walker's."""
    return np.where(labels[:, :1] == SITTING, SITTING_PACE, 1.0)
