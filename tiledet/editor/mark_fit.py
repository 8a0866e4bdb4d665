"""A camera from marks on the picture alone: people, upright edges, parallel floor lines and known lengths.

People's sizes give the horizon and the scale. Upright edges give the roll and, against the horizon, the
focal length. Parallel lines meet on the horizon. A known length corrects the scale. What the marks leave
open stays as it was in the camera that the fit starts from.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist

from tiledet.editor.ground import gridded_floor
from tiledet.editor.marks import Mark
from tiledet.scene.calibration import has_pose
from tiledet.scene.camera import Camera
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.survey.cues import FAR_OFF, edge_lean, lens_of, robust

# How far a true mark departs from the ideal: as a share for sizes, in radians for directions.
SIZE_SPREAD, LEAN_SPREAD, EDGE_SPREAD, LENGTH_SPREAD = 0.04, 0.04, 0.004, 0.01
CLICK_SPREAD = 0.002  # of the picture's longer side
# How far the truth may be from the start in tilt and roll (degrees), log height, log zoom and bulge.
NEAR_START, NEAR_GUESS = np.array([6, 3, 1, 0.3, 0.3]), np.array([60, 10, 3, 0.5, 0.3])
START_WORTH = 0.03  # of a marked person: how much the start's own idea of people's size counts
NINE_IN_TEN = 1.645  # standard errors
USUAL_FOV = 70.0
REACH = 8  # camera heights: the floor on which the doubt is measured


def camera_from_marks(marks: Sequence[Mark], start: Camera, fit_lens: bool) -> tuple[Camera, float]:
    """The camera, and the share that nine in ten distances on the floor are good to.

    It stands over the origin and faces +Y, since marks say nothing of either. `start` may lack a pose.
    """
    if has_pose(start):
        prior, spread = np.array([start.tilt_deg, start.roll_deg, np.log(start.centre[2]), 0, 0]), NEAR_START
    else:
        prior, spread = np.array([25, 0, np.log(3), 0, 0]), NEAR_GUESS
    # A lens that already bends lines keeps its curve.
    count = 3 if not fit_lens else 4 if start.fisheye or start.distortion.any() else 5
    prior, spread = prior[:count], spread[:count]

    def camera(guess: np.ndarray) -> Camera:
        zoom = np.exp(guess[3:4].sum())
        distortion = lens_of(start.size, 0, guess[4]).distortion if count == 5 else start.distortion
        lens = replace(start, matrix=start.matrix * [zoom, zoom, 1], distortion=distortion)
        position = (0, 0, np.exp(guess[2]))
        return lens.placed(position=position, heading_deg=90, tilt_deg=guess[0], roll_deg=guess[1])

    evidence = [*marks, *_typical_person(start)]
    weights = np.where(np.arange(len(evidence)) < len(marks), 1, START_WORTH)[:, None]

    def misfit(guess: np.ndarray) -> np.ndarray:
        return np.append(robust(departures(camera(guess), evidence), weights), (guess - prior) / spread)

    # The start may be so wrong that the marked feet lie above its horizon.
    others = product([3, 10, 20, 35, 55, 80], np.log([1.5, 2.5, 4, 8]))
    guesses = [prior, *(np.array([tilt, prior[1], height, *prior[3:]]) for tilt, height in others)]
    bounds = np.array([[-89, -360, -2.2, -2, -1e-9], [89.9, 360, 5.02, 2, 1.2]])[:, :count]
    fits = [
        least_squares(misfit, guess.clip(*bounds), bounds=bounds, x_scale=spread, max_nfev=30, ftol=1e-4)
        for guess in sorted(guesses, key=lambda guess: (misfit(guess) ** 2).sum())[:2]
    ]
    fit = min(fits, key=lambda each: each.cost)
    # A hundredth of a standard error along each axis of the fit's covariance.
    strengths, axes = np.linalg.eigh(fit.jac.T @ fit.jac)
    neighbours = [camera(fit.x + 0.01 * step) for step in axes.T / np.sqrt(strengths)[:, None]]
    return camera(fit.x), NINE_IN_TEN * 100 * distance_change(camera(fit.x), neighbours)


def departures(camera: Camera, marks: Sequence[Mark]) -> np.ndarray:
    """(N, 2) how far each mark's size and direction are from what the camera expects, in standard errors."""
    ends = head_last(camera, marks)
    kinds = np.array([mark.kind for mark in marks])
    strokes = (ends[:, 1] - ends[:, 0]) @ [1, 1j]
    shakiness = CLICK_SPREAD * max(camera.size) / np.maximum(np.abs(strokes), 1)
    places = camera.to_floor(ends)
    metres = np.array([mark.metres or PERSON_HEIGHT for mark in marks])
    errors = np.zeros((len(marks), 2))
    with np.errstate(all="ignore"):
        heads = camera.project(np.column_stack([places[:, 0], metres]))
        ratio = strokes / ((heads - ends[:, 0]) @ [1, 1j])
        figure = np.column_stack([np.log(np.abs(ratio)), np.angle(ratio)])
        figure /= np.hypot([SIZE_SPREAD, LEAN_SPREAD], shakiness[:, None])
        length = np.log(np.linalg.norm(places[:, 1] - places[:, 0], axis=1) / metres)
    errors[kinds == "figure"] = figure[kinds == "figure"]
    is_measured = (kinds == "length") & [mark.metres is not None for mark in marks]
    errors[is_measured, 0] = (length / np.hypot(LENGTH_SPREAD, shakiness))[is_measured]
    lean = np.where(kinds == "upright", edge_lean(camera, ends), 0)
    for group in {mark.group for mark in marks if mark.kind == "parallel"}:
        members = (kinds == "parallel") & [mark.group == group for mark in marks]
        lean[members] = _splay(camera, ends[members])
    errors[:, 1] += lean / np.hypot(EDGE_SPREAD, shakiness)
    return np.nan_to_num(errors, nan=FAR_OFF, posinf=FAR_OFF, neginf=-FAR_OFF)


