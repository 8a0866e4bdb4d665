"""`tiledet watch`: tracks, seats, zones and lines as JSON lines."""

import argparse
import signal
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from tiledet.cli.event_lines import print_events
from tiledet.cli.source_options import add_source_arguments, leaving_cores_to_decoder, source_from
from tiledet.cli.summary_folder import SUMMARY_FILES, kept_in
from tiledet.deploy.detector import load
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.live.events import Event
from tiledet.live.occupancy import DEFAULT_HOLD, Occupancy
from tiledet.live.places import check_places, with_places
from tiledet.live.summary import Summary
from tiledet.live.watch import watch
from tiledet.scene.room import Room
from tiledet.scene.scene import scene_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model; or a site file, without SOURCE")
    add_source_arguments(parser, optional=True)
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
    parser.add_argument(
        "--video", metavar="FILE", type=Path, help="for a site: write its cameras and floor maps as an .mp4"
    )


def run(args: argparse.Namespace) -> None:
    # A camera has no end, so this is how a supervisor ends a run that went well.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if args.source is not None:
        _watch_camera(args)
    elif args.model.suffix.lower() == ".tiledet":
        raise InputError(f"{args.model}: is a model, so a SOURCE must follow it")
    else:
        from tiledet.cli import watch_site

        watch_site.run(args)


def _watch_camera(args: argparse.Namespace) -> None:
    if args.video:
        raise InputError("--video: is for a site; `tiledet detect --track -o FILE.mp4` films one camera")
    detector = load(args.model)
    if args.scene and not detector.scene:
        raise InputError(f"{args.model}: gives no floor positions, which zones and lines need")
    room = with_places(detector.scene, args.scene) if detector.scene else Room()
    stream = detector.stream(track=True)
    check_places(room, [stream.coverage], scene_file(args.scene) if args.scene else args.model)
    occupancy, source = Occupancy(room, DEFAULT_HOLD if args.hold is None else args.hold), source_from(args)
    source.useful_size = detector.scene.camera.size if detector.scene else None
    summary = Summary(occupancy) if args.summary else None
    with ExitStack() as stack:
        if summary:
            refuse_overwriting(args.summary, source.name)
            for name in SUMMARY_FILES:
                refuse_overwriting(args.summary / name, args.model, *source.files)
            stack.enter_context(kept_in(args.summary, summary))
        items = leaving_cores_to_decoder(stack.enter_context(source.events()))
        events = watch(stream, items, occupancy, summary)
        print_events(map(_with_clock, events) if source.is_live else events, source.name)


def _with_clock(event: Event) -> Event:
    event["clock"] = datetime.now(UTC).isoformat(timespec="milliseconds")
    return event
