"""From one camera's floor coordinates to those of the floor that it shares with others."""

import cmath
import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from tiledet.errors import InputError
from tiledet.scene.room import Entry, Point

LEAST_SPREAD = 0.25  # m from their middle: points that are closer together do not fix a turn
SCALES = (0.1, 10.0)  # past these the points are wrong, or the units


class Alignment(Entry):
    """Scale about the origin, turn counter-clockwise, then shift by metres. Call it with points (..., 2)."""

    turn_deg: float = 0.0
    shift: Point = (0.0, 0.0)
    scale: float = Field(default=1.0, ge=SCALES[0], le=SCALES[1])

    @classmethod
    def of(cls, factor: complex, shift: complex) -> Self:
        """The map z -> factor * z + shift, of the floor as the complex plane."""
        return cls(turn_deg=np.degrees(np.angle(factor)), shift=(shift.real, shift.imag), scale=abs(factor))

    @property
    def factor(self) -> complex:
        return cmath.rect(self.scale, math.radians(self.turn_deg))

    @property
    def matrix(self) -> np.ndarray:
        """(2, 2) the turn and the scale."""
        factor = self.factor
        return np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])

    def __call__(self, points: ArrayLike) -> np.ndarray:
        return np.asarray(points, float) @ self.matrix.T + self.shift

    def inverse(self) -> Self:
        return self.of(1 / self.factor, -complex(*self.shift) / self.factor)


def fit_alignment(own: ArrayLike, shared: ArrayLike) -> tuple[Alignment, np.ndarray]:
    """The least-squares map of a camera's `own` floor points (N, 2) onto the `shared` ones (N, 2).

    Returns it, and (N,) the metres by which each point still misses. Two pairs always fit exactly.
    """
    source, target = (np.reshape(points, (-1, 2)) @ np.array([1, 1j]) for points in (own, shared))
    if len(source) != len(target) or len(source) < 2 or not np.isfinite(source + target).all():
        raise InputError("an alignment needs two or more points that are on the floor in both cameras")
    if min(source.std(), target.std()) < LEAST_SPREAD:
        raise InputError("the points are too close together; spread them over the shared floor")
    factor = np.vdot(source - source.mean(), target) / (len(source) * source.var())
    if not SCALES[0] <= abs(factor) <= SCALES[1]:
        raise InputError("the points do not match: no turn, shift and scale takes the ones onto the others")
    shift = target.mean() - factor * source.mean()
    return Alignment.of(factor, shift), np.abs(factor * source + shift - target)
