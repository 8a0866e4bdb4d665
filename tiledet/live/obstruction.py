"""The part of a view that is covered or smeared."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.live.held import Held
from tiledet.live.likeness import Patches
from tiledet.live.pictures import grown
from tiledet.tiles.search import TileSearch


@dataclass(frozen=True)
class ObstructionSettings:
    least_share: float = 0.22  # of the picture, in one piece
    hold: float = 1.0  # s, which is less than a seat or a zone takes to be freed
    detailed_share: float = (
        0.3  # of the piece, under which it is no crowd or lorry going by, and needs no hold
    )
    sure: float = 0.95  # the score of someone who is seen in it all the same
    sightings: float = 3  # of such people, in close succession, that show it to be no obstruction
    forgetting: float = 0.8  # the share of those that is left after one more inspection


OBSTRUCTION = ObstructionSettings()


class Obstruction:
    """A large piece of the view in which the empty view is lost, and nobody is seen either.

    Attributes:
        mask: (rows, columns) of patches; None while the view is clear.
        is_settled: whether the next frame is unlikely to change the verdict.
    """

    def __init__(
        self, search: TileSearch, background: np.ndarray, settings: ObstructionSettings = OBSTRUCTION
    ) -> None:
        self.mask: np.ndarray | None = None
        self.is_settled = True
        self._search, self._background, self._settings = search, background, settings
        self._is_blocked, self._sightings = Held(), 0.0
        self._changed: np.ndarray | np.bool = np.False_  # patches in plain sight that look new, as under snow
        self._stand_in: tuple[np.ndarray, np.ndarray] | None = None  # the picture for the mask, and where

    def update(
        self, image: np.ndarray, patches: Patches, people: np.ndarray, time: float, step: float
    ) -> None:
        """Take in a steadied frame, and the boxes (N, 4) of the `people` in the one `step` seconds before."""
        settings, is_blocked, was_clear = self._settings, self._is_blocked, self.mask is None
        self._changed &= ~patches.seen
        in_sight = patches.seen | self._changed
        lost = large_pieces(patches.lost & ~in_sight, in_sight, settings.least_share)
        if lost.any() and was_clear:
            # People may explain the piece away, but leave no gaps in it: a cover's pattern can pass for some.
            in_sight |= self._patches_of(people, in_sight.shape)
            lost &= large_pieces(patches.lost & ~in_sight, in_sight, settings.least_share).any()
        if lost.any() and not was_clear and self._shows_people(image, lost):
            self._changed, lost = self._changed | grown(lost), np.zeros_like(lost)
        is_plain = lost.any() and patches.foreign[lost].mean() < settings.detailed_share
        is_blocked.update(bool(lost.any()), time, step, 0 if is_plain else settings.hold)
        if not is_blocked.value:
            self.mask, self._stand_in, self._sightings = None, None, 0
        elif lost.any():
            self.mask, self._stand_in = lost, self._stand_in_for(lost, image)
        self.is_settled = not is_blocked.doubt and lost.any() == is_blocked.value

    def filled(self, image: np.ndarray) -> np.ndarray:
        """With the empty view where it is blocked. A cover would be read as dusk, and its edge as people."""
        return image if self._stand_in is None else cv2.copyTo(*self._stand_in, image.copy())

    def _shows_people(self, image: np.ndarray, lost: np.ndarray) -> bool:
        settings = self._settings
        boxes = self._search(image).people.boxes_from(settings.sure)
        within = (self._patches_of(box[None], lost.shape) for box in boxes)
        is_seen = any(patches.any() and lost[patches].all() for patches in within)
        self._sightings = settings.forgetting * self._sightings + is_seen
        return self._sightings >= settings.sightings

    def _patches_of(self, boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        patches = np.zeros(shape, bool)
        scale = np.tile(np.divide(shape[::-1], self._search.size), 2)
        for left, top, right, bottom in np.rint(boxes * scale).astype(int).tolist():
            patches[top:bottom, left:right] = True
        return patches

    def _stand_in_for(self, lost: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The empty view in the light of the rest of the picture, if there is a rest."""
        mask = cv2.resize(grown(lost).view(np.uint8), self._search.size, interpolation=cv2.INTER_NEAREST)
        if mask.all():
            return None
        (mean, spread), (usual_mean, usual_spread) = (
            cv2.meanStdDev(each, mask=1 - mask) for each in (image, self._background)
        )
        gain = spread.mean() / max(usual_spread.mean(), 1e-3)
        return cv2.transform(self._background, np.hstack([gain * np.eye(3), mean - gain * usual_mean])), mask


def large_pieces(lost: np.ndarray, seen: np.ndarray, least_share: float) -> np.ndarray:
    """The solid pieces of what is `lost`. A plain wall is neither, and goes with its neighbours."""
    if not lost.any():
        return lost
    to_lost, to_seen = (
        cv2.distanceTransform((~each).view(np.uint8), cv2.DIST_L2, 3) for each in (lost, seen)
    )
    unseen = cv2.medianBlur((to_lost < to_seen).view(np.uint8), 3)
    solid = cv2.morphologyEx(unseen, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
    return (statistics[:, cv2.CC_STAT_AREA] >= least_share * solid.size)[pieces.astype(int)] & (solid > 0)
