"""`tiledet watch`: tracks, seats, zones and lines as JSON lines."""

import argparse
import json
import signal
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from tiledet.cli.source_options import add_source_arguments, source_from
from tiledet.cli.summary_folder import SUMMARY_FILES, kept_in
from tiledet.deploy.detector import load
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.source import Source
from tiledet.live.events import Event
from tiledet.live.occupancy import DEFAULT_HOLD, Occupancy
from tiledet.live.places import check_places, with_places
from tiledet.live.summary import Summary
from tiledet.live.watch import watch
from tiledet.scene.room import Room
from tiledet.scene.scene import scene_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model; or a site file, without SOURCE")
    add_source_arguments(parser)
    parser.add_argument(
        "--scene", type=Path, help="take the zones and lines from this scene, not the model's"
    )
    parser.add_argument(
        "--hold",
        metavar="S",
        type=float,
        help=f"seconds that a change of seat or zone must last (default: {DEFAULT_HOLD})",
    )
    parser.add_argument(
        "--summary", metavar="DIR", type=Path, help="keep a table, a plot and a heat map here"
    )


def run(args: argparse.Namespace) -> None:
    # A camera has no end, so this is how a supervisor ends a run that went well.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    detector = load(args.model)
    if args.scene and not detector.scene:
        raise InputError(f"{args.model}: gives no floor positions, which zones and lines need")
    room, stream = (
        with_places(detector.scene, args.scene) if detector.scene else Room(),
        detector.stream(track=True),
    )
    check_places(room, [stream.coverage], scene_file(args.scene) if args.scene else args.model)
    occupancy, source = Occupancy(room, DEFAULT_HOLD if args.hold is None else args.hold), source_from(args)
    summary = Summary(occupancy) if args.summary else None
    with ExitStack() as stack:
        if summary:
            refuse_overwriting(args.summary, source.name)
            for name in SUMMARY_FILES:
                refuse_overwriting(args.summary / name, args.model, *source.files)
            stack.enter_context(kept_in(args.summary, summary))
        _report(watch(stream, stack.enter_context(source.events()), occupancy, summary), source)


def _report(events: Iterable[Event], source: Source) -> None:
    has_judged, fault = False, "it has no frames"
    for event in events:
        if source.is_live:
            event["clock"] = datetime.now(UTC).isoformat(timespec="milliseconds")
        print(json.dumps(event), flush=True)
        has_judged |= event["event"] == "people"
        fault = str(event.get("reason", fault))
    if not has_judged:
        raise InputError(f"{source.name}: no frame could be judged: {fault}")
