import csv

import numpy as np
import pytest
import torch

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.live import summary as summary_module
from tiledet.live.occupancy import Occupancy
from tiledet.live.summary import Summary
from tiledet.scene.room import Room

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
