"""Whether cameras that share a floor put the same people in the same places."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from typing import NamedTuple

import numpy as np

from tiledet.tracking.fusion import View
from tiledet.tracking.motion import squared_distances
from tiledet.tracking.occlusion import Occluders, silhouettes
from tiledet.tracking.sightings import seen_from


@dataclass(frozen=True)
class Agreeing:
    """What counts as evidence that two cameras disagree, and how much it takes."""

    sure: float = 0.85  # the score from which another camera should see the person too
    reach: float = 3.0  # standard deviations within which it does
    pause: float = 0.35  # s between two comparisons
    skew: float = 0.2  # s by which two frames may differ and still show one moment
    cell: float = 1.0  # m; a place counts once, lest a sitter behind a pillar outvote everyone
    places: tuple[int, int] = (10, 40)  # the fewest that give a verdict, and how many are remembered
    shares: tuple[float, float] = (0.4, 0.6)  # of them, under which a quarrel starts, and over which it ends


RULES = Agreeing()
HISTORY = 64  # frames of each camera, to find one that suits another camera's delay


class _Glance(NamedTuple):
    time: float
    positions: np.ndarray
    scores: np.ndarray


class Agreement:
    """Call it with each moment's views. It compares one pair of cameras at a time, so its cost stays small.

    Attributes:
        outcasts: the cameras that must not be fused, each with one that it disagrees with.
    """

    def __init__(self, cameras: int) -> None:
        self.outcasts: dict[int, int] = {}

        self._turns = cycle(combinations(range(cameras), 2))
        self._compared_at = -np.inf
        self._views: dict[int, View] = {}
        self._glances: list[deque[_Glance]] = [deque(maxlen=HISTORY) for _ in range(cameras)]
        # By a camera and its witness: whether the witness bore it out, at each of the latest places.
        self._borne_out: dict[tuple[int, int], dict[tuple[int, ...], bool]] = {}
        self._quarrels: set[tuple[int, int]] = set()

    def __call__(self, views: Sequence[View]) -> None:
        for view in views:
            self._views[view.camera] = view
            columns = (column.numpy(force=True) for column in (view.people.positions, view.people.scores))
            self._glances[view.camera].append(_Glance(view.time, *columns))
        if abs(views[0].time - self._compared_at) < RULES.pause:
            return
        self._compared_at = views[0].time
        first, second = pair = next(self._turns)
        if not (self._glances[first] and self._glances[second]):
            return
        time = min(self._glances[camera][-1].time for camera in pair)
        ours, theirs = (min(self._glances[camera], key=lambda each: abs(each.time - time)) for camera in pair)
        if abs(ours.time - theirs.time) <= RULES.skew:
            self._judge(
                pair, [self._hear(first, ours, second, theirs), self._hear(second, theirs, first, ours)]
            )

    def _hear(self, camera: int, said: _Glance, witness: int, seen: _Glance) -> list[bool]:
        """Check the people whom `camera` is sure of against the `witness`. Returns all its verdicts."""
        places, view = self._borne_out.setdefault((camera, witness), {}), self._views[witness]
        claims = said.positions[said.scores >= RULES.sure].astype(float)
        claims = claims[view.judges(claims)]
        if len(claims):
            noise = sum(seen_from(each.centre, claims.T).noise for each in (self._views[camera], view))
            offsets = seen.positions.T[..., None] - claims.T[:, None]
            is_seen = (squared_distances(offsets, noise) < RULES.reach**2).any(0)
            in_front = Occluders(silhouettes(view.centre, seen.positions[seen.scores >= RULES.sure].T))
            is_fair = is_seen | [
                in_front.visibility(each) > 0.5 for each in silhouettes(view.centre, claims.T)
            ]
            cells = (claims[is_fair] // RULES.cell).astype(int).tolist()
            for cell, verdict in zip(map(tuple, cells), np.extract(is_fair, is_seen).tolist(), strict=True):
                places.pop(cell, None)  # so that it becomes the newest
                places[cell] = verdict
            for cell in list(islice(places, max(len(places) - RULES.places[1], 0))):
                del places[cell]
        return list(places.values())

    def _judge(self, pair: tuple[int, int], verdicts: list[list[bool]]) -> None:
        """A wall that the scene lacks makes one camera miss people. Wrong coordinates make both."""
        if min(map(len, verdicts)) < RULES.places[0]:
            return
        is_quarrel = max(map(np.mean, verdicts)) < RULES.shares[pair in self._quarrels]
        if is_quarrel != (pair in self._quarrels):
            self._quarrels ^= {pair}
            self.outcasts = _outcasts(self._quarrels)


def _outcasts(quarrels: set[tuple[int, int]]) -> dict[int, int]:
    """Whoever has the most quarrels goes first, and of equals the one that is listed later."""
    outcasts: dict[int, int] = {}
    while left := sorted(pair for pair in quarrels if not outcasts.keys() & pair):
        parties = [camera for pair in left for camera in pair]
        worst = max(parties, key=lambda camera: (parties.count(camera), camera))
        outcasts[worst] = next(sum(pair) - worst for pair in left if worst in pair)
    return outcasts
