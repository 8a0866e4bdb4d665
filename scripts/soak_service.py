"""Run `tiledet serve` on four RTSP cameras on loopback, while it is killed and its cameras and broker fail.

    python scripts/soak_service.py MODEL

MODEL is the tests' parlour.tiledet, which they leave in TILEDET_TEST_CACHE. Needs mediamtx, ffmpeg and
mosquitto. Each frame carries its number, so a second reader of each camera knows what the service was shown,
and when. Exits with 1 if any check fails.
"""

import argparse
import json
import signal
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple
from urllib.request import urlopen

import av
import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from scripts import loopback_broker, loopback_camera
from scripts.loopback_broker import Listener, LoopbackBroker
from scripts.loopback_camera import LoopbackCamera, encode, free_port
from scripts.parlour_play import CHANGES, FPS, frame_number, write_play
from tiledet.live.occupancy import DEFAULT_HOLD

CAMERAS = ["a", "b", "c", "d"]
PATIENCE = 600  # s; the first start may compile the model
OUTAGE = 8  # s
PAGE_EVERY = 0.25  # s, as the page asks
MAY_LOSE = 2.0  # s before a kill
APPROACH, DEPARTURE = 2.0, 1.5  # s for which someone must be seen before and after a line
LATEST = 5.0  # s after a change, from which on a report is not of that change
MAX_GROWTH = 0.05


class Fault(NamedTuple):
    kind: str
    camera: str
    start: float
    end: float  # when the service was whole again


class Rig:
    """The service, its cameras and its broker, with a record of what each showed or said, and when."""

    def __init__(self, folder: Path, model: Path, cleanup: ExitStack) -> None:
        self.folder, self._cleanup, self._port = folder, cleanup, free_port()
        self.shown: dict[str, list[tuple[float, str]]] = defaultdict(list)
        self.answers: list[tuple[float, str, bool | None]] = []  # each camera's seat, when the page changes
        self.listeners: list[Listener] = []
        self._clip = encode(["-i", str(write_play(model, folder))], folder / "sent.mp4")
        self.cameras, entries = {}, []
        for name in CAMERAS:
            (folder / name).mkdir()
            camera = self.cameras[name] = LoopbackCamera(folder / name)
            cleanup.callback(camera.stop)
            entries.append({"id": name, "model": str(model.absolute()), "source": camera.url, "scene": "."})
            self.start_camera(name)
        self.broker = LoopbackBroker(folder, free_port())
        cleanup.callback(self.broker.stop)
        self.start_broker()
        login = {"username": loopback_broker.USER, "password": loopback_broker.PASSWORD}
        mqtt = {"host": "127.0.0.1", "port": self.broker.port, **login}
        (folder / "site.yaml").write_text(json.dumps({"cameras": entries, "mqtt": mqtt}))
        self.start_service()
        Thread(target=self._view, daemon=True).start()

    def start_service(self) -> None:
        command = [Path(sys.executable).with_name("tiledet"), "serve", "site.yaml", "--port", str(self._port)]
        with (self.folder / "log").open("a") as log:
            # In a session of its own, as under systemd, it is not scheduled as one with the cameras.
            self.service = psutil.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        self._cleanup.callback(lambda process=self.service: process.poll() is None and process.kill())

    def start_camera(self, name: str) -> None:
        self.cameras[name].start(self._clip)
        Thread(target=self._witness, args=[name], daemon=True).start()

    def start_broker(self) -> None:
        self.broker.start()
        self.listeners.append(Listener(self.broker))

    def state(self) -> dict[str, Any] | None:
        address = f"http://127.0.0.1:{self._port}/api/state"
        with (
            suppress(OSError, ValueError, HTTPException),
            urlopen(address) as answer,
        ):  # A kill may cut it off.
            return json.load(answer)

    def retained(self, topic: str) -> str | None:
        return self.listeners[-1].latest.get(f"tiledet/site/{topic}")

    def is_whole(self) -> bool:
        cameras = (self.state() or {"cameras": {"": {"status": "gone"}}})["cameras"].values()
        return {self.retained("status"), *(camera["status"] for camera in cameras)} == {"online"}

    def until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                sys.exit(f"{(self.folder / 'log').read_text()}\nFAILED: {what} never came")
            time.sleep(0.2)

    def megabytes(self) -> float:
        memory = self.service.memory_info()
        return (memory.rss - memory.shared) / 1e6

    def stored(self, sql: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.folder / "site.db")) as store:
            return store.execute(sql, values).fetchall()

    def _witness(self, name: str) -> None:
        """Until the camera fails."""
        options, has_connected = {"rtsp_transport": "tcp", "analyzeduration": "1", "fpsprobesize": "0"}, False
        while not has_connected:
            time.sleep(0.2)
            with suppress(av.FFmpegError), av.open(self.cameras[name].url, options=options) as video:
                has_connected = True
                for frame in video.decode(video=0):
                    if change := CHANGES.get(frame_number(frame.to_ndarray(format="gray"))):
                        self.shown[name].append((time.time(), change))

    def _view(self) -> None:
        seats: dict[str, bool | None] = {}
        while True:
            for name, floor in (self.state() or {"floors": {}})["floors"].items():
                if (taken := floor["seats"].get("left")) != seats.get(name):
                    self.answers.append((time.time(), name, taken))
                    seats[name] = taken
            time.sleep(PAGE_EVERY)


