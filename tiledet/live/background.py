"""The empty view as it is now, kept in the form in which the detector compares frames with it."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from tiledet.tiles.detector import TileDetector
from tiledet.tiles.features import TONES

# Seconds in which a cell follows the frames: one that holds still, and one that keeps changing.
STEADY_MEMORY, RESTLESS_MEMORY = 8.0, 40.0
CHANGED = 0.035  # in tone, which runs from 0.17 to 1
MAP_SIDE = 256  # of the picture in which boxes are painted
NEIGHBOURHOOD = (41, 21)  # cells, across and down: a few people wide


class Background:
    """Learns from every cell that has nobody in it, so that whoever is detected is never absorbed."""

    def __init__(self, detector: TileDetector) -> None:
        self.look = detector.background.clone()
        self._previous = self.look[-TONES:].clone()
        cell, size = detector.look.hog.cell, detector.limits[:2].numpy(force=True)
        centres = (
            detector.layout["grid"][cell // 2 :: cell, cell // 2 :: cell].nan_to_num(0).numpy(force=True)
        )
        centres = np.pad(centres, ((0, 0), (0, self.look.shape[2] - centres.shape[1]), (0, 0)))
        self._scale = np.tile(MAP_SIDE / size, 2)
        self._places = (centres * self._scale[:2]).astype(int).clip(0, MAP_SIDE - 1) @ (1, MAP_SIDE)
        self._inside = detector.look.inside.flatten(1).numpy(force=True) > 0

    def update(self, look: Tensor, boxes: np.ndarray, elapsed: float) -> bool:
        """Take in a whole frame's `look`, outside the `boxes` (N, 4), `elapsed` seconds after the last.

        Returns whether the light had changed so much that the frame is worth a second look.
        """
        free = self._inside & ~self._covered(boxes)
        tones, known = look[-TONES:], self.look[-TONES:]
        changed, restless = (
            (tones - other).abs().mean(0).numpy(force=True) > CHANGED for other in (known, self._previous)
        )
        self._previous = tones.clone()
        relit = bool(changed[free].sum() > 0.4 * free.sum())
        steady_rate, restless_rate = (
            1 - math.exp(-elapsed / memory) for memory in (STEADY_MEMORY, RESTLESS_MEMORY)
        )
        rates = (
            free * np.float32(1)
            if relit
            else free * np.where(restless, *np.float32([restless_rate, steady_rate]))
        )

        before = self._colour_around(free)
        self.look.lerp_(look, torch.from_numpy(rates).to(look.device))
        # What lies behind people cannot be seen, but its light changes as its surroundings' does.
        gain = np.where(free, 1, self._colour_around(free) / before).repeat(TONES // 3, axis=0)
        known *= torch.from_numpy(gain).to(look.device)
        return relit

    def _covered(self, boxes: np.ndarray) -> np.ndarray:
        painted = np.zeros((MAP_SIDE, MAP_SIDE), bool)
        margins = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * (-0.2, -0.08, 0.2, 0.08)
        for left, top, right, bottom in ((boxes + margins) * self._scale).clip(0).astype(int).tolist():
            painted[top : bottom + 1, left : right + 1] = True
        return painted.take(self._places)

    def _colour_around(self, free: np.ndarray) -> np.ndarray:
        colours = self.look[-TONES :: TONES // 3].numpy(force=True)
        return np.stack([cv2.blur(colour * free, NEIGHBOURHOOD) for colour in colours]) + np.float32(1e-3)
