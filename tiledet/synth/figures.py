"""The things that get rendered: people, and what must not be taken for people.

Each stands on the origin and faces +X.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from tiledet.synth.bodies import BONES, population
from tiledet.synth.clothes import dress
from tiledet.synth.meshes import Mesh, Part, lump, rod, tube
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
    makers = [_body_part, _pile, _post, _tripod, _cart]
    return makers[rng.choice(len(makers), p=[0.2, 0.35, 0.25, 0.05, 0.15])](rng)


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


def _pile(rng: np.random.Generator) -> Mesh:
    pieces, height = [], 0.0
    for part in rng.choice([Part.TOP, Part.BOTTOM, Part.BAG], rng.integers(1, 4)):
        size = rng.uniform(0.2, (0.9, 0.9, 0.75))
        pieces.append(
            lump((*rng.normal(0, 0.1, 2), height + size[2] / 2), size, part, boxy=rng.uniform(0.1, 1))
        )
        height += 0.9 * size[2]
    return reduce(add, pieces)


def _post(rng: np.random.Generator) -> Mesh:
    """A pole, bollard, bin, cone or shrub, some with a sign on top."""
    height = rng.uniform(0.6, 2.2)
    radii = rng.uniform(0.03, 0.3) * np.array([1, rng.uniform(0.7, 1.2), rng.uniform(0.2, 1.1), 0])
    levels = [(0, 0, z * height) for z in (0, 0.5, 1, 1)]
    post = tube(levels, np.stack([radii, radii], axis=1), Part.TOP)
    if radii[0] > 0.1:
        return post
    return post + lump((0, 0, height - 0.3), (0.12, *rng.uniform(0.3, 0.8, 2)), Part.BAG, boxy=0.1)


def _tripod(rng: np.random.Generator) -> Mesh:
    apex = (0, 0, rng.uniform(1, 1.7))
    legs = (rod((0.4, 0, 0), apex, 0.025, Part.BOTTOM).placed(heading=turn) for turn in (0, 2.1, 4.2))
    return reduce(add, legs, lump(apex, (0.2, 0.15, 0.2), Part.BAG, boxy=0.4))


def _cart(rng: np.random.Generator) -> Mesh:
    """A pushchair, trolley or bicycle, roughly: a load over wheels, and a handle."""
    length, width, wheel = rng.uniform((0.6, 0.1, 0.2), (1.2, 0.55, 0.65))
    pieces = [
        lump((0, 0, 0.6), (length, width, rng.uniform(0.15, 0.6)), Part.BAG, boxy=0.6),
        rod((0, 0, 0.3), (-length / 2, 0, 1.05), 0.03, Part.FRAME),
    ]
    for x in (-length / 2, length / 2):
        pieces += [lump((x, y, wheel / 2), (wheel, 0.05, wheel), Part.FRAME) for y in (-width / 2, width / 2)]
    return reduce(add, pieces)


FIGURES: dict[str, Callable[[np.random.Generator], Mesh]] = {
    **{stance: partial(person, stance=stance) for stance in STANCES},
    "chair": lambda rng: chair(rng, laden=False),
    "laden chair": lambda rng: chair(rng, laden=True),
    "clutter": clutter,
}
