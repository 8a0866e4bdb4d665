"""Cut-outs of virtual figures, which serve every tile that the camera sees from the same angle.

Putting a figure into a picture takes ten times as long as its HOG. But a figure looks the same from every
side of the camera's foot, so it is drawn once, by a small camera that is aimed at it, and each tile's window
then samples that cut-out along its own rays.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from tiledet.scene.camera import Camera
from tiledet.synth.canvas import Canvas, Patch, Projector
from tiledet.synth.cast import Cast
from tiledet.synth.composer import Composer
from tiledet.synth.crowd import Person
from tiledet.synth.furnishing import FAR
from tiledet.synth.shot import cast_shadows, shoot
from tiledet.synth.sprites import AIM

SIZE = (2.0, 2.8)  # metres across and down, at the stage's middle
DEPTH_STEP = 0.02  # metres


class Stage:
    """The floor about `middle` (2,), as the composer's camera sees it, at `resolution` pixels a metre.

    A cut-out is (height, width, 4) uint8: the light that the figure adds, how much of its backdrop's it lets
    through, its depth in `DEPTH_STEP`s about 128, and a spare, since OpenCV resamples four channels fastest.
    """

    def __init__(self, composer: Composer, middle: np.ndarray, resolution: float) -> None:
        self.composer, self.middle = composer, middle
        self._axes, self._distance = self._sight(middle)
        east, north, up = self._axes[2]
        width, height = (round(side * resolution) for side in SIZE)
        self.camera = Camera.mounted(
            size=(width, height),
            position=composer.camera.centre,
            heading_deg=np.degrees(np.arctan2(north, east)),
            tilt_deg=-np.degrees(np.arcsin(up)),
            fov_deg=np.degrees(2 * np.arctan(SIZE[0] / 2 / self._distance)),
        )
        self._projector = Projector(self.camera)

    def cast(self, rng: np.random.Generator) -> Cast:
        """Figures under a light of their own."""
        return replace(self.composer.cast(rng, unseen=False), projector=self._projector)

    def brought(self, person: Person, position: np.ndarray) -> Person:
        """The person at `position` on the stage, turned to the camera as they were."""
        before, after = (each - self.camera.centre[:2] for each in (person.position, self.middle))
        turn = np.arctan2(*after[::-1]) - np.arctan2(*before[::-1])
        return replace(person, position=position, heading=person.heading + turn)

    def cut_out(self, cast: Cast, people: list[Person], things: list[Patch]) -> np.ndarray:
        """The `people` with their chairs and shadows, and the `things`."""
        things = things + [patch for person in people for patch in cast.chair(person)]
        placed = [(person, cast.person(person)) for person in people]
        far = np.full(self.camera.size[::-1], FAR, np.float32)
        black, white = (Canvas(np.full((*far.shape, 3), level, np.uint8), far) for level in (0, 255))
        if people:
            cast_shadows(white, self.camera, people, cast.light, cast.rng)
        added, lit = (shoot(canvas, things, placed).image[..., 1] for canvas in (black, white))
        # Eroded, so that the soft edge has the figure's depth too.
        depth = _quantised(cv2.erode(black.depth, np.ones((3, 3), np.uint8)) - self._distance)
        return cv2.merge([added, cv2.subtract(lit, added), depth, depth])

    def superimposed(
        self,
        cut_outs: Sequence[np.ndarray],
        backdrops: np.ndarray,
        position: np.ndarray,
        pixels: np.ndarray,
        depth: np.ndarray,
    ) -> np.ndarray:
        """(N, H, W) uint8 windows: each of the `backdrops` with its cut-out standing at `position` (2,).

        The window shows `pixels` (H, W, 2) of the composer's picture, whose furniture lies at `depth`.
        """
        axes, distance = self._sight(position)
        columns, rows = np.rint(pixels).astype(int).transpose(2, 0, 1)
        turned = (
            self.composer.camera.rays(pixels) @ axes.T * (distance, distance, self._distance) @ self._axes
        )
        layers = resampled(cut_outs, self.camera.project(self.camera.centre + turned))
        added, passed, behind, _ = cv2.split(layers.reshape(-1, *layers.shape[2:]))
        flat = backdrops.reshape(added.shape)
        lit = cv2.add(added, cv2.multiply(flat, passed, scale=1 / 255))
        shows = behind.reshape(backdrops.shape) <= _quantised(depth[rows, columns] - distance)
        return cv2.copyTo(lit, shows.reshape(added.shape).view(np.uint8), flat.copy()).reshape(shows.shape)

    def _sight(self, position: np.ndarray) -> tuple[np.ndarray, float]:
        """The axes (3, 3) of a level camera that is aimed at a figure, and how far away that is."""
        sight = np.append(position, 0) + AIM - self.composer.camera.centre
        distance, azimuth = float(np.linalg.norm(sight)), np.arctan2(sight[1], sight[0])
        forward, right = sight / distance, np.array([np.sin(azimuth), -np.cos(azimuth), 0])
        return np.stack([right, np.cross(forward, right), forward]), distance


def resampled(pictures: Sequence[np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """(N, H, W, ...) what each picture holds at `pixels` (H, W, 2), or at its nearest edge."""
    x, y = cv2.split(np.nan_to_num(pixels).astype(np.float32))
    whole, fractions = cv2.convertMaps(x, y, cv2.CV_16SC2)
    windows = np.empty((len(pictures), *pixels.shape[:2], *pictures[0].shape[2:]), pictures[0].dtype)
    for picture, window in zip(pictures, windows, strict=True):
        cv2.remap(picture, whole, fractions, cv2.INTER_LINEAR, window, cv2.BORDER_REPLICATE)
    return windows


def _quantised(relief: np.ndarray) -> np.ndarray:
    return (relief / DEPTH_STEP + 128).clip(0, 255).astype(np.uint8)
