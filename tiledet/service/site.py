"""The site file: cameras, the floors that they share, and where their counts go. See docs/sites.md."""

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo, field_validator
from tzlocal import get_localzone

from tiledet.editor.rewrite import rewrite, rewrite_whole
from tiledet.errors import InputError
from tiledet.formats.address import SCHEMES, looks_like_address
from tiledet.formats.atomic import atomic_path
from tiledet.scene.document import Document, Place, read_document
from tiledet.scene.room import Entry, Limits, Name
from tiledet.scene.scene import scene_file
from tiledet.tracking.alignment import Alignment

MAX_CAMERAS = 256
VARIABLE = re.compile(r"\$\{(\w+)\}")
# What a message may quote of a password that was typed in the wrong place, or that YAML took for an alias.
MAYBE_SECRET = re.compile(r"(?<=[ '])[^ ']*(?::/|@)[^ ']*|(?<=alias )'.*'|(?<=tag handle )'.*'")

Seconds = Annotated[float, Field(ge=0)]


class CameraEntry(Entry):
    """One camera.

    Attributes:
        source: `get_secret_value()` is what `open_source` takes, with `fps`, `pixel_aspect` and `trust`.
        floor: the name of its floor, which is its own id unless it names one.
        alignment: from its model's coordinates to its floor's.
        time_offset: seconds added to its frames' times. A recording that began 2 s late has 2.
    """

    id: Name
    model: Path
    source: SecretStr
    scene: Path | None = None
    fps: float | None = Field(None, gt=0)
    pixel_aspect: str | None = None
    trust: Path | None = None
    floor: Name
    alignment: Alignment = Alignment()
    time_offset: float = Field(0.0, ge=-1e6, le=1e6)


class FloorEntry(Limits):
    """`hold` is the seconds that a change of seat or zone must last, if not the site's."""

    hold: Seconds | None = None


def _without_wildcards(prefix: str) -> str:
    if set(prefix) & set("+#\0") or prefix.startswith("$"):
        raise ValueError("should be a topic without + or #, and without $ at its start")
    return prefix.strip("/")


Topic = Annotated[Name, AfterValidator(_without_wildcards)]


class Mqtt(Entry):
    """A broker. The site's topics start with `prefix`, and Home Assistant's with `discovery`."""

    host: Name
    tls: bool = False
    port: int = Field(default_factory=lambda given: 8883 if given.get("tls") else 1883, ge=1, le=65535)
    username: Name | None = None
    password: SecretStr | None = None
    prefix: Topic | None = None
    discovery: Topic = "homeassistant"


def _time_zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise ValueError("should be a time zone such as Europe/Zurich") from None


class Site(Entry):
    """A site file, with its paths taken from its folder. `floors` has every floor, in the cameras' order."""

    path: Path
    name: Name
    cameras: list[CameraEntry] = Field(min_length=1, max_length=MAX_CAMERAS)
    floors: dict[Name, FloorEntry]
    hold: Seconds | None = None
    store: Path
    timezone: Annotated[ZoneInfo, BeforeValidator(_time_zone)] = Field(default_factory=get_localzone)
    mqtt: Mqtt | None = None
    password: SecretStr | None = None

    def camera(self, name: str) -> CameraEntry:
        for camera in self.cameras:
            if camera.id == name:
                return camera
        known = ", ".join(camera.id for camera in self.cameras)
        raise InputError(f"{self.path}: has no camera {name!r}, only {known}")

    def cameras_on(self, floor: str) -> list[CameraEntry]:
        return [camera for camera in self.cameras if camera.floor == floor]

    @field_validator("floors")
    @classmethod
    def _with_every_floor(cls, given: dict[str, FloorEntry], info: ValidationInfo) -> dict[str, FloorEntry]:
        return {camera.floor: FloorEntry() for camera in info.data.get("cameras", [])} | given


def is_site(path: Path) -> bool:
    """Whether a YAML file is meant as a site, and not as a scene."""
    given = Document(read_document(path), path).data if path.is_file() else None
    return isinstance(given, dict) and "cameras" in given


