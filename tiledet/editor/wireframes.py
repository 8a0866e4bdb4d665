"""All that the page draws, as SVG paths: on the picture in pixels, and on the plan in metres with Y down.

The page knows nothing of lenses or of the furniture's shapes. Edges are (E, 2, 3) arrays in world metres.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.furniture import bench_mesh, chair_mesh, obstacle_mesh, table_mesh
from tiledet.scene.outlines import creases, figure, lengths, loop
from tiledet.scene.room import Bench, Line, MeshFile, Obstacle, Point, Room, Seat, Table

MAX_EDGES = 1500  # a scanned mesh shows its longest
PIECE, MAX_PIECES = 0.15, 200  # a lens bends edges, so they are drawn in pieces of this many metres

Drawing = dict[str, Any]


def draw_room(room: Room, camera: Camera | None, folder: Path, version: str) -> dict[str, list[Drawing]]:
    """A drawing for each entry, under the room's own keys. Mesh files are read anew for each `version`."""
    return {
        "floor": [_draw(loop(room.floor), camera)] if room.floor else [],
        **{
            key: [_draw(loop(entry.polygon), camera) for entry in getattr(room, key)]
            for key in ("areas", "zones")
        },
        "lines": [_draw_line(line, camera) for line in room.lines],
        **{
            key: [_draw_solid(entry, camera, folder, version) for entry in getattr(room, key)]
            for key in ("tables", "seats", "proposed_seats", "benches", "obstacles")
        },
    }


@lru_cache(maxsize=2)
def draw_dots(points: tuple[Point, ...], camera: Camera | None) -> dict[str, str]:
    """Floor points, as paths whose strokes have no length."""
    places = np.pad(np.reshape(points, (-1, 2)), ((0, 0), (0, 1)))
    panes = {
        "plan": places[:, :2] * [1, -1],
        "picture": camera.project(places) if camera else np.empty((0, 2)),
    }
    return {
        pane: "".join(f"M{x:.2f} {y:.2f}h0" for x, y in dots[np.isfinite(dots).all(1)].tolist())
        for pane, dots in panes.items()
    }


def draw_person(position: Point, height: float, camera: Camera | None) -> Drawing:
    """A flat figure that faces the camera, with rings that show it from above too."""
    viewer = camera.centre[:2] if camera else np.subtract(position, (0, 1))
    rings = np.concatenate([_ring(0.25, 0), _ring(0.046 * height, 0.955 * height)]) + np.array([*position, 0])
    return _draw(np.concatenate([loop(figure(position, height, viewer)[:-1]), rings]), camera, solid=True)


def draw_sketch(corners: list[Point], camera: Camera | None) -> Drawing:
    """An outline on the floor that is not yet closed."""
    return _draw(loop(np.reshape(corners, (-1, 2)))[:-1], camera)


def draw_grid(floor: np.ndarray, camera: Camera, to_own: Callable = np.asarray) -> str:
    """The lines at whole metres over floor points (N, 2), or at tens if they are far apart.

    `to_own` takes points (..., 2) from the floor's coordinates to the camera's.
    """
    if not len(floor):
        return ""
    low, high = floor.min(0), floor.max(0)
    step = 1 if (high - low).max() <= 100 else 10
    xs, ys = (np.arange(np.ceil(a / step) * step, b, step) for a, b in zip(low, high, strict=True))
    lines = [[(x, low[1]), (x, high[1])] for x in xs] + [[(low[0], y), (high[0], y)] for y in ys]
    edges = np.pad(to_own(np.reshape(lines, (-1, 2, 2))), ((0, 0), (0, 0), (0, 1)))
    return _on_picture(edges, camera)["edges"]


def finite(values: ArrayLike) -> Any:
    """As JSON, which has no NaN."""
    return np.asarray(values).tolist() if np.isfinite(values).all() else None


@lru_cache(maxsize=2048)  # While one entry is dragged, the others cost nothing.
def _draw_solid(
    entry: Table | Seat | Bench | Obstacle, camera: Camera | None, folder: Path, version: str
) -> Drawing:
    """A mesh that cannot be read is a ring with a `problem`, so that it can be selected and mended."""
    if isinstance(entry, MeshFile):
        try:
            # A mesh file may be the whole room, and its hull would then take every click.
            return _draw(creases(obstacle_mesh(entry, folder), MAX_EDGES), camera)
        except (InputError, OSError) as error:
            return _draw(_ring(0.3, 0) + np.array([*entry.center, 0]), camera, solid=True) | {
                "problem": error
            }
    if isinstance(entry, Table):
        parts = [creases(table_mesh(entry), MAX_EDGES)]
    elif isinstance(entry, Seat):
        parts = [_facing(entry), creases(chair_mesh(entry), MAX_EDGES) if entry.chair else _place(entry)]
    elif isinstance(entry, Bench):
        parts = [creases(bench_mesh(entry), MAX_EDGES), *map(_facing, entry.seats)]
    else:
        parts = [creases(obstacle_mesh(entry), MAX_EDGES)]
    return _draw(np.concatenate(parts), camera, solid=True)


