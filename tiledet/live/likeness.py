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
    faintest: float = 0.2  # grey levels a pixel: a weaker gradient is lost in any codec
    foreign_share: float = 0.12  # of the patches, at the least, in a picture of another view


LIKENESS = LikenessSettings()


class Patches(NamedTuple):
    """Three (rows, columns) masks over the picture, and what they amount to.

    Attributes:
        seen: shows what the empty view does.
        lost: does not, although it would show in this light and noise.
        foreign: shows something else, with detail both across and down.
        show_another_view: else it is the same view, or the picture is too dark or too blank to tell.
    """

    seen: np.ndarray
    lost: np.ndarray
    foreign: np.ndarray
    show_another_view: bool


class Likeness:
    """Compares grey pictures with the `empty` one of the same size."""

    def __init__(self, empty: np.ndarray, settings: LikenessSettings = LIKENESS) -> None:
        self._settings = settings
        self._grid = tuple(max(round(side / 2 / settings.patch), 1) for side in empty.shape[::-1])
        self._gradients = _gradients(_halved(empty))
        self._energies = self._means(self._gradients**2)

    def __call__(self, grey: np.ndarray) -> Patches:
        settings, half = self._settings, _halved(grey)
        floor, gradients = settings.faintest**2, _gradients(half)
        energies, commons = self._means(gradients**2), self._means(gradients * self._gradients)
        energy, common, usual = energies.sum(0), commons.sum(0), self._energies.sum(0)
        likeness = common / np.sqrt(energy * usual + floor**2)
        seen, unlike = likeness > settings.alike, likeness < settings.unlike

        # Noise averages out as the picture shrinks, and true detail gets steeper.
        is_detail = self._means(_gradients(_halved(_halved(half))) ** 2).sum(0) > energy / 2
        foreign = unlike & is_detail & (energies.min(0) > floor)
        # A straight edge is still alike when the camera slides along it. A corner is not.
        corners = (commons > settings.alike * np.sqrt(energies * self._energies + floor**2)).all(0)
        is_another = bool(foreign.mean() > max(settings.foreign_share, 2 * corners.mean()))
        if not seen.any():
            return Patches(seen, usual > floor, foreign, is_another)

        # The patches that are seen tell how much of the view's contrast is left, and what is added to it.
        gains = common[seen] / usual[seen]
        gain, noise = np.quantile([gains, energy[seen] - gains * common[seen]], 0.25, axis=1)
        return Patches(seen, unlike & (gain**2 * usual > noise + floor / 4), foreign, is_another)

    def _means(self, planes: np.ndarray) -> np.ndarray:
        return np.stack([cv2.resize(plane, self._grid, interpolation=cv2.INTER_AREA) for plane in planes])


def _halved(grey: np.ndarray) -> np.ndarray:
    return cv2.resize(grey, tuple(max(side // 2, 1) for side in grey.shape[::-1]))


def _gradients(grey: np.ndarray) -> np.ndarray:
    """(2, H, W) grey levels a pixel, across and down."""
    return np.stack([cv2.Sobel(grey, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))])
