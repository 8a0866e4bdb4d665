import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tiledet.errors import InputError
from tiledet.scene.calibration import has_pose, read_calibration, read_lens, write_calibration
from tiledet.scene.camera import Camera

SIZE = (640, 480)
IDEAL = Camera.mounted(size=SIZE, position=(1, -6, 4), heading_deg=80, tilt_deg=30, fov_deg=60, roll_deg=2)
TRUTH = replace(IDEAL, distortion=[-0.1, 0.02, 0.001, -0.002, 0])
POINTS = np.random.default_rng(0).uniform([0, -1, 0], [4, 3, 2], (30, 3))
OPENCV = {
    "image_width": 640,
    "image_height": 480,
    "camera_matrix": TRUTH.matrix,
    "distortion_coefficients": TRUTH.distortion[None],
    "rvec": cv2.Rodrigues(TRUTH.rotation)[0],
    "tvec": TRUTH.translation[:, None],
}
PROJECTION = IDEAL.matrix @ np.column_stack([IDEAL.rotation, IDEAL.translation])


def stored(suffix, **changes):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in (OPENCV | changes).items():
        if value is not None:
            file.write(name, value)
    return file.releaseAndGetString()


def as_json(**values):
    return json.dumps(values, default=np.ndarray.tolist, indent="\t")


def town_centre():
    names = "FocalLengthX FocalLengthY PrincipalPointX PrincipalPointY Skew"
    names += " TranslationX TranslationY TranslationZ"
    names += " RotationX RotationY RotationZ RotationW DistortionK1 DistortionK2 DistortionP1 DistortionP2"
    quaternion = Rotation.from_matrix(TRUTH.rotation).as_quat()
    lens = TRUTH.matrix[[0, 1, 0, 1, 0], [0, 1, 2, 2, 1]]
    values = [*lens, *TRUTH.translation, *quaternion, *TRUTH.distortion[:4]]
    return "".join(f"{name} = {value}\n" for name, value in zip(names.split(), values, strict=True))


def rows(matrix, separator=" "):
    return "\n".join(separator.join(map(str, row)) for row in matrix)


def tsai(kappa):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<Camera name="door"><Geometry width="640" height="480" ncx="660" nfx="640" dx="0.005" dy="0.0052"/>
<Intrinsic focal="4" kappa1="{kappa}" cx="300" cy="250" sx="1.02"/>
<Extrinsic tx="-2000" ty="500" tz="8000" rx="2.1" ry="-0.2" rz="-0.1"/></Camera>"""


ROS_FILE = f"""image_width: 640
image_height: 480
camera_name: door
camera_matrix: {{rows: 3, cols: 3, data: {TRUTH.matrix.ravel().tolist()}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {TRUTH.distortion.tolist()}}}
rectification_matrix: {{rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}}
projection_matrix: {{rows: 3, cols: 4, data: [500, 0, 320, -40, 0, 500, 240, 0, 0, 0, 1, 0]}}
"""
ROS_MESSAGE = f"""header:
  frame_id: "door"
height: 480
width: 640
distortion_model: "plumb_bob"
D: {TRUTH.distortion.tolist()}
K: {TRUTH.matrix.ravel().tolist()}
R: [1, 0, 0, 0, 1, 0, 0, 0, 1]
P: [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]
roi:
  height: 0
  width: 0
