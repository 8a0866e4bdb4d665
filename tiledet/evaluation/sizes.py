"""Detections and truth that were made on frames of different sizes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from tiledet.detections import Detections
from tiledet.evaluation.metrics import Score, score_boxes
from tiledet.formats.truth import Truth

TELLING_GAIN = 0.1  # of AP


def zoomed(people: Detections, zoom: ArrayLike) -> Detections:
    """As they would be in a frame whose width and height are multiplied by (2,) `zoom`."""
    return replace(people, boxes=people.boxes * torch.from_numpy(np.tile(zoom, 2)).to(people.boxes))


def likely_zoom(found: Sequence[Detections], truth: Sequence[Truth], score: Score) -> np.ndarray | None:
    """The truth's frame size over the detections', (2,), if zooming by that clearly beats their `score`.

    It is the median ratio between where a frame's people are on average, and its best detections.
    """
    ratios = []
    for people, true in zip(found, truth, strict=True):
        boxes = true.boxes[~true.ignore]
        best = people.boxes[people.scores.argsort(descending=True)[: len(boxes)]].numpy(force=True)
        if len(best):
            here, there = (corners.reshape(-1, 2).mean(axis=0) for corners in (best, boxes))
            ratios.append(there / np.maximum(here, 1))
    if not ratios:
        return None
    zoom = np.median(ratios, axis=0)
    resized = [zoomed(people, zoom) for people in found]
    ap = max(score_boxes(resized, truth, scaling=scaling).curve.ap for scaling in {(1, 1), score.scaling})
    return zoom if ap > score.curve.ap + TELLING_GAIN else None
