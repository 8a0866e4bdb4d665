"""Where people were seen to walk and to sit, and how far out the floor is worth searching."""

import numpy as np
import shapely

from tiledet.detections import SITTING, STANDING
from tiledet.scene.camera import Camera
from tiledet.scene.room import Point, Seat
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.survey.footage import evenly
from tiledet.survey.sightings import CLEAR, Sightings

WALKED_CELL, MAX_WALKED = 0.3, 1000  # metres, and points
SEAT_REACH = 0.45  # metres within which sitters share a seat
LEAST_SITTINGS, LEAST_SITTING_SHARE = 4, 0.6  # frames, and of all who are seen there
LEAST_STAY = 3.0  # seconds
# Tomorrow someone will go further than anyone did today: so many times as far, and at least so many metres.
BEYOND, LEAST_REACH = 2.0, 15.0
STRAYS = 0.01  # the share of sightings that may be put much too far off
TOO_SMALL = 0.075  # of the picture's shorter side: people so far off are not looked for anyway
OFF_PICTURE = 3.0  # metres of floor round the view, for people whose feet are outside it


def walked(people: Sightings, places: np.ndarray) -> list[Point]:
    """The `places` (N, 2) of those on their feet, one for each cell of the floor."""
    places = places[people.postures == STANDING]
    places = places[np.unique((places / WALKED_CELL).round(), axis=0, return_index=True)[1]]
    return [(x, y) for x, y in places[evenly(len(places), MAX_WALKED)].round(1).tolist()]


def proposed_seats(camera: Camera, people: Sightings, places: np.ndarray) -> list[Seat]:
    """A seat wherever someone sat for a while. It faces the camera, as a box does not tell more."""
    is_sitting = people.postures == SITTING
    near = np.linalg.norm(places[is_sitting, None] - places, axis=2) < SEAT_REACH
    free = is_sitting.copy()
    seats: list[Seat] = []
    while len(near) and (counts := (near & free).sum(1) * free[is_sitting]).max() >= LEAST_SITTINGS:
        here = near[counts.argmax()]
        position = np.median(places[here & free], axis=0)
        if is_sitting[here].mean() >= LEAST_SITTING_SHARE and _is_a_stay(people[here & free]):
            facing = np.angle((camera.centre[:2] - position) @ [1, 1j], deg=True) % 360
            x, y = position.round(2).tolist()
            seats.append(Seat(id=f"seat{len(seats) + 1}", position=(x, y), facing_deg=round(facing)))
        # The same sitter's stray boxes must not make a second seat beside the first.
        free &= ~here & (np.linalg.norm(places - position, axis=1) > 1.3 * SEAT_REACH)
    return seats


def _is_a_stay(sitters: Sightings) -> bool:
    """Not someone who stoops, nor a flickering shop window or a gap in a crowd, which are never clear."""
    return bool(np.ptp(sitters.times) >= LEAST_STAY and np.median(sitters.clearness) >= CLEAR)


def floor_outline(camera: Camera, places: np.ndarray) -> list[Point] | None:
    """All the floor in view, out to well past the furthest of `places` (N, 2). None if that is no bound."""
    foot = camera.centre[:2]
    reach = max(BEYOND * np.quantile(np.linalg.norm(places - foot, axis=1), 1 - STRAYS), LEAST_REACH)
    last_worth_it = PERSON_HEIGHT * camera.matrix[1, 1] / (TOO_SMALL * min(camera.size))
    offsets = camera.floor_in_view() - foot
    ranges = np.linalg.norm(offsets, axis=1, keepdims=True)
    if min(ranges.max(), last_worth_it) <= reach:
        return None
    seen = shapely.MultiPoint([foot, *(foot + offsets * np.minimum(1, reach / ranges))]).convex_hull
    outline = seen.buffer(OFF_PICTURE, join_style="mitre").simplify(OFF_PICTURE / 3)
    return [(x, y) for x, y in np.round(outline.exterior.coords[:-1], 1).tolist()]
