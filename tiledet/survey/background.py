"""The empty view, from frames that have people in them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from tiledet.survey.footage import difference, shrunk, size_of

WORKING_SIDE = 256  # pixels: enough to tell which frames show the same thing
SAME, BLACK = 14, 24  # grey levels
COVERED_VOTE = np.float32(0.1)  # for what an image shows inside a box, which may be a false alarm on a post
NEIGHBOURS = np.ones((3, 3), np.uint8)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EmptyView:
    """`image` is (H, W, 3) RGB. `unrest` (h, w), at a lower resolution, is by how many grey levels even the
    frames that agree best still differ: little more than noise for a floor, more for someone who stays put.
    """

    image: np.ndarray
    unrest: np.ndarray


def empty_view(images: list[np.ndarray], people: Sequence[np.ndarray] = ()) -> EmptyView:
    """At each place, the median of those images that show the scene itself there.

    A plain median keeps whoever is there half of the time, so the images are chosen first. `people` holds
    the xyxy boxes (N, 4) of those known to be in each image.
    """
    small = np.stack([shrunk(image, WORKING_SIDE) for image in images])
    covered = np.zeros(small.shape[:3], bool)
    for mask, boxes in zip(covered, people, strict=False):
        for left, top, right, bottom in (boxes * small.shape[2] / images[0].shape[1]).clip(0).astype(int):
            mask[top : bottom + 2, left : right + 2] = True
    steadiest, unrest = _steadiest(small, covered)
    if np.median(unrest) > SAME:
        logger.warning("Most of the view never holds still. If the camera moves, no scene will fit it.")
    reference = _without_lingerers(steadiest, small, covered)
    distances = np.stack([cv2.blur(difference(image, reference), (3, 3)) for image in small])
    chosen = distances <= distances.min(0).astype(int) + SAME
    return EmptyView(_median(images, chosen), unrest)


def content_box(images: list[np.ndarray]) -> np.ndarray:
    """(4,) xyxy of the picture inside any black bars, which may have a line of text in them."""
    is_lit = np.max([shrunk(image, WORKING_SIDE).max(-1) for image in images], 0) > BLACK
    columns, rows = (np.flatnonzero(is_lit.mean(axis) > 0.25) for axis in (0, 1))
    if min(len(columns), len(rows)) < 0.3 * min(is_lit.shape):  # a dark room, and no bars
        return np.array([0, 0, *size_of(images[0])], float)
    zoom = np.divide(size_of(images[0]), size_of(is_lit))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]) * np.tile(zoom, 2)


def _steadiest(images: np.ndarray, covered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What recurs most exactly at each place, as people sway and floors do not; and its unrest."""
    count = len(images)
    distances = np.zeros((count, *images.shape[1:3], count), np.uint8)
    for a, b in combinations(range(count), 2):
        distances[a, ..., b] = distances[b, ..., a] = cv2.blur(difference(images[a], images[b]), (5, 5))
    likeness = np.exp(-np.arange(256, dtype=np.float32) / (SAME / 2))
    votes = np.where(np.moveaxis(covered, 0, -1), COVERED_VOTE, np.float32(1))
    best = np.argmax([cv2.blur((likeness[each] * votes).sum(-1), (7, 7)) for each in distances], 0)
    nearest = np.sort(np.take_along_axis(distances, best[None, ..., None], 0)[0].astype(np.float32))
    peers = min(count - 1, max(2, count // 5))
    unrest = nearest[..., : peers + 1].sum(-1) / max(peers, 1)
    return np.take_along_axis(images, best[None, ..., None], 0)[0], unrest


def _without_lingerers(view: np.ndarray, images: np.ndarray, covered: np.ndarray) -> np.ndarray:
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
    bared &= ~covered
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
