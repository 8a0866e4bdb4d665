"""The camera as the page holds it, the one that its marks give, and how well the two agree."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tiledet.editor.mark_fit import USUAL_FOV, camera_from_marks, departures, distance_change
from tiledet.editor.marks import CameraValues, Marks
from tiledet.errors import InputError
from tiledet.scene.calibration import check_pose, has_pose
from tiledet.scene.camera import Camera
from tiledet.scene.floor_points import WORST_MISS, WrongPoint, camera_from_points, misses
from tiledet.scene.scene import Mounting

WORST_DEPARTURE = 5  # standard errors: a person a fifth too tall, or a long edge two degrees off

Size = tuple[int, int]


@dataclass(frozen=True)
class Fitted:
    """What points and marks give. There is no camera while they are too few, or if none fits.

    Attributes:
        distance_error: as `Room.distance_error`; None for measured points.
        problem: why the result must not be saved.
        wrong_point: the index of the one point to blame. The camera then fits the others.
    """

    camera: Camera | None = None
    distance_error: float | None = None
    problem: str | None = None
    wrong_point: int | None = None


def build_camera(values: CameraValues, size: Size) -> Camera:
    """From the fields of a `Camera`, or those of a `Mounting` with perhaps a `lens` for its ideal one."""
    if "matrix" in values:
        return Camera.from_dict(values).resized(size)
    mounting = Mounting.model_validate({key: value for key, value in values.items() if key != "lens"})
    if "lens" not in values:
        return mounting.camera(size)
    return build_camera(values["lens"], size).placed(**mounting.model_dump(exclude={"fov_deg", "fisheye"}))


def posed_camera(values: CameraValues | None, size: Size) -> Camera | None:
    """As `build_camera`, checked, and the same object for the same values, by which drawings are cached."""
    return _posed_camera(json.dumps(values), size) if values else None


def is_mounting(values: object) -> bool:
    """Whether this is a camera that the scene file itself can hold."""
    return isinstance(values, dict) and values.keys() <= Mounting.model_fields.keys()


def as_mounting(camera: Camera) -> CameraValues:
    """The camera as a mounting, which keeps any lens that an ideal one would not match."""
    heading, roll = _bearings(camera)
    values = {
        "position": camera.centre.round(2).tolist(),
        "heading_deg": round(heading, 1),
        "tilt_deg": round(camera.tilt_deg, 1),
        "fov_deg": round(camera.fov_deg, 1),
        "roll_deg": round(roll, 1),
        "fisheye": camera.fisheye,
    }
    ideal = Camera.ideal(camera.size, camera.fov_deg, camera.fisheye)
    if np.allclose(camera.matrix, ideal.matrix, rtol=0, atol=0.1) and not camera.distortion.any():
        return values
    return values | {"lens": _bare(camera).to_dict()}


def fit_camera(marks: Marks, size: Size) -> Fitted:
    """Four floor points overrule all other marks, since they are measured and fix the axes too."""
    text = marks.model_dump_json(include=set(Marks.model_fields))
    return _fit_camera(text, size) if marks.fit.is_on else Fitted()


def in_place_of(camera: Camera, other: Camera) -> Camera:
    """`camera`, over the foot of `other` and with its heading."""
    position, heading = (*other.centre[:2], camera.centre[2]), _bearings(other)[0]
    return camera.placed(
        position=position, heading_deg=heading, tilt_deg=camera.tilt_deg, roll_deg=camera.roll_deg
    )


def disagreement(camera: Camera, marks: Marks) -> str | None:
    """Names the point, or else the mark, that the camera misses most, if by more than careful work would."""
    errors = misses(camera, *marks.known_points)
    if len(errors) >= 4 or not marks.fit.is_on:
        if errors.max(initial=0) > WORST_MISS * max(camera.size):
            return f"the camera does not fit point {marks.known[errors.argmax()] + 1}"
    elif (is_off := stray_marks(camera, marks)).any():
        numbers = " and ".join(str(index + 1) for index in np.flatnonzero(is_off))
        return f"the camera does not fit mark {numbers}"
    return None


def stray_marks(camera: Camera, marks: Marks) -> np.ndarray:
    """Whether the camera cannot explain each mark: bool (N,)."""
    if not marks.marks:
        return np.zeros(0, bool)
    return np.abs(departures(camera, marks.marks)).max(1) > WORST_DEPARTURE


@lru_cache(maxsize=8)
def _posed_camera(text: str, size: Size) -> Camera:
    camera = build_camera(json.loads(text), size)
    check_pose(camera)
    return camera


@lru_cache(maxsize=8)  # Every drawing asks for the fit's problem.
def _fit_camera(text: str, size: Size) -> Fitted:
    marks = Marks.model_validate_json(text)
    try:
        start, lens = _start_and_lens(marks, size)
        if len(marks.known) >= 4:
            return Fitted(camera_from_points(*marks.known_points, size, lens)[0])
        has_scale = any(mark.kind == "figure" or mark.metres for mark in marks.marks)
        if not (has_scale or (marks.marks and has_pose(start))):
            return Fitted()
        optics = replace(lens, rotation=start.rotation, translation=start.translation) if lens else start
        camera, doubt = camera_from_marks(marks.marks, optics, fit_lens=lens is None)
        if marks.fit.start_error is not None:  # A few marks that agree with a good start do not spoil it.
            doubt = min(doubt, marks.fit.start_error + distance_change(start, [camera]))
        return Fitted(camera, round(float(np.fmin(doubt, 10)), 3), disagreement(camera, marks))
    except WrongPoint as error:
        index = marks.known[error.index]  # The page numbers the points that lack a place too.
        problem = WrongPoint(index, np.array(marks.points[index].pixel), error.camera)
        return Fitted(error.camera, problem=str(problem), wrong_point=index)
    except InputError as error:
        return Fitted(problem=str(error))


def _start_and_lens(marks: Marks, size: Size) -> tuple[Camera, Camera | None]:
    """Where a fit starts, and the lens that it must keep, if any."""
    start = build_camera(marks.start, size) if marks.start else Camera.ideal(size, USUAL_FOV)
    if marks.fit.lens in ("fit", "keep"):
        return start, _bare(start) if marks.fit.lens == "keep" and marks.start else None
    is_fisheye = marks.fit.lens == "fisheye"
    ideal = Mounting(position=(0, 0, 0), tilt_deg=0, fov_deg=marks.fit.fov_deg, fisheye=is_fisheye)
    return start, _bare(ideal.camera(size))


def _bearings(camera: Camera) -> tuple[float, float]:
    """Heading and roll in degrees. Straight down, the heading is that of the picture's top, with no roll."""
    overhead = camera.tilt_deg > 89.99
    x, y, _ = -camera.rotation[1] if overhead else camera.rotation[2]
    return float(np.degrees(np.arctan2(y, x))), 0.0 if overhead else camera.roll_deg


def _bare(camera: Camera) -> Camera:
    return replace(camera, rotation=np.eye(3), translation=np.zeros(3))
