"""Measure tracking, counting, seats, and detection under changed light and a bumped camera.

    python scripts/check_live.py DATA --pets pets.tiledet --cafe cam0.tiledet cam1.tiledet

DATA holds pets09-s2l1, pets09-s2l2 and cafe. Exits with 1 if a figure misses its target.
"""

import argparse
import csv
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import cv2
import mot_figures
import numpy as np
import torch
from mot_figures import Figure
from torchvision.ops import box_iou

import tiledet
from tiledet.detections import Detections
from tiledet.evaluation.metrics import score_best_scaling
from tiledet.formats.frames import Frame, open_source
from tiledet.formats.truth import Truth, read_truth
from tiledet.live.occupancy import Occupancy
from tiledet.live.watch import watch
from tiledet.scene.room import Line

PETS_FPS = 7  # as filmed; the video file says 10
PETS_SIZE = (768, 576)
SHIFT = 8  # px
LINES = [  # across each of the three roads that meet in the view
    Line(id="left", start=(-13, -1), end=(-2, -1)),
    Line(id="right", start=(-15, -11.5), end=(-3, -11.5)),
    Line(id="far", start=(-2, -12), end=(-2, -2)),
]


def labels(path: Path, count: int) -> list[Truth]:
    truth = read_truth(path)
    return [truth.get(number, Truth.of()) for number in range(1, count + 1)]


def robustness(model: Path, data: Path, limit: int | None) -> Iterator[Figure]:
    detector = tiledet.load(model, min_score=0.05)

    def pictures(name: str) -> Iterator[np.ndarray]:
        return (frame.image for frame in islice(open_source(data / name), limit))

    def detect(images: Iterable[np.ndarray]) -> list[Detections]:
        stream = detector.stream()
        return [stream(image, index / PETS_FPS) for index, image in enumerate(images)]

    def ap(found: list[Detections], truth: list[Truth]) -> float:
        return score_best_scaling(found, truth, PETS_SIZE).curve.ap

    def changed(change: Callable[[np.ndarray], np.ndarray]) -> list[Detections]:
        return detect(map(change, pictures("pets09-s2l1/video.avi")))

    crowd = detect(pictures("pets09-s2l2/frames"))
    crowd_truth = labels(data / "pets09-s2l2/gt.xml", len(crowd))
    yield "S2L2: AP", ap(crowd, crowd_truth), 0.86, np.inf
    joined = detect(chain(pictures("pets09-s2l1/video.avi"), pictures("pets09-s2l2/frames")))
    yield "S2L2 after S2L1: AP", ap(joined[-len(crowd) :], crowd_truth), 0.86, np.inf

    plain = joined[: -len(crowd)]
    truth = labels(data / "pets09-s2l1/gt.txt", len(plain))
    usual = ap(plain, truth)
    shifted = changed(lambda rgb: cv2.copyMakeBorder(rgb[:, :-SHIFT], 0, 0, SHIFT, 0, cv2.BORDER_REPLICATE))
    shifted_truth = [replace(people, boxes=people.boxes + np.array([SHIFT, 0] * 2)) for people in truth]
    yield f"S2L1 shifted: drop from AP {usual:.3f}", usual - ap(shifted, shifted_truth), -1, 0.02
    grey = changed(lambda rgb: np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3))
    yield f"S2L1 grey: drop from AP {usual:.3f}", usual - ap(grey, truth), -1, 0.02


def tracking(found: list[Detections], truth: list[Truth], scaling: tuple[float, float]) -> Iterator[Figure]:
    """At IoU 0.5, and on the floor within 1 m."""
    limits, distances = torch.tensor(PETS_SIZE * 2), []
    for people, true in zip(found, truth, strict=True):
        growth = (people.boxes[:, 2:] - people.boxes[:, :2]) * (torch.tensor(scaling) - 1) / 2
        sides = torch.tensor(true.boxes).float(), people.boxes + torch.cat([-growth, growth], 1)
        iou = box_iou(*(boxes.clamp(0 * limits, limits) for boxes in sides)).numpy()
        distances.append(np.where(iou >= 0.5, 1 - iou, np.nan))
    by_boxes = mot_figures.accumulated(found, truth, distances)
    for name, accumulator in (("S2L1", by_boxes), ("S2L1 on the floor", mot_figures.on_floor(found, truth))):
        mota, idf1 = mot_figures.mota_idf1(accumulator)
        yield f"{name}: MOTA", mota, 0.9, np.inf
        yield f"{name}: IDF1", idf1, 0.88, np.inf
    surplus = by_boxes.mot_events.Type.astype(str).map({"FP": 1, "MISS": -1}).groupby("FrameId").sum()
    yield "S2L1: mean error of the count", surplus.abs().sum() / len(found), 0, 0.3


def crossings(found: list[Detections], truth: list[Truth]) -> Iterator[Figure]:
    counts = (mot_figures.crossings(frames, LINES, PETS_FPS) for frames in (found, truth))
    for line, counted, real in zip(LINES, *counts, strict=True):
        yield (
            f"S2L1: line {line.id}, {counted} crossings for {real}",
            abs(counted - real) / max(real, 1),
            0,
            0.05,
        )


def walkers(model: Path, data: Path, limit: int | None) -> Iterator[Figure]:
    stream = tiledet.load(model).stream(track=True)
    frames: Iterable[Frame] = islice(open_source(data / "pets09-s2l1/video.avi", PETS_FPS), limit)
    found = [stream(frame.image, frame.time) for frame in frames]
    truth = labels(data / "pets09-s2l1/gt.txt", len(found))
    yield from tracking(found, truth, score_best_scaling(found, truth, PETS_SIZE).scaling)
    yield from crossings(found, truth)


def seats(model: Path, data: Path, camera: str) -> Iterator[Figure]:
    with (data / "cafe/people.csv").open() as file:
        rows = list(csv.DictReader(file))
    detector = tiledet.load(model)
    occupancy, right = Occupancy(detector.scene.room), []
    source = open_source(data / "cafe" / camera / "frames", fps=0.5)
    for event in watch(detector.stream(track=True), source, occupancy):
        if event["event"] == "camera moved":
            sys.exit(f"{model}: is not a model of the cafe's {camera}")
        if event["event"] == "people":
            present = [row for row in rows if int(row["frame"]) == event["frame"] - 1]
            if all(row["posture"] != "unclear" for row in present):
                taken = {name for name, seat in occupancy.seats.items() if seat.value}
                right.append(taken == {row["seat"] for row in present if row["seat"]})
    yield (
        f"cafe {camera}: all seats right in {sum(right)} of {len(right)} frames",
        np.mean(right),
        0.9,
        np.inf,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pets", type=Path, help="a model trained for PETS09-S2L1")
    parser.add_argument("--cafe", type=Path, nargs="+", default=[], help="models for cam0, then cam1")
    parser.add_argument("--frames", type=int, help="only this many of each PETS sequence, for a trial")
    args = parser.parse_args()
    if not args.pets and not args.cafe:
        parser.error("give --pets, --cafe or both")

    checks = [seats(model, args.data, f"cam{index}") for index, model in enumerate(args.cafe)]
    if args.pets:
        checks += [check(args.pets, args.data, args.frames) for check in (walkers, robustness)]
    return mot_figures.report(chain(*checks))


if __name__ == "__main__":
    sys.exit(main())
