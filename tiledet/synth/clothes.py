"""Clothes, hair and bags: the body's own surface inflated, and a few shapes tied to its bones."""

from collections.abc import Iterator

import numpy as np

from tiledet.synth.bodies import BONES, Body
from tiledet.synth.meshes import Mesh, Part, lump, tube

PART_OF_BONE = {
    "pelvis": Part.BOTTOM,
    "spine": Part.TOP,
    "neck": Part.SKIN,
    "upperarm": Part.SLEEVE,
    "lowerarm": Part.FOREARM,
    "hand": Part.SKIN,
    "thigh": Part.BOTTOM,
    "calf": Part.SHIN,
    "foot": Part.SHOE,
}
PARTS = np.array([PART_OF_BONE[bone.split("_")[0]] for bone in BONES], np.uint8)


def dress(body: Body, rng: np.random.Generator, *, carrying: bool) -> tuple[Mesh, np.ndarray]:
    """The dressed body at rest, and its (V, bones) skinning weights."""
    in_parka = rng.random() < 0.25
    # Metres of cloth and air, from a shirt to a padded jacket, and on to a parka.
    bulk = rng.uniform(0.045, 0.085) if in_parka else rng.triangular(0.005, 0.025, 0.06)
    mesh = _inflate(body, _cut(body, rng), bulk, rng)
    weights = [body.weights]
    if in_parka or rng.random() < 0.55:
        hem, hem_weights = _hem(body, bulk, rng)
        mesh += hem
        weights.append(hem_weights)
    extras = [*_headwear(body, rng), *(_bags(body, bulk, rng) if carrying else ())]
    if in_parka:
        collar = body.joint("neck_01") - np.array([0.09, 0, rng.uniform(0, 0.06)])
        size = rng.uniform((0.26, 0.32, 0.16), (0.38, 0.48, 0.28))
        extras.append(("spine_03", lump(collar, size, rng.choice([Part.SHOULDERS, Part.FRONT]))))
    for bone, extra in extras:
        mesh += extra
        weights.append(np.eye(len(BONES))[np.full(len(extra.vertices), BONES[bone])])
    return mesh, np.concatenate(weights)


def _cut(body: Body, rng: np.random.Generator) -> np.ndarray:
    """(F,) the part that each face of the body belongs to."""
    parts = PARTS[body.weights[body.faces].sum(axis=1).argmax(axis=1)]
    x, y, z = body.vertices[body.faces].mean(axis=1).T
    neck, hips = body.joint("neck_01"), body.joint("pelvis")
    parts[(parts == Part.BOTTOM) & (z > hips[2] + rng.uniform(-0.12, 0.08))] = Part.TOP
    parts[(parts == Part.TOP) & (x > hips[0] + 0.03) & (np.abs(y) < rng.uniform(0.03, 0.09))] = Part.FRONT
    head = (parts == Part.SKIN) & (np.abs(y) < 0.15)
    parts[head & (z < neck[2] + rng.uniform(0, 0.07))] = Part.TOP
    parts[np.isin(parts, (Part.TOP, Part.SLEEVE)) & (z > neck[2] - rng.uniform(0.08, 0.25))] = Part.SHOULDERS
    # The hairline runs from the brow down to the nape.
    brow, nape = body.stature - rng.uniform(0.04, 0.1), body.stature - rng.uniform(0.17, 0.24)
    parts[head & (z > np.interp(x - neck[0], (0, 0.12), (nape, brow)))] = Part.HAIR
    return parts


def _inflate(body: Body, parts: np.ndarray, bulk: float, rng: np.random.Generator) -> Mesh:
    thickness = np.full(len(Part), bulk)
    thickness[[Part.SKIN, Part.HAIR, Part.SHOE]] = 0.002, rng.uniform(0.008, 0.032), 0.012
    thickness[[Part.SLEEVE, Part.FOREARM]] *= 0.8
    thickness[[Part.BOTTOM, Part.SHIN]] = rng.uniform(0.004, 0.028) * np.array([0.8, 1.2])
    corners = body.faces.ravel()
    per_vertex = np.bincount(corners, thickness[parts].repeat(3)) / np.bincount(corners)
    creases = rng.uniform(0.7, 1.3, len(per_vertex))
    normals = Mesh(body.vertices, body.faces, parts).normals()
    return Mesh(body.vertices + normals * (per_vertex * creases)[:, None], body.faces, parts)


