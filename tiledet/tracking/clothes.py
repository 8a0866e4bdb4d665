"""The colours of people's clothes: nine numbers that last only as long as a track does."""

import math

import numpy as np

Colours = list[float]

# Where a box is sampled, in shares of its sides: the middle of the chest, the belly and the thighs.
ACROSS = np.array([0.37, 0.46, 0.54, 0.63])
DOWN = np.array([[0.21, 0.26, 0.31], [0.36, 0.41, 0.46], [0.56, 0.63, 0.71]])
# Brightness, then red against green and blue against both, which shade changes less and so count for more.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [-1, -1, 2]]).T
_AVERAGE = np.kron(np.eye(len(DOWN)), np.tile(np.eye(3), (DOWN.shape[1] * len(ACROSS), 1)))
_AVERAGE /= _AVERAGE.sum(0)
_CONTRAST = np.kron(np.eye(len(DOWN)), OPPONENTS)
# From a box's corners to the columns, and then the rows, of its samples.
_GRID = np.array([[1 - x, 0, x, 0] for x in ACROSS] + [[0, 1 - y, 0, y] for y in DOWN.ravel()]).T

MEMORY = 5.0  # s of plain view over which colours are averaged
ACQUAINTANCE = 0.5  # s of plain view after which they count in full
OTHER_CAMERAS = 0.03  # the weight of what they saw, in other light and from another side
ALIKE = 5.2  # the distance that is as likely between two people as between two samples of one
ALIKE_SPREAD = 1.5  # what changes those odds by a factor of e
MOST_FOR, MOST_AGAINST = 2.0, 3.0  # the log odds that colour can give


def colours_of(image: np.ndarray, boxes: np.ndarray) -> list[Colours]:
    """For xyxy boxes (M, 4) inside an RGB uint8 picture."""
    grid = boxes.dot(_GRID).astype(int)
    pixels = grid[:, len(ACROSS) :, None] * image.shape[1] + grid[:, None, : len(ACROSS)]
    samples = image.reshape(-1, 3).take(pixels, axis=0, mode="clip").reshape(-1, len(_AVERAGE))
    return np.sqrt(samples.dot(_AVERAGE)).dot(_CONTRAST).tolist()


class Clothes:
    """What the cameras have seen of one person."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Colours, float]] = {}  # by camera: running means, and s of plain view

    def mismatch(self, camera: int, colours: Colours) -> float:
        """The log odds against `colours` being this person's."""
        known, evidence = self._seen.get(camera, (colours, 0.0))
        if evidence < ACQUAINTANCE:  # Other cameras stand in until this one knows them.
            for other in self._seen.keys() - {camera}:
                mean, seconds = self._seen[other]
                known, evidence = _merged(known, evidence, mean, seconds * OTHER_CAMERAS)
        odds = (math.dist(known, colours) - ALIKE) / ALIKE_SPREAD
        return min(evidence / ACQUAINTANCE, 1) * min(max(odds, -MOST_FOR), MOST_AGAINST)

    def learn(self, camera: int, colours: Colours, seconds: float) -> None:
        """Add `seconds` of plain view."""
        mean, seconds = _merged(*self._seen.get(camera, (colours, 0.0)), colours, seconds)
        self._seen[camera] = mean, min(seconds, MEMORY)


def _merged(mean: Colours, weight: float, other: Colours, other_weight: float) -> tuple[Colours, float]:
    """The weighted mean of two, and its weight."""
    if not weight:
        return other, other_weight
    share = other_weight / (weight + other_weight)
    return [old + share * (new - old) for old, new in zip(mean, other, strict=True)], weight + other_weight
