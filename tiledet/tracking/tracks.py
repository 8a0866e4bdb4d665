"""People over time, from the sightings of one camera or several: motion, association and belief together.

Only motion is kept in arrays. The rest is plain Python, which is the faster for a few dozen people, and
whose time grows with the pairs that are near each other, not with all pairs.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf, log
from typing import Generic, TypeVar

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, SITTING, STANDING, UNKNOWN, Detections
from tiledet.tracking.association import MATCHING, Pair, best_matches, close_calls
from tiledet.tracking.belief import BELIEVING, Belief
from tiledet.tracking.clothes import MOST_AGAINST, Clothes
from tiledet.tracking.motion import AxisMotion, Candidates, FloorMotion, Measurements
from tiledet.tracking.sightings import WEAK_SCORE, Sightings

SITTING_PACE = 0.09  # a pace is the variance of someone's velocity, as a share of a walker's
FOR_EVER = 1e3  # s

Motion = TypeVar("Motion", AxisMotion, FloorMotion)


@dataclass(slots=True, eq=False)
class Track:
    """One person, but for their motion. Posture and seat are by the camera that is surest."""

    id: int = 0  # until confirmed
    posture: int = UNKNOWN
    seat: int = UNKNOWN
    belief: Belief = field(default_factory=Belief)
    clothes: Clothes = field(default_factory=Clothes)
    scores: dict[int, float] = field(default_factory=dict)  # by each camera whose latest frame shows them
    visibility: dict[int, float] = field(default_factory=dict)  # by each that has them in view, if several
    proven_for: float = 0.0  # s for which it was clearly seen, with no other track in its place
    last_camera: int = 0  # that saw them

    @property
    def head_start(self) -> float:
        """Among rivals for one sighting."""
        return MATCHING.seniority * self.belief.value * (1 if self.id else 0.5)

    @property
    def confident_cameras(self) -> set[int]:
        return {camera for camera, score in self.scores.items() if score >= DEFAULT_MIN_SCORE}

    def note(self, camera: int, score: float, posture: int, seat: int) -> None:
        """Take in a camera's sighting."""
        self.scores[camera], self.last_camera, known_seat = score, camera, self.seat
        is_shared = len(self.scores) > 1
        if not is_shared or score >= max(self.scores.values()):
            self.posture, self.seat = posture, seat
        if is_shared and self.posture == SITTING and self.seat == UNKNOWN:  # A less sure one may know it.
            self.seat = max(known_seat, seat)


