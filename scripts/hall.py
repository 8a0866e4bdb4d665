"""A round hall with virtual walkers, and a ring of cameras that all share one model and its empty view."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tiledet.cli.settings import load_settings
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.crowd import Person
from tiledet.synth.film import staged
from tiledet.tracking.alignment import Alignment

RADIUS, RING = 18.0, 26.0  # m, of the floor and of the cameras
ASKEW = 18.0  # degrees by which each camera looks past the middle, so that together they cover the rim
ELBOW_ROOM = 1.0  # m within which people step aside
REACTION = 0.5  # s in which they take up the velocity that they want


def ring(scene: Scene, count: int) -> list[Alignment]:
    """Alignments that put copies of the scene's camera round the hall."""
    foot, heading = complex(*scene.camera.centre[:2]), np.angle(complex(*scene.camera.rotation[2, :2]))
    places = RING * np.exp(2j * np.pi * np.arange(count) / count)
    turns = np.exp(1j * (np.angle(-places) + np.radians(ASKEW) - heading))
    return [Alignment.of(turn, place - turn * foot) for place, turn in zip(places, turns, strict=True)]


def walks(count: int, fps: float, random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Places and headings (count,), as x + iy. Each walks from goal to goal, but one in five stands."""

    def anywhere() -> np.ndarray:
        return RADIUS * np.sqrt(random.random(count)) * np.exp(2j * np.pi * random.random(count))

    places, goals, velocities = anywhere(), anywhere(), np.zeros(count, complex)
    speeds = random.uniform(0.8, 1.6, count) * (random.random(count) > 0.2)
    for frame in range(-round(3 * fps), 10**9):
        goals = np.where(np.abs(goals - places) < ELBOW_ROOM, anywhere(), goals)
        gaps, headings = places[:, None] - places, np.sign(goals - places)
        pushes = (np.sign(gaps) * np.maximum(1 - np.abs(gaps) / ELBOW_ROOM, 0)).sum(1)
        velocities += (speeds * headings + 4 * pushes - velocities) / (REACTION * fps)
        places = places + velocities / fps
        if frame >= 0:
            yield places, headings


class Studio:
    """Pictures of people through the scene's camera. Each keeps their clothes, from every side."""

    def __init__(self, scene: Scene) -> None:
        recipe = load_settings("train", [])["recipe"]
        tiles = tile_floor(scene, **recipe["tiling"]).tiles
        cast = Composer(scene, tiles, **recipe["people"], full_size=True).cast(
            np.random.default_rng(0), unseen=True
        )
        self._camera, self._cast = (
            scene.camera,
            replace(cast, light=replace(cast.light, direct=0.2, tint=np.ones(3))),
        )

    def __call__(self, alignment: Alignment, places: np.ndarray, headings: np.ndarray) -> np.ndarray:
        own = alignment.inverse()(np.column_stack([places.real, places.imag]))
        is_shown = [self._camera.sees(np.insert(own, 2, height, axis=1)) for height in (0, 1.7)]
        people = {
            index: Person(position=own[index], heading=np.angle(headings[index] / alignment.factor))
            for index in np.flatnonzero(np.any(is_shown, 0))
        }
        casts = {index: replace(self._cast, rng=np.random.default_rng(index)) for index in people}
        return staged(
            self._cast, [], [(each, casts[index].person(each)) for index, each in people.items()]
        ).image
