"""What hides people: parts of the picture that keep still while people pass to either side of them.

Summed over the footage, movement fades softly at the edge of a path, but stops dead at the outline of what
stands in front of it. That holds also for people too hidden to be found, so the sightings only say how far
off the thing is. The work is done on a grid of bearings and depressions from the camera, where a wall that
faces the camera is a rectangle whatever the lens and its roll.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy import ndimage

from tiledet.scene.camera import Camera
from tiledet.scene.room import Wall
from tiledet.survey.footage import CHANGE_SIDE, MOVED, changed, difference, evenly, scaled, shrunk, size_of
from tiledet.survey.observation import Observation
from tiledet.survey.sightings import Sightings

CELLS = 256  # along the grid's longer side
HALF_WIDTH, TALL = 0.35, 1.8  # metres of a walker, with arms and strides
STEEPEST_DEG = 60  # Seen from higher up, people are not behind things.
LAYERS = (0, 0.35, 0.7)  # Each of these shares of people, the nearest, is left out in turn.
WIDEST = 3.0  # metres between the passers on either side
LEAST_PASSES = 4  # people who come by on either side of a gap
QUIET, RESUMED = 0.25, 0.7  # of the movement beside a gap: the most inside it, and the least at its rim
RIM, SHARP_SHARE = 3, 0.3  # Movement must resume within so many cells, along this share of the outline.
LEAST_HIDDEN, TRACE = 3, 0.1  # sightings; and the share of a body, or of its movement, that is next to none
LEAST_AREA = 0.05  # square metres
CLEARANCE = 0.3  # metres from a wall to the nearest person behind it
GROUNDED = 0.3  # What begins under so many metres is taken to stand on the floor.
COLOURS = 50  # of clothes, against which the view is tried
MAX_WALLS = 40


def find_occluders(camera: Camera, seen: Observation, people: Sightings, places: np.ndarray) -> list[Wall]:
    """Walls that cover in the picture what hid those of `people` who were at `places` (N, 2)."""
    offsets = places - camera.centre[:2]
    is_usable = np.linalg.norm(offsets, axis=1) * np.tan(np.radians(STEEPEST_DEG)) > camera.centre[2]
    if is_usable.sum() < LEAST_HIDDEN:
        return []
    offsets, numbers = offsets[is_usable], people.numbers[is_usable]
    grid, ranges = _Grid(camera, offsets), np.linalg.norm(offsets, axis=1)
    moves, contrast = _movement(seen, grid)
    frames = np.searchsorted([frame.number for frame in seen.frames], numbers)
    bodies = [(frame, *cells) for frame, cells in zip(frames, grid.bodies(offsets), strict=True)]

    walls: list[Wall] = []
    taken = ~grid.in_view
    for nearest in np.quantile(ranges, LAYERS):
        # Those who pass in front of a thing blur its outline.
        is_clear = np.ones_like(moves)
        for index in np.flatnonzero(ranges < nearest):
            is_clear[bodies[index]] = False
        widest = round(WIDEST / np.median(ranges[ranges >= nearest]) / grid.step)
        for region in _still_regions(moves, is_clear, contrast, widest):
            region &= ~taken
            hidden = [index for index, body in enumerate(bodies) if _hides(region, moves, body)]
            if len(hidden) >= LEAST_HIDDEN:
                distance = np.quantile(ranges[hidden], 0.1) - CLEARANCE
                region &= grid.over_floor(distance)
                walls += [grid.wall(*block, distance) for block in _blocks(region)]
                taken |= region
    walls = [wall for wall in walls if _area(wall) >= LEAST_AREA]
    largest = sorted(walls, key=_area, reverse=True)[:MAX_WALLS]
    return [wall.model_copy(update={"id": f"cover{number}"}) for number, wall in enumerate(largest, 1)]


def _movement(seen: Observation, grid: "_Grid") -> tuple[np.ndarray, np.ndarray]:
    """Where each frame shows something that moves, as bool (frames, rows, columns); and the chance (rows,
    columns) that a person would show against the view, since dark coats vanish before a dark door."""
    empty = shrunk(seen.view.image, CHANGE_SIDE)
    images = [scaled(frame.image, size_of(empty)) for frame in seen.frames]
    masks = [changed(image, empty) for image in images]
    clothes = np.concatenate([image[mask] for image, mask in zip(images, masks, strict=True)])
    colours, contrast = clothes[evenly(len(clothes), COLOURS)], np.zeros(empty.shape[:2])
    for colour in colours:
        contrast += (difference(empty, np.full_like(empty, colour)) > MOVED) / len(colours)
    return np.stack([grid.resampled(mask) > 0 for mask in masks]), grid.resampled(contrast)


def _still_regions(
    moves: np.ndarray, is_clear: np.ndarray, contrast: np.ndarray, widest: int
) -> Iterator[np.ndarray]:
    """Masks of sharp gaps, up to `widest` cells across, in how often cells changed while they were clear."""

    def bridged(values: np.ndarray) -> np.ndarray:
        values = ndimage.median_filter(values, 3)
        across, down = (ndimage.grey_closing(values, size) for size in [(1, widest | 1), (widest | 1, 1)])
        return np.maximum(across, down) * contrast

    rates = (moves & is_clear).sum(0) / is_clear.sum(0).clip(1)
    # Whoever lingers, and whatever was put down, counts once.
    arrivals = (moves & is_clear & ~np.roll(moves, 1, axis=0)).sum(0)
    beside = bridged(rates)
    is_still = ndimage.binary_opening((bridged(arrivals) >= LEAST_PASSES) & (rates <= QUIET * beside))
    is_sharp = ndimage.maximum_filter(rates, 2 * RIM + 1) * contrast >= RESUMED * beside
    regions, count = ndimage.label(is_still)
    for region in (regions == label for label in range(1, count + 1)):
        if is_sharp[region & ~ndimage.binary_erosion(region)].mean() >= SHARP_SHARE:
            yield ndimage.binary_fill_holes(region)


def _hides(region: np.ndarray, moves: np.ndarray, body: tuple[int, slice, slice]) -> bool:
    """Whether a good part of a `body`, which is a frame's rows and columns, is in the region and not seen."""
    part = region[body[1:]]
    return part.sum() > TRACE * part.size and moves[body][part].mean() < TRACE


