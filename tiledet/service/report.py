"""Stored counts as a table by the clock: a row for each period and each thing counted."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple, TextIO, get_args

from jinja2 import Environment, PackageLoader

from tiledet.errors import InputError
from tiledet.formats.records import to_cell
from tiledet.service.history import History
from tiledet.service.periods import MINUTE, format_time, period_edges
from tiledet.service.records import Kind, Series, Tally

KINDS = get_args(Kind)
MAX_OUTAGES_SHOWN = 200


class Row(NamedTuple):
    """None is unknown, or does not apply to the `kind`.

    Attributes:
        observed: the share of the period in which the thing was known. The rest speak of that share.
        mean: people on a floor or in a zone, or the share of time that a seat was taken or a camera online.
        visits, mean_dwell: how many stays in a zone or seat ended, and their mean seconds.
    """

    start: str
    end: str
    floor: str
    kind: str
    name: str
    side: str | None
    observed: float
    mean: float | None
    peak: int | None
    crossings: int | None
    visits: int | None
    mean_dwell: float | None


def select(history: History, floors: Sequence[str] = (), kinds: Sequence[str] = ()) -> list[Series]:
    """The series of those floors and kinds, or of all, in the order of a report."""
    chosen = [
        series
        for series in history.labels
        if series.floor in (floors or [series.floor]) and series.kind in (kinds or KINDS)
    ]
    return sorted(chosen, key=lambda series: (series.floor, KINDS.index(series.kind)))


def rows(
    history: History, chosen: list[Series], start: float, end: float, step: int | None, max_rows: int
) -> Iterator[Row]:
    """The range, widened to whole minutes, in periods of `step` seconds by the clock or else as one."""
    zone = history.zone
    if end <= start:
        raise InputError(
            f"the end, {format_time(end, zone)}, is not after the start, {format_time(start, zone)}"
        )
    if step and (end - start) / step * max(len(chosen), 1) > max_rows:
        raise InputError(f"that would be over {max_rows:,} rows; choose a longer step or a shorter time")
    ends = [math.floor(start / MINUTE) * MINUTE, math.ceil(end / MINUTE) * MINUTE]
    for first, last in pairwise(period_edges(ends[0], ends[1], step, zone) if step else ends):
        tallies = history.tallies(first, last, chosen)
        period = format_time(first, zone), format_time(last, zone)
        for series in chosen:
            yield _row(period, last - first, series, history.labels[series], tallies.get(series) or Tally())


def write_csv(table: Iterable[Row], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(Row._fields)
    writer.writerows([to_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in table)


def write_html(title: str, history: History, table: Iterable[Row], whole: list[Row], file: TextIO) -> None:
    """One page that needs nothing else. `whole` has the same rows as `table`, for its range as one period."""
    floors: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in table:
        if row.kind in ("floor", "zone", "line"):
            floors[row.floor][row.start].append(row)
    start, end = (datetime.fromisoformat(moment).timestamp() for moment in whole[0][:2])
    pages = Environment(loader=PackageLoader("tiledet.service"), autoescape=True, trim_blocks=True)
    pages.filters["duration"] = _duration
    pages.filters["clock"] = lambda moment: format_time(moment, history.zone)[:19].replace("T", " ")
    outages = history.outages(start, end, MAX_OUTAGES_SHOWN)
    page = pages.get_template("report.html")
    file.writelines(
        page.generate(title=title, zone=history.zone, floors=floors, whole=whole, outages=outages)
    )


def _row(period: tuple[str, str], seconds: int, series: Series, label: str, tally: Tally) -> Row:
    kind, is_known = series.kind, bool(tally.observed or tally.amount or tally.visits)
    return Row(
        *period,
        series.floor,
        kind,
        series.name,
        side=label or None,
        observed=round(min(tally.observed / seconds, 1), 6),
        mean=round(tally.amount / tally.observed, 3) if tally.observed and kind != "line" else None,
        peak=tally.peak if tally.observed and kind in ("floor", "zone") else None,
        crossings=round(tally.amount) if is_known and kind == "line" else None,
        visits=tally.visits if is_known and kind in ("zone", "seat") else None,
        mean_dwell=round(tally.dwell / tally.visits, 1) if tally.visits else None,
    )


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
