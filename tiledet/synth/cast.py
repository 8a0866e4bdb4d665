"""Dressing a virtual frame: which render plays each person, chair and thing, and in what colours."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tiledet.detections import UNKNOWN
from tiledet.synth.canvas import Patch, Projector
from tiledet.synth.crowd import Person
from tiledet.synth.figures import SEAT_HEIGHT
from tiledet.synth.furnishing import Furnishing
from tiledet.synth.meshes import Part
from tiledet.synth.poses import STANCES
from tiledet.synth.shading import Light, outfit, paintwork
from tiledet.synth.sprites import BATCH, View, sprites

UNSEEN_BATCH = -1
# The kinds of figure that come in many shapes, and the range by which each is scaled.
_VARIED = {"clutter": (0.7, 1.3), "vehicle": (0.6, 2.0)}

# Real people often wear what their surroundings do, such as dark trousers among dark chairs.
CAMOUFLAGE_SHARE = 0.12  # of each garment, whose parts and height in metres follow
_GARMENTS = [
    ([Part.TOP, Part.SHOULDERS, Part.FRONT, Part.SLEEVE, Part.FOREARM], 1.15),
    ([Part.BOTTOM, Part.SHIN], 0.5),
]

Batches = dict[tuple[str, View], int]


def share_renders(renders: int, people: Iterable[Person], projector: Projector) -> Batches:
    """Divide `renders` figures of each posture among the views, by how many of `people` each one sees."""
    census = Counter((person.posture, person.stance, projector.view(person.position)) for person in people)
    totals = Counter(posture for posture, _, _ in census.elements())
    return {
        (stance, view): max(round(renders / BATCH * count / totals[posture]), 1)
        for (posture, stance, view), count in census.items()
    }


@dataclass(frozen=True, kw_only=True)
class Cast:
    """The figures of one episode. With `unseen`, its people come from renders that training never uses."""

    projector: Projector
    furnishing: Furnishing
    batches: Batches
    light: Light
    rng: np.random.Generator
    unseen: bool

    def person(self, person: Person) -> Patch | None:
        if person.seat == UNKNOWN:
            # Real floors are not flat, and real calibrations not exact.
            distance = np.hypot(*(person.position - self.projector.centre[:2]))
            lift = self.rng.normal(0, min(0.005 * distance, 0.1))
        else:
            lift = self.seat_lift(person)
        place = np.append(person.position, lift)
        palette = outfit(self.rng)
        for parts, height in _GARMENTS:
            if self.rng.random() < CAMOUFLAGE_SHARE:
                palette[parts] = self._colour_behind(np.append(person.position, height))
        return self._figure(person.stance, place, person.heading, palette)

    def _colour_behind(self, point: np.ndarray) -> np.ndarray:
        """The cloth that, in this light, looks about like the empty view at a world `point` (3,)."""
        camera = self.furnishing.camera
        x, y = np.nan_to_num(camera.project(point)).clip(0, np.subtract(camera.size, 1)).astype(int)
        colour = (self.furnishing.background[y, x] - self.light.glare).clip(4)
        return colour / self.light.tint * np.exp(self.rng.normal(0, 0.15))

    def chair(self, sitter: Person, *, laden: bool = False) -> list[Patch]:
        """The chair under a sitter, or where one has left it; nothing for a bench or for standing.

        Half of those on unlisted seats get none, since a real one is part of the empty view.
        """
        if sitter.seat not in self.furnishing.chairs and not (sitter.sits and self.rng.random() < 0.5):
            return []
        palette, colour = outfit(self.rng), self.furnishing.chair_colour(sitter.seat, self.rng)
        if colour is not None:
            palette[Part.FRAME] = colour / self.furnishing.exposure
        ahead = np.array([np.cos(sitter.heading), np.sin(sitter.heading)])
        place = np.append(sitter.position - self.rng.uniform(0, 0.12) * ahead, self.seat_lift(sitter))
        patch = self._figure("laden chair" if laden else "chair", place, sitter.heading, palette)
        return [patch] if patch else []

    def things(self, positions: np.ndarray) -> list[Patch]:
        kinds = self.rng.choice(["clutter", "chair", "laden chair"], len(positions), p=[0.86, 0.06, 0.08])
        patches = (
            self._figure(kind, np.append(place, 0), self.rng.uniform(0, 7), outfit(self.rng))
            for kind, place in zip(kinds.tolist(), positions, strict=True)
        )
        return [patch for patch in patches if patch]

    def vehicles(self, positions: np.ndarray) -> list[Patch]:
        """Along one road, either way."""
        headings = self.rng.uniform(0, np.pi) + np.pi * self.rng.integers(2, size=len(positions))
        patches = (
            self._figure("vehicle", np.append(place, 0), heading, paintwork(self.rng))
            for place, heading in zip(positions, headings, strict=True)
        )
        return [patch for patch in patches if patch]

    def umbrella(self, holder: Person) -> list[Patch]:
        patch = self._figure("umbrella", np.append(holder.position, 0), holder.heading, outfit(self.rng))
        return [patch] if patch else []

    def seat_lift(self, sitter: Person) -> float:
        return 0 if sitter.seat == UNKNOWN else self.furnishing.seats[sitter.seat].height - SEAT_HEIGHT

    def _figure(self, kind: str, place: np.ndarray, heading: float, palette: np.ndarray) -> Patch | None:
        rng, view = self.rng, self.projector.view(place[:2])
        batches = self.batches.get((kind, view), 2 if kind in _VARIED else 1)
        batch = UNSEEN_BATCH if self.unseen and kind in STANCES else int(rng.integers(batches))
        mirrored = rng.random() < 0.5
        outward = place - self.projector.centre
        turn = (heading - np.arctan2(outward[1], outward[0])) * (-1 if mirrored else 1)
        sprite = sprites(kind, view, batch)[round(turn / (2 * np.pi) * BATCH) % BATCH]
        scale = rng.uniform(*_VARIED.get(kind, (0.97, 1.03)))
        # Winter coats are wider than any render, and width would otherwise be taken for nearness.
        girth = rng.triangular(0.95, 1, 1.2) if kind in STANCES else 1
        return self.projector.patch(
            sprite, place, palette, self.light, rng, mirrored=mirrored, scale=scale, girth=girth
        )
