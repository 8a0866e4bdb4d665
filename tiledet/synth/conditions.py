"""What differs from one day and one camera to the next: light on the empty view, and the sensor."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np


def relit(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """An RGB uint8 view under other light: `strength` 0.1 is a passing cloud, and 1 is another day."""
    size = image.shape[1::-1]
    coarse = (size[0] // 4, size[1] // 4)
    gain = strength * (rng.normal(0, 0.25) + 0.15 * _blobs(coarse, rng.uniform(2, 6), rng))
    if rng.random() < 0.5 * strength:  # Sun, with the hard shadows of buildings and trees.
        pattern = _blobs(coarse, rng.uniform(2, 8), rng) + rng.uniform(0, 0.7) * _blobs(coarse, 40, rng)
        gain += rng.uniform(0.1, 0.45) * np.tanh(rng.uniform(3, 12) * (pattern + rng.normal(0, 0.6)))
    tint = np.exp(strength * rng.normal(0, 0.07, 3))
    gains = cv2.resize(cv2.merge([np.exp(gain) * np.float32(each) for each in tint]), size)
    levels = 255 * np.linspace(0, 1, 256) ** np.exp(strength * rng.normal(0, 0.2))
    return cv2.multiply(cv2.LUT(image, levels.round().astype(np.uint8)), gains, dtype=cv2.CV_8U)


def shifted(image: np.ndarray, offset: np.ndarray) -> np.ndarray:
    motion = np.column_stack([np.eye(2), offset])
    return cv2.warpAffine(image, motion, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def with_foreign_patches(image: np.ndarray, source: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The view with pieces of `source` in the wrong place, so that the heads cannot learn it by heart."""
    image, size = image.copy(), np.array(image.shape[1::-1])
    for _ in range(rng.integers(2, 9)):
        wanted = (size * rng.uniform(0.08, 0.5, 2)).astype(int) + 1
        taken = np.minimum(wanted * np.exp(rng.normal(0, 0.5)), size).astype(int)
        (x, y), (left, top) = rng.integers(0, size - taken + 1), rng.integers(0, size - wanted + 1)
        piece = np.rot90(source[y : y + max(taken[1], 1), x : x + max(taken[0], 1)], int(rng.integers(4)))
        image[top : top + wanted[1], left : left + wanted[0]] = cv2.resize(piece, wanted)
    return image


def nudge(image: np.ndarray, region: tuple[slice, slice], rng: np.random.Generator) -> None:
    """Shift and turn the middle of a region in place, as if the real furniture there had been pushed."""
    piece = image[region]
    height, width = piece.shape[:2]
    force = rng.uniform(0.05, 1) ** 2
    motion = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.normal(0, 10 * force), np.exp(rng.normal(0, 0.12 * force))
    )
    motion[:, 2] = motion[:, 2] + rng.normal(0, (0.2 * force * width, 0.1 * force * height))
    moved = cv2.warpAffine(piece, motion, (width, height), borderMode=cv2.BORDER_REFLECT)
    weight = (4 * np.outer(np.hanning(height), np.hanning(width))).clip(0, 1).astype(np.float32)
    piece[:] = cv2.blendLinear(moved, piece, weight, 1 - weight)


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """`sharpness` runs from -1 (blurred) through 0 to 1 (haloed), and `noise` is in grey levels."""

    sharpness: float
    noise: float
    grey: bool

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sensor":
        return cls(sharpness=rng.uniform(-0.8, 0.7), noise=rng.exponential(2), grey=rng.random() < 0.08)

    def record(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.grey:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        image = cv2.addWeighted(
            image, 1 + self.sharpness, cv2.GaussianBlur(image, (5, 5), 1.1), -self.sharpness, 0
        )
        height, width = image.shape[:2]
        top, left = rng.integers(0, 64, 2)
        grain = _grain(height + 64, width + 64)[top : top + height, left : left + width]
        return cv2.addWeighted(image, 1, grain, self.noise / 32, -4 * self.noise)


def _blobs(size: tuple[int, int], across: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit deviation, with `across` blobs from side to side."""
    knots = rng.standard_normal((int(across * rng.uniform(0.7, 2.5)) + 1, int(across) + 1), np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)


@cache
def _grain(height: int, width: int) -> np.ndarray:
    """uint8 noise of mean 128 and deviation 32, clumped as compression leaves it."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((height, width, 1), np.float32) + 0.5 * rng.standard_normal(
        (height, width, 3), np.float32
    )
    noise = cv2.GaussianBlur(noise, (0, 0), 0.7)
    return (128.5 + 32 * noise / noise.std()).clip(0, 255).astype(np.uint8)
