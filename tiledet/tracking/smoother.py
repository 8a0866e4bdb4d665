"""Steadier scores and boxes for one camera's frames, from what earlier frames say."""

import math
from dataclasses import dataclass

import numpy as np

from tiledet.detections import UNKNOWN, Detections
from tiledet.tracking.picture import PictureTracks, Size
from tiledet.tracking.sightings import Sightings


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
        read = tracks.follow(sightings, time, size)
        known, belief = tracks.people, tracks.people.belief
        rows, missed = belief.score.nonzero()[0], (belief.score == 0).nonzero()[0]
        columns = known.sources[rows, 0]

        past = rules.past_hidden + np.abs(known.plain[:, 0]) * (rules.past - rules.past_hidden)
        carried = belief.score + math.exp(-tracks.step / rules.forgetting) * past * (
            belief.value - belief.score
        )
        boxes, scores, positions, labels = (
            read.values,
            sightings.scores,
            sightings.positions,
            sightings.labels,
        )
        ages = np.zeros(len(scores))
        scores[columns], ages[columns] = carried[rows], belief.seen_for[rows]

        box, position = boxes.take(columns, 0), positions.take(columns, 0)
        way = known.motion.values.take(rows, 0) - box
        squares = np.vecdot(way, way / read.noise.take(columns, 0))[:, None]
        pull = rules.pull / (1 + squares / rules.leash**2)
        boxes[columns] = box + pull * way
        positions[columns] = position + pull * (tracks.floor.values.take(rows, 0) - position)

        if len(missed):
            carried *= 1 - np.exp(
                -(rules.straying**2) * known.motion.agility[:, 0] / known.motion.covariance[:, 0, 0]
            )
            others = known.motion.values, carried, tracks.floor.values, known.labels, belief.seen_for
            boxes, scores, positions, labels, ages = (
                np.concatenate([found, other.take(missed, 0)])
                for found, other in zip((boxes, scores, positions, labels, ages), others, strict=True)
            )
        scores *= 1 - rules.newcomer_doubt * np.exp(np.maximum(ages, tracks.step) / -rules.settling)
        order = (-scores).argsort(kind="stable")[: np.count_nonzero(scores >= self._min_score)]
        no_ids = np.full(len(order), UNKNOWN)
        return tracks.detections(
            boxes.take(order, 0),
            scores[order],
            positions.take(order, 0),
            labels.take(order, 0),
            no_ids,
            people.seat_ids,
        )
