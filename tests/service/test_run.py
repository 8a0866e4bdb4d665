"""A site's loop, with stand-in models that report scripted people in coordinates of their own."""

import time
from contextlib import closing
from threading import Event, Thread
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tiledet.detections import SITTING, STANDING, UNKNOWN, Detections
from tiledet.errors import InputError
from tiledet.live.coverage import Coverage
from tiledet.live.stream import Stream
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.service.film import SiteFilm
from tiledet.service.rooms import aligned
from tiledet.service.run import SiteRun
from tiledet.service.site import load_site
from tiledet.tracking.alignment import Alignment

FPS, SECONDS = 5, 12
TURNED = Alignment(turn_deg=120, shift=(3, -7), scale=1.1)
TURNED_TEXT = "alignment: {turn_deg: 120, shift: [3, -7], scale: 1.1}"
SEATS = {"w": (1, 5), "e": (11, 5)}
ROOM = Room(
    seats=[{"id": name, "position": at, "facing_deg": 0} for name, at in SEATS.items()],
    zones=[{"id": "east end", "polygon": [(10, 0), (12, 0), (12, 6), (10, 6)]}],
    lines=[{"id": "middle", "start": (6, 0), "end": (6, 6)}],
)
SPANS = {"west": (0, 9), "east": (3, 12)}  # of x, that each camera covers


def truth(at):
    """Two walkers who pass each other, and two sitters."""
    return np.array([[0.5 + 0.9 * at, 1], [11.5 - 0.9 * at, 3], *SEATS.values()])


class Span(Coverage):
    def __init__(self, name, alignment):
        super().__init__()
        self.span, self.alignment = SPANS[name], alignment
        self.places = alignment.inverse()([(x + 0.5, 3) for x in range(*self.span)])

    def covers(self, points):
        x = self.alignment(points)[:, 0]
        return (self.span[0] <= x) & (x <= self.span[1])

    judges = covers


@pytest.fixture
def world(tmp_path, monkeypatch):
    """`world.run(west, east)` takes each camera's extra keys. A frame's first pixel gives its time."""
    world = SimpleNamespace(
        frames={"west": Alignment(), "east": Alignment()}, room=ROOM, hook=lambda name: None
    )

    def load(path, compiled):
        if path.read_text():
            raise InputError(f"{path}: is not a model")
        name, own = path.stem, world.frames[path.stem].inverse()
        camera = Camera.mounted(
            size=(64, 48), position=(SPANS[name][0], -8, 4), heading_deg=70, tilt_deg=20, fov_deg=80
        )
        seats = world.room.seats[:: 1 if name == "west" else -1]
        scene = aligned(
            Scene(camera, np.zeros((48, 64, 3), np.uint8), world.room.model_copy(update={"seats": seats})),
            own,
        )
        coverage, seat_ids = Span(name, world.frames[name]), tuple(seat.id for seat in seats)

        def find(image, _):
            world.hook(name)
            places = truth(image[0, 0, 0] / FPS)
            feet = camera.project(np.pad(places, ((0, 0), (0, 1))))
            return Detections.of(
                torch.tensor(np.tile(feet, 2) + np.array([-2, -8, 2, 0])).float(),
                torch.full((4,), 0.95),
                torch.tensor(own(places)).float(),
                torch.tensor([STANDING, STANDING, SITTING, SITTING]),
                torch.tensor([UNKNOWN, UNKNOWN, *map(seat_ids.index, SEATS)]),
                seat_ids=seat_ids,
            )[torch.from_numpy(coverage.covers(own(places)))]

        return SimpleNamespace(scene=scene, sightings=lambda: Stream(find, coverage=coverage))

    def record(name, numbers=range(FPS * SECONDS), black=()):
        for old in (tmp_path / name).glob("*"):
            old.unlink()
        (tmp_path / name).mkdir(exist_ok=True)
        for number in numbers:
            image = np.random.default_rng(number).integers(100, size=(48, 64, 3)) + np.arange(64)[:, None] * 2
            image[0, 0] = number
            (tmp_path / name / f"{number}.ppm").write_bytes(
                b"P6 64 48 255 " + (image * (number not in black)).astype(np.uint8).tobytes()
            )

    def run(west="floor: hall", east="floor: hall", **options):
        lines = [
            f"- {{<<: {{fps: {FPS}}}, id: {name}, model: {name}.tiledet, source: {name}, {keys}}}"
            for name, keys in (("west", west), ("east", east))
        ]
        (tmp_path / "site.yaml").write_text("\n".join(["cameras:", *lines]))
        return SiteRun(load_site(tmp_path / "site.yaml"), **options)

    monkeypatch.setattr("tiledet.service.station.load", load)
    for name in SPANS:
        (tmp_path / f"{name}.tiledet").touch()
        record(name)
    world.record, world.run, world.folder = record, run, tmp_path
    return world


