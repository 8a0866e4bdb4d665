import numpy as np
import pytest

from tiledet.formats.frames import write_image
from tiledet.scene.camera import Camera

SCENE = """\
# The cafe on the corner
camera: {position: [3, -2, 3], tilt_deg: 35, fov_deg: 75}  # measured with a tape
background: empty.png
floor: [[0, 0], [6, 0], [6, 5], [0, 5]]
"""


@pytest.fixture
def camera():
    return Camera.mounted(size=(480, 360), position=(3, -2, 3), heading_deg=90, tilt_deg=35, fov_deg=75)


@pytest.fixture
def scene(tmp_path, camera):
    """The file of an empty room with a chequered floor, which `camera` sees."""
    floor = camera.to_floor(np.stack(np.meshgrid(np.arange(480), np.arange(360)), -1))
    squares = np.floor(np.nan_to_num(floor)).sum(-1) % 2
    write_image(tmp_path / "empty.png", np.uint8(90 + 40 * squares)[..., None].repeat(3, -1))
    (tmp_path / "scene.yaml").write_text(SCENE)
    return tmp_path / "scene.yaml"
