"""Training frames: virtual people, their shadows and non-human things, over the camera's own empty view."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tiledet.detections import POSTURES, UNKNOWN
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiles
from tiledet.synth.canvas import Canvas, Patch, Projector
from tiledet.synth.conditions import Sensor, relit, shifted, with_foreign_patches
from tiledet.synth.crowd import Crowds, Person
from tiledet.synth.figures import SEAT_HEIGHT
from tiledet.synth.furnishing import Furnishing
from tiledet.synth.meshes import Part
from tiledet.synth.shading import Light, outfit
from tiledet.synth.sprites import AIM, BATCH, View, sprites

# A person's outline on the floor: along the light as a share of the shadow's length, and across in metres.
SHADOW = np.array([(-0.05, 0.1), (0.45, 0.17), (0.8, 0.22), (0.85, 0.08), (1, 0.07)])
SHADOW = np.concatenate([SHADOW, SHADOW[::-1] * (1, -1)])


@dataclass(frozen=True, kw_only=True)
class Shot:
    """A virtual frame and its N people.

    Attributes:
        image, background: RGB uint8, of the composer's size. The background is what a detector would
            believe the empty view to be, which may be out of date.
        boxes: (N, 4) xyxy in the scene's own pixels, not clipped.
        in_view: (N,) the share of each box that is inside the picture.
        unhidden: (N,) the share of the body inside the picture that nothing hides.
    """

    image: np.ndarray
    background: np.ndarray
    people: list[Person]
    boxes: np.ndarray
    in_view: np.ndarray
    unhidden: np.ndarray

    @property
    def visible(self) -> np.ndarray:
        return self.in_view * self.unhidden


class Composer:
    """Makes shots of a scene.

    Args:
        renders: about how many different figures of each posture to draw from, over all views.
        group_share: about the share of standing people who are in a group.
        stale_share: the share of episodes whose believed background is another day's.
        still_share: the share of people who are in the believed background too.
        clutter: how many non-human things there are for each person.
        furniture: whether the furniture hides people.
    """

    def __init__(
        self,
        scene: Scene,
        tiles: Tiles,
        *,
        renders: int,
        group_share: float,
        stale_share: float,
        still_share: float,
        clutter: float,
        furniture: bool = True,
    ) -> None:
        self.scene = scene
        self.stale_share, self.still_share, self.clutter = stale_share, still_share, clutter
        # Detail that even the finest window would not see is not worth composing.
        finest = np.percentile(np.linalg.norm(tiles.axes, axis=1).min(axis=1), 3)
        width, height = (np.array(scene.camera.size) * min(1, 1.25 / finest)).round().astype(int)
        self.camera = scene.camera.resized((width, height))
        self.background = cv2.resize(scene.background, self.camera.size, interpolation=cv2.INTER_AREA)
        self._to_scene = np.tile(np.divide(scene.camera.size, self.camera.size), 2)
        self._scenery = self.background.copy()
        for left, top, right, bottom in (
            (np.reshape(scene.room.unsure, (-1, 4)) / self._to_scene).clip(0).astype(int)
        ):
            self._scenery[top:bottom, left:right] = self.background.mean(axis=(0, 1))
        self._exposure = np.clip(np.percentile(self.background, 90) / 210, 0.5, 1.1)

        self.crowds = Crowds(scene, tiles, group_share=group_share)
        self.projector = Projector(self.camera)
        self.furnishing = Furnishing(
            scene if furniture else Scene(scene.camera, scene.background), self.camera, self.background
        )
        self._seats = scene.room.all_seats
        rng = np.random.default_rng(0)
        census = [
            (POSTURES[each.posture], self._view(each.position))
            for _ in range(40)
            for each in self.crowds.draw(rng)
        ]
        totals = Counter(kind for kind, _ in census)
        self._batches = {
            key: round(renders / BATCH * n / totals[key[0]]) for key, n in Counter(census).items()
        }

    def episode(self, rng: np.random.Generator, length: int, *, unseen: bool = False) -> Iterator[Shot]:
        """Shots that share their light, sensor and believed background. `unseen` casts other figures."""
        light, sensor = Light.random(rng), Sensor.random(rng)
        light = replace(light, tint=light.tint * self._exposure)
        cast = _Cast(self, light, rng, unseen)
        still = self.crowds.draw(rng, self.still_share)
        ghosts = self.crowds.draw(rng, rng.choice([0, 0.1, 0.3], p=[0.4, 0.45, 0.15]))
        ghosts = [each for each in ghosts if each.seat == UNKNOWN or each.seat not in {p.seat for p in still}]
        fixed = [(person, cast.person(person)) for person in still]
        props = cast.things(self.crowds.places(rng.poisson(self.clutter * len(self.crowds.draw(rng))), rng))
        props += [patch for person in still for patch in cast.chair(person)]
        foreign, day, other_day = rng.random() < 0.4, rng.integers(2**32), rng.integers(2**32)
        strength = rng.choice([0.15, 1], p=[0.4, 0.6])

        def stage(people: list[Person], lit_as: int, untidy: float) -> tuple[Canvas, list[Patch]]:
            """The room with its chairs as these people, and others before them, have left them."""
            taken = {person.seat for person in [*still, *people]}
            left = [seat for seat in self.furnishing.chairs if seat not in taken and rng.random() < untidy]
            canvas = self.furnishing.arranged({*taken, *left})
            if foreign:
                canvas.image = with_foreign_patches(canvas.image, self._scenery, np.random.default_rng(day))
            canvas.image = relit(canvas.image, strength, np.random.default_rng(lit_as))
            chairs = [patch for person in people for patch in cast.chair(person)]
            chairs += [
                p
                for seat in left
                for p in cast.chair(self.crowds.seated(seat, rng), laden=rng.random() < 0.5)
            ]
            return canvas, props + chairs

        canvas, things = stage(
            ghosts, other_day if rng.random() < self.stale_share else day, rng.uniform(-0.3, 0.3)
        )
        _paste_all(canvas, things, [*fixed, *((ghost, cast.person(ghost)) for ghost in ghosts)])
        believed = shifted(relit(canvas.image, 0.1, rng), rng.laplace(0, 0.4, 2))
        believed = replace(sensor, noise=sensor.noise / 3).record(believed, rng)

        empty_stage = None if self.furnishing.chairs else stage([], day, 0)
        for _ in range(length):
            people = [each for each in self.crowds.draw(rng) if _apart(each, still)]
            canvas, things = empty_stage or stage(people, day, rng.uniform(-0.1, 0.5))
            canvas = Canvas(canvas.image, canvas.depth)
            passing = cast.things(self.crowds.places(rng.poisson(self.clutter * len(people) / 2), rng))
            self._cast_shadows(canvas, people, light, rng)
            placed = [*fixed, *((person, cast.person(person)) for person in people)]
            self._hide_some(canvas, [patch for _, patch in placed if patch], rng)
            yield self.shot(canvas, things + passing, placed, believed, sensor, rng)

    def shot(
        self,
        canvas: Canvas,
        things: list[Patch],
        placed: list[tuple[Person, Patch | None]],
        believed: np.ndarray,
        sensor: Sensor,
        rng: np.random.Generator,
    ) -> Shot:
        shown = _paste_all(canvas, things, placed)
        boxes = np.array([patch.box for _, patch in shown]).reshape(-1, 4)
        clipped = boxes.clip(0, np.tile(self.camera.size, 2))
        return Shot(
            image=sensor.record(canvas.image, rng),
            background=believed,
            people=[person for person, _ in shown],
            boxes=boxes * self._to_scene,
            in_view=(clipped[:, 2:] - clipped[:, :2]).prod(axis=1)
            / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).clip(1e-6),
            unhidden=np.array(
                [canvas.visible_share(patch, owner) for owner, (_, patch) in enumerate(shown, 1)]
            ),
        )

    def _view(self, position: np.ndarray) -> View:
        centre = self.projector.centre
        return View.nearest(np.hypot(*(position - centre[:2])), centre[2] - AIM[2])

    def _cast_shadows(
        self, canvas: Canvas, people: list[Person], light: Light, rng: np.random.Generator
    ) -> None:
        away = -light.direction[:2] / np.hypot(*light.direction[:2])
        length = min(1.7 * np.hypot(*light.direction[:2]) / light.direction[2], 4)
        sunny = light.direct > 0.35
        outline = SHADOW * ((length, 1) if sunny else (0.7, 1.6)) - (0 if sunny else 0.3, 0)
        floor = np.array([each.position for each in people]).reshape(-1, 1, 2) + outline @ [
            away,
            away[::-1] * (-1, 1),
        ]
        polygons = self.camera.project(np.pad(floor, ((0, 0), (0, 0), (0, 1))))
        lightness = np.full(canvas.depth.shape, 255, np.uint8)
        darkness = rng.uniform(0.45, 0.8) if sunny else rng.uniform(0.65, 1)
        for polygon in polygons[(np.abs(polygons) < 1e4).all(axis=(1, 2))]:
            cv2.fillPoly(lightness, [polygon.astype(np.int32)], 255 * darkness)
        lightness = cv2.blur(lightness, (3, 3) if sunny else (9, 7))
        canvas.image = cv2.multiply(canvas.image, cv2.merge([lightness] * 3), scale=1 / 255)

    def _hide_some(self, canvas: Canvas, patches: list[Patch], rng: np.random.Generator) -> None:
        """Bring pieces of the empty view in front of people, as unlisted signs, posts and hedges are."""
        for patch in patches:
            if rng.random() < 0.1:
                size = patch.box[2:] - patch.box[:2]
                middle = patch.box[:2] + size * rng.uniform((0, 0.2), (1, 1))
                half = size * (rng.uniform((0.3, 0.12), (1.2, 0.3)) if rng.random() < 0.7 else (0.13, 1))
                left, top, right, bottom = np.concatenate([middle - half, middle + half]).clip(0).astype(int)
                region = canvas.depth[top:bottom, left:right]
                np.minimum(region, patch.distance - 0.5, out=region)


@dataclass(frozen=True)
class _Cast:
    """Picks, colours and projects the figures of one episode."""

    composer: Composer
    light: Light
    rng: np.random.Generator
    unseen: bool

    def person(self, person: Person) -> Patch | None:
        if person.seat == UNKNOWN:
            # Real floors are not flat, and real calibrations not exact.
            distance = np.hypot(*(person.position - self.composer.projector.centre[:2]))
            lift = self.rng.normal(0, min(0.005 * distance, 0.1))
        else:
            lift = self.composer._seats[person.seat].height - SEAT_HEIGHT
        return self._figure(POSTURES[person.posture], person.position, person.heading, outfit(self.rng), lift)

    def chair(self, sitter: Person, *, laden: bool = False) -> list[Patch]:
        if sitter.seat not in self.composer.furnishing.chairs:
            return []
        palette, colour = outfit(self.rng), self.composer.furnishing.chair_colour(sitter.seat, self.rng)
        if colour is not None:
            palette[Part.FRAME] = colour / self.composer._exposure
        behind = sitter.position - self.rng.uniform(0, 0.12) * np.array(
            [np.cos(sitter.heading), np.sin(sitter.heading)]
        )
        lift = self.composer._seats[sitter.seat].height - SEAT_HEIGHT
        patch = self._figure("laden chair" if laden else "chair", behind, sitter.heading, palette, lift)
        return [patch] if patch else []

    def things(self, places: np.ndarray) -> list[Patch]:
        patches = (
            self._figure("clutter", place, self.rng.uniform(0, 7), outfit(self.rng), 0) for place in places
        )
        return [patch for patch in patches if patch]

    def _figure(
        self, kind: str, position: np.ndarray, heading: float, palette: np.ndarray, lift: float
    ) -> Patch | None:
        rng, view = self.rng, self.composer._view(position)
        batches = self.composer._batches.get((kind, view), 2 if kind == "clutter" else 1)
        batch = -1 if self.unseen and kind in POSTURES else int(rng.integers(max(batches, 1)))
        mirrored = rng.random() < 0.5
        outward = position - self.composer.projector.centre[:2]
        turn = (heading - np.arctan2(outward[1], outward[0])) * (-1 if mirrored else 1)
        sprite = sprites(kind, view, batch)[round(turn / (2 * np.pi) * BATCH) % BATCH]
        scale = rng.uniform(0.97, 1.03) if kind != "clutter" else rng.uniform(0.7, 1.3)
        place = np.append(position, lift)
        return self.composer.projector.patch(
            sprite, place, palette, self.light, rng, mirrored=mirrored, scale=scale
        )


def _apart(person: Person, others: list[Person]) -> bool:
    return all(
        np.hypot(*(person.position - other.position)) > 0.42
        and (person.seat == UNKNOWN or person.seat != other.seat)
        for other in others
    )


def _paste_all(
    canvas: Canvas, things: list[Patch], placed: list[tuple[Person, Patch | None]]
) -> list[tuple[Person, Patch]]:
    """Paste far to near, and return the people who are in the picture; the first owns pixels as 1."""
    shown = [(person, patch) for person, patch in placed if patch]
    owned = [*((0, patch) for patch in things), *enumerate((patch for _, patch in shown), 1)]
    for owner, patch in sorted(owned, key=lambda pair: -pair[1].distance):
        canvas.paste(patch, owner)
    return shown
