"""Occupancy over time and over the floor, in memory that does not grow with the recording."""

import csv
import threading
from collections import defaultdict
from copy import copy
from pathlib import Path

import numpy as np

from tiledet.detections import Detections
from tiledet.formats.atomic import atomic_path
from tiledet.live.occupancy import Occupancy

MAX_ROWS = 10_000
CELL = 0.25  # m, the heat map's resolution


class Summary:
    """Adds up an `Occupancy`, frame by frame.

    Attributes:
        period: the seconds in a row of the table: 1, doubled whenever there would be over `MAX_ROWS`.
        heat: person-seconds by floor cell; cell (i, j) starts at (i * CELL, j * CELL).
    """

    def __init__(self, occupancy: Occupancy) -> None:
        self.occupancy = occupancy
        self.period = 1
        self.heat: dict[tuple[int, int], float] = defaultdict(float)
        # The words in front also keep a spreadsheet from taking an id for a formula.
        zones, seats = (f"zone {id}" for id in occupancy.zones), (f"seat {id}" for id in occupancy.seats)
        self._averaged = ["people", *zones, *seats]
        self._counted = [
            f"line {line.id} {name}"
            for line in occupancy.room.lines
            for name in ((line.left, line.right) if line.left != line.right else ("left", "right"))
        ]
        self._totals = np.zeros(len(self._counted))
        self._rows: dict[
            int, np.ndarray
        ] = {}  # (2, columns): the frames in which each was known, and its sum
        self._time: float | None = None
        self._is_interrupted = False
        self._lock = threading.Lock()

    def add(self, people: Detections, time: float) -> None:
        """Count a frame that the occupancy has just taken in."""
        state, positions = self.occupancy.state(), people.positions.numpy(force=True)
        totals = np.array([count for ways in state["lines"].values() for count in ways.values()])
        averaged = [state["count"], *state["zones"].values(), *state["seats"].values()]
        values = np.array([*averaged, *(totals - self._totals)], float)
        with self._lock:
            self._row(time)[:] += [~np.isnan(values), np.nan_to_num(values)]
            if self._time is not None:
                for i, j in (positions[np.isfinite(positions).all(1)] // CELL).astype(int).tolist():
                    self.heat[i, j] += max(time - self._time, 0)
        self._totals, self._time, self._is_interrupted = totals, time, False

    def interrupt(self, time: float) -> None:
        """Mark the start of an outage, by a row without values."""
        if not self._is_interrupted:
            with self._lock:
                self._row(time + self.period)
        self._time, self._is_interrupted = None, True

    def snapshot(self) -> "Summary":
        """A copy that another thread can write out while this one goes on."""
        with self._lock:
            frozen = copy(self)
            frozen.heat, frozen._rows = (
                dict(self.heat),
                {start: row.copy() for start, row in self._rows.items()},
            )
        return frozen

    def table(self) -> dict[str, np.ndarray]:
        """Columns by name: `time`, means over each period's frames, and crossings in it. NaN is unknown."""
        names, starts = [*self._averaged, *self._counted], sorted(self._rows)
        rows = np.array([self._rows[start] for start in starts]).reshape(-1, 2, len(names))
        frames, values = rows[:, 0], rows[:, 1]
        values[frames == 0] = np.nan
        values[:, : len(self._averaged)] /= np.maximum(frames[:, : len(self._averaged)], 1)
        return {"time": np.array(starts) * self.period, **dict(zip(names, values.T, strict=True))}

    def write_csv(self, path: Path) -> None:
        table = self.table()
        with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(table)
            for row in zip(*table.values(), strict=True):
                writer.writerow("" if np.isnan(value) else f"{round(value, 3):.12g}" for value in row)

    def _row(self, time: float) -> np.ndarray:
        while len(self._rows) >= MAX_ROWS:
            rows, self._rows, self.period = self._rows, {}, 2 * self.period
            for start, sums in rows.items():
                self._rows[start // 2] = self._rows.get(start // 2, 0) + sums
        empty = np.zeros((2, len(self._averaged) + len(self._counted)))
        return self._rows.setdefault(int(time // self.period), empty)
