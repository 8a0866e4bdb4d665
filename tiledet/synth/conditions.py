"""What differs from one day and one camera to the next: light on the empty view, and the sensor."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

LOUDEST = 65  # grey levels of noise, once a dark picture is brought back to the empty view's contrast
OVEREXPOSED_SHARE = 0.15  # of the pictures by day
# Kinds of noise: the pixels over which compression has clumped it, and the share that each colour has alone.
GRAINS = [(0.7, 0.33), (0.1, 1.0), (0.1, 0.0), (0.5, 0.6), (1.1, 0.4)]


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


def with_passing_light(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The view with a beam, a glint or a shadow about each of `boxes` (N, 4), so of a person's size."""
    shrink = 2
    gains = np.full(np.array(image.shape[:2]) // shrink, 64, np.uint8)
    for box in boxes / shrink:
        cv2.fillPoly(gains, [_outline(box, rng)], min(64 * np.exp(rng.normal(0, 0.55)), 255))
    gains = cv2.resize(cv2.GaussianBlur(gains, (0, 0), rng.uniform(0.4, 3)), image.shape[1::-1])
    return cv2.multiply(image, cv2.merge([gains] * 3), scale=1 / 64)


def with_scraps(image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The view with a shapeless piece of itself about each of `boxes`: whatever else may pass or flap."""
    changed, size = image.copy(), np.array(image.shape[1::-1])
    for box in boxes:
        outline = _outline(box, rng).clip(0, size - 1)
        left, top, width, height = cv2.boundingRect(outline)
        x, y = rng.integers(0, size - (width, height) + 1)
        mask = cv2.fillPoly(np.zeros((height, width, 1), np.uint8), [outline - (left, top)], 1)
        piece = cv2.convertScaleAbs(image[y : y + height, x : x + width], alpha=np.exp(rng.normal(-0.3, 0.5)))
        np.copyto(changed[top : top + height, left : left + width], piece, where=mask > 0)
    return changed


def _outline(box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(K, 2) whole pixels: a ragged polygon, from half to several times as wide as the box."""
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 12)))
    reach = (box[2:] - box[:2]) / 2 * np.exp(rng.normal((0.5, 0), (0.6, 0.35)))
    corners = np.stack([np.cos(angles), np.sin(angles)], axis=1) * rng.uniform(0.6, 1.2, (len(angles), 1))
    return ((box[:2] + box[2:]) / 2 + corners * reach).astype(np.int32)


@dataclass(frozen=True, kw_only=True)
class Murk:
    """Night or fog: the share of the contrast `left` at top and bottom, and the `haze` in its place."""

    left: tuple[float, float] = (1, 1)
    haze: tuple[float, ...] = (0, 0, 0)
    curve: float = 1  # how the fog thins from top to bottom

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Murk":
        left = np.exp(rng.uniform(np.log(0.06), np.log(0.8)))
        if rng.random() < 0.7:
            return cls(left=(left, left), haze=(rng.exponential(4),) * 3)
        haze = rng.uniform(110, 235) + rng.normal(0, 5, 3)
        return cls(left=(left * rng.uniform(0.2, 1), left), haze=tuple(haze), curve=rng.uniform(0.6, 1.6))

    def over(self, image: np.ndarray) -> np.ndarray:
        if self.left == (1, 1):
            return image
        left = np.interp(np.linspace(0, 1, len(image)) ** self.curve, (0, 1), self.left).astype(np.float32)
        veil = (1 - left)[:, None, None] * np.array(self.haze, np.float32)
        return cv2.convertScaleAbs(image * left[:, None, None] + veil)


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """What a camera makes of the light that reaches it.

    Attributes:
        sharpness: from -1 (blurred) through 0 to 1 (haloed).
        noise: in grey levels.
        gain: over 1, highlights burn out.
        grain: which of `GRAINS` the noise has.
        quality: of JPEG's compression, or None for none.
    """

    sharpness: float
    noise: float
    grey: bool
    murk: Murk = Murk()
    gain: float = 1
    grain: int = 0
    quality: int | None = None

    @classmethod
    def random(cls, rng: np.random.Generator, murky_share: float) -> "Sensor":
        sensor = cls(
            sharpness=rng.uniform(-0.8, 0.7),
            noise=rng.exponential(2),
            grey=rng.random() < 0.08,
            grain=int(rng.integers(len(GRAINS))),
            quality=int(rng.integers(30, 90)) if rng.random() < 0.25 else None,
        )
        if rng.random() >= murky_share:
            return replace(sensor, gain=rng.uniform(1, 1.8)) if rng.random() < OVEREXPOSED_SHARE else sensor
        murk = Murk.random(rng) if rng.random() < 0.9 else Murk()
        is_fog = murk.left[0] < murk.left[1]
        noise = np.mean(murk.left) * rng.uniform(0, LOUDEST / (3 if is_fog else 1))
        return replace(sensor, murk=murk, noise=min(noise, 25), grey=rng.random() < (0.1 if is_fog else 0.45))

    def record(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.grey:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        blurred = cv2.GaussianBlur(image, (5, 5), 1.1)
        image = cv2.addWeighted(
            image, self.gain * (1 + self.sharpness), blurred, -self.gain * self.sharpness, 0
        )
        height, width = image.shape[:2]
        top, left = rng.integers(0, 64, 2)
        grain = _grain(height + 64, width + 64, self.grain)[top : top + height, left : left + width]
        image = cv2.addWeighted(self.murk.over(image), 1, grain, self.noise / 32, -4 * self.noise)
        if self.quality is None:
            return image
        compressed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self.quality])[1]
        return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR))


def _blobs(size: tuple[int, int], across: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit deviation, with `across` blobs from side to side."""
    knots = rng.standard_normal((int(across * rng.uniform(0.7, 2.5)) + 1, int(across) + 1), np.float32)
    return cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)


@cache
def _grain(height: int, width: int, kind: int) -> np.ndarray:
    """uint8 noise of mean 128 and deviation 32."""
    rng, (clumping, colour) = np.random.default_rng(kind), GRAINS[kind]
    shared, own = (rng.standard_normal((height, width, channels), np.float32) for channels in (1, 3))
    noise = cv2.GaussianBlur((1 - colour) * shared + colour * own, (0, 0), clumping)
    return (128.5 + 32 * noise / noise.std()).clip(0, 255).astype(np.uint8)
