"""Still things that were taken for people: a patch of shadow, a furled parasol."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, UNKNOWN, Detections
from tiledet.selection import box_ious


@dataclass(frozen=True)
class ThingSettings:
    patience: float = 45.0  # s for which a detection stays in one place before it is questioned
    interval: float = 10.0  # s between questionings
    proof: int = 8  # the verdicts against it that make it a thing
    acquittal: int = 2  # of those that one for it takes back: losing a person is the worse mistake
    memory: float = 45.0  # s over which a cell's unrest is averaged
    stirring: float = 0.15  # the share of the time in which someone's cells change, over that of free cells
    sure: float = 0.96  # the score that no thing reaches
    shaped: float = 0.4  # the score for their shape alone that most people reach, and few things
    shaped_seated: float = 0.05  # the same on a listed seat, where a table may hide most of it
    same_box: float = 0.4  # IoU
    company: float = 0.15  # IoU with someone else


THINGS = ThingSettings()


class Things:
    """Most of such a thing's score is only for differing from the empty view. A person's is for their shape.

    So a detection that stays put, and never stirs, is scored again, against an empty view that holds it too.

    Args:
        cells_of: which of the strip's cells (rows, columns) lie in any of some boxes (N, 4).
    """

    def __init__(
        self, cells_of: Callable[[np.ndarray], np.ndarray], settings: ThingSettings = THINGS
    ) -> None:
        self._cells_of, self._settings = cells_of, settings
        shape = cells_of(np.zeros((0, 4))).shape
        self._ages, self._unrest, self._verdicts = (np.zeros(shape, np.float32) for _ in range(3))
        self._since_asked = 0.0

    def note(self, covered: np.ndarray, restless: np.ndarray, elapsed: float) -> None:
        """Take in which cells are `covered` by detections, and which have changed in `elapsed` seconds."""
        settings = self._settings
        step = np.float32(min(elapsed, 2 * settings.interval))
        self._ages = (self._ages + np.where(covered, step, -step)).clip(0, 2 * settings.patience)
        self._unrest += (restless - self._unrest) * (1 - np.exp(-step / settings.memory))
        self._since_asked += float(step)

    def among(self, people: Detections, free: np.ndarray, by_shape: Callable[[], Detections]) -> np.ndarray:
        """(N,) which of the `people` are things. `by_shape` searches the frame against itself."""
        settings, is_thing = self._settings, np.zeros(len(people), bool)
        if self._since_asked < settings.interval:
            return is_thing
        self._since_asked, is_old = 0, self._ages >= settings.patience
        self._verdicts *= is_old
        if not is_old.any():
            return is_thing
        stayers = {
            index: cells
            for index, box in enumerate(people.boxes.numpy())
            if (cells := self._cells_of(box[None])).any() and is_old[cells].mean() > 0.5
        }
        calm = settings.stirring + (self._unrest[free].mean() if free.any() else 0)
        is_person = self._are_sure(people)
        for index, cells in stayers.items():
            is_person[index] |= self._unrest[cells].mean() > calm
        if not is_person[[*stayers]].all():
            is_person |= self._have_shape(people, by_shape())
        counts = {index: np.median(self._verdicts[cells]) for index, cells in stayers.items()}
        for index, cells in stayers.items():
            count = counts[index] + (-settings.acquittal if is_person[index] else 1)
            self._verdicts[cells], is_thing[index] = (
                np.clip(count, -settings.proof, settings.proof),
                count >= settings.proof,
            )
        return is_thing

    def _are_sure(self, people: Detections) -> np.ndarray:
        """People who overlap spoil each other's shape and share their score, so they are judged together."""
        together = (box_ious(people.boxes) > self._settings.company) & (people.scores >= DEFAULT_MIN_SCORE)
        doubts = torch.where(together, 1 - people.scores, 1).prod(1)
        return (1 - doubts >= self._settings.sure).numpy()

    def _have_shape(self, people: Detections, shapes: Detections) -> np.ndarray:
        settings = self._settings
        ious = box_ious(torch.cat([people.boxes, shapes.boxes]))[: len(people), len(people) :]
        needed = torch.where(people.seats == UNKNOWN, settings.shaped, settings.shaped_seated)
        return ((ious > settings.same_box) & (shapes.scores >= needed[:, None])).any(1).numpy()
