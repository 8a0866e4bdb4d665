"""From what footage shows, and whatever the user knows of the camera, to a scene."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tiledet.detections import SITTING, STANDING
from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import PERSON_HEIGHT, Scene
from tiledet.survey import habits
from tiledet.survey.camera_fit import CameraFit, fit_camera
from tiledet.survey.edges import Edges
from tiledet.survey.evidence import Evidence
from tiledet.survey.observation import Observation
from tiledet.survey.occluders import find_occluders
from tiledet.survey.placement import place
from tiledet.survey.rig import Rig
from tiledet.survey.sightings import (
    CROWDED,
    LEAST_CONVICTION,
    Sightings,
    conviction,
    novelty,
    repeats,
    without_scenery,
)
from tiledet.survey.stayers import find_stayers, vacated

SHOWCASED = 16
STAYS = 3  # sightings in one place
AGREES = 3  # standard errors within which a sighting is of someone on the floor
# What the user gave is questioned if it is so many standard errors from the footage's own camera, and also
# off by enough to matter.
DISAGREES = 3
MATTERS_SHARE, MATTERS_DEG = 0.15, 3.0


class NobodyThere(InputError):
    """The footage has no people to fit a camera to."""


@dataclass(frozen=True, kw_only=True)
class Given:
    """What the user knows: the whole `camera`, or any of its `lens`, `height` in metres and `tilt_deg`.

    A `background` takes the place of the footage's own empty view.
    """

    camera: Camera | None = None
    lens: Camera | None = None
    height: float | None = None
    tilt_deg: float | None = None
    background: np.ndarray | None = None
    person_height: float = PERSON_HEIGHT

    @property
    def any_of_camera(self) -> bool:
        return any(each is not None for each in (self.camera, self.lens, self.height, self.tilt_deg))


@dataclass(frozen=True, kw_only=True)
class Survey:
    """A scene, and what it rests on.

    Attributes:
        people: those of the observed people who stand or sit on the camera's floor.
        places: (N, 2) where.
        agreement: the share of the observed people that they make up.
        disagreements: sentences on where the footage contradicts what was given.
    """

    scene: Scene
    seen: Observation
    people: Sightings
    places: np.ndarray
    agreement: float
    disagreements: list[str]
    person_height: float

    @property
    def busiest(self) -> int:
        """The number of the frame that shows the most people who stand whole in the picture."""
        people = self.people
        worth = 0.1 + people.are_whole(self.scene.camera.size) * (1 + (people.postures == STANDING))
        if not len(people):
            return self.seen.frames[0].number
        return int(np.bincount(people.numbers, worth * people.scores).argmax())

    def showcase(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """A picture that gathers as many standing people as fit side by side, and their places (N, 2).

        Both are None if nobody stood.
        """
        people = self.people
        picture, taken = self.seen.view.image.copy(), np.zeros(self.scene.camera.size[::-1], bool)
        shown: list[int] = []
        margins = np.outer(people.lengths, [-0.12, -0.06, 0.12, 0.06])
        crops = (people.boxes + margins).clip(0).astype(int)
        for index in np.argsort(-people.trust - people.are_whole(self.scene.camera.size)):
            left, top, right, bottom = crops[index]
            crop = np.s_[top:bottom, left:right]
            if people.postures[index] == STANDING and not taken[crop].any() and len(shown) < SHOWCASED:
                picture[crop], taken[crop] = self.seen.picture(people.numbers[index])[crop], True
                shown.append(index)
        return (picture, self.places[shown]) if shown else (None, None)


def survey(seen: Observation, given: Given) -> Survey:
    """Raises `NobodyThere` if the camera is not given, and the footage shows nobody."""
    people, camera, distance_error, disagreements = seen.people, given.camera, None, []
    if conviction(people) >= LEAST_CONVICTION:
        people = without_scenery(people)
        evidence = Evidence(people, Edges(seen.view.image, seen.content), given.person_height)
        size = seen.view.image.shape[1], seen.view.image.shape[0]
        fit = unaided = fit_camera(evidence, Rig(size=size, content=seen.content))
        if camera is None:
            if given.any_of_camera:
                rig = Rig(size=size, content=seen.content, lens=given.lens)
                fit = fit_camera(evidence, rig, given.height, given.tilt_deg)
            # Rounded up, so that it stays a bound.
            camera, distance_error = fit.camera, min(math.ceil(100 * fit.distance_error) / 100, 10)
        if given.any_of_camera:
            disagreements = _disagreements(given, camera, unaided, evidence)
    elif camera is None:
        raise NobodyThere("shows nobody to fit a camera to")
    else:
        people = Sightings.joined([])

    people = _with_sitters(camera, people, given.person_height)
    placed = place(camera, people, given.person_height)
    agrees = np.abs(placed.errors) < AGREES
    agreement = float(np.average(agrees, weights=novelty(people) * people.trust)) if len(people) else 0.0
    people, places = people[agrees], placed.places[agrees]
    background, stayers = given.background, np.zeros((0, 4))
    if background is None:
        stayers = find_stayers(seen.view, seen.still_people, camera)
        background, stayers = vacated(seen.view, stayers, seen.frames, seen.people)
    room = Room(
        floor=habits.floor_outline(camera, places) if len(places) else None,
        obstacles=[*find_occluders(camera, seen, people, places)],
        unsure=[(x1, y1, x2, y2) for x1, y1, x2, y2 in stayers.tolist()],
        proposed_seats=habits.proposed_seats(camera, people, places),
        walked=habits.walked(people, places),
        distance_error=distance_error,
    )
    return Survey(
        scene=Scene(camera, background, room),
        seen=seen,
        people=people,
        places=places,
        agreement=agreement,
        disagreements=disagreements,
        person_height=given.person_height,
    )


def _with_sitters(camera: Camera, people: Sightings, person_height: float) -> Sightings:
    """The finder often takes a sitter for someone smaller who stands. With a camera, the two differ."""
    seated = replace(people, postures=np.full(len(people), SITTING))
    as_found, as_seated = (place(camera, each, person_height).errors for each in (people, seated))
    is_low = (as_found < -AGREES) & (np.abs(as_seated) < AGREES) & (people.clearness >= CROWDED)
    is_low[is_low] = repeats(people[is_low]) > STAYS
    return replace(people, postures=np.where(is_low, SITTING, people.postures))


def _disagreements(given: Given, camera: Camera, unaided: CameraFit, evidence: Evidence) -> list[str]:
    """Where `camera`, which holds to what was given, is at odds with the one that the footage alone gives."""
    fovs, heights, tilts = np.transpose(
        [(each.fov_deg, each.centre[2], each.tilt_deg) for each in [camera, unaided.camera, *unaided.samples]]
    )
    checks = [
        (given.lens, "field of view", "{:.0f} degrees", fovs, MATTERS_SHARE * fovs[0]),
        (given.height, "camera height", "{:.1f} m", heights, MATTERS_SHARE * heights[0]),
        (given.tilt_deg, "tilt", "{:.0f} degrees", tilts, MATTERS_DEG),
    ]
    found = [
        f"The {name} is given as {form.format(told)}, but the footage suggests {form.format(shown)}."
        for value, name, form, (told, shown, *samples), matters in checks
        if (given.camera or value is not None)
        and abs(told - shown) > max(DISAGREES * np.std(samples), matters)
    ]
    # Values that are each possible may be impossible together.
    statures = np.nan_to_num(place(camera, evidence.people, given.person_height).statures)
    stature = np.quantile(statures, 0.5, weights=evidence.weights, method="inverted_cdf")
    if abs(stature) > MATTERS_SHARE:
        found.append(
            f"With the camera as given, people would be {given.person_height * np.exp(stature):.1f} m tall, "
            "so the model would look for the wrong size."
        )
    return found
