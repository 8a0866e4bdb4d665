"""One frame's detections as a tracker's measurements, and how precise they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.tracking.clothes import Colours, colours_of
from tiledet.tracking.motion import Measurements
from tiledet.tracking.occlusion import Occluders, Rect

WEAK_SCORE = 0.1  # the least that continues a track


@dataclass(frozen=True)
class Sensing:
    """Standard deviations. A box's are of its centre x, centre y, width and height, where it stands."""

    box_noise: tuple[float, ...] = (0.1, 0.1, 0.2, 0.15)  # m
    box_speed: tuple[float, ...] = (0.9, 0.4, 0.1, 0.15)  # m/s
    walking_speed: float = 0.9  # m/s along any one axis of the floor
    floor_noise: float = 0.3  # m, where the line of sight is not known
    bearing_noise: float = 0.12  # m across the line of sight
    foot_noise: float = 0.07  # m of height by which the feet are misplaced in the picture
    depth_noise: float = 0.2  # m more along it, even close by, since feet are often hidden
    size_noise: float = 0.06  # people's sizes differ by this share, and so does a distance judged by size


SENSING = Sensing()

_TO_CENTRE = np.array([[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [-1, 0, 1, 0], [0, -1, 0, 1]])
_TO_CORNERS = np.linalg.inv(_TO_CENTRE).T
_SMALLEST = np.array([[-np.inf], [-np.inf], [1], [1]])
# The variances of a box and a floor point, and of their velocities: for each squared pixel of the box's
# height, which turns metres into pixels, and apart from it.
_BY_HEIGHT = (np.array([*SENSING.box_noise, 0, 0, *SENSING.box_speed, 0, 0])[:, None] / PERSON_HEIGHT) ** 2
_FIXED = np.repeat([0, SENSING.floor_noise, 0, SENSING.walking_speed], [4, 2, 4, 2])[:, None] ** 2
_EYE = np.eye(2)[..., None]


class Sightings:
    """One frame's M detections. With the RGB `image` that they are in, they have colours."""

    def __init__(self, people: Detections, image: np.ndarray | None = None) -> None:
        self.boxes, self.positions, self.image = people.boxes.numpy(), people.positions.numpy().T, image
        self.scores: list[float] = people.scores.tolist()
        self.postures: list[int] = people.postures.tolist()
        self.seats: list[int] = people.seats.tolist()

    def in_picture(self) -> Measurements:
        """Six values each: a box's centre and size, and a floor point seen from nowhere in particular."""
        values = np.concatenate([_TO_CENTRE.dot(self.boxes.T), self.positions])
        variances = np.square(np.maximum(values[3], 1)) * _BY_HEIGHT + _FIXED
        return Measurements(values, variances[:6], variances[6:])

    def clothes(self, columns: list[int]) -> list[tuple[Colours, float]]:
        """Some people's colours, and from 0 to 1 how far those are their own and not an occluder's."""
        assert self.image is not None
        own = [self.occluders.visibility(self._rects[column]) for column in columns]
        return list(zip(colours_of(self.image, self.boxes.take(columns, 0)), own, strict=True))

    @cached_property
    def confident(self) -> list[int]:
        return [column for column, score in enumerate(self.scores) if score >= DEFAULT_MIN_SCORE]

    @cached_property
    def occluders(self) -> Occluders:
        return Occluders([self._rects[column] for column in self.confident])

    @cached_property
    def _rects(self) -> list[Rect]:
        return [(x1, y1, x2 - x1, y2 - y1) for x1, y1, x2, y2 in self.boxes.tolist()]


def seen_from(camera: np.ndarray, positions: np.ndarray) -> Measurements:
    """Floor points (2, M) as a camera at (x, y, z) knows them: bearing well, and depth poorly.

    Depth is judged by the feet, which is the worse the flatter the view, and by the person's size.
    """
    rays = positions - camera[:2, None]
    products = rays[:, None] * rays
    # Variances along the rays, for each of their squared metres. Under the camera there is no depth.
    by_distance = 1 / ((camera[2] / SENSING.foot_noise) ** 2 + SENSING.size_noise**-2)
    depth = by_distance + SENSING.depth_noise**2 / (products[0, 0] + products[1, 1] + 1)
    noise = depth * products + SENSING.bearing_noise**2 * _EYE
    return Measurements(positions, noise, np.full((1, len(depth)), SENSING.walking_speed**2))


def corners(values: np.ndarray) -> np.ndarray:
    """(N, 4) xyxy boxes, from centres and sizes (4, N)."""
    return np.maximum(values, _SMALLEST).T.dot(_TO_CORNERS)
