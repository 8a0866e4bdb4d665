"""The empty view as it is now, kept in the form in which the detector compares frames with it."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.tiles.search import Look, TileSearch

MAP_SIDE = 256  # of the picture in which boxes are painted


@dataclass(frozen=True)
class BackgroundSettings:
    steady_memory: float = 12.0  # s in which a cell that holds still follows the frames
    restless_memory: float = 60.0  # s, for one that keeps changing
    longest_step: float = 5.0  # s that one frame may stand for
    changed: float = 0.035  # in tone
    relit_share: float = 0.4  # of the free cells: when more have changed it is the light
    margins: tuple[float, float] = (0.2, 0.08)  # shares of a box's width and height that are spared around it
    neighbourhood: tuple[int, int] = (41, 21)  # cells, across and down: a few people wide


LEARNING = BackgroundSettings()


class Background:
    """Learns from every cell that has nobody in it, so that whoever is detected is never absorbed."""

    def __init__(self, search: TileSearch, settings: BackgroundSettings = LEARNING) -> None:
        self.look, self._settings = search.empty.copy(), settings
        self._previous = self.look.colours
        self._scale = np.tile(np.divide(MAP_SIDE, search.size), 2)
        self._places = (search.cell_centres * self._scale[:2]).astype(int).clip(0, MAP_SIDE - 1) @ (
            1,
            MAP_SIDE,
        )
        self._inside = search.cell_in_frame
        self._was_covered = np.zeros_like(self._inside)

    def update(self, look: Look, boxes: np.ndarray, scores: np.ndarray, elapsed: float) -> bool:
        """Take in a whole frame's `look`, outside the `boxes` (N, 4), `elapsed` seconds after the last.

        Returns whether the light had changed so much that the frame is worth a second look.
        """
        settings, covered = self._settings, self._covered(boxes)
        # Whoever was there last time is spared too, since a change of light can hide them for a moment.
        free = self._inside & ~covered & ~self._was_covered
        colours, known = look.colours, self.look.colours
        changed, restless = (
            np.abs(colours - other).mean(0) > settings.changed for other in (known, self._previous)
        )
        self._previous = colours
        relit = np.count_nonzero(changed & free) > settings.relit_share * np.count_nonzero(free)
        if relit:
            # Patches of new light look a little like people, and if they were spared would stay for ever.
            covered = self._covered(boxes[scores >= DEFAULT_MIN_SCORE])
            free = self._inside & ~covered & ~self._was_covered
        self._was_covered = covered
        memories = np.where(
            restless, np.float32(settings.restless_memory), np.float32(settings.steady_memory)
        )
        rates = np.float32(1) if relit else 1 - np.exp(-min(elapsed, settings.longest_step) / memories)
        self.look.blend(look, free * rates)

        # What lies behind people cannot be seen, but its light changes as its surroundings' does.
        now, before = (
            cv2.blur(cv2.merge([*each * free]), settings.neighbourhood) + 1e-3
            for each in (self.look.colours, known)
        )
        self.look.relight(np.where(free, np.float32(1), (now / before).transpose(2, 0, 1)))
        return bool(relit)

    def _covered(self, boxes: np.ndarray) -> np.ndarray:
        painted = np.zeros((MAP_SIDE, MAP_SIDE), bool)
        margins = (boxes[:, 2:] - boxes[:, :2]) * self._settings.margins
        grown = (boxes + np.hstack([-margins, margins])) * self._scale
        for left, top, right, bottom in grown.clip(0).astype(int).tolist():
            painted[top : bottom + 1, left : right + 1] = True
        return painted.take(self._places)
