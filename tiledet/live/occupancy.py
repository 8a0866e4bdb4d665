"""Seats, zones and lines: what tracked people amount to."""

import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.live.events import Event, event
from tiledet.live.held import Held
from tiledet.live.lines import Crossings
from tiledet.live.sight import WHOLE, Sight
from tiledet.live.zones import Visits, probes
from tiledet.scene.polygons import inside
from tiledet.scene.room import Limits, Room, Zone

DEFAULT_HOLD = 1.0  # s
NO_LIMITS = Limits()
LONG_OUTAGE = 60.0  # s after which whoever sits in a seat may be someone else


class State(TypedDict):
    """A room at one moment, by id. None is unknown."""

    count: int | None
    seats: dict[str, bool | None]
    zones: dict[str, int | None]
    lines: dict[str, dict[str, int]]


class Occupancy:
    """The state of a room's seats, zones and lines, and the events by which it changes.

    Args:
        limits: those of the whole floor. A zone has its own.

    Attributes:
        count: the people on the floor, or None while any of it is out of sight.
        seats: by seat id; `value` is whether it was taken when last in sight, and `since` from when.
    """

    def __init__(self, room: Room, hold: float = DEFAULT_HOLD, limits: Limits = NO_LIMITS) -> None:
        if not 0 <= hold < math.inf:
            raise InputError(f"the hold time must be 0 seconds or more, not {hold}")
        self.room, self.hold = room, hold
        self.count: int | None = None
        self.seats = {seat.id: Held() for seat in room.all_seats}
        self._floor = Visits(None, limits)
        self._zones = {zone.id: Visits(zone.id, zone) for zone in room.zones}
        self._lines = {line.id: Crossings(line) for line in room.lines}
        self._seat_places = np.array([seat.position for seat in room.all_seats]).reshape(-1, 2)
        self._probes = {zone.id: probes(zone) for zone in room.zones}
        # What the events have last said. A seat or a zone that is missing here has yet to be stated.
        self._told_seats: dict[str, bool | None] = {}
        self._told_zones: dict[str, int | None] = {}
        self._seats_seen: dict[str, float] = {}
        self._time = -math.inf

    @property
    def zones(self) -> dict[str, dict[int, float]]:
        """By zone id, the tracks in it and the seconds that each has stayed."""
        return {
            zone: {track: self._time - since for track, since in visits.arrivals.items()}
            for zone, visits in self._zones.items()
        }

    @property
    def crossings(self) -> dict[str, dict[str, int]]:
        """By line id, the totals to the `left` and `right` of someone who looks from start to end."""
        return {name: line.totals for name, line in self._lines.items()}

    def state(self) -> State:
        return {
            "count": self.count,
            "seats": {name: self._told_seats.get(name) for name in self.seats},
            "zones": {name: self._told_zones.get(name) for name in self._zones},
            "lines": {name: dict(totals) for name, totals in self.crossings.items()},
        }

    def update(self, people: Detections, time: float, sight: Sight = WHOLE) -> list[Event]:
        """Take in a frame's tracked people. The first states all seats and zones, later ones changes."""
        step, self._time = max(time - self._time, 0), time
        self.count = len(people) if sight.is_whole else None
        events = list(self._seat_events(set(people.seat_names), sight, step))
        for zone in self.room.zones:
            events += self._zone_events(zone, people, sight, step)
        positions = dict(zip(people.tracks.tolist(), people.positions.tolist(), strict=True))
        for line in self._lines.values():
            events += line.update(positions, time)
        if self._floor.limits != NO_LIMITS:
            self._floor.update(set(positions), time, step, self.hold)
            events += self._floor.breaches(time, sight.is_whole)
        return events

    def interrupt(self) -> None:
        """Note that the room cannot be seen. Nothing is freed, and the next frame states everything anew."""
        self.count, self._told_seats, self._told_zones = None, {}, {}
        for line in self._lines.values():
            line.interrupt()

    def take_over(self, earlier: "Occupancy") -> None:
        """Go on from where an occupancy of the room before it was edited has got to, id by id."""
        self._time, self._seats_seen = earlier._time, earlier._seats_seen
        self.seats |= {name: seat for name, seat in earlier.seats.items() if name in self.seats}
        earlier._floor.limits, self._floor = self._floor.limits, earlier._floor
        for name in self._zones.keys() & earlier._zones.keys():
            earlier._zones[name].limits, self._zones[name] = self._zones[name].limits, earlier._zones[name]
        for name in self._lines.keys() & earlier._lines.keys():
            self._lines[name].totals.update(earlier._lines[name].totals)

    def _seat_events(self, taken: set[str | None], sight: Sight, step: float) -> Iterator[Event]:
        time, told = self._time, self._told_seats
        for (name, seat), is_known in zip(self.seats.items(), sight.knows(self._seat_places), strict=True):
            if is_known:
                seat.update(name in taken, time, step, self.hold)
                if told.get(name) is None and time - self._seats_seen.get(name, -math.inf) > LONG_OUTAGE:
                    seat.since = time
                self._seats_seen[name] = time
            value = seat.value if is_known else None
            if name not in told or told[name] != value:
                told[name] = value
                yield event(
                    "seat", time, seat=name, taken=value, since=round(seat.since if is_known else time, 3)
                )

    def _zone_events(self, zone: Zone, people: Detections, sight: Sight, step: float) -> Iterator[Event]:
        time, told, visits, count = self._time, self._told_zones, self._zones[zone.id], None
        known = sight.knows(self._probes[zone.id])
        # A camera that has only drifted loses a strip at its edge, and still counts a zone that reaches it.
        if known.mean() > 0.5 if sight.is_whole else known.all():
            within = inside(zone.polygon, people.positions.numpy(force=True))
            yield from visits.update(
                set(people.tracks.numpy(force=True)[within].tolist()), time, step, self.hold
            )
            count = len(visits.arrivals)
        if zone.id not in told or told[zone.id] != count:
            told[zone.id] = count
            yield event("zone", time, zone=zone.id, count=count)
        yield from visits.breaches(time, count is not None)
