import time
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest

from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.service.service import Service
from tiledet.service.site import load_site

ODD = '=<img src=x onerror="document.title=1">/+#,é'  # a formula, markup, wildcards and a separator


class ScriptedRun:
    """Stands in for a `SiteRun`, whose events a test writes itself."""

    def __init__(self, scene):
        self.floors = {"cafe": SimpleNamespace(room=scene.room, scenes={"east": scene})}
        self.pictures, self._events = {}, SimpleQueue()
        self.frames = {"east": {"judged": 7, "skipped": 1}}

    def say(self, kind, **details):
        self._events.put({"event": kind, "time": 0, "floor": "cafe", **details})

    def see(self, *positions, taken=()):
        """A camera that is online, these people, and every seat and zone."""
        room = self.floors["cafe"].room
        people = [
            {"position": at, "track": n, "posture": "standing", "seat": None}
            for n, at in enumerate(positions)
        ]
        self.say("camera online", camera="east")
        for seat in room.all_seats:
            self.say("seat", seat=seat.id, taken=seat.id in taken, since=0)
        for zone in room.zones:
            self.say("zone", zone=zone.id, count=len(people))
        self.say("people", count=len(people), people=people)

    def go_blind(self):
        room = self.floors["cafe"].room
        self.say("camera offline", camera="east", reason="connection lost")
        for seat in room.all_seats:
            self.say("seat", seat=seat.id, taken=None, since=0)
        for zone in room.zones:
            self.say("zone", zone=zone.id, count=None)
        self.say("people", count=None, people=[])

    def events(self):
        return iter(self._events.get, None)

    def close(self):
        self._events.put(None)


@pytest.fixture
def odd():
    return ODD


@pytest.fixture
def room():
    return Room(
        floor=[(0, 0), (6, 0), (6, 5), (0, 5)],
        seats=[
            {"id": "A", "position": (1, 2), "facing_deg": 0},
            {"id": ODD, "position": (2, 2), "facing_deg": 180},
        ],
        zones=[{"id": "till", "polygon": [(4, 0), (6, 0), (6, 2), (4, 2)], "capacity": 1}],
        lines=[{"id": "door", "start": (3, 3), "end": (3, 5), "left": "in", "right": "out"}],
    )


@pytest.fixture
def scene(room):
    camera = Camera.mounted(size=(480, 360), position=(3, -2, 3), heading_deg=90, tilt_deg=35, fov_deg=75)
    return Scene(camera, np.full((360, 480, 3), 128, np.uint8), room)


@pytest.fixture
def make_site(tmp_path):
    def make_site(more="", zone="Europe/Zurich"):
        cameras = "cameras: [{id: east, model: east.tiledet, source: east.mp4, floor: cafe}]"
        (tmp_path / "site.yaml").write_text(f"{cameras}\ntimezone: {zone}\n{more}")
        return load_site(tmp_path / "site.yaml", to_run=False)

    return make_site


@pytest.fixture
def start(scene, monkeypatch):
    """Starts a site's service on a `ScriptedRun`, at ten times its usual pace."""
    for name in ("WRITE_EVERY", "RETRY_EVERY", "CHECK_EVERY"):
        monkeypatch.setattr(f"tiledet.service.service.{name}", 0.1)
    services = []

    def start(site):
        services.append(service := Service(site, ScriptedRun(scene)))
        service.start()
        return service

    yield start
    for service in services:
        service.close()


@pytest.fixture(scope="session")
def until():
    def until(condition, patience=90):
        deadline = time.monotonic() + patience
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never came true"
            time.sleep(0.02)
        return result

    return until
