"""The room's furniture as meshes in world metres, and the floor that it leaves free."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import trimesh

from tiledet.scene.mesh_file import HEADROOM, STEP, blocks, read_mesh
from tiledet.scene.polygons import inside
from tiledet.scene.room import Bench, Box, Cylinder, MeshFile, Obstacle, Point, Room, Seat, Table, Wall
from tiledet.scene.scene import Scene

BOARD = 0.04  # the thickness of tops, backs and legs

Span = tuple[float, float]


@dataclass(frozen=True)
class Solid:
    id: str
    kind: Literal["table", "chair", "bench", "obstacle"]
    mesh: trimesh.Trimesh


def solids(scene: Scene, chairs: bool = True) -> list[Solid]:
    """Everything that can hide a person."""
    room = scene.room
    return [
        *(Solid(table.id, "table", table_mesh(table)) for table in room.tables),
        *(Solid(seat.id, "chair", chair_mesh(seat)) for seat in room.seats if chairs and seat.chair),
        *(Solid(bench.id, "bench", bench_mesh(bench)) for bench in room.benches),
        *(Solid(each.id, "obstacle", obstacle_mesh(each, scene.folder)) for each in room.obstacles),
    ]


def standable(scene: Scene, points: np.ndarray) -> np.ndarray:
    """Whether a person can stand at floor points (N, 2): bool (N,). Chairs move, so they do not block."""
    room, points = scene.room, np.asarray(points, dtype=float)
    free = inside(room.floor, points) if room.floor else np.isfinite(points).all(1)
    for table in room.tables:
        free &= ~_in_rectangle(points, table.center, table.size, table.yaw_deg)
    for bench in room.benches:
        free &= ~_in_rectangle(points, bench.center, bench.size, bench.facing_deg + 90)
    for obstacle in room.obstacles:
        if isinstance(obstacle, MeshFile):
            free[free] = ~blocks(obstacle_mesh(obstacle, scene.folder), points[free], scene.camera.centre)
        elif obstacle.base >= HEADROOM or obstacle.base + obstacle.height <= STEP:
            continue
        elif isinstance(obstacle, Cylinder):
            free &= np.linalg.norm(points - obstacle.center, axis=1) > obstacle.radius
        else:
            box = _as_box(obstacle)
            free &= ~_in_rectangle(points, box.center, box.size, box.yaw_deg)
    for area in room.areas:
        free[inside(area.polygon, points)] = area.activity in ("upright", "both")
    return free


def sittable(room: Room, points: np.ndarray) -> np.ndarray:
    """Whether the room's areas let a seat at each floor point (N, 2) be used: bool (N,)."""
    allowed = np.ones(len(points), bool)
    for area in room.areas:
        allowed[inside(area.polygon, points)] = area.activity in ("sitting", "both")
    return allowed


def table_mesh(table: Table) -> trimesh.Trimesh:
    """A top on four legs."""
    return _assembled(
        _on_legs(table.size[0] / 2, table.size[1] / 2, table.height), table.center, table.yaw_deg
    )


def chair_mesh(seat: Seat) -> trimesh.Trimesh:
    """A square seat on four legs, with a backrest on two posts unless it is a stool."""
    half = seat.width / 2
    parts = _on_legs(half, half, seat.height)
    if seat.back_height > seat.height:
        rear, rest = (-half, BOARD - half), seat.height + (seat.back_height - seat.height) / 3
        parts += [_block(rear, side, (seat.height, rest)) for side in _ends(half)]
        parts.append(_block(rear, (-half, half), (rest, seat.back_height)))
    return _assembled(parts, seat.position, seat.facing_deg)


def bench_mesh(bench: Bench) -> trimesh.Trimesh:
    """A closed base and a back, as in a booth."""
    half_length, half_depth = bench.size[0] / 2, bench.size[1] / 2
    length = (-half_length, half_length)
    parts = [_block((-half_depth, half_depth), length, (0, bench.height))]
    if bench.back_height > bench.height:
        parts.append(_block((-half_depth, BOARD - half_depth), length, (bench.height, bench.back_height)))
    return _assembled(parts, bench.center, bench.facing_deg)


def obstacle_mesh(obstacle: Obstacle, folder: Path | None = None) -> trimesh.Trimesh:
    """`folder` is where a mesh file's name starts from."""
    if isinstance(obstacle, MeshFile):
        mesh = read_mesh((folder or Path()) / obstacle.file, obstacle.units, obstacle.up)
        return _assembled([mesh], obstacle.center, obstacle.yaw_deg, obstacle.base)
    if isinstance(obstacle, Cylinder):
        mesh = trimesh.creation.cylinder(obstacle.radius, obstacle.height, sections=24)
        return _assembled([mesh], obstacle.center, 0, obstacle.base + obstacle.height / 2)
    box = _as_box(obstacle)
    mesh = trimesh.creation.box([*box.size, box.height])
    return _assembled([mesh], box.center, box.yaw_deg, box.base + box.height / 2)


def _as_box(obstacle: Box | Wall) -> Box:
    if isinstance(obstacle, Box):
        return obstacle
    (x0, y0), (x1, y1) = obstacle.start, obstacle.end
    return Box.model_construct(
        id=obstacle.id,
        center=((x0 + x1) / 2, (y0 + y1) / 2),
        size=(math.hypot(x1 - x0, y1 - y0), obstacle.thickness),
        height=obstacle.height,
        yaw_deg=math.degrees(math.atan2(y1 - y0, x1 - x0)),
        base=obstacle.base,
    )


def _in_rectangle(points: np.ndarray, center: Point, size: Span, yaw_deg: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    return (np.abs((points - center) @ [[cos, -sin], [sin, cos]]) <= np.divide(size, 2)).all(1)


def _block(x: Span, y: Span, z: Span) -> trimesh.Trimesh:
    return trimesh.creation.box(bounds=np.transpose([x, y, z]))


def _ends(half: float) -> list[Span]:
    return [(-half, BOARD - half), (half - BOARD, half)]


def _on_legs(half_x: float, half_y: float, height: float) -> list[trimesh.Trimesh]:
    legs = [_block(x, y, (0, height - BOARD)) for x in _ends(half_x) for y in _ends(half_y)]
    return [_block((-half_x, half_x), (-half_y, half_y), (height - BOARD, height)), *legs]


def _assembled(parts: list[trimesh.Trimesh], at: Point, yaw_deg: float, lift: float = 0) -> trimesh.Trimesh:
    pose = trimesh.transformations.rotation_matrix(math.radians(yaw_deg), [0, 0, 1])
    pose[:3, 3] = (*at, lift)
    return trimesh.util.concatenate(parts).apply_transform(pose)
