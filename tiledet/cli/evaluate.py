"""`tiledet evaluate DETECTIONS TRUTH`"""

import logging
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import InputError
from tiledet.evaluation.curve import Counts
from tiledet.evaluation.metrics import Criterion, Score, score_best_scaling, score_boxes, score_floor
from tiledet.evaluation.sizes import likely_zoom, zoomed
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.results import FrameResult, read_results
from tiledet.formats.truth import Truth, read_truth
from tiledet.scene.camera import Camera
from tiledet.scene.scene import load_scene

logger = logging.getLogger(__name__)

CRITERIA = {"iou": "boxes at IoU 0.5", "leibe": "boxes by Leibe's criterion", "floor": "floor within 0.5 m"}
HOPELESS_AP = 0.05  # under this, the two files are likelier at odds than the detector so bad


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("detections", type=Path, metavar="DETECTIONS", help="a file from `tiledet detect`")
    parser.add_argument(
        "truth", type=Path, metavar="TRUTH", help=".txt (MOT), .xml (PETS), .json (COCO), .csv"
    )
    parser.add_argument(
        "--scene", type=Path, help="gives the image size and floor, if the detections lack them"
    )
    parser.add_argument(
        "--truth-size",
        type=_size,
        metavar="WxH",
        help="of the labelled frames, if the detections' differs",
    )
    parser.add_argument(
        "--criterion", choices=CRITERIA, help="default: iou, or floor if the truth has no boxes"
    )
    parser.add_argument(
        "--min-score",
        type=float,
        default=DEFAULT_MIN_SCORE,
        metavar="S",
        help="the threshold to report on (default: %(default)s)",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="save the precision-recall curve")


def run(args: Namespace) -> None:
    if args.plot:
        refuse_overwriting(args.plot, args.detections, args.truth)
    results = {result.number: result for result in read_results(args.detections, args.truth)}
    labels = read_truth(args.truth)
    if all(people.ignore.all() for people in labels.values()):
        raise InputError(f"{args.truth}: holds nobody to score")
    _note_unshared_frames(args, set(results), set(labels))

    camera = load_scene(args.scene).camera if args.scene else None
    numbers = sorted({*results, *labels})
    frames = [results.get(number, FrameResult(number, None, None, Detections.nobody())) for number in numbers]
    truth = [labels.get(number, Truth.of()) for number in numbers]
    frames = _in_truths_pixels(args, frames, truth)
    sizes = _sizes(frames, camera)
    found = [frame.people for frame in frames]
    if camera and sizes:
        found = [_on_floor(people, camera, size) for people, size in zip(found, sizes, strict=True)]

    criterion = _criterion(args, found, truth)
    if criterion == "floor":
        scores = {"": score_floor(found, truth)}
    else:
        if sizes is None:
            logger.info("With no image size, boxes are clipped at the top and left only; --scene gives it.")
        scores = {
            "": score_best_scaling(found, truth, sizes, criterion=criterion),
            ", unscaled": score_boxes(found, truth, sizes, criterion=criterion),
        }
        _note_mismatch(args, found, truth, scores[""])
    for name, value in _figures(scores, criterion, args.min_score).items():
        print(f"{name:<16}{value}")
    if scores[""].curve.thresholds.min(initial=1) >= args.min_score > 0.1:
        logger.info(
            "No score is under %g, so the curve stops early; detect with --min-score 0.02.", args.min_score
        )
    if args.plot:
        from tiledet.draw.curves import plot_curves  # matplotlib takes a second to import

        curves = {args.detections.name + variant: score.curve for variant, score in scores.items()}
        plot_curves(args.plot, curves, f"{args.truth.name}: {CRITERIA[criterion]}", eer=criterion == "leibe")


def _note_unshared_frames(args: Namespace, detected: set[int], labelled: set[int]) -> None:
    """Warn of the signs that the two files are about different footage."""
    # Only .jsonl lists the frames in which nobody was found.
    if args.detections.suffix.lower() == ".jsonl" and (missing := len(labelled - detected)):
        logger.warning("%s: lacks %d labelled frames, whose people count as missed", args.detections, missing)
    if (last := max(detected, default=0)) > max(labelled):
        logger.warning("%s: ends at frame %d of %d; the rest count as empty", args.truth, max(labelled), last)


