"""The editor's web application. The page keeps the draft and its history; this draws, fits and saves it."""

import io
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from flask import Flask, Response, request, send_file
from PIL import Image
from pydantic import Field, ValidationError

from tiledet.editor.draft import Draft, build_camera, open_draft, plain, save_draft
from tiledet.editor.ground import survey_ground
from tiledet.editor.guard import guard
from tiledet.editor.merge import Conflict, Side
from tiledet.editor.wireframes import draw_person, draw_room, draw_sketch, finite
from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.floor_points import camera_from_points
from tiledet.scene.room import Entry, FurnitureSize, Point, Room
from tiledet.scene.scene import PERSON_HEIGHT, Mounting

Json = dict[str, Any]


class Person(Entry):
    position: Point
    height: FurnitureSize = PERSON_HEIGHT


class View(Entry):
    """What to draw. `handles` are world points that the page wants in pixels."""

    draft: Draft
    person: list[Person] = Field(default_factory=list)
    sketch: list[Point] = Field(default_factory=list)
    handles: list[tuple[float, float, float]] = Field(default_factory=list)


class Pick(Entry):
    draft: Draft
    pixel: Point
    height: float = 0.0


class Fit(Entry):
    """The lens is that of the camera `lens`, or an ideal one of `fov_deg`, or else is fitted too."""

    draft: Draft
    lens: Json | None = None
    fov_deg: float | None = Field(None, ge=1, lt=360)
    fisheye: bool = False


class Save(Entry):
    base: Draft
    draft: Draft
    prefer: Side | None = None


def create_app(path: Path) -> Flask:
    """The editor of the scene file `path`. A file that cannot be opened raises InputError at once."""
    opened, saving = open_draft(path), Lock()
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 4_000_000
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app)
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(OSError, lambda error: ({"error": f"{error.filename}: {error.strerror}"}, 500))
    app.register_error_handler(ValidationError, lambda error: ({"error": _first_mistake(error)}, 400))
    app.register_error_handler(Conflict, lambda error: ({"error": "conflict", "conflict": str(error)}, 409))

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/background.jpg")
    def background() -> Response:
        file = io.BytesIO()
        Image.fromarray(opened.background).save(file, "JPEG", quality=95)
        file.seek(0)
        return send_file(file, "image/jpeg")

    @app.post("/api/open")
    def reopen() -> Json:
        nonlocal opened
        opened = open_draft(path)
        schemas = Room.model_json_schema()["$defs"] | {
            model.__name__: model.model_json_schema() for model in (Mounting, Person)
        }
        return {
            "name": str(path),
            "size": opened.size,
            "draft": plain(opened.draft),
            "lens": opened.lens and opened.lens.to_dict(),
            "problem": opened.problem,
            "fields": {name: schema["properties"] for name, schema in schemas.items()},
        }

    @app.post("/api/view")
    def view() -> Json:
        asked = View.model_validate(request.json)
        camera = asked.draft.camera_for(opened.size)
        return {
            "items": draw_room(asked.draft.room, camera, path.parent)
            | {"person": [draw_person(each.position, each.height, camera) for each in asked.person]},
            "sketch": draw_sketch(asked.sketch, camera),
            "handles": [camera and finite(camera.project(handle)) for handle in asked.handles],
            "points": [
                camera and each.floor and _miss(each.pixel, each.floor, camera) for each in asked.draft.points
            ],
            "camera": camera and _summary(camera),
        }

    @app.post("/api/ground")
    def ground() -> Json:
        camera = Draft.model_validate(request.json).camera_for(opened.size)
        return {"ground": camera and survey_ground(camera, opened.background)}

    @app.post("/api/pick")
    def pick() -> Json:
        """The (x, y) at which a pixel's ray is at a given height."""
        asked = Pick.model_validate(request.json)
        if (camera := asked.draft.camera_for(opened.size)) is None:
            return {"at": None}
        ray = camera.rays(asked.pixel)
        with np.errstate(all="ignore"):
            distance = (asked.height - camera.centre[2]) / ray[2]
        return {"at": (camera.centre + distance * ray)[:2].tolist() if 0 < distance < 1000 else None}

    @app.post("/api/fit")
    def fit() -> Json:
        asked = Fit.model_validate(request.json)
        ideal = {"position": (0, 0, 1), "tilt_deg": 0, "fov_deg": asked.fov_deg, "fisheye": asked.fisheye}
        lens = ideal if asked.fov_deg else asked.lens
        points = asked.draft.known_points
        intrinsics = build_camera(lens, opened.size) if lens else None
        return {
            "camera": camera_from_points(points[:, :2], points[:, 2:], opened.size, intrinsics)[0].to_dict()
        }

    @app.post("/api/save")
    def save() -> Json:
        asked = Save.model_validate(request.json)
        with saving:
            merged = save_draft(path, asked.base, asked.draft, asked.prefer)
            return reopen() | {"merged": merged}

    return app


def _first_mistake(error: ValidationError) -> str:
    first = error.errors()[0]
    field = next((step for step in reversed(first["loc"]) if isinstance(step, str)), "request")
    return f"{field}: {first['msg'].removeprefix('Value error, ')}"


def _miss(pixel: Point, floor: Point, camera: Camera) -> Json:
    """Where the camera puts a floor point, and how many pixels that is from the click."""
    shown = camera.project([*floor, 0])
    return {"shown": finite(shown), "error": finite(np.linalg.norm(shown - pixel))}


def _summary(camera: Camera) -> Json:
    """The nearest `Mounting`."""
    # Straight down, the heading is that of the picture's top, and stands for the roll too.
    overhead = camera.tilt_deg > 89.99
    x, y, _ = -camera.rotation[1] if overhead else camera.rotation[2]
    return {
        "position": camera.centre.round(2).tolist(),
        "heading_deg": round(np.degrees(np.arctan2(y, x)), 1),
        "tilt_deg": round(camera.tilt_deg, 1),
        "fov_deg": round(camera.fov_deg, 1),
        "roll_deg": 0 if overhead else round(camera.roll_deg, 1),
        "fisheye": camera.fisheye,
    }
