"""A scene's tiles and training samples as pictures, before any training."""

from pathlib import Path
from typing import Any

import numpy as np

from tiledet.draw.training import draw_shot, draw_tiles, page, resampled
from tiledet.formats.frames import write_image
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.training.targets import NEGATIVE, POSITIVE, Labeller

FRAMES = 4
WINDOWS = 20  # of each kind, from each frame


def write_preview(scene: Scene, settings: dict[str, Any], folder: Path) -> None:
    """`settings` are conf/train.yaml's."""
    recipe, rng = settings["recipe"], np.random.default_rng(settings["seed"])
    tiling = tile_floor(scene, **recipe["tiling"])
    write_image(folder / "tiles.png", draw_tiles(scene, tiling))
    write_image(folder / "strip.png", page([resampled(scene.background, scene, tiling)]))

    composer = Composer(scene, tiling.tiles, **recipe["people"] | {"renders": 0})
    labeller, (width, height) = Labeller(scene, tiling.tiles), tiling.window
    windows: dict[int, list[np.ndarray]] = {POSITIVE: [], NEGATIVE: []}
    for number in range(1, FRAMES + 1):
        (shot,) = composer.episode(rng, 1).shots
        write_image(folder / f"frame-{number}.png", draw_shot(shot))
        strip, labels = resampled(shot.image, scene, tiling), labeller(shot).labels
        for label, found in windows.items():
            corners = rng.permutation(tiling.tiles.corners[labels == label])[:WINDOWS]
            found += [strip[y : y + height, x : x + width] for x, y in corners]
    for name, label in {"positives": POSITIVE, "negatives": NEGATIVE}.items():
        if windows[label]:
            write_image(folder / f"{name}.png", page(windows[label], zoom=2))
