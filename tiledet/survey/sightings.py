"""People seen in sampled frames, before there is a camera."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace

import cv2
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor
from torchvision.ops import box_iou

from tiledet.detections import STANDING, Detections
from tiledet.formats.frames import Frame
from tiledet.survey.footage import CHANGE_SIDE, changed, shrunk, size_of

# People in a picture, best first, with the degrees by which each is seen from above, and leans clockwise.
Find = Callable[[np.ndarray], tuple[Detections, Tensor, Tensor]]

SURE, LIKELY, CERTAIN, BEYOND_DOUBT = 0.5, 0.8, 0.9, 0.99  # scores: a sighting has at least the first
BY_CHANCE = 0.1  # convincing sightings for each false track, as in a road full of cars
LEAST_CONVICTION = 0.5  # of footage that shows people
LONGEST_STEP = 0.8  # in a person's lengths, from one frame of a run to the next
MOST_IN_FRAME = 40  # the surest, since pairs of sightings are compared
FILLED = 0.7  # the share of its core that a person changes
CLEAR, CROWDED, UNCHANGED = 0.6, 0.25, 0.01  # clearness: enough; amid other change; and the least that counts
SCENERY = 0.12  # With less clearness, a sighting is mostly of the empty view: a post, a plant or a poster.
SAME_PLACE = 0.3  # in a person's lengths
OTHER_CLOTHES = 120  # grey levels between two people's colours that count as much as a length between them


@dataclass(frozen=True, kw_only=True)
class Sightings:
    """N people, each in one frame. Indexes like an array.

    Attributes:
        boxes: (N, 4) xyxy in the footage's pixels, round the whole body and not clipped.
        scores, postures: (N,) as in `Detections`.
        elevations, leans: (N,) rough degrees: how steeply each is seen from above, and how far they are
            turned clockwise in the picture. NaN where unknown.
        clearness: (N,) from 0 to 1, how well each box holds a change to the empty view, and all of it.
        numbers, times: (N,) of their frames.
        tracks: (N,) ids that a person keeps through a run of frames.
    """

    boxes: np.ndarray
    scores: np.ndarray
    postures: np.ndarray
    elevations: np.ndarray
    leans: np.ndarray
    clearness: np.ndarray
    numbers: np.ndarray
    times: np.ndarray
    tracks: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray, **known: np.ndarray) -> "Sightings":
        """By default each is sure, standing, and alone in a frame."""
        defaults: dict[str, np.ndarray] = dict.fromkeys(["scores", "clearness"], np.ones(len(boxes)))
        defaults |= dict.fromkeys(["elevations", "leans"], np.full(len(boxes), np.nan))
        defaults |= dict.fromkeys(["numbers", "times", "tracks"], np.arange(len(boxes)))
        defaults["postures"] = np.full(len(boxes), STANDING)
        return cls(boxes=np.reshape(boxes, (-1, 4)).astype(float), **defaults | known)

    @classmethod
    def in_frame(cls, frame: Frame, people: Detections, size: tuple[int, int]) -> "Sightings":
        """The people found in a frame, in the pixels of a picture of `size`."""
        return cls.of(
            people.boxes.numpy() * size[0] / frame.size[0],
            scores=people.scores.numpy(),
            postures=people.postures.numpy(),
            numbers=np.full(len(people), frame.number),
            times=np.full(len(people), frame.time),
        )

    @classmethod
    def joined(cls, parts: Iterable["Sightings"]) -> "Sightings":
        parts = [cls.of(np.empty((0, 4))), *parts]
        return cls(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)})

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray) -> "Sightings":
        return Sightings(**{name: values[index] for name, values in vars(self).items()})

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def lengths(self) -> np.ndarray:
        return length_of(self.boxes[:, 2:] - self.boxes[:, :2])

    @property
    def trust(self) -> np.ndarray:
        """(N,) from 0 to 1, how much each box is worth as a measure of one whole person."""
        return self.scores**6 * np.maximum(self.clearness, UNCHANGED)

    def ious(self, boxes: np.ndarray) -> np.ndarray:
        """(M, N) the intersection over union of each of `boxes` (M, 4) with each sighting."""
        return box_iou(torch.tensor(boxes).double(), torch.tensor(self.boxes).double()).numpy()

    def are_whole(self, size: tuple[int, int]) -> np.ndarray:
        """bool (N,): whether each is all inside a picture of `size`."""
        return np.all((self.boxes[:, :2] >= 0) & (self.boxes[:, 2:] <= size), axis=1)


def length_of(sides: np.ndarray) -> np.ndarray:
    """The longer of each box's `sides` (..., 2), made smooth where they are alike."""
    return np.sqrt(np.sqrt(np.square(np.square(sides)).sum(-1)))


