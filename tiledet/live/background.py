"""The empty view as it is now, kept in the form in which the detector compares frames with it."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.live.pictures import grown
from tiledet.live.things import Things
from tiledet.tiles.search import CellMap, TileSearch

MAP_SIDE = 256  # of the picture in which boxes are painted


@dataclass(frozen=True)
class BackgroundSettings:
    memory: float = 12.0  # s in which a cell follows the frames
    changed_memory: float = 60.0  # the same for one that has changed, which may be someone who was missed
    telling_noise: float = 15.0  # grey levels, at which a frame counts for half
    changed: float = 0.035  # in tone
    grain: float = 0.002  # in tone, which each grey level of noise adds to that
    relit_share: float = 0.4  # of the free cells: when more have changed it is the light
    margins: tuple[float, float] = (0.2, 0.08)  # shares of a box's width and height that are spared around it
    neighbourhood: tuple[int, int] = (41, 21)  # cells, across and down: a few people wide


LEARNING = BackgroundSettings()


class Background:
    """Learns from every cell that has nobody in it, so that a person is never absorbed."""

    def __init__(self, search: TileSearch, settings: BackgroundSettings = LEARNING) -> None:
        self.cells, self._search, self._settings = search.empty.copy(), search, settings
        self._previous = self.cells.colours
        self._scale = np.tile(np.divide(MAP_SIDE, search.size), 2)
        self._places = (search.cell_centres * self._scale[:2]).astype(int).clip(0, MAP_SIDE - 1) @ (
            1,
            MAP_SIDE,
        )
        self._was_covered = np.zeros_like(search.cell_in_frame)
        self._things = Things(self._covered)

    def update(
        self, image: np.ndarray, cells: CellMap, people: Detections, elapsed: float, noise: float = 0.0
    ) -> bool:
        """Take in a whole frame and its `cells`, outside the `people`, `elapsed` seconds after the last.

        `noise` is in grey levels. Returns whether so much was learned that a second search is worth while.
        """
        settings, boxes = self._settings, people.boxes.numpy()
        covered = self._covered(boxes)
        # Whoever was there last time is spared too, since a change of light can hide them for a moment.
        open_before = self._search.cell_in_frame & ~self._was_covered
        free = open_before & ~covered
        colours, known = cells.colours, self.cells.colours
        changed, restless = (
            np.abs(colours - other).mean(0) > settings.changed + settings.grain * noise
            for other in (known, self._previous)
        )
        self._previous = colours
        is_relit = np.count_nonzero(changed & free) > settings.relit_share * np.count_nonzero(free)
        if is_relit:
            # Patches of new light look a little like people, and if they were spared would stay.
            covered = self._covered(people.boxes_from(DEFAULT_MIN_SCORE))
            free = open_before & ~covered
        self._was_covered = covered
        # One noisy frame says little, and people in it score low enough to be taken in with it.
        trust = 1 / (1 + (noise / settings.telling_noise) ** 2)
        slow, quick = (1 - np.exp(-elapsed / memory) for memory in (settings.changed_memory, settings.memory))
        # What has changed and is still changing is most likely someone passing.
        shares = np.where(grown(changed), slow * ~grown(restless), quick)
        self.cells.blend(cells, (free * trust * (1 if is_relit else shares)).astype(np.float32))
        self._relight_hidden(free, known)

        self._things.note(covered, restless, elapsed)
        is_thing = self._things.among(people, free, lambda: self._search(image, cells).people)
        if is_thing.any():
            others = boxes[~is_thing & (people.scores.numpy() >= DEFAULT_MIN_SCORE)]
            self.cells.blend(cells, self._covered(boxes[is_thing]) & ~self._covered(others))
        return bool(is_relit or is_thing.any())

    def _relight_hidden(self, free: np.ndarray, before: np.ndarray) -> None:
        """What lies behind people cannot be seen, but its light changes as its surroundings' does."""
        now, then = (
            cv2.blur(cv2.merge([*colours * free]), self._settings.neighbourhood) + 1e-3
            for colours in (self.cells.colours, before)
        )
        self.cells.relight(np.where(free, np.float32(1), (now / then).transpose(2, 0, 1)))

    def _covered(self, boxes: np.ndarray) -> np.ndarray:
        painted = np.zeros((MAP_SIDE, MAP_SIDE), bool)
        margins = (boxes[:, 2:] - boxes[:, :2]) * self._settings.margins
        grown = (boxes + np.hstack([-margins, margins])) * self._scale
        for left, top, right, bottom in grown.clip(0).astype(int).tolist():
            painted[top : bottom + 1, left : right + 1] = True
        return painted.take(self._places) & self._search.cell_in_frame
