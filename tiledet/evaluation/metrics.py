"""Score a sequence: one `Detections` and one `Truth` for each frame. See docs/evaluation.md.

score = score_boxes(found, truth, size=(768, 576))
score.curve.ap, score.curve.at(0.5).moda, score.curve.best_moda.moda, score.floor_error()
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tiledet.detections import DEFAULT_MIN_SCORE, UNKNOWN, Detections
from tiledet.evaluation import matching
from tiledet.evaluation.curve import Curve
from tiledet.formats.truth import Truth

Criterion = Literal["iou", "leibe", "visible"]
Scaling = tuple[float, float]
WIDTH_SCALINGS = [step / 20 for step in range(8, 33)]  # 0.4 to 1.6
HEIGHT_SCALINGS = [step / 20 for step in range(12, 29)]  # 0.6 to 1.4


class _Criterion(NamedTuple):
    affinity: Callable[[np.ndarray, np.ndarray], np.ndarray]
    merit: Callable[[Curve], float]  # by which scalings are compared


_CRITERIA = {
    "iou": _Criterion(matching.iou_affinity, lambda curve: curve.ap),
    "leibe": _Criterion(matching.leibe_affinity, lambda curve: curve.eer),
    "visible": _Criterion(matching.visible_affinity, lambda curve: curve.at().f1),
}


class _Pool:
    """All frames' detections, best score first, beside all frames' people."""

    def __init__(self, found: Sequence[Detections], truth: Sequence[Truth]) -> None:
        if len(found) != len(truth):
            raise ValueError(f"{len(found)} frames of detections cannot be scored on {len(truth)} of truth")
        self._found, self._truth = [Detections.nobody(), *found], [Truth.of(), *truth]
        scores = np.concatenate([people.scores.numpy(force=True) for people in self._found])
        self._order = np.argsort(-scores, kind="stable")
        self.scores = scores[self._order]
        self.ignore = self.true("ignore")
        counts = np.array([len(people) for people in truth], int)
        frames = np.arange(len(truth))
        self.frame_count = len(frames)
        self.frames = frames.repeat([len(people) for people in found])[self._order]

        # Each detection is paired with each person of its own frame.
        partners, first_partner = counts[self.frames], (counts.cumsum() - counts)[self.frames]
        detection = np.arange(len(scores)).repeat(partners)
        person = np.arange(partners.sum()) + (first_partner - partners.cumsum() + partners)[detection]
        self.pairs = np.stack([detection, person], axis=1)

    def found(self, name: str) -> np.ndarray:
        return np.concatenate([getattr(people, name).numpy(force=True) for people in self._found])[
            self._order
        ]

    def true(self, name: str) -> np.ndarray:
        return np.concatenate([getattr(people, name) for people in self._truth])

    def seats(self) -> tuple[np.ndarray, np.ndarray]:
        found = _comparable(seat for people in self._found for seat in people.seat_names)
        true = _comparable(seat for people in self._truth for seat in people.seats)
        return found[self._order], true


@dataclass(frozen=True, eq=False)
class Score:
    """The outcome of matching. `scaling` is what the detections' widths and heights were multiplied by.

    The methods judge the people found at `threshold`, and give NaN if either side lacks what they need.
    """

    _pool: _Pool
    _matches: np.ndarray
    scaling: Scaling = (1.0, 1.0)

    @cached_property
    def curve(self) -> Curve:
        counted = self._matches != matching.IGNORED
        return Curve.of(
            self._pool.scores[counted], self._matches[counted] >= 0, int((~self._pool.ignore).sum())
        )

    def floor_error(self, threshold: float = DEFAULT_MIN_SCORE) -> float:
        """The median distance in metres."""
        found, true = self._hits(self._pool.found("positions"), self._pool.true("positions"), threshold)
        errors = np.hypot(*(found - true).T)
        return np.nan if np.isnan(errors).all() else float(np.nanmedian(errors))

    def posture_accuracy(self, threshold: float = DEFAULT_MIN_SCORE) -> float:
        found, true = self._hits(self._pool.found("postures"), self._pool.true("postures"), threshold)
        return _agreement(found, true, UNKNOWN)

    def seat_accuracy(self, threshold: float = DEFAULT_MIN_SCORE) -> float:
        """The share of true sitters who were given their own seat."""
        return _agreement(*self._hits(*self._pool.seats(), threshold), "")

    def _hits(self, found: np.ndarray, true: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        hit = (self._matches >= 0) & (self._pool.scores >= np.float32(threshold))
        return found[hit], true[self._matches[hit]]


def score_boxes(
    found: Sequence[Detections],
    truth: Sequence[Truth],
    size: ArrayLike | None = None,
    *,
    criterion: Criterion = "iou",
    scaling: Scaling = (1.0, 1.0),
) -> Score:
    """Match boxes one to one, best score first, after clipping both sides to the image.

    Args:
        size: the image's (width, height), or one for each frame. None clips at the top and left only.
        scaling: multiplies each detection's width and height, about its centre.
    """
    return next(_score_scalings(_Pool(found, truth), size, criterion, [scaling]))


def score_best_scaling(
    found: Sequence[Detections],
    truth: Sequence[Truth],
    size: ArrayLike | None = None,
    *,
    criterion: Criterion = "iou",
) -> Score:
    """`score_boxes` under the scaling that gives the best AP: for "leibe" EER, and for "visible" F1."""
    # Of equally good scalings, the first wins: the nearest to none.
    scalings = sorted(product(WIDTH_SCALINGS, HEIGHT_SCALINGS), key=lambda pair: np.abs(np.log(pair)).sum())
    scores = _score_scalings(_Pool(found, truth), size, criterion, scalings)
    return max(scores, key=lambda score: _CRITERIA[criterion].merit(score.curve))


def score_floor(found: Sequence[Detections], truth: Sequence[Truth], radius: float = 0.5) -> Score:
    """Match floor positions one to one, best score first, within `radius` metres."""
    pool = _Pool(found, truth)
    detection, person = pool.pairs.T
    affinity = matching.floor_affinity(
        pool.found("positions")[detection], pool.true("positions")[person], radius
    )
    return Score(pool, matching.match(pool.pairs, affinity, len(pool.scores), pool.ignore))


def score_heads(found: Sequence[Detections], heads: Sequence[ArrayLike]) -> Score:
    """Match boxes one to one, best score first, to each frame's (N, 2) pixels that mark a head."""
    pool = _Pool(found, [Truth.of(np.tile(np.reshape(points, (-1, 2)), 2)) for points in heads])
    detection, person = pool.pairs.T
    affinity = matching.head_affinity(pool.found("boxes")[detection], pool.true("boxes")[person, :2])
    return Score(pool, matching.match(pool.pairs, affinity, len(pool.scores), pool.ignore))


