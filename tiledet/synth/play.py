"""Footage of people who follow a script. Any camera of the room films the same people, and it loops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tiledet.scene.room import Point
from tiledet.synth.composer import Composer
from tiledet.synth.crowd import Person
from tiledet.synth.film import PACE, STRIDE, actor, staged
from tiledet.synth.shot import Shot

# Where someone is at each time (s), on the floor or at a seat. They walk straight from one cue to the next,
# sit between two cues of one seat, and are gone before the first cue and after the last.
Role = Sequence[tuple[float, Point | str]]


def play(composer: Composer, roles: Sequence[Role], seconds: float, fps: float) -> Iterator[Shot]:
    """One round of `seconds`. A cue after its end falls into the next round."""
    cast = composer.cast(np.random.default_rng(0), unseen=True)
    cast = replace(cast, light=replace(cast.light, direct=0.2, tint=np.ones(3)))
    seats = {seat.id: index for index, seat in enumerate(cast.furnishing.seats)}
    sitters = {
        place: composer.crowds.seated(seats[place], np.random.default_rng(seats[place]))
        for role in roles
        for _, place in role
        if isinstance(place, str)
    }
    chairs = {place: cast.chair(sitter) for place, sitter in sitters.items()}
    seated = {
        (seed, place): actor(cast, sitters[place], seed)
        for seed, role in enumerate(roles)
        for place in sitters.keys() & {place for _, place in role}
    }
    for time in np.arange(round(seconds * fps)) / fps:
        placed, in_use = [], []
        for seed, role in enumerate(roles):
            now = role[0][0] + (time - role[0][0]) % seconds
            for (start, here), (end, there) in pairwise(role):
                if not start <= now < end:
                    continue
                if isinstance(here, str) and here == there:
                    placed.append((sitters[here], seated[seed, here]))
                    in_use += chairs[here]
                else:
                    a, b = (
                        sitters[at].position if isinstance(at, str) else np.array(at) for at in (here, there)
                    )
                    position = a + (b - a) * (now - start) / (end - start)
                    walker = Person(position=position, heading=np.arctan2(*(b - a)[::-1]))
                    gait = 2 * np.pi * now * PACE / STRIDE if here != there else 0.0
                    placed.append((walker, actor(cast, walker, seed, gait)))
        yield staged(cast, in_use, placed)
