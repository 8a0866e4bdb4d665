"""A camera's picture with a depth for each pixel, into which renders are pasted."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from tiledet.scene.camera import Camera
from tiledet.synth.meshes import turn_about_z
from tiledet.synth.shading import Light, shade
from tiledet.synth.sprites import AIM, PIXELS_PER_METRE, Sprite, View

MIN_BOX_WIDTH = 0.6  # metres, about the torso: a box that hugged a walker would pulse with each step


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A figure as the camera sees it, before anything hides it.

    Attributes:
        region: its rows and columns in the picture.
        colours: (h, w, 4) as `shade` gives them.
        depth: (h, w) metres from the camera.
        box: (4,) xyxy around the body, not clipped.
        distance: metres from the camera to the figure's middle.
    """

    region: tuple[slice, slice]
    colours: np.ndarray
    depth: np.ndarray
    box: np.ndarray
    distance: float


class Projector:
    """Carries sprites into one camera's picture."""

    def __init__(self, camera: Camera) -> None:
        self.camera, self.centre = camera, camera.centre
        pixels = np.stack(np.meshgrid(*map(np.arange, camera.size)), axis=-1)
        self.rays = np.nan_to_num(camera.rays(pixels)).astype(np.float32)

    def view(self, position: np.ndarray) -> View:
        """The view whose renders suit a figure at the floor point `position` (2,)."""
        return View.nearest(np.hypot(*(position - self.centre[:2])), self.centre[2] - AIM[2])

    def patch(
        self,
        sprite: Sprite,
        place: np.ndarray,
        palette: np.ndarray,
        light: Light,
        rng: np.random.Generator,
        *,
        mirrored: bool = False,
        scale: float = 1,
        girth: float = 1,
    ) -> Patch | None:
        """The sprite with its origin at `place` (3,), `girth` times as wide; None if out of view."""
        sight = place + scale * AIM - self.centre
        distance = float(np.linalg.norm(sight))
        to_world = turn_about_z(np.arctan2(sight[1], sight[0])) * (1, -1 if mirrored else 1, 1)
        forward, right = sight / distance, -to_world[:, 1]
        down = np.array([0, 0, -1]) * np.hypot(*forward[:2]) + to_world[:, 0] * forward[2]
        focal = PIXELS_PER_METRE * distance / scale
        x, y = sprite.view.camera.matrix[:2, 2] - sprite.layers.corner
        to_sprite = np.stack([focal / girth * right + x * forward, focal * down + y * forward, forward])

        outline = np.ones((2, sprite.outline.shape[1] + 2, 3))
        outline[:, 2:, :2] = sprite.outline
        least_width = MIN_BOX_WIDTH * PIXELS_PER_METRE / girth
        outline[:, :2, :2] = (x, y) + np.array([(-0.5, 0), (0.5, 0)]) * least_width
        rays = outline @ np.linalg.inv(to_sprite).T
        body, whole = self.camera.project(self.centre + rays) + 0.5
        low, high = np.fmin.reduce(whole), np.fmax.reduce(whole)
        if np.isnan(body).all():
            return None
        left, top = np.maximum(low - 2, 0).astype(int)
        right_edge, bottom = np.clip(high + 3, 0, self.camera.size).astype(int)
        if left >= right_edge or top >= bottom:
            return None

        colours = shade(sprite.layers, palette, replace(light, direction=light.direction @ to_world), rng)
        shrinkage = max(colours.shape[:2]) / (high - low).max()
        colours = cv2.GaussianBlur(colours, (5, 5), max(0.5, shrinkage * rng.uniform(0.3, 0.55)))
        region = np.s_[top:bottom, left:right_edge]
        u, v, w = cv2.split(cv2.transform(self.rays[region], to_sprite))
        u, v = np.where(w > 0, u / w.clip(1e-3), np.float32(-9)), v / w.clip(1e-3)
        relief = (sprite.layers.depth.astype(np.float32) - sprite.view.distance) * scale
        return Patch(
            region=region,
            colours=cv2.remap(colours, u, v, cv2.INTER_LINEAR),
            depth=distance + cv2.remap(relief, u, v, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE),
            box=np.concatenate([np.fmin.reduce(body), np.fmax.reduce(body)]),
            distance=distance,
        )


@dataclass
class Canvas:
    """`image` (H, W, 3) uint8, `depth` (H, W) metres, and `owners` (H, W): who shows there, 0 for none."""

    image: np.ndarray
    depth: np.ndarray
    owners: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.image, self.depth = self.image.copy(), self.depth.copy()
        self.owners = np.zeros(self.depth.shape, np.uint8)

    def paste(self, patch: Patch, owner: int = 0) -> None:
        """Soft edges blend with what is there already, so paste the far things first."""
        depth = self.depth[patch.region]
        cover = patch.colours[..., 3]
        alpha = cover * (patch.depth < depth)
        colours = cv2.divide(patch.colours, cv2.merge([cover + 1e-6] * 4), dtype=cv2.CV_32F)
        colours = cv2.cvtColor(cv2.convertScaleAbs(colours), cv2.COLOR_RGBA2RGB)
        self.image[patch.region] = cv2.blendLinear(colours, self.image[patch.region], alpha, 1 - alpha)
        solid = alpha > 0.5
        np.copyto(depth, patch.depth, where=solid)
        self.owners[patch.region][solid] = owner

    def reflect(self, patch: Patch, gloss: float) -> None:
        """Mirror a figure below its feet, as a wet or polished floor does, at an opacity of `gloss`."""
        rows, columns = patch.region
        below = self.image[max(rows.stop - 4, 0) :, columns][: len(patch.colours)]
        mirrored = cv2.blur(patch.colours[::-1], (3, 5))[: len(below)] * gloss
        below[:] = (below * (1 - mirrored[..., 3:]) + mirrored[..., :3]).clip(0, 255)

    def visible_share(self, patch: Patch, owner: int) -> float:
        return np.count_nonzero(self.owners[patch.region] == owner) / max(
            (patch.colours[..., 3] > 0.5).sum(), 1
        )
