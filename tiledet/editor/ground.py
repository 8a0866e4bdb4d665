"""The floor that a camera sees, as the plan's backdrop."""

import base64
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tiledet.editor.wireframes import draw_grid
from tiledet.scene.camera import Camera

REACH = 12  # camera heights, past which the floor is too foreshortened to recognise
GRIDDED = 85  # percent of the floor's pixels, the nearest
FURTHEST = 1000  # metres
SIDE = 1200  # pixels at most, and no more than the picture has


def survey_ground(camera: Camera, background: np.ndarray) -> dict[str, Any] | None:
    """None if the camera sees no floor. Places are in metres.

    Returns:
        image: the background laid flat and seen from above, as a data URL.
        box: what that image covers, as xyxy.
        near: two corners of the floor that fills most of the picture.
        middle: a place in the foreground, which is less likely than the far floor to be behind a wall.
        grid: an SVG path of whole metres on the picture.
    """
    seen = camera.floor_in_view(REACH * camera.centre[2])
    if len(seen) < 64:
        return None
    low, high = seen.min(0), seen.max(0)
    plan = _from_above(camera, background, low, high)
    _, image = cv2.imencode(".webp", plan, [cv2.IMWRITE_WEBP_QUALITY, 85])
    gridded = gridded_floor(camera)
    return {
        "image": "data:image/webp;base64," + base64.b64encode(image.tobytes()).decode(),
        "box": [*low, *high],
        "near": np.percentile(seen, [8, 92], axis=0).tolist(),
        "middle": np.median(gridded[: len(gridded) * 2 // 3], 0).tolist(),
        "grid": draw_grid(gridded, camera),
    }


def at_height(camera: Camera, pixels: ArrayLike, height: float) -> np.ndarray:
    """The (x, y) at which the rays of pixels (..., 2) are at `height`; NaN if they never are."""
    rays = camera.rays(pixels)
    with np.errstate(all="ignore"):
        reach = (height - camera.centre[2]) / rays[..., 2:]
    return camera.centre[:2] + np.where((reach > 0) & (reach < FURTHEST), reach, np.nan) * rays[..., :2]


def height_over(camera: Camera, pixel: ArrayLike, place: ArrayLike) -> float:
    """How high a pixel's ray is where it has gone as far as the floor point `place`."""
    ray, reach = camera.rays(pixel), np.linalg.norm(place - camera.centre[:2])
    return float(camera.centre[2] + ray[2] * reach / max(np.hypot(*ray[:2]), 1e-9))


def gridded_floor(camera: Camera) -> np.ndarray:
    """(N, 2) the floor in view, nearest first, up to where a grid's lines would merge into a haze."""
    seen = camera.floor_in_view(FURTHEST)
    reach = np.linalg.norm(seen - camera.centre[:2], axis=1)
    return seen[np.argsort(reach)[: len(seen) * GRIDDED // 100]]


def _from_above(camera: Camera, background: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """BGRA with +Y up, clear where the camera does not see."""
    columns, rows = np.ceil((high - low) / (high - low).max() * min(SIDE, max(camera.size))).astype(int)
    x = low[0] + (np.arange(columns) + 0.5) / columns * (high[0] - low[0])
    y = high[1] - (np.arange(rows) + 0.5) / rows * (high[1] - low[1])
    pixels = camera.project(np.stack(np.broadcast_arrays(x, y[:, None], 0.0), -1))
    across, down = np.nan_to_num(pixels, nan=-9).clip(-9, 32000).astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(cv2.cvtColor(background, cv2.COLOR_RGB2BGRA), across, down, cv2.INTER_LINEAR)
