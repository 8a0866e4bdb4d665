"""A running site with all that outlasts a frame: the store, the broker, and models that change on disk.

Each job has a thread, so a slow disk, broker or model holds up neither the cameras nor the others.
"""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from tiledet.errors import InputError
from tiledet.scene.scene import scene_file
from tiledet.service.history import open_history
from tiledet.service.ledger import Ledger
from tiledet.service.mqtt import Bridge
from tiledet.service.records import Batch
from tiledet.service.run import SiteRun
from tiledet.service.site import Site
from tiledet.service.store import Store

WRITE_EVERY, RETRY_EVERY, PUBLISH_EVERY, CHECK_EVERY = 1.0, 5.0, 0.1, 1.0  # s
MAX_BACKLOG = 500_000  # records that wait for a full disk: about 200 MB of memory
LAST_WAIT = 10.0  # s that a stop waits for each thread

log = logging.getLogger(__name__)


class Service:
    """Runs from `start` until `close`.

    Attributes:
        store_problem: why the last write failed, or None.
    """

    def __init__(self, site: Site, run: SiteRun) -> None:
        self.site, self.run = site, run
        self.store_problem: str | None = None
        self._refusals: dict[str, str] = {}  # by camera, why its changed files were not taken up
        self._plans: dict[str, tuple[object, object]] = {}  # by floor, the room and scenes last seen
        self._revision = time.time()
        self._first_stamps = _stamps(site)  # from before any model is loaded, so that no change is missed
        self._backlog = Batch()
        self._stopping, self._write_now = Event(), Event()
        self._failures: SimpleQueue[Exception] = SimpleQueue()
        self._at_close = ExitStack()

    def start(self) -> None:
        site, at_close = self.site, self._at_close  # in reverse order
        self._store = at_close.enter_context(Store(site.store, site.timezone, time.time()))
        with open_history(site.store, site.timezone) as history:
            self._ledger = Ledger(site, history)
        self._furnish()
        at_close.callback(self._write)
        if site.mqtt:
            bridge = at_close.enter_context(closing(Bridge(site.mqtt, site.name, self._ledger.take)))
            self._spawn(lambda: self._keep_publishing(bridge))
        self._spawn(self._keep_writing)
        self._spawn(self._keep_counting)
        self._spawn(self._keep_reloading, is_awaited=False)  # It may be loading a model.
        at_close.callback(self.run.close)

    def wait(self) -> None:
        """Block until a thread fails, and raise its error. A service that limps would count wrongly."""
        raise self._failures.get()

    def close(self) -> None:
        self._stopping.set()
        self._write_now.set()
        self._at_close.close()

    def state(self) -> dict[str, Any]:
        """What `/api/state` answers. `revision` changes with `/api/plan`."""
        state = self._ledger.state()
        for camera, refusal in self._refusals.copy().items():
            state["cameras"][camera]["problem"] = refusal
        frames = {camera: tally.copy() for camera, tally in self.run.frames.items()}
        return state | {
            "frames": frames,
            "store": {"problem": self.store_problem},
            "revision": self._revision,
        }

    def _spawn(self, job: Callable[[], None], is_awaited: bool = True) -> None:
        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self._failures.put(error)

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        if is_awaited:
            self._at_close.callback(thread.join, LAST_WAIT)

    def _furnish(self) -> None:
        for name, floor in self.run.floors.items():
            if (floor.room, floor.scenes) != self._plans.get(name):
                self._ledger.furnish(name, floor.room)
                self._plans[name], self._revision = (floor.room, floor.scenes), time.time()

    def _keep_counting(self) -> None:
        for event in self.run.events():
            self._furnish()
            self._ledger.take(event)
            if event["event"] == "crossing":  # so that a total which was shown does not fall after a kill
                self._write_now.set()
            elif event["event"].startswith("camera"):
                said = (event["camera"], event["event"], event.get("reason"))
                log.info("%s", ": ".join(str(part) for part in said if part))

    def _keep_writing(self) -> None:
        while not self._stopping.is_set():
            self._write()
            if self.store_problem:
                self._stopping.wait(RETRY_EVERY)
            else:
                self._write_now.wait(WRITE_EVERY)

    def _write(self) -> None:
        self._write_now.clear()
        batch, problem = self._ledger.batch(), None
        if len(self._backlog) < MAX_BACKLOG:
            self._backlog.add(batch)
            batch = Batch()
        try:
            self._store.write(self._backlog)
            self._backlog = batch
        except InputError as error:
            problem = str(error)
        if problem and problem != self.store_problem:
            log.warning("%s; counts wait in memory", problem)
        if self.store_problem and not problem:
            log.info("%s: is written again", self.site.store)
        self.store_problem = problem

    def _keep_publishing(self, bridge: Bridge) -> None:
        while not self._stopping.wait(PUBLISH_EVERY):
            bridge.publish(self.state(), self._ledger.news)

    def _keep_reloading(self) -> None:
        in_use = seen = self._first_stamps
        while not self._stopping.wait(CHECK_EVERY):
            before, seen = seen, _stamps(self.site)
            # A file that has changed since the last check may still be half written.
            for camera in [each for each in seen if in_use[each] != seen[each] == before[each]]:
                in_use = in_use | {camera: seen[camera]}
                try:
                    self.run.reload(camera)
                except (InputError, OSError) as error:
                    self._refusals[camera] = f"{error}; the version before stays in use"
                    log.warning("%s: %s", camera, self._refusals[camera])
                else:
                    self._refusals.pop(camera, None)
                    log.info("%s: took up its changed files", camera)


def _stamps(site: Site) -> dict[str, list[tuple[int, int] | None]]:
    """By camera, something that changes with its files."""
    return {
        camera.id: [
            _stamp(path) for path in (camera.model, camera.scene and scene_file(camera.scene)) if path
        ]
        for camera in site.cameras
    }


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
