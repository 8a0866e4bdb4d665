"""Where people are and where they are going: Kalman filters, in a picture and on the floor.

Velocity is an Ornstein-Uhlenbeck process, whose step is exact at any frame rate. With so few people the
time goes into numpy's calls and not their arithmetic, so the filters are written to make few.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from tiledet.tracking.rows import Rows

STEADINESS = 5.0  # s for which people keep a velocity
REACH = 7.0  # standard deviations, past which a reading is not considered for a track


@dataclass
class Readings(Rows):
    """M measurements of D numbers: a floor position in metres, or a box's centre and size in pixels."""

    values: np.ndarray  # (M, D)
    noise: np.ndarray  # (M, D) variances for `AxisMotion`, and (M, 2, 2) covariances for `FloorMotion`
    agility: np.ndarray  # (M, D) the variance of velocity among people on their feet


class Candidates(NamedTuple):
    """P pairs of a track and a reading that is within its reach."""

    rows: np.ndarray
    columns: np.ndarray
    squares: np.ndarray  # of the distance, in standard deviations
    vagueness: np.ndarray  # the log of the area that the person may be in, over the reading's own


@dataclass
class AxisMotion(Rows):
    """N filters of D values that have nothing to do with each other. The first two say where someone is.

    `pace` (N, 1) scales the agility. `walk` (N, M) is the squared seconds for which the person of a pair may
    have walked unnoticed, as a sitter who has got up. Readings are `age` seconds old.
    """

    mean: np.ndarray  # (N, 2, D) value and velocity
    covariance: np.ndarray  # (N, 3, D) value's variance, covariance, velocity's variance
    agility: np.ndarray  # (N, D) as last read

    @classmethod
    def start(cls, readings: Readings, pace: np.ndarray) -> Self:
        still = np.zeros_like(readings.noise)
        covariance = np.stack([readings.noise, still, pace * readings.agility], 1)
        return cls(np.stack([readings.values, still], 1), covariance, readings.agility)

    @property
    def values(self) -> np.ndarray:
        return self.mean[:, 0]

    def rescale(self, factors: np.ndarray) -> None:
        """Change the units of the values, by `factors` (D,)."""
        self.mean *= factors
        self.covariance *= factors**2
        self.agility *= factors**2

    def predict(self, step: float, pace: np.ndarray | float) -> None:
        transition, spreading, added = _axis_dynamics(round(step, 3))
        self.mean = transition @ self.mean
        self.covariance = spreading @ self.covariance + added * (pace * self.agility)[:, None]

    def candidates(self, readings: Readings, walk: np.ndarray | None, age: float) -> Candidates:
        variances = self.covariance[:, :1] + readings.noise
        if walk is not None:
            variances += walk[..., None] * readings.agility
        errors = readings.values - self.mean[:, :1]
        squares = np.vecdot(errors, errors / variances)
        rows, columns = pairs = (squares < REACH**2).nonzero()
        growth = variances[pairs] / readings.noise[columns]
        return Candidates(rows, columns, squares[pairs], np.log(growth[:, 0] * growth[:, 1]) / 2)

    def correct(self, rows: np.ndarray, readings: Readings, walk: np.ndarray | None, age: float) -> None:
        """Take in one reading, and one `walk`, for each of `rows`."""
        mean, covariance = self.mean.take(rows, 0), self.covariance.take(rows, 0)
        if walk is not None:
            covariance[:, 0] += walk[:, None] * readings.agility
        gain = covariance[:, :2] / (covariance[:, :1] + readings.noise[:, None])
        self.mean[rows] = mean + gain * (readings.values[:, None] - mean[:, :1])
        self.covariance[rows] = covariance - gain.take(_FIRST, 1) * covariance.take(_SECOND, 1)
        self.agility[rows] = readings.agility


