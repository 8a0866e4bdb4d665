"""Periods by a site's own clock, in which a day may have 23 or 25 hours. Times are Unix seconds."""

import re
from bisect import bisect_right
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from tiledet.errors import InputError

MINUTE, QUARTER, HOUR, DAY, WEEK = 60, 900, 3600, 86_400, 604_800
UNITS = {"s": 1, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
YEARS = range(1970, 2200)


def parse_step(text: str) -> int:
    """The seconds by the clock in a step such as 15m, 1h, 1d or 1w."""
    typed = re.fullmatch(r"\s*(\d{1,5})\s*([a-z]+)\s*", text.lower())
    step = int(typed[1]) * UNITS.get(typed[2], 0) if typed else 0
    if not step or step % MINUTE or (DAY % step and step % DAY) or step > 366 * DAY:
        raise InputError(
            f"step {text!r}: should be whole minutes that divide a day, or days or weeks: 15m, 1h, 1d, 1w"
        )
    return step


def parse_time(text: str, zone: ZoneInfo) -> float:
    """An ISO 8601 date or time. One without an offset is on the clock of `zone`."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = datetime.min
    if moment.year not in YEARS:
        raise InputError(f"time {text!r}: should be like 2026-03-29 or 2026-03-29T14:30")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def format_time(moment: float, zone: ZoneInfo) -> str:
    """ISO 8601 on the clock of `zone`. The offset tells apart the two passes of autumn's repeated hour."""
    return datetime.fromtimestamp(moment, zone).isoformat(timespec="seconds")


def day_of(moment: float, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(moment, zone).date()


def midnight(day: date, zone: ZoneInfo) -> int:
    """The start of `day`."""
    return int(datetime.combine(day, time(), zone).timestamp())


def period_start(moment: float, step: int, zone: ZoneInfo) -> int:
    """The start of the period that holds `moment`. Weeks start on Mondays, and other long steps that day."""
    day = day_of(moment, zone)
    if step >= DAY:
        return midnight(day - timedelta(day.weekday() if step % WEEK == 0 else 0), zone)
    starts = _starts(day, step, zone)
    return starts[bisect_right(starts, moment) - 1]


def period_end(moment: float, step: int, zone: ZoneInfo) -> int:
    """The end of the period that holds `moment`."""
    if step >= DAY:
        return midnight(day_of(period_start(moment, step, zone), zone) + timedelta(step // DAY), zone)
    starts = _starts(day_of(moment, zone), step, zone)
    return starts[bisect_right(starts, moment)]


def period_edges(start: int, end: int, step: int, zone: ZoneInfo) -> list[int]:
    """`start`, each time that a period ends before `end`, and `end`."""
    edges = [start]
    while edges[-1] < end:
        edges.append(min(period_end(edges[-1], step, zone), end))
    return edges


@lru_cache(maxsize=32)
def _starts(day: date, step: int, zone: ZoneInfo) -> list[int]:
    """Where the periods of `day` start, and the next day's first."""
    first, last = midnight(day, zone), midnight(day + timedelta(1), zone)
    starts = {first, last}
    for seconds in range(0, DAY, step):
        # A time that spring skips falls after the jump. One that autumn repeats comes again with fold=1.
        reading = datetime.combine(day, time(), zone) + timedelta(seconds=seconds)
        once, again = int(reading.timestamp()), int(reading.replace(fold=1).timestamp())
        starts |= {once, max(once, again)} if step <= HOUR else {once}
    return sorted(start for start in starts if first <= start <= last)
