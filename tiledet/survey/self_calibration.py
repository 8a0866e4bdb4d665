"""A camera from the people who walk through its view.

How their size changes over the picture gives the horizon and the camera's height. The focal length comes
from what else is true only under the right one: people and walls are upright, and a walker is as quick
towards the camera as across it.
"""

from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.survey.footage import shrunk, size_of
from tiledet.survey.walkers import Walkers

# How much one walker or edge departs from the ideal: as a share for size and speed, in radians for lean.
SIZE_SPREAD, SPEED_SPREAD, LEAN_SPREAD, EDGE_SPREAD = 0.05, 0.2, 0.04, 0.015
BULGE_SPREAD = 0.5
EDGES_WORTH = 6  # A building's edges share their errors, so all together count as this many.
TOE = 0.12  # metres from under the torso to a silhouette's lowest point, and as much again to its highest
MIN_WALKS, MIN_AGREEING, MAX_DOUBT = 3, 0.6, 0.12
MAX_SIGHTINGS = 1500


@dataclass(frozen=True)
class WalkerFit:
    """`walkers` are the sightings that agree with the camera, and `doubt` is the standard error of a distance
    on the floor among them, as a share, given that their mean height is right.
    """

    camera: Camera
    walkers: Walkers
    doubt: float


def camera_from_walkers(
    walkers: Walkers,
    background: np.ndarray,
    mean_height: float = PERSON_HEIGHT,
    lens: Camera | None = None,
    camera_height: float | None = None,
) -> WalkerFit:
    """Fit tilt, roll, and whichever of the lens and the height is not given.

    The camera stands over the origin and looks along +Y. Raises InputError if the walkers do not settle it.
    """
    _check_walks(walkers)
    evidence = _Evidence(walkers[np.arange(0, len(walkers), 1 + len(walkers) // MAX_SIGHTINGS)], mean_height)

    def camera(guess: np.ndarray) -> Camera:
        """From tilt, roll, log height and, if the lens is free, the arguments of `_lens`."""
        optics = lens or _lens(size_of(background), *guess[3:])
        position = (0, 0, np.exp(guess[2]))
        return optics.placed(position=position, heading_deg=90, tilt_deg=guess[0], roll_deg=guess[1])

    def misfit(guess: np.ndarray) -> np.ndarray:
        taped = [(guess[2] - np.log(camera_height)) / 0.01] if camera_height else []
        return np.concatenate([evidence.misfit(camera(guess)), taped, guess[4:] / BULGE_SPREAD])

    def refined(guess: np.ndarray) -> OptimizeResult:
        bounds = np.array([[-30, -60, -2.5, -3, 0], [100, 60, 5.1, 0.8, 1.2]])[:, : len(guess)]
        return least_squares(misfit, guess, bounds=bounds, x_scale="jac", max_nfev=30)

    heights = np.log([camera_height] if camera_height else [1, 1.6, 2.5, 3.5, 5, 8, 13, 20])
    lenses = [()] if lens else [(-1.5, 0.2), (-0.75, 0.2), (0, 0.2)]
    grid = [
        np.array([t, 0, h, *rest]) for t, h, rest in product([2, 6, 12, 20, 30, 45, 60, 80], heights, lenses)
    ]
    starts = sorted(grid, key=lambda guess: (misfit(guess) ** 2).sum())[:4]
    rough = min(map(refined, starts), key=lambda fit: fit.cost).x
    evidence.edges = _upright_edges(background, camera(rough))
    fit = refined(rough)

    found = camera(fit.x)
    size_error, lean = evidence.departures(found, walkers)
    agreeing = walkers[(np.abs(size_error) < 3 * SIZE_SPREAD) & (np.abs(lean) < 4 * LEAN_SPREAD)]
    if len(agreeing) < MIN_AGREEING * len(walkers):
        raise InputError(
            f"only {len(agreeing) / len(walkers):.0%} of what moves fits people on a level floor; "
            "there may be long shadows, stairs, or furniture that hides feet. "
            "Give --camera-height, --tilt and --fov"
        )
    _check_walks(agreeing)
    # A hundredth of a standard error along each axis of the fit's covariance.
    strengths, axes = np.linalg.eigh(fit.jac.T @ fit.jac)
    steps = 0.01 * axes.T / np.sqrt(np.maximum(strengths, 1e-2))[:, None]
    doubt = 100 * _doubt(found, [camera(fit.x + step) for step in steps], agreeing.feet)
    # Walkers who keep to one path can be explained well there by cameras that differ everywhere else.
    doubt = max(doubt, 100 * float(np.linalg.norm(steps[:, 2])))
    if not doubt <= MAX_DOUBT:
        wanted = [name for name, given in (("--fov", lens), ("--camera-height", camera_height)) if not given]
        amount = f"{doubt:.0%}" if doubt < 1 else "over 100%"
        raise InputError(
            f"the walkers leave distances uncertain by {amount}, as too few go from near to far and from "
            f"side to side. Give longer footage, or {' and '.join(wanted) or '--tilt'}"
        )
    return WalkerFit(found, agreeing, doubt)


def under_torso(camera: Camera, feet: np.ndarray, margin: float = TOE) -> np.ndarray:
    """The floor points (N, 2) of people whose silhouettes end at `feet` (N, 2)."""
    toes = camera.to_floor(feet)
    away = toes - camera.centre[:2]
    return toes + margin * away / np.linalg.norm(away, axis=1, keepdims=True)


def _check_walks(walkers: Walkers) -> None:
    if (walks := len(set(walkers.tracks))) < MIN_WALKS:
        raise InputError(
            f"a camera needs {MIN_WALKS} walks by people seen alone, upright and from head to foot, and this "
            f"has {walks}. Give more, at 5 or more frames a second, or --camera-height, --tilt and --fov"
        )


def _lens(size: tuple[int, int], log_half_width: float, bulge: float) -> Camera:
    """A lens between a pinhole (`bulge` 0) and an equidistant fisheye (1), by a Pade form of the arctangent.

    The half width is the picture's, in focal lengths.
    """
    pinhole = Camera.ideal(size, np.degrees(2 * np.arctan(np.exp(log_half_width))))
    return replace(pinhole, distortion=np.array([4 / 15, 0, 0, 0, 0, 3 / 5, 0, 0]) * bulge)


def _doubt(camera: Camera, neighbours: list[Camera], feet: np.ndarray) -> float:
    """The share by which a short step at `feet` (N, 2) changes, in its worst direction, between cameras."""
    turns = np.linspace(0, np.pi, 8, endpoint=False)
    starts = camera.to_floor(feet)[:, None]
    ends = starts + np.column_stack([np.cos(turns), np.sin(turns)]) * 0.5
    pixels = camera.project(np.pad(ends, ((0, 0), (0, 0), (0, 1))))
    changes = [
        np.linalg.norm(other.to_floor(pixels) - other.to_floor(feet)[:, None], axis=-1) / 0.5 - 1
        for other in neighbours
    ]
    return float(np.median(np.nan_to_num(np.linalg.norm(changes, axis=0), nan=1).max(1)))


class _Evidence:
    """Walkers and edges, and how far a camera is from explaining them."""

    def __init__(self, walkers: Walkers, mean_height: float) -> None:
        self.walkers, self.mean_height = walkers, mean_height
        self.edges = np.empty((0, 2, 2))
        _, track, counts = np.unique(walkers.tracks, return_inverse=True, return_counts=True)
        # Sightings of one walker repeat one another: a track counts by the body lengths that it covers.
        spans = np.array([np.ptp(walkers.feet[track == each], axis=0).max() for each in range(len(counts))])
        self.weights = np.minimum(spans[track] / walkers.lengths, 3) / counts[track]
        self.strides = _strides(walkers)

    def departures(self, camera: Camera, walkers: Walkers) -> tuple[np.ndarray, np.ndarray]:
        """Each sighting's log size and its lean (N,), against an upright person of mean height."""
        beyond = under_torso(camera, walkers.feet, 2 * TOE)
        heads = camera.project(np.column_stack([beyond, np.full(len(beyond), self.mean_height)]))
        with np.errstate(invalid="ignore"):
            ratio = ((walkers.heads - walkers.feet) @ [1, 1j]) / ((heads - walkers.feet) @ [1, 1j])
        return np.log(np.abs(ratio)), np.angle(ratio)

    def misfit(self, camera: Camera) -> np.ndarray:
        size_error, lean = self.departures(camera, self.walkers)
        return np.concatenate(
            [
                _robust(size_error / SIZE_SPREAD, self.weights),
                _robust(lean / LEAN_SPREAD, self.weights),
                _robust(self._speed_error(camera) / SPEED_SPREAD, self.weights[self.strides[0]]),
                _robust(
                    _edge_lean(camera, self.edges) / EDGE_SPREAD,
                    EDGES_WORTH / max(len(self.edges), EDGES_WORTH),
                ),
            ]
        )

    def _speed_error(self, camera: Camera) -> np.ndarray:
        """Each stride's log speed, against the usual one. So the frame rate need not be right."""
        first, last = self.strides
        places = camera.to_floor(self.walkers.feet)
        distances = np.linalg.norm(places[last] - places[first], axis=1) + 1e-3
        speeds = np.log(distances / (self.walkers.times[last] - self.walkers.times[first]))
        known = speeds[np.isfinite(speeds)]
        if not len(known):
            return speeds
        # Unlike the median, this mean of those near it is smooth in the camera.
        usual = np.median(known)
        for _ in range(5):
            usual = np.average(known, weights=1 / (1 + ((known - usual) / SPEED_SPREAD) ** 2))
        return speeds - usual


def _strides(walkers: Walkers) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of sightings on one track, apart by the time that a brisk walker takes for half a length."""
    sightings = np.arange(len(walkers))

    def travel(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        moved = np.linalg.norm(walkers.feet[last] - walkers.feet[first], axis=1) / walkers.lengths[first]
        return moved * (walkers.tracks[first] == walkers.tracks[last])

    steps = travel(sightings[:-1], sightings[1:])
    paces = steps[steps > 0] / np.diff(walkers.times)[steps > 0]
    duration = 0.5 / np.percentile(paces, 70) if len(paces) else 1
    clock = walkers.times + walkers.tracks * (np.ptp(walkers.times) + 2 * duration)  # rises throughout
    later = np.searchsorted(clock, clock + duration).clip(max=len(walkers) - 1)
    is_walking = (clock[later] >= clock + duration) & (travel(sightings, later) > 0.04)
    return sightings[is_walking], later[is_walking]


def _robust(errors: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """Residuals whose squares sum to a weighted Cauchy loss. What cannot be explained at all is far off."""
    errors = np.nan_to_num(errors, nan=20).clip(-20, 20)
    return np.sign(errors) * np.sqrt(weights * 4 * np.log1p(errors**2 / 4))


def _edge_lean(camera: Camera, edges: np.ndarray) -> np.ndarray:
    """The angle (E,) in the picture between each edge (E, 2, 2) and the vertical through its middle."""
    middles = edges.mean(1)
    upward = camera.project(camera.centre + camera.rays(middles) + [0, 0, 1e-3]) - middles
    return np.angle((((edges[:, 1] - edges[:, 0]) @ [1, 1j]) * (upward @ [1, -1j])) ** 2) / 2


def _upright_edges(image: np.ndarray, camera: Camera) -> np.ndarray:
    """The image's long straight edges (E, 2, 2) that a rough camera takes for nearly vertical."""
    grey = cv2.cvtColor(shrunk(image, 1000), cv2.COLOR_RGB2GRAY)
    lines = cv2.createLineSegmentDetector().detect(grey)[0]
    edges = np.reshape([] if lines is None else lines, (-1, 2, 2)) * image.shape[1] / grey.shape[1]
    size = np.array(size_of(image))
    is_long = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1) > 0.03 * size.max()
    is_inner = (np.abs(edges.mean(1) / size - 0.5) < 0.48).all(1)  # not a black border
    return edges[is_long & is_inner & (np.abs(_edge_lean(camera, edges)) < 0.1)]
