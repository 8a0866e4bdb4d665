"""One floor of a running site: its cameras' reports in, and its events out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, UNKNOWN, Detections
from tiledet.errors import InputError
from tiledet.formats.results import FrameResult, as_json
from tiledet.formats.source import Frame
from tiledet.live.events import Event, event
from tiledet.live.lookout import Health
from tiledet.live.occupancy import DEFAULT_HOLD, Occupancy, State
from tiledet.live.places import check_places
from tiledet.live.sight import Observer, Sight
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.service.rooms import merged
from tiledet.service.site import Site
from tiledet.service.station import Report, Station
from tiledet.tracking.agreement import Agreement
from tiledet.tracking.fusion import Fusion, View
from tiledet.tracking.tracker import Tracker

MOMENT = 0.1  # s within which the frames of several cameras are taken together
TICK = 0.001  # s, the least between two moments, as events give their times

Totals = Mapping[str, Mapping[str, int]]  # by line, its `left` and `right`


class Picture(NamedTuple):
    """A camera's newest frame, and whom it sees there, with the floor's ids."""

    frame: Frame
    people: Detections


class Floor:
    """`take` gathers a moment's reports, and `close_moment` works out what they amount to.

    Attributes:
        room: all that its cameras' scenes hold, in the floor's coordinates like all else here.
        scenes: by camera, of those whose model is loaded.
        people: as of the latest moment, or None while no camera sees. Fused people have NaN for boxes.
        pictures: by camera, of those that give frames.
        due: when the moment that is being gathered should close, by the clock that `take` is given.
    """

    def __init__(self, site: Site, name: str, totals: Totals | None = None) -> None:
        self.name, self.room, self.due = name, Room(), math.inf
        self.scenes: dict[str, Scene] = {}
        self.people: Detections | None = None
        self.pictures: dict[str, Picture] = {}
        self._path, self._limits, self._totals = site.path, site.floors[name], dict(totals or {})
        hold = next(each for each in (self._limits.hold, site.hold, DEFAULT_HOLD) if each is not None)
        self._occupancy = Occupancy(self.room, hold, self._limits)
        self._installed = {entry.id: Station(entry) for entry in site.cameras_on(name)}
        self._ids = list(self._installed)
        # Each camera's latest report. After a new model, it comes from the old one for a little longer.
        self._latest = {name: Report(each, 0, _WAITING, []) for name, each in self._installed.items()}
        self._gathered: dict[str, Report] = {}
        self._seat_ids: tuple[str, ...] = ()  # It only grows, since tracks hold indices into it.
        self._seat_names: dict[str, dict[str, str]] = {}
        self._tracker, self._time = Tracker(), -math.inf
        self._fusion, self._agreement = Fusion(len(self._ids)), Agreement(len(self._ids))

    @property
    def cameras(self) -> dict[str, Camera]:
        return {name: scene.camera for name, scene in self.scenes.items()}

    def state(self) -> State:
        return self._occupancy.state()

    def health(self) -> dict[str, dict[str, str | None]]:
        """By camera, its `status` and the `reason` for it."""
        health = {name: report.health._asdict() for name, report in self._latest.items()}
        for camera, other in self._agreement.excluded.items():
            if health[self._ids[camera]]["status"] in ("online", "blocked"):
                health[self._ids[camera]] = {"status": "misaligned", "reason": self._conflict(other)}
        return health

    def check(self, *newer: Station) -> None:
        """Raise InputError if the floor could not count with these cameras in place of its own."""
        stations = self._installed | {station.entry.id: station for station in newer}
        for station in newer:
            if len(stations) > 1 and not station.scene:
                raise InputError(f"{station.entry.model}: gives no floor positions, so cannot share a floor")
        if all(station.scene for station in stations.values()):
            check_places(_room_of(stations)[0], list(stations.values()), f"{self._path}: floor {self.name}")

    def install(self, station: Station) -> None:
        """Take up a camera's model and scene. Ids, seats, visits and totals carry on."""
        camera = station.entry.id
        self._installed = self._installed | {camera: station}
        if self._latest[camera].people is None:
            self._latest[camera] = self._latest[camera]._replace(station=station)
        if not station.scene:
            return
        room, self._seat_names = _room_of(self._installed)
        self.scenes = {name: each.scene for name, each in self._installed.items() if each.scene}
        self._seat_ids = tuple(dict.fromkeys([*self._seat_ids, *(seat.id for seat in room.all_seats)]))
        if room != self.room:
            earlier, occupancy = self._occupancy, Occupancy(room, self._occupancy.hold, self._limits)
            self._totals |= earlier.crossings
            for line, totals in occupancy.crossings.items():
                totals.update(self._totals.get(line, {}))
            occupancy.take_over(earlier)
            self.room, self._occupancy = room, occupancy

    def has_heard(self, camera: str) -> bool:
        return camera in self._gathered

    @property
    def has_heard_all(self) -> bool:
        return all(name in self._gathered or each.people is None for name, each in self._latest.items())

    def take(self, report: Report, now: float) -> Iterator[Event]:
        """Gather a report from a camera that this moment has not heard. Yields the camera's own events."""
        camera = report.station.entry.id
        self._latest[camera] = report
        yield from (self._tagged(each, camera=camera) for each in report.news)
        if report.news and self.health()[camera]["status"] == "misaligned":  # Its recovery is not whole.
            yield self._misaligned(self._ids.index(camera), report.time)
        if report.people is not None:
            self._gathered[camera], self.due = report, min(self.due, now + MOMENT)
            return
        self._fusion.lose(self._ids.index(camera))
        self.pictures.pop(camera, None)
        if report.frame:
            self.pictures[camera] = Picture(report.frame, Detections.nobody())
        if not self._gathered:
            yield from self._if_blind(report.time)

    def close_moment(self) -> Iterator[Event]:
        reports = [self._gathered[name] for name in self._ids if name in self._gathered]
        self._gathered, self.due = {}, math.inf
        if not reports:
            return
        newest = max(report.time for report in reports)
        time = max(next(each.time for each in reports if each.time > newest - MOMENT), self._time + TICK)
        people: Detections | None
        if len(self._ids) == 1:
            people, details = self._alone(reports[0])
        else:
            yield from self._compare(views := [self._view(report) for report in reports], time)
            if (people := self._together(views, reports, time)) is None:
                yield from self._if_blind(time)
                return
            details = {"people": _without_boxes(people)}
        self.people, self._time = people, time
        changes = self._occupancy.update(people, time, self._sight())
        found = event("people", time, count=self._occupancy.count, **details)
        yield from map(self._tagged, [found, *changes])

    def _alone(self, report: Report) -> tuple[Detections, dict[str, Any]]:
        """A camera that is a floor of its own is tracked as `watch` does it, with boxes."""
        frame, camera = cast(Frame, report.frame), self._ids[0]
        people = self._tracker(self._seated(report), report.time, frame.size, frame.image)
        self.pictures[camera] = Picture(frame, people)
        details = as_json(FrameResult.of(frame, people))
        del details["time"]
        return people, details | {"camera": camera}

    def _together(self, views: list[View], reports: list[Report], time: float) -> Detections | None:
        fused = [view for view in views if view.camera not in self._agreement.excluded]
        people = self._fusion(fused, time) if fused else None
        for view, report in zip(views, reports, strict=True):
            own = view.people
            shown = (
                _with_ids(own, self._fusion.ids_in(view))
                if view in fused
                else own.at_least(DEFAULT_MIN_SCORE)
            )
            self.pictures[self._ids[view.camera]] = Picture(cast(Frame, report.frame), shown)
        return people

    def _view(self, report: Report) -> View:
        station, image = report.station, cast(Frame, report.frame).image
        camera, centre = self._ids.index(station.entry.id), cast(Scene, station.scene).camera.centre
        return View(camera, centre, station.shows, report.time, self._seated(report), image)

    def _seated(self, report: Report) -> Detections:
        """The report's people, with the floor's seats in place of their camera's."""
        people, names = cast(Detections, report.people), self._seat_names.get(report.station.entry.id, {})
        if not self._seat_ids and not people.seat_ids:
            return people
        seats = [
            self._seat_ids.index(names[seat]) if seat in names else UNKNOWN for seat in people.seat_names
        ]
        return replace(people, seats=torch.tensor(seats, dtype=torch.long), seat_ids=self._seat_ids)

    def _compare(self, views: list[View], time: float) -> Iterator[Event]:
        before = self._agreement.excluded
        self._agreement(views, self._fusion.delays.seconds)
        for camera in self._agreement.excluded.keys() - before.keys():
            self._fusion.lose(camera)
            yield self._misaligned(camera, time)
        for camera in before.keys() - self._agreement.excluded.keys():
            yield self._tagged(event("camera restored", time), camera=self._ids[camera])

    def _misaligned(self, camera: int, time: float) -> Event:
        reason = self._conflict(self._agreement.excluded[camera])
        return self._tagged(event("camera misaligned", time, reason=reason), camera=self._ids[camera])

    def _conflict(self, other: int) -> str:
        return f"its places or its clock disagree with those of {self._ids[other]}; run `tiledet align`"

    def _sight(self) -> Sight:
        observers: list[Observer] = [
            _Excluded(report.station) if camera in self._agreement.excluded else report.station
            for camera, report in enumerate(self._latest.values())
        ]
        # Without a camera's model, there is no telling how much of the floor it would have watched.
        knows, is_whole = Sight.of(observers)
        return Sight(knows, is_whole and all(each.is_loaded for each in self._installed.values()))

    def _if_blind(self, time: float) -> Iterator[Event]:
        """Once no camera is left, report that all is unknown."""
        seeing = {camera for camera, each in enumerate(self._latest.values()) if each.people is not None}
        if self.people is None or seeing - self._agreement.excluded.keys():
            return
        self.people, self._time = None, (time := max(time, self._time + TICK))
        self._occupancy.interrupt()
        yield self._tagged(event("people", time, count=None, people=[]))
        for seat in self.room.all_seats:
            yield self._tagged(event("seat", time, seat=seat.id, taken=None, since=round(time, 3)))
        for zone in self.room.zones:
            yield self._tagged(event("zone", time, zone=zone.id, count=None))

    def _tagged(self, happening: Event, **more: str) -> Event:
        return cast(Event, {**happening, "floor": self.name, **more})


