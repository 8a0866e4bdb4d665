"""What moves through a view, or is put down in it, and is nobody: objects, animals and vehicles.

Each stands on the origin and faces +X. They are rough, since a head sees them at some 30 pixels a metre.
"""

from functools import reduce
from itertools import pairwise, product
from operator import add

import numpy as np

from tiledet.synth.meshes import Mesh, Part, lump, rod, tube

# A vehicle borrows a person's parts, and `shading.paintwork` colours them.
PAINT, GLASS, RUBBER, LAMP, LOAD = Part.FRAME, Part.FRONT, Part.HAIR, Part.SKIN, Part.TOP


def pile(rng: np.random.Generator) -> Mesh:
    pieces, height = [], 0.0
    for part in rng.choice([Part.TOP, Part.BOTTOM, Part.BAG], rng.integers(1, 4)):
        size = rng.uniform(0.2, (0.9, 0.9, 0.75))
        pieces.append(
            lump((*rng.normal(0, 0.1, 2), height + size[2] / 2), size, part, boxy=rng.uniform(0.1, 1))
        )
        height += 0.9 * size[2]
    return reduce(add, pieces)


def post(rng: np.random.Generator) -> Mesh:
    """A pole, bollard, bin, cone or shrub, some with a sign on top."""
    height = rng.uniform(0.6, 2.2)
    radii = rng.uniform(0.03, 0.3) * np.array([1, rng.uniform(0.7, 1.2), rng.uniform(0.2, 1.1), 0])
    levels = [(0, 0, z * height) for z in (0, 0.5, 1, 1)]
    post = tube(levels, np.stack([radii, radii], axis=1), Part.TOP)
    if radii[0] > 0.1:
        return post
    return post + lump((0, 0, height - 0.3), (0.12, *rng.uniform(0.3, 0.8, 2)), Part.BAG, boxy=0.1)


def tripod(rng: np.random.Generator) -> Mesh:
    apex = (0, 0, rng.uniform(1, 1.7))
    legs = (rod((0.4, 0, 0), apex, 0.025, Part.BOTTOM).placed(heading=turn) for turn in (0, 2.1, 4.2))
    return reduce(add, legs, lump(apex, (0.2, 0.15, 0.2), Part.BAG, boxy=0.4))


def cart(rng: np.random.Generator) -> Mesh:
    """A pushchair or a trolley: a load over wheels, and a handle."""
    length, width, wheel = rng.uniform((0.6, 0.1, 0.2), (1.2, 0.55, 0.65))
    pieces = [
        lump((0, 0, 0.6), (length, width, rng.uniform(0.15, 0.6)), Part.BAG, boxy=0.6),
        rod((0, 0, 0.3), (-length / 2, 0, 1.05), 0.03, Part.FRAME),
    ]
    for x in (-length / 2, length / 2):
        pieces += [lump((x, y, wheel / 2), (wheel, 0.05, wheel), Part.FRAME) for y in (-width / 2, width / 2)]
    return reduce(add, pieces)


def bicycle(rng: np.random.Generator) -> Mesh:
    """Or, with fat tubes and a tank, a motorcycle."""
    gauge = rng.choice([0.025, 0.07], p=[0.7, 0.3])
    angles = np.linspace(0, 2 * np.pi, 11) + 0.2
    rim = 0.33 * np.stack([np.cos(angles), 0 * angles, 1 + np.sin(angles)], axis=1)
    rear, front, crank = (-0.55, 0, 0.33), (0.55, 0, 0.33), (-0.1, 0, 0.28)
    saddle, bar = (-0.25, 0, 0.92), (0.35, 0, 1.02)
    pieces = [
        rod(low, high, gauge, RUBBER).placed((x, 0, 0))
        for x in (rear[0], front[0])
        for low, high in (sorted(ends, key=lambda end: end[2]) for ends in pairwise(rim))
    ]
    pieces += [rod(*ends, gauge, Part.TOP) for ends in [(rear, saddle), (crank, saddle), (crank, bar)]]
    pieces += [rod(front, bar, gauge, Part.TOP), lump(bar, (0.05, 0.55, 0.05), RUBBER)]
    pieces.append(lump((0, 0, 0.78), (0.65, 5 * gauge, 6 * gauge - 0.1), Part.TOP))
    return reduce(add, pieces, lump(saddle, (0.28, 0.15, 0.08), RUBBER))


def dog(rng: np.random.Generator) -> Mesh:
    """From a cat's size to a mastiff's, on its feet or on its haunches."""
    back, fur = rng.uniform(0.28, 0.75), rng.choice([Part.HAIR, Part.SKIN, Part.TOP])
    sits = rng.random() < 0.25
    half, head = back * (0.2 if sits else 0.45), back * (1.25 if sits else 1.1)
    trunk = (0.7, 0.45, 1) if sits else (1.3, 0.42, 0.48)
    pieces = [
        lump((0, 0, back * (1 - trunk[2] / 2)), back * np.array(trunk), fur, boxy=0.7),
        lump((half + 0.2 * back, 0, head), back * np.array([0.4, 0.32, 0.38]), fur),
        lump((half + 0.45 * back, 0, head - 0.06 * back), back * np.array([0.3, 0.16, 0.16]), fur),
        rod((-1.3 * half, 0, 0.8 * back), (-2 * half, 0, back * rng.uniform(0.9, 1.3)), 0.05 * back, fur),
    ]
    for x, y in product((-half, half), (-0.13 * back, 0.13 * back)):
        pieces.append(rod((x + rng.normal(0, 0.15 * back), y, 0), (x, y, 0.7 * back), 0.08 * back, fur))
    return reduce(add, pieces)


