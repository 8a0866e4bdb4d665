"""The `tiledet` command: picks a subcommand, and turns failures into one line."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from tiledet.errors import InputError

# Each has a module of its name here, with `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "demo": "train, detect and score in a built-in synthetic restaurant",
    "setup": "go from a camera's footage to a model, with a report on it",
    "init": "make a scene from a camera's footage",
    "edit": "edit a scene in the browser",
    "preview": "draw a scene's tiles, furniture and training samples",
    "train": "train a tile detector for a scene",
    "train-ism": "train the Implicit Shape Model baseline",
    "detect": "find the people in a video, an image or a folder",
    "watch": "report tracks, seats and zones live, as JSON lines",
    "align": "put a site's cameras into one floor's coordinates",
    "serve": "run a site's cameras, with a live page, lasting counts and MQTT",
    "report": "write a site's stored counts as CSV or HTML",
    "evaluate": "score detections against the truth",
    "export": "write a model as TorchScript or ONNX",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    name = _overview().parse_args(words[:1]).command
    _log_to_stderr()
    # A polite kill unwinds like Ctrl-C, so that scratch files go and training is checkpointed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Only the chosen command is imported, so none pays for another's libraries.
        command = import_module(f"tiledet.cli.{name.replace('-', '_')}")
        parser = argparse.ArgumentParser(prog=f"tiledet {name}", description=COMMANDS[name])
        command.add_arguments(parser)
        command.run(parser.parse_intermixed_args(words[1:]))
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", status=130)
    return 0


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tiledet", description="A person detector for fixed cameras that needs no labelled data."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _log_to_stderr() -> None:
    logger = logging.getLogger("tiledet")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)


def _fail(message: str, status: int = 1) -> int:
    print(f"tiledet: {' '.join(message.splitlines())}", file=sys.stderr)
    return status
