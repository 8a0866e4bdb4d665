"""Segmented people to train the ISM on: from masks, from a fixed camera's motion, or virtual."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tiledet.errors import InputError
from tiledet.formats.frames import Source, list_images, read_image
from tiledet.ism.voting import FULL_DETAIL_PX

MIN_HEIGHT = 48  # pixels; smaller people have too little detail
TALLEST = FULL_DETAIL_PX * 2 ** (1 / 3)  # One level of the pyramid more makes votes continuous in scale.
MARGIN = 0.2  # heights of background around a person
MOTION_PIXELS = 1_000_000
WARM_UP = 20  # frames
ODD_SHARE = 0.08  # of a video's walkers are taken to be badly segmented
SAME_SHAPE = 0.8  # the IoU above which two masks are repeats
MOST_PEERS = 2400  # that a walker is compared with, so that the work grows no faster than their number


@dataclass(frozen=True, eq=False)
class Example:
    """One person with a margin of background: (h, w) float32 `grey` and `mask`, both in 0..1."""

    grey: np.ndarray
    mask: np.ndarray

    @classmethod
    def cut(cls, grey: np.ndarray, mask: np.ndarray) -> Example:
        """From a whole (H, W) uint8 image and its bool mask, at the height `TALLEST`."""
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        margin = round(MARGIN * height)
        rows, columns = np.arange(y - margin, y + height + margin), np.arange(x - margin, x + width + margin)
        crop = grey[np.ix_(rows.clip(0, grey.shape[0] - 1), columns.clip(0, grey.shape[1] - 1))]
        figure = np.pad(mask[y : y + height, x : x + width], margin)
        return cls(crop.astype(np.float32) / 255, figure.astype(np.float32)).scaled(TALLEST / height)

    @property
    def box(self) -> np.ndarray:
        """(4,) xyxy."""
        x, y, width, height = cv2.boundingRect((self.mask > 0.5 * self.mask.max()).view(np.uint8))
        return np.array([x, y, x + width, y + height])

    @property
    def place(self) -> np.ndarray:
        """(3,) centre and log height. The centre is over the centroid, which a swung limb hardly moves."""
        _, top, _, bottom = self.box
        x = np.average(np.arange(self.mask.shape[1]) + 0.5, weights=self.mask.sum(0))
        return np.array([x, (top + bottom) / 2, np.log(bottom - top)], np.float32)

    def scaled(self, factor: float) -> Example:
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        return Example(
            *(
                cv2.resize(each, None, fx=factor, fy=factor, interpolation=method)
                for each in (self.grey, self.mask)
            )
        )

    def mirrored(self) -> Example:
        return Example(cv2.flip(self.grey, 1), cv2.flip(self.mask, 1))

    def over(self, background: np.ndarray) -> np.ndarray:
        return background + self.mask * (self.grey - background)


def sample(examples: Iterable[Example], count: int, rng: np.random.Generator) -> list[Example]:
    """A uniform sample in random order, holding no more than `count` at a time."""
    stream = iter(examples)
    kept = list(islice(stream, count))
    for seen, example in enumerate(stream, count + 1):
        if (slot := rng.integers(seen)) < count:
            kept[slot] = example
    return [kept[index] for index in rng.permutation(len(kept))]


def from_masks(images: Path, masks: Path) -> Iterator[Example]:
    """The people in a folder of images. A mask has its image's name, with or without `_mask`."""
    by_name: dict[str, list[Path]] = {}
    for path in list_images(masks):
        by_name.setdefault(path.stem.casefold(), []).append(path)
    for path in list_images(images):
        found = [
            mask for end in ("", "_mask", "-mask") for mask in by_name.get(path.stem.casefold() + end, [])
        ]
        if len(found) != 1:
            raise InputError(f"{path}: needs one mask of its name in {masks}, and has {len(found)}")
        grey, labels = cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY), _read_labels(found[0])
        if labels.shape != grey.shape:
            sizes = ["x".join(map(str, each.shape[::-1])) for each in (labels, grey)]
            raise InputError(f"{found[0]}: is {sizes[0]}, and its image is {sizes[1]}")
        for label in np.flatnonzero(np.bincount(labels.ravel())[1:] >= 4 * MIN_HEIGHT) + 1:
            mask = labels == label
            _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
            # What spans the whole image is the background of an inverted mask.
            if height >= max(MIN_HEIGHT, width) and (height, width) != mask.shape:
                yield Example.cut(grey, mask)