def repeats(people: Sightings) -> np.ndarray:
    """(N,) about how many of the sightings are of each one's place and size, itself included."""
    shifts = cdist(people.centres, people.centres) / people.lengths
    growth = np.log(people.lengths[:, None] / people.lengths)
    return np.exp(-(shifts**2 + growth**2) / SAME_PLACE**2).sum(1)


def novelty(people: Sightings) -> np.ndarray:
    """(N,) less than 1 for sightings that repeat others, as of someone who stays put."""
    return repeats(people) ** -0.75


def conviction(people: Sightings) -> float:
    """How many convincing sightings there are, beyond those that so many false alarms would bring."""
    # Those who keep still or crowd together are never clear, and have their looks alone to go by.
    is_convincing = people.scores >= np.where(people.clearness > CLEAR, LIKELY, BEYOND_DOUBT)
    return is_convincing.sum() - BY_CHANCE * len(np.unique(people.tracks))


def without_scenery(people: Sightings) -> Sightings:
    """Leave out posts and plants, unless nobody ever moved and so everyone is part of the empty view."""
    moving = people[people.clearness > SCENERY]
    return moving if conviction(moving) >= LEAST_CONVICTION else people


def sight(find: Find, frames: Iterable[Frame], background: np.ndarray) -> Sightings:
    """The people in `frames`, in the pixels of `background`, and followed where the frames are close."""
    size, empty = size_of(background), shrunk(background, CHANGE_SIDE)
    parts, count, time, step = [], 0, -np.inf, np.inf
    before, colours_before = Sightings.joined([]), np.empty((0, 6))
    for frame in frames:
        gap, time = frame.time - time, frame.time
        step = min(step, gap)
        people, elevations, leans = find(frame.image)
        now = Sightings.in_frame(frame, people, size)
        now = replace(now, elevations=elevations.numpy(), leans=leans.numpy())
        now = replace(now, clearness=_clearness(frame.image, empty, now.boxes * len(empty) / size[1]))
        is_sure = (now.scores >= SURE) & (np.arange(len(now)) < MOST_IN_FRAME)
        now, colours = now[is_sure], _clothes(frame.image, people.boxes.numpy()[is_sure])
        tracks = count + np.arange(len(now))
        if gap <= 2.5 * step:
            earlier, later = _same_people(before, now, cdist(colours_before, colours))
            tracks[later] = before.tracks[earlier]
        before, colours_before, count = replace(now, tracks=tracks), colours, count + len(now)
        parts.append(before)
    return Sightings.joined(parts)


def _clearness(image: np.ndarray, empty: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N,) 0 for a post, which is no change; low for part of a car or a crowd, where the change goes on."""
    sums = cv2.integral(changed(image, empty).view(np.uint8))
    # In shares of the box: its core, then what is to its left, to its right and above it.
    parts = np.array([[0.25, 0.1, 0.75, 0.7], [-0.4, 0.1, 0, 0.7], [1, 0.1, 1.4, 0.7], [0, -0.25, 1, -0.05]])
    corners = np.tile(boxes[:, :2], 2)[:, None] + parts * np.tile(boxes[:, 2:] - boxes[:, :2], 2)[:, None]
    left, top, right, bottom = corners.round().clip(0, size_of(empty) * 2).astype(int).T
    counts = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    core, *around = counts / np.maximum((right - left) * (bottom - top), 1)
    return (core / FILLED).clip(max=1) * np.interp(np.max(around, axis=0), [0, FILLED], [1, CROWDED])


def _clothes(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, 6) the colours of each torso, and of the thighs."""
    shares = np.stack(np.meshgrid(np.linspace(0.4, 0.6, 4), np.linspace(0.2, 0.7, 10)), -1).reshape(2, -1, 2)
    low, high = boxes[:, None, None, :2], boxes[:, None, None, 2:]
    pixels = (low + shares * (high - low)).clip(0, np.array(image.shape[1::-1]) - 1).astype(int)
    return image[pixels[..., 1], pixels[..., 0]].mean(2).reshape(-1, 6)


def _same_people(before: Sightings, now: Sightings, colour_gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into both of those who are near, alike in size and dressed alike."""
    steps = cdist(before.centres, now.centres) / now.lengths
    growth = np.abs(np.log(before.lengths[:, None] / now.lengths))
    costs = np.minimum(steps / LONGEST_STEP + growth + colour_gaps / OTHER_CLOTHES, 1.2)
    earlier, later = linear_sum_assignment(costs)
    is_match = costs[earlier, later] < 1.2
    return earlier[is_match], later[is_match]