def provoke(rig: Rig, kind: str, camera: str) -> Fault:
    """Cause a fault, see it announced in MQTT, and repair it."""
    start, broker_outages = time.time(), int(rig.retained("broker/outages"))
    if kind == "service":
        rig.service.kill()
        rig.service.wait()
        rig.until(lambda: rig.retained("status") == "offline", "the last will")
        rig.start_service()
    elif kind == "camera":
        rig.cameras[camera].stop()
        rig.until(lambda: rig.retained(f"camera/{camera}/status") == "offline", "the camera's outage in MQTT")
        rig.until(lambda: rig.retained(f"floor/{camera}/count") == "None", "the unknown count in MQTT")
        time.sleep(OUTAGE)
        rig.start_camera(camera)
    else:
        rig.listeners[-1].close()
        rig.broker.stop()
        time.sleep(OUTAGE)
        rig.start_broker()
        rig.until(lambda: rig.retained("broker/outages") == str(broker_outages + 1), "the broker's outage")
    rig.until(rig.is_whole, f"the end of the {kind}'s outage")
    return Fault(kind, camera, start, time.time())


def is_watched(faults: list[Fault], camera: str, start: float, end: float, by_mqtt: bool = False) -> bool:
    return not any(
        fault.start - MAY_LOSE * (fault.kind == "service") < end and start < fault.end
        for fault in faults
        if {"service": True, "camera": fault.camera == camera, "broker": by_mqtt}[fault.kind]
    )


def check_crossings(rig: Rig, faults: list[Fault], totals: dict[str, str]) -> Iterator[tuple[bool, str]]:
    due = lost = extra = wrong_totals = 0
    sql = "SELECT time FROM crossings JOIN series ON id = series WHERE floor = ? AND label = ?"
    for camera, side in ((camera, side) for camera in CAMERAS for side in ("in", "out")):
        stored = [moment for (moment,) in rig.stored(sql, camera, side)]
        wrong_totals += totals[f"tiledet/site/floor/{camera}/line/door/{side}"] != str(len(stored))
        for moment in (moment for moment, change in rig.shown[camera] if change == side):
            match = next((each for each in stored if -1 < each - moment < LATEST), None)
            stored = [each for each in stored if each != match]
            if is_watched(faults, camera, moment - APPROACH, moment + DEPARTURE):
                due, lost = due + 1, lost + (match is None)
        extra += len(stored)
    yield due > 0 and not lost + extra, f"{due} crossings in view: {lost} lost, {extra} twice or invented"
    yield not wrong_totals, f"{wrong_totals} totals in MQTT differ from the store's"