---
"""
GOOD = {
    "yaml": stored(".yml"),
    "old yaml": "%YAML:1.0\n" + stored(".yml").split("---\n")[1],
    "carriage returns": stored(".yml").replace("\n", "\r"),
    "xml": stored(".xml"),
    "json": stored(".json"),
    "short names": as_json(K=TRUTH.matrix, D=TRUTH.distortion, R=TRUTH.rotation, t=TRUTH.translation),
    "nested": as_json(
        intrinsics={"cameraMatrix": TRUTH.matrix, "distCoeffs": TRUTH.distortion},
        extrinsics=np.column_stack([TRUTH.rotation, TRUTH.translation]),
    ),
    "millimetres": stored(".yml", tvec=TRUTH.translation * 1000, units="mm"),
    "larger": stored(
        ".yml", image_width=1280, image_height=960, camera_matrix=TRUTH.resized((1280, 960)).matrix
    ),
    "town centre": town_centre(),
    "windows": "\ufeffTown centre\r\n\r\n" + town_centre().lower().replace("\n", "\r\n"),
}
BAD = {
    "millimetres taken for metres": stored(".yml", tvec=TRUTH.translation * 1000),
    "centimetres taken for metres": stored(".yml", tvec=TRUTH.translation * 100),
    "4 m under the floor": stored(".yml", tvec=-TRUTH.translation),
    "another aspect": stored(".yml", image_height=360),
    "transposed": stored(".yml", camera_matrix=TRUTH.matrix.T.copy()),
    "tvec is missing": stored(".yml", tvec=None),
    "not a rotation": stored(".yml", rvec=-TRUTH.rotation),
    "fisheye or pinhole": stored(".yml", distortion_coefficients=TRUTH.distortion[:4]),
    "lens model 'omni'": stored(".yml", distortion_model="omni"),
    "made for about 1280x960": rows(
        IDEAL.resized((1280, 960)).matrix @ np.linalg.inv(IDEAL.matrix) @ PROJECTION
    ),
    "more than once": town_centre() + "FocalLengthX = 900",
    "has 2 numbers": town_centre().replace("319.5", "319,5"),
    "has 9 numbers, not 12": rows(IDEAL.matrix),
    "singular": rows(np.ones((3, 4))),
    "no pose": ROS_FILE,
    "not a calibration": "",
    "not valid XML": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>',
    "not valid YAML": 'a: "\\U99999999"',
    "nested too deeply": "a: &a [*a]",
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "camera").write_bytes(text.encode())
        return tmp_path / "camera"

    return save


@pytest.mark.parametrize("name", GOOD)
def test_each_form_gives_opencvs_pixels(saved, name):
    expected = cv2.projectPoints(POINTS, OPENCV["rvec"], OPENCV["tvec"], TRUTH.matrix, TRUTH.distortion)[0]
    camera = read_calibration(saved(GOOD[name]), SIZE)
    np.testing.assert_allclose(camera.project(POINTS), expected[:, 0], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        rows(PROJECTION),
        rows(-0.01 * PROJECTION, ";"),
        f"P = [\n{rows(PROJECTION, ', ')}]",
        as_json(P=PROJECTION),
    ],
)
def test_a_projection_matrix_of_any_scale(saved, text):
    x, y, w = PROJECTION @ np.column_stack([POINTS, np.ones(30)]).T
    np.testing.assert_allclose(read_calibration(saved(text), SIZE).project(POINTS).T, [x / w, y / w])


@pytest.mark.parametrize("text", [ROS_FILE, ROS_MESSAGE])
def test_ros_gives_a_lens_and_no_pose(saved, text):
    lens = read_lens(saved(text))
    assert lens.to_dict() == replace(TRUTH, rotation=np.eye(3), translation=np.zeros(3)).to_dict()
    assert not has_pose(lens)


@pytest.mark.parametrize("kappa", [0, 0.005, 0.05, -0.01])
def test_tsai_agrees_with_tsais_equations(saved, kappa):
    pixels = np.random.default_rng(0).uniform([-50, -50], [690, 530], (500, 2))
    on_sensor = (pixels - [300, 250]) * [0.005 * 660 / 640 / 1.02, 0.0052]
    undistorted = on_sensor * (1 + kappa * (on_sensor**2).sum(1, keepdims=True))
    in_camera = np.column_stack([undistorted, np.full(500, 4)]) * 1500
    world = Rotation.from_euler("xyz", [2.1, -0.2, -0.1]).inv().apply(in_camera - [-2000, 500, 8000])
    np.testing.assert_allclose(read_calibration(saved(tsai(kappa))).project(world / 1000), pixels, atol=0.05)


@pytest.mark.parametrize(("sequence", "pixels"), [("pets09-s2l1", 3), ("tud-stadtmitte", 6)])
def test_tsai_puts_true_positions_at_the_boxes_feet(data, sequence, pixels):
    truth = np.loadtxt(data / sequence / "gt.txt", delimiter=",")
    feet = truth[:, 2:4] + truth[:, 4:6] * [0.5, 1]
    projected = read_calibration(data / sequence / "calibration.xml").project(truth[:, 7:10])
    assert np.median(np.linalg.norm(projected - feet, axis=1)) < pixels


@pytest.mark.parametrize("camera", [TRUTH, replace(IDEAL, fisheye=True, distortion=[0.02, 0.01, 0, 0])])
def test_what_is_written_reads_back(tmp_path, camera):
    write_calibration(tmp_path / "a.yml", camera)
    np.testing.assert_allclose(read_calibration(tmp_path / "a.yml").project(POINTS), camera.project(POINTS))


@pytest.mark.parametrize("cause", BAD)
def test_refusals_name_the_file_and_the_cause(saved, cause):
    with pytest.raises(InputError, match=f"camera:.*{cause}"):
        read_calibration(saved(BAD[cause]), SIZE)


@pytest.mark.filterwarnings("error")
def test_damaged_files_give_a_camera_or_an_input_error(saved, damaged):
    refused = 0
    for text in damaged([*GOOD.values(), tsai(0.005), ROS_MESSAGE, rows(PROJECTION)], 600):
        try:
            camera = read_lens(saved(text), SIZE)
        except InputError:
            refused += 1
        else:
            assert np.isfinite(camera.rays(camera.matrix[:2, 2])).all(), text
    assert refused > 100
