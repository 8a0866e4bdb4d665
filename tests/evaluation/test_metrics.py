import math

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score, precision_recall_curve
from torchvision.ops import box_iou, clip_boxes_to_image

from tiledet.detections import Detections
from tiledet.evaluation.curve import Curve
from tiledet.evaluation.metrics import score_best_scaling, score_boxes, score_floor
from tiledet.formats.truth import Truth

SIZE = (100, 80)


def detections(boxes, scores):
    return Detections.of(torch.tensor(boxes).float().reshape(-1, 4), torch.tensor(scores).float())


def crowd(seed, frames=12):
    """Overlapping people who spill over the edges, with doubled, missed and invented detections."""
    rng = np.random.default_rng(seed)
    found, truth = [], []
    for _ in range(frames):
        corners = rng.uniform(-8, (90, 55), (rng.integers(8), 2))
        boxes = np.hstack([corners, corners + rng.uniform((20, 35), (25, 45), corners.shape)])
        truth.append(Truth.of(boxes, ignore=rng.random(len(boxes)) < 0.2))
        guesses = np.vstack([boxes.repeat(rng.integers(3, size=len(boxes)), 0), [[40, 20, 60, 60]]])
        found.append(detections(guesses + rng.normal(0, 3, guesses.shape), rng.random(len(guesses)).round(1)))
    return found, truth


def slow_counts(found, truth, threshold):
    hits = false_alarms = 0
    for people, true in zip(found, truth, strict=True):
        free = [index for index in range(len(true)) if not true.ignore[index]]
        clipped = [
            clip_boxes_to_image(torch.as_tensor(b).double(), SIZE[::-1]) for b in (people.boxes, true.boxes)
        ]
        rows = zip(people.scores.tolist(), box_iou(*clipped).numpy(), strict=True)
        for score, ious in sorted(rows, key=lambda row: -row[0]):
            if score < threshold:
                break
            best = max(free, key=ious.__getitem__, default=None)
            if best is not None and ious[best] >= 0.5:
                free.remove(best)
                hits += 1
            elif not (ious[true.ignore] >= 0.5).any():
                false_alarms += 1
    return hits, false_alarms


@pytest.mark.parametrize("seed", range(5))
def test_figures_equal_brute_force(seed):
    found, truth = crowd(seed)
    people = sum((~true.ignore).sum() for true in truth)
    counts = [slow_counts(found, truth, step / 10 - 0.01) for step in range(11)]
    curve = score_boxes(found, truth, SIZE).curve
    assert [(curve.at(step / 10).hits, curve.at(step / 10).false_alarms) for step in range(11)] == counts
    # Each person adds the best precision among the thresholds that find at least as many.
    best = [max((h / (h + f) for h, f in counts if h >= rank), default=0) for rank in range(1, people + 1)]
    assert 0 < curve.ap == pytest.approx(np.mean(best))
    assert curve.best_moda.moda == max(0, *(h - f for h, f in counts)) / people


def test_the_curve_equals_scikit_learns():
    rng = np.random.default_rng(0)
    scores = -np.sort(-rng.random(300).round(2)).astype(np.float32)
    is_hit = rng.random(300) < scores
    curve = Curve.of(scores, is_hit, is_hit.sum())
    precision, recall, _ = precision_recall_curve(is_hit, scores)
    assert curve.precision == pytest.approx(precision[-2::-1])
    assert curve.recall == pytest.approx(recall[-2::-1])
    assert curve.at(0.5).f1 == pytest.approx(f1_score(is_hit, scores >= 0.5))
    assert curve.best_f1.f1 == pytest.approx((2 * precision * recall / (precision + recall)).max())
    assert curve.eer == pytest.approx(recall[np.abs(precision - recall).argmin()], abs=0.01)


def test_the_search_undoes_another_box_convention():
    rng = np.random.default_rng(0)
    centres, halves = rng.uniform(100, 900, (300, 2)), np.array([10, 30])
    truth = [Truth.of([[*(at - halves), *(at + halves)]]) for at in centres]
    padded = halves * (2, 1.25)
    shaken = centres + rng.normal(0, 0.2, centres.shape) * halves
    found = [detections([*(at - padded), *(at + padded)], [rng.random()]) for at in shaken]
    best = score_best_scaling(found, truth)
    assert best.scaling == pytest.approx((0.5, 0.8), abs=0.16)
    assert best.curve.ap == score_boxes(found, truth, scaling=best.scaling).curve.ap > 0.9
    assert score_boxes(found, truth).curve.ap == 0


def test_exact_boxes_stay_unscaled():
    best = score_best_scaling([detections([0, 0, 10, 30], [1])], [Truth.of([[0, 0, 10, 30]])])
    assert (best.scaling, best.curve.ap) == ((1, 1), 1)


def test_each_frame_is_clipped_to_its_own_size():
    found, truth = [detections([90, 0, 100, 40], [1])] * 2, [Truth.of([[90, 0, 130, 40]])] * 2
    assert score_boxes(found, truth, [(100, 80), (200, 80)]).curve.at().hits == 1


@pytest.mark.parametrize(
    ("box", "hits"),
    [
        ([124, 100, 224, 300], 1),  # relative distance 0.48
        ([126, 100, 226, 300], 0),  # 0.52, though its IoU is 0.59
        ([119, 138, 219, 338], 0),  # 0.38 along each axis is outside the ellipse
        ([126, 100, 174, 300], 0),  # covers 48%
        ([48, 100, 252, 300], 0),  # overlaps 49%
        ([80, 120, 220, 280], 1),
    ],
)
def test_leibes_criterion(box, hits):
    score = score_boxes([detections(box, [1])], [Truth.of([[100, 100, 200, 300]])], criterion="leibe")
    assert score.curve.at().hits == hits


def test_floor_figures():
    truth = Truth.of(
        positions=[[0, 0], [2, 0], [4, 0], [6, 0], [8, 0]],
        postures=[1, 1, 0, 0, 0],
        seats=["Caf\u00e9", "B", None, None, None],
        ignore=[0, 0, 0, 0, 1],
    )
    found = Detections.of(
        torch.zeros(7, 4),
        torch.tensor([0.9, 0.8, 0.9, 0.9, 0.9, 0.9, 0.1]),
        torch.tensor([[0, 0.3], [0, 0], [2, 0.1], [4.4, 0], [6.4, 0.4], [8, 0], [6, 0]]),
        torch.tensor([1, 1, 0, 0, 0, 0, 1]),
        torch.tensor([0, 0, -1, -1, -1, -1, -1]),
        seat_ids=("Cafe\u0301",),
    )
    score = score_floor([found], [truth])
    counts = score.curve.at()
    assert (counts.hits, counts.false_alarms, counts.misses) == (3, 2, 1)
    assert (score.floor_error(), score.posture_accuracy()) == pytest.approx((0.3, 2 / 3))
    assert (score.seat_accuracy(), score.posture_accuracy(0)) == (0.5, 0.5)


@pytest.mark.parametrize("truth", [[], [Truth.of()], [Truth.of([[0, 0, 1, 1]])]])
def test_finding_nobody_scores_zero(truth):
    score = score_boxes([Detections.nobody()] * len(truth), truth, SIZE)
    assert (score.curve.ap, score.curve.eer, score.curve.best_moda.moda, score.curve.best_f1.f1) == (
        0,
        0,
        0,
        0,
    )
    assert math.isnan(score.floor_error()) and math.isnan(score.posture_accuracy())
