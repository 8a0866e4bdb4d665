"""One room for a floor, from those that its cameras know in coordinates of their own."""

import math
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import shapely

from tiledet.scene.room import Bench, Entry, Point, Room
from tiledet.scene.scene import Scene
from tiledet.tracking.alignment import Alignment

NAMESAKES = 1.0  # m within which two things of one id are one thing
ONE_PLACE = 0.3  # m within which two seats, or two tables, are one whatever their ids

E = TypeVar("E", bound=Entry)


def aligned(scene: Scene, alignment: Alignment) -> Scene:
    """The same scene in its floor's coordinates."""
    if alignment == Alignment():
        return scene
    camera, turn = scene.camera, np.eye(3)
    turn[:2, :2] = alignment.matrix / alignment.scale
    rotation = camera.rotation @ turn.T
    centre = np.append(alignment(camera.centre[:2]), alignment.scale * camera.centre[2])
    camera = replace(camera, rotation=rotation, translation=-rotation @ centre)
    return replace(scene, camera=camera, room=_moved(scene.room, alignment))


def merged(
    rooms: Mapping[str, Room], edited: Set[str] = frozenset()
) -> tuple[Room, dict[str, dict[str, str]]]:
    """All that the cameras' `rooms` hold, once; and by camera, the id that each of its seats has there.

    Something whose id is taken by something elsewhere becomes `camera.id`. But the zones and lines of the
    `edited` cameras, which have a scene file, replace their namesakes in the others' models.
    """
    first, *others = rooms.values()
    seats, seat_ids = _once({camera: room.all_seats for camera, room in rooms.items()}, ONE_PLACE)
    parts: dict[str, Any] = {"seats": [*first.seats, *seats[len(first.all_seats) :]]}
    for key in ("tables", "obstacles"):
        parts[key], _ = _once({camera: getattr(room, key) for camera, room in rooms.items()}, ONE_PLACE)
    for key in ("zones", "lines"):
        newer = {entry.id for camera in edited for entry in getattr(rooms[camera], key)}
        entries = {
            camera: [entry for entry in getattr(room, key) if camera in edited or entry.id not in newer]
            for camera, room in rooms.items()
        }
        parts[key], _ = _once(entries, 0)
    if any(room.floor != first.floor for room in others):
        parts["floor"] = _outline([room.floor for room in rooms.values()])
    return first.model_copy(update=parts), seat_ids


def _once(entries: Mapping[str, list[Any]], one_place: float) -> tuple[list[Any], dict[str, dict[str, str]]]:
    kept: dict[str, Any] = {}
    ids: dict[str, dict[str, str]] = {}
    for camera, own in entries.items():
        earlier, ids[camera] = {name: _middle(entry) for name, entry in kept.items()}, {}
        for entry in own:
            middle = _middle(entry)
            gaps = {name: math.dist(middle, place) for name, place in earlier.items()}
            name = min(gaps, key=gaps.__getitem__, default=entry.id)
            if gaps.get(entry.id, math.inf) < NAMESAKES and (gaps[name] >= one_place or name == entry.id):
                name = entry.id
            elif gaps.get(name, math.inf) >= one_place:
                name = f"{camera}.{entry.id}" if entry.id in kept else entry.id
                kept[name] = entry.model_copy(update={"id": name})
            ids[camera][entry.id] = name
    return list(kept.values()), ids


def _middle(entry: Entry) -> Point:
    points = [value for key, value in entry if key in _POINTS] or dict(entry)["polygon"]
    return tuple(np.mean(points, 0))


def _outline(floors: list[list[Point] | None]) -> list[Point] | None:
    if not all(floors):
        return None
    union = shapely.union_all([shapely.make_valid(shapely.Polygon(floor)) for floor in floors])
    return list((union if isinstance(union, shapely.Polygon) else union.convex_hull).exterior.coords[:-1])


_POINTS = ("center", "position", "start", "end")


def _moved(entry: E, alignment: Alignment) -> E:
    """A room, or anything in one. Heights are what was measured, and stay."""
    changes: dict[str, Any] = {"places": len(entry.seats)} if isinstance(entry, Bench) else {}
    for key, value in entry:
        if key in _POINTS:
            changes[key] = tuple(alignment(value).tolist())
        elif key in ("floor", "polygon", "walked") and value:
            changes[key] = list(map(tuple, alignment(value).tolist()))
        elif key in ("yaw_deg", "facing_deg"):
            changes[key] = value + alignment.turn_deg
        elif key == "size":
            changes[key] = tuple(side * alignment.scale for side in value)
        elif isinstance(value, list) and key != "unsure":
            changes[key] = [_moved(each, alignment) for each in value]
    return entry.model_copy(update=changes)
