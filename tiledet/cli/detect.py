"""`tiledet detect MODEL SOURCE -o OUT`"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import track

import tiledet
from tiledet.cli.source_options import add_source_arguments, leaving_cores_to_decoder, source_from
from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import InputError, Unreadable
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.coco import CocoIds
from tiledet.formats.frames import IMAGE_SUFFIXES, Frame, Source, video_writer, write_image
from tiledet.formats.results import RESULT_SUFFIXES, FrameResult, results_writer
from tiledet.formats.video import USUAL_FPS

if TYPE_CHECKING:
    from tiledet.deploy.detector import Detector
    from tiledet.live.stream import Stream
    from tiledet.scene.scene import Scene

LONGEST_SHOWN = 2.0  # s: a video shortens a pause in its source to this, or to one frame

logger = logging.getLogger(__name__)

Write = Callable[[Frame, Detections | None], None]  # None for a frame that could not be judged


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
    parser.add_argument("--scene", type=Path, help="draw this scene's zones and lines, not the model's")
    parser.add_argument(
        "--coco-ids",
        type=Path,
        metavar="TRUTH",
        help="give COCO results this truth file's image and category ids",
    )
    parser.add_argument("--device", default="cpu", metavar="D", help="cpu (default), cuda, cuda:1, ...")
    parser.add_argument("--eager", action="store_true", help="run the plain float model, which is slower")


def run(args: Namespace) -> None:
    if not 0 <= args.min_score <= 1:
        raise InputError(f"--min-score must lie between 0 and 1, not {args.min_score}")
    source = source_from(args)
    _check_output(args, source)
    coco_ids = args.coco_ids and CocoIds.of(args.coco_ids, source.files)

    # A single image is not worth starting the compiler for.
    compiled = source.is_sequence and not args.eager
    detector = tiledet.load(args.model, min_score=args.min_score, device=args.device, compiled=compiled)
    is_filmed = args.output.suffix.lower() == ".mp4"  # whose trails and totals need tracks
    remembers = args.track or (source.is_sequence and not args.stills)
    stream = detector.stream(track=args.track or is_filmed) if remembers else None

    if args.output.suffix.lower() in RESULT_SUFFIXES:
        source.useful_size = detector.scene.camera.size if detector.scene else None
        writer = _results(args.output, coco_ids)
    else:
        writer = _pictures(args.output, source, _scene_to_draw(detector, args))
    frames, found, failure = 0, 0, None
    with writer as write:
        try:
            for frame, people in _detect(source, detector, stream):
                write(frame, people)
                if people is not None:
                    frames, found = frames + 1, found + len(people)
        except (KeyboardInterrupt, InputError) as error:
            # A camera has no end and cannot be played again, so what it gave is kept.
            if not source.is_live or not frames:
                raise
            failure = error
    logger.info("%s: %d detections in %d frame%s", args.output, found, frames, "s" * (frames != 1))
    if isinstance(failure, InputError):
        raise failure


def _detect(
    source: Source, detector: Detector, stream: Stream | None
) -> Iterator[tuple[Frame, Detections | None]]:
    """Each frame and its people. A spell in which the view is unclear is logged once."""
    console = Console(stderr=True)
    has_judged, refusal, told = False, None, None
    frames = leaving_cores_to_decoder(source)
    for frame in track(
        frames, "Detecting", source.length, console=console, transient=True, disable=not console.is_terminal
    ):
        place, people = f"{source.name}, frame {frame.number}", None
        try:
            people = stream(frame.image, frame.time) if stream else detector.still(frame.image)
            has_judged, fault = True, stream and stream.coverage.obstruction
            effect = "people there are missed" if fault else "the view is clear again"
        except Unreadable as error:
            refusal = InputError(f"{source.name}: no frame could be judged: {error}")
            fault, effect = str(error), "such frames are left out"
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        if source.is_sequence and effect != told and (fault or told):
            logger.warning("%s: %s", place, f"{fault}; {effect}" if fault else effect)
            told = effect
        yield frame, people
    if refusal and not has_judged:
        raise refusal


def _check_output(args: Namespace, source: Source) -> None:
    path, suffix = args.output, args.output.suffix.lower()
    suffixes = [*RESULT_SUFFIXES, ".mp4", *([] if source.is_sequence else sorted(IMAGE_SUFFIXES))]
    if suffix not in suffixes:
        raise InputError(f"{path}: the output's name must end in {' '.join(suffixes)}")
    if args.coco_ids and suffix != ".json":
        raise InputError(f"{path}: --coco-ids is for COCO results, whose name ends in .json")
    if args.scene and suffix in RESULT_SUFFIXES:
        raise InputError(f"{path}: --scene is for a video or a picture")
    refuse_overwriting(path, args.model, *source.files, *filter(None, [args.coco_ids]))


def _scene_to_draw(detector: Detector, args: Namespace) -> Scene | None:
    from tiledet.live.places import with_places

    if detector.scene:
        return replace(detector.scene, room=with_places(detector.scene, args.scene))
    if args.scene:
        raise InputError(f"{args.model}: gives no floor positions, which zones and lines need")
    return None


@contextmanager
def _results(path: Path, coco_ids: CocoIds | None) -> Iterator[Write]:
    with results_writer(path, coco_ids) as append:

        def write(frame: Frame, people: Detections | None) -> None:
            if people is not None:
                append(FrameResult.of(frame, people))

        yield write


@contextmanager
def _pictures(path: Path, source: Source, scene: Scene | None) -> Iterator[Write]:
    from tiledet.draw.film import Annotator  # its libraries take a second to import

    annotator = Annotator(scene)
    if path.suffix.lower() != ".mp4":
        pictures = []
        yield lambda frame, people: pictures.append(annotator(frame.image, people, frame.time))
        write_image(path, pictures[0])  # only now, since a picture that cannot be judged is an error
        return

    fps = USUAL_FPS if source.is_live else source.fps  # a camera's would cost a connection; the times suffice
    with video_writer(path, fps) as append:
        shown, previous = 0.0, None

        def write(frame: Frame, people: Detections | None) -> None:
            nonlocal shown, previous
            if previous is not None:
                shown += min(frame.time - previous, max(LONGEST_SHOWN, 1 / fps))
            previous = frame.time
            append(annotator(frame.image, people, frame.time), shown)

        yield write
