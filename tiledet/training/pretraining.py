"""The network that ships with tiledet: a scanner, trained once on made-up cameras before made-up views."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from tiledet.detections import SITTING
from tiledet.errors import InputError
from tiledet.scene.bands import MAX_ZOOM, RADIUS, STATURE
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import CYLINDERS, tile_floor
from tiledet.synth.composer import Composer, Episode
from tiledet.synth.crowd import Person
from tiledet.synth.shot import Shot
from tiledet.synth.sprites import AIM
from tiledet.tiles.finder import BOXES, LEVEL_RATIO, PERSON_PX, STRIDE, Scanner
from tiledet.tiles.pretrained import save_pretrained
from tiledet.training import runs
from tiledet.training.calibration import centre_threshold
from tiledet.training.frames import SMALLEST_CROWD, Episodes, Frames
from tiledet.training.ism_clutter import clutter
from tiledet.training.targets import NEGATIVE, POSITIVE_STEPS, Targets, assign
from tiledet.training.tile_module import TileModule

log = logging.getLogger(__name__)

SIZE = (344, 192)  # With its margins, a whole number of chunks.
EPISODES_PER_SCENE = 8
# Ranges, each with its share of the scenes. People of the wrong size teach it that a part is not a person.
TILTS = {(1, 10): 0.28, (10, 35): 0.47, (35, 65): 0.14, (65, 90): 0.11}
ZOOMS = {(0.92, 1.15): 0.84, (1.5, 5): 0.13, (0.5, 0.7): 0.03}
ROLLS = {(-2, 2): 0.75, (-12, 12): 0.18, (-35, 35): 0.07}


def pretrain(settings: dict[str, Any], output: Path) -> None:
    """Train by `settings`, which are conf/pretrain.yaml's, and save the weights as `output`."""
    recipe = settings["recipe"]
    torch.manual_seed(settings["seed"])
    scanner = Scanner(SIZE, **recipe["detector"])
    episodes = _AnyCamera(scanner, recipe, settings["seed"])
    fit, workers = recipe["fit"], runs.worker_count(settings["workers"])
    frames = Frames(episodes, **recipe["frames"], steps=fit["steps"], workers=workers)
    module = TileModule(scanner, episodes.episode(-1).shots[0], **fit)
    for own in (scanner.bank.own, scanner.bank.bias):
        own.requires_grad_(False)  # Every place in a picture is like every other.
    runs.fit(module, frames, runs.run_folder(output), settings, epochs=fit["epochs"])
    centre_threshold(module.cpu().eval(), frames.validation, recipe["false_alarm_costs"])
    save_pretrained(scanner, output)