def of_kind(events, *kinds):
    return [event for event in events if event["event"].startswith(kinds)]


def assert_each_once(moments):
    ids = None
    for moment in moments:
        people = sorted(moment["people"], key=lambda person: person["track"])
        distances = np.linalg.norm(
            truth(moment["time"])[:, None] - [each["position"] for each in people], axis=2
        )
        assert len(people) == 4 and distances.min(1).max() < 0.25
        assert (ids := ids or distances.argmin(1).tolist()) == distances.argmin(1).tolist()
    assert {person["track"] for moment in moments for person in moment["people"]} == {1, 2, 3, 4}


def test_two_cameras_give_each_person_seat_and_crossing_once(world):
    run = world.run(totals={"hall": {"middle": {"left": 10, "right": 20}}})
    events = list(run.events())
    moments = of_kind(events, "people")
    assert [moment["time"] for moment in moments] == pytest.approx(np.arange(FPS * SECONDS) / FPS)
    assert_each_once(moments)
    assert list(moments[0]["people"][0]) == ["score", "posture", "position", "seat", "track"]
    assert {event["floor"] for event in events} == {"hall"} and not of_kind(events, "camera")
    assert run.state() == {
        "cameras": {name: {"status": "online", "reason": None} for name in SPANS},
        "floors": {
            "hall": {
                "count": 4,
                "seats": {"w": True, "e": True},
                "zones": {"east end": 2},
                "lines": {"middle": {"left": 11, "right": 21}},
            }
        },
    }
    assert [len(picture.people) for picture in run.pictures.values()] == [2, 2]
    assert SiteFilm(run)().shape[0] == 480


def test_cameras_may_differ_in_coordinates_rate_and_start(world):
    world.frames["east"] = TURNED
    world.record("east", range(6, FPS * SECONDS, 2))
    run = world.run(east=f"floor: hall, fps: {FPS / 2}, time_offset: 1.2, {TURNED_TEXT}")
    events = list(run.events())
    moments = of_kind(events, "people")
    assert len(moments) == FPS * SECONDS and not of_kind(events, "camera")
    assert [moment["count"] for moment in moments[:7]] == [None] * 6 + [4]
    assert_each_once(moments[10:])
    assert [seat.id for seat in run.floors["hall"].room.all_seats] == ["w", "e"]
    assert run.floors["hall"].cameras["east"].centre == pytest.approx([3, -8, 4])


def test_what_another_camera_still_sees_stays_known(world):
    world.record("east", black=range(22, 40))
    events = list(world.run().events())
    assert [(each["event"], each["camera"], each["time"]) for each in of_kind(events, "camera")] == [
        ("camera offline", "east", 4.4),
        ("camera online", "east", 8),
    ]
    meanwhile = [each for each in events if 4.4 <= each["time"] < 8]
    assert [(each["seat"], each["taken"]) for each in of_kind(meanwhile, "seat")] == [("e", None)]
    assert [each["count"] for each in of_kind(meanwhile, "zone")] == [None]
    assert len(of_kind(meanwhile, "crossing")) == 2
    assert {(each["count"], len(each["people"])) for each in of_kind(meanwhile, "people")} == {(None, 3)}
    assert of_kind(events, "people")[-1]["count"] == 4


def test_a_floor_without_a_camera_is_unknown_not_empty(world):
    world.record("west", range(10))
    world.record("east", black=range(20, FPS * SECONDS))
    run = world.run()
    events = list(run.events())
    assert [each["camera"] for each in of_kind(events, "camera offline")] == ["west", "east"]
    assert of_kind(events, "people")[-1] == {
        "event": "people",
        "time": 4,
        "count": None,
        "people": [],
        "floor": "hall",
    }
    assert run.state()["floors"]["hall"]["seats"] == {"w": None, "e": None}


