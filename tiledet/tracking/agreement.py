"""Whether cameras that share a floor put the same people in the same places.

Two that are far off seldom find each other's people. Two that are a little off do, but always to one side.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, cycle
from typing import NamedTuple, TypeVar

import numpy as np

from tiledet.errors import InputError
from tiledet.tracking.alignment import Alignment, fit_alignment
from tiledet.tracking.fusion import View
from tiledet.tracking.motion import squared_distances
from tiledet.tracking.occlusion import Occluders, silhouettes
from tiledet.tracking.sightings import seen_from


@dataclass(frozen=True)
class Agreeing:
    """What counts as evidence that two cameras disagree, and how much it takes."""

    sure: float = 0.85  # the score from which another camera should see the person too
    gate: float = 3.0  # standard deviations within which it does
    pause: float = 0.35  # s between two comparisons
    skew: float = 0.2  # s by which two frames may differ and still show one moment
    cell: float = 1.0  # m; a place counts once, lest a sitter behind a pillar outvote everyone
    places: tuple[int, int] = (10, 40)  # the fewest that give a verdict, and how many are remembered
    shares: tuple[float, float] = (0.4, 0.6)  # of them, under which a conflict starts, and over which it ends
    near: float = 1.5  # m within which two sightings that are nearest to each other are one person's
    matches: int = 100  # the places with such a match that are remembered
    offsets: tuple[float, float] = (0.35, 0.25)  # m, over which a conflict starts, and under which it ends


RULES = Agreeing()
HISTORY = 64  # frames of each camera, to find one that suits another camera's delay

Pair = tuple[int, int]
Cell = tuple[int, ...]
Value = TypeVar("Value")


class _Frame(NamedTuple):
    camera: int
    time: float
    positions: np.ndarray
    scores: np.ndarray

    @property
    def sure(self) -> np.ndarray:
        return self.positions[self.scores >= RULES.sure].astype(float)


class Agreement:
    """Call it with each moment's views. It compares one pair of cameras at a time, so its cost stays small.

    Attributes:
        excluded: the cameras that must not be fused, each with one that it disagrees with.
    """

    def __init__(self, cameras: int) -> None:
        self.excluded: dict[int, int] = {}

        self._turns = cycle(combinations(range(cameras), 2))
        self._compared_at = -np.inf
        self._views: dict[int, View] = {}
        self._frames: list[deque[_Frame]] = [deque(maxlen=HISTORY) for _ in range(cameras)]
        # For a pair of cameras, at each of the latest places: whether the second saw the first's person,
        self._confirmed: dict[Pair, dict[Cell, bool]] = {}
        self._matches: dict[Pair, dict[Cell, np.ndarray]] = {}  # and (2, 2), where each put one person
        self._fits: dict[Pair, Alignment] = {}  # to those matches
        self._conflicts: set[Pair] = set()

    def __call__(self, views: Sequence[View], delays: Sequence[float] | None = None) -> None:
        """`delays` are each camera's, in seconds, as far as they are known."""
        for view in views:
            self._views[view.camera] = view
            time = view.time - (delays[view.camera] if delays else 0)
            columns = (column.numpy(force=True) for column in (view.people.positions, view.people.scores))
            self._frames[view.camera].append(_Frame(view.camera, time, *columns))
        if abs(views[0].time - self._compared_at) < RULES.pause:
            return
        self._compared_at, pair = views[0].time, next(self._turns)
        if not all(self._frames[camera] for camera in pair):
            return
        time = min(self._frames[camera][-1].time for camera in pair)
        ours, theirs = (min(self._frames[camera], key=lambda each: abs(each.time - time)) for camera in pair)
        if abs(ours.time - theirs.time) <= RULES.skew:
            self._judge(pair, ours, theirs)

    def _judge(self, pair: Pair, ours: _Frame, theirs: _Frame) -> None:
        """A wall that the scene lacks makes one camera miss people. Wrong coordinates make both."""
        verdicts = [self._verdicts(ours, theirs), self._verdicts(theirs, ours)]
        was_conflict, has_verdict = pair in self._conflicts, min(map(len, verdicts)) >= RULES.places[0]
        is_far_off = has_verdict and max(map(np.mean, verdicts)) < RULES.shares[was_conflict]
        if is_far_off:  # Its matches are then by chance, and must not outlast the fault.
            self._matches.pop(pair, None)
            self._fits.pop(pair, None)
        if (is_far_off or self._offset(ours, theirs) > RULES.offsets[was_conflict]) != was_conflict:
            self._conflicts ^= {pair}
            self.excluded = _excluded(self._conflicts)

    def _verdicts(self, ours: _Frame, theirs: _Frame) -> list[bool]:
        """Check the people whom our camera is sure of against theirs. Returns all verdicts that are kept."""
        confirmed = self._confirmed.setdefault((ours.camera, theirs.camera), {})
        views, places = [self._views[each.camera] for each in (ours, theirs)], ours.sure
        if len(places := places[views[1].judges(places)]):
            noise = np.add(*(seen_from(view.centre, places.T).noise for view in views))
            offsets = theirs.positions.T[..., None] - places.T[:, None]
            is_seen = squared_distances(offsets, noise).min(0, initial=np.inf) < RULES.gate**2
            occluders = Occluders(silhouettes(views[1].centre, theirs.sure.T))
            rects = silhouettes(views[1].centre, places.T)
            is_fair = is_seen | [occluders.visibility(rect) > 0.5 for rect in rects]
            _remember(confirmed, places[is_fair], is_seen[is_fair].tolist(), RULES.places[1])
        return list(confirmed.values())

    def _offset(self, ours: _Frame, theirs: _Frame) -> float:
        """The metres by which aligning their camera with ours would move people, less two standard errors."""
        pair, first, second = (ours.camera, theirs.camera), ours.sure, theirs.sure
        matches = self._matches.setdefault(pair, {})
        if len(first) and len(second):
            # The latest fit is applied first, or people who walk side by side would be mixed up.
            gaps = np.linalg.norm(first[:, None] - self._fits.get(pair, Alignment())(second), axis=2)
            are_nearest = (gaps == gaps.min(0)) & (gaps == gaps.min(1, keepdims=True))
            rows, columns = np.nonzero(are_nearest & (gaps < RULES.near))
            both = np.stack([first[rows], second[columns]], 1)
            _remember(matches, both.mean(1), list(both), RULES.matches)
        if len(matches) < RULES.places[0]:
            return 0.0
        first, second = np.swapaxes(list(matches.values()), 0, 1)
        try:
            self._fits[pair], errors = fit_alignment(second, first)
        except InputError:  # One camera has them all at one spot, which tells nothing.
            return 0.0
        moves = np.linalg.norm(self._fits[pair](second) - second, axis=1)
        return float(np.median(moves) - 2 * np.median(errors) / np.sqrt(len(errors)))


def _remember(latest: dict[Cell, Value], places: np.ndarray, values: list[Value], most: int) -> None:
    """Keep one value for each cell of the floor, and only for the `most` cells that were visited last."""
    for cell, value in zip(map(tuple, (places // RULES.cell).astype(int).tolist()), values, strict=True):
        latest.pop(cell, None)  # so that it becomes the newest
        latest[cell] = value
    for cell in list(latest)[:-most]:
        del latest[cell]


def _excluded(conflicts: set[Pair]) -> dict[int, int]:
    """The camera with the most conflicts goes first, and of equals the one that is listed later."""
    excluded: dict[int, int] = {}
    while left := sorted(pair for pair in conflicts if not excluded.keys() & pair):
        parties = [camera for pair in left for camera in pair]
        worst = max(parties, key=lambda camera: (parties.count(camera), camera))
        excluded[worst] = next(sum(pair) - worst for pair in left if worst in pair)
    return excluded
