"""`watch --summary`: a folder that is kept up to date, so that a kill loses next to nothing."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic, thread_time

from tiledet.live.summary import Summary

SUMMARY_FILES = TABLE, PLOT, HEAT_MAP = "occupancy.csv", "occupancy.png", "heat_map.png"
TABLE_SECONDS, PICTURE_SECONDS = 2.0, 30.0  # between writes, at the least
MAX_LOAD = 0.02  # the share of a core that each of the two may take

logger = logging.getLogger(__name__)


@contextmanager
def kept_in(folder: Path, summary: Summary) -> Iterator[None]:
    """Write the summary now, again and again while the block runs, and when it ends."""
    _set_earlier_aside(folder)
    summary.write_csv(folder / TABLE)  # fails now, not after a week
    stop = threading.Event()
    writer = threading.Thread(target=_keep_writing, args=(folder, summary, stop), daemon=True)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
        _write_table(folder, summary)
        _write_pictures(folder, summary)


def _set_earlier_aside(folder: Path) -> None:
    if earlier := [folder / name for name in SUMMARY_FILES if (folder / name).is_file()]:
        ended = datetime.fromtimestamp(earlier[0].stat().st_mtime).astimezone()
        aside = folder / f"until-{ended:%Y-%m-%d-%H%M%S}"
        if aside.exists():
            aside = Path(mkdtemp(prefix=f"{aside.name}-", dir=folder))
        aside.mkdir(exist_ok=True)
        for path in earlier:
            path.rename(aside / path.name)
        logger.info("%s: the earlier summary is now in %s", folder, aside)


def _keep_writing(folder: Path, summary: Summary, stop: threading.Event) -> None:
    pauses = {_write_table: TABLE_SECONDS, _write_pictures: PICTURE_SECONDS}
    due = {write: monotonic() + pause for write, pause in pauses.items()}
    failing = set()
    while not stop.wait(min(due.values()) - monotonic()):
        write, start = min(due, key=due.__getitem__), thread_time()
        try:
            write(folder, summary.snapshot())
            failing.discard(write)
        except OSError as error:  # A full disk must not stop the events.
            if write not in failing:
                logger.warning("%s: %s; trying again", error.filename or folder, error.strerror)
            failing.add(write)
        due[write] = monotonic() + max(pauses[write], (thread_time() - start) / MAX_LOAD)


def _write_table(folder: Path, summary: Summary) -> None:
    summary.write_csv(folder / TABLE)


def _write_pictures(folder: Path, summary: Summary) -> None:
    from tiledet.draw.occupancy import plot_heat_map, plot_occupancy  # matplotlib is slow to import

    plot_occupancy(summary, folder / PLOT)
    plot_heat_map(summary, folder / HEAT_MAP)
