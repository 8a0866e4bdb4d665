"""A camera from pixels whose places on the floor are known."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel
from scipy.optimize import least_squares

from tiledet.errors import InputError
from tiledet.formats.records import Number, read_table
from tiledet.scene.calibration import check_pose
from tiledet.scene.camera import Camera

MAX_POINTS = 500
CLICK_ERROR = 0.001  # of the image's longer side


class _Point(BaseModel):
    u: Number
    v: Number
    x: Number
    y: Number


COLUMNS = list(_Point.model_fields)


def camera_from_points(
    pixels: ArrayLike, floor: ArrayLike, size: tuple[int, int], intrinsics: Camera | None = None
) -> tuple[Camera, np.ndarray]:
    """Fit a camera to pixels (N, 2) of floor points (N, 2) in metres. Also gives errors (N,) in pixels.

    `intrinsics` gives the lens, and its pose is ignored. Without it, a pinhole's focal length is fitted too.
    """
    pixels, floor = np.asarray(pixels, dtype=float), np.asarray(floor, dtype=float)
    _check_spread(pixels, floor)
    middle = np.append(floor.mean(0), 0)
    points = np.pad(floor, ((0, 0), (0, 1))) - middle
    if intrinsics is None:
        lenses = [Camera.ideal(size, fov) for fov in np.geomspace(5, 150, 24)]
    else:
        lenses = [replace(intrinsics.resized(size), rotation=np.eye(3), translation=np.zeros(3))]

    def misses(camera: Camera) -> np.ndarray:
        return np.nan_to_num(camera.project(points) - pixels, nan=10.0 * max(size)).ravel()

    start = min((_posed(lens, pixels, points) for lens in lenses), key=lambda each: (misses(each) ** 2).sum())

    def varied(change: np.ndarray) -> Camera:
        """`change` is a turn (3), a shift (3) and, if it is free, the logarithm of a zoom."""
        zoom = np.exp(change[6:].sum().clip(-5, 5))
        return replace(
            start,
            matrix=start.matrix * [zoom, zoom, 1],
            rotation=cv2.Rodrigues(change[:3])[0] @ start.rotation,
            translation=start.translation + change[3:6],
        )

    fit = least_squares(
        lambda change: misses(varied(change)), np.zeros(6 if intrinsics else 7), x_scale="jac"
    )
    camera = varied(fit.x)
    if camera.centre[2] < 0:
        raise InputError("the points put the camera under the floor: Y must point 90 degrees left of X")
    if intrinsics is None:
        zoom_variance = np.linalg.inv(fit.jac.T @ fit.jac + 1e-6 * np.eye(7))[6, 6]
        if not 0 < zoom_variance < (0.15 / (CLICK_ERROR * max(size))) ** 2:
            raise InputError(
                "the points do not settle the focal length: spread them from near to far and side to side, "
                "or give the field of view, which a camera that looks straight down always needs"
            )
    camera = replace(camera, translation=camera.translation - camera.rotation @ middle)
    check_pose(camera)
    return camera, np.linalg.norm(fit.fun.reshape(-1, 2), axis=1)


def read_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (N, 2) and floor positions (N, 2) from a table with the columns u, v, x and y."""
    rows = islice(read_table(path, _Point), MAX_POINTS + 1)
    table = np.reshape([(row.u, row.v, row.x, row.y) for row in rows], (-1, 4))
    if len(table) > MAX_POINTS:
        raise InputError(f"{path}: has more than the limit of {MAX_POINTS} points")
    return table[:, :2], table[:, 2:]


def _check_spread(pixels: np.ndarray, floor: np.ndarray) -> None:
    if not 4 <= len(floor) <= MAX_POINTS:
        raise InputError(f"4 to {MAX_POINTS} floor points are needed, not {len(floor)}")
    for where, points in (("on the floor", floor), ("in the picture", pixels)):
        if not (np.abs(points) < 1e7).all():
            raise InputError(f"a point's place {where} is not a usable number")
        distinct = np.unique(points, axis=0)
        if len(distinct) < 4:
            raise InputError(f"fewer than 4 of the points are at different places {where}")
        for others in (np.delete(distinct, index, 0) for index in range(len(distinct))):
            length, breadth = np.linalg.svd(others - others.mean(0), compute_uv=False)
            if breadth <= 0.01 * length + 1e-6:
                raise InputError(f"the points, or all but one, lie in a line {where}; spread them out")


def _posed(lens: Camera, pixels: np.ndarray, points: np.ndarray) -> Camera:
    """A first pose, from the homography between the floor and rays, which suits a fisheye too."""
    rays = lens.rays(pixels)
    if np.isnan(rays).any():
        raise InputError("a point lies outside the part of the picture that the lens's calibration covers")
    spread = points[:, :2].std()
    plane = points / spread + [0, 0, 1]
    # Each point gives ray x (H @ plane) = 0.
    equations = np.einsum("nij,nk->nijk", np.cross(rays[:, None], np.eye(3)), plane).reshape(-1, 9)
    homography = np.linalg.svd(equations, full_matrices=False)[2][-1].reshape(3, 3)
    homography *= np.sign((rays * (plane @ homography.T)).sum())
    left, scales, right = np.linalg.svd(homography[:, :2], full_matrices=False)
    x_axis, y_axis = (left @ right).T
    rotation = np.column_stack([x_axis, y_axis, np.cross(x_axis, y_axis)])
    return replace(lens, rotation=rotation, translation=homography[:, 2] * spread / scales.mean())
