"""Steadier scores and boxes for one camera's frames, from earlier frames."""

import math
from dataclasses import dataclass

import numpy as np

from tiledet.detections import SITTING, UNKNOWN, Detections
from tiledet.tracking.motion import Measurements
from tiledet.tracking.picture import PictureTracks, Size
from tiledet.tracking.sightings import Sightings
from tiledet.tracking.tracks import SITTING_PACE, Track


@dataclass(frozen=True)
class Smoothing:
    """How much the past counts beside the present frame."""

    past: float = 0.5  # its share of the score, for someone in plain view
    past_hidden: float = 0.8  # and for someone behind another
    forgetting: float = 3.0  # s between frames in which that share falls by a factor of e
    newcomer_doubt: float = 0.25  # the share of its score that a detection lacks until it has lasted
    settling: float = 0.4  # s in which that falls by a factor of e
    pull: float = 0.7  # the share of the way from a box to its track's that it is moved, if the two are close
    leash: float = 1.0  # standard deviations between them at which that is halved
    straying: float = 0.4  # s of walking by which someone missed may be off, and the box still be on them


class Smoother:
    """A newcomer starts lower, and someone missed fades out. It gives no ids.

    The past counts only as far as it foretold the present, so that frames which are far apart, or further
    than their times say, come out much as they went in.
    """

    rules = Smoothing()

    def __init__(self, min_score: float = 0.0) -> None:
        self._tracks, self._min_score = PictureTracks(), min_score

    def __call__(
        self, people: Detections, time: float, size: Size | None = None, image: np.ndarray | None = None
    ) -> Detections:
        """The detections and those who were missed, best first. It takes what a `Tracker` does."""
        tracks, rules = self._tracks, self.rules
        if tracks.is_idle(people, time):
            return people
        sightings = Sightings(people)
        measured = tracks.follow(sightings, time, size)
        scores, ages = sightings.scores, [0.0] * len(sightings.scores)
        labels = [(*each, UNKNOWN) for each in zip(sightings.postures, sightings.seats, strict=True)]
        rows, columns, missed = [], [], []
        for row, track in enumerate(tracks.people):
            if (column := tracks.seen[0].get(track)) is not None:
                rows.append(row)
                columns.append(column)
                scores[column], ages[column] = self._mixed_score(track), track.belief.seen_for
            else:
                missed.append(row)
                scores.append(self._mixed_score(track) * self._chance_in_place(row))
                ages.append(track.belief.seen_for)
                labels.append((track.posture, track.seat, UNKNOWN))
        values = np.concatenate(
            [self._pulled(measured, rows, columns), tracks.motion.values.take(missed, 1)], 1
        )
        scores = [
            score * (1 - rules.newcomer_doubt * math.exp(-max(age, tracks.step) / rules.settling))
            for score, age in zip(scores, ages, strict=True)
        ]
        order = [index for index, score in enumerate(scores) if score >= self._min_score]
        order.sort(key=scores.__getitem__, reverse=True)
        scores, labels = [scores[index] for index in order], [labels[index] for index in order]
        return tracks.detections(values.take(order, 1), scores, labels, people.seat_ids)

    def _mixed_score(self, track: Track) -> float:
        rules, belief = self.rules, track.belief
        if belief.value == belief.score:
            return belief.score
        past = rules.past_hidden + (belief.visibility or 0) * (rules.past - rules.past_hidden)
        return belief.score + math.exp(-self._tracks.step / rules.forgetting) * past * (
            belief.value - belief.score
        )

    def _chance_in_place(self, row: int) -> float:
        """That someone who was missed is still where their track has them."""
        pace = SITTING_PACE if self._tracks.people[row].posture == SITTING else 1
        return 1 - math.exp(-(self.rules.straying**2) / (pace * self._tracks.motion.straying(row)))

    def _pulled(self, measured: Measurements, rows: list[int], columns: list[int]) -> np.ndarray:
        """(6, M) the measured values, with those in `columns` drawn towards the tracks in `rows`."""
        index = np.array(columns, int)
        values = measured.values.take(index, 1)
        way = self._tracks.motion.values.take(rows, 1) - values
        squares = np.add.reduce((way * way / measured.noise.take(index, 1))[:4])
        measured.values[:, index] = values + self.rules.pull / (1 + squares / self.rules.leash**2) * way
        return measured.values