def _note_mismatch(args: Namespace, found: list[Detections], truth: list[Truth], score: Score) -> None:
    if (zoom := likely_zoom(found, truth, score)) is not None:
        logger.warning(
            "%s: its frames seem to be %.2f times as wide and %.2f times as high as those of %s. "
            "Give their size as --truth-size, with detections as .jsonl or .csv.",
            *(args.truth, *zoom, args.detections),
        )
    elif score.curve.ap < HOPELESS_AP and any(map(len, found)):
        logger.warning("Next to nothing matches. Are footage, frame numbers and frame size the same?")


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9]\d{0,5})[xX]([1-9]\d{0,5})", text.strip())):
        raise ArgumentTypeError("should be like 1920x1080")
    return int(sides[1]), int(sides[2])


def _in_truths_pixels(args: Namespace, frames: list[FrameResult], truth: list[Truth]) -> list[FrameResult]:
    """The frames at the size of their labels, where that is known."""
    if args.truth_size and not any(frame.size for frame in frames):
        raise InputError(f"{args.detections}: states no frame size to convert from; .jsonl and .csv do")
    converted, changes = [], set()
    for frame, labels in zip(frames, truth, strict=True):
        size, people = args.truth_size or labels.size or frame.size, frame.people
        if size and frame.size and size != frame.size:
            people = zoomed(people, np.divide(size, frame.size))
            changes.add((*frame.size, *size))
        converted.append(replace(frame, size=size, people=people))
    if changes:
        logger.info("%s: boxes are converted from %dx%d to the truth's %dx%d", args.detections, *min(changes))
    return converted


def _sizes(frames: list[FrameResult], camera: Camera | None) -> list[tuple[int, int]] | None:
    usual = next((frame.size for frame in frames if frame.size), camera.size if camera else None)
    return [frame.size or usual for frame in frames] if usual else None


def _on_floor(people: Detections, camera: Camera, size: tuple[int, int]) -> Detections:
    """Stand a detector's people on the bottom of their boxes, if it gave them no position."""
    if people.positions.isfinite().any() or not len(people):
        return people
    x1, _, x2, y2 = people.boxes.numpy().T
    feet = np.stack([(x1 + x2) / 2, y2], axis=1) * camera.size / size
    return replace(people, positions=torch.from_numpy(camera.to_floor(feet)).float())


def _criterion(args: Namespace, found: list[Detections], truth: list[Truth]) -> Criterion | Literal["floor"]:
    has_boxes = all(np.isfinite(people.boxes).all() for people in truth)
    criterion: Criterion | Literal["floor"] = args.criterion or ("iou" if has_boxes else "floor")
    if criterion != "floor" and not has_boxes:
        raise InputError(f"{args.truth}: has no boxes, so it can only be scored with --criterion floor")
    if criterion == "floor":
        if not all(np.isfinite(people.positions[~people.ignore]).all() for people in truth):
            raise InputError(f"{args.truth}: lacks floor positions, so it cannot be scored on the floor")
        if any(map(len, found)) and not any(people.positions.isfinite().any() for people in found):
            raise InputError(
                f"{args.detections}: has no floor positions; --scene derives them from the boxes"
            )
    return criterion


def _figures(scores: dict[str, Score], criterion: str, threshold: float) -> dict[str, str]:
    score = scores[""]
    counts = score.curve.at(threshold)
    figures = {"Matching": f"{CRITERIA[criterion]}, {counts.people} people"}
    if criterion != "floor":
        figures["Box scaling"] = "width x{:.2f}, height x{:.2f}".format(*score.scaling)
    if criterion == "leibe":
        figures |= {f"EER{variant}": f"{each.curve.eer:.3f}" for variant, each in scores.items()}
    figures |= {f"AP{variant}": f"{each.curve.ap:.3f}" for variant, each in scores.items()}
    if criterion == "floor":
        best = score.curve.best_f1
        figures |= {"F1": f"{counts.f1:.3f}  {_at(counts)}", "F1, best": f"{best.f1:.3f}  {_at(best)}"}
    else:
        best = score.curve.best_moda
        figures |= {
            "MODA": f"{counts.moda:.3f}  {_at(counts)}",
            "MODA, best": f"{best.moda:.3f}  {_at(best)}",
        }
    of_those_found = {
        "Floor error": (score.floor_error(threshold), "{:.3f}  m, median"),
        "Posture right": (score.posture_accuracy(threshold), "{:.3f}"),
        "Seat right": (score.seat_accuracy(threshold), "{:.3f}"),
    }
    return figures | {
        name: form.format(value) for name, (value, form) in of_those_found.items() if np.isfinite(value)
    }


def _at(counts: Counts) -> str:
    return (
        f"at {counts.threshold:.3g}: {counts.hits} found, {counts.misses} missed, {counts.false_alarms} false"
    )
