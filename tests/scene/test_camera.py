import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tiledet.scene.camera import Camera

BASE = Camera.mounted(
    size=(640, 480), position=(1, -2, 3), heading_deg=70, tilt_deg=30, fov_deg=70, roll_deg=4
)
PINHOLES = [
    [0, 0, 0, 0],
    [-0.2, 0.05, 0.002, -0.003, 0.01],
    [0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.02],
    [-0.1, 0.02, 0.001, 0.002, 0, 0, 0, 0, 0.002, -0.001, 0.001, 0.0005],
]
FISHEYE = replace(BASE, fisheye=True, distortion=[0.02, -0.01, 0.002, -0.0001])
LENSES = [*(replace(BASE, distortion=each) for each in PINHOLES), FISHEYE]


@pytest.mark.parametrize("camera", LENSES)
def test_projection_equals_opencvs(camera):
    rng = np.random.default_rng(0)
    points = (rng.uniform([-2, -2, 3], [2, 2, 9], (200, 3)) - camera.translation) @ camera.rotation
    project = cv2.fisheye.projectPoints if camera.fisheye else cv2.projectPoints
    pose = cv2.Rodrigues(camera.rotation)[0], camera.translation
    expected = project(points[:, None], *pose, camera.matrix, camera.distortion)[0][:, 0]
    np.testing.assert_allclose(camera.project(points), expected, atol=1e-6)


@pytest.mark.parametrize("camera", LENSES)
def test_rays_invert_projection_past_the_edges(camera):
    pixels = np.random.default_rng(1).uniform([-60, -60], [700, 540], (5, 40, 2))
    rays = camera.rays(pixels)
    np.testing.assert_allclose(np.linalg.norm(rays, axis=-1), 1)
    np.testing.assert_allclose(camera.project(camera.centre + 4 * rays), pixels, atol=0.01)


def test_points_behind_or_past_the_fold_have_no_pixel():
    camera = replace(Camera.ideal((640, 480), 70), distortion=[-0.3, 0, 0, 0])  # folds at r = 1.054
    pixels = camera.project([[0, 0, 1], [1.0, 0, 1], [1.1, 0, 1], [0, 0, -1]])
    assert np.isfinite(pixels).all(1).tolist() == [True, True, False, False]


def test_a_fisheye_sees_past_ninety_degrees():
    camera = Camera.ideal((400, 400), 220, fisheye=True)
    ray = [np.sin(np.radians(110)), 0, np.cos(np.radians(110))]
    np.testing.assert_allclose(camera.project(ray), [399.5, 199.5])
    np.testing.assert_allclose(camera.rays([399.5, 199.5]), ray, atol=1e-9)
    np.testing.assert_allclose(camera.project([0, 0, 1]), [199.5, 199.5])


def test_mounting_angles_mean_what_they_say():
    camera = Camera.mounted(size=(641, 481), position=(1, 2, 3), heading_deg=90, tilt_deg=45, fov_deg=100)
    np.testing.assert_allclose(camera.to_floor([320, 240]), [1, 5])
    assert camera.to_floor([600, 240])[0] > 1
    assert (BASE.tilt_deg, BASE.roll_deg, BASE.fov_deg) == pytest.approx((30, 4, 70))
    assert np.isnan(BASE.to_floor([320, -200])).all()


def test_resizing_keeps_the_images_corners():
    np.testing.assert_allclose(BASE.resized((160, 120)).rays([159.5, -0.5]), BASE.rays([639.5, -0.5]))


def test_survives_json():
    copy = Camera.from_dict(json.loads(json.dumps(FISHEYE.to_dict())))
    np.testing.assert_array_equal(copy.project([2, 3, 1]), FISHEYE.project([2, 3, 1]))
