"""From a scene to a trained tile detector."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tiledet.deploy.compiled import compiled
from tiledet.deploy.model_file import save_model
from tiledet.detections import UNKNOWN
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiling, tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.crowd import seatedness
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.pretrained import start_from_pretrained
from tiledet.tiles.search import TileSearch
from tiledet.training import runs
from tiledet.training.calibration import centre_threshold, doubt_unwalked, quieten_nights, standardise
from tiledet.training.frames import Episodes, Frames
from tiledet.training.svm import train_svms
from tiledet.training.targets import Labeller
from tiledet.training.tile_module import GATHERING, TileModule

log = logging.getLogger(__name__)


def untrained(scene: Scene, tiling: Tiling, recipe: dict[str, Any]) -> TileDetector:
    layout = {
        name: torch.from_numpy(values) for name, values in {**vars(tiling.tiles), "grid": tiling.grid}.items()
    }
    layout = {
        name: values.float() if values.is_floating_point() else values.long()
        for name, values in layout.items()
    }
    detector = TileDetector(layout, size=scene.camera.size, window=tiling.window, **recipe["detector"])
    detector.adopt(torch.from_numpy(scene.background))
    return detector


def train(scene: Scene, settings: dict[str, Any], output: Path) -> None:
    """Train by `settings`, which are conf/train.yaml's, and save the model as `output`."""
    recipe = settings["recipe"]
    torch.manual_seed(settings["seed"])
    tiling = tile_floor(scene, **recipe["tiling"])
    log.info("Training %d tiles; logs go to %s", len(tiling.tiles), runs.run_folder(output))
    detector = untrained(scene, tiling, recipe)
    inputs = scene.background.tobytes() + tiling.grid.tobytes() + scene.room.model_dump_json().encode()
    if "samples" in recipe:
        train_svms(scene, tiling, detector, settings, output, inputs)
        return
    is_pretrained = recipe["pretrained"] and start_from_pretrained(detector)
    if recipe["pretrained"] and not is_pretrained:
        log.info("The pretrained weights do not fit this recipe's layer, so training starts from none.")
    labeller = Labeller(scene, tiling.tiles)
    episodes = Episodes(
        Composer(scene, tiling.tiles, **recipe["people"]), detector, labeller, settings["seed"]
    )
    TileSearch(detector, compiler=compiled)  # What the model will need is compiled while it trains.
    workers = runs.worker_count(settings["workers"])
    effort = recipe["effort_with_seats"] if (tiling.tiles.seats != UNKNOWN).any() else 1
    amounts = recipe["frames"] | {"people": round(effort * recipe["frames"]["people"])}
    fit = recipe["fit"] | {"steps": round(effort * recipe["fit"]["steps"])}
    fit["sitter_weight"] = 1 + (recipe["sitter_weight"] - 1) * seatedness(scene.room)
    frames = Frames(episodes, **amounts, steps=fit["steps"], workers=workers)
    module = TileModule(
        detector, episodes.episode(-1).shots[0], gathering=0 if is_pretrained else GATHERING, **fit
    )

    trainer = runs.fit(module, frames, runs.run_folder(output), settings, epochs=fit["epochs"], inputs=inputs)
    if trainer.is_global_zero:
        standardise(module.cpu().eval(), frames.stored)
        ap = centre_threshold(module, frames.validation, recipe["false_alarm_costs"])
        quieten_nights(detector, scene.background, np.random.default_rng(settings["seed"]))
        doubt_unwalked(detector, scene.room, recipe["unwalked_doubt"])
        save_model(output, detector, scene, {"seed": settings["seed"], **recipe})
        log.info("%s: AP %.3f on virtual people that training never saw", output, ap)
