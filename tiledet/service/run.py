"""A site's cameras at work: the loop under `tiledet watch SITE` and `tiledet serve`."""

import heapq
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from tiledet.formats.source import Frame, Offline, Online, Source
from tiledet.live.events import Event
from tiledet.service.floor import Floor, Picture, Totals
from tiledet.service.shifts import ENDED, Clock, Message, Shift
from tiledet.service.site import CameraEntry, Site, load_site
from tiledet.service.station import Report, Station, source_of


class _Cue(NamedTuple):
    time: float  # by the floor's clock
    entry: CameraEntry
    item: Frame | Offline | Online


_TIME = attrgetter("time")


def watch_site(path: Path | str) -> Iterator[Event]:
    """Yield what happens on a site, as dictionaries fit for JSON: see docs/sites.md."""
    return SiteRun(load_site(path)).events()


class SiteRun:
    """One thread reads `events()`. Any may call the other methods, and read the attributes.

    Args:
        unattended: nothing ends the run but `close`. A camera that fails in any way is offline, and is tried
            again. Recordings play at their own pace, over and over.
        totals: by floor and line, the `left` and `right` from which to count on.
        compiled: as in `load`.

    Attributes:
        floors: by name.
        stations: by camera, its model as last loaded.
        frames: by camera, how many were `judged` in a live run, and how many `skipped`.
    """

    def __init__(
        self,
        site: Site,
        *,
        unattended: bool = False,
        totals: Mapping[str, Totals] | None = None,
        compiled: bool = True,
    ) -> None:
        self.site, self._unattended, self._compiled = site, unattended, compiled
        self.floors = {name: Floor(site, name, (totals or {}).get(name)) for name in site.floors}
        self.stations = {entry.id: Station(entry) for entry in site.cameras}
        self.frames = {entry.id: {"judged": 0, "skipped": 0} for entry in site.cameras}
        self._inbox: SimpleQueue[Message] = SimpleQueue()
        self._clock = Clock()
        if not unattended:
            for entry in site.cameras:
                self.reload(entry.id)
                self.floors[entry.floor].install(self.stations[entry.id])

    @property
    def pictures(self) -> dict[str, Picture]:
        """By camera, its newest frame and the people in it."""
        return {name: each for floor in self.floors.values() for name, each in floor.pictures.copy().items()}

    def state(self) -> dict[str, Any]:
        return {
            "cameras": {
                name: each for floor in self.floors.values() for name, each in floor.health().items()
            },
            "floors": {name: floor.state() for name, floor in self.floors.items()},
        }

    def reload(self, camera: str) -> None:
        """Read a camera's model and scene again. If that raises, the old ones stay in use."""
        entry = self.site.camera(camera)
        station = Station.loaded(entry, self._compiled)
        self.floors[entry.floor].check(station)
        self._inbox.put(station)
        self.stations[camera] = station

    def close(self) -> None:
        self._clock.stopped.set()
        self._inbox.put(None)

    def events(self) -> Generator[Event, None, None]:
        """If all sources are files, they are played in time order and as fast as possible."""
        with closing(self):
            sources = (
                []
                if self._unattended
                else [source_of(each.entry, each.scene) for each in self.stations.values()]
            )
            if sources and not any(source.is_live for source in sources):
                yield from self._played(sources)
            else:
                for event in self._live():
                    event["clock"] = datetime.now(UTC).isoformat(timespec="milliseconds")
                    yield event

    def _played(self, sources: list[Source]) -> Iterator[Event]:
        with ExitStack() as stack:
            feeds = [
                _timed(entry, stack.enter_context(source.events()), source.fps)
                for entry, source in zip(self.site.cameras, sources, strict=True)
            ]
            cues = _without_last_endings(heapq.merge(*feeds, key=_TIME))
            for time, alike in groupby(cues, _TIME):
                if self._clock.stopped.is_set():
                    return
                while not self._inbox.empty():
                    if isinstance(station := self._inbox.get(), Station):
                        self.floors[station.entry.floor].install(station)
                yield from self._play(list(alike), time)
        for floor in self.floors.values():
            yield from floor.close_moment()

    def _play(self, cues: list[_Cue], time: float) -> Iterator[Event]:
        """Frames of one time belong to one moment. It closes before a camera's health moves on."""
        for floor in self.floors.values():
            if time >= floor.due or any(floor.has_heard(cue.entry.id) for cue in cues):
                yield from floor.close_moment()
        for _, entry, item in cues:
            if (floor := self.floors[entry.floor]).has_heard(entry.id):
                yield from floor.close_moment()
            yield from floor.take(self.stations[entry.id].take(item), time)

    def _live(self) -> Iterator[Event]:
        shared = self.stations, self.reload, self._inbox, self._clock, self._unattended
        shifts = {entry.id: Shift(entry, *shared, self.frames[entry.id]) for entry in self.site.cameras}
        self._clock.start()
        for shift in shifts.values():
            shift.start()
        try:
            working = len(shifts)
            while working and not self._clock.stopped.is_set():
                wait = min(floor.due for floor in self.floors.values()) - self._clock.now()
                try:
                    message = self._inbox.get(timeout=min(max(wait, 0), 1))
                except Empty:
                    message = None
                if isinstance(message, Exception):
                    raise message
                if isinstance(message, Station):
                    self.floors[message.entry.floor].install(message)
                if isinstance(message, Report):
                    yield from self._gather(message)
                    shifts[message.station.entry.id].go_on()
                working -= isinstance(message, Shift)
                for floor in self.floors.values():
                    if floor.due <= self._clock.now() or floor.has_heard_all:
                        yield from floor.close_moment()
        finally:
            self.close()
            for shift in shifts.values():
                shift.close()

    def _gather(self, report: Report) -> Iterator[Event]:
        floor = self.floors[report.station.entry.floor]
        if floor.has_heard(report.station.entry.id):
            yield from floor.close_moment()
        yield from floor.take(report, self._clock.now())


def _timed(entry: CameraEntry, items: Iterator[Frame | Offline | Online], fps: float) -> Iterator[_Cue]:
    """A recording's items, and then its end."""
    time = 0.0
    for item in items:
        time = item.time
        yield _Cue(round(time + entry.time_offset, 3), entry, item)
    time += 1 / fps
    yield _Cue(round(time + entry.time_offset, 3), entry, Offline(time, ENDED))


def _without_last_endings(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """A recording's end is news only if another of its floor goes on."""
    endings: dict[str, list[_Cue]] = {}
    for cue in cues:
        if isinstance(cue.item, Offline) and cue.item.reason == ENDED:
            endings.setdefault(cue.entry.floor, []).append(cue)
        else:
            yield from (ending._replace(time=cue.time) for ending in endings.pop(cue.entry.floor, []))
            yield cue
