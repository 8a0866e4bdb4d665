"""Where a frame still shows the empty view."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np


@dataclass(frozen=True)
class LikenessSettings:
    """A patch's likeness is the correlation of its gradients with the empty view's."""

    patch: int = 8  # pixels a side, in a picture of about 160 x 120
    alike: float = 0.5
    unlike: float = 0.2
    faintest: float = 0.3  # grey levels a pixel: a weaker gradient is lost in any codec


LIKENESS = LikenessSettings()
FOREIGN_SHARE = 0.15  # of the patches, at the least, in a picture of another view


class Patches(NamedTuple):
    """Three (rows, columns) masks over the picture.

    Attributes:
        seen: shows what the empty view does.
        lost: does not, although it would show in this light and noise.
        foreign: shows something else, with detail both across and down.
    """

    seen: np.ndarray
    lost: np.ndarray
    foreign: np.ndarray

    @property
    def show_another_view(self) -> bool:
        """Else it is the same view, or else the picture is too dark or too blank to tell."""
        return bool(self.foreign.mean() > max(FOREIGN_SHARE, 2 * self.seen.mean()))


class Likeness:
    """Compares grey pictures with the `empty` one of the same size."""

    def __init__(self, empty: np.ndarray, settings: LikenessSettings = LIKENESS) -> None:
        self._settings = settings
        self._grid = tuple(max(round(side / 2 / settings.patch), 1) for side in empty.shape[::-1])
        self._gradients = _gradients(_halved(empty))
        self._energy = self._means(self._gradients**2).sum(0)

    def __call__(self, grey: np.ndarray) -> Patches:
        settings, half = self._settings, _halved(grey)
        floor = settings.faintest**2
        gradients = _gradients(half)
        energies = self._means(gradients**2)
        energy, common = energies.sum(0), self._means(gradients * self._gradients).sum(0)
        likeness = common / np.sqrt(energy * self._energy + floor**2 / 100)
        seen, unlike = likeness > settings.alike, likeness < settings.unlike
        # Noise averages out as the picture shrinks, and true detail gets steeper.
        is_detail = self._means(_gradients(_halved(_halved(half))) ** 2).sum(0) > energy / 2
        foreign = unlike & is_detail & (energies.min(0) > floor / 2)
        if not seen.any():
            return Patches(seen, self._energy > floor, foreign)
        # The patches that are seen tell how much of the view's contrast is left, and what is added to it.
        gains = common[seen] / self._energy[seen]
        gain, noise = np.quantile(gains, 0.25), np.quantile(energy[seen] - gains * common[seen], 0.25)
        return Patches(seen, unlike & (gain**2 * self._energy > noise + floor / 10), foreign)

    def _means(self, planes: np.ndarray) -> np.ndarray:
        return np.stack([cv2.resize(plane, self._grid, interpolation=cv2.INTER_AREA) for plane in planes])


def _halved(grey: np.ndarray) -> np.ndarray:
    return cv2.resize(grey, tuple(max(side // 2, 1) for side in grey.shape[::-1]))


def _gradients(grey: np.ndarray) -> np.ndarray:
    """(2, H, W) grey levels a pixel, across and down."""
    return np.stack([cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))])
