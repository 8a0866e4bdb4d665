"""Each tile's own positives and negatives (Dibra 4.2, 4.5): figures superimposed on its window."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from torchvision.ops import box_iou

from tiledet.detections import SITTING, STANDING, UNKNOWN
from tiledet.scene.tiling import Tiling, cylinder_boxes
from tiledet.synth.canvas import Patch
from tiledet.synth.cast import Cast
from tiledet.synth.composer import Composer
from tiledet.synth.crowd import Person
from tiledet.synth.sprites import AIM
from tiledet.training.stage import Stage, resampled

EPISODE = 2  # backdrops under one light
SEAT_PLAY = 0.1  # metres each way by which a sitter is off their tile
BYSTANDER_SHARE, THING_SHARE = 0.7, 0.2  # of the negatives; the rest show the backdrop alone
CHAIR_SHARE = 0.7  # of the things at a seat
SITTING_SHARE = 0.4  # of the people in negatives, in a scene with seats
ASIDE, ALONG = 0.5, 0.9  # metres by which those people are displaced in the picture, across and down
MOST_SPREAD = 0.3  # of the logarithm of their distance from the camera
NEXT_SEAT = 0.5  # metres from which a sitter is another seat's
USES = 2  # backdrops for each cut-out, since drawing one takes ten times as long as using it
OVERSAMPLING = 1.4  # a cut-out's pixels for each of a window's


class TileSamples(NamedTuple):
    """`windows` (N, H, W) uint8 of the green channel, and their `labels` (N,) of +1 and -1."""

    tile: int
    windows: np.ndarray
    labels: np.ndarray


class Samples:
    """Makes the samples of one group of tiles at a time: those of one posture that share a `Stage`.

    Args:
        backdrops: how many frames of the room: under other light, with chairs moved and people about.
        positives, negatives: how many each tile has.
        overlap: the IoU with a tile's box under which a person is only body parts, and so a negative.
    """

    def __init__(
        self,
        composer: Composer,
        tiling: Tiling,
        seed: int,
        *,
        backdrops: int,
        positives: int,
        negatives: int,
        overlap: float,
    ) -> None:
        self.composer, self.tiling, self.seed = composer, tiling, seed
        self.positives, self.negatives, self.overlap = positives, negatives, overlap
        tiles, groups = tiling.tiles, defaultdict(list)
        for tile, seat in enumerate(tiles.seats):
            place = tiles.positions[tile] if seat == UNKNOWN else composer.furnishing.seats[seat].position
            groups[composer.projector.view(np.array(place)), tiles.postures[tile]].append(tile)
        self.groups = [np.array(group) for group in groups.values()]
        rng = np.random.default_rng(seed)
        shots = [shot for _ in range(0, backdrops, EPISODE) for shot in composer.episode(rng, EPISODE).shots]
        self._backdrops = [shot.image[..., 1].copy() for shot in shots]
        boxes = tiles.boxes / composer.to_scene
        self._is_vacant = np.array([(_ious(boxes, shot.boxes) < overlap).all(axis=1) for shot in shots])
        self._has_seats = (tiles.seats != UNKNOWN).any()

    def of_group(self, index: int) -> Iterator[TileSamples]:
        """The same for the same seed, whichever groups came before."""
        group, tiles = self.groups[index], self.tiling.tiles
        rng, posture = np.random.default_rng([self.seed, 1 + index]), tiles.postures[group[0]]
        stage, count = self._stage(group), self.positives
        negatives = _repeated(self._negatives(stage, posture, rng), self.negatives, mirror=True)
        labels = np.repeat([1, -1], [count, self.negatives])
        for seat in np.unique(tiles.seats[group]).tolist():
            own = group[tiles.seats[group] == seat]
            people = [self._positive(stage, own[0], rng) for _ in range(0, count, USES)]
            cut_outs = _repeated(people, count, mirror=posture == STANDING) + negatives
            room = self.composer.furnishing.arranged({seat})
            for tile in own.tolist():
                pixels = (self.window(tile) + 0.5) / self.composer.to_scene[:2] - 0.5
                pixels = pixels.clip(0, np.subtract(self.composer.camera.size, 1))
                vacant = list(compress(self._backdrops, self._is_vacant[:, tile])) or [room.image[..., 1]]
                backdrops = rng.choice(resampled(vacant, pixels), len(labels))
                windows = stage.superimposed(cut_outs, backdrops, tiles.positions[tile], pixels, room.depth)
                yield TileSamples(tile, windows, labels)

    def window(self, tile: int) -> np.ndarray:
        """(H, W, 2) the pixels of the scene's frame that a tile's window shows."""
        (left, top), (width, height) = self.tiling.tiles.corners[tile], self.tiling.window
        return self.tiling.grid[top : top + height, left : left + width]

    def _stage(self, group: np.ndarray) -> Stage:
        """At the group's middle distance, and no sharper than the picture or the window is there."""
        tiles, camera = self.tiling.tiles[group], self.composer.camera
        distances = np.linalg.norm(np.pad(tiles.positions, ((0, 0), (0, 1))) - camera.centre, axis=1)
        middle = np.argsort(distances)[len(group) // 2]
        in_picture = camera.matrix[0, 0] / distances[middle] * self.composer.to_scene[0]
        in_window = in_picture / tiles.axes[middle].diagonal().min()
        return Stage(self.composer, tiles.positions[middle], min(in_picture, OVERSAMPLING * in_window))

    def _positive(self, stage: Stage, tile: int, rng: np.random.Generator) -> np.ndarray:
        """Someone who is nearer to the stage's middle than to where the next tile would be."""
        tiles, cast = self.tiling.tiles, stage.cast(rng)
        if tiles.postures[tile] == SITTING:
            sitter = self.composer.crowds.seated(tiles.seats[tile], rng)
            person = stage.brought(sitter, stage.middle + rng.uniform(-SEAT_PLAY, SEAT_PLAY, 2))
        else:
            person = Person(
                position=stage.middle + tiles.steps[tile] @ rng.uniform(-0.5, 0.5, 2),
                heading=rng.uniform(0, 2 * np.pi),
            )
        return stage.cut_out(cast, [person], [])

    def _negatives(self, stage: Stage, posture: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Cut-outs of nothing, of objects, and of people who are only partly in the window."""
        bystanders, cut_outs = self._bystanders(stage, posture, rng), []
        for draw in rng.random(math.ceil(self.negatives / USES)):
            cast, people, things = stage.cast(rng), [], []
            if draw < BYSTANDER_SHARE:
                people = [next(bystanders)]
            elif draw < BYSTANDER_SHARE + THING_SHARE:
                things = self._thing(cast, stage.middle, posture)
            cut_outs.append(stage.cut_out(cast, people, things))
        return cut_outs

    @staticmethod
    def _thing(cast: Cast, place: np.ndarray, posture: int) -> list[Patch]:
        """Any object or, at a seat, mostly a chair that was left there, with or without coats on it."""
        rng = cast.rng
        if posture == STANDING or rng.random() > CHAIR_SHARE:
            return cast.things(place + rng.normal(0, ASIDE / 2, (1, 2)))
        gone = Person(position=place + rng.normal(0, SEAT_PLAY, 2), heading=rng.uniform(0, 7), sits=True)
        return cast.chair(gone, laden=rng.random() < 0.5)

    def _bystanders(self, stage: Stage, posture: int, rng: np.random.Generator) -> Iterator[Person]:
        """People about the stage on whom its tile must not fire, since suppression would leave that box."""
        camera, count = stage.camera, 256
        east, north = stage.middle - camera.centre[:2]
        reach, azimuth = max(np.hypot(east, north), ALONG), np.arctan2(north, east)
        ahead = np.array([np.cos(azimuth), np.sin(azimuth)])
        # The lower the camera, the further one has to walk to move in its picture.
        spread = min(ALONG / max(camera.centre[2] - AIM[2], 0.1), MOST_SPREAD)
        own = cylinder_boxes(camera, stage.middle[None], posture)
        while True:
            aside, along = rng.normal(0, ASIDE, count), reach * np.expm1(rng.normal(0, spread, count))
            places = stage.middle + np.outer(aside, ahead[::-1] * (1, -1)) + np.outer(along, ahead)
            sits = self._has_seats & (rng.random(count) < SITTING_SHARE)
            ious = _ious(cylinder_boxes(camera, places, np.where(sits, SITTING, STANDING)), own)[:, 0]
            next_seat = sits & (posture == SITTING) & (np.hypot(aside, along) > NEXT_SEAT)
            for index in np.flatnonzero((ious > 0) & ((ious < self.overlap) | next_seat)):
                yield Person(position=places[index], heading=rng.uniform(0, 2 * np.pi), sits=sits[index])


def _repeated(cut_outs: list[np.ndarray], count: int, *, mirror: bool) -> list[np.ndarray]:
    """`count` of them, up to `USES` times over. A sitter has to face the table, and cannot be mirrored."""
    again = [each[:, ::-1].copy() for each in cut_outs] if mirror else cut_outs
    return (cut_outs + again)[:count]


def _ious(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return box_iou(torch.from_numpy(boxes), torch.from_numpy(others)).numpy()
