"""The zones and lines to watch, and whether they can be meant for this camera."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tiledet.errors import InputError
from tiledet.live.coverage import Coverage
from tiledet.live.pictures import size_of
from tiledet.live.shift import MAX_DRIFT, ShiftWatch
from tiledet.live.sight import Observer
from tiledet.live.zones import PROBES, probes
from tiledet.scene.polygons import inside
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene, load_scene, scene_file

NEAR_FLOOR = 30.0  # m from the camera, within which two calibrations are compared


def with_places(trained: Scene, path: Path | str | None) -> Room:
    """A model's room, with the zones and lines of the scene at `path` if there is one."""
    if path is None:
        return trained.room
    other = load_scene(path)
    view = ShiftWatch(trained.background).alone(other.background)
    if view.problem:
        raise InputError(f"{scene_file(path)}: is the scene of another camera than the model's")
    floor = np.pad(trained.camera.floor_in_view(NEAR_FLOOR + trained.camera.centre[2]), ((0, 0), (0, 1)))
    ours, theirs = (scene.camera.project(floor) / size_of(scene.background) for scene in (trained, other))
    misses = np.nan_to_num(np.hypot(*(ours - theirs).T), nan=np.inf)
    if len(misses) and np.median(misses) > 2 * MAX_DRIFT:
        raise InputError(
            f"{scene_file(path)}: its camera is not the model's, so its metres differ; train again"
        )
    return trained.room.model_copy(update={"zones": other.room.zones, "lines": other.room.lines})


def check_places(room: Room, cameras: Sequence[Observer | Coverage], name: Path | str) -> None:
    """Refuse a zone or a line in which no camera could ever count anyone. `name` is the file to blame."""
    places = np.concatenate([camera.places for camera in cameras])

    def is_covered(points: np.ndarray) -> bool:
        return any(camera.covers(points).any() for camera in cameras)

    unseen = [
        f"zone {z.id!r}" for z in room.zones if not (is_covered(probes(z)) or inside(z.polygon, places).any())
    ]
    unseen += [
        f"line {each.id!r}"
        for each in room.lines
        if not is_covered(np.linspace(each.start, each.end, PROBES**2))
    ]
    if unseen:
        (left, near), (right, far) = places.min(0), places.max(0)
        raise InputError(
            f"{name}: {unseen[0]} is outside the floor that is watched, x {left:.1f} to {right:.1f} and "
            f"y {near:.1f} to {far:.1f}; its points are metres, not pixels"
        )