@dataclass
class FloorMotion(Rows):
    """N filters of a floor position, for readings that are each vague in a direction of their own.

    It has the methods of `AxisMotion`.
    """

    mean: np.ndarray  # (N, 4) position and velocity
    covariance: np.ndarray  # (N, 4, 4)
    agility: np.ndarray  # (N, 1)

    @classmethod
    def start(cls, readings: Readings, pace: np.ndarray) -> Self:
        covariance = np.zeros((len(pace), 4, 4))
        covariance[:, :2, :2] = readings.noise
        covariance[:, 2:, 2:] = (pace * readings.agility)[..., None] * _EYE
        return cls(np.hstack([readings.values, 0 * readings.values]), covariance, readings.agility)

    @property
    def values(self) -> np.ndarray:
        return self.mean[:, :2]

    def predict(self, step: float, pace: np.ndarray | float) -> None:
        transition, added = _floor_dynamics(round(step, 3))
        self.mean = self.mean @ transition.T
        self.covariance = (
            transition @ self.covariance @ transition.T + added * (pace * self.agility)[..., None]
        )

    def candidates(self, readings: Readings, walk: np.ndarray | None, age: float) -> Candidates:
        from scipy.spatial.distance import cdist  # slow to import, and only a shared floor needs it

        expected, spread = self._at(age)
        # A circle round each ellipse rules out nearly all of a crowd's pairs cheaply.
        reach = (
            _trace(spread) if walk is None else _trace(spread) + walk.max(1, initial=0) * self.agility[:, 0]
        )
        gaps = cdist(expected, readings.values, "sqeuclidean") / (REACH**2 / 2) - _trace(readings.noise)
        rows, columns = np.divmod((gaps < reach[:, None]).ravel().nonzero()[0], max(gaps.shape[1], 1))
        noise = readings.noise.take(columns, 0)
        total = spread.take(rows, 0) + noise
        if walk is not None:
            total += (walk[rows, columns] * self.agility[rows, 0])[:, None, None] * _EYE
        squares = squared_distances(readings.values.take(columns, 0) - expected.take(rows, 0), total)
        return Candidates(rows, columns, squares, np.log(_determinant(total) / _determinant(noise)) / 2)

    def correct(self, rows: np.ndarray, readings: Readings, walk: np.ndarray | None, age: float) -> None:
        mean, covariance = self.mean.take(rows, 0), self.covariance.take(rows, 0)
        if walk is not None:
            covariance[:, :2, :2] += (walk[:, None] * readings.agility)[..., None] * _EYE
        shared = covariance[:, :2] - age * covariance[:, 2:] if age else covariance[:, :2]
        total = (shared[..., :2] - age * shared[..., 2:] if age else shared[..., :2]) + readings.noise
        gain = _inverse(total) @ shared
        errors = readings.values - mean[:, :2] + age * mean[:, 2:]
        self.mean[rows] = mean + (errors[:, None] @ gain)[:, 0]
        covariance -= shared.mT @ gain
        self.covariance[rows] = (
            covariance + covariance.mT
        ) / 2  # Rounding makes it lopsided, and that grows.

    def _at(self, age: float) -> tuple[np.ndarray, np.ndarray]:
        """The positions (N, 2) and their covariances (N, 2, 2), `age` seconds ago."""
        if not age:
            return self.values, self.covariance[:, :2, :2]
        back = np.hstack([_EYE, -age * _EYE])
        return self.mean @ back.T, back @ self.covariance @ back.T


def squared_distances(offsets: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Of `offsets` (..., 2) in standard deviations, under `covariances` (..., 2, 2)."""
    x, y = offsets[..., 0], offsets[..., 1]
    xx, xy, yy = covariances[..., 0, 0], covariances[..., 0, 1], covariances[..., 1, 1]
    return ((yy * x - 2 * xy * y) * x + xx * y * y) / (xx * yy - xy * xy)


_EYE = np.eye(2)
_FIRST, _SECOND = np.array([0, 0, 1]), np.array([0, 1, 1])  # the row and column of a 2 x 2's three entries
_SIGNS = np.array([[1, -1], [-1, 1]])


def _trace(matrices: np.ndarray) -> np.ndarray:
    return matrices[:, 0, 0] + matrices[:, 1, 1]


def _determinant(symmetric: np.ndarray) -> np.ndarray:
    return symmetric[:, 0, 0] * symmetric[:, 1, 1] - symmetric[:, 0, 1] ** 2


def _inverse(symmetric: np.ndarray) -> np.ndarray:
    return symmetric[:, ::-1, ::-1] * _SIGNS / _determinant(symmetric)[:, None, None]


@lru_cache(maxsize=256)
def _axis_dynamics(step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What `step` seconds do to a mean (2, 2) and a covariance (3, 3), and add for an agility of 1 (3, 1)."""
    kept = np.exp(-step / STEADINESS)
    reach = STEADINESS * (1 - kept)
    drift = STEADINESS * (2 * step - reach * (3 - kept))
    return (
        np.array([[1, reach], [0, kept]]),
        np.array([[1, 2 * reach, reach**2], [0, kept, reach * kept], [0, 0, kept**2]]),
        np.array([[drift], [reach * (1 - kept)], [1 - kept**2]]),
    )


@lru_cache(maxsize=256)
def _floor_dynamics(step: float) -> tuple[np.ndarray, np.ndarray]:
    transition, _, added = _axis_dynamics(step)
    return np.kron(transition, _EYE), np.kron(added[[[0, 1], [1, 2]], 0], _EYE)
