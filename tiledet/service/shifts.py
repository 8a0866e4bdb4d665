"""A thread for each camera, so that one that is offline, slow or broken holds up no other."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from time import monotonic
from typing import TypeAlias

import cv2
import torch

from tiledet.errors import InputError
from tiledet.formats.address import hide_passwords
from tiledet.formats.source import Events, Frame, Offline, Online
from tiledet.service.site import CameraEntry
from tiledet.service.station import Report, Station, source_of

ENDED = "the recording has ended"
FIRST_RETRY, SLOWEST_RETRY = 1.0, 30.0  # s after a failure
LATE = 0.5  # s behind the clock, from which a recording's frames are skipped as a camera's would be
LAST_WAIT = 5.0  # s for a thread to finish its frame
CORE_WAIT = 0.5  # s, after which a camera goes ahead, as the cores may be held by cameras that are stuck

# A report; a new model; a failure that ends the run; a shift that is over; or nothing, to wake the reader.
Message: TypeAlias = "Report | Station | Exception | Shift | None"

logger = logging.getLogger(__name__)

_cores = Semaphore(os.cpu_count() or 1)


@contextmanager
def _turn_on_a_core() -> Iterator[None]:
    """Cameras that all detect at once push each other out of the processor's cache."""
    has_core = _cores.acquire(timeout=CORE_WAIT)
    try:
        yield
    finally:
        if has_core:
            _cores.release()


class Clock:
    """Seconds since a run began.

    Attributes:
        durations: by floor, its longest recording's, after which all of them start again.
    """

    def __init__(self) -> None:
        self.stopped = Event()
        self.durations: dict[str, float] = {}
        self.start()

    def start(self) -> None:
        self._zero = monotonic()

    def now(self) -> float:
        return monotonic() - self._zero

    def wait_until(self, time: float) -> bool:
        """False if the run was stopped first."""
        return not self.stopped.wait(max(time - self.now(), 0))


class Shift(Thread):
    """Reads one camera and detects. It hands in one report at a time, and waits for `go_on`.

    Args:
        stations: where it finds the camera's newest model.
        load: puts one there.
        tally: where it counts the frames that were `judged`, and those `skipped` for want of time.
    """

    def __init__(
        self,
        entry: CameraEntry,
        stations: Mapping[str, Station],
        load: Callable[[str], None],
        inbox: "SimpleQueue[Message]",
        clock: Clock,
        unattended: bool,
        tally: dict[str, int],
    ) -> None:
        super().__init__(name=f"camera {entry.id}", daemon=True)
        self._entry, self._stations, self._load = entry, stations, load
        self._inbox, self._clock, self._unattended = inbox, clock, unattended
        self._station, self._turn = stations[entry.id], Semaphore()
        self._items: Events | None = None
        self._pause, self._tally = FIRST_RETRY, tally

    def go_on(self) -> None:
        self._turn.release()

    def close(self) -> None:
        """After the clock has stopped."""
        if self._items:
            self._items.close()
        self.go_on()
        self.join(LAST_WAIT)

    def run(self) -> None:
        # The cameras keep the cores busy. Threads that helped one would spin between its frames.
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
        while not self._clock.stopped.is_set():
            try:
                if not self._stations[self._entry.id].is_loaded:
                    self._load(self._entry.id)
                self._watch()
                if not self._unattended:
                    break
            except Exception as error:
                if not self._unattended:
                    self._inbox.put(error)
                    break
                if not isinstance(error, InputError | OSError):
                    logger.debug("%s failed", self.name, exc_info=True)
                self._tell(Offline(self._clock.now(), hide_passwords(str(error) or repr(error))))
                self._clock.stopped.wait(self._pause)
                self._pause = min(2 * self._pause, SLOWEST_RETRY)
        self._inbox.put(self)

    def _watch(self) -> None:
        """Read the source to its end, if it has one."""
        clock, floor = self._clock, self._entry.floor
        source = source_of(self._entry, self._stations[self._entry.id].scene)
        start = clock.now() if source.is_live else 0.0
        if not source.is_live and self._unattended:
            clock.durations[floor] = max((source.length or 1) / source.fps, clock.durations.get(floor, 0))
            # It joins the round that the others are in, or the next if too little of that is left.
            start = (clock.now() + LATE) // clock.durations[floor] * clock.durations[floor]
        end, told_at, number = start, -LATE, None
        with source.events() as self._items:
            if not source.is_live and not self._station.is_healthy:
                self._tell(Online(clock.now()))
            for item in () if clock.stopped.is_set() else self._items:
                end = start + item.time + self._entry.time_offset
                is_late = isinstance(item, Frame) and not source.is_live and end < clock.now() - LATE
                if is_late and clock.now() - told_at < LATE:
                    continue
                if not clock.wait_until(end if not source.is_live else start + item.time):
                    return
                self._tell(item, start)
                told_at, self._pause = clock.now(), FIRST_RETRY
                if isinstance(item, Frame):
                    self._tally["judged"] += 1
                    self._tally["skipped"] += item.number - number - 1 if number else 0
                    number = item.number
        again = start + clock.durations.get(floor, float("inf"))
        if source.is_live or again - end > LATE + 1 / source.fps:
            self._tell(Offline(clock.now(), ENDED))
        if self._unattended:
            clock.wait_until(clock.now() + FIRST_RETRY if source.is_live else again - LATE / 2)

    def _tell(self, item: Frame | Offline | Online, start: float | None = None) -> None:
        """Without a `start`, the item's time is the run's own."""
        start = -self._entry.time_offset if start is None else start
        newest = self._stations[self._entry.id]
        if newest is not self._station:
            if not self._station.is_healthy:
                newest.take(Online(item.time), start)  # so that it says when the fault is over
            self._station = newest
        with _turn_on_a_core():
            report = newest.take(item, start)
        if not self._clock.stopped.is_set():
            self._turn.acquire()
            self._inbox.put(report)