def _hem(body: Body, bulk: float, rng: np.random.Generator) -> tuple[Mesh, np.ndarray]:
    """What hangs over the hips: a jacket, a long coat or a skirt. Each side follows its thigh."""
    hips = body.joint("pelvis")
    skirt = body.female and rng.random() < 0.3
    drop = rng.uniform(0.3, 0.75) if skirt else rng.triangular(0.08, 0.12, 0.55)
    girdle = body.vertices[
        (np.abs(body.vertices[:, 2] - hips[2]) < 0.1) & (PARTS[body.weights.argmax(1)] == Part.BOTTOM)
    ]
    centre, radii = (girdle.max(0) + girdle.min(0)) / 2, np.ptp(girdle, axis=0)[:2] / 2 + bulk + 0.005
    levels = np.array([-drop, -drop / 2, 0.02, 0.25]) * body.stature / 1.7
    flare = np.array([1 + drop * rng.uniform(0.1, 0.6), 1.06, 1, 0.85])
    centres = [(centre[0], 0, hips[2] + level) for level in levels]
    mesh = tube(centres, flare[:, None] * radii, Part.BOTTOM if skirt else Part.TOP)
    _, y, z = mesh.vertices.T
    on_legs, on_left = np.clip((hips[2] - z) / 0.3, 0, 0.85), np.clip(0.5 + y / 0.2, 0, 1)
    weights = np.zeros((len(y), len(BONES)))
    weights[:, BONES["pelvis"]] = 1 - on_legs
    weights[:, BONES["thigh_l"]], weights[:, BONES["thigh_r"]] = on_legs * on_left, on_legs * (1 - on_left)
    return mesh, weights


def _headwear(body: Body, rng: np.random.Generator) -> Iterator[tuple[str, Mesh]]:
    neck = body.joint("neck_01")
    skull = np.array([neck[0] + 0.03, 0, body.stature - 0.1])
    if rng.random() < (0.65 if body.female else 0.05):
        length = rng.uniform(0.25, 0.45)
        size = np.array([0.17, rng.uniform(0.12, 0.24), length])
        yield "neck_01", lump(skull + np.array([-0.05, 0, 0.1 - length / 2]), size, Part.HAIR, boxy=0.7)
    style = rng.choice(["bare", "hood down", "hood up", "hat"], p=[0.55, 0.3, 0.07, 0.08])
    if style == "hood down":
        size = rng.uniform((0.18, 0.22, 0.13), (0.28, 0.36, 0.22))
        yield "spine_03", lump(neck - np.array([0.07, 0, 0]), size, Part.SHOULDERS)
    elif style == "hood up":
        yield "neck_01", lump(skull - np.array([0.03, 0, 0.03]), (0.26, 0.25, 0.35), Part.SHOULDERS, boxy=0.8)
    elif style == "hat":
        size = rng.uniform((0.24, 0.2, 0.1), (0.33, 0.28, 0.17))
        yield "neck_01", lump(skull + np.array([0.02, 0, 0.07]), size, Part.HAIR)


def _bags(body: Body, bulk: float, rng: np.random.Generator) -> Iterator[tuple[str, Mesh]]:
    if rng.random() < 0.22:
        size = rng.uniform((0.14, 0.26, 0.33), (0.26, 0.36, 0.52))
        back = body.joint("spine_03") + np.array([-0.07 - bulk - size[0] / 2, 0, rng.uniform(-0.02, 0.1)])
        yield "spine_03", lump(back, size, Part.BAG, boxy=0.6)
    if rng.random() < 0.25:
        size = rng.uniform((0.22, 0.08, 0.2), (0.45, 0.2, 0.4))
        beside = (rng.uniform(-0.1, 0.1), rng.choice([-1, 1]) * (0.24 + bulk), rng.uniform(-0.45, 0.1))
        yield "pelvis", lump(body.joint("pelvis") + beside, size, Part.BAG, boxy=0.4)
