"""Pictures of a summary: occupancy over time, and where people spent it."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from tiledet.formats.atomic import atomic_path
from tiledet.live.summary import CELL, Summary

# Ids may hold dollar signs, which are not mathematics.
_in_style = rc_context({"text.parse_math": False, "figure.constrained_layout.use": True})


@_in_style
def plot_occupancy(summary: Summary, path: Path) -> None:
    """Panels over one time axis: people in view and in zones, taken seats, and crossings so far."""
    table = summary.table()
    time = table.pop("time")
    edges = np.append(time, time.max(initial=0) + summary.period)
    unit, seconds = ("h", 3600) if edges[-1] > 7200 else ("min", 60) if edges[-1] > 600 else ("s", 1)
    edges = edges / seconds
    seats = {name: values for name, values in table.items() if name.startswith("seat ")}
    lines = {name: np.nancumsum(values) for name, values in table.items() if name.startswith("line ")}
    people = {name: values for name, values in table.items() if name not in seats and name not in lines}
    panels = {"people": people, "taken seats": seats, "crossings so far": lines}
    panels = {title: columns for title, columns in panels.items() if columns}

    figure = Figure(figsize=(10, 3 * len(panels)))
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, columns) in zip(column, panels.items(), strict=True):
        axes.set_ylabel(title)
        if not len(time):
            continue
        if columns is seats:
            rows = np.arange(len(seats) + 1) - 0.5
            axes.patch.set(hatch="////", edgecolor="grey")  # It shows where a seat is unknown, and not free.
            axes.pcolormesh(edges, rows, np.array([*seats.values()]), cmap="Blues", vmin=0, vmax=1)
            labelled = range(0, len(seats), 1 + len(seats) // 25)
            axes.set_yticks(labelled, [[*summary.occupancy.seats][row] for row in labelled], fontsize=7)
        else:
            for name, values in columns.items():
                axes.stairs(values, edges, baseline=None, label=name)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    column[-1].set_xlabel(f"time ({unit})")
    _save(figure, path)


@_in_style
def plot_heat_map(summary: Summary, path: Path) -> None:
    """The floor from above, coloured by the time that people spent on it."""
    figure = Figure(figsize=(9, 8))
    axes = figure.subplots()
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    if summary.heat:
        cells = np.array([*summary.heat])
        first, last = cells.min(0), cells.max(0) + 1
        heat = np.full(last - first, np.nan, np.float32)
        heat[*(cells - first).T] = [*summary.heat.values()]
        (left, bottom), (right, top) = first * CELL, last * CELL
        # On a linear scale the seats would outshine the paths.
        norm = PowerNorm(0.5, vmin=0)
        image = axes.imshow(heat.T, "YlOrRd", norm, origin="lower", extent=(left, right, bottom, top))
        figure.colorbar(image, label=f"person-seconds in each {CELL} m square", shrink=0.7)

    room = summary.occupancy.room
    if room.floor:
        axes.add_patch(Polygon(room.floor, fill=False, color="black"))
    for table in room.tables:
        corner = (table.center[0] - table.size[0] / 2, table.center[1] - table.size[1] / 2)
        outline = Rectangle(corner, *table.size, angle=table.yaw_deg, rotation_point="center", fill=False)
        axes.add_patch(outline).set_color("grey")
    for seat in room.all_seats:
        axes.annotate(seat.id, seat.position, color="dimgrey", fontsize=7, ha="center", va="center")
    for zone in room.zones:
        axes.add_patch(Polygon(zone.polygon, fill=False, color="tab:blue"))
        axes.annotate(zone.id, zone.polygon[0], color="tab:blue")
    for line in room.lines:
        axes.plot(*zip(line.start, line.end, strict=True), color="tab:green", marker="o", markevery=[0])
        axes.annotate(line.id, line.end, color="tab:green")
    axes.use_sticky_edges = False
    axes.autoscale()
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
