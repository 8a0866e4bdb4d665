"""The store: one SQLite file, written as things happen. docs/service.md describes its tables."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from filelock import FileLock, Timeout

from tiledet.errors import InputError
from tiledet.service.periods import DAY, HOUR, MINUTE, QUARTER, day_of, midnight, period_start
from tiledet.service.records import Batch, Series, Tally

FORMAT = 1
APPLICATION = int.from_bytes(b"TDET")
# Everything is tallied at each of these steps at once, so rolling up only drops the finer ones.
STEPS = (DAY, HOUR, QUARTER, MINUTE)
DAYS_KEPT = {MINUTE: 8, QUARTER: 100}
DETAIL_DAYS = 35  # for single crossings, visits and alerts, and for a heat map of each day
OUTAGE_DAYS = 400

# Keys start with the time, so that a second's writing touches a few pages and spares an SD card.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE site (timezone TEXT, last_written REAL);
CREATE TABLE steps (step INTEGER PRIMARY KEY, kept_since INTEGER);
CREATE TABLE series (
    id INTEGER PRIMARY KEY, floor TEXT, kind TEXT, name TEXT, side INTEGER, label TEXT,
    UNIQUE (floor, kind, name, side));
CREATE TABLE tallies (
    step INTEGER, start INTEGER, series INTEGER,
    observed REAL, amount REAL, peak INTEGER, visits INTEGER, dwell REAL,
    PRIMARY KEY (step, start, series)) WITHOUT ROWID;
CREATE TABLE heat (
    series INTEGER, start INTEGER, x INTEGER, y INTEGER, seconds REAL,
    PRIMARY KEY (series, start, x, y)) WITHOUT ROWID;
CREATE TABLE visits (
    start REAL, series INTEGER, track INTEGER, end REAL, PRIMARY KEY (start, series, track)) WITHOUT ROWID;
CREATE TABLE outages (
    start REAL, subject TEXT, name TEXT, end REAL, status TEXT, reason TEXT,
    PRIMARY KEY (start, subject, name)) WITHOUT ROWID;
CREATE TABLE crossings (time REAL, series INTEGER);
CREATE TABLE alerts (time REAL, event TEXT);
INSERT INTO site VALUES (NULL, NULL);
INSERT INTO steps VALUES {", ".join(f"({step}, 0)" for step in STEPS)};
"""
ADD_TALLY = """INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    observed = observed + excluded.observed, amount = amount + excluded.amount,
    peak = max(peak, excluded.peak), visits = visits + excluded.visits, dwell = dwell + excluded.dwell"""
ADD_HEAT = "ON CONFLICT DO UPDATE SET seconds = seconds + excluded.seconds"
SUMS = "sum(observed), sum(amount), max(peak), sum(visits), sum(dwell)"


@contextmanager
def errors_named(path: Path) -> Iterator[None]:
    """Turns SQLite's errors, such as a full disk, into an InputError that names the file."""
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from error


