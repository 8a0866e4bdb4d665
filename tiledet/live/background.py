"""The empty view as it is now, kept in the form in which the detector compares frames with it."""

import cv2
import numpy as np
import torch
from torch import Tensor

from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.features import TONES

# Seconds in which a cell follows the frames: one that holds still, and one that keeps changing.
STEADY_MEMORY, RESTLESS_MEMORY = 12.0, 60.0
LONGEST_STEP = 5.0  # seconds that one frame may stand for
CHANGED = 0.035  # in tone, which runs from 0.17 to 1
RELIT_SHARE = 0.4  # of the free cells: when more have changed it is the light, and all are taken at once
MAP_SIDE = 256  # of the picture in which boxes are painted
NEIGHBOURHOOD = (41, 21)  # cells, across and down: a few people wide


class Background:
    """Learns from every cell that has nobody in it, so that whoever is detected is never absorbed."""

    def __init__(self, detector: TileDetector) -> None:
        self.look = detector.background.clone()
        self._previous = _colours(self.look).copy()
        cell, size = detector.look.hog.cell, detector.limits[:2].numpy(force=True)
        centres = (
            detector.layout["grid"][cell // 2 :: cell, cell // 2 :: cell].nan_to_num(0).numpy(force=True)
        )
        centres = np.pad(centres, ((0, 0), (0, self.look.shape[2] - centres.shape[1]), (0, 0)))
        self._scale = np.tile(MAP_SIDE / size, 2)
        self._places = (centres * self._scale[:2]).astype(int).clip(0, MAP_SIDE - 1) @ (1, MAP_SIDE)
        self._inside = detector.look.inside.flatten(1).numpy(force=True) > 0
        self._was_covered = np.zeros_like(self._inside)

    def update(self, look: Tensor, boxes: np.ndarray, scores: np.ndarray, elapsed: float) -> bool:
        """Take in a whole frame's `look`, outside the `boxes` (N, 4), `elapsed` seconds after the last.

        Returns whether the light had changed so much that the frame is worth a second look.
        """
        covered = self._covered(boxes)
        # Whoever was there last time is spared too, since a change of light can hide them for a moment.
        free = self._inside & ~covered & ~self._was_covered
        colours, known = _colours(look).copy(), _colours(self.look).copy()
        changed, restless = (
            np.abs(colours - other).sum(0) > 3 * CHANGED for other in (known, self._previous)
        )
        self._previous = colours
        relit = np.count_nonzero(changed & free) > RELIT_SHARE * np.count_nonzero(free)
        if relit:
            # Patches of new light look a little like people, and if they were spared would stay for ever.
            covered = self._covered(boxes[scores >= DEFAULT_MIN_SCORE])
            free = self._inside & ~covered & ~self._was_covered
        self._was_covered = covered
        memories = np.where(restless, np.float32(RESTLESS_MEMORY), np.float32(STEADY_MEMORY))
        rates = free * (np.float32(1) if relit else 1 - np.exp(-min(elapsed, LONGEST_STEP) / memories))
        self.look.lerp_(look, torch.from_numpy(rates).to(look.device))

        # What lies behind people cannot be seen, but its light changes as its surroundings' does.
        now, before = (
            cv2.blur(cv2.merge([*each * free]), NEIGHBOURHOOD) + 1e-3 for each in (_colours(self.look), known)
        )
        gains = np.where(free, np.float32(1), (now / before).transpose(2, 0, 1))
        self.look[-TONES:].unflatten(0, (3, -1)).mul_(torch.from_numpy(gains[:, None]).to(look.device))
        return bool(relit)

    def _covered(self, boxes: np.ndarray) -> np.ndarray:
        painted = np.zeros((MAP_SIDE, MAP_SIDE), bool)
        margins = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * (-0.2, -0.08, 0.2, 0.08)
        for left, top, right, bottom in ((boxes + margins) * self._scale).clip(0).astype(int).tolist():
            painted[top : bottom + 1, left : right + 1] = True
        return painted.take(self._places)


def _colours(look: Tensor) -> np.ndarray:
    """(3, rows, columns): one quarter of each cell stands for it."""
    return look[-TONES :: TONES // 3].numpy(force=True)
