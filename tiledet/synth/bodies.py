"""Rigged bodies from anny, at rest: metres, feet on z = 0, facing +X, the left hand towards +Y."""

import contextlib
import io
import logging
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from tiledet.synth.cache import Arrays, cached

log = logging.getLogger(__name__)

# The bones that we move, parents first, under anny's names. The others follow their nearest ancestor.
PARENTS = {"pelvis": "pelvis", "spine_01": "pelvis", "spine_03": "spine_01", "neck_01": "spine_03"}
for _side in "lr":
    for _chain in (("spine_03", "upperarm", "lowerarm", "hand"), ("pelvis", "thigh", "calf", "foot")):
        _names = [_chain[0], *(f"{bone}_{_side}" for bone in _chain[1:])]
        PARENTS.update(zip(_names[1:], _names, strict=False))
BONES = {name: index for index, name in enumerate(PARENTS)}

POPULATION = 256
CHILD_SHARE = 0.06


@dataclass(frozen=True, kw_only=True)
class Body:
    """`vertices` (V, 3), `faces` (F, 3), `joints` (bones, 3) and skinning `weights` (V, bones)."""

    vertices: np.ndarray
    faces: np.ndarray
    joints: np.ndarray
    weights: np.ndarray
    female: bool

    @property
    def stature(self) -> float:
        return float(self.vertices[:, 2].max())

    def joint(self, bone: str) -> np.ndarray:
        return self.joints[BONES[bone]]


@cache
def population() -> list[Body]:
    """Women, men and a few children, of every age and build."""
    made = cached("bodies", _ask_anny, made_by=("synth/bodies.py",))
    return [
        Body(vertices=vertices, faces=made["faces"], joints=joints, weights=made["weights"], female=female)
        for vertices, joints, female in zip(made["vertices"], made["joints"], made["female"], strict=True)
    ]


def _ask_anny() -> Arrays:
    log.info("Building the virtual humans' bodies. This happens once, and takes a minute or two.")
    rng = np.random.default_rng(0)
    female = rng.random(POPULATION) < 0.5
    child = rng.random(POPULATION) < CHILD_SHARE
    adult_stature = np.where(female, 1.64, 1.76) + 0.06 * rng.standard_normal(POPULATION).clip(-2, 2)
    stature = np.where(child, rng.uniform(1.15, 1.5, POPULATION), adult_stature)
    phenotypes = {
        "gender": np.abs(female - rng.uniform(0, 0.2, POPULATION)),
        "age": np.where(child, np.interp(stature, (1.15, 1.5), (0.2, 0.4)), rng.uniform(0.55, 1, POPULATION)),
        "muscle": rng.uniform(0.2, 0.8, POPULATION),
        "weight": rng.uniform(0.25, 1, POPULATION),
        "height": rng.uniform(0.2, 0.5, POPULATION),
    }
    # Its mesh library announces itself at length.
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        import anny

        model = anny.Anny(
            rig="game_engine",
            topology="notoes_collapse10pc",
            skinning_method="lbs",
        )
        rest = model(phenotype_kwargs={name: torch.from_numpy(value) for name, value in phenotypes.items()})

    facing_x = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    vertices = rest["rest_vertices"].numpy() @ facing_x
    joints = rest["rest_bone_heads"].numpy()[:, [model.bone_labels.index(bone) for bone in BONES]] @ facing_x
    sole = vertices[..., 2].min(axis=1)[:, None, None] * np.array([0, 0, 1])
    scale = (stature / np.ptp(vertices[..., 2], axis=1))[:, None, None]

    moved_by: list[int] = []
    for name, parent in zip(model.bone_labels, model.bone_parents, strict=True):
        moved_by.append(BONES.get(name, moved_by[parent] if parent >= 0 else 0))
    weights = np.zeros((vertices.shape[1], len(BONES)), np.float32)
    slots = np.arange(len(weights))[:, None], np.array(moved_by)[model.vertex_bone_indices.numpy()]
    np.add.at(weights, slots, model.vertex_bone_weights.numpy())
    return {
        "vertices": ((vertices - sole) * scale).astype(np.float32),
        "joints": ((joints - sole) * scale).astype(np.float32),
        "faces": model.faces.numpy(),
        "weights": weights,
        "female": female,
    }
