"""Each tile's label in a virtual frame."""

from typing import NamedTuple

import numpy as np
import torch
from torchvision.ops import box_iou

from tiledet.detections import STANDING, UNKNOWN
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiles
from tiledet.synth.shot import MIN_VISIBLE, Shot

# NEAR tiles are off-centre on a person, and RIVAL ones are on a person of another posture or seat. Both look
# too much like positives to be negatives, and are only trained to score below the right tile.
NEGATIVE, IGNORED, POSITIVE, NEAR, RIVAL = -1, 0, 1, 2, 3
POSITIVE_STEPS, NEAR_STEPS = 0.75, 1.6  # from a tile to a person, in the spacing of the tiles there
PLAIN = 0.75  # the share of a body that has to show for its posture to be beyond doubt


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
        on_unsure = (box_iou(*(torch.tensor(each).float() for each in (tiles.boxes, unsure))) > 0.2).any(1)
        self._unoccupied = np.where(on_unsure, IGNORED, NEGATIVE).astype(np.int8)

    def __call__(self, shot: Shot) -> Targets:
        tiles, labels = self._tiles, self._unoccupied.copy()
        if not shot.people:
            return Targets(labels, np.zeros(len(tiles), np.uint8))
        positions = np.array([person.position for person in shot.people])
        dx, dy = (positions.T[:, :, None] - tiles.positions.T[:, None]).astype(np.float32)
        (a, b), (c, d) = self.to_steps.transpose(1, 2, 0)
        steps = np.maximum(np.abs(a * dx + b * dy), np.abs(c * dx + d * dy))
        postures, seats = np.array([(person.posture, person.seat) for person in shot.people]).T[:, :, None]
        own_kind = (postures == tiles.postures) & (seats == tiles.seats)
        # Between two bands, or two seats, a person may be beyond the reach of every tile.
        reach = np.where(own_kind, steps, np.inf).min(axis=1, keepdims=True).clip(POSITIVE_STEPS, None)
        return assign(labels, shot, steps, own_kind, reach, tiles.seats != UNKNOWN)


def assign(
    labels: np.ndarray,
    shot: Shot,
    steps: np.ndarray,
    own_kind: np.ndarray,
    reach: np.ndarray | float,
    has_seat: np.ndarray,
) -> Targets:
    """Write a shot's N people into the `labels` (T,) of an empty frame.

    Args:
        steps: (N, T) from each person to each tile.
        own_kind: (N, T) whether the tile is for the person's posture and seat.
        reach: the steps within which a tile is a positive.
        has_seat: (T,) whether the tile belongs to a seat.
    """
    # Nobody takes someone who is plainly on their feet for a sitter, unless a seat is there.
    is_upright = np.array([person.posture == STANDING for person in shot.people]) & (shot.visible > PLAIN)
    steps = np.where(is_upright[:, None] & ~own_kind & ~has_seat, NEAR_STEPS, steps)
    tiles = np.flatnonzero((steps < NEAR_STEPS).any(axis=0))
    steps, own_kind, shows = steps[:, tiles], own_kind[:, tiles], (shot.visible >= MIN_VISIBLE)[:, None]
    near = steps < NEAR_STEPS
    positive = own_kind & shows & near & (steps <= reach)
    rank = np.select([positive, near & shows & own_kind, near & shows, near], [0, 1, 2, 3], 4)
    owners = np.zeros(len(labels), np.uint8)
    owners[tiles] = (rank * NEAR_STEPS + np.minimum(steps, NEAR_STEPS)).argmin(axis=0)
    labels[tiles] = np.array([POSITIVE, NEAR, RIVAL, IGNORED])[rank.min(axis=0)]
    return Targets(labels, owners)
