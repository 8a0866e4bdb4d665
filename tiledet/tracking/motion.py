"""Where people are and where they are going: Kalman filters, in a picture and on the floor.

Velocity is an Ornstein-Uhlenbeck process, whose step is exact at any frame rate. With so few people the
time goes into numpy's calls and not their arithmetic. So all filters share one array, with people along
its last axis, and a prediction is one matrix product.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

VELOCITY_MEMORY = 5.0  # s for which people keep a velocity
GATE = 7.0  # standard deviations, past which a measurement is not considered for a track


class Measurements(NamedTuple):
    """D numbers of each of M people: a floor position in metres, or a box's centre and size in pixels."""

    values: np.ndarray  # (D, M)
    noise: np.ndarray  # (D, M) variances for `AxisMotion`, and (2, 2, M) covariances for `FloorMotion`
    velocity_variance: np.ndarray  # (D, M) among people on their feet; (1, M) for `FloorMotion`

    def take(self, columns: list[int]) -> "Measurements":
        index, (values, noise, velocity_variance) = np.array(columns, int), self
        return Measurements(values.take(index, -1), noise.take(index, -1), velocity_variance.take(index, -1))


class Candidates(NamedTuple):
    """P pairs of a track (row) and a measurement (column) that is within its gate."""

    rows: np.ndarray
    columns: np.ndarray
    squares: np.ndarray  # of the Mahalanobis distance
    spread: np.ndarray  # the determinant of the innovation's covariance, over that of the measurement's


class AxisMotion:
    """N filters of D independent values. The first two are a position, and the first `gated` are matched.

    In its methods, `paces` scale each person's velocity variance. `walks` are the squared seconds for which
    someone may have walked unnoticed, as a sitter who has got up. Measurements are `age` seconds old.

    Attributes:
        state: (6, D, N) value, velocity, their three (co)variances, and the velocity's long-run variance.
    """

    def __init__(self, axes: int, gated: int) -> None:
        self.state, self.gated = np.zeros((6, axes, 0)), gated

    @property
    def values(self) -> np.ndarray:
        return self.state[0]

    def straying(self, row: int) -> float:
        """The squared seconds of motion at its usual speed by which a filter's first value may be off."""
        return self.state.item(2, 0, row) / self.state.item(5, 0, row)

    def start(self, measured: Measurements, paces: list[float]) -> None:
        """Add a filter for each measurement."""
        new = np.zeros((6, *measured.values.shape))
        new[0], new[2], new[4:] = measured.values, measured.noise, measured.velocity_variance * paces
        self.state = np.concatenate([self.state, new], -1)

    def rescale(self, factors: np.ndarray) -> None:
        """Change the units of the values, by `factors` (D,)."""
        self.state[:2] *= factors[:, None]
        self.state[2:] *= factors[:, None] ** 2

    def predict(self, step: float) -> None:
        self.state = _axis_dynamics(round(step, 3)).dot(self.state.reshape(6, -1)).reshape(self.state.shape)

    def candidates(self, measured: Measurements, walks: np.ndarray | None, age: float) -> Candidates:
        """`walks` is (N, M)."""
        gated, noise = self.gated, measured.noise[: self.gated, None]
        variances = self.state[2, :gated, :, None] + noise
        if walks is not None:
            variances += walks * measured.velocity_variance[:gated, None]
        errors = measured.values[:gated, None] - self.state[0, :gated, :, None]
        squares = np.add.reduce(errors * errors / variances)
        rows, columns = pairs = (squares < GATE**2).nonzero()
        growth = variances[:2] / noise[:2]
        return Candidates(rows, columns, squares[pairs], (growth[0] * growth[1])[pairs])

    def correct(
        self,
        rows: list[int],
        measured: Measurements,
        paces: list[float],
        walks: np.ndarray | None,
        age: float,
    ) -> None:
        """Take in one measurement, pace and walk for each of `rows`."""
        index = np.array(rows, int)
        state = self.state.take(index, -1)
        if walks is not None:
            state[2] += walks * measured.velocity_variance
        gain = state[2:4] / (state[2] + measured.noise)
        state[:2] += gain * (measured.values - state[0])
        state[4] -= gain[1] * state[3]
        state[2:4] = gain * measured.noise
        state[5] = measured.velocity_variance * paces
        self.state[..., index] = state


