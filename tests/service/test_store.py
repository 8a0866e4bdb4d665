"""From events, through the ledger and the store, to reports. The clock is the test's own."""

import csv
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from scripts.check_history import simulate
from tiledet.cli.main import main
from tiledet.errors import InputError
from tiledet.scene.room import Room
from tiledet.service.history import open_history
from tiledet.service.ledger import Ledger
from tiledet.service.periods import DAY, parse_time
from tiledet.service.store import Store

RELEASED = Path(__file__).parent / "released"


class Shift:
    """One run of the service. Nothing is written at its end, as after a kill."""

    def __init__(self, site, room, store, now):
        self.now, self.store = now, store
        with open_history(site.store, site.timezone) as history:
            self.ledger = Ledger(site, history, lambda: self.now)
        self.ledger.furnish("cafe", room)

    def say(self, kind, **details):
        self.ledger.take({"event": kind, "time": self.now, "floor": "cafe", **details})

    def count(self, count):
        self.say("people", count=count, people=[{"position": [1.1, -0.1]}] * (count or 0))

    def wait(self, seconds):
        """The floor's state is asked for often, as it is in the service."""
        for tick in np.diff([*range(0, seconds, 9), seconds]):
            self.now += int(tick)
            self.ledger.state()
        self.store.write(self.ledger.batch())

    def cross(self, direction):
        self.say("crossing", line="door", direction=direction, track=1)

    def floor(self):
        return self.ledger.state()["floors"]["cafe"]


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def shift(site, room):
    @contextmanager
    def shift(start):
        now = parse_time(start, site.timezone)
        with Store(site.store, site.timezone, now) as store:
            yield Shift(site, room, store, now)

    return shift


def report(site, *options):
    """A function from a kind, name and column to that column's cells."""
    output = site.path.with_name("out.csv")
    assert main(["report", str(site.path), "-o", str(output), *options]) == 0
    with output.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return lambda name, column: [
        row[column] for row in rows if name in (f"{row['kind']} {row['name']}", row["side"])
    ]


def query(site, sql):
    with closing(sqlite3.connect(site.store)) as db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize(("step", "seconds"), [("1m", 60), ("5m", 300), ("15m", 900), ("1h", 3600)])
def test_reports_agree_with_counting_each_second(site, shift, step, seconds):
    rng, counts, entries = np.random.default_rng(seconds), [], []
    with shift("2026-06-30T23:00") as run:
        while len(counts) < 7200:
            count = None if rng.random() < 0.3 else int(rng.integers(5))
            length = min(int(rng.integers(1, 200)), 7200 - len(counts))
            run.count(count)
            if count:
                run.cross("left")
            counts += [np.nan if count is None else count] * length
            entries += [bool(count)] + [0] * (length - 1)
            run.wait(length)
    column = report(site, "--step", step, "--from", "2026-06-30T23:00", "--to", "2026-07-01T01:00")
    counts = np.ma.masked_invalid(counts).reshape(-1, seconds)
    expected = {
        ("floor cafe", "observed"): counts.count(1) / seconds,
        ("floor cafe", "mean"): counts.mean(1),
        ("floor cafe", "peak"): counts.max(1),
        ("in", "crossings"): np.ma.array(np.reshape(entries, counts.shape), mask=counts.mask).sum(1),
    }
    for key, values in expected.items():
        reported = [float(cell or "nan") for cell in column(*key)]
        assert reported == pytest.approx(np.ma.filled(values * 1.0, np.nan), abs=1e-3, nan_ok=True), key


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_the_day_that_clocks_change_has_its_own_length(site, shift, day, hours):
    with shift(f"{day}T01:00") as run:
        run.count(2)
        run.wait(3 * 3600)
    assert float(*report(site, "--step", "1d")("floor cafe", "observed")) == pytest.approx(
        3 / hours, abs=1e-5
    )
    starts = [start[11:] for start in report(site)("floor cafe", "start")]
    assert starts == (
        ["01:00:00+01:00", "03:00:00+02:00", "04:00:00+02:00"]
        if hours == 23
        else ["01:00:00+02:00", "02:00:00+02:00", "02:00:00+01:00"]
    )


