"""Writing a new scene's folder, without harm to anything that is there."""

import json
import textwrap
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import read_image, write_image
from tiledet.scene.calibration import write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene

DRAFT_HEADER = "# Begun without a camera's pose, which `tiledet edit` fits to points on the floor.\n"
HEADER = "# Metres and degrees, Z up, floor at z = 0. Angles run counter-clockwise from +X.\n"
PEOPLE_FOLDER = "people"
NOTES = {
    "distance_error": "The camera is fitted: nine in ten distances on the floor are within this share.",
    "floor": "All the floor in view, to well past the furthest person seen.",
    "obstacles": "What hid people, as walls that cover the same part of the picture.",
    "unsure": "Boxes of the background, in pixels, that may hold a person. Delete any that does not.",
    "proposed_seats": "Where people sat. To watch one, accept it in `tiledet edit` or move it to `seats`.",
    "walked": "Where people were seen on their feet.",
}
EXAMPLES = """\
# All else is optional, and `tiledet edit` draws it for you. For example:
# tables:
#   - {id: T1, center: [2, 3], size: [1.4, 0.7], yaw_deg: 0, height: 0.74}
# seats:
#   - {id: T1a, position: [2, 2.4], facing_deg: 90}
"""


def check_free(folder: Path) -> None:
    """Refuse a folder that holds a scene."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and a folder is needed")
    if holds_scene(folder):
        raise InputError(
            f"{folder / 'scene.yaml'}: already exists; choose another folder, or delete it to start again"
        )


def holds_scene(folder: Path) -> bool:
    """An untouched draft does not count."""
    if not (file := folder / "scene.yaml").exists():
        return False
    header, *entries = file.read_text("utf-8", "replace").splitlines(keepends=True) or [""]
    return header != DRAFT_HEADER or not all(
        line.startswith(("background: empty", "camera: lens")) for line in entries
    )


def write_scene(folder: Path, scene: Scene, preview: np.ndarray) -> Path:
    """Save a surveyed scene. Returns the preview's path."""
    calibration, picture = _unused(folder / "calibration.yml"), _unused(folder / "preview.png")
    write_calibration(calibration, scene.camera)
    write_image(picture, preview)
    text = f"{HEADER}camera: {calibration.name}\n{_background_entry(folder, scene.background)}"
    values = scene.room.model_dump(mode="json", exclude_defaults=True)
    for obstacle, entry in zip(scene.room.obstacles, values.get("obstacles", []), strict=True):
        entry["shape"] = obstacle.shape
    for key, note in NOTES.items():
        if key in values:
            text += f"# {note}\n{_entry(key, values[key])}"
    _write_text(folder, text + EXAMPLES)
    return picture


def write_draft(folder: Path, background: np.ndarray, lens: Camera | None) -> None:
    """Save a scene that the editor opens and training refuses, as it does not say where the camera is."""
    text = DRAFT_HEADER + _background_entry(folder, background)
    if lens:
        file = _unused(folder / "lens.yml")
        write_calibration(file, lens)
        text += f"camera: {file.name}\n"
    _write_text(folder, text)


def write_frames(folder: Path, pictures: dict[int, np.ndarray]) -> None:
    """Save frames, by their numbers, for the editor to show."""
    for number, picture in pictures.items():
        if not (file := folder / PEOPLE_FOLDER / f"frame-{number}.jpg").exists():
            write_image(file, picture)


def _entry(key: str, value: Any) -> str:
    """YAML with a line for each thing, but for points, which share theirs."""
    if not isinstance(value, list):
        return f"{key}: {value}\n"
    if key in ("floor", "walked"):
        points = ", ".join(json.dumps(point, separators=(",", ":")) for point in value)
        return textwrap.fill(f"{key}: [{points}]", 110, subsequent_indent="  ", break_on_hyphens=False) + "\n"
    return f"{key}:\n" + "".join(f"  - {json.dumps(item).replace(chr(34), '')}\n" for item in value)


def _background_entry(folder: Path, background: np.ndarray) -> str:
    file = folder / "empty.png"
    if not (file.is_file() and np.array_equal(read_image(file), background)):
        file = _unused(file)
        write_image(file, background)
    return f"background: {file.name}\n"


def _write_text(folder: Path, text: str) -> None:
    check_free(folder)  # again, as a survey takes a while
    with atomic_path(folder / "scene.yaml") as scratch:
        scratch.write_text(text, encoding="utf-8")


def _unused(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not name.exists())
