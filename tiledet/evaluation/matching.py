"""Which detection found which person.

A criterion takes P pairs of a detection and a true person, and gives each pair an affinity:
higher is closer, and NaN is no match.
"""

import numpy as np
import torch
from torchvision.ops import box_area, box_iou

FALSE_ALARM, IGNORED = -1, -2


def iou_affinity(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Intersection over union of (P, 4) xyxy boxes, where it is at least 0.5."""
    iou = _iou(found, true)
    return np.where(iou >= 0.5, iou, np.nan)


def leibe_affinity(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Leibe et al. (2.3) on (P, 4) xyxy boxes: relative distance at most 0.5, cover and overlap above 0.5."""
    offset = (found[:, :2] + found[:, 2:]) - (true[:, :2] + true[:, 2:])
    with np.errstate(divide="ignore", invalid="ignore"):
        # In radii of the ellipse that the true box encloses.
        distance = np.hypot(*(offset / (true[:, 2:] - true[:, :2])).T)
    iou = _iou(found, true)
    covers = np.minimum(*_shares(iou, found, true)) > 0.5
    return np.where((distance <= 0.5) & covers, iou, np.nan)


def inside_affinity(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of each of (P, 4) xyxy boxes that lies in the other, where it is at least 0.5.

    This is how COCO matches a detection to a crowd.
    """
    share, _ = _shares(_iou(boxes, others), boxes, others)
    return np.where(share >= 0.5, share, np.nan)


def visible_affinity(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """As `iou_affinity`, for true boxes that hold only what shows of a person.

    Such a box also matches if 60% of it is covered, at an IoU over 0.2, with the tops within a fifth of
    the detection's height.
    """
    iou = _iou(found, true)
    is_covered = _shares(iou, found, true)[1] >= 0.6
    tops_agree = np.abs(found[:, 1] - true[:, 1]) <= (found[:, 3] - found[:, 1]) / 5
    return np.where((iou >= 0.5) | (is_covered & tops_agree & (iou > 0.2)), iou, np.nan)


def head_affinity(found: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Minus the distance of (P, 2) heads from the middle of the tops of (P, 4) xyxy boxes, in box heights.

    A head must lie between its box's sides, from a tenth of the height above the top to 0.4 below it.
    """
    left, top, right, bottom = found.T
    with np.errstate(divide="ignore", invalid="ignore"):
        aside, below = (heads - np.stack([(left + right) / 2, top], axis=1)).T / (bottom - top)
    fits = (left <= heads[:, 0]) & (heads[:, 0] <= right) & (below >= -0.1) & (below <= 0.4)
    return np.where(fits, -np.hypot(aside, below), np.nan)


def floor_affinity(found: np.ndarray, true: np.ndarray, radius: float = 0.5) -> np.ndarray:
    """Minus the distance between (P, 2) floor positions, where it is at most `radius` metres."""
    distance = np.hypot(*(found - true).T)
    return np.where(distance <= radius, -distance, np.nan)


def match(pairs: np.ndarray, affinity: np.ndarray, count: int, ignore: np.ndarray) -> np.ndarray:
    """Let each detection in turn take the closest person who is still free.

    Args:
        pairs: (P, 2) indices of a detection and a person. Detections are numbered best score first.
        affinity: (P,) from a criterion.
        count: the number of detections.
        ignore: (M,) the people who are not scored. They absorb any detections that found nobody else.

    Returns:
        (count,) for each detection its person's index, `IGNORED` or `FALSE_ALARM`.
    """
    close = ~np.isnan(affinity)
    pairs, affinity = pairs[close], affinity[close]
    scored = ~ignore[pairs[:, 1]]
    matches = np.full(count, FALSE_ALARM)
    matches[pairs[~scored, 0]] = IGNORED

    pairs, affinity = pairs[scored], affinity[scored]
    # By detection, then closest first. As complex numbers, pairs that are nearly in order sort quickly.
    order = np.argsort(pairs[:, 0] - 1j * affinity, kind="stable")
    finder: dict[int, int] = {}
    served = -1
    for detection, person in zip(*pairs[order].T.tolist(), strict=True):
        if detection != served and person not in finder:
            finder[person] = served = detection
    matches[list(finder.values())] = list(finder)
    return matches


def _iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(P,) intersection over union of (P, 4) xyxy boxes, row by row. NaN where both have no area."""
    return box_iou(torch.from_numpy(a)[:, None], torch.from_numpy(b)[:, None]).numpy()[:, 0, 0]


def _shares(iou: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(2, P) how much of `a` lies in `b`, and of `b` in `a`."""
    areas = torch.stack([box_area(torch.from_numpy(boxes)) for boxes in (a, b)])
    common = areas.sum(0) * torch.from_numpy(iou / (1 + iou))
    # Rounded, so that exactly half stays exactly half.
    return (common / areas).numpy().round(9)