def test_totals_outlast_a_kill_and_today_starts_at_midnight(site, shift):
    with shift("2026-05-01T23:50") as run:
        run.cross("left")
        run.say("camera moved", camera="east", reason="turned")
        run.wait(60)
        stopped = run.now
    with shift("2026-05-01T23:59") as run:
        run.cross("left")
        assert run.floor()["today"] == run.floor()["lines"] == {"door": {"left": 2, "right": 0}}
        assert run.ledger.state()["cameras"]["east"]["outages"] == 1
        run.wait(120)
        run.cross("right")
        assert run.floor()["today"] == {"door": {"left": 0, "right": 1}}
        assert run.floor()["lines"] == {"door": {"left": 2, "right": 1}}
    outages = query(site, f"SELECT subject, status, start - {stopped}, end - {stopped} FROM outages")
    assert outages == [("camera", "moved", -60, 0), ("service", "offline", 0, 480)]


def test_counts_follow_a_line_whose_sides_are_renamed_or_that_is_turned_round(site, shift, room):
    def redrawn(**changes):
        return room.model_copy(update={"lines": [room.lines[0].model_copy(update=changes)]})

    with shift("2026-05-01T12:00") as run:
        run.cross("left")
        run.ledger.furnish("cafe", redrawn(left="inside", right="street"))
        run.cross("left")
        run.ledger.furnish("cafe", redrawn(start=(3, 5), end=(3, 3), left="street", right="inside"))
        run.cross("right")
        run.wait(1)
        assert run.floor()["lines"] == {"door": {"left": 0, "right": 3}}
    assert report(site)("inside", "crossings") == ["3"]


def test_late_news_of_what_has_left_the_room_is_dropped(shift):
    with shift("2026-05-01T12:00") as run:
        run.ledger.furnish("cafe", Room())
        run.say("seat", seat="A", taken=True, since=0)
        run.cross("left")
        assert run.floor()["seats"] == run.floor()["lines"] == {}


def test_a_visit_is_dated_back_and_outlasts_a_short_outage(site, shift):
    with shift("2026-05-01T12:00") as run:
        arrival = run.now - 1
        run.say("seat", seat="A", taken=True, since=arrival)
        run.say("enter", zone="till", track=4, since=arrival)
        run.say("enter", zone="till", track=5, since=arrival)
        run.wait(30)
        run.say("seat", seat="A", taken=None, since=run.now)
        run.wait(20)
        run.say("seat", seat="A", taken=True, since=arrival)
        run.say("leave", zone="till", track=4, dwell=31)
        run.wait(10)
        run.say("seat", seat="A", taken=False, since=run.now - 1)
        run.wait(10)
    assert query(site, "SELECT track, end - start FROM visits ORDER BY track") == [
        (-1, 60),
        (4, 31),
        (5, None),
    ]
    column = report(site)
    assert [*column("seat A", "mean_dwell"), *column("zone till", "mean_dwell")] == ["60.0", "31.0"]
    assert column("seat A", "mean") == ["0.8"]


def test_a_clock_that_is_set_adds_no_observed_time(site, shift):
    with shift("2026-05-01T12:00") as run:
        run.count(1)
        for jump in (7200, -3600, 0):
            run.wait(36)
            run.now += jump
            run.floor()
    assert report(site)("floor cafe", "observed") == ["0.01"] * 3


def test_days_follow_a_changed_time_zone(site, shift, make_site):
    with shift("2026-05-02T00:30") as run:
        run.cross("left")
        run.wait(1)
    site = make_site(zone="America/New_York")
    for _ in ("before the service starts again", "and after"):
        column = report(site, "--step", "1d")
        assert (column("in", "start"), column("in", "crossings")) == (["2026-05-01T00:00:00-04:00"], ["1"])
        with Store(site.store, site.timezone, run.now):
            pass


