"""Calibration files: OpenCV's, ROS camera_info, Tsai XML, Oxford Town Centre's and projection matrices."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import has_same_aspect
from tiledet.scene.camera import Camera
from tiledet.scene.fields import Fields, read_fields
from tiledet.scene.tsai import tsai_camera

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
LOWEST, HIGHEST = 0.1, 150.0  # metres above the floor

MATRIX = ("camera_matrix", "K", "mtx", "intrinsic_matrix", "intrinsics", "intrinsic", "matrix")
DISTORTION = (
    "distortion_coefficients",
    "dist_coeffs",
    "dist_coeff",
    "distortion_coeffs",
    "distortion",
    "dist",
    "D",
)
ROTATION = ("rvec", "rotation_vector", "rotation_matrix", "rotation", "rmat", "R")
TRANSLATION = ("tvec", "translation_vector", "translation", "T")
POSE = ("extrinsic_matrix", "extrinsics", "extrinsic", "world_to_camera", "RT")
PROJECTION = ("projection_matrix", "projection", "P")
FISHEYE_BY_MODEL = dict.fromkeys(["fisheye", "equidistant", "kannala_brandt", "opencv_fisheye"], True)
FISHEYE_BY_MODEL |= dict.fromkeys(["plumb_bob", "rational_polynomial", "pinhole", "radtan", "opencv"], False)

Size = tuple[int, int]


def read_calibration(path: Path | str, size: Size | None = None, units: str | None = None) -> Camera:
    """As `read_lens`, for a file that must also say where the camera is."""
    camera = read_lens(path, size, units)
    if not has_pose(camera):
        raise InputError(
            f"{path}: gives the lens but no pose (rvec and tvec); "
            "`tiledet init SOURCE --calibration FILE` finds one, from walkers or --points"
        )
    return camera


def read_lens(path: Path | str, size: Size | None = None, units: str | None = None) -> Camera:
    """The camera in a file, with or without a pose, for images of `size` (width, height).

    `units` is that of the file's world, if it is not the format's own.
    """
    fields = read_fields(Path(path))
    try:
        return camera_from_fields(fields, size, units)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def camera_from_fields(fields: Fields, size: Size | None = None, units: str | None = None) -> Camera:
    own_size = _own_size(fields)
    made_for = own_size or size
    if made_for is None:
        raise InputError("image_width and image_height are missing")
    is_tsai = fields.find("kappa1") is not None
    if is_tsai:
        camera = tsai_camera(fields, made_for)
    elif fields.find("FocalLengthX"):
        camera = _town_centre_camera(fields, made_for)
    elif fields.find(*MATRIX, "fx"):
        camera = _opencv_camera(fields, made_for)
    elif fields.find(*PROJECTION):
        camera = _decomposed(fields.numbers(*PROJECTION, counts=(12,)).reshape(3, 4), made_for)
    else:
        raise InputError("is not a calibration: it has no camera_matrix, kappa1, FocalLengthX or 3x4 matrix")
    _check_lens(camera, size_is_stated=own_size is not None)
    units = units or fields.word("units") or ("mm" if is_tsai else "m")
    if units not in METRES:
        raise InputError(f"units: should be one of {', '.join(METRES)}, not {units!r}")
    camera = replace(camera, translation=camera.translation * METRES[units])
    if has_pose(camera):
        check_pose(camera)
    return _rescaled(camera, size or made_for)


def write_calibration(path: Path, camera: Camera) -> None:
    """Save as OpenCV YAML."""
    file = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    file.write("image_width", camera.size[0])
    file.write("image_height", camera.size[1])
    file.write("camera_matrix", camera.matrix)
    file.write("distortion_model", "fisheye" if camera.fisheye else "pinhole")
    file.write("distortion_coefficients", camera.distortion[None])
    file.write("rotation_matrix", camera.rotation)
    file.write("tvec", camera.translation[:, None])
    with atomic_path(path) as scratch:
        scratch.write_text(file.releaseAndGetString(), encoding="utf-8")


def has_pose(camera: Camera) -> bool:
    return bool(camera.translation.any())


def check_pose(camera: Camera) -> None:
    """Refuse a camera at a height that means wrong axes or units."""
    height = camera.centre[2]
    if height <= -LOWEST:
        raise InputError(
            f"the camera would be {-height:.4g} m under the floor; "
            "Z must point up, and the pose must take the world to the camera"
        )
    if height < LOWEST:
        raise InputError("the camera would be on the floor, which must be the plane z = 0, with Z up")
    if height > HIGHEST:
        unit, name = ("mm", "millimetres") if height > 1500 else ("cm", "centimetres")
        raise InputError(
            f"the camera would be {height:,.0f} m above the floor, so these look like {name} taken for "
            f"metres; `tiledet init --units {unit}` converts them"
        )


def _own_size(fields: Fields) -> Size | None:
    if name := fields.find("image_size", "img_size", "resolution", "size", "DIM"):
        width, height = fields.numbers(name, counts=(2,))
    elif fields.find("image_width", "img_width", "width"):
        width = fields.number("image_width", "img_width", "width")
        height = fields.number("image_height", "img_height", "height")
    else:
        return None
    if min(width, height) < 1:
        raise InputError(f"an image cannot be {width:g}x{height:g}")
    return int(width), int(height)


def _opencv_camera(fields: Fields, size: Size) -> Camera:
    if fields.find(*MATRIX):
        matrix = fields.numbers(*MATRIX, counts=(9,))
    else:
        fx, fy, cx, cy = (fields.number(name) for name in ("fx", "fy", "cx", "cy"))
        matrix = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
    distortion, fisheye = _distortion(fields)
    camera = Camera(size=size, matrix=matrix, distortion=distortion, fisheye=fisheye)
    if fields.find(*POSE):
        pose = fields.numbers(*POSE, counts=(12, 16)).reshape(-1, 4)
        return replace(camera, rotation=_rotation(pose[:3, :3].ravel()), translation=pose[:3, 3])
    # ROS's R and P rectify a stereo pair, and say nothing of the world.
    if fields.find(*TRANSLATION, *ROTATION[:-1]):
        rotation = _rotation(fields.numbers(*ROTATION, counts=(3, 9)))
        return replace(camera, rotation=rotation, translation=fields.numbers(*TRANSLATION, counts=(3,)))
    return camera


def _distortion(fields: Fields) -> tuple[np.ndarray, bool]:
    """The coefficients, and whether they are a fisheye's."""
    model = fields.word("distortion_model", "camera_model")
    if flag := fields.word("fisheye", "fisheye_model"):
        model = "pinhole" if flag in ("0", "false", "no") else "fisheye"
    if model and model not in FISHEYE_BY_MODEL:
        raise InputError(f"the lens model {model!r} is not one of {', '.join(FISHEYE_BY_MODEL)}")
    fisheye = FISHEYE_BY_MODEL.get(model, False)
    if fields.find(*DISTORTION):
        values = fields.numbers(*DISTORTION, counts=(0, 4) if fisheye else (0, 4, 5, 8, 12, 14))
    else:
        names = "k1 k2 k3 k4" if fisheye else "k1 k2 p1 p2 k3 k4 k5 k6"
        values = np.array([fields.number(name, default=0) for name in names.split()])
    if not model and len(values) == 4 and values.any():
        raise InputError("4 distortion coefficients fit two lenses; add distortion_model: fisheye or pinhole")
    if values[12:].any():
        raise InputError("a tilted sensor (distortion coefficients 13 and 14) is not supported")
    return values[:12] if values.size else np.zeros(4), fisheye


