"""Colour for rendered layers: a palette for the parts, cloth's patterns and folds, and light."""

import colorsys
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from tiledet.synth.meshes import Part
from tiledet.synth.raster import Layers

TEXTURE_SIDE = 256
SKIN_TONES = np.array([(70, 45, 35), (150, 105, 80), (205, 155, 130), (235, 195, 175)])
HAIR_TONES = np.array([(12, 11, 12), (30, 24, 22), (80, 55, 38), (175, 140, 95), (185, 185, 185)])
CLOTH = np.array([part not in (Part.NONE, Part.SKIN, Part.HAIR, Part.FRAME) for part in Part])


@dataclass(frozen=True, kw_only=True)
class Light:
    """A unit `direction` towards the lamp or sun, the `direct` share of all light, and an RGB `tint`.

    `glare` is the grey level that the lens adds to everything.
    """

    direction: np.ndarray
    direct: float
    tint: np.ndarray
    glare: float = 0

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Light":
        azimuth, elevation = rng.uniform((0, 0.35), (2 * np.pi, 1.5))
        direction = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
        tint = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.04, 3))
        return cls(direction=direction, direct=rng.triangular(0.05, 0.25, 0.7), tint=tint)


def outfit(rng: np.random.Generator) -> np.ndarray:
    """(parts, 3) RGB colours in 0..255, as streets show them: mostly dark and dull, some bright."""
    top = _cloth(rng, dark_share=0.42)
    denim = np.array([55, 72, 100]) * np.exp(rng.normal(0, 0.4))
    bottom = denim if rng.random() < 0.35 else _cloth(rng, dark_share=0.7)
    skin = _between(SKIN_TONES, rng.random() ** 0.6) * rng.uniform(0.65, 1)
    sleeve = top if rng.random() < 0.9 else _cloth(rng, dark_share=0.3)
    palette = np.zeros((len(Part), 3), np.float32)
    palette[Part.SKIN] = skin
    palette[Part.HAIR] = _between(HAIR_TONES, rng.random() ** 2.5) if rng.random() < 0.9 else _cloth(rng, 0.3)
    palette[Part.TOP], palette[Part.SLEEVE], palette[Part.BOTTOM] = top, sleeve, bottom
    palette[Part.SHOULDERS] = top if rng.random() < 0.8 else _cloth(rng, dark_share=0.4)
    palette[Part.FRONT] = top if rng.random() < 0.55 else _cloth(rng, dark_share=0.25)
    palette[Part.FOREARM] = sleeve if rng.random() < 0.8 else skin
    palette[Part.SHIN] = bottom if rng.random() < 0.88 else skin
    palette[[Part.SHOE, Part.BAG, Part.FRAME]] = [_cloth(rng, dark_share=0.6) for _ in range(3)]
    return palette


def paintwork(rng: np.random.Generator) -> np.ndarray:
    """As `outfit`, for a vehicle's parts: see `things.vehicle`."""
    palette = outfit(rng)
    palette[Part.FRAME] = rng.uniform(170, 260) if rng.random() < 0.3 else _cloth(rng, dark_share=0.35)
    palette[Part.FRONT] = np.array([35, 42, 48]) * np.exp(rng.normal(0, 0.6))
    palette[Part.HAIR], palette[Part.SKIN] = rng.uniform(8, 35), rng.uniform(130, 300)
    palette[Part.SHOE] = rng.uniform(80, 250), 25, 25
    return palette


def shade(layers: Layers, palette: np.ndarray, light: Light, rng: np.random.Generator) -> np.ndarray:
    """(h, w, 4) float32: RGB in 0..255, already multiplied by the alpha that follows it."""
    normals = layers.normals.astype(np.float32)
    towards = np.stack([light.direction, (0, 0, 1)]).astype(np.float32) / 127
    sun, sky = cv2.split(cv2.transform(normals, towards))
    lit = (1 - light.direct) * (0.85 + 0.3 * sky) + 2.2 * light.direct * np.maximum(sun, 0)

    contrast = (CLOTH * rng.exponential(0.13) + 0.04).astype(np.float32)
    contrast[[Part.BOTTOM, Part.SHIN]] = rng.uniform(0.04, 0.16)
    lit *= 1 + contrast.take(layers.parts) * _texture(lit.shape, rng)

    # A little is added to every colour, since even black cloth has a sheen.
    colours = np.ones((len(Part), 4), np.float32)
    colours[:, :3] = (palette + rng.uniform(0, 8)) * light.tint
    colours[Part.NONE] = 0
    shaded = colours.take(layers.parts, axis=0) * cv2.merge([lit, lit, lit, np.ones_like(lit)])
    glared = np.diag([1 - light.glare / 255] * 3 + [1])
    glared[:3, 3] = light.glare
    return cv2.transform(shaded, glared)


def _cloth(rng: np.random.Generator, dark_share: float) -> np.ndarray:
    dark = rng.random() < dark_share
    value = rng.uniform(8, 50) if dark else rng.triangular(40, 90, 290)
    saturation = rng.uniform(0.3, 0.9) if rng.random() < 0.35 else rng.uniform(0, 0.25)
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value))


def _between(tones: np.ndarray, where: float) -> np.ndarray:
    index, fraction = divmod(where * (len(tones) - 1), 1)
    return tones[int(index)] * (1 - fraction) + tones[int(index) + 1] * fraction


def _texture(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A patch of folds, stripes or checks, with about unit deviation, scaled to the render."""
    sheet = _texture_sheets()[rng.integers(len(_texture_sheets()))]
    height, width = (np.array(shape) * rng.uniform(70, 128) / max(shape)).astype(int) + 1
    top, left = rng.integers(0, TEXTURE_SIDE - 130, 2)
    return cv2.resize(sheet[top : top + height, left : left + width], (shape[1], shape[0]))


@cache
def _texture_sheets() -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:TEXTURE_SIDE, :TEXTURE_SIDE]
    sheets = []
    for index in range(32):
        across, down = rng.uniform(0.8, 3.5, 2)
        sheet = cv2.GaussianBlur(rng.standard_normal(x.shape), (0, 0), across, sigmaY=down)
        sheet /= sheet.std()
        if index % 4 == 0:
            period = rng.uniform(0.7, 2.5)
            sheet = 0.6 * sheet + np.sign(np.sin(y / period)) + (index % 8 == 0) * np.sin(x / period)
        elif index % 4 == 1:
            sheet = 0.6 * sheet + 2 * np.sign(sheet) * (np.abs(sheet) > 1.3)
        sheets.append(sheet.clip(-2.2, 2.5).astype(np.float32))
    return sheets
