"""The page's pictures, as JPEG. None is ever written to disk."""

from functools import lru_cache

import cv2
import numpy as np

from tiledet.detections import SITTING, Detections
from tiledet.scene.scene import Scene
from tiledet.service.records import CELL

MAX_SIDE = 960  # pixels
STANDING_COLOUR, SITTING_COLOUR = (96, 165, 250), (251, 146, 60)  # as on the page's map
HEAT_GRID = 3  # pixels between the points at which heat is looked up
HEAT_SPREAD = 0.8  # squares
MAX_SQUARES = 400  # from the camera, to each side


def boxed(image: np.ndarray, people: Detections) -> bytes:
    """An RGB frame with a box on each person."""
    picture = _reduced(image)
    boxes = (people.boxes.numpy() * len(picture) / len(image)).round().astype(int).tolist()
    width = max(round(picture.shape[1] / 320), 1)
    for box, posture in zip(boxes, people.postures.tolist(), strict=True):
        colour = SITTING_COLOUR if posture == SITTING else STANDING_COLOUR
        cv2.rectangle(picture, box[:2], box[2:], colour, width, cv2.LINE_AA)
    return _jpeg(picture)


def heat_picture(scene: Scene, squares: np.ndarray) -> bytes:
    """The scene's empty view in grey, coloured by `History.heat`'s squares (N, 3)."""
    picture = _reduced(scene.background)
    size = picture.shape[1], picture.shape[0]
    corner = scene.camera.centre[:2] // CELL - MAX_SQUARES
    floor = np.zeros((2 * MAX_SQUARES, 2 * MAX_SQUARES), np.float32)
    cells = (squares[:, :2] - corner).astype(int)
    is_near = ((cells >= 0) & (cells < len(floor))).all(1)
    floor[cells[is_near, 1], cells[is_near, 0]] = squares[is_near, 2]
    spread = cv2.GaussianBlur(floor, (0, 0), HEAT_SPREAD)
    lookup = np.nan_to_num(_floor_under(scene, size) / CELL - 0.5 - corner, nan=-2).astype(np.float32)
    x, y = np.moveaxis(lookup.clip(-2, len(floor) + 1), -1, 0)
    heat = cv2.resize(cv2.remap(spread, x, y, cv2.INTER_LINEAR), size)
    # On a linear scale the seats would outshine the paths.
    level = np.cbrt(heat.clip(0) / max(spread.max(), 1e-9))
    colours = cv2.applyColorMap((64 + 191 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    grey = 0.75 * cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    opacity = 0.8 * (2.5 * level - 0.1).clip(0, 1)[..., None]
    return _jpeg((grey + opacity * (colours - grey)).astype(np.uint8))


@lru_cache(maxsize=8)
def _floor_under(scene: Scene, size: tuple[int, int]) -> np.ndarray:
    """(H, W, 2) metres for a coarse grid over the picture; NaN above the horizon."""
    camera = scene.camera.resized((size[0] // HEAT_GRID, size[1] // HEAT_GRID))
    return camera.to_floor(np.dstack(np.meshgrid(*map(np.arange, camera.size))))


def _reduced(image: np.ndarray) -> np.ndarray:
    scale = min(MAX_SIDE / max(image.shape), 1)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