def test_cameras_that_disagree_are_reported_and_not_fused(world):
    world.frames["east"] = Alignment(shift=(0, 4))
    run = world.run()
    events = list(run.events())
    (fault,) = of_kind(events, "camera")
    assert (fault["event"], fault["camera"]) == ("camera misaligned", "east") and "west" in fault["reason"]
    assert run.state()["cameras"]["east"]["status"] == "misaligned"
    last = of_kind(events, "people")[-1]
    assert last["count"] is None and len(last["people"]) == 2


def test_a_camera_without_a_floor_is_one_of_its_own_with_boxes(world):
    world.room = ROOM.model_copy(update={"zones": []})
    moments = of_kind(world.run("", "").events(), "people")
    assert [(each["floor"], each["camera"], each["frame"]) for each in moments[:3]] == [
        ("west", "west", 1),
        ("east", "east", 1),
        ("west", "west", 2),
    ]
    assert len(moments) == 2 * FPS * SECONDS and all(moments[0]["people"][0]["box"])


def test_a_zone_that_no_camera_of_its_floor_covers_is_refused(world):
    with pytest.raises(InputError, match="floor west: zone 'east end' is outside"):
        world.run("", "")


def wait_for(events, condition):
    deadline = time.monotonic() + 60
    while not condition(event := next(events)):
        assert time.monotonic() < deadline
    return event


def test_unattended_a_stuck_or_broken_camera_holds_up_no_other_and_comes_back(world, monkeypatch):
    monkeypatch.setattr("tiledet.service.shifts.FIRST_RETRY", 0.05)
    monkeypatch.setattr("tiledet.service.shifts.SLOWEST_RETRY", 0.05)
    (world.folder / "east.tiledet").write_text("damaged")
    for name in SPANS:
        world.record(name, range(3))
    stuck, release = Event(), Event()

    def hook(name):
        if name == "east" and not release.is_set():
            stuck.set()
            release.wait()
            raise RuntimeError("rtsp://admin:hunter2@host broke")

    world.hook, run = hook, world.run(unattended=True)
    with closing(run.events()) as events:
        assert (
            "is not a model"
            in wait_for(events, lambda each: each["event"] == "camera offline" and each["camera"] == "east")[
                "reason"
            ]
        )
        (world.folder / "east.tiledet").write_text("")
        since = wait_for(events, lambda _: stuck.is_set())["time"]
        wait_for(
            events, lambda each: each["event"] == "people" and each["time"] > since + 0.7
        )  # a second round
        release.set()
        assert "hunter2" not in wait_for(events, lambda each: "broke" in each.get("reason", ""))["reason"]
        wait_for(events, lambda each: each["event"] == "camera online" and each["camera"] == "east")
        assert "clock" in wait_for(events, lambda each: each["event"] == "people" and each["count"] == 4)
        Thread(target=run.close).start()
        list(events)


def test_a_reload_takes_up_new_zones_and_keeps_ids_and_totals(world):
    run = world.run()
    events = run.events()
    before = []
    while (event := next(events))["time"] < 9:
        before.append(event)
    (world.folder / "west.tiledet").write_text("damaged")
    with pytest.raises(InputError):
        run.reload("west")
    world.room = ROOM.model_copy(update={"zones": [ROOM.zones[0].model_copy(update={"id": "till"})]})
    run.reload("east")
    assert_each_once(of_kind([*before, *events], "people"))
    state = run.state()["floors"]["hall"]
    assert (state["zones"], state["lines"]) == (
        {"east end": 2, "till": 2},
        {"middle": {"left": 1, "right": 1}},
    )


def test_a_slow_camera_counts_the_frames_that_it_skips(world):
    world.hook, run = lambda name: name == "east" and Event().wait(0.6), world.run(unattended=True)
    with closing(run.events()) as events:
        wait_for(events, lambda _: run.frames["east"]["judged"] >= 5)
    east, west = run.frames["east"], run.frames["west"]
    assert east["skipped"] > west["skipped"] and sum(east.values()) == pytest.approx(
        sum(west.values()), abs=6
    )