def _facing(seat: Seat) -> np.ndarray:
    """An arrow on the seat."""
    return _arrow(np.array([*seat.position, seat.height]), np.radians(seat.facing_deg), 0.14)


def _place(seat: Seat) -> np.ndarray:
    return _ring(seat.width / 2, seat.height) + np.array([*seat.position, 0])


def _draw_line(line: Line, camera: Camera | None) -> Drawing:
    """In each pane, `across` is a point of the line, one further along, and one on its left."""
    ends = np.array([(*line.start, 0), (*line.end, 0)])
    drawing, (x, y, _) = _draw(ends[None], camera), (ends[1] - ends[0]) / 100
    steps = np.array([(0, 0, 0), (x, y, 0), (-y, x, 0)])
    drawing["plan"]["across"] = ((ends.mean(0) + steps)[:, :2] * [1, -1]).tolist()
    if camera:
        along = np.linspace(ends[0], ends[1], 21)
        seen = along[camera.sees(along)]
        drawing["picture"]["across"] = finite(camera.project(seen.mean(0) + steps)) if len(seen) else None
    return drawing


def _arrow(centre: np.ndarray, angle: float, reach: float) -> np.ndarray:
    tip, left, right = (
        centre + reach * np.array([np.cos(a), np.sin(a), 0]) for a in angle + np.array([0, 2, -2])
    )
    return np.array([(left, tip), (right, tip)])


def _ring(radius: float, height: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return loop(np.stack([radius * np.cos(angles), radius * np.sin(angles), np.full(24, height)], -1))


def _draw(edges: np.ndarray, camera: Camera | None, solid: bool = False) -> Drawing:
    plan = _paths(list(edges[..., :2] * [1, -1]), solid, digits=3)
    if camera is None:
        return {"plan": plan, "picture": None}
    foot = edges.mean((0, 1)) * [1, 1, 0] if len(edges) else np.full(3, np.nan)
    place = {"foot": finite(camera.project(foot)), "depth": finite(np.linalg.norm(foot - camera.centre))}
    return {"plan": plan, "picture": _on_picture(edges, camera, solid) | place}


def _on_picture(edges: np.ndarray, camera: Camera, solid: bool = False) -> Drawing:
    counts = np.ceil(lengths(edges) / PIECE).clip(1, MAX_PIECES).astype(int)
    strokes: list[np.ndarray] = []
    for count in np.unique(counts):
        start, end = edges[counts == count].transpose(1, 0, 2)
        pixels = camera.project(np.linspace(start, end, count + 1, axis=1))
        # Points almost beside a pinhole land too far out for a browser to draw.
        pixels[np.abs(pixels).max(-1) > 20 * max(camera.size)] = np.nan
        strokes += list(pixels)
    return _paths(strokes, solid, digits=1)


def _paths(strokes: list[np.ndarray], solid: bool, digits: int) -> Drawing:
    """`edges` to see, the `hull` that takes clicks with its `area`, and the `centre` for a label."""
    points = np.concatenate([np.empty((0, 2)), *strokes]).astype(np.float32)
    points = points[np.isfinite(points).all(1)]
    if not len(points):
        return {"edges": "", "hull": "", "area": 0, "centre": None}
    hull = cv2.convexHull(points)[:, 0]
    return {
        "edges": "".join(_path(stroke, digits) for stroke in strokes),
        "hull": _path(hull, digits) + "Z" if solid else "",
        "area": cv2.contourArea(hull),
        "centre": ((points.min(0) + points.max(0)) / 2).tolist(),
    }


def _path(stroke: np.ndarray, digits: int) -> str:
    """The pen lifts at NaN."""
    steps, pen = [], "M"
    for x, y in stroke.tolist():
        if math.isfinite(x):
            steps.append(f"{pen}{x:.{digits}f} {y:.{digits}f}")
        pen = "L" if math.isfinite(x) else "M"
    return "".join(steps)
