"""What one frame says about people, how sure it can be of their places, and whom it cannot see."""

from dataclasses import dataclass

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.tracking.clothes import colours_of
from tiledet.tracking.motion import Readings

WEAK_SCORE = 0.1  # the least that continues a track


@dataclass(frozen=True)
class Sensing:
    """Standard deviations. A box's are of its centre x, centre y, width and height, where it stands."""

    box_noise: tuple[float, ...] = (0.1, 0.1, 0.2, 0.15)  # m
    box_speed: tuple[float, ...] = (0.9, 0.4, 0.1, 0.15)  # m/s
    walking_speed: float = 0.9  # m/s along any one axis of the floor
    floor_noise: float = 0.3  # m, where the line of sight is not known
    bearing_noise: float = 0.12  # m across the line of sight
    depth_noise: float = 0.2  # m more along it, even close by, since feet are often hidden
    size_noise: float = 0.06  # people's sizes differ by this share, and so does a distance judged by size


SENSING = Sensing()
HIDING = (0.3, 0.8)  # the shares of a box behind someone else at which it is in view, and hidden
BODY_RADIUS = 0.3  # m

_TO_CENTRE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
_TO_CORNERS = np.linalg.inv(_TO_CENTRE)
_SMALLEST = np.array([-np.inf, -np.inf, 1, 1])
_BOX_SPREADS = np.array([[SENSING.box_noise], [SENSING.box_speed]]) / PERSON_HEIGHT
_EYE = np.eye(2)


class Sightings:
    """One frame's M detections as arrays. With the RGB `image` that they are in, they have colours."""

    def __init__(self, people: Detections, image: np.ndarray | None = None) -> None:
        self.boxes = people.boxes.numpy()
        self.scores = people.scores.numpy().astype(float)
        self.positions = people.positions.numpy().astype(float)
        self.labels = np.array([people.postures.numpy(), people.seats.numpy()]).T
        self.image = image

    def clothes(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some people's colours (P, clothes.SIZE), and (P,) 0..1, how far those are their own."""
        assert self.image is not None
        boxes = self.boxes.take(columns, 0)
        return colours_of(self.image, boxes), 1 - hidden(boxes, self.boxes[self.are_sure], abreast=0)

    @property
    def are_sure(self) -> np.ndarray:
        return self.scores >= DEFAULT_MIN_SCORE


def in_picture(boxes: np.ndarray) -> Readings:
    """Boxes (M, 4) as centres and sizes. A person's height turns metres into pixels."""
    values = boxes @ _TO_CENTRE
    noise, agility = np.square(np.maximum(values[:, 3:], 1) * _BOX_SPREADS)
    return Readings(values, noise, agility)


def on_floor(positions: np.ndarray) -> Readings:
    """Floor points (M, 2), seen from nowhere in particular."""
    variances = np.empty((2, len(positions), 2))
    variances[0], variances[1] = SENSING.floor_noise**2, SENSING.walking_speed**2
    return Readings(positions, variances[0], variances[1])


def seen_from(camera: np.ndarray, positions: np.ndarray) -> Readings:
    """Floor points (M, 2) as a camera at (x, y, z) knows them: bearing well, and depth poorly.

    Depth is judged by the feet, which is the worse the flatter the view, and by the person's size.
    """
    rays = positions - camera[:2]
    # Variances along the rays, for each of their squared metres. Under the camera there is no depth.
    by_distance = 1 / ((camera[2] / SENSING.bearing_noise) ** 2 + SENSING.size_noise**-2)
    depth = by_distance + SENSING.depth_noise**2 / (np.vecdot(rays, rays) + 1)
    noise = (depth[:, None] * rays)[:, :, None] * rays[:, None] + SENSING.bearing_noise**2 * _EYE
    return Readings(positions, noise, np.zeros((len(rays), 1)) + SENSING.walking_speed**2)


def corners(values: np.ndarray) -> np.ndarray:
    """(N, 4) xyxy boxes, from centres and sizes (N, 4)."""
    return np.maximum(values, _SMALLEST) @ _TO_CORNERS


def silhouettes(camera: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(N, 4) boxes round people at floor points (N, 2), in radians of bearing and dip from a camera (3,)."""
    rays = positions @ (1, 1j) - complex(camera[0], camera[1])
    half, top, bottom = np.arctan2([[BODY_RADIUS], [camera[2] - PERSON_HEIGHT], [camera[2]]], np.abs(rays))
    bearing = np.angle(rays)
    return np.array([bearing - half, top, bearing + half, bottom]).T


def cover(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, M) the share of each box that lies in each of the others."""
    ours, theirs = boxes.T[..., None], others.T.copy()[:, None]
    shared = np.maximum(np.minimum(ours[2:], theirs[2:]) - np.maximum(ours[:2], theirs[:2]), 0)
    shared /= ours[2:] - ours[:2] + 1e-9
    return shared[0] * shared[1]


def hidden(boxes: np.ndarray, others: np.ndarray, abreast: float) -> np.ndarray:
    """(N,) 0..1, how far each box is behind one of the others, whose feet are lower in the picture.

    Those also count whose feet are higher by less than the share `abreast` of its height.
    """
    is_nearer = others[:, 3] > boxes[:, 3:] - abreast * (boxes[:, 3:] - boxes[:, 1:2])
    return np.interp((cover(boxes, others) * is_nearer).max(1, initial=0), HIDING, (0, 1))
