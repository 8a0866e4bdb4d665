"""Put the cameras of a floor into the coordinates and the clock of its first."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Timer
from time import monotonic

import numpy as np

from tiledet.deploy.detector import Detector, load
from tiledet.errors import InputError
from tiledet.formats.source import Events
from tiledet.live.lookout import Lookout
from tiledet.service.site import CameraEntry
from tiledet.service.station import source_of
from tiledet.tracking.alignment import Alignment
from tiledet.tracking.registration import Registration, Walks, register

SURE = 0.7  # the score from which a person is seen, and not just carried along


def watch_walks(cameras: list[CameraEntry], seconds: float, compiled: bool = True) -> dict[str, Walks]:
    """By camera, whom it sees in so many `seconds` of its source, in its own coordinates and time."""
    detectors, sources = (
        [load(camera.model, compiled=compiled) for camera in cameras],
        list(map(source_of, cameras)),
    )
    for camera, detector in zip(cameras, detectors, strict=True):
        if not detector.scene:
            raise InputError(f"{camera.model}: gives no floor positions, so cannot share a floor")
    with ThreadPoolExecutor(len(cameras)) as pool, ExitStack() as stack:
        jobs, zero = {}, monotonic()
        for camera, detector, source in zip(cameras, detectors, sources, strict=True):
            items = stack.enter_context(source.events())
            if source.is_live:  # It may never give the frame that is late enough.
                (timer := Timer(seconds, items.close)).start()
                stack.callback(timer.cancel)
            jobs[camera.id] = pool.submit(_walks, detector, items, seconds, zero if source.is_live else None)
        return {name: job.result() for name, job in jobs.items()}


def align(
    cameras: list[CameraEntry], walks: dict[str, Walks], max_offset: float
) -> Iterator[tuple[CameraEntry, Registration | InputError]]:
    """For each camera but the first, its place or why it has none. It need only overlap one that has."""
    first, *waiting = cameras
    known = _placed(walks[first.id], first.alignment, first.time_offset)
    failures: dict[str, InputError] = {}
    while camera := next((each for each in waiting if each.id not in failures), None):
        try:
            found = register(walks[camera.id], known, max_offset, camera.time_offset)
        except InputError as error:
            failures[camera.id] = error
            continue
        yield camera, found
        waiting.remove(camera)
        failures.clear()
        offset = camera.time_offset if found.time_offset is None else found.time_offset
        more = _placed(walks[camera.id], found.alignment, offset)
        known += Walks(more.times, more.places, more.ids + known.ids.max())
    yield from ((camera, failures[camera.id]) for camera in waiting)


def _walks(detector: Detector, items: Events, seconds: float, zero: float | None) -> Walks:
    """A live source's times are counted from `zero` on the machine's clock, which all cameras share."""
    lookout, rows = Lookout(detector.stream(track=True)), [np.zeros((0, 4))]
    start = 0.0 if zero is None else monotonic() - zero
    for item in items:
        if item.time > seconds:
            break
        if (people := lookout.take(item)[0]) is not None:
            found = np.column_stack(
                [np.full(len(people), start + item.time), people.positions, people.tracks]
            )
            rows.append(found[people.scores.numpy() >= SURE])
    times, x, y, ids = np.concatenate(rows).T
    return Walks(times, x + 1j * y, ids.astype(int))


def _placed(walks: Walks, alignment: Alignment, offset: float) -> Walks:
    return Walks(walks.times + offset, alignment.factor * walks.places + complex(*alignment.shift), walks.ids)
