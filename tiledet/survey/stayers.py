"""Places in the empty view that may hold someone who never left."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from tiledet.formats.frames import Frame
from tiledet.scene.camera import Camera
from tiledet.scene.scene import PERSON_HEIGHT
from tiledet.survey.background import SAME, EmptyView
from tiledet.survey.footage import difference, scaled, size_of
from tiledet.survey.placement import place
from tiledet.survey.sightings import CERTAIN, CLEAR, UNCHANGED, Sightings, repeats

SIZED = 2.5  # standard errors from the size that a person has there
# In multiples of the usual unrest. Leaves, glints and a floor that is seldom bare stay under the second.
RESTLESS, FIDGETING = 2, 4
BARE = 3  # the same, that nine tenths of a place stay under once it is bare
APART = 0.9  # s between frames in which nobody holds that still twice
SAME_BOX = 0.4  # IoU
THUMBNAIL = (48, 48)
GONE_SHARE = 0.15  # of a box, that differs from the view when its person has gone


def find_stayers(view: EmptyView, shaped: Sightings, camera: Camera) -> np.ndarray:
    """xyxy boxes (N, 4) in whole pixels, round what fidgets, or is `shaped` and sized like a person."""
    # The less certain are mostly posts and tripods, which training must see as negatives.
    is_person = (shaped.scores >= CERTAIN) & (np.abs(place(camera, shaped).errors) < SIZED)
    boxes: list[np.ndarray] = []
    # A shape's box comes first, as it fits its person better than a region that they stirred.
    for box in [*shaped.boxes[is_person], *_restless(view.unrest, camera)]:
        middle = (box[:2] + box[2:]) / 2
        if not any((middle > other[:2]).all() and (middle < other[2:]).all() for other in boxes):
            boxes.append(box)
    return np.reshape(boxes, (-1, 4)).round().clip(0, camera.size * 2).astype(int)


def vacated(
    view: EmptyView, stayers: np.ndarray, frames: Sequence[Frame], people: Sightings
) -> tuple[np.ndarray, np.ndarray]:
    """The view without those of the `stayers` (N, 4) who did leave for a moment, and the boxes of the rest.

    Three frames are enough if they agree as only furniture does, and nobody fills the box in them.
    """
    image, size, is_left = view.image.copy(), size_of(view.image), np.ones(len(stayers), bool)
    noise = np.median(view.unrest) + 0.5
    for index, box in enumerate(stayers):
        place = np.s_[box[1] : box[3], box[0] : box[2]]
        taken = people.numbers[people.ious(box[None])[0] > SAME_BOX]
        crops = {each.time: scaled(each.image, size)[place] for each in frames if each.number not in taken}
        own = scaled(image[place], THUMBNAIL)
        small = {time: scaled(crop, THUMBNAIL) for time, crop in crops.items()}
        times = [time for time in small if (difference(small[time], own) > 2 * SAME).mean() > GONE_SHARE]
        agreeing = {
            (early, late)
            for early, late in combinations(times, 2)
            if late - early > APART and np.quantile(difference(small[early], small[late]), 0.9) < BARE * noise
        }
        for three in combinations(times, 3):
            if agreeing.issuperset(combinations(three, 2)):
                image[place], is_left[index] = np.median([crops[time] for time in three], axis=0), False
                break
    return image, stayers[is_left]


def never_gone(people: Sightings, frame_count: int) -> Sightings:
    """One sighting of each person who is in one place in most frames, and hardly differs from the view there.

    Someone who sways leaves only a stump in the empty view, which no longer looks like a person.
    """
    is_partly_there = (people.clearness > UNCHANGED) & (people.clearness < CLEAR)  # A post is there whole.
    people = people[is_partly_there & (people.scores >= CERTAIN)]
    counts, rows = repeats(people), []
    while counts.max(initial=0) > max(frame_count / 2, 2):
        rows.append(row := counts.argmax())
        counts[np.linalg.norm(people.centres - people.centres[row], axis=1) < people.lengths[row] / 2] = 0
    return people[np.array(rows, int)]


def _restless(unrest: np.ndarray, camera: Camera) -> list[np.ndarray]:
    """Regions that never come to rest, unless they are too small or too thin, like a flapping tape."""
    noise = np.median(unrest) + 0.5
    is_restless = (unrest > RESTLESS * noise).view(np.uint8)
    mask = cv2.morphologyEx(is_restless, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask)
    scale = camera.size[0] / unrest.shape[1]
    boxes = []
    for label, (x, y, width, height, area) in enumerate(stats[1:], 1):
        box = np.array([x, y, x + width, y + height]) * scale
        person = _person_length(camera, box)
        inner = regions == label
        if area < 12 or np.quantile(unrest[inner], 0.9) < FIDGETING * noise:
            continue
        breadth, length = np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(inner))).clip(0))
        if length < 5 * breadth and 0.03 < area * (scale / person) ** 2 < 1:
            boxes.append(box + 0.1 * person * np.array([-1, -1, 1, 1]))
    return boxes


def _person_length(camera: Camera, box: np.ndarray) -> float:
    """Pixels that a person spans, seen square on, whose shins are at the box's bottom. NaN in the sky."""
    bottom = np.array([(box[0] + box[2]) / 2, box[3]])
    ray, beside = camera.rays([bottom, bottom + np.array([0, 1])])
    drop = camera.centre[2] - min(0.3, camera.centre[2] / 2)
    return PERSON_HEIGHT * -ray[2] / drop / np.linalg.norm(ray - beside) if ray[2] < 0 else np.nan
