"""A scene while it is edited: read even if its camera is wrong, and written back with the least change."""

import json
import shutil
from codecs import BOM_UTF8
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from tiledet.editor.merge import Side, merge
from tiledet.editor.rewrite import rewrite, rewrite_whole
from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import read_image
from tiledet.scene.calibration import check_pose, read_lens, write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.document import Document, read_document
from tiledet.scene.floor_points import COLUMNS, read_points
from tiledet.scene.room import Entry, Point, Room
from tiledet.scene.scene import VIEW_KEYS, Mounting, parse_scene, read_room, scene_text


class FloorPoint(Entry):
    """A clicked pixel and, once the user has given it, its place in metres."""

    pixel: Point
    floor: Point | None = None


class Draft(Entry):
    """`camera` holds the fields of a `Mounting`, or else those of a `Camera`."""

    room: Room
    camera: dict[str, Any] | None = None
    points: tuple[FloorPoint, ...] = ()

    def camera_for(self, size: tuple[int, int]) -> Camera | None:
        return _camera(json.dumps(self.camera), size) if self.camera else None

    @property
    def known_points(self) -> np.ndarray:
        """(N, 4): u, v, x and y."""
        return np.reshape([(*point.pixel, *point.floor) for point in self.points if point.floor], (-1, 4))


@dataclass(frozen=True, eq=False)
class Opened:
    """A scene file as it is on disk. `lens` may be known where the camera's pose is not."""

    text: str
    draft: Draft
    background: np.ndarray
    lens: Camera | None
    problem: str | None

    @property
    def size(self) -> tuple[int, int]:
        return self.background.shape[1], self.background.shape[0]


def open_draft(path: Path) -> Opened:
    """Raises only for mistakes that the page could not mend: in the file's form, or in its background."""
    text = scene_text(path)
    room, view = _parsed(text, path)
    entry, background = view.get("camera"), read_image(path.parent / view["background"])
    camera = lens = problem = None
    try:
        lens = parse_scene(text, path).camera
    except InputError as error:
        problem = str(error)
        with suppress(InputError):  # The mistake may be in the room alone.
            lens = parse_scene(json.dumps(view, ensure_ascii=False), path).camera
    if lens:
        camera = entry if _is_mounting(entry) else lens.to_dict()
    points = []
    if isinstance(entry, str):
        with suppress(InputError, OSError):
            lens = lens or read_lens(path.parent / entry, (background.shape[1], background.shape[0]))
            pairs = np.stack(read_points(_points_file(path.parent / entry)), 1).tolist()
            points = [FloorPoint(pixel=pixel, floor=floor) for pixel, floor in pairs]
    return Opened(text, Draft(room=room, camera=camera, points=tuple(points)), background, lens, problem)


def save_draft(path: Path, base: Draft, draft: Draft, prefer: Side | None = None) -> bool:
    """Make the changes from `base` to `draft` in the file as it is now, if that leaves a valid scene.

    A fitted camera goes to a new calibration file, beside one of its floor points.
    Returns whether the file had changes of its own.
    """
    opened = open_draft(path)
    room, view = _parsed(opened.text, path)
    values = merge(_values(base), _values(draft), _values(opened.draft), prefer)
    camera = json.loads(values.pop("camera"))
    old, new = view | _room_values(room), view | values
    with ExitStack() as on_failure:
        if camera != opened.draft.camera:
            new["camera"] = camera if _is_mounting(camera) else _write_fit(path.parent, draft, on_failure)
        if new != old:
            text = _rewritten(opened.text, old, new, path)
            parse_scene(text, path)
            _replace(path, opened.text, text)
        on_failure.pop_all()
    return _values(opened.draft) != _values(base)


def build_camera(values: dict[str, Any], size: tuple[int, int]) -> Camera:
    return Mounting(**values).camera(size) if _is_mounting(values) else Camera.from_dict(values)


def plain(model: BaseModel) -> dict[str, Any]:
    """Only the values that were given, and 2.0 as 2."""
    text = model.model_dump_json(exclude_unset=True, exclude_none=True)
    return json.loads(text, parse_float=lambda word: int(x) if (x := float(word)).is_integer() else x)


@lru_cache(maxsize=8)  # Wireframes are cached by the camera's identity.
def _camera(text: str, size: tuple[int, int]) -> Camera:
    camera = build_camera(json.loads(text), size)
    check_pose(camera)
    return camera


def _is_mounting(camera: object) -> bool:
    return isinstance(camera, dict) and camera.keys() <= Mounting.model_fields.keys()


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
    return {key: value for key, value in plain(room).items() if value}


def _values(draft: Draft) -> dict[str, Any]:
    # As text a camera merges whole, where half of each of two fits would be neither.
    return _room_values(draft.room) | {"camera": json.dumps(plain(draft).get("camera"), sort_keys=True)}


def _points_file(calibration: Path) -> Path:
    return calibration.with_name(f"{calibration.stem}-points.csv")


def _write_fit(folder: Path, draft: Draft, on_failure: ExitStack) -> str:
    """Returns the calibration's name, which no file had before."""
    if draft.camera is None:
        raise InputError("the scene needs a camera: fit one to floor points, or enter its mounting")
    files = (folder / f"calibration-{number}.yml" for number in count(1))
    file = next(file for file in files if not file.exists() and not _points_file(file).exists())
    for written in (file, _points_file(file)):
        on_failure.callback(written.unlink, missing_ok=True)
    write_calibration(file, Camera.from_dict(draft.camera))
    with atomic_path(_points_file(file)) as scratch:
        np.savetxt(scratch, draft.known_points, "%.10g", ",", header=",".join(COLUMNS), comments="")
    return file.name


def _rewritten(text: str, old: dict[str, Any], new: dict[str, Any], path: Path) -> str:
    """In place if that says the same as a fresh file would, which YAML's aliases can prevent."""
    whole, in_place = rewrite_whole(text, new), rewrite(text, old, new)
    with suppress(InputError):
        if _parsed(in_place, path) == _parsed(whole, path):
            return in_place
    return whole


def _replace(path: Path, before: str, text: str) -> None:
    """A link stays a link, and the file keeps its permissions and its byte order mark."""
    mark = BOM_UTF8 if path.read_bytes().startswith(BOM_UTF8) else b""
    with atomic_path(path.resolve()) as scratch:
        scratch.write_bytes(mark + text.encode())
        shutil.copymode(path, scratch)
        if read_document(path) != before:
            raise InputError(f"{path}: changed during the save; save again")