def check_outages(rig: Rig, faults: list[Fault]) -> Iterator[tuple[bool, str]]:
    for kind in ("service", "camera", "broker"):
        stored = rig.stored("SELECT start, end, name FROM outages WHERE subject = ? ORDER BY start", kind)
        caused = [fault for fault in faults[1:-1] if fault.kind == kind]
        offsets = [
            start - fault.start
            for (start, end, name), fault in zip(stored, caused, strict=False)
            if name in ("", fault.camera) and end and fault.start < end < fault.end + 1
        ]
        worst = max(map(abs, offsets), default=0)
        verdict = len(stored) == len(offsets) == len(caused) and worst <= MAY_LOSE
        yield verdict, f"{len(caused)} {kind} outages: {len(stored)} stored, which start within {worst:.1f} s"


def check_delays(rig: Rig, faults: list[Fault]) -> Iterator[tuple[bool, str]]:
    heard = [
        (moment, topic.split("/")[3], {"ON": True, "OFF": False}.get(text))
        for listener in rig.listeners
        for moment, topic, text in listener.heard
        if topic.endswith("/seat/left")
    ]
    for way, reports in {"the page": rig.answers, "MQTT": heard}.items():
        for change, taken in {"sits": True, "rises": False}.items():
            delays = [
                next(
                    (at - moment for at, *said in reports if at > moment and said == [camera, taken]), np.inf
                )
                for camera in CAMERAS
                for moment, shown in rig.shown[camera]
                if shown == change
                and is_watched(faults, camera, moment - LATEST, moment + LATEST, way == "MQTT")
            ]
            late = sum(delay > DEFAULT_HOLD + 1 for delay in delays)
            spread = f"{statistics.median(delays):.2f} s (median), {max(delays):.2f} s at most"
            yield not late, f"someone {change}, {len(delays)} times: in {way} after {spread}; {late} late"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--faults", type=int, default=10, help="of each kind")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing is left running

    with ExitStack() as cleanup:
        rig = Rig(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), args.model, cleanup)
        rig.until(rig.is_whole, "the start")
        began, memory = time.time(), []
        faults = [Fault("service", "", 0, began)]
        # The kills come first, so that one process then lives long enough to show a leak.
        kinds = ["service"] * args.faults + ["camera", "broker"] * args.faults
        slots = np.linspace(0, 60 * args.minutes, len(kinds) + 2)[1:]
        for index, (slot, kind) in enumerate(zip(slots, [*kinds, None], strict=True)):
            time.sleep(max(began + slot - time.time(), 0))
            if kind != "service":
                memory.append(rig.megabytes())
            if kind:
                faults.append(fault := provoke(rig, kind, CAMERAS[index // 2 % len(CAMERAS)]))
                print(f"{slot / 60:.1f} min: {kind} back in {fault.end - fault.start:.0f} s", flush=True)
        faults.append(Fault("service", "", time.time(), np.inf))
        share = sum(rig.service.cpu_times()[:2]) / (time.time() - rig.service.create_time())
        rig.service.terminate()
        status = rig.service.wait()
        rig.until(lambda: rig.retained("status") == "offline", "the farewell")

        said = repr([listener.heard for listener in rig.listeners]).encode()
        said += b"".join(path.read_bytes() for path in [rig.folder / "log", *rig.folder.glob("site.db*")])
        leaks = sum(said.count(module.PASSWORD.encode()) for module in (loopback_broker, loopback_camera))
        checks = [
            *check_crossings(rig, faults, rig.listeners[-1].latest),
            *check_outages(rig, faults),
            *check_delays(rig, faults),
            (
                memory[-1] < (1 + MAX_GROWTH) * memory[0],
                f"memory, MB: {' '.join(f'{mb:.0f}' for mb in memory)}",
            ),
            (not leaks, f"{leaks} passwords in the log, the store and MQTT"),
            (status == 0, f"SIGTERM gave status {status}"),
        ]
        log = (rig.folder / "log").read_text()
    print(f"The service took {share:.0%} of a core for {len(CAMERAS)} cameras at {FPS} frames a second.")
    for has_passed, finding in checks:
        print("ok    " if has_passed else "FAILED", finding)
    if all(has_passed for has_passed, _ in checks):
        return 0
    print(log, file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
