"""What each tile should say about a virtual frame."""

from typing import NamedTuple

import numpy as np

from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiles
from tiledet.synth.shot import MIN_VISIBLE, Shot

# NEAR tiles are off-centre on a person, and RIVAL ones are on a person of another posture or seat. Both look
# too much like positives to be negatives, and are only trained to score below the right tile.
NEGATIVE, IGNORED, POSITIVE, NEAR, RIVAL = -1, 0, 1, 2, 3
POSITIVE_STEPS, NEAR_STEPS = 0.75, 1.6  # from a tile to a person, in the spacing of the tiles there


class Targets(NamedTuple):
    """`labels` (T,), and for each tile the person that it is on, as an index into the shot's."""

    labels: np.ndarray
    owners: np.ndarray


class Labeller:
    """Tiles on the scene's `unsure` boxes, where the empty view may hold a real person, give no negatives."""

    def __init__(self, scene: Scene, tiles: Tiles) -> None:
        unsure = np.reshape(scene.room.unsure, (-1, 4))
        self._tiles = tiles
        self.to_steps = np.linalg.inv(tiles.steps).astype(np.float32)
        low, high = (
            np.maximum(tiles.boxes[:, None, :2], unsure[:, :2]),
            np.minimum(tiles.boxes[:, None, 2:], unsure[:, 2:]),
        )
        larger = np.maximum(_areas(tiles.boxes)[:, None], _areas(unsure))
        on_unsure = ((high - low).clip(0).prod(axis=2) > 0.25 * larger).any(axis=1)
        self._unoccupied = np.where(on_unsure, IGNORED, NEGATIVE).astype(np.int8)

    def __call__(self, shot: Shot) -> Targets:
        tiles, labels = self._tiles, self._unoccupied.copy()
        if not shot.people:
            return Targets(labels, np.zeros(len(tiles), np.uint8))
        positions = np.array([person.position for person in shot.people])
        dx, dy = (positions.T[:, :, None] - tiles.positions.T[:, None]).astype(np.float32)
        (a, b), (c, d) = self.to_steps.transpose(1, 2, 0)
        steps = np.maximum(np.abs(a * dx + b * dy), np.abs(c * dx + d * dy))
        own_kind = np.array([person.seat for person in shot.people])[:, None] == tiles.seats
        visible = (shot.visible >= MIN_VISIBLE)[:, None]

        near = steps < NEAR_STEPS
        # Between two bands, or two seats, a person may be beyond the reach of every tile.
        reach = np.where(own_kind, steps, np.inf).min(axis=1, keepdims=True).clip(POSITIVE_STEPS, None)
        positive = own_kind & visible & near & (steps <= reach)
        rank = np.select([positive, near & visible & own_kind, near & visible, near], [0, 1, 2, 3], 4)
        owners = (rank * NEAR_STEPS + np.minimum(steps, NEAR_STEPS)).argmin(axis=0)
        best = rank[owners, np.arange(len(tiles))]
        labels[best < 4] = np.array([POSITIVE, NEAR, RIVAL, IGNORED])[best[best < 4]]
        return Targets(labels, owners.astype(np.uint8))


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