def is_started(connection: sqlite3.Connection, path: Path) -> bool:
    """False for an empty database. One that is no store, or of a later format, raises InputError."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION:
        raise InputError(f"{path}: is another program's database, so choose another store")
    if version > FORMAT:
        raise InputError(f"{path}: is a store of format {version}, which needs a later tiledet")
    return tables > 0


class Store:
    """The one writer of a store. Opening it ends what the last run left open, and records the time since."""

    def __init__(self, path: Path, zone: ZoneInfo, now: float) -> None:
        self.path, self._zone = path, zone
        self._rolled_up: int | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened, errors_named(path):
            try:
                opened.enter_context(FileLock(f"{path.resolve()}.lock", blocking=False, thread_local=False))
            except Timeout:
                raise InputError(f"{path}: is in use by another `tiledet serve`") from None
            self._db = opened.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
            exists = is_started(self._db, path)
            # In a write-ahead log no reader holds up the writer.
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8000000")
            if not exists:
                self._db.executescript(f"BEGIN; {SCHEMA} COMMIT")
            self._db.create_function("midnight", 1, lambda time: period_start(time, DAY, zone))
            self._db.create_function(
                "month", 1, lambda time: midnight(day_of(time, zone).replace(day=1), zone)
            )
            with self._db:
                self._resume(now)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def write(self, batch: Batch) -> None:
        """All of the batch or, with an InputError, none of it."""
        db, zone = self._db, self._zone
        with errors_named(self.path), db:
            ids = _SeriesIds(db)
            db.executemany(
                "UPDATE series SET label = ? WHERE id = ?",
                [(label, ids[series]) for series, label in batch.labels.items()],
            )
            tallies: dict[tuple[int, int, int], Tally] = defaultdict(Tally)
            for (minute, series), tally in batch.tallies.items():
                for step in STEPS:
                    tallies[step, period_start(minute, step, zone), ids[series]].add(tally)
            db.executemany(ADD_TALLY, [(*key, *vars(tally).values()) for key, tally in tallies.items()])
            db.executemany(
                f"INSERT INTO heat VALUES (?, midnight(?), ?, ?, ?) {ADD_HEAT}",
                [
                    (ids[Series(floor, "floor", floor)], start, x, y, seconds)
                    for (start, floor, x, y), seconds in batch.heat.items()
                ],
            )
            db.executemany(
                "REPLACE INTO visits VALUES (?, ?, ?, ?)",
                [(start, ids[series], track, end) for (series, start, track), end in batch.visits.items()],
            )
            db.executemany(
                "REPLACE INTO outages (subject, name, start, end, status, reason) VALUES (?, ?, ?, ?, ?, ?)",
                batch.outages.values(),
            )
            db.executemany(
                "INSERT INTO crossings VALUES (?, ?)", [(time, ids[line]) for time, line in batch.crossings]
            )
            db.executemany(
                "INSERT INTO alerts VALUES (?, ?)", [(time, json.dumps(each)) for time, each in batch.alerts]
            )
            db.execute("UPDATE site SET last_written = ?", [batch.time])
            today = period_start(batch.time, DAY, zone)
            if today != self._rolled_up:
                self._roll_up(today)
        self._rolled_up = today

    def _resume(self, now: float) -> None:
        db = self._db
        zone, stopped = db.execute("SELECT timezone, last_written FROM site").fetchone()
        if stopped is not None:
            db.execute("UPDATE outages SET end = max(start, ?) WHERE end IS NULL", [stopped])
            db.execute(
                "REPLACE INTO outages VALUES (?, 'service', '', ?, 'offline', 'the service was not running')",
                [stopped, max(now, stopped)],
            )
        if zone != str(self._zone):  # The days now start at other hours.
            db.execute(f"DELETE FROM tallies WHERE step = {DAY}")
            db.execute(
                f"INSERT INTO tallies SELECT {DAY}, midnight(start), series, {SUMS} FROM tallies"
                f" WHERE step = {HOUR} GROUP BY 2, 3"
            )
        db.execute("UPDATE site SET timezone = ?, last_written = ?", [str(self._zone), now])

    def _roll_up(self, today: int) -> None:
        db = self._db
        db.execute("UPDATE steps SET kept_since = min(kept_since, ?)", [today])  # in case the clock was ahead
        for step, days in DAYS_KEPT.items():
            oldest = period_start(today - days * DAY, DAY, self._zone)
            if db.execute("DELETE FROM tallies WHERE step = ? AND start < ?", [step, oldest]).rowcount:
                db.execute("UPDATE steps SET kept_since = max(kept_since, ?) WHERE step = ?", [oldest, step])
        oldest = today - DETAIL_DAYS * DAY
        for table, column in (("visits", "start"), ("crossings", "time"), ("alerts", "time")):
            db.execute(f"DELETE FROM {table} WHERE {column} < ?", [oldest])
        db.execute("DELETE FROM outages WHERE end < ?", [today - OUTAGE_DAYS * DAY])
        old_days = "SELECT DISTINCT series, start FROM heat WHERE start < ?"
        for day in db.execute(f"SELECT * FROM ({old_days}) WHERE start != month(start)", [oldest]).fetchall():
            rows = "FROM heat WHERE series = ?1 AND start = ?2"
            db.execute(f"INSERT INTO heat SELECT series, month(?2), x, y, seconds {rows} {ADD_HEAT}", day)
            db.execute(f"DELETE {rows}", day)


class _SeriesIds(dict[Series, int]):
    """Enters a series when it is first asked for. Made anew for each write, which may be rolled back."""

    def __init__(self, db: sqlite3.Connection) -> None:
        rows = db.execute("SELECT id, floor, kind, name, side FROM series")
        super().__init__({Series(*series): id for id, *series in rows})
        self._db = db

    def __missing__(self, series: Series) -> int:
        entered = self._db.execute("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, '')", series)
        return self.setdefault(series, entered.lastrowid or 0)
