"""A scene while it is edited: read even if its camera is wrong, and written back with the least change."""

import hashlib
import json
import shutil
from codecs import BOM_UTF8
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from tiledet.editor.cameras import as_mounting, build_camera, disagreement, fit_camera, is_mounting
from tiledet.editor.marks import CameraValues, Fit, Marks, marks_file, marks_text, read_marks
from tiledet.editor.rewrite import rewrite, rewrite_whole
from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import read_image
from tiledet.scene.calibration import has_pose, read_lens, write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.document import Document
from tiledet.scene.furniture import obstacle_mesh
from tiledet.scene.room import MeshFile, Room
from tiledet.scene.scene import VIEW_KEYS, Mounting, parse_scene, read_room, scene_text

DOUBTFUL = 0.25  # a `distance_error` at which more marks are asked for


class Draft(Marks):
    room: Room
    camera: CameraValues | None = None


@dataclass(frozen=True, eq=False)
class Opened:
    """A scene as it was on disk, when the `files` that make it up were at `version`.

    `view` has the camera and the background as they are written. `problem` is why training would refuse it.
    """

    path: Path
    text: str
    view: dict[str, Any]
    draft: Draft
    background: np.ndarray
    problem: str | None
    files: list[Path]
    version: str

    @property
    def size(self) -> tuple[int, int]:
        return self.background.shape[1], self.background.shape[0]

    def is_current(self) -> bool:
        return _version(scene_text(self.path), self.files) == self.version


def open_draft(path: Path) -> Opened:
    """Raises only for mistakes that the page could not mend: in the file's form, or in its background."""
    text = scene_text(path)
    room, view = _parsed(text, path)
    names = [*view.values(), *(each.file for each in room.obstacles if isinstance(each, MeshFile))]
    files = [marks_file(path), *(path.parent / name for name in names if isinstance(name, str))]
    version = _version(text, files)  # Before they are read, so that no change passes unseen.
    entry, background = view.get("camera"), read_image(path.parent / view["background"])
    camera = lens = problem = None
    try:
        lens = parse_scene(text, path).camera
    except InputError as error:
        problem = str(error)
        with suppress(InputError):  # The mistake may be in the room alone.
            lens = parse_scene(json.dumps(view, ensure_ascii=False), path).camera
    if lens:
        camera = entry if is_mounting(entry) else lens.to_dict()
    elif isinstance(entry, str):
        with suppress(InputError, OSError):
            lens = read_lens(path.parent / entry, (background.shape[1], background.shape[0]))
    if not camera and (lens or entry is None):
        problem = None  # The page's first task is to find the camera.
    fresh = Marks(fit=_first_fit(lens, room), start=camera or (lens.to_dict() if lens else None))
    draft = Draft(room=room, camera=camera, **dict(read_marks(path, entry, fresh)))
    return Opened(path, text, view, draft, background, problem, files, version)


def save_draft(opened: Opened, draft: Draft) -> str | None:
    """Write `draft` over the scene, if that is still as it was `opened` and training would take the result.

    A camera that is no plain mounting goes to a new calibration file. Returns a warning, if there is one.
    """
    path, warning = opened.path, _check_camera(draft, opened.size)
    for obstacle in draft.room.obstacles:
        obstacle_mesh(obstacle, path.parent)
    old, new = opened.view | _room_values(opened.draft.room), opened.view | _room_values(draft.room)
    with ExitStack() as on_failure:
        if draft.camera and draft.camera != opened.draft.camera:
            new["camera"] = _camera_entry(draft.camera, opened, on_failure)
        text = opened.text if new == old else _rewritten(opened.text, old, new, path)
        parse_scene(text, path)
        _write(opened, text, draft, _parsed(text, path)[1]["camera"])
        on_failure.pop_all()
    return warning


def save_marks(opened: Opened, marks: Marks) -> None:
    """Keep the work towards a camera, for a scene that cannot be saved until it has one."""
    _write(opened, opened.text, marks, opened.view.get("camera"))


