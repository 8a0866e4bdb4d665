"""The colours of people's clothes: nine numbers that last only as long as a track does."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tiledet.tracking.rows import Rows

# Where a box is sampled, in shares of its sides: the middle of the chest, the belly and the thighs.
ACROSS = np.array([0.37, 0.46, 0.54, 0.63])
DOWN = np.array([[0.21, 0.26, 0.31], [0.36, 0.41, 0.46], [0.56, 0.63, 0.71]])
# Brightness, then red against green and blue against both, which shade changes less and so count for more.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [-1, -1, 2]]).T
SIZE = 3 * len(DOWN)
_AVERAGE = np.kron(np.eye(len(DOWN)), np.tile(np.eye(3), (DOWN.shape[1] * len(ACROSS), 1)))
_AVERAGE /= _AVERAGE.sum(0)
_CONTRAST = np.kron(np.eye(len(DOWN)), OPPONENTS)

MEMORY = 5.0  # s of plain view over which colours are averaged
ACQUAINTANCE = 0.5  # s of plain view after which they count in full
OTHER_CAMERAS = 0.03  # the weight of what they saw, in other light and from another side
ALIKE = 5.2  # the distance that is as likely between two people as between two looks at one
ALIKE_SPREAD = 1.5  # what changes those odds by a factor of e
MOST_FOR, MOST_AGAINST = 2.0, 3.0  # the log odds that colour can give


def colours_of(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(M, SIZE) for xyxy boxes (M, 4) inside an RGB uint8 picture."""
    x1, y1, x2, y2 = boxes.T[..., None]
    columns, rows = (x1 + (x2 - x1) * ACROSS).astype(int), (y1 + (y2 - y1) * DOWN.ravel()).astype(int)
    pixels = rows[:, :, None] * image.shape[1] + columns[:, None]
    samples = image.reshape(-1, 3).take(pixels, axis=0, mode="clip").reshape(-1, len(_AVERAGE))
    return np.sqrt(samples @ _AVERAGE) @ _CONTRAST


@dataclass
class Clothes(Rows):
    """What each of C cameras has seen of N people."""

    colours: np.ndarray  # (N, C, SIZE) running means
    seen_for: np.ndarray  # (N, C) s of plain view

    @classmethod
    def unseen(cls, count: int, cameras: int) -> Self:
        return cls(np.zeros((count, cameras, SIZE)), np.zeros((count, cameras)))

    def mismatch(self, rows: np.ndarray, camera: int, colours: np.ndarray) -> np.ndarray:
        """(P,) the log odds against `colours` (P, SIZE) being those of the people in `rows` (P,)."""
        weights = self.seen_for.take(rows, 0)
        weights[:, camera] /= OTHER_CAMERAS
        known = weights.sum(1, keepdims=True) + 1e-9
        errors = (weights[:, None] @ self.colours.take(rows, 0))[:, 0] / known - colours
        odds = (np.sqrt(np.vecdot(errors, errors)) - ALIKE) / ALIKE_SPREAD
        acquaintance = np.minimum(known[:, 0] * (OTHER_CAMERAS / ACQUAINTANCE), 1)
        return acquaintance * np.minimum(np.maximum(odds, -MOST_FOR), MOST_AGAINST)

    def learn(self, rows: np.ndarray, camera: int, colours: np.ndarray, seconds: np.ndarray) -> None:
        """Add `seconds` (P,) of plain view of `colours` (P, SIZE) to each of `rows` (P,)."""
        known, seen_for = self.colours[:, camera], self.seen_for[rows, camera] + seconds
        known[rows] += (seconds / (seen_for + 1e-9))[:, None] * (colours - known[rows])
        self.seen_for[rows, camera] = np.minimum(seen_for, MEMORY)
