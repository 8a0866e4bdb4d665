"""A camera from pixels whose places on the floor are known."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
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
# As shares of the image's longer side: a careful click, points that agree, and a point that is wrong.
CLICK_ERROR, CLOSE_MISS, WORST_MISS = 0.001, 0.015, 0.03
CLEARLY = 3  # how many times better the others must fit for one point to take the blame
SLIP_WEIGHT = 0.25  # low, as the point left out is extrapolated
SLOPPY = 0.25  # metres: a point that is off by less was measured roughly, and not mistyped
MAX_SUSPECTS = 8


class _Point(BaseModel):
    u: Number
    v: Number
    x: Number
    y: Number


COLUMNS = list(_Point.model_fields)


class WrongPoint(InputError):
    """All points but the one at `index` agree on `camera`."""

    def __init__(self, index: int, pixel: np.ndarray, camera: Camera) -> None:
        place = camera.to_floor(pixel)
        hint = ", which put it near ({:.2f}, {:.2f}) m".format(*place) if np.isfinite(place).all() else ""
        super().__init__(f"point {index + 1} disagrees with the others{hint}; correct it or leave it out")
        self.index, self.camera = index, camera


def camera_from_points(
    pixels: ArrayLike, floor: ArrayLike, size: tuple[int, int], intrinsics: Camera | None = None
) -> tuple[Camera, np.ndarray]:
    """Fit a camera to pixels (N, 2) of floor points (N, 2) in metres. Also gives errors (N,) in pixels.

    `intrinsics` gives the lens, and its pose is ignored. Without it, a pinhole's focal length is fitted too.
    Raises InputError if no camera fits, which is a WrongPoint if one point is to blame.
    """
    pixels, floor = np.asarray(pixels, dtype=float), np.asarray(floor, dtype=float)
    _check_numbers(pixels, floor)
    try:
        camera = _fit(pixels, floor, size, intrinsics)
    except InputError:
        _blame_one(pixels, floor, size, intrinsics)
        raise
    errors = misses(camera, pixels, floor)
    if errors.max() > CLICK_ERROR * max(size):
        _blame_one(pixels, floor, size, intrinsics, float(np.linalg.norm(errors)))
    if errors.max() > WORST_MISS * max(size):
        causes = (
            "a fifth point would show which is wrong" if len(floor) == 4 else "more than one may be wrong"
        )
        raise InputError(
            f"no camera fits these points, and the best misses by {errors.max():.0f} px: {causes}, "
            "or the lens bends straight lines and needs its calibration"
        )
    return camera, errors


def misses(camera: Camera, pixels: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(N,) how far from its pixel the camera puts each floor point; infinite if it cannot see the point."""
    distances = np.linalg.norm(camera.project(np.pad(floor, ((0, 0), (0, 1)))) - pixels, axis=1)
    return np.where(np.isnan(distances), np.inf, distances)


