"""Random articulations, and the skinning that applies them. Angles are in degrees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from tiledet.synth.bodies import BONES, PARENTS, Body

# A limb is (swing forward from hanging, spread outward) for its upper segment, then its lower one.
Limb = tuple[float, float, float, float]
SIDES = {"l": 1, "r": -1}


@dataclass(frozen=True, kw_only=True)
class Pose:
    """`arms` (relative to the chest) and `legs` are left, right; `trunk` and `head` are roll, pitch, yaw."""

    arms: tuple[Limb, Limb]
    legs: tuple[Limb, Limb]
    trunk: np.ndarray
    head: np.ndarray


def upright_pose(rng: np.random.Generator, gait: float | None = None) -> Pose:
    """Walking or standing, with arms that swing, rest, hold something, wave or clap.

    Given a `gait`, in radians of the walking cycle, the figure walks and is that far on.
    """
    walking = rng.random() < 0.7 or gait is not None
    stride = rng.uniform(14, 28) if walking else rng.uniform(0, 6)
    phase = rng.uniform(0, 2 * np.pi) + (gait or 0)
    legs, arms = [], []
    for step in (phase, phase + np.pi):
        hip = stride * (np.sin(step) + 0.2)
        # The knee folds while its leg swings forward, and is nearly straight while it bears weight.
        knee = rng.uniform(2, 8) + stride * 2.2 * max(0, np.cos(step + 0.5)) ** 2
        spread = rng.uniform(-2, 2 if walking else 6)
        legs.append((hip, spread, hip - knee, spread - 1))
        swing = -rng.uniform(0.2, 1) * stride * np.sin(step)
        arms.append((swing - 3, rng.uniform(6, 14), swing + rng.uniform(5, 35), rng.uniform(-2, 10)))
    activity = rng.choice(["swing", "pockets", "hold", "wave", "clap"], p=[0.55, 0.2, 0.17, 0.04, 0.04])
    if activity in ("pockets", "clap"):
        arms = [_arm(activity, rng)] * 2
    elif activity != "swing":
        arms[rng.integers(2)] = _arm(activity, rng)
    stoop = rng.uniform(10, 40) if rng.random() < 0.1 else rng.normal(3, 3)
    return Pose(
        arms=(arms[0], arms[1]),
        legs=(legs[0], legs[1]),
        trunk=rng.normal((0, stoop, 0), (2, 0, 7)),
        head=rng.normal((0, 6, 0), (4, 10, 20)),
    )


def stooping_pose(rng: np.random.Generator) -> Pose:
    """On their feet at a chair or a table: looking down, bent over it, reaching for it, or all but risen."""
    stoop, crouch = rng.triangular(0, 15, 55), rng.triangular(0, 0, 30)
    legs = [
        (hip := crouch + rng.normal(3, 9), rng.uniform(-2, 10), hip - 1.8 * crouch - rng.uniform(2, 15), 0.0)
        for _ in SIDES
    ]
    # Arms are posed relative to the chest, but hang by gravity.
    left, right = (
        (upper + stoop, spread, lower + stoop, fan)
        for upper, spread, lower, fan in (_arm(each, rng) for each in rng.choice(["hang", "reach"], 2))
    )
    return Pose(
        arms=(left, right),
        legs=(legs[0], legs[1]),
        trunk=rng.normal((0, stoop, 0), (6, 0, 14)),
        head=rng.normal((0, 15, 0), (6, 14, 25)),
    )


def sitting_pose(rng: np.random.Generator) -> Pose:
    """Upright, leaning back or over a table, with arms on the lap or the table, eating or waving."""
    activities, shares = ["lap", "table", "hold", "eat", "wave"], [0.35, 0.3, 0.18, 0.13, 0.04]
    left, right = (_arm(activity, rng) for activity in rng.choice(activities, 2, p=shares))
    thigh = rng.uniform(72, 95)  # Higher seats slope the thighs down.
    legs = [(thigh, rng.uniform(-4, 18), rng.uniform(-30, 45), rng.uniform(-8, 6)) for _ in SIDES]
    return Pose(
        arms=(left, right),
        legs=(legs[0], legs[1]),
        trunk=rng.normal((0, rng.triangular(-32, 0, 44), 0), (4, 0, 10)),
        head=rng.normal((0, 8, 0), (5, 13, 25)),
    )


STANCES: dict[str, Callable[[np.random.Generator], Pose]] = {
    "standing": upright_pose,
    "stooping": stooping_pose,
    "sitting": sitting_pose,
}


def _arm(activity: str, rng: np.random.Generator) -> Limb:
    low, high = {
        "pockets": ((-22, 10, 20, -28), (-5, 20, 55, -10)),
        "hold": ((-10, 6, 65, -45), (20, 18, 135, 0)),
        "hang": ((-20, 6, -10, -10), (10, 25, 35, 20)),
        "reach": ((-5, 5, 10, -15), (55, 45, 80, 45)),
        "wave": ((60, 35, 150, -10), (140, 70, 180, 35)),
        "clap": ((10, 8, 85, -42), (40, 22, 125, -10)),
        "lap": ((-5, 6, 50, -40), (20, 22, 85, 0)),
        "table": ((25, 8, 85, -55), (60, 32, 120, 0)),
        "eat": ((20, 5, 140, -40), (55, 25, 170, -15)),
    }[activity]
    return tuple(rng.uniform(low, high))


def bone_transforms(body: Body, pose: Pose) -> np.ndarray:
    """(bones, 3, 4): for each bone, the rigid map from rest to the pose. The pelvis stays put."""
    angles = [0.4 * pose.trunk, 0.75 * pose.trunk, pose.trunk, pose.trunk + pose.head]
    trunk = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    turns = dict(zip(BONES, trunk, strict=False))
    for (side, outward), arm, leg in zip(SIDES.items(), pose.arms, pose.legs, strict=True):
        for chain, limb, frame in (
            (("upperarm", "lowerarm", "hand"), arm, turns["spine_03"]),
            (("thigh", "calf", "foot"), leg, np.eye(3)),
        ):
            upper, lower, end = (f"{bone}_{side}" for bone in chain)
            for bone, tip, (swing, spread) in ((upper, lower, limb[:2]), (lower, end, limb[2:])):
                at_rest = body.joint(tip) - body.joint(bone)
                turns[bone] = frame @ _turn_between(at_rest, _direction(swing, outward * spread))
            turns[end] = turns[lower]

    transforms = np.zeros((len(BONES), 3, 4))
    transforms[0] = np.eye(3, 4)
    for bone, index in BONES.items():
        joint = body.joint(bone)
        moved = transforms[BONES[PARENTS[bone]]] @ np.append(joint, 1)
        transforms[index] = np.column_stack([turns[bone], moved - turns[bone] @ joint])
    return transforms


def skin(vertices: np.ndarray, weights: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """Linear blend skinning of (V, 3) vertices with (V, bones) weights."""
    blended = (weights @ transforms.reshape(len(transforms), 12)).reshape(-1, 3, 4)
    return np.einsum("vij,vj->vi", blended[..., :3], vertices) + blended[..., 3]


def _direction(swing_deg: float, spread_deg: float) -> np.ndarray:
    swing, spread = np.radians([swing_deg, spread_deg])
    return np.array([np.sin(swing) * np.cos(spread), np.sin(spread), -np.cos(swing) * np.cos(spread)])


def _turn_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The shortest rotation from one direction to a unit other, as two reflections."""
    halfway = start / np.linalg.norm(start) + end
    halfway /= np.linalg.norm(halfway)
    return (np.eye(3) - 2 * np.outer(end, end)) @ (np.eye(3) - 2 * np.outer(halfway, halfway))