class _Excluded:
    """An `Observer` whose floor is covered, and none of it judged."""

    is_healthy = judges_all = False

    def __init__(self, station: Station) -> None:
        self.places, self.covers = station.places, station.covers

    def judges(self, points: np.ndarray) -> np.ndarray:
        return np.zeros(len(points), bool)


_WAITING = Health("offline", "no frame has come yet")


def _with_ids(people: Detections, ids: np.ndarray) -> Detections:
    """Those of a camera's detections that the floor reports."""
    rows = (ids != UNKNOWN).nonzero()[0]
    columns = people.boxes, people.scores, people.positions, people.postures, people.seats
    kept = [*(column.numpy(force=True)[rows] for column in columns), ids[rows]]
    return Detections.of(*map(torch.from_numpy, kept), seat_ids=people.seat_ids)


def _without_boxes(people: Detections) -> list[dict[str, Any]]:
    listed = as_json(FrameResult(0, None, None, people))["people"]
    return [{key: value for key, value in person.items() if key != "box"} for person in listed]


def _room_of(stations: Mapping[str, Station]) -> tuple[Room, dict[str, dict[str, str]]]:
    rooms = {name: station.scene.room for name, station in stations.items() if station.scene}
    return merged(rooms, {name for name in rooms if stations[name].entry.scene})
