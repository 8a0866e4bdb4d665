"""The colours and lettering that all pictures share. Colours are RGB."""

import colorsys
from functools import lru_cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from tiledet.detections import SITTING, UNKNOWN, Detections

Colour = tuple[int, ...]

INK = (20, 24, 31)
PAPER = (226, 232, 240)
STANDING_COLOUR = (45, 212, 191)
SITTING_COLOUR = (251, 176, 59)
ZONE_COLOUR = (150, 160, 250)
LINE_COLOUR = (250, 230, 90)

_SUBPIXEL_BITS = 4
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")  # OpenCV's fonts are ASCII only


def person_colours(people: Detections) -> list[Colour]:
    """A track keeps a colour of its own. Without tracks, the colour is the posture's."""
    return [
        _track_colour(track)
        if track != UNKNOWN
        else SITTING_COLOUR
        if posture == SITTING
        else STANDING_COLOUR
        for track, posture in zip(people.tracks.tolist(), people.postures.tolist(), strict=True)
    ]


def pen(image: np.ndarray) -> tuple[int, int]:
    """The line width and text size that suit a picture."""
    side = min(image.shape[:2])
    return max(1, round(side / 450)), max(10, side // 56)


def draw_lines(
    canvas: np.ndarray, lines: ArrayLike, colour: Colour, width: int = 1, closed: bool = False
) -> None:
    """Smooth lines (L, P, 2), each through P pixel positions."""
    cv2.polylines(canvas, list(_fixed_point(lines)), closed, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_polygon(canvas: np.ndarray, corners: ArrayLike, colour: Colour) -> None:
    cv2.fillPoly(canvas, [_fixed_point(corners)], colour, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_disc(canvas: np.ndarray, centre: ArrayLike, radius: float, colour: Colour) -> None:
    x, y, r = _fixed_point(np.append(centre, radius)).tolist()
    cv2.circle(canvas, (x, y), r, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_text(
    canvas: np.ndarray,
    text: str,
    at: ArrayLike,
    size: int,
    colour: Colour,
    *,
    fill: Colour | None = None,
    anchor: tuple[float, float] = (0.5, 0.5),
) -> None:
    """Text `size` pixels high, moved inside the canvas if need be.

    `anchor` is the point of the text that lies `at`: (0, 0) is its top left and (1, 1) its bottom right.
    """
    ink = _lettering(text, size)[: canvas.shape[0], : canvas.shape[1]]
    extent = np.array(ink.shape[1::-1])
    x, y = np.rint(at - extent * anchor).clip(0, canvas.shape[1::-1] - extent).astype(int)
    patch = canvas[y : y + extent[1], x : x + extent[0]]
    patch[:] = ink * colour + (1 - ink) * (patch if fill is None else fill)


@lru_cache(maxsize=1024)
def _lettering(text: str, size: int) -> np.ndarray:
    """(H, W, 1) coverage in 0..1, with a margin."""
    font, text = ImageFont.truetype(_FONT, size), " ".join(text.split())
    image = Image.new("L", (round(font.getlength(text) + size / 2), round(size * 1.3)))
    ImageDraw.Draw(image).text((image.width / 2, image.height / 2), text, 255, font, anchor="mm")
    return np.asarray(image, np.float32)[..., None] / 255


def _track_colour(track: int) -> Colour:
    # Steps of the golden ratio keep the hues of neighbouring ids far apart.
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb(track * 0.618034 % 1, 0.62, 1.0))


def _fixed_point(pixels: ArrayLike) -> np.ndarray:
    return np.rint(np.clip(pixels, -1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
