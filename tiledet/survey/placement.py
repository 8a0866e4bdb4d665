"""Where a camera puts the people that it saw, and how well they then stand on its floor.

A box gives a direction, and its size a distance. That places a body in space without any use of the floor, so
it works at eye level, from overhead, through any lens, and for a wrong camera too. The right camera is the
one under which all their feet are at one height.
"""

from dataclasses import dataclass

import numpy as np

from tiledet.detections import SITTING
from tiledet.scene.camera import Camera
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.survey.sightings import Sightings, length_of

# Standard errors, as shares of a person's length: of people's heights, and of a box's top or bottom.
STATURE_SPREAD, SIDE_SPREAD = 0.045, 0.035
SITTER_SPREAD = 0.08  # Seats differ, and sitters lean and put their feet anywhere.
GUESS_SPREAD = 0.4  # of the part of a box that lies outside the picture


def _rings(*rings: tuple[float, float]) -> np.ndarray:
    """(P, 3) points rightward, away and up, from each ring's radius and height. The last two are the ends
    of the least width that a box has."""
    turns = np.radians(np.arange(30, 360, 60))
    points = [(radius * np.cos(turn), radius * np.sin(turn), z) for radius, z in rings for turn in turns]
    return np.array([*points, (-0.3, 0, 0.85), (0.3, 0, 0.85)])


# Feet, shoulders and crown of someone `PERSON_HEIGHT` tall, for each posture.
BODIES = np.stack([_rings((0.18, 0), (0.22, 1.38), (0.06, 1.7)), _rings((0.3, 0), (0.27, 1), (0.1, 1.3))])


@dataclass(frozen=True)
class Placement:
    """For N sightings. All are NaN for one that the lens cannot have seen.

    Attributes:
        places: (N, 2) the floor points under them.
        statures: (N,) the log of how much taller than the mean they would be, if they were on the floor.
        errors: (N,) the same in standard errors.
        range_spreads: (N,) the standard error of their distance from the camera, as a share.
        sights: (N, 3) unit vectors from the camera to their middles.
    """

    places: np.ndarray
    statures: np.ndarray
    errors: np.ndarray
    range_spreads: np.ndarray
    sights: np.ndarray


def place(camera: Camera, people: Sightings, mean_height: float = PERSON_HEIGHT) -> Placement:
    offsets = feet_offsets(camera, people, mean_height)
    height, drops = camera.centre[2], -offsets[:, 2]
    statures = 2 * (height - drops) / (height + np.abs(drops))  # the log of their ratio, but always defined

    tallness = BODIES[people.postures, :, 2].max(1) * mean_height / PERSON_HEIGHT
    top, bottom = _side_spreads(people, camera.size)
    # The nearer the camera is to eye level, the less it matters where the feet are.
    errors = statures / np.hypot(top, bottom * (1 - tallness / height))
    by_size, by_feet = top**2 + bottom**2, (bottom * tallness / height) ** 2
    trust_in_feet = by_size / (by_size + by_feet)
    places = camera.centre[:2] + offsets[:, :2] * np.exp(trust_in_feet * statures.clip(-0.7, 0.7))[:, None]
    middles = offsets + np.outer(tallness / 2, [0, 0, 1])
    sights = middles / np.linalg.norm(middles, axis=1, keepdims=True)
    return Placement(places, statures, errors, np.sqrt(trust_in_feet * by_feet), sights)


def feet_offsets(camera: Camera, people: Sightings, mean_height: float) -> np.ndarray:
    """(N, 3) from the camera to the feet of a body of mean size that fills each box."""
    bodies = BODIES[people.postures] * mean_height / PERSON_HEIGHT
    halves = bodies[..., 2].max(1) / 2
    centres, lengths = people.centres - 0.5, people.lengths
    aims, distances = centres, 2 * halves * camera.matrix[1, 1] / lengths

    def feet() -> np.ndarray:
        return camera.rays(aims) * distances[:, None] - np.outer(halves, [0, 0, 1])

    for _ in range(3):
        low, high = _extent(camera, camera.centre + feet(), bodies)
        growth = length_of(high - low) / lengths
        aims = centres + (aims - (low + high) / 2) / growth[:, None]
        distances = distances * growth.clip(0.3, 3)
    return feet()


def body_boxes(
    camera: Camera, places: np.ndarray, postures: np.ndarray, height: float = PERSON_HEIGHT
) -> np.ndarray:
    """(N, 4) xyxy round people of that standing `height` at the floor points `places` (N, 2)."""
    feet = np.pad(places, ((0, 0), (0, 1)))
    return np.hstack(_extent(camera, feet, BODIES[postures] * height / PERSON_HEIGHT)) + 0.5


def _extent(camera: Camera, feet: np.ndarray, bodies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest pixels (N, 2) of `bodies` (N, P, 3) that are turned to the camera."""
    rightward = np.exp(1j * np.angle((feet - camera.centre)[:, :2] @ [-1j, 1]))
    turned = (bodies[..., 0] + 1j * bodies[..., 1]).T * rightward
    pixels = camera.project(np.stack([turned.real, turned.imag, bodies[..., 2].T], -1) + feet)
    return np.fmin.reduce(pixels), np.fmax.reduce(pixels)


def _side_spreads(people: Sightings, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The standard errors (N,) of the head's end and of the feet's end, as shares of the length."""
    outside = np.hstack([-people.boxes[:, :2], people.boxes[:, 2:] - size]).clip(0)
    left, above, right, below = (GUESS_SPREAD * outside / people.lengths[:, None]).T
    either = SIDE_SPREAD**2 + left**2 + right**2 + (people.postures == SITTING) * SITTER_SPREAD**2
    return np.sqrt(either + STATURE_SPREAD**2 + above**2), np.sqrt(either + below**2)
