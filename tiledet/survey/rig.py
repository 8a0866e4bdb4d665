"""The few numbers that make up a fitted camera, and which values real lenses and mountings take."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from tiledet.scene.calibration import HIGHEST, LOWEST
from tiledet.scene.camera import Camera
from tiledet.survey.cues import lens_of, robust

# Television's pixels are not square, and files often fail to say so. The width of one over its height:
PIXEL_ASPECTS = {(width, height): 12 / 11 for width in (352, 704, 720) for height in (288, 576)}
PIXEL_ASPECTS |= {(width, height): 10 / 11 for width in (352, 704, 720) for height in (240, 480)}
FISHEYE_RARITY = 2.0  # the log of the odds against one
# A camera that looks down on people is mounted over their heads. At these tilts it is seldom under these
# metres, and then by about this share.
MOUNTED_TILTS, MOUNTED_HEIGHTS, MOUNTED_SPREAD = np.radians([0, 25]), (0.8, 2.3), 0.08


class Guess(NamedTuple):
    """Angles are in radians. The defaults are the most usual values.

    Attributes:
        tilt, bank: the camera's turns about the floor's X and then Y. Overhead, roll would be moot.
        yaw: that of the walls.
        log_half_width, bulge: as in `lens_of`.
        shift_x, shift_y: of the principal point from the middle, in widths of the picture.
        log_aspect: of a pixel, beyond what the picture's size suggests.
    """

    tilt: float = 0.35
    bank: float = 0.0
    log_height: float = np.log(2.8)
    yaw: float = 0.0
    log_half_width: float = np.log(0.6)
    bulge: float = 0.3
    shift_x: float = 0.0
    shift_y: float = 0.0
    log_aspect: float = 0.0


POSE = 4  # So many of a guess's numbers do not concern the lens.
# How much real cameras depart from the usual one. Walls have any yaw.
SPREADS = Guess(0.6, 0.06, 0.65, 100, 0.6, 0.35, 0.025, 0.025, 0.01)
HEAVY_TAILED = np.isin(Guess._fields, ["bank", "shift_x", "shift_y", "log_aspect"])
LOWER = Guess(-0.8, -1.3, np.log(LOWEST), -np.inf, -3.5, 0, -0.4, -0.4, -0.4)
UPPER = Guess(2.2, 1.3, np.log(HIGHEST), np.inf, 0.8, 1.2, 0.4, 0.4, 0.4)


@dataclass(frozen=True, kw_only=True)
class Rig:
    """What is settled before a fit.

    Attributes:
        size: the picture's (width, height).
        content: (4,) xyxy, the part of it that is not black bars.
        lens: if it is known.
        fisheye: whether an unknown lens is an equidistant fisheye.
        quarter_turns: clockwise, by which the camera is mounted on its side or upside down.
    """

    size: tuple[int, int]
    content: np.ndarray
    lens: Camera | None = None
    fisheye: bool = False
    quarter_turns: int = 0

    @property
    def unknowns(self) -> int:
        """So many of a guess's first numbers are to be fitted."""
        return POSE if self.lens else len(Guess._fields)

    def camera(self, guess: Guess) -> Camera:
        """It is over the origin, and its picture's far side is towards +Y."""
        turns = np.diag([-np.pi / 2 - guess.tilt, guess.bank, self.quarter_turns * np.pi / 2])
        tilting, banking, rolling = (cv2.Rodrigues(turn)[0] for turn in turns)
        rotation = (banking @ tilting @ rolling).T
        translation = -rotation[:, 2] * np.exp(guess.log_height)
        return replace(self.lens or self._lens(guess), rotation=rotation, translation=translation)

    def rarity(self, guess: Guess) -> np.ndarray:
        """Residuals whose squares sum to twice the log of the odds against such a camera."""
        usual = Guess(log_half_width=np.log(1.35)) if self.fisheye else Guess()
        spreads = SPREADS._replace(log_aspect=0.04) if self.size in PIXEL_ASPECTS else SPREADS
        errors = (np.subtract(guess, usual) / spreads)[: self.unknowns]
        # Some cameras hang crooked, and some pictures are cropped or squeezed, so those tails are heavy.
        errors = np.where(HEAVY_TAILED[: self.unknowns], robust(errors, 1), errors)
        lowest = np.interp(guess.tilt, MOUNTED_TILTS, MOUNTED_HEIGHTS)
        too_low = np.maximum(np.log(lowest) - guess.log_height, 0)
        fisheye = np.sqrt(2 * FISHEYE_RARITY * self.fisheye)
        return np.append(errors, [robust(too_low / MOUNTED_SPREAD, 1), fisheye])

    def _lens(self, guess: Guess) -> Camera:
        width = self.content[2] - self.content[0]
        focal = width / 2 / np.exp(guess.log_half_width)
        aspect = PIXEL_ASPECTS.get(self.size, 1) * np.exp(guess.log_aspect)
        x, y = (self.content[:2] + self.content[2:] - 1) / 2 + width * np.array(
            [guess.shift_x, guess.shift_y]
        )
        matrix = np.array([[focal, 0, x], [0, focal * aspect, y], [0, 0, 1]])
        if self.fisheye:
            return Camera(size=self.size, matrix=matrix, fisheye=True)
        return replace(lens_of(self.size, guess.log_half_width, guess.bulge), matrix=matrix)
