import numpy as np
import torch

from tiledet.detections import Detections
from tiledet.draw.occupancy import plot_heat_map, plot_occupancy
from tiledet.formats.frames import Frame, Offline, Online, read_image
from tiledet.live.occupancy import Occupancy
from tiledet.live.shift import CameraMoved
from tiledet.live.summary import Summary
from tiledet.live.watch import watch
from tiledet.scene.room import Room

ROOM = Room(
    floor=[(0, 0), (4, 0), (4, 3), (0, 3)],
    tables=[{"id": "T", "center": (1, 2), "size": (1, 0.5), "yaw_deg": 30}],
    seats=[{"id": r"$\A$", "position": (1, 1), "facing_deg": 0}],
    zones=[{"id": "=corner", "polygon": [(0, 0), (2, 0), (2, 2), (0, 2)]}],
    lines=[{"id": "door", "start": (3, 0), "end": (3, 1)}],
)
RIGHT, WRONG = np.zeros((6, 8, 3), np.uint8), np.ones((6, 8, 3), np.uint8)


def stream(image, time):
    if image is WRONG:
        raise CameraMoved("it has turned")
    labels = torch.tensor([[1], [0], [7]])
    return Detections.of(torch.ones(1, 4), torch.ones(1), torch.ones(1, 2), *labels, seat_ids=(r"$\A$",))


def test_a_camera_that_is_offline_or_moved_is_never_an_empty_room():
    feed = [Online(0), Frame(1, 0, RIGHT), Offline(1, "connection lost"), Online(9), Frame(2, 9, RIGHT)]
    feed += [Frame(3, 10, WRONG), Frame(4, 11, WRONG), Frame(5, 12, RIGHT), Frame(6, 13, RIGHT)]
    events = list(watch(stream, feed, Occupancy(ROOM)))
    assert [event["event"] for event in events] == [
        *["camera online", "people", "seat", "enter", "zone", "camera offline"],
        *["camera online", "people", "seat", "zone", "camera moved"],
        *["camera restored", "people", "seat", "zone", "people"],
    ]
    assert all(event.get("taken", True) and event.get("count", 1) == 1 for event in events)
    assert events[10] == {"event": "camera moved", "time": 10, "reason": "it has turned"}
    assert events[-1]["size"] == (8, 6) and events[-1]["people"][0]["track"] == 7


def test_a_covered_lens_is_no_empty_room_but_a_dim_one_is_still_watched():
    rng = np.random.default_rng(0)
    room = np.linspace(40, 200, 320).reshape(1, -1, 1).repeat(240, 0).repeat(3, 2)
    covered = np.full_like(room, 20)
    covered[5:15, 5:90] = 255  # the camera's clock
    pictures = [
        (each + rng.normal(0, 4, room.shape)).clip(0, 255).astype(np.uint8)
        for each in (room, covered, covered + 150, room / 8)
    ]
    feed = [Frame(index + 1, index, picture) for index, picture in enumerate(pictures)]
    events = [(each["event"], each["time"]) for each in watch(stream, feed, Occupancy(Room()))]
    assert events == [("people", 0), ("camera offline", 1), ("camera online", 3), ("people", 3)]


def test_the_pictures_show_what_was_seen(tmp_path):
    for name, frames in [("empty", []), ("seen", [Frame(time, time, RIGHT) for time in range(5)])]:
        summary = Summary(Occupancy(ROOM))
        list(watch(stream, frames, summary.occupancy, summary))
        plot_occupancy(summary, tmp_path / f"{name} plot.png")
        plot_heat_map(summary, tmp_path / f"{name} map.png")

    def pixels(name, colour):
        return (np.abs(read_image(tmp_path / name) - np.array(colour)).max(2) < 5).sum()

    taken, hottest = (8, 48, 107), (128, 0, 38)
    assert pixels("empty plot.png", taken) < 100 < 50_000 < pixels("seen plot.png", taken)
    assert pixels("empty map.png", hottest) < 100 < 1000 < pixels("seen map.png", hottest)


def test_a_gap_in_a_recording_adds_nothing_to_the_summary():
    feed = [Frame(1, 0, RIGHT), Frame(2, 1, RIGHT), Offline(1, "a gap"), Online(3600)]
    summary = Summary(Occupancy(ROOM))
    list(watch(stream, [*feed, Frame(3, 3600, RIGHT), Frame(4, 3601, RIGHT)], summary.occupancy, summary))
    assert sum(summary.heat.values()) == 2
    assert np.isnan(summary.table()["people"]).tolist() == [False, False, True, False, False]


def test_an_outage_does_not_count_towards_a_frozen_picture():
    feed = [Frame(1, 0, RIGHT), Frame(2, 3, RIGHT), Offline(4, "connection lost"), Online(60)]
    events = watch(stream, [*feed, Frame(3, 60, RIGHT), Frame(4, 63, RIGHT)], Occupancy(Room()))
    assert [event["event"] for event in events][-3:] == ["camera online", "people", "people"]
