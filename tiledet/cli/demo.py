"""`tiledet demo`: the whole product on a built-in scene, with no download."""

import logging
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

import tiledet
from tiledet.cli.settings import load_settings
from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.draw.annotate import annotate
from tiledet.draw.curves import plot_curves
from tiledet.errors import InputError
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import video_writer, write_image
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.film import clip
from tiledet.synth.play import Role, play
from tiledet.synth.restaurant import write_restaurant
from tiledet.training.preview import write_preview
from tiledet.training.tiles import train

log = logging.getLogger(__name__)

FPS = 8
# A shorter training than the default, so that the first run, which builds the bodies too, is brief.
BRIEF = [
    "recipe.people.renders=360",
    "recipe.frames.people=12000",
    "recipe.fit.epochs=3",
    "recipe.effort_with_seats=1",
]
MARK = "made-by-tiledet-demo"

SIDE_CAMERA = "camera: { position: [9.7, 0.3, 3.8], heading_deg: 135, tilt_deg: 36, fov_deg: 80 }"
SITE = """\
name: The Demo Restaurant
cameras:
  - {id: front, model: restaurant.tiledet, source: front.mp4, scene: scene.yaml, floor: dining room}
  - {id: side, model: side/restaurant.tiledet, source: side.mp4, floor: dining room}
floors:
  dining room: {capacity: 40}
"""
ROUND, ROUND_FPS = 24.0, 5  # s of the site's looping clips, and their rate
DINERS = ["T1a", "T1d", "T3b", "T4a", "T4d", "T5c", "T6d", "B2L.1", "B2R.1", "B3R.2"]
ROLES: list[Role] = [
    *([(0, seat), (ROUND, seat)] for seat in DINERS),
    [(0, (9.8, 4.8)), (4, (5.6, 4.7)), (4.6, "T5b"), (16, "T5b"), (16.6, (5.6, 4.6)), (20.6, (9.8, 4.4))],
    [(9, (9.8, 4.6)), (12, (6.7, 4.3)), (13, "T2d"), (28, "T2d"), (29, (6.7, 4.2)), (32, (9.8, 4.3))],
    [(0, (3.5, 1.9)), (7, (3.5, 7.8)), (12, (7.5, 7.8)), (17, (3.5, 7.8)), (ROUND, (3.5, 1.9))],
]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings, as for `train`")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("demo"), metavar="DIR", help="default: demo"
    )
    parser.add_argument("--frames", type=int, default=48, help="in the clip (default: %(default)s)")


def run(args: Namespace) -> None:
    folder: Path = args.output
    settings = load_settings("train", [*BRIEF, *args.overrides])
    if folder.exists() and any(folder.iterdir()) and not (folder / MARK).exists():
        raise InputError(f"{folder}: holds files that the demo did not make; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()

    scene = write_restaurant(folder)
    train(scene, settings, folder / "restaurant.tiledet")
    write_preview(scene, settings, folder / "preview")

    log.info("Filming new people, and detecting them")
    composer = _composer(scene, settings)
    # Compiling would take longer than this clip does without.
    stream = tiledet.load(folder / "restaurant.tiledet", min_score=0.02, compiled=False).stream()
    found, truth = [], []
    with video_writer(folder / "detections.mp4", FPS) as append:
        for index, shot in enumerate(
            clip(scene, composer, max(args.frames, 1), FPS, np.random.default_rng(1))
        ):
            found.append(people := stream(shot.image, index / FPS))
            truth.append(shot.truth())
            append(picture := annotate(shot.image, people[people.scores >= DEFAULT_MIN_SCORE], scene))
    write_image(folder / "detections.png", picture)
    score = score_boxes(found, truth, composer.camera.size)
    plot_curves(folder / "precision-recall.png", {"tiledet": score.curve}, "The synthetic restaurant")

    log.info("Adding a second camera, and filming the same guests from both")
    side = write_restaurant(folder / "side", SIDE_CAMERA)
    train(side, settings, folder / "side" / "restaurant.tiledet")
    for name, camera in {"front": composer, "side": _composer(side, settings)}.items():
        with video_writer(folder / f"{name}.mp4", ROUND_FPS) as append:
            for shot in play(camera, ROLES, ROUND, ROUND_FPS):
                append(shot.image)
    with atomic_path(folder / "site.yaml") as scratch:
        scratch.write_text(SITE)

    counts = score.curve.at()
    print(
        f"AP {score.curve.ap:.3f}: {counts.hits} found, {counts.misses} missed, {counts.false_alarms} false."
    )
    print(f"Posture right {score.posture_accuracy():.0%}, median floor error {score.floor_error():.2f} m.")
    print("The clip is synthetic, so these figures say little about real footage.")
    print(f"See {folder / 'detections.mp4'} and the pictures beside it.")
    print("To serve the restaurant from two synthetic cameras, with a live page:")
    print(f"tiledet serve {shlex.quote(str(folder / 'site.yaml'))}")


def _composer(scene: Scene, settings: dict[str, Any]) -> Composer:
    recipe = settings["recipe"]
    return Composer(scene, tile_floor(scene, **recipe["tiling"]).tiles, **recipe["people"], full_size=True)
