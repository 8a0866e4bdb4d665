"""What a map of the floor takes from a camera."""

import numpy as np

from tiledet.scene.camera import Camera
from tiledet.scene.scene import PERSON_HEIGHT

SMALLEST_PERSON = 0.06  # of the picture's height: a floor without an outline is mapped that far


def facing(camera: Camera) -> float:
    """The radians from +X at which it looks over the floor; from overhead, those of its picture's top."""
    _, down, forward = camera.rotation[:, :2]
    x, y = forward if np.hypot(*forward) > 0.3 else -down
    return float(np.arctan2(y, x))


def floor_worth_mapping(camera: Camera) -> np.ndarray:
    """(N, 2) points that cover the floor on which people are large enough to matter."""
    return camera.floor_in_view(camera.matrix[1, 1] * PERSON_HEIGHT / (SMALLEST_PERSON * camera.size[1]))