def plain(model: BaseModel) -> dict[str, Any]:
    """Only the values that were given, and 2.0 as 2."""
    text = model.model_dump_json(exclude_unset=True, exclude_none=True)
    return json.loads(text, parse_float=lambda word: int(x) if (x := float(word)).is_integer() else x)


def _version(text: str, files: list[Path]) -> str:
    stamps = [(each.st_mtime_ns, each.st_size) for each in (file.stat() for file in files if file.exists())]
    return hashlib.sha256(repr((text, stamps)).encode()).hexdigest()[:16]


def _first_fit(lens: Camera | None, room: Room) -> Fit:
    """A measured camera stays until the user asks for a fit, and so does a lens that no fit could recover."""
    is_guess = room.distance_error is not None
    is_measured = (
        lens and not is_guess and (not has_pose(lens) or lens.fisheye or "lens" in as_mounting(lens))
    )
    is_on = is_guess or not (lens and has_pose(lens))
    return Fit(
        is_on=is_on, lens="keep" if is_measured else "fit", fov_deg=90, start_error=room.distance_error
    )


def _check_camera(draft: Draft, size: tuple[int, int]) -> str | None:
    """Raises for a fitted camera that does not fit. One chosen despite the points gets a warning."""
    if problem := fit_camera(draft, size).problem:
        raise InputError(problem)
    if draft.camera is None:
        raise InputError("the scene has no camera yet: mark people or floor points, or enter its mounting")
    mismatch = disagreement(build_camera(draft.camera, size), draft)
    if mismatch and draft.fit.is_on:
        raise InputError(f"{mismatch}: fit it again")
    if (draft.room.distance_error or 0) > DOUBTFUL and draft.marks:
        return "the marks leave distances uncertain: add parallel lines, or people near and far"
    return mismatch


def _parsed(text: str, path: Path) -> tuple[Room, dict[str, Any]]:
    """The room, and the camera and background as they are written."""
    document = Document(text, path)
    room = read_room(document)
    view = {key: document.data[key] for key in VIEW_KEYS if key in document.data}
    if not isinstance(view.get("background"), str):
        raise document.error(("background",), "should name a picture of the empty view")
    with suppress(ValidationError):
        view["camera"] = plain(Mounting.model_validate(view.get("camera")))
    return room, view


def _room_values(room: Room) -> dict[str, Any]:
    return {key: value for key, value in plain(room).items() if value != []}


def _camera_entry(camera: CameraValues, opened: Opened, on_failure: ExitStack) -> CameraValues | str:
    """A mounting, or the name of a new calibration file."""
    if is_mounting(camera):
        return camera
    files = (opened.path.with_name(f"calibration-{number}.yml") for number in count(1))
    file = next(file for file in files if not file.exists())
    on_failure.callback(file.unlink, missing_ok=True)
    write_calibration(file, build_camera(camera, opened.size))
    return file.name


def _rewritten(text: str, old: dict[str, Any], new: dict[str, Any], path: Path) -> str:
    """In place if that says the same as a fresh file would, which YAML's aliases can prevent."""
    whole, in_place = rewrite_whole(text, new), rewrite(text, old, new)
    with suppress(InputError):
        if _parsed(in_place, path) == _parsed(whole, path):
            return in_place
    return whole


def _write(opened: Opened, text: str, marks: Marks, camera: CameraValues | str | None) -> None:
    """Both files are written aside before either is replaced.

    A link stays a link, and the scene file keeps its permissions and its byte order mark.
    """
    path = opened.path
    with ExitStack() as files:
        if marks.points or marks.marks or opened.draft.points or marks_file(path).exists():
            files.enter_context(atomic_path(marks_file(path))).write_text(marks_text(marks, camera), "utf-8")
        if text != opened.text:
            scratch = files.enter_context(atomic_path(path.resolve()))
            scratch.write_bytes(BOM_UTF8 * path.read_bytes().startswith(BOM_UTF8) + text.encode())
            shutil.copymode(path, scratch)
        if not opened.is_current():
            raise InputError("the file changed during the save: save again")
