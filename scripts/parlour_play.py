"""A looping clip of the tests' parlour in which it is known when things happen, for the service's checks."""

import json
from pathlib import Path

import numpy as np

from tiledet.cli.settings import load_settings
from tiledet.deploy.model_file import read_model
from tiledet.formats.frames import video_writer, write_image
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.play import play

SECONDS, FPS = 16, 5
STREET, HALL = (0.4, 0.6), (2.4, 0.6)
GUEST = [
    (0, STREET),
    (1, STREET),
    (3, HALL),
    (4.4, "left"),
    (10, "left"),
    (11.4, HALL),
    (13.4, STREET),
    (16, STREET),
]
DOOR = {"id": "door", "start": [1.4, 0], "end": [1.4, 1.5], "left": "out", "right": "in"}
CHANGES = {round(time * FPS): what for time, what in {2: "in", 4.4: "sits", 10: "rises", 12.4: "out"}.items()}
BITS, BLOCK = 7, 4  # the frame's number, in squares of so many pixels in its top left corner


def write_play(model: Path, folder: Path) -> Path:
    """Write the clip, and a scene with the door's line. Returns the clip."""
    scene, recipe = read_model(model)[1], load_settings("train", ["recipe.people.renders=0"])["recipe"]
    write_image(folder / "empty.png", scene.background)
    described = {"camera": scene.camera.to_dict(), "background": "empty.png", "lines": [DOOR]}
    (folder / "scene.yaml").write_text(json.dumps(described))
    composer = Composer(
        scene, tile_floor(scene, **recipe["tiling"]).tiles, **recipe["people"], full_size=True
    )
    with video_writer(folder / "play.mp4", FPS) as append:
        for number, shot in enumerate(play(composer, [GUEST], SECONDS, FPS)):
            shot.image[:BLOCK, : BITS * BLOCK] = 255 * (number >> np.arange(BITS) & 1).repeat(BLOCK)[:, None]
            append(shot.image)
    return folder / "play.mp4"


def frame_number(grey: np.ndarray) -> int:
    return int((grey[BLOCK // 2, BLOCK // 2 :: BLOCK][:BITS] > 127) @ 2 ** np.arange(BITS))
