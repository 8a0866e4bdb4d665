"""Seats, zones and lines: what tracked people amount to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.scene.polygons import inside
from tiledet.scene.room import Line, Point, Room, Zone

DEFAULT_HOLD = 1.0  # s
LINE_MARGIN = 0.4  # m past a line before it counts as crossed: a track overshoots when someone turns on it
LINE_MEMORY = 10.0  # s for which the side of an unseen track is kept
LONG_OUTAGE = 60.0  # s after which whoever sits in a seat may be someone else

Event = dict[str, Any]


@dataclass
class Held:
    """A yes or no that changes only once it has been wrong for `hold` seconds more than right."""

    value: bool = False
    since: float = 0.0  # when the present value was first seen
    confirmed: float = 0.0  # when it was last seen beyond doubt
    doubt: float = 0.0  # s
    doubted: float = 0.0  # when the doubt began

    def update(self, seen: bool, time: float, step: float, hold: float) -> bool:
        """Take in a frame, which stands for the `step` seconds before it. True if the value changed."""
        if seen == self.value:
            self.doubt = max(self.doubt - step, 0)
            if not self.doubt:
                self.confirmed = time
            return False
        if not self.doubt:
            self.doubted = time
        self.doubt += step
        if self.doubt < hold - 1e-6:
            return False
        self.value, self.since, self.confirmed, self.doubt = seen, self.doubted, time, 0
        return True


class Occupancy:
    """The state of a room's seats, zones and lines, and the events by which it changes.

    Attributes:
        seats: by seat id; `value` is whether it is taken, and `since` from when.
        crossings: by line id, the totals to the `left` and `right` of someone looking from start to end.
    """

    def __init__(self, room: Room, hold: float = DEFAULT_HOLD) -> None:
        if not 0 <= hold < math.inf:
            raise InputError(f"the hold time must be 0 seconds or more, not {hold}")
        self.room = room
        self.hold = hold
        self.seats = {seat.id: Held() for seat in room.all_seats}
        self.crossings = {line.id: {"left": 0, "right": 0} for line in room.lines}
        self._visits: dict[str, dict[int, Held]] = {zone.id: {} for zone in room.zones}
        self._sides: dict[tuple[str, int], tuple[Point, float]] = {}  # last place clear of the line, and when
        self._time = -math.inf
        self._is_current = False

    @property
    def zones(self) -> dict[str, dict[int, float]]:
        """By zone id, the tracks in it and the seconds that each has stayed."""
        return {
            zone: {track: self._time - visit.since for track, visit in visits.items() if visit.value}
            for zone, visits in self._visits.items()
        }

    def update(self, people: Detections, time: float) -> list[Event]:
        """Take in a frame's tracked people. The first states all seats and zones, later ones changes."""
        step, self._time = max(time - self._time, 0), time
        events = list(self._seat_events(set(people.seat_names), time, step))
        tracks, positions = people.tracks.tolist(), people.positions.tolist()
        for zone in self.room.zones:
            within = inside(zone.polygon, people.positions.numpy(force=True))
            present = {track for track, is_in in zip(tracks, within, strict=True) if is_in}
            events += self._zone_events(zone, present, time, step)
        for line in self.room.lines:
            for track, position in zip(tracks, positions, strict=True):
                events += self._line_events(line, track, position, time)
        self._sides = {key: side for key, side in self._sides.items() if time - side[1] < LINE_MEMORY}
        self._is_current = True
        return events

    def interrupt(self) -> None:
        """Note that the room cannot be seen. Nothing is freed, and the next frame states everything anew."""
        self._is_current = False
        self._sides.clear()

    def _seat_events(self, taken: set[str | None], time: float, step: float) -> Iterator[Event]:
        for name, seat in self.seats.items():
            has_changed = seat.update(name in taken, time, step, self.hold)
            if not self._is_current and step > LONG_OUTAGE:
                seat.since = time
            if has_changed or not self._is_current:
                yield event("seat", time, seat=name, taken=seat.value, since=round(seat.since, 3))

    def _zone_events(self, zone: Zone, present: set[int], time: float, step: float) -> Iterator[Event]:
        visits = self._visits[zone.id]
        count_before = sum(visit.value for visit in visits.values())
        for track in sorted(present | visits.keys()):
            visit = visits.setdefault(track, Held())
            dwell = visit.confirmed - visit.since
            if visit.update(track in present, time, step, self.hold):
                if visit.value:
                    yield event("enter", time, zone=zone.id, track=track, since=round(visit.since, 3))
                else:
                    yield event("leave", time, zone=zone.id, track=track, dwell=round(dwell, 3))
            if not visit.value and not visit.doubt:
                del visits[track]
        count = sum(visit.value for visit in visits.values())
        if count != count_before or not self._is_current:
            yield event("zone", time, zone=zone.id, count=count)

    def _line_events(self, line: Line, track: int, position: Point, time: float) -> Iterator[Event]:
        before, _ = self._sides.get((line.id, track), (None, 0))
        offset = _left_of(line.start, line.end, position) / math.dist(line.start, line.end)
        if abs(offset) > LINE_MARGIN:
            if before and _cross(before, position, line):
                direction = "left" if offset > 0 else "right"
                totals = self.crossings[line.id]
                totals[direction] += 1
                yield event("crossing", time, line=line.id, track=track, direction=direction, **totals)
            before = position
        if before:
            self._sides[line.id, track] = (before, time)


def event(kind: str, time: float, /, **details: Any) -> Event:
    return {"event": kind, "time": round(time, 3), **details}


def _left_of(start: Point, end: Point, point: Point) -> float:
    """Positive on the left of start -> end: the distance from that line, times its length."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _cross(before: Point, after: Point, line: Line) -> bool:
    changes_side = _left_of(line.start, line.end, before) * _left_of(line.start, line.end, after) < 0
    return changes_side and _left_of(before, after, line.start) * _left_of(before, after, line.end) <= 0