class FloorMotion:
    """N filters of a floor position, for measurements that are each vague in a direction of their own.

    It has the methods of `AxisMotion`.

    Attributes:
        state: (21, N) position and velocity, their 4 x 4 covariance, and the velocity's long-run variance.
    """

    gated = 2

    def __init__(self) -> None:
        self.state = np.zeros((21, 0))

    @property
    def values(self) -> np.ndarray:
        return self.state[:2]

    @property
    def velocities(self) -> np.ndarray:
        return self.state[2:4]

    def start(self, measured: Measurements, paces: list[float]) -> None:
        new = np.zeros((21, len(paces)))
        mean, covariance = _moments(new)
        new[20:] = measured.velocity_variance * paces
        mean[:2], covariance[:2, :2], covariance[2:, 2:] = measured.values, measured.noise, new[20] * _EYE
        self.state = np.concatenate([self.state, new], -1)

    def predict(self, step: float) -> None:
        self.state = _floor_dynamics(round(step, 3)) @ self.state

    def candidates(self, measured: Measurements, walks: np.ndarray | None, age: float) -> Candidates:
        from scipy.spatial.distance import cdist  # slow to import, and only a shared floor needs it

        mean, covariance = _moments(self.state)
        expected, variance = _earlier(mean, age), _earlier(_earlier(covariance, age).swapaxes(0, 1), age)
        # A circle round each ellipse rules out nearly all of a crowd's pairs cheaply.
        reach = variance[0, 0] + variance[1, 1]
        if walks is not None:
            walks = walks * measured.velocity_variance
            reach += walks.max(1, initial=0)
        gaps = cdist(expected.T, measured.values.T, "sqeuclidean") / (GATE**2 / 2) - measured.noise.trace()
        rows, columns = np.divmod((gaps < reach[:, None]).ravel().nonzero()[0], max(gaps.shape[1], 1))
        noise = measured.noise.take(columns, -1)
        total = variance.take(rows, -1) + noise
        if walks is not None:
            total += walks[rows, columns] * _EYE
        squares = squared_distances(measured.values.take(columns, -1) - expected.take(rows, -1), total)
        return Candidates(rows, columns, squares, _determinant(total) / _determinant(noise))

    def correct(
        self,
        rows: list[int],
        measured: Measurements,
        paces: list[float],
        walks: np.ndarray | None,
        age: float,
    ) -> None:
        index = np.array(rows, int)
        mean, covariance = _moments(state := self.state.take(index, -1))
        if walks is not None:
            covariance[:2, :2] += walks * measured.velocity_variance * _EYE
        shared = _earlier(covariance, age)
        total = _earlier(shared.swapaxes(0, 1), age) + measured.noise
        gain = np.einsum("ijn,jkn->ikn", inverse(total), shared)
        mean += np.einsum("in,ikn->kn", measured.values - _earlier(mean, age), gain)
        covariance -= np.einsum("ijn,ikn->jkn", shared, gain)
        covariance[:] = (covariance + covariance.swapaxes(0, 1)) / 2  # Rounding's asymmetry would grow.
        state[20:] = measured.velocity_variance * paces
        self.state[:, index] = state


def squared_distances(offsets: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Mahalanobis's, of `offsets` (2, ...) under `covariances` (2, 2, ...)."""
    x, y, xx, xy, yy = offsets[0], offsets[1], covariances[0, 0], covariances[0, 1], covariances[1, 1]
    return ((yy * x - 2 * xy * y) * x + xx * y * y) / (xx * yy - xy * xy)


def inverse(symmetric: np.ndarray) -> np.ndarray:
    """Of matrices (2, 2, N)."""
    return symmetric[::-1, ::-1] * _SIGNS / _determinant(symmetric)


_EYE = np.eye(2)[..., None]
_SIGNS = np.array([[1, -1], [-1, 1]])[..., None]


def _moments(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Views of a `FloorMotion`'s mean (4, N) and covariance (4, 4, N)."""
    return state[:4], state[4:20].reshape(4, 4, -1)


def _earlier(moving: np.ndarray, age: float) -> np.ndarray:
    """Positions (2, ...) as they were `age` seconds ago, from positions and velocities (4, ...)."""
    return moving[:2] - age * moving[2:] if age else moving[:2]


def _determinant(symmetric: np.ndarray) -> np.ndarray:
    return symmetric[0, 0] * symmetric[1, 1] - symmetric[0, 1] ** 2


@lru_cache(maxsize=256)
def _axis_dynamics(step: float) -> np.ndarray:
    """(6, 6) what `step` seconds do to the state of an `AxisMotion`."""
    kept = np.exp(-step / VELOCITY_MEMORY)
    reach = VELOCITY_MEMORY * (1 - kept)
    drift = VELOCITY_MEMORY * (2 * step - reach * (3 - kept))
    return np.array(
        [
            [1, reach, 0, 0, 0, 0],
            [0, kept, 0, 0, 0, 0],
            [0, 0, 1, 2 * reach, reach**2, drift],
            [0, 0, 0, kept, reach * kept, reach * (1 - kept)],
            [0, 0, 0, 0, kept**2, 1 - kept**2],
            [0, 0, 0, 0, 0, 1],
        ]
    )


@lru_cache(maxsize=256)
def _floor_dynamics(step: float) -> np.ndarray:
    """(21, 21) the same for a `FloorMotion`."""
    axis, dynamics = _axis_dynamics(step), np.eye(21)
    dynamics[:4, :4] = transition = np.kron(axis[:2, :2], np.eye(2))
    dynamics[4:20, 4:20] = np.kron(transition, transition)
    dynamics[4:20, 20] = np.kron(axis[[[2, 3], [3, 4]], 5], np.eye(2)).ravel()
    return dynamics
