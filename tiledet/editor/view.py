"""Everything that the page shows of a draft."""

from typing import Any

import numpy as np
from pydantic import Field

from tiledet.editor.cameras import as_mounting, fit_camera, posed_camera, stray_marks
from tiledet.editor.draft import Draft, Opened
from tiledet.editor.ground import height_over
from tiledet.editor.mark_fit import head_last
from tiledet.editor.marks import FloorPoint, Mark
from tiledet.editor.messages import for_page
from tiledet.editor.wireframes import draw_dots, draw_person, draw_room, draw_sketch, finite
from tiledet.scene.camera import Camera
from tiledet.scene.floor_points import WORST_MISS
from tiledet.scene.room import Entry, FurnitureSize, Point
from tiledet.scene.scene import PERSON_HEIGHT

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


def draw_view(asked: View, opened: Opened) -> Json:
    """Raises for a value that no scene can have. What can be mended later is listed under `problems`."""
    draft = asked.draft
    camera, fitted = posed_camera(draft.camera, opened.size), fit_camera(draft, opened.size)
    items = draw_room(draft.room, camera, opened.path.parent, opened.version)
    problems = [fitted.problem, *(item.get("problem") for item in items["obstacles"])]
    items["obstacles"] = [item | {"problem": "problem" in item} for item in items["obstacles"]]
    # Points that are about to give the camera new axes cannot be judged in its old ones.
    is_judged = len(draft.known) >= 4 or not draft.fit.is_on
    points = [_point(point, camera) if camera and is_judged else None for point in draft.points]
    if fitted.problem:  # Under a fit that fails, a point's error says nothing of the point.
        points = [
            each and each | {"is_off": index == fitted.wrong_point} for index, each in enumerate(points)
        ]
    strays = stray_marks(camera, draft).tolist() if camera else []
    return {
        "items": items
        | {"person": [draw_person(each.position, each.height, camera) for each in asked.person]},
        "sketch": draw_sketch(asked.sketch, camera),
        "walked": draw_dots(tuple(draft.room.walked), camera),
        "handles": [camera and finite(camera.project(handle)) for handle in asked.handles],
        "points": points,
        "marks": [
            camera and _mark(mark, camera) | {"is_off": strays[i]} for i, mark in enumerate(draft.marks)
        ],
        "camera": camera and as_mounting(camera),
        "problems": [for_page(problem, opened.path) for problem in problems if problem],
    }


def _point(point: FloorPoint, camera: Camera) -> Json | None:
    """Where the camera puts a floor point, and how many pixels that is from the click."""
    if None in point.floor:
        return None
    shown = camera.project(np.array([*point.floor, 0]))
    error = np.linalg.norm(shown - point.pixel)
    return {
        "shown": finite(shown),
        "error": finite(error),
        "is_off": not error <= WORST_MISS * max(camera.size),
    }


def _mark(mark: Mark, camera: Camera) -> Json:
    """The `metres` that the camera makes of a mark, and for a person the `figure` that it expects there."""
    [ends] = head_last(camera, [mark])
    near, far = camera.to_floor(ends)
    if mark.kind == "length":
        return {"metres": finite(np.linalg.norm(far - near))}
    if mark.kind != "figure" or not np.isfinite(near).all():
        return {}
    figure = draw_person(tuple(near), mark.metres or PERSON_HEIGHT, camera)
    return {"metres": finite(height_over(camera, ends[1], near)), "figure": figure["picture"]["edges"]}
