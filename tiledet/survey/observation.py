"""What footage shows before its camera is known: the empty view, and the people."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from tiledet.errors import CameraMoved
from tiledet.formats.frames import Frame, Source
from tiledet.live.shift import ShiftWatch, steadied
from tiledet.survey.background import EmptyView, content_box, empty_view
from tiledet.survey.footage import RUN_SIDE, evenly, opening, sample, scaled, shrunk, size_of, with_progress
from tiledet.survey.sightings import CERTAIN, LEAST_CONVICTION, SURE, Find, Sightings, conviction, sight
from tiledet.survey.stayers import never_gone
from tiledet.tiles.finder import Finder

STILLS = 32
SMALLEST = 0.075  # of a 4:3 picture's shorter side: the least person of a first search
LEAST_PIXELS = 20  # of a person, for the finder
TRIAL_FRAMES = 5  # on which each way up is tried
PLAINLY_UPRIGHT = 1.5  # convincing sightings in those frames
ALBUM_FRAMES = 8
TURNED_ODDS = 2  # A camera counts as turned only if that shows this many times as much of people.


@dataclass(frozen=True, kw_only=True)
class Observation:
    """Boxes are xyxy, in the pixels of the empty view.

    Attributes:
        content: (4,) the part of the picture that is not black bars.
        frames: in which `people` were looked for. They are steadied, and may be smaller than the view.
        still_people: those that the view itself seems to show, or to hold a part of.
    """

    view: EmptyView
    content: np.ndarray
    frames: list[Frame]
    people: Sightings
    still_people: Sightings

    def picture(self, number: int) -> np.ndarray:
        """The frame of that number, at the view's size."""
        image = next(frame.image for frame in self.frames if frame.number == number)
        return scaled(image, size_of(self.view.image))

    def album(self, people: Sightings) -> dict[int, np.ndarray]:
        """A few frames by their numbers, which show `people` from the smallest to the largest."""
        is_whole = people.are_whole(size_of(self.view.image))
        shown = people[is_whole] if is_whole.any() else people
        numbers = shown.numbers[np.argsort(shown.lengths)] if len(shown) else [f.number for f in self.frames]
        return {int(numbers[at]): self.picture(numbers[at]) for at in evenly(len(numbers), ALBUM_FRAMES)}


def observe(source: Source, seconds: float | None = None) -> Observation:
    """Raises `CameraMoved` if the footage drifts by more than a stream follows."""
    samples = sample(opening(source, "Reading", seconds), source.length, source.fps if source.length else 1)
    try:
        stills = steadied([samples.stills[index] for index in evenly(len(samples.stills), STILLS)])
    except CameraMoved as error:
        raise CameraMoved(f"{source.name}: {error}") from None
    size = size_of(stills[0])

    # People are found against a first empty view, and then kept out of a better one.
    first = empty_view(stills).image
    rough = shrunk(first, RUN_SIDE)
    frames = _steadied_on(rough, samples.runs)
    turns, find = _upright_finder(rough, [frame.image for frame in frames])
    in_stills = [
        _found(find, [shrunk(image, RUN_SIDE)], first) for image in with_progress(stills, "Clearing")
    ]
    view = empty_view(stills, [people.boxes for people in in_stills])

    background = shrunk(view.image, RUN_SIDE)
    find = _turned_finder(background, turns, _least_size(Sightings.joined(in_stills), size))
    people = sight(find, with_progress(frames, "Finding people"), view.image)
    if conviction(people) < LEAST_CONVICTION and min(size_of(background)) * SMALLEST / 2 >= LEAST_PIXELS:
        # They may all be far off. Half the size takes four times as long, so fewer frames are searched.
        frames, find = frames[::4], _turned_finder(background, turns, SMALLEST / 2)
        people = sight(find, with_progress(frames, "Looking closer"), view.image)
    return Observation(
        view=view,
        content=content_box(stills),
        frames=frames,
        people=people,
        still_people=Sightings.joined(
            [_found(find, [background], view.image), never_gone(people, len(frames))]
        ),
    )


def _found(find: Find, images: Iterable[np.ndarray], background: np.ndarray) -> Sightings:
    return sight(find, [Frame(index + 1, index, image) for index, image in enumerate(images)], background)


def _steadied_on(background: np.ndarray, frames: Sequence[Frame]) -> list[Frame]:
    watch = ShiftWatch(background)
    views = [watch(frame.image) for frame in frames]
    return [
        frame if view.problem else replace(frame, image=view.steady(frame.image))
        for frame, view in zip(frames, views, strict=True)
    ]


def _upright_finder(background: np.ndarray, images: Sequence[np.ndarray]) -> tuple[int, Find]:
    """The quarter turns that stand people on their feet, as the finder needs them; and a finder so turned."""
    changes = [np.abs(image[::8, ::8].astype(int) - background[::8, ::8]).mean() for image in images]
    busier = np.argsort(changes)[len(images) // 2 :]
    trial = [images[index] for index in busier[evenly(len(busier), TRIAL_FRAMES)]]
    finders, shown = [], []
    for turns in range(4):
        finders.append(_turned_finder(background, turns, SMALLEST))
        shown.append(conviction(_found(finders[-1], trial, background)))
        if shown[0] > PLAINLY_UPRIGHT:
            break
    shown[0] = max(TURNED_ODDS * shown[0], PLAINLY_UPRIGHT)
    return int(np.argmax(shown)), finders[np.argmax(shown)]


def _least_size(people: Sightings, size: tuple[int, int]) -> float:
    """The share of the picture's shorter side down to which people are worth looking for, given these."""
    lengths = people.lengths[people.scores >= CERTAIN]
    if len(lengths) < 3:
        return SMALLEST
    return float(np.clip(0.6 * np.quantile(lengths, 0.1) / min(size), SMALLEST, 0.25))


def _turned_finder(background: np.ndarray, turns: int, smallest: float) -> Find:
    """Looks at pictures turned counter-clockwise by so many quarters, and answers for them as they are."""
    # A wide picture gets as many pixels searched as any other, since the smallest people cost the most.
    smallest *= np.sqrt(max(0.75 * max(size_of(background)) / min(size_of(background)), 1))
    finder = Finder(np.ascontiguousarray(np.rot90(background, turns)), smallest=smallest, min_score=SURE)

    def find(image: np.ndarray) -> tuple:
        turned = np.ascontiguousarray(np.rot90(image, turns))
        people, elevations, leans = finder(turned)
        boxes, (height, width) = people.boxes, turned.shape[:2]
        for _ in range(turns):
            left, top, right, bottom = boxes.unbind(1)
            boxes, height, width = torch.stack([height - bottom, left, height - top, right], 1), width, height
        return replace(people, boxes=boxes), elevations, leans + 90 * turns

    return find
