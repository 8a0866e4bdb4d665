"""Whether a track is a person who is there now, from the scores that it gets."""

import math
from dataclasses import dataclass

from tiledet.detections import DEFAULT_MIN_SCORE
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


BELIEVING = Believing()


@dataclass(slots=True)
class Belief:
    """Of one track."""

    score: float = 0.0  # the cameras' latest, as one; 0 if they all missed
    visibility: float | None = None  # the latest: see `update`
    value: float = 0.0  # 0..1
    best: float = 0.0  # the highest score so far
    seen_for: float = 0.0  # s
    unseen_for: float = 0.0  # s
    has_left: bool = False  # has been out of every view since last seen

    def update(self, step: float, score: float, visibility: float | None, is_seated: bool) -> None:
        """Rise to the `score` at once, and fall to it slowly.

        `visibility` is to the best-placed camera: 1 in the open, 0 behind someone, None out of every view.
        """
        rules = BELIEVING
        if score and self.has_left:  # It may be someone else, so it has to prove itself again.
            self.seen_for = 0.0
        # One doubtful sighting proves nothing, however long the frame stands for.
        if score >= (WEAK_SCORE if self.best else rules.strong):
            self.seen_for += step if step < rules.memory else rules.memory
        self.unseen_for = 0.0 if score else self.unseen_for + step
        self.has_left = self.unseen_for > rules.leaving and (self.has_left or visibility is None)
        if score >= self.value or visibility is None:  # Nobody is carried outside every view.
            self.value = score
        else:
            fade = rules.fade_hidden + visibility * (rules.fade_in_view - rules.fade_hidden)
            if is_seated:
                fade *= rules.seated_patience
            fade = min(fade, self.seen_for * rules.memory / rules.confirmation)  # A glimpse fades fast.
            self.value = score + (self.value - score) * math.exp(-step / (fade + 1e-6))
        self.score, self.visibility = score, visibility
        if score > self.best:
            self.best = score

    def is_confirmed(self, is_seated: bool) -> bool:
        is_present = self.value >= DEFAULT_MIN_SCORE and self.seen_for >= BELIEVING.confirmation
        return is_present and (is_seated or self.best >= BELIEVING.strong)

    def is_forgotten(self, step: float) -> bool:
        shortest, longest = BELIEVING.confirmation, max(BELIEVING.memory, 1.5 * step)
        return self.unseen_for > shortest + min(self.seen_for / shortest, 1) * (longest - shortest)
