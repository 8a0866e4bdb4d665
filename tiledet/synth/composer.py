"""Training frames: virtual people, their shadows and non-human things, over the camera's own empty view."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from tiledet.detections import STANDING
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiles
from tiledet.synth.canvas import Canvas, Patch, Projector
from tiledet.synth.cast import Cast, share_renders
from tiledet.synth.conditions import (
    Murk,
    Sensor,
    nudge,
    relit,
    shifted,
    with_foreign_patches,
    with_passing_light,
    with_scraps,
)
from tiledet.synth.crowd import Crowds, Person
from tiledet.synth.furnishing import Furnishing
from tiledet.synth.shading import Light
from tiledet.synth.shot import Placed, Shot, cast_shadows, shoot

AT_TABLE = 3  # times as often as others, someone on an unlisted seat is partly hidden
MOST_GLARE = 40  # grey levels: a view whose darkest part is lighter just has nothing black in it
UMBRELLA_SHARE = 0.08  # of those on their feet in a street


@dataclass(frozen=True)
class Episode:
    """Shots under one light, and what a detector would believe their empty view to be, right or wrong."""

    shots: list[Shot]
    background: np.ndarray


class Composer:
    """Makes episodes of a scene, in pictures of the size of its own `camera`.

    Args:
        renders: about how many different figures of each posture to draw from, over all views.
        density: how full the frames are; see `Crowds.draw`.
        group_share: about the share of standing people who are in a group.
        sitting_share: about the share of them who sit where no seat is listed, if there are tiles for that.
        murky_share: the share of episodes at night, in fog, or with a noisy sensor.
        busy_share: the share of episodes with each of traffic, passing light, reflections and scraps.
        stale_share: the share of episodes whose believed background is another day's.
        still_share: the share of people who are in the believed background too.
        hidden_share: the share of people with a piece of the empty view brought in front of them.
        clutter: how many non-human things there are for each person.
        furniture: whether the furniture hides people.
        full_size: whether to compose at the scene's own size, as test footage needs.
    """

    def __init__(
        self,
        scene: Scene,
        tiles: Tiles,
        *,
        renders: int,
        density: float,
        group_share: float,
        sitting_share: float,
        murky_share: float,
        busy_share: float,
        stale_share: float,
        still_share: float,
        hidden_share: float,
        clutter: float,
        furniture: bool,
        full_size: bool = False,
    ) -> None:
        self.stale_share, self.still_share = stale_share, still_share
        self.murky_share, self.busy_share = murky_share, busy_share
        self.hidden_share, self.clutter, self.density = hidden_share, clutter, density
        # Detail that even the finest window would not see is not worth composing.
        finest = 1 if full_size else np.percentile(np.linalg.norm(tiles.axes, axis=1).min(axis=1), 3)
        width, height = (round(side * min(1, 1.25 / finest)) for side in scene.camera.size)
        self.camera = scene.camera.resized((width, height))
        self.to_scene = np.tile(np.divide(scene.camera.size, self.camera.size), 2)
        self.crowds = Crowds(scene, tiles, group_share=group_share, sitting_share=sitting_share)
        self.projector = Projector(self.camera)
        self.furnishing = Furnishing(scene, self.camera, hiding=furniture)

        self._boxes = (tiles.boxes / self.to_scene).clip(0).astype(int)
        self._scenery = self.furnishing.background.copy()
        for left, top, right, bottom in (
            (np.reshape(scene.room.unsure, (-1, 4)) / self.to_scene).clip(0).astype(int)
        ):
            self._scenery[top:bottom, left:right] = cv2.mean(self._scenery)[:3]
        rng = np.random.default_rng(0)
        census = [person for _ in range(40) for person in self.crowds.draw(rng, density)]
        self.usual_count = len(census) / 40
        self._batches = share_renders(renders, census, self.projector)

    def cast(self, rng: np.random.Generator, *, unseen: bool) -> Cast:
        light, glare = Light.random(rng), rng.random() * min(self.furnishing.black, MOST_GLARE)
        return Cast(
            projector=self.projector,
            furnishing=self.furnishing,
            batches=self._batches,
            light=replace(light, tint=light.tint * self.furnishing.exposure, glare=glare),
            rng=rng,
            unseen=unseen,
        )

    def episode(self, rng: np.random.Generator, length: int, *, unseen: bool = False) -> Episode:
        crowds, cast, sensor = (
            self.crowds,
            self.cast(rng, unseen=unseen),
            Sensor.random(rng, self.murky_share),
        )
        # Crowds alone would leave the bare view unlearned.
        fullness = self.density * rng.choice([0.25, 1.1], p=[0.2, 0.8])
        still = crowds.draw(rng, self.still_share)
        fixed = [(person, cast.person(person)) for person in still]
        props = cast.things(
            crowds.places(rng.poisson(self.clutter * self.usual_count * fullness * rng.random()), rng)
        )
        props += [patch for person in still for patch in cast.chair(person)]
        foreign, strength = rng.random() < 0.3, rng.choice([0.15, 1], p=[0.4, 0.6])
        today, another_day = rng.integers(2**32, size=2)

        def stage(people: list[Person], day: int, untidy: float) -> tuple[Canvas, list[Patch]]:
            """The room on `day`, with the chairs as these people, and others before them, have left them."""
            taken = {person.seat for person in [*still, *people]}
            left = [seat for seat in self.furnishing.chairs if seat not in taken and rng.random() < untidy]
            canvas = self.furnishing.arranged({*taken, *left})
            for region in self.furnishing.movable:
                if rng.random() < 2 * untidy:
                    nudge(canvas.image, region, rng)
            if foreign:
                canvas.image = with_foreign_patches(canvas.image, self._scenery, np.random.default_rng(today))
            canvas.image = relit(canvas.image, strength, np.random.default_rng(day))
            chairs = [patch for person in people if not person.sits for patch in cast.chair(person)]
            for seat in left:
                chairs += cast.chair(crowds.seated(seat, rng), laden=rng.random() < 0.5)
            return canvas, props + chairs

        # Ghosts have left since the background was taken.
        ghosts = crowds.draw(rng, rng.choice([0, 0.1, 0.3], p=[0.4, 0.45, 0.15]), among=still)
        day = another_day if rng.random() < self.stale_share else today
        believed = shoot(
            *stage(ghosts, day, rng.uniform(-0.3, 0.3)), fixed + [(g, cast.person(g)) for g in ghosts]
        )
        if rng.random() < self.stale_share:  # A stream cannot refresh what lies behind people.
            outdated = relit(believed.image, 0.7, rng)
            for left, top, right, bottom in rng.choice(self._boxes, rng.poisson(self.usual_count / 3)):
                believed.image[top:bottom, left:right] = outdated[top:bottom, left:right]
        background = shifted(relit(believed.image, 0.1, rng), rng.laplace(0, 0.4, 2))

        shots, happenings = [], rng.random(4) < self.busy_share
        unchanging = None if self.furnishing.movable else stage([], today, 0)
        for _ in range(length):
            people = crowds.draw(rng, fullness, among=still)
            canvas, things = unchanging or stage(people, today, rng.uniform(-0.1, 0.35))
            shot = self._shot(Canvas(canvas.image, canvas.depth), cast, people, fixed, things, happenings)
            shots.append(replace(shot, image=sensor.record(shot.image, rng)))
        # One frame alone is compared with the view by day, and a stream with its own average of the night.
        if sensor.murk != Murk() and rng.random() < 0.5:
            sensor = Sensor.random(rng, murky_share=0)
        return Episode(shots, replace(sensor, noise=sensor.noise / 3).record(background, rng))

    def _shot(
        self,
        canvas: Canvas,
        cast: Cast,
        people: list[Person],
        fixed: Placed,
        things: list[Patch],
        happenings: np.ndarray,
    ) -> Shot:
        """Add `people`, and all else that is in one frame only, to the `fixed` people and the `things`."""
        rng, crowds = cast.rng, self.crowds
        has_traffic, has_light, has_gloss, has_scraps = happenings

        def some_boxes() -> np.ndarray:
            return rng.choice(self._boxes, rng.poisson(self.usual_count / 3))

        if has_light:
            canvas.image = with_passing_light(canvas.image, some_boxes(), rng)
        if has_scraps:
            canvas.image = with_scraps(canvas.image, some_boxes(), rng)
        cast_shadows(canvas, self.camera, people, cast.light, rng)
        passing = cast.things(crowds.places(rng.poisson(self.clutter * len(people) / 2), rng))
        passing += [patch for person in people if person.sits for patch in cast.chair(person)]
        if has_traffic:
            passing += cast.vehicles(crowds.parking(1 + rng.poisson(self.usual_count / 6), rng))
        placed, gloss = fixed + [(person, cast.person(person)) for person in people], rng.uniform(0.1, 0.4)
        for person, patch in placed:
            if patch is None:
                continue
            if rng.random() < self.hidden_share * (AT_TABLE if person.sits else 1):
                _hide(canvas, patch, rng, from_below=person.sits or rng.random() < 0.35)
            if has_gloss and person.posture == STANDING:
                canvas.reflect(patch, gloss)
            if has_traffic and person.posture == STANDING and rng.random() < UMBRELLA_SHARE:
                passing += cast.umbrella(person)
        return shoot(canvas, things + passing, placed)


def _hide(canvas: Canvas, patch: Patch, rng: np.random.Generator, *, from_below: bool) -> None:
    """Bring a piece of the empty view in front of a person, as an unlisted table, sign or post is."""
    size = patch.box[2:] - patch.box[:2]
    middle = patch.box[:2] + size * rng.uniform((0, 0.2), (1, 1))
    half = size * (rng.uniform((0.3, 0.12), (1.2, 0.3)) if rng.random() < 0.7 else (0.13, 1))
    if from_below:
        middle[1], half = patch.box[3], size * rng.uniform((0.7, 0.25), (1.3, 0.65))
    left, top, right, bottom = np.concatenate([middle - half, middle + half]).clip(0).astype(int)
    region = canvas.depth[top:bottom, left:right]
    np.minimum(region, patch.distance - 0.5, out=region)