def head_last(camera: Camera, marks: Sequence[Mark]) -> np.ndarray:
    """(N, 2, 2) the marks' ends, with the one whose ray points higher last."""
    ends = np.reshape([mark.ends for mark in marks], (-1, 2, 2))
    rise = camera.rays(ends)[..., 2]
    return np.where((rise[:, 0] > rise[:, 1])[:, None, None], ends[:, ::-1], ends)


def distance_change(camera: Camera, neighbours: list[Camera]) -> float:
    """The median share by which distances on the near floor change, summed in squares over the neighbours."""
    pixels = camera.pixel_grid(12)
    reach = np.linalg.norm(camera.to_floor(pixels) - camera.centre[:2], axis=1)
    pixels = pixels[reach < REACH * camera.centre[2]]
    if len(pixels) < 2:
        return 1.0
    changes = [pdist(other.to_floor(pixels)) / pdist(camera.to_floor(pixels)) - 1 for other in neighbours]
    return float(np.nanmedian(np.linalg.norm(changes, axis=0)))


def _typical_person(camera: Camera) -> list[Mark]:
    """Someone amid the floor in view. What an automatic camera knows best is how large people look."""
    floor = gridded_floor(camera) if has_pose(camera) else np.empty((0, 2))
    if not len(floor):
        return []
    ends = camera.project([(*np.median(floor, 0), height) for height in (0, PERSON_HEIGHT)])
    return [Mark(kind="figure", ends=ends.tolist())] if (np.abs(ends) < 1e5).all() else []


def _splay(camera: Camera, lines: np.ndarray) -> np.ndarray:
    """The angle (L,) by which each line (L, 2, 2) misses the point of the horizon that suits all best."""
    rays = camera.rays(lines)
    # A line and the camera span a plane, which holds the line's direction in the world.
    normals = np.cross(rays[:, 0], rays[:, 1])
    if not np.isfinite(normals).all():
        return np.full(len(lines), np.nan)
    direction = np.linalg.svd(normals[:, :2])[2][-1]
    direction *= np.sign(normals[0, 0] * direction[1] - normals[0, 1] * direction[0])  # SVD's sign is free.
    return normals[:, :2] @ direction / np.maximum(np.linalg.norm(normals, axis=1), 1e-12)
