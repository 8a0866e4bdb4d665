"""A running site as one picture: for each floor, its cameras and one map."""

import math

import cv2
import numpy as np

from tiledet.draw import style
from tiledet.draw.annotate import annotate
from tiledet.draw.floor_map import FloorMap
from tiledet.service.floor import Floor
from tiledet.service.run import SiteRun

PANE = (640, 480)  # pixels for each camera
TEXT_SIZE, SMALL_TEXT_SIZE = 14, 11


class SiteFilm:
    """Call it for an RGB picture of the run's latest moment. Its size never changes."""

    def __init__(self, run: SiteRun) -> None:
        self._floors = list(run.floors.values())
        self._maps = {
            floor.name: FloorMap(floor.room, list(floor.cameras.values()), _rows(floor) * PANE[1])
            for floor in self._floors
            if floor.scenes
        }

    def __call__(self) -> np.ndarray:
        strips = [self._strip(floor) for floor in self._floors]
        width = max(strip.shape[1] for strip in strips)
        return np.vstack([_padded(strip, (width, len(strip))) for strip in strips])

    def _strip(self, floor: Floor) -> np.ndarray:
        panes, rows = [_pane(floor, *camera) for camera in floor.health().items()], _rows(floor)
        columns = [np.vstack(panes[first : first + rows]) for first in range(0, len(panes), rows)]
        columns = [_padded(column, (PANE[0], rows * PANE[1])) for column in columns]
        if floor.name in self._maps:
            columns.append(plan := self._maps[floor.name](floor.people))
            for camera, scene in floor.scenes.items():
                below = self._maps[floor.name].pixels(scene.camera.centre[:2])[0] + (0, TEXT_SIZE)
                style.draw_text(plan, camera, below, SMALL_TEXT_SIZE, style.PAPER)
            totals = floor.state()["lines"]
            for row, line in enumerate(floor.room.lines, 2):
                left, right = totals[line.id]["left"], totals[line.id]["right"]
                text = f"{line.id}: {line.left} {left}, {line.right} {right}"
                at = (TEXT_SIZE / 2, 1.5 * row * TEXT_SIZE)
                style.draw_text(plan, text, at, TEXT_SIZE, style.LINE_COLOUR, anchor=(0, 0))
        return np.hstack(columns)


def _rows(floor: Floor) -> int:
    return math.isqrt(len(floor.health()))


def _pane(floor: Floor, camera: str, health: dict[str, str | None]) -> np.ndarray:
    shown: np.ndarray = np.zeros((0, 0, 3), np.uint8)
    if picture := floor.pictures.get(camera):
        scale = min(np.divide(PANE, picture.frame.size))
        shown = annotate(picture.frame.image, picture.people)
        shown = cv2.resize(shown, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    pane = _padded(shown, PANE)
    caption = camera if health["status"] == "online" else f"{camera}: {health['status']}"
    style.draw_text(pane, caption, (0, 0), TEXT_SIZE, style.PAPER, fill=style.INK, anchor=(0, 0))
    return pane


def _padded(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    canvas = np.full((size[1], size[0], 3), style.INK, np.uint8)
    canvas[: image.shape[0], : image.shape[1]] = image
    return canvas
