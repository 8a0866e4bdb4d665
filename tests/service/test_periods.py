from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from tiledet.errors import InputError
from tiledet.service.periods import (
    DAY,
    HOUR,
    WEEK,
    format_time,
    parse_step,
    parse_time,
    period_edges,
    period_start,
)

ZURICH = ZoneInfo("Europe/Zurich")
CHANGES = [
    ("Europe/Zurich", "2026-03-28"),
    ("Europe/Zurich", "2026-10-24"),
    ("America/Santiago", "2026-09-05"),  # has no midnight
    ("America/Havana", "2026-10-31"),  # has two
    ("Australia/Lord_Howe", "2026-04-04"),  # by half an hour
    ("Australia/Lord_Howe", "2026-10-03"),
    ("Asia/Kathmandu", "2026-12-30"),  # 5:45 ahead
]


@pytest.mark.parametrize(("name", "day"), CHANGES)
@pytest.mark.parametrize("step", [900, HOUR, 6 * HOUR, DAY])
def test_periods_change_where_a_wall_clock_says(name, day, step):
    zone = ZoneInfo(name)
    start = int(parse_time(day, zone))
    minutes = range(start, start + 3 * DAY, 60)
    clocks = [datetime.fromtimestamp(minute, zone) for minute in minutes]
    seconds = [clock.hour * 3600 + clock.minute * 60 for clock in clocks]
    periods = [(clock.date(), second // step) for clock, second in zip(clocks, seconds, strict=True)]
    expected = [
        minute
        for index, minute in enumerate(minutes)
        if periods[index] != periods[index - 1] or (step <= HOUR and seconds[index] % step == 0)
    ]
    assert period_edges(start, minutes.stop, step, zone) == [*expected, minutes.stop]
    for first, last in pairwise(expected):
        assert period_start(first, step, zone) == period_start(last - 0.001, step, zone) == first


def test_weeks_start_on_mondays():
    start, end = (int(parse_time(day, ZURICH)) for day in ("2026-03-26", "2026-04-07"))
    days = [format_time(edge, ZURICH)[5:16] for edge in period_edges(start, end, WEEK, ZURICH)]
    assert days == ["03-26T00:00", "03-30T00:00", "04-06T00:00", "04-07T00:00"]


def test_steps_and_times_are_read_as_typed():
    assert [parse_step(text) for text in ("60s", "15 min", "1H", "90m", "1d", "2w")] == [
        60,
        900,
        HOUR,
        5400,
        DAY,
        2 * WEEK,
    ]
    noon = ["2026-07-01 12:00", "2026-07-01t10:00z", " 2026-07-01T11:00:00+01:00"]
    assert {parse_time(text, ZURICH) for text in noon} == {1782900000}
    for text in ("", "1", "0h", "10s", "7m", "25h", "-1h", "1y", "99999w"):
        with pytest.raises(InputError, match="should be whole minutes"):
            parse_step(text)
    for text in ("01/02/2026", "yesterday", "2026-02-30", "9999-12-31", "0001-01-01"):
        with pytest.raises(InputError, match="should be like"):
            parse_time(text, ZURICH)
