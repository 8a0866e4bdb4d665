"""People who walk alone, found as the shapes that differ from the empty view."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from tiledet.formats.frames import Frame
from tiledet.survey.footage import difference, scaled, shrunk, size_of

WORKING_SIDE = 800  # pixels
CONTRAST = 30  # grey levels
SHORTEST = 24  # working pixels
MAX_SIGHTINGS = 20_000
MAX_GAP = 3  # frames that a track may miss


@dataclass(frozen=True)
class Walkers:
    """N sightings: `heads` and `feet` (N, 2) in the footage's pixels, `times` (N,) and `tracks` (N,) ids."""

    heads: np.ndarray
    feet: np.ndarray
    times: np.ndarray
    tracks: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: np.ndarray) -> "Walkers":
        return Walkers(self.heads[index], self.feet[index], self.times[index], self.tracks[index])

    @property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(self.heads - self.feet, axis=1)


@dataclass(frozen=True)
class Cutout:
    """The `pixels` (h, w, 3) round one sighting, with their top left at `corner` (2,)."""

    feet: np.ndarray
    corner: np.ndarray
    pixels: np.ndarray


def find_walkers(frames: Iterable[Frame], background: np.ndarray) -> tuple[Walkers, list[Cutout]]:
    """Sightings of whole, lone figures that go somewhere, by track and then by time; and pictures of some."""
    reference = shrunk(background, WORKING_SIDE)
    scale = background.shape[1] / reference.shape[1]
    rows: list[list[float]] = []
    recent: dict[int, tuple[int, np.ndarray]] = {}
    cutouts: dict[tuple[int, ...], Cutout] = {}
    new_ids = count()
    for index, frame in enumerate(_thinned(frames)):
        recent = {track: last for track, last in recent.items() if index - last[0] <= MAX_GAP}
        for ends in _figures(scaled(frame.image, size_of(reference)), reference):
            ends = (ends + 0.5) * scale - 0.5
            reach = 0.3 * np.linalg.norm(ends[0] - ends[1])
            near = [
                t for t, (when, last) in recent.items() if when < index and np.abs(last - ends).max() < reach
            ]
            track = near[0] if len(near) == 1 else next(new_ids)
            recent[track] = index, ends
            rows.append([track, frame.time, *ends.ravel()])
            # One for each cell of a coarse grid bounds the memory.
            if near and (cell := tuple(ends[1] * 16 // size_of(background))) not in cutouts:
                left, top = corner = (ends.min(0) - (reach, reach / 4)).clip(0).astype(int)
                right, bottom = (ends.max(0) + np.array([reach, reach / 4])).astype(int)
                cutouts[cell] = Cutout(ends[1], corner, frame.image[top:bottom, left:right].copy())
        if len(rows) > MAX_SIGHTINGS:
            break
    table = np.reshape(sorted(rows), (-1, 6))
    walkers = Walkers(table[:, 2:4], table[:, 4:], table[:, 1], table[:, 0].astype(int))
    return _moving(walkers), list(cutouts.values())


def gathering(
    background: np.ndarray, cutouts: list[Cutout], walkers: Walkers
) -> tuple[np.ndarray, np.ndarray]:
    """The background with as many of these walkers as fit side by side, and their feet (N, 2)."""
    picture, taken, feet = background.copy(), np.zeros(background.shape[:2], bool), []
    for cutout in sorted(cutouts, key=lambda each: -each.pixels.size):
        (left, top), (width, height) = cutout.corner, size_of(cutout.pixels)
        place = np.s_[top : top + height, left : left + width]
        if (walkers.feet == cutout.feet).all(1).any() and not taken[place].any():
            picture[place], taken[place] = cutout.pixels, True
            feet.append(cutout.feet)
    return picture, np.reshape(feet, (-1, 2))


def _thinned(frames: Iterable[Frame]) -> Iterator[Frame]:
    """At most 15 frames a second, as more only repeat one another."""
    last = -np.inf
    for frame in frames:
        if frame.time - last > 0.06:
            last = frame.time
            yield frame


def _figures(image: np.ndarray, background: np.ndarray) -> list[np.ndarray]:
    """The top of the head and the point between the feet, (2, 2), of each shape like one upright person."""
    change = cv2.blur(difference(image, background), (3, 3))
    mask = cv2.morphologyEx((change > CONTRAST).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 3), np.uint8))
    figures = []
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        is_whole = min(x, y) > 1 and x + width < mask.shape[1] - 1 and y + height < mask.shape[0] - 1
        if is_whole and height >= max(SHORTEST, 1.3 * width):
            shape = cv2.drawContours(
                np.zeros((height, width), np.uint8), [outline], 0, 1, -1, offset=(-x, -y)
            )
            contrast = change[y : y + height, x : x + width]
            # A share of the figure's own contrast puts its edge where it is, and sheds faint shadows.
            strong = (shape > 0) & (contrast > 0.4 * np.median(contrast[shape > 0]))
            if (ends := _ends(np.argwhere(strong)[:, ::-1] + [x, y])) is not None:
                figures.append(ends)
    return figures


def _ends(points: np.ndarray) -> np.ndarray | None:
    """The ends of the long axis of pixels (P, 2), if they are built like a person."""
    middle = points.mean(0)
    centred = points - middle
    up = np.linalg.eigh(centred.T @ centred)[1][:, 1]
    up *= -np.sign(up[1])
    along, across = centred @ up, centred @ [-up[1], up[0]]
    top, bottom = along.max() + 0.5, along.min() - 0.5
    length = top - bottom
    head, shoulders, *_, legs, feet = np.histogram(along, 8, (bottom, top))[0][::-1] * 8 / length**2
    is_slim = 0.12 < len(points) / length**2 < 0.33 and np.ptp(across) < 0.65 * length
    if not (is_slim and head < 0.8 * shoulders and feet < 0.25 and feet < 1.5 * legs):
        return None
    return middle + np.outer([top, bottom], up)


def _moving(walkers: Walkers) -> Walkers:
    """Drop flicker, and things that wave on the spot."""
    keep = np.zeros(len(walkers), bool)
    for rows in np.split(np.arange(len(walkers)), np.flatnonzero(np.diff(walkers.tracks)) + 1):
        track = walkers[rows]
        keep[rows] = len(rows) >= 5 and np.ptp(track.feet, axis=0).max() > 0.25 * np.median(track.lengths)
    return walkers[keep]
