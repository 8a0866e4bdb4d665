"""What the user marked on the picture to find the camera, and the file that keeps it for next time."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from tiledet.editor.messages import in_words
from tiledet.errors import InputError
from tiledet.scene.document import read_document
from tiledet.scene.floor_points import MAX_POINTS, read_points
from tiledet.scene.room import Coordinate, Entry, Name, Point

MAX_MARKS = 200

CameraValues = dict[str, Any]  # see `cameras.build_camera`


class FloorPoint(Entry):
    """A clicked pixel and, as far as the user has given it, its place in metres."""

    pixel: Point
    floor: tuple[Coordinate | None, Coordinate | None] = (None, None)


class Mark(Entry):
    """A stroke on the picture between two pixels, in either order.

    Attributes:
        kind: a person from head to feet, an upright edge, a line on the floor that is parallel to the
            others of its `group`, or a known length on the floor.
        metres: the person's height, or the length.
        frame: the picture that shows the person.
    """

    kind: Literal["figure", "upright", "parallel", "length"]
    ends: tuple[Point, Point]
    metres: Annotated[float, Field(ge=0.1, le=1000)] | None = None
    group: Name | None = None
    frame: Name | None = None


class Fit(Entry):
    """The lens is fitted too, kept from the start, or an ideal one of `fov_deg`.

    While it `is_on`, every change to the points and marks fits the camera again.
    `start_error` is the `distance_error` of the camera that it starts from.
    """

    is_on: bool
    lens: Literal["fit", "keep", "pinhole", "fisheye"]
    fov_deg: float = Field(ge=1, lt=360)
    start_error: float | None = Field(default=None, ge=0)


class Marks(Entry):
    """`start` is the camera, or the bare lens, that the scene had before any fit. So no fit loses it."""

    points: tuple[FloorPoint, ...] = Field(default=(), max_length=MAX_POINTS)
    marks: tuple[Mark, ...] = Field(default=(), max_length=MAX_MARKS)
    fit: Fit = Fit(is_on=False, lens="fit", fov_deg=90)
    start: CameraValues | None = None

    @property
    def known(self) -> list[int]:
        """The indices of the points that have both X and Y."""
        return [index for index, point in enumerate(self.points) if None not in point.floor]

    @property
    def known_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Their pixels (N, 2) and places (N, 2)."""
        table = np.reshape([(*self.points[i].pixel, *self.points[i].floor) for i in self.known], (-1, 4))
        return table[:, :2], table[:, 2:]


class MarksFile(Marks):
    """`camera` is the scene's entry when this was written. `fit` and `start` hold only while it still is."""

    camera: str | CameraValues | None = None


def marks_file(scene: Path) -> Path:
    return scene.with_name(f"{scene.stem}.marks.json")


def read_marks(scene: Path, camera: object, fresh: Marks) -> Marks:
    """The marks of a scene whose camera entry is `camera`. `fresh` has the values that no file gives."""
    file = marks_file(scene)
    if not file.exists():
        points = _released_points(scene.parent / camera) if isinstance(camera, str) else ()
        fit = fresh.fit.model_copy(update={"is_on": fresh.fit.is_on or bool(points)})
        return Marks(points=points, fit=fit, start=fresh.start)
    try:
        kept = MarksFile.model_validate_json(read_document(file))
    except ValidationError as error:
        raise InputError(f"{file}: is damaged, so mend or delete it: {in_words(error)}") from None
    settings = kept if kept.camera == camera else fresh
    return Marks(points=kept.points, marks=kept.marks, fit=settings.fit, start=settings.start)


def marks_text(marks: Marks, camera: str | CameraValues | None) -> str:
    values = {name: getattr(marks, name) for name in Marks.model_fields}
    return MarksFile(**values, camera=camera).model_dump_json(indent=1, exclude_none=True) + "\n"


def _released_points(calibration: Path) -> tuple[FloorPoint, ...]:
    """Release 0.2 kept a fit's points in a table beside its calibration."""
    with suppress(InputError, OSError):
        pairs = np.stack(read_points(calibration.with_name(f"{calibration.stem}-points.csv")), 1).tolist()
        return tuple(FloorPoint(pixel=pixel, floor=floor) for pixel, floor in pairs)
    return ()
