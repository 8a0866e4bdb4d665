"""The SOURCE argument and its options, alike in every command that reads frames."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import torch

from tiledet.formats.frames import Frame, Source, open_source

Item = TypeVar("Item")


def add_source_arguments(parser: ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        nargs="?" if optional else None,
        help="a video, image, folder, stream URL or camera index",
    )
    options = parser.add_argument_group("the source")
    options.add_argument(
        "--fps",
        type=float,
        metavar="F",
        help="frames a second of a folder (default: 1), a snapshot URL (2), or a video timed wrongly",
    )
    options.add_argument(
        "--pixel-aspect",
        metavar="W:H",
        help="a pixel's width to its height, such as 12:11, where the video's tag is missing or wrong",
    )
    options.add_argument(
        "--trust", type=Path, metavar="PEM", help="a camera's own certificate, for https, rtsps and rtmps"
    )


def source_from(args: Namespace) -> Source:
    return open_source(args.source, args.fps, pixel_aspect=args.pixel_aspect, trust=args.trust)


def leaving_cores_to_decoder(items: Iterable[Item]) -> Iterator[Item]:
    """A source's items. Large video costs more to decode than to search, and torch's idle threads spin."""
    for item in items:
        if isinstance(item, Frame) and item.source_size and torch.get_num_threads() > 1:
            torch.set_num_threads(1)
        yield item
