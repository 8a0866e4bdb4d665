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
from tiledet.synth.shading import Light, outfit
from tiledet.synth.sprites import BATCH, View, sprites

UNSEEN_BATCH = -1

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
        return self._figure(person.stance, place, person.heading, outfit(self.rng))

    def chair(self, sitter: Person, *, laden: bool = False) -> list[Patch]:
        """The chair under a sitter, or where one has left it; nothing for a bench or for standing."""
        if sitter.seat not in self.furnishing.chairs:
            return []
        palette, colour = outfit(self.rng), self.furnishing.chair_colour(sitter.seat, self.rng)
        if colour is not None:
            palette[Part.FRAME] = colour / self.furnishing.exposure
        ahead = np.array([np.cos(sitter.heading), np.sin(sitter.heading)])
        place = np.append(sitter.position - self.rng.uniform(0, 0.12) * ahead, self.seat_lift(sitter))
        patch = self._figure("laden chair" if laden else "chair", place, sitter.heading, palette)
        return [patch] if patch else []

    def things(self, positions: np.ndarray) -> list[Patch]:
        places = np.pad(positions, ((0, 0), (0, 1)))
        patches = (
            self._figure("clutter", place, self.rng.uniform(0, 7), outfit(self.rng)) for place in places
        )
        return [patch for patch in patches if patch]

    def seat_lift(self, sitter: Person) -> float:
        return self.furnishing.seats[sitter.seat].height - SEAT_HEIGHT

    def _figure(self, kind: str, place: np.ndarray, heading: float, palette: np.ndarray) -> Patch | None:
        rng, view = self.rng, self.projector.view(place[:2])
        batches = self.batches.get((kind, view), 2 if kind == "clutter" else 1)
        batch = UNSEEN_BATCH if self.unseen and kind in STANCES else int(rng.integers(batches))
        mirrored = rng.random() < 0.5
        outward = place - self.projector.centre
        turn = (heading - np.arctan2(outward[1], outward[0])) * (-1 if mirrored else 1)
        sprite = sprites(kind, view, batch)[round(turn / (2 * np.pi) * BATCH) % BATCH]
        scale = rng.uniform(0.7, 1.3) if kind == "clutter" else rng.uniform(0.97, 1.03)
        # Winter coats are wider than any render, and width would otherwise be taken for nearness.
        girth = rng.triangular(0.95, 1, 1.2) if kind in STANCES else 1
        return self.projector.patch(
            sprite, place, palette, self.light, rng, mirrored=mirrored, scale=scale, girth=girth
        )
