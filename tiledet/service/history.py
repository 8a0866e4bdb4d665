"""Reading a store, also while it is written. Times are Unix seconds."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from tiledet.errors import InputError
from tiledet.service.periods import DAY, HOUR, MINUTE, day_of, period_start
from tiledet.service.records import Outage, Series, Tally
from tiledet.service.store import SUMS, errors_named, is_started


@contextmanager
def open_history(path: Path, zone: ZoneInfo) -> Iterator["History"]:
    """The store as it is at this moment."""
    missing = InputError(f"{path}: holds no counts yet; `tiledet serve` fills it")
    if not path.is_file():
        raise missing
    address = f"{path.absolute().as_uri()}?mode=ro"
    with errors_named(path), closing(sqlite3.connect(address, uri=True)) as db:
        db.execute("BEGIN")
        if not is_started(db, path):
            raise missing
        yield History(db, path, zone)


class History:
    """Made by `open_history`.

    Attributes:
        labels: every series that was ever counted, with its side's name if it is a line's.
    """

    def __init__(self, db: sqlite3.Connection, path: Path, zone: ZoneInfo) -> None:
        self._db, self.path, self.zone = db, path, zone
        rows = db.execute("SELECT id, label, floor, kind, name, side FROM series").fetchall()
        self._ids = {Series(*series): id for id, _, *series in rows}
        self._series = {id: series for series, id in self._ids.items()}
        self.labels: dict[Series, str] = {Series(*series): label for _, label, *series in rows}
        self._kept_since = dict(db.execute("SELECT step, kept_since FROM steps ORDER BY step DESC"))
        if db.execute("SELECT timezone FROM site").fetchone()[0] != str(zone):
            del self._kept_since[DAY]  # They are another zone's days.

    def span(self, step: int) -> tuple[int, int]:
        """Times in the first and the last period of `step` seconds that hold a count."""
        stored = next(each for each in self._kept_since if step % each == 0)
        ends = (
            "SELECT (SELECT min(start) FROM tallies WHERE step = ?1), max(start) FROM tallies WHERE step = ?1"
        )
        first, last = self._db.execute(ends, [stored]).fetchone()
        if first is None:
            raise InputError(f"{self.path}: holds no counts yet")
        return first, last

    def tallies(self, start: int, end: int, wanted: Collection[Series]) -> dict[Series, Tally]:
        """The sums of a period, for those of the `wanted` series that have any."""
        ids = ",".join(str(self._ids[series]) for series in wanted if series in self._ids)
        rows = self._db.execute(
            f"SELECT series, {SUMS} FROM tallies"
            f" WHERE step = ? AND start >= ? AND start < ? AND +series IN ({ids}) GROUP BY series",
            [self._coarsest_step(start, end), start, end],
        )
        return {self._series[id]: Tally(*sums) for id, *sums in rows}

    def crossings(self, since: int = 0) -> dict[Series, int]:
        """Each line's crossings from the midnight `since` on."""
        rows = self._db.execute(
            "SELECT series, sum(amount) FROM tallies WHERE step = ? AND start >= ?"
            " AND +series IN (SELECT id FROM series WHERE kind = 'line') GROUP BY series",
            [DAY if DAY in self._kept_since else HOUR, since],
        )
        return {self._series[id]: round(total) for id, total in rows}

    def heat(self, floor: str, start: float, end: float) -> np.ndarray:
        """(N, 3): x and y in `CELL`s, and person-seconds, of the days or old months that start then."""
        rows = self._db.execute(
            "SELECT x, y, sum(seconds) FROM heat WHERE series = ? AND start >= ? AND start < ? GROUP BY x, y",
            [self._ids.get(Series(floor, "floor", floor)), start, end],
        )
        return np.reshape(rows.fetchall(), (-1, 3))

    def outages(self, start: float, end: float, limit: int) -> list[Outage]:
        """The latest of those that overlap a period, newest first."""
        rows = self._db.execute(
            "SELECT subject, name, start, end, status, reason FROM outages"
            " WHERE start < ? AND (end IS NULL OR end > ?) ORDER BY start DESC LIMIT ?",
            [end, start, limit],
        )
        return [Outage(*row) for row in rows]

    def outage_counts(self) -> dict[tuple[str, str], int]:
        """By subject and name."""
        rows = self._db.execute("SELECT subject, name, count(*) FROM outages GROUP BY subject, name")
        return {(subject, name): count for subject, name, count in rows}

    def alerts(self, start: float, end: float, limit: int) -> list[dict[str, Any]]:
        """The latest events of capacity and long stays in a period, newest first."""
        rows = self._db.execute(
            "SELECT event FROM alerts WHERE time >= ? AND time < ? ORDER BY rowid DESC LIMIT ?",
            [start, end, limit],
        )
        return [json.loads(event) for (event,) in rows]

    def _coarsest_step(self, start: int, end: int) -> int:
        for step, kept_since in self._kept_since.items():
            if start >= kept_since and all(
                period_start(edge, step, self.zone) == edge for edge in (start, end)
            ):
                return step
        raise InputError(
            f"{self.path}: what came before {day_of(self._kept_since[MINUTE], self.zone)} is rolled up, and"
            f" {day_of(start, self.zone)} is not kept in such detail; ask for whole hours or for later days"
        )
