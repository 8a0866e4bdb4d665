"""Annotated frames in turn, with what builds up over time: trails, zones' counts and lines' totals."""

from collections import deque
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from tiledet.detections import UNKNOWN, Detections
from tiledet.draw import style
from tiledet.draw.annotate import annotate, projected
from tiledet.live.occupancy import Occupancy
from tiledet.scene.camera import Camera
from tiledet.scene.outlines import loop
from tiledet.scene.polygons import inside
from tiledet.scene.room import Line, Room, Zone
from tiledet.scene.scene import Scene

TRAIL_SECONDS = 2.0
ZONE_TINT = 0.2  # the share of the zone's colour in its floor
TINT_STEP = 4  # pixels between the rays that find a zone's floor
PIECES = 64  # of an edge, which a lens bends


class Annotator:
    """Call it with each frame in turn. Trails and totals need people with tracks."""

    def __init__(self, scene: Scene | None) -> None:
        self._scene = scene
        self._occupancy = Occupancy(scene.room if scene else Room())
        self._feet: deque[tuple[float, dict[int, tuple[float, float]]]] = deque()  # (time, pixel by track)

    def __call__(self, image: np.ndarray, people: Detections | None, time: float) -> np.ndarray:
        """What `annotate` gives, over the zones, lines and trails. None: the frame could not be judged."""
        canvas = image.copy()
        if people is None:
            self._occupancy.interrupt()
        else:
            if self._scene:
                self._occupancy.update(people[people.tracks != UNKNOWN], time)
                self._draw_places(canvas, _layout(self._scene, (image.shape[1], image.shape[0])), people)
            self._draw_trails(canvas, people, time)
        return annotate(canvas, people, self._scene)

    def _draw_places(self, canvas: np.ndarray, layout: "_Layout", people: Detections) -> None:
        width, size = style.pen(canvas)

        def label(text: str, at: np.ndarray, fill: style.Colour, **options: tuple[float, float]) -> None:
            style.draw_text(canvas, text, at, round(1.2 * size), style.INK, fill=fill, **options)

        tinted = cv2.add(
            cv2.convertScaleAbs(canvas, alpha=1 - ZONE_TINT), np.multiply(style.ZONE_COLOUR, ZONE_TINT)
        )
        cv2.copyTo(tinted, layout.in_zones, canvas)
        for zone, outline, middle in layout.zones:
            style.draw_lines(canvas, outline, style.ZONE_COLOUR, width)
            count = inside(zone.polygon, people.positions.numpy(force=True)).sum()
            label(f"{zone.id} {count}", middle, style.ZONE_COLOUR)
        for line, segments, leftward in layout.lines:
            style.draw_lines(canvas, segments, style.LINE_COLOUR, width + 1)
            label(line.id, segments[0, 0], style.LINE_COLOUR)
            middle, totals = segments[len(segments) // 2, 0], self._occupancy.crossings[line.id]
            for name, total, way in (
                (line.left, totals["left"], leftward),
                (line.right, totals["right"], -leftward),
            ):
                tip = _draw_arrow(canvas, middle, 2 * size * way, width)
                label(
                    f"{name} {total}", tip, style.LINE_COLOUR, anchor=tuple(0.5 - 0.6 * way / abs(way).max())
                )

    def _draw_trails(self, canvas: np.ndarray, people: Detections, time: float) -> None:
        tracks = people.tracks.tolist()
        feet = [((x1 + x2) / 2, y2) for x1, _, x2, y2 in people.boxes.tolist()]
        self._feet.append((time, dict(zip(tracks, feet, strict=True))))
        while self._feet[0][0] < time - TRAIL_SECONDS:
            self._feet.popleft()
        for track, colour in zip(tracks, style.person_colours(people), strict=True):
            if track != UNKNOWN:
                trail = [pixels[track] for _, pixels in self._feet if track in pixels]
                style.draw_lines(canvas, [trail], colour, style.pen(canvas)[0] + 1)


class _Layout(NamedTuple):
    """The zones and lines that are in view, in pixels."""

    in_zones: np.ndarray  # (H, W) uint8 mask
    zones: list[tuple[Zone, np.ndarray, np.ndarray]]  # with its outline (S, 2, 2) and its middle
    lines: list[tuple[Line, np.ndarray, np.ndarray]]  # with its segments (S, 2, 2), and the way to its left


@lru_cache(maxsize=4)
def _layout(scene: Scene, size: tuple[int, int]) -> _Layout:
    camera = scene.camera.resized(size)
    # A zone may reach behind the camera, so its floor is found from the pixels, not from its corners.
    pixels = np.dstack(np.meshgrid(*(np.arange(TINT_STEP / 2, side, TINT_STEP) for side in size)))
    floor = camera.to_floor(pixels)
    in_zones, zones = np.zeros(floor.shape[:2], np.uint8), []
    for zone in scene.room.zones:
        if (within := inside(zone.polygon, floor.reshape(-1, 2)).reshape(in_zones.shape)).any():
            in_zones[within] = 255
            zones.append((zone, projected(loop(zone.polygon), camera, PIECES), pixels[within].mean(0)))
    lines = [(line, *view) for line in scene.room.lines if (view := _line_in_view(line, camera))]
    return _Layout((cv2.resize(in_zones, size) > 127).astype(np.uint8), zones, lines)


def _line_in_view(line: Line, camera: Camera) -> tuple[np.ndarray, np.ndarray] | None:
    """The segments (S, 2, 2) that show, and the unit vector across them to the line's left."""
    points = np.linspace((*line.start, 0), (*line.end, 0), PIECES + 1)
    points = points[camera.sees(points)]
    if len(points) < 2:
        return None
    pixels = camera.project(points)
    segments = np.stack([pixels[:-1], pixels[1:]], axis=1)
    along = np.subtract(*segments[len(segments) // 2, ::-1])
    # A camera above the floor does not mirror it, and the picture's y runs down.
    return segments, np.array([along[1], -along[0]]) / np.hypot(*along)


def _draw_arrow(canvas: np.ndarray, start: np.ndarray, step: np.ndarray, width: int) -> np.ndarray:
    """Draw an arrow, and return its tip."""
    tip, barb = start + step, 0.2 * np.array([-step[1], step[0]])
    style.draw_lines(canvas, [[start, tip]], style.LINE_COLOUR, width)
    style.draw_polygon(canvas, [tip, tip - 0.4 * step + barb, tip - 0.4 * step - barb], style.LINE_COLOUR)
    return tip
