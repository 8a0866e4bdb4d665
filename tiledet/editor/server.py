"""The scene editor's server. The page keeps the draft and its history; this draws, fits and saves it."""

from pathlib import Path
from threading import Lock

from flask import Flask, Response, abort, request

from tiledet.editor.cameras import as_mounting, build_camera, fit_camera, in_place_of, posed_camera
from tiledet.editor.carry import carried
from tiledet.editor.draft import Draft, Opened, open_draft, plain, save_draft, save_marks
from tiledet.editor.ground import at_height, survey_ground
from tiledet.editor.marks import CameraValues, Marks
from tiledet.editor.messages import for_page, label
from tiledet.editor.view import Json, Person, View, draw_view
from tiledet.editor.web import editor_of, send_picture
from tiledet.editor.wireframes import finite
from tiledet.errors import InputError
from tiledet.formats.frames import read_image
from tiledet.scene.room import Entry, Point, Room
from tiledet.scene.scene import Mounting
from tiledet.survey.scene_folder import PEOPLE_FOLDER

USUAL_POSE: Json = {"position": (0, 0, 3), "heading_deg": 90, "tilt_deg": 30}


class Seen(Entry):
    camera: CameraValues


class Pick(Seen):
    pixel: Point
    height: float = 0.0


class Carry(Seen):
    old: CameraValues
    room: Room


class Save(Entry):
    """`version` is that of the file whose every edit the draft holds."""

    version: str
    draft: Draft


def create_app(path: Path) -> Flask:
    """The editor of the scene file `path`. A file that cannot be opened raises InputError at once."""
    opened, on_disk = open_draft(path), Lock()
    app = editor_of(path, "index.html")

    @app.get("/background.jpg")
    def background() -> Response:
        return send_picture(opened.background)

    @app.get("/people/<name>")
    def frame(name: str) -> Response:
        return send_picture(read_image(_frames(path).get(name) or abort(404)))

    @app.post("/api/open")
    def reopen() -> Json:
        """The scene as it is on disk, unless that is the `version` that the page has."""
        nonlocal opened
        with on_disk:
            try:
                opened = opened if opened.is_current() else open_draft(path)
            except (InputError, OSError) as error:
                raise InputError(for_page(error, path, with_line=True)) from None
        return {"file": None if request.json.get("version") == opened.version else _described(opened)}

    @app.post("/api/view")
    def view() -> Json:
        return draw_view(View.model_validate(request.json), opened)

    @app.post("/api/ground")
    def ground() -> Json:
        camera = posed_camera(Seen.model_validate(request.json).camera, opened.size)
        return {"ground": camera and survey_ground(camera, opened.background)}

    @app.post("/api/pick")
    def pick() -> Json:
        """The (x, y) at which a pixel's ray is at a given height."""
        asked = Pick.model_validate(request.json)
        return {"at": finite(at_height(build_camera(asked.camera, opened.size), asked.pixel, asked.height))}

    @app.post("/api/fit")
    def fit() -> Json:
        draft = Draft.model_validate(request.json)
        fitted = fit_camera(draft, opened.size)
        camera = fitted.camera
        if camera and draft.camera and fitted.distance_error is not None:  # Marks fix no axes.
            camera = in_place_of(camera, build_camera(draft.camera, opened.size))
        return {"camera": camera and camera.to_dict(), "distance_error": fitted.distance_error}

    @app.post("/api/mount")
    def mount() -> Json:
        """A first mounting for a scene that has no camera, with its lens if it has that."""
        lens = Marks.model_validate(request.json).start or USUAL_POSE | {"fov_deg": 80}
        return {"camera": as_mounting(build_camera(lens, opened.size).placed(**USUAL_POSE))}

    @app.post("/api/carry")
    def carry() -> Json:
        asked = Carry.model_validate(request.json)
        old, new = (build_camera(each, opened.size) for each in (asked.old, asked.camera))
        return {"room": carried(asked.room, old, new)}

    @app.post("/api/save")
    def save() -> Json:
        nonlocal opened
        asked = Save.model_validate(request.json)
        with on_disk:
            if asked.version != opened.version:
                raise InputError("the file changed during the save: save again")
            if asked.draft.camera is None and (asked.draft.points or asked.draft.marks):
                save_marks(opened, asked.draft)
                return {"only_marks": True}
            warning = save_draft(opened, asked.draft)
        return {"warning": warning}

    return app


def _frames(scene: Path) -> dict[str, Path]:
    """The pictures with people in them, by name, with frame 9 before frame 10."""
    files = sorted((scene.parent / PEOPLE_FOLDER).glob("[!.]*"), key=lambda file: (len(file.name), file))
    return {file.name: file for file in files if file.suffix.lower() in (".jpg", ".jpeg", ".png")}


def _described(opened: Opened) -> Json:
    schemas = Room.model_json_schema()["$defs"] | {
        model.__name__: model.model_json_schema() for model in (Mounting, Person)
    }
    return {
        "name": str(opened.path),
        "version": opened.version,
        "size": opened.size,
        "frames": list(_frames(opened.path)),
        "draft": plain(opened.draft),
        "problem": opened.problem and for_page(opened.problem, opened.path),
        "fields": {
            kind: {name: field | {"title": label(name)} for name, field in schema["properties"].items()}
            for kind, schema in schemas.items()
        },
    }
