import csv

import numpy as np
import pytest
import torch

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.live import summary as summary_module
from tiledet.live.occupancy import Occupancy
from tiledet.live.sight import Sight
from tiledet.live.summary import Summary
from tiledet.scene.room import Limits, Room

ROOM = Room(
    seats=[{"id": "A", "position": (9, 9), "facing_deg": 0}],
    zones=[{"id": "till", "polygon": [(2, -1), (4, -1), (4, 1), (2, 1)]}],
    lines=[{"id": "door", "start": (0, -1), "end": (0, 1)}],
)


def person(x, y=0.0, seat=-1, track=1):
    labels = [torch.tensor([value]) for value in (seat >= 0, seat, track)]
    position = torch.tensor([[x, y]], dtype=torch.float32)
    return Detections.of(torch.zeros(1, 4), torch.ones(1), position, *labels, seat_ids=("A",))


SITTER, NOBODY = person(9, 9, seat=0), Detections.nobody(("A",))


def play(people_at, seconds, *kinds, fps=10, hold=1.0):
    occupancy = Occupancy(ROOM, hold)
    times = (np.arange(seconds * fps) / fps).tolist()
    events = [event for time in times for event in occupancy.update(people_at(time), time)]
    return [event for event in events if event["event"] in kinds]


def test_a_seat_changes_after_the_hold_and_is_dated_back():
    events = play(lambda time: SITTER if 2 <= time < 6 else NOBODY, 9, "seat")
    told = [(event["time"], event["taken"], event["since"]) for event in events]
    assert told == [(0, False, 0), (2.9, True, 2), (6.9, False, 6)]


def test_a_sitter_who_flickers_takes_the_seat_once():
    def flickering(time):
        return SITTER if time >= 1 and round(time * 10) % 4 else NOBODY

    assert [event["taken"] for event in play(flickering, 20, "seat")] == [False, True]
    assert len(play(flickering, 20, "seat", hold=0)) > 50


def test_frames_further_apart_than_the_hold_count_at_once():
    events = play(lambda time: SITTER if time == 4 else NOBODY, 8, "seat", fps=0.5)
    assert [event["time"] for event in events] == [0, 4, 6]


def test_a_visit_has_a_count_and_a_dwell_time():
    events = play(lambda time: person(0.01 + time / 2), 12, "zone", "enter", "leave")
    assert [event["event"] for event in events] == ["zone", "enter", "zone", "leave", "zone"]
    assert [event["count"] for event in events[::2]] == [0, 1, 0]
    assert events[1]["since"] == 4
    assert events[3]["dwell"] == pytest.approx(4, abs=0.11)


@pytest.mark.parametrize("fps", [0.5, 25])
def test_crossings_have_a_direction(fps):
    events = play(lambda time: person(3 - abs(time - 6)), 12, "crossing", fps=fps)
    told = [(event["direction"], event["left"], event["right"]) for event in events]
    assert told == [("right", 0, 1), ("left", 1, 1)]


def test_neither_swaying_on_a_line_nor_passing_its_end_is_a_crossing():
    assert not play(lambda time: person(0.1 * np.sin(9 * time)), 5, "crossing")
    assert not play(lambda time: person(time - 2, y=1.2), 5, "crossing")


@pytest.mark.parametrize(("back", "since"), [(30, 0), (300, 300)])
def test_an_outage_frees_nothing_and_ends_with_the_whole_state(back, since):
    occupancy = Occupancy(ROOM)
    occupancy.update(SITTER, 0)
    occupancy.interrupt()
    assert occupancy.seats["A"].value
    assert occupancy.update(SITTER, back) == [
        {"event": "seat", "time": back, "seat": "A", "taken": True, "since": since},
        {"event": "zone", "time": back, "zone": "till", "count": 0},
    ]


@pytest.mark.parametrize("hold", [-1, np.nan, np.inf])
def test_a_senseless_hold_is_refused(hold):
    with pytest.raises(InputError, match="hold"):
        Occupancy(ROOM, hold)


