"""`tiledet detect MODEL SOURCE -o OUT`"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console
from rich.progress import track

import tiledet
from tiledet.cli.source_options import add_source_arguments, source_from
from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.frames import IMAGE_SUFFIXES, Frame, Source, video_writer, write_image
from tiledet.formats.results import RESULT_SUFFIXES, FrameResult, results_writer
from tiledet.live.shift import CameraMoved, ShiftWatch

if TYPE_CHECKING:
    from tiledet.deploy.detector import Detector
    from tiledet.scene.scene import Scene

logger = logging.getLogger(__name__)

Find = Callable[[np.ndarray, float], Detections]
Write = Callable[[Frame, Detections], object]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    add_source_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help=".jsonl, .txt (MOT), .json (COCO), .csv or .mp4; for one image also .png or .jpg",
    )
    parser.add_argument(
        "--min-score",
        type=float,
        default=DEFAULT_MIN_SCORE,
        metavar="S",
        help="0 to 1 (default: %(default)s)",
    )
    memory = parser.add_mutually_exclusive_group()
    memory.add_argument("--stills", action="store_true", help="treat the frames as unrelated pictures")
    memory.add_argument("--track", action="store_true", help="give each person an id that lasts")
    parser.add_argument("--device", default="cpu", metavar="D", help="cpu (default), cuda, cuda:1, ...")
    parser.add_argument("--eager", action="store_true", help="skip compiling: starts sooner, runs slower")


def run(args: Namespace) -> None:
    if not 0 <= args.min_score <= 1:
        raise InputError(f"--min-score must lie between 0 and 1, not {args.min_score}")
    source = source_from(args)
    _check_output(args.output, source)
    refuse_overwriting(args.output, args.model, *source.files)

    # Compiling costs more than it saves on a single image.
    compiled = source.is_sequence and not args.eager
    detector = tiledet.load(args.model, min_score=args.min_score, device=args.device, compiled=compiled)
    remembers = args.track or (source.is_sequence and not args.stills)
    find: Find = detector.stream(track=args.track) if remembers else _stills(detector)

    frames, found, failure = 0, 0, None
    with _writer(args.output, source, detector.scene) as write:
        try:
            for frame, people in _detect(source, find):
                write(frame, people)
                frames, found = frames + 1, found + len(people)
        except (KeyboardInterrupt, InputError) as error:
            # A camera has no end and cannot be played again, so what it gave is kept.
            if not source.is_live or not frames:
                raise
            failure = error
    logger.info("%s: %d detections in %d frame%s", args.output, found, frames, "s" * (frames != 1))
    if isinstance(failure, InputError):
        raise failure


def _stills(detector: Detector) -> Find:
    """Nothing is carried from one picture to the next, but another camera's are still refused."""
    watch = ShiftWatch(detector.scene.background) if detector.scene else None

    def find(image: np.ndarray, time: float) -> Detections:
        people = detector(image)
        if watch and (problem := watch(image).problem):
            raise CameraMoved(problem)
        return people

    return find


def _detect(source: Source, find: Find) -> Iterator[tuple[Frame, Detections]]:
    console = Console(stderr=True)
    for frame in track(
        source, "Detecting", source.length, console=console, transient=True, disable=not console.is_terminal
    ):
        try:
            yield frame, find(frame.image, frame.time)
        except InputError as error:
            raise InputError(f"{source.name}, frame {frame.number}: {error}") from error


def _check_output(path: Path, source: Source) -> None:
    suffixes = [*RESULT_SUFFIXES, ".mp4", *([] if source.is_sequence else sorted(IMAGE_SUFFIXES))]
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the output's name must end in {' '.join(suffixes)}")


@contextmanager
def _writer(path: Path, source: Source, scene: Scene | None) -> Iterator[Write]:
    if path.suffix.lower() in RESULT_SUFFIXES:
        with results_writer(path) as write:
            yield lambda frame, people: write(FrameResult(frame.number, frame.time, frame.size, people))
        return

    from tiledet.draw.annotate import annotate  # its libraries take a second to import

    if path.suffix.lower() == ".mp4":
        with video_writer(path, source.fps) as append:
            yield lambda frame, people: append(annotate(frame.image, people, scene))
    else:
        yield lambda frame, people: write_image(path, annotate(frame.image, people, scene))
