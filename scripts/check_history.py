"""Fill a store with a simulated year of the demo's restaurant, and time each of the page's queries.

    python scripts/check_history.py

Exits with 1 if the store takes 200 MB, or a query a second of CPU.
"""

import sys
import tempfile
import time
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tiledet.scene.room import Room
from tiledet.service.periods import DAY, HOUR, day_of, midnight, period_edges
from tiledet.service.records import CELL, Batch, Outage, Series, Tally
from tiledet.service.service import Service
from tiledet.service.site import Site, load_site
from tiledet.service.store import DAYS_KEPT, DETAIL_DAYS, Store
from tiledet.service.web import create_app
from tiledet.synth.restaurant import write_restaurant

STAY = 1500  # s, on average
RUSHES = {8.5: 0.3, 12.5: 0.65, 16: 0.25, 19.5: 0.55}  # the share of seats taken at those hours


def simulate(site: Site, floor: str, room: Room, days: int) -> None:
    """Write the `days` up to now as the service would have, but in no finer detail than is still kept."""
    rng, zone, now = np.random.default_rng(0), site.timezone, int(time.time()) // 60 * 60
    seats = [Series(floor, "seat", seat.id) for seat in room.all_seats]
    sides = {
        Series(floor, "line", line.id, side): name
        for line in room.lines
        for side, name in enumerate([line.left, line.right])
    }
    crowds = {Series(floor, "floor", floor): 1} | {Series(floor, "zone", zone.id): 0.3 for zone in room.zones}
    camera = Series(floor, "camera", site.cameras_on(floor)[0].id)
    low, high = (np.array(extreme(room.floor, axis=0)) // CELL for extreme in (np.min, np.max))
    squares = [(x, y) for x in range(int(low[0]), int(high[0])) for y in range(int(low[1]), int(high[1]))]
    with Store(site.store, zone, now - days * DAY) as store:
        for age in reversed(range(days)):
            day = day_of(now, zone) - timedelta(age)
            first, last = midnight(day, zone), min(midnight(day + timedelta(1), zone), now)
            step = min((step for step, kept in DAYS_KEPT.items() if age <= kept), default=HOUR)
            batch, trade = Batch(time=last - 1, labels=sides), rng.uniform(0.5, 1) + 0.3 * (day.weekday() > 3)
            outage = Outage(
                "camera", camera.name, first + 14 * HOUR, first + 17 * HOUR, "offline", "connection lost"
            )
            if age % 20 == 3:
                batch.outages[outage[:3]] = outage
            for start, end in pairwise(period_edges(first, last, step, zone)):
                if batch.outages and outage.start <= start < outage.end:
                    continue
                hour, seconds = (start - first) / HOUR, end - start
                busy = trade * sum(share * np.exp(-((hour - at) ** 2) / 2) for at, share in RUSHES.items())
                batch.tallies[start, camera] = Tally(seconds, seconds)
                for series, share in crowds.items():
                    people = share * busy * len(seats)
                    visits = int(rng.poisson(people * seconds / STAY)) if series.kind == "zone" else 0
                    peak = round(people * rng.uniform(1.05, 1.25))
                    batch.tallies[start, series] = Tally(
                        seconds, people * seconds, peak, visits, 1.4 * visits * STAY
                    )
                for seat, visits in zip(
                    seats, rng.poisson(busy * seconds / STAY, len(seats)).tolist(), strict=True
                ):
                    dwell = visits * STAY * rng.uniform(0.3, 1.7)
                    batch.tallies[start, seat] = Tally(seconds, min(busy, 1) * seconds, 1, visits, dwell)
                    if age <= DETAIL_DAYS:
                        batch.visits |= {
                            (seat, start + visit - 0.5, -1): start + dwell for visit in range(visits)
                        }
                for side in sides:
                    crossings = int(rng.poisson(busy * len(seats) * seconds / STAY))
                    batch.tallies[start, side] = Tally(seconds, crossings)
                    batch.crossings += [(start + 0.5, side)] * crossings
            if age:
                batch.heat = {(first, floor, x, y): rng.exponential(100) for x, y in squares}
            store.write(batch)


def page_queries(site: Site, floor: str) -> list[str]:
    """What static/main.js asks for."""
    today, queries = day_of(time.time(), site.timezone), []
    for days, step in ((1, "1h"), (7, "1h"), (30, "1d"), (365, "1d")):
        period = f"from={today - timedelta(days - 1)}&to={today + timedelta(1)}"
        queries += [
            f"/api/counts?floor={floor}&kind=floor&{period}&step={step}",
            f"/api/counts?floor={floor}&{period}&step=all",
            f"/api/counts.csv?floor={floor}&{period}&step={step}",
            f"/api/heat.jpg?camera={site.cameras_on(floor)[0].id}&{period}",
            f"/api/notices?{period}",
        ]
    return queries


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        scene, file = write_restaurant(Path(scratch)), Path(scratch, "site.yaml")
        file.write_text("cameras: [{id: hall, model: none, source: none}]\ntimezone: Europe/Zurich\n")
        site = load_site(file, to_run=False)
        simulate(site, "hall", scene.room, 366)
        megabytes = site.store.stat().st_size / 1e6
        run = SimpleNamespace(floors={"hall": SimpleNamespace(scenes={"hall": scene})})
        client = create_app(Service(site, run), password=None, hosts=["localhost"]).test_client()
        seconds = {}
        for query in page_queries(site, "hall"):
            start = time.process_time()
            assert client.get(query).status_code == 200, query
            seconds[query] = time.process_time() - start
            print(f"{seconds[query]:.3f} s  {query}")
    print(f"{megabytes:.1f} MB for a year of {len(scene.room.all_seats)} seats")
    return int(megabytes >= 200 or max(seconds.values()) >= 1)


if __name__ == "__main__":
    sys.exit(main())
