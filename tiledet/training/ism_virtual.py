"""Virtual humans as the ISM's examples: upright, from about eye level, half of them side on."""

from collections.abc import Iterator

import cv2
import numpy as np

from tiledet.scene.camera import Camera
from tiledet.synth.cache import Arrays, cached
from tiledet.synth.figures import person
from tiledet.synth.raster import Layers, render
from tiledet.synth.shading import Light, outfit, shade
from tiledet.training.ism_clutter import clutter, photographed
from tiledet.training.ism_examples import Example

PIXELS_PER_METRE = 85
SIDE = 300
_SOURCES = (
    *(f"synth/{name}.py" for name in ("bodies", "poses", "clothes", "meshes", "figures", "raster")),
    "training/ism_virtual.py",
)


def virtual_examples(count: int, rng: np.random.Generator) -> Iterator[Example]:
    stored = cached(f"ism-{count}", lambda: _render_all(count), made_by=_SOURCES)
    for index in range(count):
        parts, normals = stored[f"parts{index}"], stored[f"normals{index}"]
        layers = Layers(parts=parts, normals=normals, depth=np.zeros(parts.shape), corner=np.zeros(2))
        shaded = np.pad(shade(layers, outfit(rng), Light.random(rng), rng), ((32, 32), (32, 32), (0, 0)))
        figure = cv2.cvtColor(shaded, cv2.COLOR_RGBA2GRAY) / 255
        grey = photographed(figure + (1 - shaded[..., 3]) * clutter(rng, *figure.shape), rng)
        yield Example.cut((grey * 255).round().astype(np.uint8), shaded[..., 3] > 0.5)


def _render_all(count: int) -> Arrays:
    rng = np.random.default_rng(0)
    arrays: Arrays = {}
    for index in range(count):
        distance, height = rng.uniform((6, 1.2), (14, 2.6))
        camera = Camera.mounted(
            size=(SIDE, SIDE),
            position=(-distance, 0, height),
            heading_deg=0,
            tilt_deg=np.degrees(np.arctan2(height - 0.85, distance)),
            fov_deg=np.degrees(2 * np.arctan(SIDE / 2 / PIXELS_PER_METRE / distance)),
        )
        # Side views vary most with the gait, so they need the most examples.
        heading = rng.normal(np.pi / 2, 0.3) if index % 2 else rng.uniform(0, 2 * np.pi)
        layers = render(person(rng).placed(heading=heading), camera)
        arrays |= {f"parts{index}": layers.parts, f"normals{index}": layers.normals}
    return arrays
