"""The empty view, from frames that have people in them."""

import logging
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from tiledet.survey.footage import difference, shrunk, size_of

WORKING_SIDE = 256  # pixels: enough to tell which frames show the same thing
SAME = 14  # grey levels
NEIGHBOURS = np.ones((3, 3), np.uint8)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EmptyView:
    """`image` is (H, W, 3) RGB. `unrest` (h, w), at a lower resolution, is by how many grey levels even the
    frames that agree best still differ: little more than noise for a floor, more for someone who stays put.
    """

    image: np.ndarray
    unrest: np.ndarray


def empty_view(images: list[np.ndarray]) -> EmptyView:
    """At each place, the median of those images that show the scene itself there.

    A plain median keeps whoever is there half of the time, so the images are chosen first.
    """
    small = np.stack([shrunk(image, WORKING_SIDE) for image in images])
    steadiest, unrest = _steadiest(small)
    if np.median(unrest) > SAME:
        logger.warning("Most of the view never holds still. If the camera moves, no scene will fit it.")
    reference = _without_lingerers(steadiest, small)
    distances = np.stack([cv2.blur(difference(image, reference), (3, 3)) for image in small])
    chosen = distances <= distances.min(0).astype(int) + SAME
    return EmptyView(_median(images, chosen), unrest)


def _steadiest(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The look that recurs most exactly at each place, as people sway and floors do not; and its unrest."""
    count = len(images)
    distances = np.zeros((count, *images.shape[1:3], count), np.uint8)
    for a, b in combinations(range(count), 2):
        distances[a, ..., b] = distances[b, ..., a] = cv2.blur(difference(images[a], images[b]), (5, 5))
    likeness = np.exp(-np.arange(256, dtype=np.float32) / (SAME / 2))
    best = np.argmax([cv2.blur(likeness[each].sum(-1), (7, 7)) for each in distances], 0)
    nearest = np.sort(np.take_along_axis(distances, best[None, ..., None], 0)[0].astype(np.float32))
    peers = min(count - 1, max(2, count // 5))
    unrest = nearest[..., : peers + 1].sum(-1) / max(peers, 1)
    return np.take_along_axis(images, best[None, ..., None], 0)[0], unrest


def _without_lingerers(view: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Replace whatever some images show to have gone.

    Where an image differs from the view, the object is in whichever of them has an edge round that region.
    """
    view_edges = _edges(view)
    bared = np.zeros(images.shape[:3], bool)
    for image, mask in zip(images, bared, strict=True):
        changed: np.ndarray = (difference(image, view) > 2 * SAME).astype(np.uint8)
        changed = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, NEIGHBOURS)
        count, regions = cv2.connectedComponents(changed)
        outline = changed > cv2.erode(changed, NEIGHBOURS)
        in_view, in_image = (
            np.bincount(regions[outline], e[outline], count) for e in (view_edges, _edges(image))
        )
        gone = (in_view > 2 * in_image) & (np.bincount(regions.ravel(), minlength=count) >= 30)
        mask[:] = cv2.dilate(gone[regions.astype(int)].view(np.uint8), NEIGHBOURS, iterations=2)
    agreed = bared.sum(0) >= max(2, len(images) // 20)
    return np.where(agreed[..., None], _median(list(images), bared | ~agreed), view)


def _edges(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, NEIGHBOURS).max(-1)


def _median(images: list[np.ndarray], chosen: np.ndarray) -> np.ndarray:
    """Each pixel's median over the images that `chosen` (N, h, w), of any resolution, picks for it."""
    width, height = size_of(images[0])
    rows, columns = np.arange(height) * chosen.shape[1] // height, np.arange(width) * chosen.shape[2] // width
    chosen = np.moveaxis(chosen, 0, -1)
    view = np.empty_like(images[0])
    for top in range(0, height, 16):  # in strips, to bound the memory
        strip = slice(top, top + 16)
        picked = chosen[rows[strip]][:, columns, None]
        values = np.where(picked, np.stack([image[strip] for image in images], -1), np.int16(256))
        values.sort()
        view[strip] = np.take_along_axis(values, (picked.sum(-1, keepdims=True) - 1) // 2, -1)[..., 0]
    return view
