"""`tiledet demo`: the whole product on a built-in scene, with no download."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import tiledet
from tiledet.cli.settings import load_settings
from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.draw.annotate import annotate
from tiledet.draw.curves import plot_curves
from tiledet.errors import InputError
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.frames import video_writer, write_image
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.film import clip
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
    recipe = settings["recipe"]
    composer = Composer(
        scene, tile_floor(scene, **recipe["tiling"]).tiles, **recipe["people"], full_size=True
    )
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

    counts = score.curve.at()
    print(
        f"AP {score.curve.ap:.3f}: {counts.hits} found, {counts.misses} missed, {counts.false_alarms} false."
    )
    print(f"Posture right {score.posture_accuracy():.0%}, median floor error {score.floor_error():.2f} m.")
    print("The clip is synthetic, so these figures say little about real footage.")
    print(f"See {folder / 'detections.mp4'} and the pictures beside it.")
