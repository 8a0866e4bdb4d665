"""The rules by which the real sequences are scored. docs/evaluation.md states them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.evaluation.metrics import score_best_scaling, score_boxes, score_floor, score_heads
from tiledet.formats.truth import Truth
from tiledet.scene.camera import Camera

LOWEST_TRUE_PX, LOWEST_FOUND_PX = 80, 70  # KITTI-17 leaves most smaller people without a label
STREET_RADIUS = 1.0  # metres, as is usual for several views of PETS 2009
WAIST = 0.9  # metres

Size = tuple[int, int]


class Figures(dict[str, float]):
    """Named figures, with the one to quote first."""

    @property
    def headline(self) -> float:
        return next(iter(self.values()))

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.3f}" for name, value in self.items() if not np.isnan(value))


Rule = Callable[[Sequence[Detections], Sequence[Truth], Size], Figures]


def on_boxes(found: Sequence[Detections], truth: Sequence[Truth], size: Size) -> Figures:
    curve = score_best_scaling(found, truth, size).curve
    return Figures(
        {
            "AP": curve.ap,
            "unscaled AP": score_boxes(found, truth, size).curve.ap,
            "MODA": curve.at().moda,
            "best MODA": curve.best_moda.moda,
        }
    )


def on_near_boxes(found: Sequence[Detections], truth: Sequence[Truth], size: Size) -> Figures:
    """As `on_boxes`, without the far people."""
    return on_boxes(*without_far(found, truth), size)


def without_far(found: Sequence[Detections], truth: Sequence[Truth]) -> tuple[list[Detections], list[Truth]]:
    return (
        [people[_heights(people) >= LOWEST_FOUND_PX] for people in found],
        [replace(people, ignore=people.ignore | (_heights(people) < LOWEST_TRUE_PX)) for people in truth],
    )


def on_visible_boxes(found: Sequence[Detections], truth: Sequence[Truth], size: Size) -> Figures:
    """Only frames with a row are scored: a labelled frame with nobody in it has an ignored one."""
    labelled = [pair for pair in zip(found, truth, strict=True) if len(pair[1])]
    found, truth = [people for people, _ in labelled], [people for _, people in labelled]
    curve = score_best_scaling(found, truth, size, criterion="visible").curve
    return Figures(
        {
            "F1": curve.at().f1,
            "unscaled F1": score_boxes(found, truth, size, criterion="visible").curve.at().f1,
            "precision": curve.at().precision,
            "recall": curve.at().recall,
        }
    )


def on_heads(found: Sequence[Detections], truth: Sequence[Truth], size: Size) -> Figures:
    curve = score_heads(found, [people.boxes[:, :2] for people in truth]).curve
    return Figures(
        {
            "head AP": curve.ap,
            "count": np.mean([int((people.scores >= DEFAULT_MIN_SCORE).sum()) for people in found]),
            "true count": np.mean([len(people) for people in truth]),
            "precision": curve.at().precision,
        }
    )


def on_floor(found: Sequence[Detections], truth: Sequence[Truth], size: Size, radius: float = 0.5) -> Figures:
    score = score_floor(found, truth, radius)
    return Figures(
        {
            "F1": score.curve.at().f1,
            "best F1": score.curve.best_f1.f1,
            "AP": score.curve.ap,
            "posture": score.posture_accuracy(),
            "floor error": score.floor_error(),
        }
    )


def on_street(found: Sequence[Detections], truth: Sequence[Truth], size: Size) -> Figures:
    return on_floor(found, truth, size, STREET_RADIUS)


def read_heads(path: Path) -> dict[int, Truth]:
    """From rows of `frame, u, v` under a header. A head is a box of no size."""
    rows = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
    frames, heads = rows[:, 0].astype(int), np.tile(rows[:, 1:], 2)
    return {number: Truth.of(heads[frames == number]) for number in set(frames.tolist())}


def shows(camera: Camera, positions: ArrayLike) -> np.ndarray:
    """(N,) whether the waists of people at (N, 2) floor positions are in the picture."""
    return camera.sees(np.insert(np.asarray(positions), 2, WAIST, axis=1))


def as_seen_by(camera: Camera, people: Truth) -> Truth:
    """Another view's people, without its boxes, and with those ignored whom `camera` does not show."""
    hidden = ~shows(camera, people.positions)
    return Truth.of(positions=people.positions, tracks=people.tracks, ignore=people.ignore | hidden)


def _heights(people: Detections | Truth) -> ArrayLike:
    return people.boxes[:, 3] - people.boxes[:, 1]
