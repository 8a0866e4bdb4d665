"""Precision and recall as the threshold falls, and the figures that are read from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE


@dataclass(frozen=True)
class Counts:
    """The outcome of keeping the detections that score at least `threshold`."""

    threshold: float
    hits: int
    false_alarms: int
    people: int

    @property
    def misses(self) -> int:
        return self.people - self.hits

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.people, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.hits + self.false_alarms + self.people, 1)

    @property
    def moda(self) -> float:
        return (self.hits - self.false_alarms) / max(self.people, 1)


@dataclass(frozen=True, eq=False)
class Curve:
    """Running totals at each of K distinct scores, from the best down. Equal scores enter together."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray
    people: int

    @classmethod
    def of(cls, scores: np.ndarray, is_hit: np.ndarray, people: int) -> Curve:
        """From (N,) scores in descending order, and whether each detection found somebody."""
        ends = np.flatnonzero(np.diff(scores, append=-np.inf))
        hits = np.cumsum(is_hit)[ends]
        return cls(scores[ends], hits, ends + 1 - hits, people)

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def recall(self) -> np.ndarray:
        return self.hits / max(self.people, 1)

    @property
    def ap(self) -> float:
        """The area under the curve, with each precision raised to the best at any higher recall."""
        interpolated = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float((np.diff(self.recall, prepend=0) * interpolated).sum())

    @property
    def eer(self) -> float:
        """Recall where it equals precision, which is where detections number as many as people.

        With fewer detections than that, it is the last recall reached.
        """
        kept = np.r_[0, self.hits + self.false_alarms]
        return float(np.interp(self.people, kept, np.r_[0, self.recall]))

    def at(self, threshold: float = DEFAULT_MIN_SCORE) -> Counts:
        # Scores are float32, in which a score of 0.7 would fall below the float64 0.7.
        steps = np.count_nonzero(self.thresholds >= np.float32(threshold))
        hits, false_alarms = np.r_[0, self.hits][steps], np.r_[0, self.false_alarms][steps]
        return Counts(threshold, int(hits), int(false_alarms), self.people)

    @property
    def best_moda(self) -> Counts:
        return self._best(self.hits - self.false_alarms)

    @property
    def best_f1(self) -> Counts:
        return self._best(self.hits / (self.hits + self.false_alarms + self.people))

    def _best(self, merit: np.ndarray) -> Counts:
        # Keeping nothing is a choice too, and its merit is 0.
        return self.at(float(np.r_[np.inf, self.thresholds][np.r_[0, merit].argmax()]))
