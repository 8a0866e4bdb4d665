"""The built-in restaurant: a scene whose empty view is rendered, so that the demo needs no download."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import write_image
from tiledet.scene.furniture import solids
from tiledet.scene.scene import Scene, load_scene
from tiledet.synth.furnishing import FAR, render_solid

SIZE = (960, 600)
COLOURS = {
    "table": (205, 172, 130),
    "chair": (62, 52, 48),
    "bench": (128, 48, 46),
    "obstacle": (206, 200, 186),
}
LAMP = np.array([0.35, -0.45, 0.82])
FLOOR_TILE = 0.5  # metres


def write_restaurant(folder: Path, camera: str | None = None, size: tuple[int, int] = SIZE) -> Scene:
    """Write scene.yaml and its empty view. `camera` is another camera, as a line of scene.yaml."""
    lines = files("tiledet.conf").joinpath("scenes/restaurant.yaml").read_text().splitlines(keepends=True)
    with atomic_path(folder / "scene.yaml") as scratch:
        scratch.write_text(
            "".join(f"{camera}\n" if camera and line.startswith("camera:") else line for line in lines)
        )
    write_image(
        folder / "empty.png", np.zeros((size[1], size[0], 3), np.uint8)
    )  # It gives the camera its size.
    write_image(folder / "empty.png", empty_view(load_scene(folder)))
    return load_scene(folder)


def empty_view(scene: Scene) -> np.ndarray:
    """The scene's furniture on a tiled floor, as RGB uint8."""
    camera, rng = scene.camera, np.random.default_rng(0)
    floor = np.nan_to_num(camera.to_floor(np.stack(np.meshgrid(*map(np.arange, camera.size)), axis=-1)))
    tile, within = np.divmod(floor / FLOOR_TILE, 1)
    tones = rng.uniform(0.85, 1.1, (16, 16))[tile[..., 0].astype(int) % 16, tile[..., 1].astype(int) % 16]
    grout = 1 - 0.25 * np.exp(-((within.min(axis=-1) / 0.05) ** 2))
    image, depth = (tones * grout)[..., None] * (142, 136, 126), np.full(tones.shape, FAR)
    for solid in solids(scene):
        layers = render_solid(solid.mesh, camera)
        nearer = (layers.parts > 0) & (layers.depth < depth[layers.region])
        light = 0.72 + 0.3 * layers.normals[nearer] @ LAMP / 127
        image[layers.region][nearer] = light[:, None] * COLOURS[solid.kind]
        depth[layers.region][nearer] = layers.depth[nearer]
    return (image + rng.normal(0, 1.5, (*tones.shape, 1))).clip(0, 255).astype(np.uint8)