def _rotation(values: np.ndarray) -> np.ndarray:
    if values.size == 3:
        return cv2.Rodrigues(values)[0]
    left, scales, right = np.linalg.svd(values.reshape(3, 3))
    if np.abs(scales - 1).max() > 0.02 or np.linalg.det(left @ right) < 0:
        raise InputError("the rotation matrix is not a rotation: it stretches or mirrors")
    return left @ right  # Undoes the rounding of printed digits.


def _town_centre_camera(fields: Fields, size: Size) -> Camera:
    def each(prefix: str, suffixes: str, default: float | None = None) -> np.ndarray:
        return np.array([fields.number(prefix + suffix, default=default) for suffix in suffixes.split()])

    (fx, fy), (cx, cy) = each("FocalLength", "X Y"), each("PrincipalPoint", "X Y")
    axis, w = each("Rotation", "X Y Z"), fields.number("RotationW")
    sine = np.linalg.norm(axis)
    if abs(np.hypot(sine, w) - 1) > 0.01:
        raise InputError("RotationX, Y, Z and W are not a unit quaternion")
    return Camera(
        size=size,
        matrix=np.array([fx, fields.number("Skew", default=0), cx, 0, fy, cy, 0, 0, 1]),
        distortion=each("Distortion", "K1 K2 P1 P2", default=0),
        rotation=_rotation(axis * 2 * np.arctan2(sine, w) / max(sine, 1e-12)),
        translation=each("Translation", "X Y Z"),
    )


def _decomposed(projection: np.ndarray, size: Size) -> Camera:
    """Split P = K [R | t], of any scale and sign."""
    if np.linalg.matrix_rank(projection[:, :3]) < 3:
        raise InputError("the projection matrix is singular")
    projection = projection * np.sign(np.linalg.det(projection[:, :3]))
    # An RQ decomposition is the QR decomposition of the inverse.
    orthogonal, triangular = np.linalg.qr(np.linalg.inv(projection[:, :3]))
    signs = np.sign(np.diag(triangular))
    unproject = signs[:, None] * triangular
    matrix = np.linalg.inv(unproject)
    return Camera(
        size=size,
        matrix=matrix / matrix[2, 2],
        rotation=(orthogonal * signs).T,
        translation=unproject @ projection[:, 3],
    )


def _check_lens(camera: Camera, size_is_stated: bool) -> None:
    (fx, _, cx), (below, fy, cy), last_row = camera.matrix
    if not np.allclose([below, *last_row], [0, 0, 0, 1], atol=1e-6):
        raise InputError("the camera matrix should read fx, skew, cx; 0, fy, cy; 0, 0, 1. Is it transposed?")
    if not (fx > 10 and 0.25 < fy / fx < 4):
        raise InputError(f"focal lengths of {fx:.4g} and {fy:.4g} cannot be in pixels")
    # The principal point is near the middle, which betrays a calibration made at another resolution.
    across, down = 2 * np.array([cx, cy]) / camera.size
    suspect = abs(across - 1) > (0.1 if abs(across - down) < 0.04 else 0.3) or abs(down - 1) > 0.3
    if suspect and not size_is_stated:
        raise InputError(
            "has no image size, and seems made for about {:.0f}x{:.0f}, not {}x{}; "
            "add its image_width and image_height".format(2 * cx + 1, 2 * cy + 1, *camera.size)
        )
    if np.isnan(camera.rays([cx + camera.size[0] / 8, cy])).any():
        raise InputError("the distortion coefficients fold the picture over near its middle")


def _rescaled(camera: Camera, size: Size) -> Camera:
    if not has_same_aspect(size, camera.size):
        raise InputError("is for {}x{} pictures, and {}x{} has another aspect".format(*camera.size, *size))
    return camera.resized(size)
