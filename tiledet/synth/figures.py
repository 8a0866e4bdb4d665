"""The things that get rendered: people, and what must not be taken for people.

Each stands on the origin and faces +X.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from tiledet.synth import things
from tiledet.synth.bodies import BONES, population
from tiledet.synth.clothes import dress
from tiledet.synth.meshes import Mesh, Part, lump, rod
from tiledet.synth.poses import STANCES, bone_transforms, skin, upright_pose

SEAT_HEIGHT = 0.45


def person(rng: np.random.Generator, stance: str = "standing", gait: float | None = None) -> Mesh:
    """A dressed body in one of `STANCES`, its torso over the origin. Given a `gait`, it walks."""
    sitting = stance == "sitting"
    body = population()[rng.integers(len(population()))]
    mesh, weights = dress(body, rng, carrying=not sitting)
    transforms = bone_transforms(body, STANCES[stance](rng) if gait is None else upright_pose(rng, gait))
    vertices = skin(mesh.vertices, weights, transforms)
    torso = transforms[BONES["spine_03"]] @ np.append(body.joint("spine_03"), 1)
    # The hip joints are a hand's breadth above what one sits on.
    seated = body.joint("thigh_l")[2] - 0.1 - SEAT_HEIGHT + rng.uniform(-0.03, 0.03)
    floor = seated if sitting else vertices[: len(body.vertices), 2].min()
    return replace(mesh, vertices=vertices - (torso[0] + 0.04, torso[1], floor))


def chair(rng: np.random.Generator, *, laden: bool) -> Mesh:
    """A chair; if `laden`, with a coat over its back or a bag on its seat."""
    width, top = rng.uniform(0.42, 0.52), rng.uniform(0.8, 0.94)
    panel = rng.uniform(0.2, 0.42)
    pieces = [
        lump((0.02, 0, SEAT_HEIGHT - 0.04), (0.46, width, 0.07), Part.FRAME, boxy=0.3),
        lump((-0.24, 0, top - panel / 2), (0.05, width, panel), Part.FRAME, boxy=rng.uniform(0.15, 0.5)),
    ]
    armrests = rng.random() < 0.5
    for y in (-width / 2, width / 2):
        pieces.append(rod((0.24, y, 0), (0.18, y, 0.66 if armrests else SEAT_HEIGHT), 0.02, Part.FRAME))
        pieces.append(rod((-0.26, y, 0), (-0.22, 0.9 * y, top - 0.1), 0.02, Part.FRAME))
        if armrests:
            pieces.append(lump((-0.02, y, 0.66), (0.42, 0.05, 0.035), Part.FRAME, boxy=0.3))
    coat = laden and rng.random() < 0.65
    if coat:
        size = rng.uniform((0.12, width, 0.4), (0.24, width + 0.14, 0.8))
        pieces.append(lump((-0.24, 0, top + 0.04 - size[2] / 2), size, Part.TOP, boxy=0.55))
    if laden and (not coat or rng.random() < 0.3):
        size = rng.uniform((0.18, 0.25, 0.15), (0.38, 0.42, 0.48))
        pieces.append(lump((-0.04, 0, SEAT_HEIGHT + size[2] / 2), size, Part.BAG, boxy=0.6))
    return reduce(add, pieces)


def clutter(rng: np.random.Generator) -> Mesh:
    """A non-human object or a single body part: the negatives of Dibra 4.2."""
    makers, shares = zip(*_CLUTTER.items(), strict=True)
    return makers[rng.choice(len(makers), p=shares)](rng)


def _body_part(rng: np.random.Generator) -> Mesh:
    whole = person(rng)
    choices = [
        (Part.SLEEVE, Part.FOREARM),
        (Part.SHIN, Part.SHOE),
        (Part.BOTTOM, Part.SHIN),
        (Part.TOP, Part.FRONT),
    ]
    kept = np.isin(whole.parts, choices[rng.integers(len(choices))])
    part = Mesh(whole.vertices, whole.faces[kept], whole.parts[kept])
    # On the floor, since in its proper place it would be a hidden person, whom we do want.
    return part.placed((0, 0, -part.vertices[part.faces, 2].min()))


_CLUTTER = {
    _body_part: 0.14,
    things.pile: 0.2,
    things.post: 0.15,
    things.tripod: 0.03,
    things.cart: 0.1,
    things.bicycle: 0.09,
    things.dog: 0.11,
    things.parasol: 0.11,
    things.door: 0.07,
}

FIGURES: dict[str, Callable[[np.random.Generator], Mesh]] = {
    **{stance: partial(person, stance=stance) for stance in STANCES},
    "chair": lambda rng: chair(rng, laden=False),
    "laden chair": lambda rng: chair(rng, laden=True),
    "clutter": clutter,
    "umbrella": things.umbrella,
    "vehicle": things.vehicle,
}
