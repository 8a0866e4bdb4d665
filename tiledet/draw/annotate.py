"""Detections and furniture drawn over a camera's picture. Images are RGB uint8 (H, W, 3)."""

from functools import lru_cache

import cv2
import numpy as np

from tiledet.detections import UNKNOWN, Detections
from tiledet.draw import style
from tiledet.draw.floor_map import FloorMap
from tiledet.scene.camera import Camera
from tiledet.scene.furniture import solids
from tiledet.scene.outlines import creases, loop
from tiledet.scene.scene import Scene

WIRE_COLOURS = {
    "table": (96, 190, 255),
    "chair": style.SITTING_COLOUR,
    "bench": style.SITTING_COLOUR,
    "obstacle": (244, 114, 182),
}
MAX_WIRES = 20_000  # of one solid: more would only fill the picture
MAX_MAP_HEIGHT = 1200  # pixels; beside a taller picture the map is enlarged


def annotate(image: np.ndarray, people: Detections | None, scene: Scene | None = None) -> np.ndarray:
    """A copy of `image` with a labelled box on each person and, given a scene, a floor map to its right."""
    canvas = image.copy()
    if people is not None:
        _draw_people(canvas, people)
    if scene is None:
        return canvas
    plan = _floor_map(scene, min(len(image), MAX_MAP_HEIGHT))(people)
    return np.hstack([canvas, cv2.resize(plan, (plan.shape[1] * len(image) // len(plan), len(image)))])


@lru_cache(maxsize=4)
def _floor_map(scene: Scene, height: int) -> FloorMap:
    return FloorMap(scene.room, [scene.camera], height, scene.folder)


def draw_furniture(image: np.ndarray, scene: Scene) -> np.ndarray:
    """A copy of `image` with the floor's outline, the furniture's edges and the seats' names on it."""
    canvas = image.copy()
    camera = scene.camera.resized((image.shape[1], image.shape[0]))
    width, text_size = style.pen(image)
    if scene.room.floor:
        outline = projected(loop(scene.room.floor), camera, pieces=128)
        style.draw_lines(canvas, outline, style.STANDING_COLOUR, width)
    for solid in solids(scene):
        wires = projected(creases(solid.mesh, MAX_WIRES), camera, pieces=12)
        style.draw_lines(canvas, wires, WIRE_COLOURS[solid.kind])
    for seat in scene.room.all_seats:
        if camera.sees(point := (*seat.position, seat.height)):
            style.draw_text(
                canvas, seat.id, camera.project(point), text_size, style.INK, fill=style.SITTING_COLOUR
            )
    return canvas


def _draw_people(canvas: np.ndarray, people: Detections) -> None:
    width, text_size = style.pen(canvas)
    colours = style.person_colours(people)
    for (x1, y1, x2, y2), colour in zip(people.boxes.tolist(), colours, strict=True):
        style.draw_lines(canvas, [[(x1, y1), (x2, y1), (x2, y2), (x1, y2)]], colour, width, closed=True)
    # Labels come after all boxes, so that no line crosses one.
    for corner, label, colour in zip(people.boxes[:, :2].tolist(), _labels(people), colours, strict=True):
        style.draw_text(canvas, label, corner, text_size, style.INK, fill=colour, anchor=(0, 1))


def _labels(people: Detections) -> list[str]:
    """A person's track and seat, or failing both, their score."""
    return [
        " ".join(filter(None, [None if track == UNKNOWN else f"#{track}", seat])) or f"{score:.2f}"
        for track, seat, score in zip(
            people.tracks.tolist(), people.seat_names, people.scores.tolist(), strict=True
        )
    ]


def projected(edges: np.ndarray, camera: Camera, pieces: int) -> np.ndarray:
    """World edges (E, 2, 3) as short image segments (S, 2, 2), since a lens bends straight lines."""
    pixels = camera.project(np.linspace(edges[:, 0], edges[:, 1], pieces + 1))
    segments = np.stack([pixels[:-1], pixels[1:]], axis=2).reshape(-1, 2, 2)
    return segments[np.isfinite(segments).all((1, 2))]