def test_memory_is_bounded_and_the_sums_are_kept(monkeypatch):
    monkeypatch.setattr(summary_module, "MAX_ROWS", 50)
    occupancy = Occupancy(ROOM)
    summary = Summary(occupancy)
    for time in range(1000):  # every other second, a stranger walks through the door to the till
        people = person([-1, 3][time % 2], track=time // 2)
        occupancy.update(people, time)
        summary.add(people, time)
    assert len(occupancy._lines["door"]._sides) < 10 and len(occupancy._zones["till"]._visits) == 1
    table = summary.table()
    assert len(table["time"]) <= 50
    assert table["line door right"].sum() == 500
    assert table["zone till"] == pytest.approx(0.5)
    assert summary.heat == {(-4, 0): 499, (12, 0): 500}


def test_an_outage_is_blank_in_the_table(tmp_path):
    occupancy = Occupancy(ROOM)
    summary = Summary(occupancy)
    for time in (0.0, 1_000_001.0):
        occupancy.update(SITTER, time)
        summary.add(SITTER, time)
        if time == 0:
            summary.interrupt(0.5)
    summary.write_csv(tmp_path / "table.csv")
    assert list(csv.reader((tmp_path / "table.csv").read_text().splitlines())) == [
        ["time", "people", "zone till", "seat A", "line door left", "line door right"],
        ["0", "1", "0", "1", "0", "0"],
        ["1", "", "", "", "", ""],
        ["1000001", "1", "0", "1", "0", "0"],
    ]
    assert not summary.heat


def crowd(count, x=3.0):
    positions = torch.tensor([[x, 0.0]] * count).reshape(-1, 2)
    return Detections.of(torch.zeros(count, 4), torch.ones(count), positions, tracks=torch.arange(count))


def test_what_is_out_of_sight_is_unknown_and_not_free():
    occupancy, behind = Occupancy(ROOM), Sight(lambda points: points[:, 0] < 3.5, is_whole=False)
    summary = Summary(occupancy)
    occupancy.update(SITTER, 0)
    assert occupancy.update(NOBODY, 5, behind) == [
        {"event": "seat", "time": 5, "seat": "A", "taken": None, "since": 5},
        {"event": "zone", "time": 5, "zone": "till", "count": None},
    ]
    summary.add(NOBODY, 5)
    assert [name for name, values in summary.table().items() if np.isnan(values)] == [
        "people",
        "zone till",
        "seat A",
    ]
    assert occupancy.update(NOBODY, 6, behind) == []
    lines = {"door": {"left": 0, "right": 0}}
    assert occupancy.state() == {"count": None, "seats": {"A": None}, "zones": {"till": None}, "lines": lines}
    assert occupancy.update(SITTER, 7)[0] == {
        "event": "seat",
        "time": 7,
        "seat": "A",
        "taken": True,
        "since": 0,
    }
    assert occupancy.state() == {"count": 1, "seats": {"A": True}, "zones": {"till": 0}, "lines": lines}


@pytest.mark.parametrize("zone", ["till", None])
def test_limits_raise_events_once_each_and_not_for_a_flicker(zone):
    limits = {"capacity": 2, "longest_stay": 6}
    room = Room(zones=[ROOM.zones[0].model_copy(update=limits)]) if zone else ROOM
    occupancy, counts = (
        Occupancy(room, 1, Limits() if zone else Limits(**limits)),
        [1, 3, 1, 1] + [3] * 6 + [1] * 10,
    )
    events = [
        event for step, count in enumerate(counts) for event in occupancy.update(crowd(count), step / 2)
    ]
    assert [event for event in events if event["event"] in ("capacity", "long stay")] == [
        {"event": "capacity", "time": 2.5, "zone": zone, "count": 3, "capacity": 2, "exceeded": True},
        {"event": "capacity", "time": 5.5, "zone": zone, "count": 1, "capacity": 2, "exceeded": False},
        {"event": "long stay", "time": 6.5, "zone": zone, "track": 0, "dwell": 6.5, "longest_stay": 6},
    ]


def test_sides_have_names_and_an_edited_room_keeps_its_counts():
    line = ROOM.lines[0].model_copy(update={"left": "out", "right": "in"})
    before, after = Occupancy(ROOM), Occupancy(ROOM.model_copy(update={"lines": [line]}))
    for time, x in enumerate([-1, 3]):
        before.update(person(x), time)
    after.take_over(before)
    assert [event["event"] for event in after.update(person(3), 2)] == ["seat", "zone"]
    assert after.zones == {"till": {1: 1}}
    crossing = after.update(person(-1), 3)[-1]
    assert [crossing[key] for key in ("direction", "side", "left", "right")] == ["left", "out", 1, 1]
    assert [*Summary(after).table()][-2:] == ["line door out", "line door in"]