def test_old_detail_is_rolled_up_and_the_sums_stay(site, shift, capsys):
    for day in ("2026-01-10", "2026-01-20", "2026-06-01"):
        with shift(f"{day}T12:00") as run:
            run.count(2)
            run.cross("left")
            run.wait(5)
            run.count(0)
            run.wait(1)
    assert query(site, "SELECT count(*) FROM crossings") == [(1,)]
    assert query(site, "SELECT step, count(DISTINCT start) FROM tallies GROUP BY 1") == [
        (60, 1),
        (900, 1),
        (3600, 3),
        (DAY, 3),
    ]
    assert query(site, "SELECT x, y, seconds FROM heat") == [(4, -1, 20), (4, -1, 10)]
    assert [cell for cell in report(site)("in", "crossings") if cell] == ["1"] * 3
    assert report(site, "--step", "1m")("in", "crossings") == ["1"]
    assert (
        main(
            [
                "report",
                str(site.path),
                "-o",
                str(site.path.with_name("x.csv")),
                "--step",
                "1m",
                "--from",
                "2026-01-10",
                "--to",
                "2026-01-11",
            ]
        )
        == 1
    )
    assert "2026-01-10 is not kept in such detail" in capsys.readouterr().err


def test_a_camera_year_of_a_hundred_seats_fits_200_megabytes(site, room):
    """Three series are simulated, and the rest scaled. scripts/check_history.py does a whole room."""
    simulate(site, "cafe", Room(floor=[(0, 0), (1, 0), (1, 1)], seats=room.seats[:1]), 366)
    [(tallies, heat)] = query(site, "SELECT (SELECT count(*) FROM tallies), count(*) FROM heat")
    assert tallies < 3 * 32_000
    assert heat < 50 * 16
    assert site.store.stat().st_size / 3 * 110 < 200e6


def test_names_stay_text_and_unknown_is_not_zero(site, shift, odd):
    with shift("2026-05-01T12:00") as run:
        run.say("camera offline", camera="east", reason=odd)
        run.wait(1)
    column = report(site)
    assert column(f"seat '{odd}", "observed") == ["0.0"]
    assert column("floor cafe", "mean") == column("in", "crossings") == [""]
    assert main(["report", str(site.path), "-o", str(page := site.path.with_name("OUT.HTML"))]) == 0
    assert page.read_text().count("&lt;img src=x") == 2
    assert "<img" not in page.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "out.xlsx"], "a .csv or a .html"),
        (["--from", "2026-05-02", "--to", "2026-05-01"], "is not after the start"),
        (["--from", "1980-01-01", "--step", "1m"], "choose a longer step"),
    ],
)
def test_a_report_that_cannot_be_made_leaves_the_old_one(site, shift, options, message, capsys):
    with shift("2026-05-01T12:00") as run:
        run.count(0)
        run.wait(1)
    (output := site.path.with_name("out.csv")).write_text("old")
    assert main(["report", str(site.path), "-o", str(output), *options]) == 1
    assert message in capsys.readouterr().err
    assert output.read_text() == "old"


def test_a_file_that_is_no_store_of_this_release_is_left_alone(site, shift, capsys):
    assert main(["report", str(site.path), "-o", str(site.path.with_name("out.csv"))]) == 1
    assert "holds no counts yet" in capsys.readouterr().err
    with shift("2026-05-01"), pytest.raises(InputError, match="is in use"):
        Store(site.store, site.timezone, 0)
    spoilers = {
        "needs a later tiledet": lambda: query(site, "PRAGMA user_version = 2"),
        "another program's": lambda: query(site, "PRAGMA application_id = 0"),
        "site.db: file is not a database": lambda: site.store.write_text("notes " * 100),
    }
    for message, spoil in spoilers.items():
        spoil()
        before = site.store.read_bytes()
        with pytest.raises(InputError, match=message):
            Store(site.store, site.timezone, 0)
        assert site.store.read_bytes() == before


def test_a_store_of_format_1_opens_whole_and_goes_on(site, shift):
    shutil.copy(RELEASED / "store-1.db", site.store)
    column = report(site)
    assert column("floor cafe", "mean") == ["2.0"]
    assert column("seat A", "mean_dwell") == ["90.0"]
    with shift("2026-05-02T09:00") as run, open_history(site.store, site.timezone) as history:
        assert run.floor()["lines"] == {"door": {"left": 2, "right": 1}}
        assert [outage.reason for outage in history.outages(0, run.now, 9)] == [
            "the service was not running",
            "connection lost",
        ]
        assert history.alerts(0, run.now, 9)[0]["capacity"] == 1
        assert history.heat("cafe", 0, run.now).tolist() == [[4, -1, 10]]