class Tracks(Generic[Motion]):
    """For each moment: `advance`, `take` each camera's sightings, and `settle`.

    Attributes:
        people: in the order of the filters of `motion`, oldest first.
        seen: by camera, whom its latest frame shows, each with the index of their sighting.
    """

    def __init__(self, motion: Motion, cameras: int = 1) -> None:
        self.motion: Motion = motion
        self.people: list[Track] = []
        self.seen: list[dict[Track, int]] = [{} for _ in range(cameras)]
        self.time, self.step = -inf, FOR_EVER
        self._sampled_at, self._last_id = [-inf] * cameras, 0

    def advance(self, time: float) -> None:
        """Move everyone on to `time`. A step back is a new recording: like a long gap, it ends all tracks."""
        self.step = min(time - self.time, FOR_EVER) if time >= self.time else FOR_EVER
        self.time = time
        if self.step > 2 * BELIEVING.memory:
            self.drop(set(self.people))
        self.motion.predict(self.step)

    def clear(self, camera: int) -> None:
        """Discard a camera's latest frame."""
        for track in self.seen[camera]:
            del track.scores[camera]
        self.seen[camera] = {}

    def take(self, sightings: Sightings, measured: Measurements, camera: int = 0, age: float = 0.0) -> None:
        """Continue tracks and start new ones, from a frame that was taken `age` seconds before the moment."""
        self.clear(camera)
        scores, walks = sightings.scores, self._unnoticed_walks(sightings)
        matches = self._match(sightings, self.motion.candidates(measured, walks, age), camera)
        rows, columns = list(matches), list(matches.values())
        matched = measured.take(columns)
        if len(self.seen) > 1:  # Another camera may know better, so a weak sighting moves a track less.
            matched.noise[:] /= [scores[column] for column in columns]
        paces = self._note([self.people[row] for row in rows], columns, sightings, camera)
        self.motion.correct(rows, matched, paces, None if walks is None else walks[rows, columns], age)

        unmatched = set(range(len(scores))).difference(columns)
        if unmatched and (new := sorted(column for column in unmatched if scores[column] >= BELIEVING.start)):
            self.people += (started := [Track() for _ in new])
            self.motion.start(measured.take(new), self._note(started, new, sightings, camera))
        if sightings.image is not None and abs(self.time - self._sampled_at[camera]) >= MATCHING.sampling:
            self._learn_clothes(sightings, camera)

    def settle(self, evidence: Iterable[tuple[float, float | None]]) -> None:
        """Weigh each track's score and visibility, as `Belief.update` does, give ids, and forget."""
        forgotten = set()
        for track, (score, visibility) in zip(self.people, evidence, strict=True):
            belief, is_seated = track.belief, track.seat != UNKNOWN
            belief.update(self.step, score, visibility, is_seated)
            if not track.id and belief.is_confirmed(is_seated):
                track.id = self._last_id = self._last_id + 1
            if not score and belief.is_forgotten(self.step):
                forgotten.add(track)
        self.drop(forgotten)

    def drop(self, tracks: set[Track]) -> None:
        if tracks:
            kept = [row for row, track in enumerate(self.people) if track not in tracks]
            self.people = [self.people[row] for row in kept]
            self.motion.state = self.motion.state.take(kept, -1)
            for track in tracks:
                for camera in track.scores:
                    del self.seen[camera][track]

    def present(self, least: float) -> tuple[np.ndarray, list[float], list[tuple[int, int, int]]]:
        """Of the K who have an id and are believed in that much: values (D, K), beliefs, and labels."""
        rows, beliefs, labels = [], [], []
        for row, track in enumerate(self.people):
            if track.id and track.belief.value >= least:
                rows.append(row)
                beliefs.append(track.belief.value)
                labels.append((track.posture, track.seat, track.id))
        return self.motion.values.take(rows, -1), beliefs, labels

    def _unnoticed_walks(self, sightings: Sightings) -> np.ndarray | None:
        """(N, M) squared seconds. A sitter who has got up since may have gone as far as any walker."""
        is_sitting = [track.posture == SITTING for track in self.people]
        if not any(is_sitting):
            return None
        return self.step**2 * np.outer(is_sitting, np.equal(sightings.postures, STANDING))

    def _match(self, sightings: Sightings, near: Candidates, camera: int) -> dict[int, int]:
        """By the row of each track that goes on, the column of its sighting."""
        pairs: list[Pair]
        of_lost: list[Pair]
        pairs, of_lost = self._pairs(sightings, near, camera)
        if sightings.image is not None and (doubtful := {*of_lost, *close_calls(pairs)}):
            pairs = self._with_clothes(pairs, doubtful, sightings, camera)
        return best_matches(pairs)

    def _pairs(self, sightings: Sightings, near: Candidates, camera: int) -> tuple[list[Pair], list[Pair]]:
        """Those that may be one person, best first. And those of a lost track that clothes could rule out."""
        rules, postures, seats = MATCHING, sightings.postures, sightings.seats
        worth = [
            rules.stranger + rules.weakness * log(each) if each >= WEAK_SCORE else -inf
            for each in sightings.scores
        ]
        exponent, pairs, of_lost = rules.tails + self.motion.gated, [], []
        for row, column, square, spread in zip(*[each.tolist() for each in near], strict=True):
            track = self.people[row]
            # Whoever has left may turn up in another view. Where they went out, someone else comes in.
            if track.belief.has_left and track.last_camera == camera:
                continue
            gain = worth[column] - log((1 + square / rules.tails) ** exponent * spread) / 2  # Student's t
            if track.posture != postures[column]:
                gain -= rules.relabelling
            if track.seat != seats[column]:
                gain -= rules.relabelling
            if gain > 0:
                pairs.append(pair := (gain + track.head_start, row, column))
                if track.belief.unseen_for and gain < MOST_AGAINST:
                    of_lost.append(pair)
        pairs.sort(reverse=True)
        return pairs, of_lost

    def _with_clothes(
        self, pairs: list[Pair], doubtful: set[Pair], sightings: Sightings, camera: int
    ) -> list[Pair]:
        """The `pairs`, after the colours of the `doubtful` have been compared."""
        columns = list({column for _, _, column in doubtful})
        clothes = dict(zip(columns, sightings.clothes(columns), strict=True))
        pairs = [pair for pair in pairs if pair not in doubtful]
        for gain, row, column in doubtful:
            track, (colours, own) = self.people[row], clothes[column]
            if (gain := gain - own * track.clothes.mismatch(camera, colours)) > track.head_start:
                pairs.append((gain, row, column))
        return sorted(pairs, reverse=True)

    def _learn_clothes(self, sightings: Sightings, camera: int) -> None:
        self._sampled_at[camera], seen = self.time, self.seen[camera]
        for track, (colours, own) in zip(seen, sightings.clothes(list(seen.values())), strict=True):
            track.clothes.learn(camera, colours, own * track.scores[camera] * MATCHING.sampling)

    def _note(
        self, tracks: list[Track], columns: list[int], sightings: Sightings, camera: int
    ) -> list[float]:
        """Give each track its sighting. Returns their paces."""
        for track, column in zip(tracks, columns, strict=True):
            self.seen[camera][track] = column
            track.note(camera, sightings.scores[column], sightings.postures[column], sightings.seats[column])
        return [SITTING_PACE if track.posture == SITTING else 1.0 for track in tracks]


def as_detections(
    boxes: np.ndarray,
    positions: np.ndarray,
    scores: list[float],
    labels: list[tuple[int, int, int]],
    seat_ids: tuple[str, ...],
) -> Detections:
    """From `boxes` (K, 4), `positions` (2, K), and each person's posture, seat and id."""
    tensor, columns = torch.from_numpy, np.array(list(zip(*labels, strict=True)), np.int64).reshape(3, -1)
    return Detections(
        boxes=tensor(boxes.astype(np.float32)),
        scores=tensor(np.array(scores, np.float32)),
        positions=tensor(positions.T.astype(np.float32, order="C")),
        postures=tensor(columns[0]),
        seats=tensor(columns[1]),
        tracks=tensor(columns[2]),
        seat_ids=seat_ids,
    )
