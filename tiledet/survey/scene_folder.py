"""Writing a new scene's folder, without harm to anything that is there."""

import json
from itertools import count
from pathlib import Path

import numpy as np

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import read_image, write_image
from tiledet.scene.calibration import write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene

DRAFT_HEADER = "# Begun without a camera's pose, which `tiledet edit` fits to points on the floor.\n"
HEADER = "# Metres and degrees, Z up, floor at z = 0. Angles run counter-clockwise from +X.\n"
EXAMPLES = """\
# All else is optional, and `tiledet edit` draws it for you. For example:
# floor: [[0, 0], [6, 0], [6, 5], [0, 5]]
# tables:
#   - {id: T1, center: [2, 3], size: [1.4, 0.7], yaw_deg: 0, height: 0.74}
# seats:
#   - {id: T1a, position: [2, 2.4], facing_deg: 90}
"""


def check_free(folder: Path) -> None:
    """Refuse a folder that holds a scene, other than an untouched draft."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, and a folder is needed")
    file = folder / "scene.yaml"
    if file.exists():
        header, *entries = file.read_text("utf-8", "replace").splitlines(keepends=True) or [""]
        if header != DRAFT_HEADER or not all(
            line.startswith(("background: empty", "camera: lens")) for line in entries
        ):
            raise InputError(f"{file}: already exists; choose another folder, or delete it to start again")


def write_scene(folder: Path, scene: Scene, preview: np.ndarray) -> Path:
    """Save a scene of a camera, a background and unsure boxes. Returns the preview's path."""
    calibration, picture = _unused(folder / "calibration.yml"), _unused(folder / "preview.png")
    write_calibration(calibration, scene.camera)
    write_image(picture, preview)
    text = f"{HEADER}camera: {calibration.name}\n{_background_entry(folder, scene.background)}"
    if scene.room.unsure:
        text += "# Boxes of the background, in pixels, that may hold a person. Delete any that does not.\n"
        text += "unsure:\n"
        text += "".join(f"  - {json.dumps([round(edge) for edge in box])}\n" for box in scene.room.unsure)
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
