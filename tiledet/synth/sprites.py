"""Renders shared between tiles and scenes.

Turning the world about the vertical through the camera changes nothing but the heading, so a person's
look depends only on their elevation and distance. Both are rounded to a `View`, figures are rendered once
from each view, and a render reaches the real image by following each pixel's ray, whatever the lens.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cache, cached_property

import cv2
import numpy as np

from tiledet.scene.camera import Camera
from tiledet.synth.cache import Arrays, cached
from tiledet.synth.figures import FIGURES
from tiledet.synth.meshes import Mesh, Part
from tiledet.synth.raster import Layers, render

AIM = np.array([0, 0, 0.85])  # The point of a figure that its view is centred on.
PIXELS_PER_METRE = 60
ELEVATION_STEP_DEG = 10
DISTANCES = np.array([1.3, 1.7, 2.3, 3.3, 6, 20])  # Evenly spaced in perspective, that is in 1 / distance.
BATCH = 24
OUTLINE_POINTS = 16
_SOURCES = tuple(
    f"synth/{name}.py"
    for name in ("bodies", "poses", "clothes", "meshes", "things", "figures", "raster", "sprites")
)


@dataclass(frozen=True)
class View:
    """A camera `distance` metres from `AIM` on the side of -X, that looks down at it by `elevation_deg`."""

    elevation_deg: int
    distance: float

    @classmethod
    def nearest(cls, reach: float, drop: float) -> "View":
        """For an aim `reach` metres from the camera along the floor and `drop` metres below it."""
        steps = round(np.degrees(np.arctan2(drop, reach)) / ELEVATION_STEP_DEG)
        distance = DISTANCES[np.abs(1 / DISTANCES - 1 / max(np.hypot(reach, drop), 0.1)).argmin()]
        return cls(steps * ELEVATION_STEP_DEG, float(distance))

    @cached_property
    def camera(self) -> Camera:
        elevation = np.radians(self.elevation_deg)
        side = 6 * PIXELS_PER_METRE
        return Camera.mounted(
            size=(side, side),
            position=AIM + self.distance * np.array([-np.cos(elevation), 0, np.sin(elevation)]),
            heading_deg=0,
            tilt_deg=self.elevation_deg,
            fov_deg=np.degrees(2 * np.arctan(3 / self.distance)),
        )


@dataclass(frozen=True, kw_only=True)
class Sprite:
    """A figure from a view.

    `outline` (2, OUTLINE_POINTS, 2) holds pixels of the crop around the figure: without its bags, and whole.
    """

    layers: Layers
    outline: np.ndarray
    view: View


@cache
def sprites(kind: str, view: View, batch: int) -> list[Sprite]:
    """`BATCH` of `FIGURES[kind]`, whose headings go evenly round from facing away. Each batch has others."""
    name = f"{kind}_{view.elevation_deg}_{view.distance}_{batch}"
    stored = cached(name, lambda: _render_batch(kind, view, zlib.crc32(name.encode())), made_by=_SOURCES)
    ends = stored["shapes"].prod(axis=1).cumsum()
    return [
        Sprite(
            layers=Layers(
                parts=stored["parts"][end - height * width : end].reshape(height, width),
                normals=stored["normals"][end - height * width : end].reshape(height, width, 3),
                depth=stored["depth"][end - height * width : end].reshape(height, width),
                corner=corner,
            ),
            outline=outline,
            view=view,
        )
        for (height, width), end, corner, outline in zip(
            stored["shapes"], ends, stored["corners"], stored["outlines"], strict=True
        )
    ]


def render_sprite(mesh: Mesh, view: View) -> Sprite:
    layers = render(mesh, view.camera)
    return Sprite(
        layers=replace(layers, depth=_spread(layers.depth)),
        outline=np.array(_outlines(layers.parts)),
        view=view,
    )


def _render_batch(kind: str, view: View, seed: int) -> Arrays:
    rng = np.random.default_rng(seed)
    batch = [
        render_sprite(FIGURES[kind](rng).placed(heading=2 * np.pi * index / BATCH), view)
        for index in range(BATCH)
    ]
    return {
        "parts": np.concatenate([each.layers.parts.ravel() for each in batch]),
        "normals": np.concatenate([each.layers.normals.reshape(-1, 3) for each in batch]),
        "depth": np.concatenate([each.layers.depth.ravel() for each in batch]),
        "shapes": np.array([each.layers.parts.shape for each in batch]),
        "corners": np.array([each.layers.corner for each in batch]),
        "outlines": np.array([each.outline for each in batch]),
    }


def _spread(depth: np.ndarray) -> np.ndarray:
    """Depth carried past the silhouette, for the soft edge that resampling gives it."""
    return np.where(depth > 0, depth, cv2.dilate(depth, np.ones((7, 7), np.uint8))).astype(np.float16)


def _outlines(parts: np.ndarray) -> list[np.ndarray]:
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    whole, body = parts > 0, (parts > 0) & (parts != Part.BAG)
    masks = [mask if mask.any() else np.ones_like(mask) for mask in (body, whole)]
    pixels = [np.argwhere(mask)[:, ::-1] for mask in masks]
    return [each[(each @ directions).argmax(axis=0)] + 0.5 * directions.T for each in pixels]
