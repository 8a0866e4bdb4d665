"""Whether a track is a person who is there now, from what each camera says of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.tracking.rows import Rows
from tiledet.tracking.sightings import WEAK_SCORE


@dataclass(frozen=True)
class Believing:
    """Scores are the detector's, and times are seconds."""

    start: float = 0.6  # the score that starts a track
    strong: float = 0.85  # and earns it an id, but for a sitter on a seat, who may never be clearly seen
    confirmation: float = 0.4  # for which a person must have been seen, counting from the frame before
    fade_in_view: float = 0.8  # in which belief falls to the score
    fade_hidden: float = 2.0
    seated_patience: float = 3.0  # times as long, for someone who is unlikely to have left
    memory: float = 3.0  # for which an unseen person keeps their id; never less than one missed frame
    leaving: float = 0.3  # unseen and out of every view, after which a person has left


@dataclass
class Belief(Rows):
    """N tracks."""

    score: np.ndarray  # the cameras' latest, as one; 0 if they all missed
    value: np.ndarray  # 0..1
    best: np.ndarray  # the highest score so far
    seen_for: np.ndarray  # s
    unseen_for: np.ndarray  # s
    has_left: np.ndarray  # bool: has been out of every view since last seen

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(*np.zeros((5, count)), np.zeros(count, bool))  # type: ignore[call-arg]

    def update(
        self, step: float, score: np.ndarray, plain: np.ndarray, is_seated: np.ndarray, rules: Believing
    ) -> None:
        """Rise to the `score` at once, and fall to it slowly.

        `plain` (N,) is how well the best-placed camera would see each: 1 in the open, 0 behind someone else,
        and negative out of every view.
        """
        is_missed, is_watched = score == 0, plain >= 0
        # One doubtful sighting proves nothing, however long the frame stands for.
        self.seen_for += min(step, rules.memory) * (score >= np.where(self.best, WEAK_SCORE, rules.strong))
        self.unseen_for = (self.unseen_for + step) * is_missed
        self.has_left = (self.has_left | ~is_watched) & (self.unseen_for > rules.leaving)

        fade = rules.fade_hidden + plain * (rules.fade_in_view - rules.fade_hidden)
        fade[is_seated] *= rules.seated_patience
        # A glimpse is not carried for long, and nobody is carried where no camera looks.
        fade = np.minimum(fade, self.seen_for * (rules.memory / rules.confirmation)) * is_watched
        self.value = score + np.maximum(self.value - score, 0) * np.exp(-step / (fade + 1e-6))
        self.score, self.best = score, np.maximum(self.best, score)

    def is_confirmed(self, is_seated: np.ndarray, rules: Believing) -> np.ndarray:
        is_present = (self.value >= DEFAULT_MIN_SCORE) & (self.seen_for >= rules.confirmation)
        return is_present & (is_seated | (self.best >= rules.strong))

    def is_remembered(self, step: float, rules: Believing) -> np.ndarray:
        longest = max(rules.memory, 1.5 * step)
        lifetime = np.interp(self.seen_for, (0, rules.confirmation), (rules.confirmation, longest))
        return self.unseen_for <= lifetime


def agreed(scores: np.ndarray, plain: np.ndarray, say: np.ndarray, denial: float) -> np.ndarray:
    """(N,) the scores (N, C) of C cameras as one. Any sighting speaks for a person, and a plain miss against.

    `plain` (N, C) is how well each camera would see each person, and `say` (C,) how much its word counts.
    """
    neutral, bounded = WEAK_SCORE / (1 - WEAK_SCORE), scores.clip(WEAK_SCORE, 0.9999)
    evidence = (
        np.where(scores, np.log(bounded / (1 - bounded) / neutral), -denial * np.maximum(plain, 0)) @ say
    )
    return (scores @ say > 0) / (1 + np.exp(-evidence) / neutral)