class _AnyCamera(Episodes):
    """Episodes whose scene changes every few. Their people have a scanner's angles for positions."""

    def __init__(self, scanner: Scanner, recipe: dict[str, Any], seed: int) -> None:
        self._recipe, self._scene_number = recipe, 0
        composer = _composer(recipe, np.random.default_rng([seed, 0, False]))
        super().__init__(composer, scanner, _ScannerLabeller(scanner), seed)
        self.crowd = SMALLEST_CROWD

    def episode(self, index: int) -> Episode:
        if (number := index // EPISODES_PER_SCENE) != self._scene_number:
            rng = np.random.default_rng([self.seed, abs(number), number < 0])
            self._scene_number, self.composer = number, _composer(self._recipe, rng)
            self.exposure.adopt(torch.from_numpy(self.composer.furnishing.background))
        episode, camera = super().episode(index), self.composer.camera
        shots = [
            replace(shot, people=[replace(each, position=_angles(camera, each)) for each in shot.people])
            for shot in episode.shots
        ]
        return replace(episode, shots=shots)


class _ScannerLabeller:
    """A tile is on a person if its window is centred on them, and they are of its size."""

    def __init__(self, scanner: Scanner) -> None:
        postures = scanner.layout["postures"]
        self._postures = postures.numpy()
        self._centres = (scanner.layout["boxes"] - BOXES[postures])[:, :2].numpy()

    def __call__(self, shot: Shot) -> Targets:
        labels = np.full(len(self._postures), NEGATIVE, np.int8)
        if not shot.people:
            return Targets(labels, np.zeros(len(labels), np.uint8))
        postures = np.array([person.posture for person in shot.people])
        elevations = np.radians([person.position[0] for person in shot.people])
        # Their length in a band, where those seen from above are enlarged.
        level, steep = np.cos(elevations), np.sin(elevations)
        length = np.maximum(CYLINDERS[postures, 1] * level + RADIUS * steep, 3 * RADIUS)
        length *= _pixels_per_metre(elevations)
        oversize = np.log((shot.boxes[:, 2:] - shot.boxes[:, :2]).max(axis=1) / length) / np.log(LEVEL_RATIO)
        centres = (shot.boxes[:, :2] + shot.boxes[:, 2:]) / 2
        centres[:, 1] -= (postures == SITTING) * level * BOXES[SITTING, 1::2].mean().item()
        across, down = (np.abs(centres[:, [axis]] - self._centres[:, axis]) / STRIDE[axis] for axis in (0, 1))
        steps = np.maximum(np.maximum(across, down), np.abs(oversize)[:, None])
        own_kind = postures[:, None] == self._postures
        return assign(labels, shot, steps, own_kind, POSITIVE_STEPS, has_seat=np.zeros(len(labels), bool))


def _pixels_per_metre(elevation: np.ndarray | float) -> np.ndarray:
    """The scale at which a scanner wants people whom it sees from `elevation` radians."""
    return PERSON_PX / np.maximum(
        STATURE * np.cos(elevation) + RADIUS * np.sin(elevation), STATURE / MAX_ZOOM
    )


def _angles(camera: Camera, person: Person) -> np.ndarray:
    middle = np.append(person.position, AIM[2])
    sight = camera.centre - middle
    elevation = np.arctan2(sight[2], np.hypot(*sight[:2]))
    rightward, downward = np.diff(camera.project([middle + AIM / 100, middle]), axis=0)[0]
    lean = np.nan_to_num(np.arctan(-rightward / (downward + 1e-9)))
    return np.degrees([elevation, lean * np.cos(elevation)])


def _composer(recipe: dict[str, Any], rng: np.random.Generator) -> Composer:
    while True:
        scene = _scene(rng)
        try:
            tiles = tile_floor(scene, **recipe["tiling"]).tiles
        except InputError:  # This camera happens to see nobody.
            continue
        return Composer(scene, tiles, **recipe["people"], full_size=True)


def _scene(rng: np.random.Generator) -> Scene:
    """A camera that is aimed at someone, over the floor on which people are about as far as they are."""

    def drawn(ranges: dict[tuple[Any, Any], float]) -> float:
        return rng.uniform(*list(ranges)[rng.choice(len(ranges), p=list(ranges.values()))])

    tilt, distance = np.radians(drawn(TILTS)), np.exp(rng.uniform(np.log(4), np.log(30)))
    half_width = SIZE[0] / 2 / (drawn(ZOOMS) * _pixels_per_metre(tilt) * distance)
    is_fisheye = half_width > 0.8
    fov = 2 * np.degrees(half_width if is_fisheye else np.arctan(half_width))
    drop = max(distance * np.sin(tilt), 0.3)
    # Aiming off cuts people at the top or the bottom.
    aim = np.degrees(tilt) + rng.uniform(-0.3, 0.15) * fov * (rng.random() < 0.35)
    camera = Camera.mounted(
        size=SIZE,
        position=(0, 0, AIM[2] + drop),
        heading_deg=90,
        tilt_deg=aim,
        fov_deg=fov,
        roll_deg=drawn(ROLLS),
        fisheye=is_fisheye,
    )
    spread = 1.25 if rng.random() < 0.88 else 2.2
    near, far = np.sqrt(np.maximum((distance * np.array([1 / spread, spread])) ** 2 - drop**2, 0))
    near = near or -far
    return Scene(camera, _backdrop(rng), Room(floor=[(-far, near), (far, near), (far, far), (-far, far)]))


def _backdrop(rng: np.random.Generator) -> np.ndarray:
    """RGB clutter, in which each tone has a hue of its own. Half of them give way to a plainer floor."""
    width, height = SIZE
    shrink = int(rng.integers(1, 4))  # Beside near people, a room's shapes are large and few.
    grey = cv2.resize(clutter(rng, height // shrink, width // shrink), SIZE, interpolation=cv2.INTER_CUBIC)
    grey = cv2.GaussianBlur(grey, (0, 0), 0.6)
    if rng.random() < 0.5:
        floor = cv2.resize(clutter(rng, height, width // 4), SIZE) * rng.uniform(0, 0.6) + rng.uniform(
            0.1, 0.5
        )
        grey = np.where(np.arange(height)[:, None] > rng.uniform(0.1, 0.7) * height, floor, grey)
    hues = np.exp(rng.normal(0, rng.uniform(0.02, 0.2), (int(rng.integers(3, 10)), 1, 3)))
    colours = np.arange(256)[:, None] * cv2.resize(hues, (1, 256))[:, 0]
    return colours.clip(0, 255).astype(np.uint8)[(255 * grey.clip(0, 1)).astype(np.uint8)]