def parasol(rng: np.random.Generator) -> Mesh:
    """Open, or furled, when it has a person's height and width."""
    top = rng.uniform(1.6, 2.5)
    if rng.random() < 0.25:
        cloth = _canopy(top, rng.uniform(0.8, 1.3))
    else:
        radii = rng.uniform(0.1, 0.26) * np.array([0, 1, rng.uniform(0.5, 1), rng.uniform(0.4, 0.8), 0.1])
        levels = np.linspace(rng.uniform(0.3, 1), top, 4)[[0, 0, 1, 2, 3]]
        cloth = tube(levels[:, None] * (0, 0, 1), np.stack([radii, radii], axis=1), Part.TOP)
    return (
        cloth + rod((0, 0, 0), (0, 0, top), 0.03, Part.FRAME) + lump((0, 0, 0.05), (0.45, 0.45, 0.1), RUBBER)
    )


def umbrella(rng: np.random.Generator) -> Mesh:
    """As someone who stands on the origin holds it."""
    top = rng.uniform(1.95, 2.15)
    return _canopy(top, rng.uniform(0.42, 0.6)) + rod((0.2, 0, 1.2), (0, 0, top), 0.012, Part.FRAME)


def _canopy(top: float, radius: float) -> Mesh:
    levels, radii = top - radius * np.array([0.1, 0.45, 0.15, 0]), radius * np.array([0, 1, 0.65, 0])
    return tube(levels[:, None] * (0, 0, 1), np.stack([radii, radii], axis=1), Part.TOP, sides=8)


def door(rng: np.random.Generator) -> Mesh:
    """A leaf that has swung open, some with a pane; or, lower, a gate or a board."""
    width, height = rng.uniform(0.6, 1), rng.choice([2.05, rng.uniform(0.9, 1.9)])
    leaf = lump((0, 0, height / 2), (width, 0.05, height), Part.FRAME, boxy=0.03)
    pane = rng.uniform((0.2, 0.2), (0.8, 0.5)) * (width, height)
    return leaf + lump((0, 0, 0.68 * height), (pane[0], 0.08, pane[1]), Part.FRONT, boxy=0.03)


def vehicle(rng: np.random.Generator) -> Mesh:
    """A car, a van or a small lorry, over its own shadow."""
    is_car = rng.random() < 0.65
    length, width = rng.uniform((3.6, 1.6), (4.8, 1.9)) if is_car else rng.uniform((4.4, 1.8), (5.2, 2.2))
    waist, roof = rng.uniform((0.8, 1.35), (1.05, 1.75)) if is_car else rng.uniform((1.1, 1.9), (1.4, 2.4))
    cabin, middle = length * rng.uniform(0.5, 0.72), -length * rng.uniform(0.02, 0.12)
    roundness = rng.uniform(0.15, 0.4)
    glazing = [(middle, 0, waist - 0.05), (middle, 0, roof - 0.04)]
    pieces = [
        lump((0, 0, 0.02), (1.05 * length, 1.1 * width, 0.03), RUBBER, boxy=0.3),
        lump((0, 0, (waist + 0.2) / 2), (length, width, waist - 0.2), PAINT, boxy=roundness),
        tube(glazing, np.array([(0.55, 0.45), (0.4, 0.45)]) * (cabin, width), GLASS, sides=8, boxy=0.15),
        lump((middle, 0, roof - 0.04), (0.82 * cabin, 0.92 * width, 0.1), PAINT, boxy=0.25),
    ]
    if not is_car:
        height = roof * rng.uniform(1, 1.3) - 0.5
        load = (0.68 * length, 1.02 * width, height)
        pieces.append(lump((-0.16 * length, 0, 0.5 + height / 2), load, rng.choice([PAINT, LOAD]), boxy=0.06))
    for end, side in product((-1, 1), (-width, width)):
        wheel, lamp = (
            (0.31 * end * length, 0.46 * side, 0.33),
            (0.48 * end * length, 0.35 * side, waist - 0.2),
        )
        pieces += [lump(wheel, (0.72, 0.26, 0.68), RUBBER, boxy=0.8), lump(wheel, (0.4, 0.3, 0.4), LOAD)]
        pieces.append(lump(lamp, (0.22, 0.36, 0.2), LAMP if end > 0 else Part.SHOE, boxy=0.5))
        pieces.append(lump((0.49 * end * length, 0, 0.45), (0.12, 0.6 * width, 0.25), RUBBER, boxy=0.3))
        for share in (0.1, 1):
            foot, head = middle + end * share * cabin * np.array([0.53, 0.39])
            pieces.append(rod((foot, 0.44 * side, waist - 0.05), (head, 0.43 * side, roof), 0.06, PAINT))
    return reduce(add, pieces)
