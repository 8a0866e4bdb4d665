"""A camera, its empty view and the room, as `scene.yaml` gives them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import Field

from tiledet.errors import InputError
from tiledet.formats.frames import read_image
from tiledet.scene.calibration import MATRIX, camera_from_fields, check_pose, read_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.document import Document, Place, read_document
from tiledet.scene.fields import Fields
from tiledet.scene.polygons import distance_outside, inside
from tiledet.scene.room import Coordinate, Entry, MeshFile, Room, Wall

PERSON_HEIGHT = 1.7  # metres: an average adult in shoes
VIEW_KEYS = ("camera", "background")


@dataclass(frozen=True, eq=False)
class Scene:
    """`background` is (H, W, 3) uint8 RGB, of the camera's size. Mesh files are relative to `folder`."""

    camera: Camera
    background: np.ndarray
    room: Room = field(default_factory=Room)
    folder: Path | None = None


class Mounting(Entry):
    """A camera written into the scene file: the arguments of `Camera.mounted`."""

    position: tuple[Coordinate, Coordinate, Coordinate]
    heading_deg: float = 90.0
    tilt_deg: float = Field(ge=-90, le=90)
    fov_deg: float = Field(ge=1, lt=360)
    roll_deg: float = 0.0
    fisheye: bool = False

    def camera(self, size: tuple[int, int]) -> Camera:
        if self.fov_deg > 170 and not self.fisheye:
            raise InputError(f"a field of view of {self.fov_deg:g} degrees needs `fisheye: true`")
        return Camera.mounted(size=size, **self.model_dump())


def scene_file(path: Path | str) -> Path:
    """The scene file that `path`, a file or its folder, stands for."""
    return Path(path) / "scene.yaml" if Path(path).is_dir() else Path(path)


def load_scene(path: Path | str) -> Scene:
    """Read a `scene.yaml` or its folder. A mistake raises InputError with the file and line."""
    file = scene_file(path)
    return parse_scene(scene_text(file), file)


def scene_text(file: Path) -> str:
    if not file.exists():
        raise InputError(f"{file}: no such scene; `tiledet init` makes one")
    return read_document(file)


def parse_scene(text: str, path: Path) -> Scene:
    """The scene that the file `path` would hold if it had this text."""
    document = Document(text, path)
    room = read_room(document)
    background = read_image(_named_file(document, ("background",), document.data.get("background")))
    camera = _camera(document, (background.shape[1], background.shape[0]))
    _check_names(document, room)
    _check_places(document, room)
    if not sees_floor(camera, room):
        place = "floor" if room.floor else "camera"
        raise document.error((place,), "the camera sees none of this floor; check the units and the axes")
    return Scene(camera, background, room, path.parent)


def read_room(document: Document) -> Room:
    """All of a scene file but its `VIEW_KEYS`."""
    if not isinstance(document.data, dict):
        raise InputError(f"{document.path}: is not a scene file, which has the keys camera and background")
    values = {key: value for key, value in document.data.items() if key not in VIEW_KEYS}
    return document.validate(Room, values)


def _named_file(document: Document, place: Place, name: object) -> Path:
    if not isinstance(name, str):
        raise document.error(place, "is missing" if name is None else "should be a file's name")
    path = document.path.parent / name
    if not path.is_file():
        raise document.error(place, f"no such file: {path}")
    return path


def _camera(document: Document, size: tuple[int, int]) -> Camera:
    entry = document.data.get("camera")
    if entry is None:
        raise document.error(("camera",), "is missing; `tiledet edit` fits one to points on the floor")
    if not isinstance(entry, dict):
        return read_calibration(_named_file(document, ("camera",), entry), size)
    mounting = None if Fields(entry).find(*MATRIX) else document.validate(Mounting, entry, ("camera",))
    try:
        camera = mounting.camera(size) if mounting else camera_from_fields(Fields(entry), size)
        check_pose(camera)
    except InputError as error:
        raise document.error(("camera",), str(error)) from None
    return camera


def _check_names(document: Document, room: Room) -> None:
    """Furniture shares one set of ids; zones and lines each have their own."""
    for keys in (("tables", "seats", "benches", "obstacles"), ("zones",), ("lines",)):
        taken: set[str] = set()
        for key in keys:
            for index, entry in enumerate(getattr(room, key)):
                for name in [entry.id, *(seat.id for seat in getattr(entry, "seats", []))]:
                    if name in taken:
                        raise document.error((key, index, "id"), f"{name!r} is used twice")
                    taken.add(name)


def _check_places(document: Document, room: Room) -> None:
    seats = [(("seats", index), seat) for index, seat in enumerate(room.seats)]
    seats += [(("benches", index), seat) for index, bench in enumerate(room.benches) for seat in bench.seats]
    for place, seat in seats:
        # A seat against the wall may straddle the outline of the floor that people walk on.
        if room.floor and (gap := distance_outside(room.floor, seat.position)) > 0.25:
            raise document.error(place, f"seat {seat.id!r} is {gap:.2f} m outside the floor")
    for index, line in enumerate(room.lines):
        if line.start == line.end:
            raise document.error(("lines", index), "starts where it ends")
        if line.left == line.right:
            raise document.error(("lines", index), f"both of its sides are named {line.left!r}")
    for index, obstacle in enumerate(room.obstacles):
        if isinstance(obstacle, Wall) and obstacle.start == obstacle.end:
            raise document.error(("obstacles", index), "starts where it ends")
        if isinstance(obstacle, MeshFile):
            _named_file(document, ("obstacles", index, "file"), obstacle.file)


def sees_floor(camera: Camera, room: Room) -> bool:
    """Whether any of the floor, or a person at one of its corners, is in the picture."""
    seen = camera.floor_in_view()
    if room.floor is None:
        return len(seen) > 0
    people = [(x, y, z) for x, y in room.floor for z in (0, PERSON_HEIGHT / 2, PERSON_HEIGHT)]
    return bool(inside(room.floor, seen).any() or camera.sees(people).any())