def _score_scalings(
    pool: _Pool, size: ArrayLike | None, criterion: Criterion, scalings: Sequence[Scaling]
) -> Iterator[Score]:
    affinity_of = _CRITERIA[criterion].affinity
    sizes = np.broadcast_to(np.inf if size is None else size, (pool.frame_count, 2))
    limits = np.tile(sizes, 2)[pool.frames[pool.pairs[:, 0]]]
    found = pool.found("boxes").astype(float)[pool.pairs[:, 0]]
    true = pool.true("boxes")[pool.pairs[:, 1]].clip(0, limits)

    # Every criterion needs half of a person covered. Most pairs miss that even at the largest scaling.
    is_crowd = pool.true("crowd")[pool.pairs[:, 1]]
    near = is_crowd | ~np.isnan(matching.inside_affinity(true, _scaled(found, np.max(scalings, axis=0))))
    pairs = pool.pairs[near]
    found, true, limits = (np.asfortranarray(boxes[near]) for boxes in (found, true, limits))
    crowds = np.flatnonzero(is_crowd[near])
    for scaling in scalings:
        boxes = _scaled(found, scaling).clip(0, limits)
        affinity = affinity_of(boxes, true)
        if len(crowds):
            affinity[crowds] = matching.inside_affinity(boxes[crowds], true[crowds])
        yield Score(pool, matching.match(pairs, affinity, len(pool.scores), pool.ignore), scaling)


def _scaled(boxes: np.ndarray, scaling: ArrayLike) -> np.ndarray:
    growth = (boxes[:, 2:] - boxes[:, :2]) * (np.asarray(scaling) - 1) / 2
    return np.hstack([boxes[:, :2] - growth, boxes[:, 2:] + growth])


def _comparable(names: Iterable[str | None]) -> np.ndarray:
    """Names that look alike are equal, however their accents and spaces were typed."""
    return np.array([unicodedata.normalize("NFKC", name or "") for name in names], object)


def _agreement(found: np.ndarray, true: np.ndarray, unknown: object) -> float:
    labelled = true != unknown
    return float((found == true)[labelled].mean()) if labelled.any() and (found != unknown).any() else np.nan