def load_site(path: Path | str, *, to_run: bool = True) -> Site:
    """Read a site file. A mistake raises InputError with the file and line, and never with a password.

    Unless the site is `to_run`, its models, sources and environment variables need not exist.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(_discreet(f"no such site file: {path}"))
    try:
        return _parse(Document(read_document(path), path), to_run)
    except InputError as error:
        raise InputError(f"{path}{_discreet(str(error).removeprefix(str(path)))}") from None


def save_alignment(path: Path, camera: str, alignment: Alignment, time_offset: float | None = None) -> None:
    """Write one camera's alignment, and its time offset if given. The rest of the file stays as typed."""
    site = load_site(path, to_run=False)
    index, text = site.cameras.index(site.camera(camera)), read_document(path)
    old, new = Document(text, path).data, Document(text, path).data
    new["cameras"][index]["alignment"] = {
        "turn_deg": round(alignment.turn_deg, 3),
        "shift": [round(metres, 3) for metres in alignment.shift],
        "scale": round(alignment.scale, 5),
    }
    if time_offset is not None:
        new["cameras"][index]["time_offset"] = round(float(time_offset), 3)
    changed = rewrite(text, old, new)
    others = [entry for entry in _parse(Document(changed, path), False).cameras if entry.id != camera]
    if others != [entry for entry in site.cameras if entry.id != camera]:  # They share its text by an alias.
        changed = rewrite_whole(text, new)
    with atomic_path(path.resolve()) as scratch:
        scratch.touch(path.stat().st_mode)  # It may hold passwords, so it stays as private as it was.
        scratch.write_text(changed, encoding="utf-8", newline="")


def _parse(document: Document, to_run: bool) -> Site:
    given, path = document.data, document.path
    if not isinstance(given, dict) or "camera" in given:
        raise InputError(f"{path}: is not a site file, which has the key cameras")
    if "path" in given:
        raise document.error(("path",), "unknown key")

    given = {"name": path.stem, "floors": {}, "store": f"{path.stem}.db"} | given
    cameras = given["cameras"] if isinstance(given.get("cameras"), list) else []
    entries: dict[Place, Any] = {(): given, ("mqtt",): given.get("mqtt")} | {
        ("cameras", n): c for n, c in enumerate(cameras)
    }
    for place, entry in entries.items():
        for key, text in entry.items() if isinstance(entry, dict) else ():
            if isinstance(text, str):
                entry[key] = _meaning(text, document, (*place, key), to_run)
    for camera in cameras:
        if isinstance(camera, dict):
            camera.setdefault("floor", camera.get("id"))
    site = document.validate(Site, given | {"path": path})
    _check_names(document, site)
    if to_run:
        _check_files(document, site)
    return site


def _meaning(text: str, document: Document, place: Place, to_run: bool) -> str:
    """A value with its variables filled in and its path taken from the file's folder, where it has those."""
    key, folder = place[-1], document.path.parent
    if to_run and key in ("source", "username", "password"):
        text = _expanded(text, document, place)
    if key in ("model", "scene", "trust", "store") or (key == "source" and _names_a_file(text, folder)):
        return str((folder / text).absolute())
    return text


def _expanded(text: str, document: Document, place: Place) -> str:
    """`text` with each `${NAME}` from the environment. In a URL's user or password, any character will do."""

    def value(variable: re.Match) -> str:
        if not os.environ.get(variable[1]):
            raise document.error(place, f"the environment variable {variable[1]} is not set")
        is_login = place[-1] == "source" and 0 <= text.find("://") < variable.start() < text.rfind("@")
        return quote(os.environ[variable[1]], safe="") if is_login else os.environ[variable[1]]

    return VARIABLE.sub(value, text)


def _names_a_file(source: str, folder: Path) -> bool:
    """As `open_source` decides it. The path's own `exists` may raise, and quote a password."""
    return os.path.exists(folder / source) or not (source.isdecimal() or looks_like_address(source))  # noqa: PTH110


def _check_names(document: Document, site: Site) -> None:
    ids = [camera.id for camera in site.cameras]
    for index, name in enumerate(ids):
        if name in ids[:index]:
            raise document.error(("cameras", index, "id"), f"{name!r} is used twice")
    for name in site.floors:
        if not site.cameras_on(name):
            raise document.error(("floors", name), "no camera is on this floor")


def _check_files(document: Document, site: Site) -> None:
    for index, camera in enumerate(site.cameras):
        source = camera.source.get_secret_value()
        if not camera.model.is_file():
            raise document.error(("cameras", index, "model"), f"no such file: {camera.model}")
        if camera.scene and not scene_file(camera.scene).is_file():
            raise document.error(("cameras", index, "scene"), f"no such scene: {camera.scene}")
        is_camera = source.isdecimal() or source.strip().partition("://")[0].lower() in SCHEMES
        if not is_camera and not os.path.exists(source):  # noqa: PTH110
            raise document.error(("cameras", index, "source"), "is no file or folder, and no stream's URL")


def _discreet(message: str) -> str:
    return MAYBE_SECRET.sub("...", message)
