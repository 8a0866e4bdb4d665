import json

import numpy as np
import pytest

from tiledet.errors import InputError
from tiledet.formats.frames import write_image
from tiledet.scene.furniture import solids, standable
from tiledet.scene.scene import load_scene

CAMERA = "camera: {position: [3, -1, 3], heading_deg: 90, tilt_deg: 35, fov_deg: 80}\n"
HEAD = CAMERA + "background: empty.png\n"
FLOOR = "floor: [[0, 0], [6, 0], [6, 6], [0, 6]]\n"
FULL = f"""{HEAD}{FLOOR}tables:
  - &table {{id: 007, center: [2, 2], size: [1.4, 0.6]}}
  - {{<<: *table, id: no, center: [4, 2]}}
seats:
  - {{id: 1.10, position: [2, 1.4], facing_deg: 90}}
benches:
  - {{id: B, center: [3, 5], size: [1.8, 0.5], facing_deg: 270}}
obstacles:
  - {{shape: wall, id: W, start: [0, 3], end: [1, 3]}}
  - {{shape: cylinder, id: C, center: [5, 4], radius: 0.2, height: 2}}
areas:
  - {{polygon: [[0, 0], [1, 0], [1, 1]], activity: inaccessible}}
zones:
lines:
  - {{id: door, start: [0, 0], end: [1, 0]}}
unsure: [[1, 2, 30, 40]]
"""


@pytest.fixture
def load(tmp_path):
    write_image(tmp_path / "empty.png", np.zeros((48, 64, 3), np.uint8))

    def from_text(text):
        (tmp_path / "scene.yaml").write_bytes(text.encode())
        return load_scene(tmp_path)

    return from_text


@pytest.mark.parametrize("text", [FULL, "\ufeff" + FULL.replace("\n", "\r\n")])
def test_ids_stay_as_typed_and_benches_give_seats(load, text):
    scene = load(text)
    assert [(table.id, table.size) for table in scene.room.tables] == [
        ("007", (1.4, 0.6)),
        ("no", (1.4, 0.6)),
    ]
    seats = scene.room.all_seats
    assert [(seat.id, seat.chair) for seat in seats] == [("1.10", True), *((f"B.{n}", False) for n in "123")]
    np.testing.assert_allclose([seat.position for seat in seats[1:]], [[3.6, 5], [3, 5], [2.4, 5]])
    assert scene.camera.size == (64, 48)


def test_a_calibration_can_stand_inline(load):
    camera = load(HEAD).camera
    inline = load(f"camera: {json.dumps(camera.resized((128, 96)).to_dict())}\nbackground: empty.png").camera
    np.testing.assert_allclose(inline.project([3, 3, 1]), camera.project([3, 3, 1]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tables:", "tabels:", ":4: tabels: unknown key; did you mean tables"),
        ("facing_deg: 90", "facing: 90", r":8: seats\[0\].facing: unknown key; did you mean facing_deg"),
        ("[2, 1.4]", "[2, far]", r":8: seats\[0\].position\[1\]: should be a valid number, not 'far'"),
        ("[2, 1.4]", "[2, nan]", r":8: seats\[0\].position\[1\]"),
        ("[2, 1.4]", "[2, 14]", r":8: seats\[0\]: seat '1.10' is 8.00 m outside the floor"),
        ("radius: 0.2, ", "", r":13: obstacles\[1\].radius: is missing"),
        ("shape: wall, ", "", r":12: obstacles\[0\]: needs a shape: box, cylinder, wall or mesh"),
        ("id: 1.10", "id: B.2", r":10: benches\[0\].id: 'B.2' is used twice"),
        ("zones:", "seats:", ":16: seats: is given twice"),
        ("heading_deg: 90, tilt_deg: 35", "heading_deg: 270, tilt_deg: 5", ":3: floor: the camera sees none"),
        ("-1, 3]", "-1, -3]", ":1: camera: .*under the floor"),
        ("-1, 3]", "-1, 3000]", ":1: camera: .*millimetres"),
        ("empty.png", "gone.png", ":2: background: no such file"),
        ("[6, 6], [0, 6]]", "[9, 0]]", ":3: floor: the corners lie in a line"),
        ("[6, 6], [0, 6]]", "[0, 6], [6, 6]]", ":3: floor: two edges cross"),
        ("end: [1, 0]", "end: [0, 0]", r":18: lines\[0\]: starts where it ends"),
        ("end: [1, 0]", "end: [1, 0], left: right", r":18: lines\[0\]: both of its sides are named"),
        ("zones:", "zones: ]", ":16: is not valid YAML"),
    ],
)
def test_mistakes_come_with_their_line(load, old, new, message):
    with pytest.raises(InputError, match="scene.yaml" + message):
        load(FULL.replace(old, new))


def test_aliases_cannot_blow_up(load):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(InputError, match="more than 100,000 values"):
        load("a0: &a0 x\n" + levels)


@pytest.mark.filterwarnings("error")
def test_damaged_files_give_a_usable_scene_or_an_input_error(load, damaged):
    refused = 0
    for text in damaged([FULL, HEAD], 300):
        try:
            scene = load(text)
        except InputError:
            refused += 1
        else:
            assert all(np.isfinite(solid.mesh.vertices).all() for solid in solids(scene)), text
            assert standable(scene, np.ones((2, 2))).shape == (2,)
    assert refused > 100


def test_the_cafe(data):
    scene = load_scene(data / "cafe" / "cam0" / "scene.yaml")
    assert (len(scene.room.tables), len(scene.room.all_seats), scene.camera.size) == (7, 17, (1928, 1456))
