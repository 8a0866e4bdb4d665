"""A site's events, turned into its present state and into batches for the store."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from threading import RLock
from typing import Any

from tiledet.scene.room import Line, Room
from tiledet.service.history import History
from tiledet.service.periods import DAY, MINUTE, QUARTER, format_time, period_start
from tiledet.service.records import CELL, Batch, Kind, Outage, Series
from tiledet.service.site import Site

# A longer time between two readings means that the clock was set, or that the machine slept.
LONGEST_TICK = 10.0  # s
NEWS_KEPT = 1000
NO_TRACK = -1
STARTING = {"status": "offline", "reason": "starting"}

Json = dict[str, Any]


class Ledger:
    """Takes events from any thread. A value holds from its event until the next, and None is unknown.

    Attributes:
        news: outages and alerts that nobody has passed on yet, oldest first.
    """

    def __init__(self, site: Site, history: History, clock: Callable[[], float] = time.time) -> None:
        self._site, self._clock, self._lock = site, clock, RLock()
        self._now = clock()
        self._batch = Batch()
        self.news: deque[Json] = deque(maxlen=NEWS_KEPT)
        self._rooms: dict[str, Room] = {}
        self._values: dict[Series, int | None] = {}
        self._tallied: dict[Series, float] = {}  # up to when
        self._people: dict[str, tuple[float, list[Json]]] = {}
        # By place and track, each open visit's start by the clock, and its `since` in the events' time.
        self._visits: dict[tuple[Series, int], tuple[float, float]] = {}
        self._outages: dict[tuple[str, str], Outage] = {}
        self._outage_counts = Counter(history.outage_counts())
        self._labels = dict(history.labels)
        self._day = period_start(self._now, DAY, site.timezone)
        self._totals, self._today = Counter(history.crossings()), Counter(history.crossings(self._day))
        self._cameras: dict[str, Json] = {camera.id: STARTING for camera in site.cameras}
        for floor in site.floors:
            self.furnish(floor, Room())

    def furnish(self, floor: str, room: Room) -> None:
        """Count this room's seats, zones and lines from now on. Those that it keeps lose nothing."""
        with self._lock:
            self._tick()
            self._rooms[floor] = room
            whole = Series(floor, "floor", floor)
            present = {whole: ""}
            present |= {Series(floor, "camera", camera.id): "" for camera in self._site.cameras_on(floor)}
            present |= {Series(floor, "zone", zone.id): "" for zone in room.zones}
            present |= {Series(floor, "seat", seat.id): "" for seat in room.all_seats}
            for line in room.lines:
                present |= zip(self._sides(floor, line), (line.left, line.right), strict=True)
            self._labels |= present
            self._batch.labels |= present
            for series in [each for each in self._values if each.floor == floor and each not in present]:
                self._set(series, None)
                del self._values[series]
            for series in present:
                self._set(series, self._values.get(whole if series.kind == "line" else series))

    def take(self, event: Mapping[str, Any]) -> None:
        """Take in one of the site's events, or `broker offline` or `broker online`."""
        with self._lock:
            self._tick()
            floor = event.get("floor", "")
            about = (Series(floor, kind, event[kind]) for kind in ("seat", "zone", "line") if event.get(kind))
            place = next(about, None)
            if place and place not in self._values:  # The event was on its way when the room changed.
                return
            match event["event"].split():
                case ["people"]:
                    self._see(floor, event)
                case ["seat"] if place:
                    self._seat(place, event)
                case ["zone"] if place:
                    self._set(place, event["count"])
                case ["enter"] if place:
                    self._arrive(place, event["track"], event)
                case ["leave"] if place:
                    self._depart(place, event["track"], event["dwell"])
                case ["crossing"]:
                    self._cross(floor, event)
                case ["camera" | "broker" as subject, status]:
                    self._health(subject, "online" if status == "restored" else status, event)
                case ["capacity"] | ["long", "stay"]:
                    self._batch.alerts.append((self._now, self._announce(event)))

    def batch(self) -> Batch:
        """All that has happened since the last call."""
        with self._lock:
            self._tick()
            self._tally_all()
            batch, self._batch = self._batch, Batch()
            return replace(batch, time=self._now)

    def state(self) -> Json:
        """What `/api/state` answers."""
        with self._lock:
            self._tick()
            return {
                "clock": format_time(self._now, self._site.timezone),
                "cameras": {
                    camera.id: {
                        **self._cameras[camera.id],
                        "floor": camera.floor,
                        "outages": self._outage_counts["camera", camera.id],
                    }
                    for camera in self._site.cameras
                },
                "floors": {floor: self._floor_state(floor, room) for floor, room in self._rooms.items()},
                "outages": {subject: self._outage_counts[subject, ""] for subject in ("service", "broker")},
            }

    def _floor_state(self, floor: str, room: Room) -> Json:
        def values(kind: Kind) -> dict[str, int | None]:
            return {each.name: value for each, value in self._values.items() if each[:2] == (floor, kind)}

        def crossings(counts: Counter[Series], line: Line) -> dict[str, int]:
            left, right = self._sides(floor, line)
            return {"left": counts[left], "right": counts[right]}

        seats = {name: None if value is None else bool(value) for name, value in values("seat").items()}
        return {
            "count": values("floor")[floor],
            "seats": seats,
            "free_seats": None if None in seats.values() else [*seats.values()].count(False),
            "zones": values("zone"),
            "lines": {line.id: crossings(self._totals, line) for line in room.lines},
            "today": {line.id: crossings(self._today, line) for line in room.lines},
            "sides": {line.id: {"left": line.left, "right": line.right} for line in room.lines},
            "people": self._people.get(floor, (0, []))[1],
        }

    def _tick(self) -> None:
        before, now = self._now, self._clock()
        if not 0 <= now - before < LONGEST_TICK:
            self._tally_all()
            self._tallied = dict.fromkeys(self._tallied, now)
        self._now = now
        day = period_start(now, DAY, self._site.timezone) if now // MINUTE != before // MINUTE else self._day
        if day != self._day:
            self._day, self._today = day, Counter()

    def _tally_all(self) -> None:
        for series, value in self._values.items():
            self._set(series, value)

    def _set(self, series: Series, value: int | None) -> None:
        """Tally the old value up to now, minute by minute, and hold the new one."""
        old, start = self._values.get(series), self._tallied.get(series, self._now)
        while old is not None and start < self._now:
            minute = _floored(start, MINUTE)
            end, tally = min(minute + MINUTE, self._now), self._batch.tallies[minute, series]
            tally.observed += end - start
            if series.kind != "line":  # A line has its floor's value, which only says that it is watched.
                tally.amount += old * (end - start)
                tally.peak = max(tally.peak, old)
            start = end
        self._values[series], self._tallied[series] = value, self._now

    def _see(self, floor: str, event: Mapping[str, Any]) -> None:
        whole, count = Series(floor, "floor", floor), event["count"]
        if count != self._values[whole]:
            self._set(whole, count)
            for line in self._rooms[floor].lines:
                for side in self._sides(floor, line):
                    self._set(side, count)
        seen, people = self._people.get(floor, (self._now, []))
        if 0 < (seconds := self._now - seen) < LONGEST_TICK:
            for x, y in filter(None, (person["position"] for person in people)):
                self._batch.heat[_floored(seen, QUARTER), floor, int(x // CELL), int(y // CELL)] += seconds
        self._people[floor] = self._now, event["people"]

    def _seat(self, seat: Series, event: Mapping[str, Any]) -> None:
        self._set(seat, event["taken"])
        if event["taken"]:
            self._arrive(seat, NO_TRACK, event)
        elif event["taken"] is not None and (visit := self._visits.get((seat, NO_TRACK))):
            self._depart(seat, NO_TRACK, event["since"] - visit[1])

    def _arrive(self, place: Series, track: int, event: Mapping[str, Any]) -> None:
        visit = self._visits.get((place, track))
        if visit is None or visit[1] != event["since"]:  # After an outage, a seat is only stated again.
            start = self._now - (event["time"] - event["since"])
            self._visits[place, track] = start, event["since"]
            self._batch.visits[place, start, track] = None

    def _depart(self, place: Series, track: int, dwell: float) -> None:
        if visit := self._visits.pop((place, track), None):
            self._batch.visits[place, visit[0], track] = visit[0] + dwell
            tally = self._batch.tallies[_floored(self._now, MINUTE), place]
            tally.visits += 1
            tally.dwell += dwell

    def _cross(self, floor: str, event: Mapping[str, Any]) -> None:
        line = next(line for line in self._rooms[floor].lines if line.id == event["line"])
        side = self._sides(floor, line)[event["direction"] == "right"]
        self._totals[side] += 1
        self._today[side] += 1
        self._batch.tallies[_floored(self._now, MINUTE), side].amount += 1
        self._batch.crossings.append((self._now, side))

    def _sides(self, floor: str, line: Line) -> tuple[Series, Series]:
        """Left and right. Counts follow a side's name if the line is turned round, and else stay put."""
        first, second = Series(floor, "line", line.id, 0), Series(floor, "line", line.id, 1)
        is_turned = line.left == self._labels.get(second) or line.right == self._labels.get(first)
        return (second, first) if is_turned and line.left != line.right else (first, second)

    def _health(self, subject: str, status: str, event: Mapping[str, Any]) -> None:
        key, reason = (subject, event.get("camera", "")), event.get("reason")
        outage = self._outages.get(key)
        if outage and (outage.status, outage.reason) == (status, reason):
            return
        if outage:
            self._batch.outages[*key, outage.start] = self._outages.pop(key)._replace(end=self._now)
        if status != "online":
            outage = self._outages[key] = Outage(*key, self._now, None, status, reason or "")
            self._batch.outages[*key, self._now] = outage
            self._outage_counts[key] += 1
        if subject == "camera":
            self._cameras[key[1]] = {"status": status, "reason": reason}
            self._set(Series(event["floor"], "camera", key[1]), status == "online")
        self._announce(event)

    def _announce(self, event: Mapping[str, Any]) -> Json:
        dated = {**event, "clock": format_time(self._now, self._site.timezone)}
        self.news.append(dated)
        return dated


def _floored(moment: float, step: int) -> int:
    return int(moment // step) * step