def from_motion(source: Source) -> Iterator[Example]:
    """The walkers that a Stauffer-Grimson background model segments well (Leibe 2.1)."""
    model = cv2.createBackgroundSubtractorMOG2()
    model.setShadowThreshold(0.65)  # The default takes grey clothes for shadow.
    for frame in source:
        zoom = min(1, np.sqrt(MOTION_PIXELS / frame.image[..., 0].size))
        image = cv2.resize(frame.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        # A slow rate from the start, or a walker's trunk would be learnt as background while it passes.
        rate = -1 if frame.number <= WARM_UP else 0.002
        moving = (model.apply(image, learningRate=rate) == 255).view(np.uint8)
        if frame.number <= WARM_UP:
            continue
        moving = cv2.morphologyEx(cv2.medianBlur(moving, 3), cv2.MORPH_CLOSE, np.ones((5, 3), np.uint8))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(moving)
        for label in range(1, count):
            x, y, width, height, _ = stats[label]
            whole = x > 0 and y > 0 and x + width < image.shape[1] and y + height < image.shape[0]
            if (
                whole
                and height >= MIN_HEIGHT
                and _is_one_walker(labels[y : y + height, x : x + width] == label)
            ):
                yield Example.cut(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), labels == label)


def distinct(walkers: Sequence[Example], count: int, rng: np.random.Generator) -> list[Example]:
    """At most `count` of a video's shuffled walkers, shuffled again, with few repeats and few bad masks.

    Somebody who lingers gives the same example in frame after frame, and its votes would pass for the
    agreement of many people. A mask that is torn, or holds two people, is like no other.
    """
    if not walkers:
        return []
    shapes = np.array([_small_shape(walker) for walker in walkers])
    peers = shapes[:MOST_PEERS]
    common = shapes @ peers.T
    overlaps = common / (shapes.sum(1)[:, None] + peers.sum(1) - common).clip(min=1)
    # Not the very best overlap, which is with the same blob in the next frame.
    sound = np.argsort(np.quantile(overlaps, 0.99, axis=1))[int(ODD_SHARE * len(walkers)) :]
    rarity = 1 / (overlaps[sound] > SAME_SHAPE).sum(1).clip(min=1)
    chosen = rng.choice(sound, min(count, len(sound)), replace=False, p=rarity / rarity.sum())
    return [walkers[index] for index in rng.permutation(chosen)]


def _small_shape(example: Example) -> np.ndarray:
    """(64 * 48,) ones and zeros: the mask about its centre, at half size."""
    x, y, _ = example.place.tolist()
    return (cv2.getRectSubPix(example.mask, (96, 128), (x, y))[::2, ::2] > 0.5).ravel().astype(np.float32)


def _is_one_walker(blob: np.ndarray) -> bool:
    """Whether a tight (h, w) mask has a person's proportions: a head over a solid trunk, over legs."""
    height, width = blob.shape
    head, trunk, legs = (
        blob[int(top * height) : int(bottom * height)].sum(1).mean() / height
        for top, bottom in [(0, 0.12), (0.25, 0.5), (0.65, 0.9)]
    )
    return width < 0.65 * height and 0.15 < trunk < 0.34 and head < 0.6 * trunk and 0.08 < legs < trunk


def _read_labels(path: Path) -> np.ndarray:
    """(H, W) a number for each person and 0 for ground, from an instance mask or a binary one."""
    colours = read_image(path).astype(np.int32)
    with Image.open(path) as image:
        # `read_image` keeps the high byte of 16 bits, and small instance numbers are in the low one.
        values = np.asarray(image) if image.mode.startswith("I") else colours @ (1 << 16, 1 << 8, 1)
        lossy = image.format == "JPEG"
    levels, labels, areas = np.unique(values, return_inverse=True, return_counts=True)
    # A person has a solid inside. The greys of a soft edge have none.
    flat = cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3))) == 0
    people = (np.bincount(labels[flat], minlength=len(levels)) > areas / 2) & (levels > 0)
    if people.sum() > 1 and not lossy:
        return np.where(people[labels], labels + 1, 0)
    brightness = colours.max(2) if colours.any() else values
    return cv2.connectedComponents((brightness > brightness.max() / 2).view(np.uint8))[1]
