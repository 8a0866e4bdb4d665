"""Pictures of what training will see."""

import cv2
import numpy as np
import torch

from tiledet.detections import Detections
from tiledet.draw.annotate import annotate, draw_furniture
from tiledet.draw.style import SITTING_COLOUR, STANDING_COLOUR, draw_disc, draw_lines
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiling
from tiledet.synth.shot import Shot

PAGE_WIDTH = 1280
POSTURE_COLOURS = (STANDING_COLOUR, SITTING_COLOUR)


def draw_tiles(scene: Scene, tiling: Tiling) -> np.ndarray:
    """The empty view with its furniture, a dot on the floor for each tile, and a few tiles' boxes."""
    canvas, tiles = draw_furniture(scene.background, scene), tiling.tiles
    dots = scene.camera.project(np.pad(tiles.positions, ((0, 0), (0, 1))))
    pen = max(1, round(min(scene.camera.size) / 500))
    for dot, posture in zip(np.nan_to_num(dots, nan=-99), tiles.postures, strict=True):
        draw_disc(canvas, dot, 1.2 * pen, POSTURE_COLOURS[posture])
    for index in np.random.default_rng(0).permutation(len(tiles))[:14]:
        corners = tiles.boxes[index][[[0, 1], [2, 1], [2, 3], [0, 3]],]
        draw_lines(canvas, [corners], POSTURE_COLOURS[tiles.postures[index]], pen, closed=True)
    return canvas


def resampled(image: np.ndarray, scene: Scene, tiling: Tiling) -> np.ndarray:
    """The strip of a picture of the scene, of any size, in colour."""
    grid = (np.nan_to_num(tiling.grid, nan=-99) + 0.5) * np.float32(
        image.shape[1] / scene.camera.size[0]
    ) - 0.5
    # OpenCV remaps no more than 32,767 columns at a time.
    parts = np.array_split(grid, grid.shape[1] // 30_000 + 1, axis=1)
    return np.hstack([cv2.remap(image, part[..., 0], part[..., 1], cv2.INTER_LINEAR) for part in parts])


def draw_shot(shot: Shot) -> np.ndarray:
    """A virtual frame with its true boxes, labelled with the share of each person that is visible."""
    postures = torch.tensor([person.posture for person in shot.people], dtype=torch.long)
    boxes = torch.from_numpy(shot.boxes.clip(0, np.tile(shot.image.shape[1::-1], 2)))
    return annotate(shot.image, Detections.of(boxes, torch.from_numpy(shot.visible), postures=postures))


def page(pictures: list[np.ndarray], zoom: int = 1) -> np.ndarray:
    """Pictures of one height, set like words in lines."""
    line = np.hstack([np.pad(each, ((0, 2), (0, 2), (0, 0)), constant_values=255) for each in pictures])
    pitch = pictures[0].shape[1] + 2
    width = PAGE_WIDTH // zoom // pitch * pitch or PAGE_WIDTH // zoom
    line = np.pad(line, ((0, 0), (0, -line.shape[1] % width), (0, 0)), constant_values=255)
    return cv2.resize(np.vstack(np.split(line, line.shape[1] // width, axis=1)), None, fx=zoom, fy=zoom)
