"""`tiledet watch`: tracks, seats, zones and lines as JSON lines."""

import argparse
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from tiledet.deploy.detector import load
from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.camera_feed import CameraFeed
from tiledet.formats.frames import open_source
from tiledet.live.occupancy import DEFAULT_HOLD, Occupancy
from tiledet.live.shift import CameraMoved
from tiledet.live.summary import Summary
from tiledet.live.watch import watch
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene, load_scene

SUMMARY_FILES = ("occupancy.csv", "occupancy.png", "heat_map.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path)
    parser.add_argument("source", metavar="SOURCE", help="a stream URL, a camera index, a video or a folder")
    parser.add_argument(
        "--scene", type=Path, help="take the zones and lines from this scene, not the model's"
    )
    parser.add_argument(
        "--hold",
        metavar="S",
        type=float,
        default=DEFAULT_HOLD,
        help="seconds that a change of seat or zone must last (default: %(default)s)",
    )
    parser.add_argument("--fps", metavar="F", type=float, help="the frame rate of a folder or a recording")
    parser.add_argument(
        "--summary", metavar="DIR", type=Path, help="at the end, write a table, a plot and a heat map here"
    )


def run(args: argparse.Namespace) -> None:
    detector = load(args.model)
    occupancy = Occupancy(_room(detector.scene, args), args.hold)
    source = open_source(args.source, args.fps)
    if args.summary:
        refuse_overwriting(args.summary, source.name)
        for name in SUMMARY_FILES:
            refuse_overwriting(args.summary / name, args.model, *source.files)
        args.summary.mkdir(parents=True, exist_ok=True)  # fails now, not after a week
    summary = Summary(occupancy) if args.summary else None
    stream = detector.stream(track=True)

    def find(image: np.ndarray, time: float) -> Detections:
        try:
            return stream(image, time)
        except CameraMoved:
            raise
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from error

    feed = CameraFeed(args.source).events() if source.is_live else source
    try:
        for event in watch(find, feed, occupancy, summary):
            if source.is_live:
                event["clock"] = datetime.now(UTC).isoformat(timespec="milliseconds")
            print(json.dumps(event), flush=True)
    finally:  # a live source ends only by Ctrl-C or a kill
        if summary:
            _write_summary(summary, args.summary)


def _room(trained: Scene | None, args: argparse.Namespace) -> Room:
    if trained is None:
        if args.scene:
            raise InputError(f"{args.model}: gives no floor positions, which zones and lines need")
        return Room()
    if args.scene is None:
        return trained.room
    other = load_scene(args.scene).room
    return trained.room.model_copy(update={"zones": other.zones, "lines": other.lines})


def _write_summary(summary: Summary, folder: Path) -> None:
    from tiledet.draw.occupancy import plot_heat_map, plot_occupancy  # matplotlib is slow to import

    table, plot, heat_map = (folder / name for name in SUMMARY_FILES)
    summary.write_csv(table)
    plot_occupancy(summary, plot)
    plot_heat_map(summary, heat_map)
