"""The `tiledet` command: picks a subcommand, and turns failures into one line."""

import argparse
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from tiledet.errors import InputError
from tiledet.formats.address import hide_passwords, looks_like_address, public_name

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
    name = _overview(words).parse_args(words[:1]).command
    _log_to_stderr()
    # A polite kill unwinds like Ctrl-C, so that scratch files go and training is checkpointed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Only the chosen command is imported, so none pays for another's libraries.
        command = import_module(f"tiledet.cli.{name.replace('-', '_')}")
        parser = _Parser(words, prog=f"tiledet {name}", description=COMMANDS[name])
        command.add_arguments(parser)
        args = parser.parse_intermixed_args(words[1:])
        _refuse_stray_addresses(words[1:], source=getattr(args, "source", None))
        command.run(args)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        return _fail(f"{name} needs {error.name}, which is not installed; see docs/install.md")
    except KeyboardInterrupt:
        return _fail("interrupted", status=130)
    return 0


class _Parser(argparse.ArgumentParser):
    """Its errors quote the arguments, so it leaves out those that may hold a password."""

    def __init__(self, words: Sequence[str] = (), **settings: Any) -> None:
        super().__init__(**settings)
        self._words = words

    def error(self, message: str) -> NoReturn:
        secrets = {word for word in self._words if looks_like_address(word)}
        if secrets and message.startswith("unrecognized"):  # they may be the rest of a password with spaces
            message = "unrecognized arguments; put an address in quotes"
        # An option's value may be joined to it, and is then quoted alone.
        secrets |= {
            value for word in secrets if word[0] == "-" for value in (word.partition("=")[2], word[2:])
        }
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            name = public_name(secret)
            message = message.replace(secret, name).replace(repr(secret)[1:-1], name)
        super().error(message)


def _refuse_stray_addresses(words: Sequence[str], source: object) -> None:
    """Anywhere but as the source, an address would be taken for a file's name, and be printed or created."""
    strays = list(words)
    if source in strays:
        strays.remove(source)
    for word in strays:
        is_path = os.path.exists(word) or re.match(r"\.{0,2}/[^/]", word)  # noqa: PTH110 - as in open_source
        if looks_like_address(word) and not is_path:
            raise InputError(f"{public_name(word)}: can only be the SOURCE; are the arguments in order?")


def _overview(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        words, prog="tiledet", description="A person detector for fixed cameras that needs no labelled data."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


class _Discreet(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return hide_passwords(super().format(record))


def _log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Discreet())
    logger = logging.getLogger("tiledet")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)


def _fail(message: str, status: int = 1) -> int:
    print(f"tiledet: {hide_passwords(' '.join(message.splitlines()))}", file=sys.stderr)
    return status