class _Grid:
    """Cells over people at `offsets` (N, 2) from the camera's foot. Angles are in radians."""

    def __init__(self, camera: Camera, offsets: np.ndarray) -> None:
        self.camera, self.heading = camera, np.angle(offsets.sum(0) @ [1, 1j])
        left, right, top, bottom = self._extents(offsets)
        self.step = max(right.max() - left.min(), bottom.max() - top.min()) / CELLS
        self.bearings = np.arange(left.min(), right.max(), self.step) + self.step / 2
        self.depressions = np.arange(top.min(), bottom.max(), self.step) + self.step / 2
        turns, slopes = np.meshgrid(self.heading - self.bearings, np.tan(self.depressions))
        points = camera.centre + np.stack([np.cos(turns), np.sin(turns), -slopes], -1)
        self.in_view = camera.sees(points)
        self._shares = np.nan_to_num(camera.project(points) / camera.size, nan=-1)

    def bodies(self, offsets: np.ndarray) -> list[tuple[slice, slice]]:
        """The rows and columns that each person covers."""
        extents = self._extents(offsets)
        columns = np.searchsorted(self.bearings, extents[:2])
        rows = np.searchsorted(self.depressions, extents[2:])
        return [(slice(*down), slice(*across)) for down, across in zip(rows.T, columns.T, strict=True)]

    def resampled(self, plane: np.ndarray) -> np.ndarray:
        """(rows, columns), from values (h, w) over the camera's picture."""
        pixels = (self._shares * size_of(plane)).astype(np.float32)
        return cv2.remap(plane.astype(np.float32), pixels, None, cv2.INTER_NEAREST)  # type: ignore[call-overload]

    def over_floor(self, distance: float) -> np.ndarray:
        """bool (rows, 1): the cells that are still above the floor, so many metres from the camera's foot."""
        return (distance * np.tan(self.depressions) < self.camera.centre[2])[:, None]

    def wall(self, rows: slice, columns: slice, distance: float) -> Wall:
        """The wall that covers those cells, `distance` metres from the camera's foot."""
        reach = np.array([-self.step, self.step]) / 2
        turns = self.heading - self.bearings[columns][[0, -1]] - reach
        top, base = self.camera.centre[2] - distance * np.tan(self.depressions[rows][[0, -1]] + reach)
        base = 0 if base < GROUNDED else base
        ends = self.camera.centre[:2] + distance * np.column_stack([np.cos(turns), np.sin(turns)])
        start, end = ends.round(2).tolist()
        return Wall(
            id="cover", start=start, end=end, base=round(base, 2), height=max(round(top - base, 2), 0.01)
        )

    def _extents(self, offsets: np.ndarray) -> np.ndarray:
        """(4, N) the least and greatest bearing, rightward from the heading, and depression of each body."""
        bearings = -np.angle(offsets @ [1, 1j] * np.exp(-1j * self.heading))
        ranges, height = np.linalg.norm(offsets, axis=1), self.camera.centre[2]
        half = HALF_WIDTH / ranges
        crown, toes = np.arctan2(height - TALL, ranges), np.arctan2(height, ranges - HALF_WIDTH)
        return np.array([bearings - half, bearings + half, crown, toes])


def _blocks(mask: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Rows and columns of rectangles that follow the outline of each of a mask's regions to a few cells."""
    regions, count = ndimage.label(mask)
    for region in (regions == label for label in range(1, count + 1)):
        spans = np.column_stack([region.argmax(0), len(region) - region[::-1].argmax(0)])
        columns = np.flatnonzero(region.any(0))
        while len(columns):
            is_alike = (np.abs(spans[columns] - spans[columns[0]]) <= (2, 6)).all(1)
            alike, columns = np.split(columns, [np.append(is_alike, False).argmin()])
            top, bottom = np.median(spans[alike], axis=0).astype(int)
            if mask[block := np.s_[top:bottom, alike[0] : alike[-1] + 1]].any():
                yield block


def _area(wall: Wall) -> float:
    return float(np.linalg.norm(np.subtract(wall.end, wall.start)) * wall.height)
