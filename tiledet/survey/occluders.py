"""What hides people: parts of the picture that stay as they are while people pass behind them.

The work is done on a grid of bearings and depressions from the camera, where a wall that faces the camera is
a rectangle whatever the lens and its roll.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from tiledet.detections import STANDING
from tiledet.scene.camera import Camera
from tiledet.scene.room import Wall
from tiledet.survey.footage import CHANGE_SIDE, changed, shrunk, size_of
from tiledet.survey.observation import Observation
from tiledet.survey.sightings import Sightings

CELLS = 128  # along the grid's longer side
# The part of a standing person that is always body: metres to either side, and from and to which height.
CORE_HALF_WIDTH, CORE_BOTTOM, CORE_TOP = 0.1, 0.3, 1.45
STEEPEST_DEG = 60  # Seen from higher up, a body has no such core.
LEAST_SHOWN = 0.2  # of a core: with less, the sighting may be of something in the empty view
SHOWN_OUTWEIGHS = 4  # Legs part and clothes match the floor, so one who shows outweighs so many who do not.
LEAST_HIDDEN = 4  # people
LEAST_AREA = 0.12  # square metres
CLEARANCE = 0.3  # metres from a wall to the nearest person behind it
MAX_WALLS = 40


def find_occluders(camera: Camera, seen: Observation, people: Sightings, places: np.ndarray) -> list[Wall]:
    """Walls that cover in the picture what hid those of `people` who stood at `places` (N, 2)."""
    offsets = places - camera.centre[:2]
    ranges = np.linalg.norm(offsets, axis=1)
    is_usable = (people.postures == STANDING) & (ranges * np.tan(np.radians(STEEPEST_DEG)) > camera.centre[2])
    order = np.flatnonzero(is_usable)[np.argsort(-ranges[is_usable])]
    if len(order) < LEAST_HIDDEN:
        return []
    people, offsets, ranges = people[order], offsets[order], ranges[order]
    grid = _Grid(camera, offsets)
    empty = shrunk(seen.view.image, CHANGE_SIDE)
    changes = {frame.number: grid.resampled(changed(frame.image, empty)) for frame in seen.frames}
    shown = np.stack([changes[number] for number in people.numbers])
    cores = grid.cores(offsets) & grid.in_view
    cores &= ((cores & shown).sum((1, 2)) >= LEAST_SHOWN * cores.sum((1, 2)))[:, None, None]

    # From far to near, the evidence that a cell hides people rises until the first who pass in front.
    votes = np.where(shown, np.float32(-SHOWN_OUTWEIGHS), np.float32(1)) * cores
    for track in np.unique(people.tracks):  # Whoever lingers has one vote all the same.
        own = people.tracks == track
        votes[own] /= cores[own].sum(0).clip(1)
    evidence = votes.cumsum(0)
    hides, behind = evidence.max(0) >= LEAST_HIDDEN, ranges[evidence.argmax(0)]
    hides = (
        cv2.morphologyEx(hides.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 1), np.uint8), anchor=(0, 0))
        & hides
    )

    walls = [grid.wall(*block, behind[block][hides[block] > 0].min() - CLEARANCE) for block in _blocks(hides)]
    walls = [wall for wall in walls if _area(wall) >= LEAST_AREA]
    largest = sorted(walls, key=_area, reverse=True)[:MAX_WALLS]
    return [wall.model_copy(update={"id": f"cover{number}"}) for number, wall in enumerate(largest, 1)]


class _Grid:
    """Cells over the cores of people at `offsets` (N, 2) from the camera's foot. Angles are in radians."""

    def __init__(self, camera: Camera, offsets: np.ndarray) -> None:
        self.camera, self.heading = camera, np.angle(offsets.sum(0) @ [1, 1j])
        left, right, top, bottom = self._extents(offsets)
        self.step = max(right.max() - left.min(), bottom.max() - top.min()) / CELLS
        self.bearings = np.arange(left.min(), right.max(), self.step) + self.step / 2
        self.depressions = np.arange(top.min(), bottom.max(), self.step) + self.step / 2
        turns, slopes = np.meshgrid(self.heading - self.bearings, np.tan(self.depressions))
        self.points = camera.centre + np.stack([np.cos(turns), np.sin(turns), -slopes], -1)
        self.in_view = camera.sees(self.points)

    def cores(self, offsets: np.ndarray) -> np.ndarray:
        """bool (N, rows, columns)"""
        left, right, top, bottom = self._extents(offsets)[..., None]
        across = (self.bearings > left) & (self.bearings < right)
        return ((self.depressions > top) & (self.depressions < bottom))[..., None] & across[:, None]

    def resampled(self, mask: np.ndarray) -> np.ndarray:
        """bool (rows, columns), from a mask of the camera's picture at any size."""
        pixels = np.nan_to_num(self.camera.resized(size_of(mask)).project(self.points)).astype(np.float32)
        return cv2.remap(mask.view(np.uint8), pixels, None, cv2.INTER_NEAREST) > 0  # type: ignore[call-overload]

    def wall(self, rows: slice, columns: slice, distance: float) -> Wall:
        """The wall that covers those cells, `distance` metres from the camera's foot."""
        reach = np.array([-self.step, self.step]) / 2
        turns = self.heading - self.bearings[columns][[0, -1]] - reach
        top, base = self.camera.centre[2] - distance * np.tan(self.depressions[rows][[0, -1]] + reach)
        # Feet are not part of a core, so what hides shins is taken to stand on the floor.
        base = 0 if base < 2 * CORE_BOTTOM else base
        ends = self.camera.centre[:2] + distance * np.column_stack([np.cos(turns), np.sin(turns)])
        start, end = ends.round(2).tolist()
        return Wall(
            id="cover", start=start, end=end, base=round(base, 2), height=max(round(top - base, 2), 0.01)
        )

    def _extents(self, offsets: np.ndarray) -> np.ndarray:
        """(4, N) the least and greatest bearing, rightward from the heading, and depression of each core."""
        bearings = -np.angle(offsets @ [1, 1j] * np.exp(-1j * self.heading))
        ranges, height = np.linalg.norm(offsets, axis=1), self.camera.centre[2]
        half = CORE_HALF_WIDTH / ranges
        depressions = [np.arctan2(height - z, ranges) for z in (CORE_TOP, CORE_BOTTOM)]
        return np.array([bearings - half, bearings + half, *depressions])


def _blocks(mask: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Rows and columns of rectangles that follow the outline of each of a mask's regions to a cell or two."""
    count, regions = cv2.connectedComponents(mask)
    for region in (regions == label for label in range(1, count)):
        spans = np.column_stack([region.argmax(0), len(region) - region[::-1].argmax(0)])
        columns = np.flatnonzero(region.any(0))
        while len(columns):
            is_alike = (np.abs(spans[columns] - spans[columns[0]]) <= (1, 3)).all(1)
            alike, columns = np.split(columns, [np.append(is_alike, False).argmin()])
            top, bottom = np.median(spans[alike], axis=0).astype(int)
            if mask[block := np.s_[top:bottom, alike[0] : alike[-1] + 1]].any():
                yield block


def _area(wall: Wall) -> float:
    return float(np.linalg.norm(np.subtract(wall.end, wall.start)) * wall.height)