def read_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (N, 2) and floor positions (N, 2) from a table with the columns u, v, x and y."""
    rows = islice(read_table(path, _Point), MAX_POINTS + 1)
    table = np.reshape([(row.u, row.v, row.x, row.y) for row in rows], (-1, 4))
    if len(table) > MAX_POINTS:
        raise InputError(f"{path}: has more than the limit of {MAX_POINTS} points")
    return table[:, :2], table[:, 2:]


def _blame_one(
    pixels: np.ndarray,
    floor: np.ndarray,
    size: tuple[int, int],
    intrinsics: Camera | None,
    misfit_of_all: float = np.inf,
) -> None:
    """Raise WrongPoint if the others agree far better without one point, and their camera misses it.

    A fit to all spreads one mistake over every point, and often least over the wrong one.
    """
    if len(floor) < 5:
        return
    close, worst = CLOSE_MISS * max(size), WORST_MISS * max(size)
    trials = []
    for index in _suspects(pixels, floor):
        others = np.arange(len(floor)) != index
        with suppress(InputError):
            camera = _fit(pixels[others], floor[others], size, intrinsics)
            errors = misses(camera, pixels, floor)
            # Four points fit almost any camera. But a slip leaves one of X and Y right, or swaps the two.
            mended = [*np.where(np.eye(2), camera.to_floor(pixels[index]), floor[index]), floor[index, ::-1]]
            slip = min(misses(camera, pixels[index], np.array(mended)).min(), worst)
            is_checked = len(floor) > 5 or slip < worst
            if errors[others].max() < (close if is_checked else CLICK_ERROR * max(size)):
                trials.append((np.linalg.norm(errors[others]) + SLIP_WEIGHT * slip, index, camera, errors))
    if not trials:
        return
    misfit, index, camera, errors = min(trials, key=lambda trial: trial[0])
    agree = np.linalg.norm(np.delete(errors, index)) < misfit_of_all / CLEARLY
    is_sloppy = np.linalg.norm(camera.to_floor(pixels[index]) - floor[index]) < SLOPPY
    # The better the others agree, the smaller the mistake that shows against them.
    if agree and not is_sloppy and errors[index] > np.clip(CLEARLY**2 * misfit, close, worst):
        raise WrongPoint(index, pixels[index], camera)


def _suspects(pixels: np.ndarray, floor: np.ndarray) -> list[int]:
    """All of a few points, and of many those that a robust homography misses most."""
    if len(floor) <= MAX_SUSPECTS:
        return list(range(len(floor)))
    places = floor - np.median(floor, 0)
    homography, _ = cv2.findHomography(places, pixels, cv2.LMEDS)
    if homography is None:
        return []
    errors = np.linalg.norm(cv2.perspectiveTransform(places[None], homography)[0] - pixels, axis=1)
    return np.argsort(-errors)[:MAX_SUSPECTS].tolist()


def _fit(pixels: np.ndarray, floor: np.ndarray, size: tuple[int, int], intrinsics: Camera | None) -> Camera:
    """The camera of least squared error, however large that is."""
    _check_spread(pixels, floor)
    middle = np.append(floor.mean(0), 0)
    points = np.pad(floor, ((0, 0), (0, 1))) - middle
    if intrinsics is None:
        lenses = _pinholes(size)
    else:
        lenses = [replace(intrinsics.resized(size), rotation=np.eye(3), translation=np.zeros(3))]

    def offsets(lens: Camera, rotation: np.ndarray, translation: np.ndarray, zoom: float = 1) -> np.ndarray:
        # The points move and the lens stays, since a new Camera would tabulate its distortion anew.
        axis = lens.matrix[:2, 2]
        shown = axis + zoom * (lens.project(points @ rotation.T + translation) - axis)
        return np.nan_to_num(shown - pixels, nan=10.0 * max(size)).ravel()

    starts = [(lens, *_first_pose(lens, pixels, points)) for lens in lenses]
    lens, *start = min(starts, key=lambda each: (offsets(*each) ** 2).sum())

    def varied(change: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """`change` is a turn (3), a shift (3) and, if it is free, the logarithm of a zoom."""
        zoom = np.exp(change[6:].sum().clip(-5, 5))
        return cv2.Rodrigues(change[:3])[0] @ start[0], start[1] + change[3:6], zoom

    fit = least_squares(
        lambda change: offsets(lens, *varied(change)),
        np.zeros(6 if intrinsics else 7),
        x_scale="jac",
        max_nfev=100,
    )
    rotation, translation, zoom = varied(fit.x)
    camera = replace(lens, matrix=lens.matrix * [zoom, zoom, 1], rotation=rotation, translation=translation)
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
    return camera


def _check_numbers(pixels: np.ndarray, floor: np.ndarray) -> None:
    if not 4 <= len(floor) <= MAX_POINTS:
        raise InputError(f"4 to {MAX_POINTS} floor points are needed, not {len(floor)}")
    for where, points in (("on the floor", floor), ("in the picture", pixels)):
        if not (np.abs(points) < 1e7).all():
            raise InputError(f"a point's place {where} is not a usable number")


def _check_spread(pixels: np.ndarray, floor: np.ndarray) -> None:
    for where, points in (("on the floor", floor), ("in the picture", pixels)):
        distinct = np.unique(points, axis=0)
        if len(distinct) < 4:
            raise InputError(f"fewer than 4 of the points are at different places {where}")
        for others in (np.delete(distinct, index, 0) for index in range(len(distinct))):
            length, breadth = np.linalg.svd(others - others.mean(0), compute_uv=False)
            if breadth <= 0.01 * length + 1e-6:
                raise InputError(f"the points, or all but one, lie in a line {where}; spread them out")


@lru_cache(maxsize=1)
def _pinholes(size: tuple[int, int]) -> list[Camera]:
    return [Camera.ideal(size, fov) for fov in np.geomspace(5, 150, 24)]


def _first_pose(lens: Camera, pixels: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotation and translation, from the homography between the floor and rays, which suits a fisheye too."""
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
    return rotation, homography[:, 2] * spread / scales.mean()
