"""Who stands and sits where in a virtual frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np
from scipy.spatial import KDTree

from tiledet.detections import POSTURES, SITTING, STANDING, UNKNOWN
from tiledet.scene.furniture import standable
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import SEAT_CLEARANCE, Tiles, clear_of_seats

MIN_PEOPLE, MAX_PEOPLE = 8, 60  # standing, in a full frame
PERSONAL_SPACE = 0.42  # metres between torsos
AT_CHAIR_SHARE = 0.35  # of the standing people, where there are seats enough
VEHICLE_REACH = 1.5  # metres of free floor that a vehicle needs about its middle
PARTY_REACH = 1.0  # metres between seats that tend to be taken together
FREQUENTED_REACH, FREQUENTED_WEIGHT = 1.5, 4  # metres from where someone was seen; times as many people there
SEATED_ROOM = 3  # times as many sit, all over a room whose `seatedness` is 1
WALKED_FOR_EACH_SEAT = 40  # places, up to which a room is that
SAT_AT_SHARE = 0.6  # of the people who sit, where someone was seen to


@dataclass(frozen=True, kw_only=True)
class Person:
    """`position` (2,) is the floor point under the torso, and `heading` is in radians from +X.

    Someone `sits` on a seat that the scene does not list.
    """

    position: np.ndarray
    heading: float
    seat: int = UNKNOWN
    stoops: bool = False
    sits: bool = False

    @property
    def posture(self) -> int:
        return SITTING if self.sits or self.seat != UNKNOWN else STANDING

    @property
    def stance(self) -> str:
        """One of `poses.STANCES`."""
        return "stooping" if self.stoops else POSTURES[self.posture]


class Crowds:
    """Draws people so that every tile gets its share, alone and in groups where they hide each other."""

    def __init__(self, scene: Scene, tiles: Tiles, *, group_share: float, sitting_share: float) -> None:
        self._scene, self._group_share = scene, group_share
        self._seats = scene.room.all_seats
        places = KDTree(np.reshape([seat.position for seat in self._seats], (-1, 2)))
        self._neighbours = places.sparse_distance_matrix(places, PARTY_REACH, output_type="coo_matrix").sign()
        self._seats_in_view = np.unique(tiles.seats[tiles.seats != UNKNOWN])
        self._sitting_share = sitting_share * ((tiles.postures == SITTING) & (tiles.seats == UNKNOWN)).any()
        self._sat_at = [seat.position for seat in scene.room.proposed_seats if self._sitting_share]
        self._sitting_share *= 1 + (SEATED_ROOM - 1) * seatedness(scene.room)
        self._standing = tiles[tiles.postures == STANDING]
        boxes = tiles.boxes.clip(0, np.tile(scene.camera.size, 2))
        covered = np.zeros((64, 64), np.uint8)
        for box in np.unique((boxes / np.tile(scene.camera.size, 2) * 63).astype(int), axis=0):
            cv2.rectangle(covered, box[:2], box[2:], 1, cv2.FILLED)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) / np.prod(scene.camera.size) / covered.mean()
        # Far rings have the most tiles and near people fill the picture, so each is drawn a little less.
        standing = tiles.postures == STANDING
        weights = np.bincount(tiles.families)[tiles.families] ** -0.5 / np.maximum(areas, 0.15)
        # Training is best spent where the footage showed people.
        frequented = [*scene.room.walked, *(seat.position for seat in scene.room.proposed_seats)]
        weights *= np.where(_are_near(tiles.positions, frequented, FREQUENTED_REACH), FREQUENTED_WEIGHT, 1)
        self._weights = weights[standing] / weights[standing].sum()
        self._mean_area = float(self._weights @ areas[standing])

    def draw(
        self, rng: np.random.Generator, density: float = 1, among: Sequence[Person] = ()
    ) -> list[Person]:
        """People who keep clear of those that they are `among`.

        At `density` 1, those standing cover about a quarter of the picture, and as many seats are taken.
        """
        free_seats = np.setdiff1d(self._seats_in_view, [other.seat for other in among])
        taken = self._parties(free_seats, density * rng.uniform(0.05, 0.45), rng)
        people = [self.seated(seat, rng) for seat in taken]
        if not len(self._standing):
            return people
        room_for = density * rng.uniform(0.3, 1) * np.clip(0.55 / self._mean_area, MIN_PEOPLE, MAX_PEOPLE)
        # Sitters fill the picture too, and in a small room would only ever show through a mob.
        wanted = min(rng.poisson(max(room_for - len(taken) / 2, room_for / 2)), MAX_PEOPLE)
        leaders = self.places(wanted, rng)
        grouped = rng.random(len(leaders)) < self._group_share / 2
        sizes = np.where(grouped, rng.geometric(0.4, len(leaders)) + 1, 1)
        group = np.arange(len(leaders)).repeat(sizes)
        spread = np.where(sizes > 1, 0.35 * np.sqrt(sizes), 0)[group, None]
        places = leaders[group] + spread * rng.standard_normal((len(group), 2))
        headings = rng.uniform(0, 2 * np.pi, len(leaders))[group] + rng.normal(0, 0.8, len(group))
        drawn = self._at_chairs(np.setdiff1d(free_seats, taken), wanted, rng)
        chances = np.where(
            _are_near(leaders, self._sat_at, SEAT_CLEARANCE), SAT_AT_SHARE, self._sitting_share
        )
        sitting = (rng.random(len(leaders)) < chances)[group] & clear_of_seats(self._scene, places)
        drawn += [
            Person(position=place, heading=turn, sits=sits)
            for place, turn, sits in zip(places, headings, sitting.tolist(), strict=True)
        ]
        free = standable(self._scene, np.reshape([person.position for person in drawn], (-1, 2)))
        occupied = np.array([person.position for person in [*among, *people]]).reshape(-1, 2)
        for person in compress(drawn, free):
            gaps = np.hypot(*(occupied - person.position).T)
            if len(people) - len(taken) < wanted and (gaps > PERSONAL_SPACE).all():
                people.append(person)
                occupied = np.vstack([occupied, person.position])
        return people

    def _at_chairs(self, seats: np.ndarray, standing: int, rng: np.random.Generator) -> list[Person]:
        """Those of so many `standing` people who are getting into one of `seats`, or out of it.

        They are the ones most easily taken for sitters, and chance alone would seldom put anyone there.
        """
        count = min(rng.binomial(standing, AT_CHAIR_SHARE), len(seats) // 4) if len(seats) else 0
        return [
            Person(
                position=sitter.position + rng.normal(0, 0.2, 2),
                heading=sitter.heading + rng.normal(0, 1),
                stoops=True,
            )
            for sitter in (self.seated(seat, rng) for seat in rng.permutation(seats)[:count])
        ]

    def _parties(self, seats: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
        """About a `share` of `seats`, which tend to be neighbours, as people who came together are."""
        if not len(seats):
            return seats
        liking = rng.standard_normal(len(self._seats))
        liking += self._group_share * self._neighbours @ liking
        liking /= np.sqrt(1 + self._group_share**2 * self._neighbours @ np.ones(len(liking)))
        count = min(rng.binomial(len(seats), min(share, 1)), MAX_PEOPLE)
        return seats[np.argsort(liking[seats])[:count]]

    def places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` free floor points (N, 2), spread over the standing tiles."""
        if not len(self._standing):
            return np.zeros((0, 2))
        tiles = rng.choice(len(self._standing), 2 * count, p=self._weights)
        within = np.einsum("tij,tj->ti", self._standing.steps[tiles], rng.uniform(-0.5, 0.5, (len(tiles), 2)))
        places = self._standing.positions[tiles] + within
        return places[standable(self._scene, places)][:count]

    def parking(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` floor points (N, 2) that have room for a vehicle, clear of the camera too."""
        places = self.places(count, rng)
        around = places[:, None] + VEHICLE_REACH * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
        is_free = standable(self._scene, around.reshape(-1, 2)).reshape(-1, 4).all(axis=1)
        distances = np.linalg.norm(np.pad(places, ((0, 0), (0, 1))) - self._scene.camera.centre, axis=1)
        return places[is_free & (distances > 4 * VEHICLE_REACH)]

    def seated(self, index: int, rng: np.random.Generator) -> Person:
        """A sitter on a seat whose chair is pulled out and turned, as chairs in use are (Dibra 4.6)."""
        seat = self._seats[index]
        facing = np.radians(seat.facing_deg)
        ahead, leftward = np.array([[np.cos(facing), np.sin(facing)], [-np.sin(facing), np.cos(facing)]])
        pulled, aside, turned = (rng.uniform(-0.08, 0.42), 0.07, 0.3) if seat.chair else (-0.03, 0.05, 0.15)
        position = seat.position - pulled * ahead + np.clip(rng.normal(0, aside), -0.15, 0.15) * leftward
        return Person(position=position, heading=facing + rng.normal(0, turned), seat=int(index))


def seatedness(room: Room) -> float:
    """From 0 to 1, how much of a room for sitting the footage showed. One bench in a square counts little."""
    return min(WALKED_FOR_EACH_SEAT * len(room.proposed_seats) / max(len(room.walked), 1), 1)


def _are_near(points: np.ndarray, places: Sequence[tuple[float, float]], reach: float) -> np.ndarray:
    """(N,) whether each of `points` (N, 2) is within `reach` metres of any of the `places`."""
    return (
        KDTree(np.reshape(places, (-1, 2))).query(points)[0] < reach
        if places
        else np.zeros(len(points), bool)
    )
