import numpy as np
import pytest

from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.survey.self_calibration import camera_from_walkers
from tiledet.survey.walkers import Walkers, find_walkers


def mounted(height, **angles):
    return Camera.mounted(size=(480, 360), position=(0, 0, height), heading_deg=90, **angles)


def walkers_in(empty, frames):
    return find_walkers(frames, empty)[0], empty


@pytest.mark.parametrize(
    ("truth", "mean_height"),
    [
        (mounted(5, tilt_deg=25, fov_deg=55, roll_deg=4), 1.7),
        (mounted(3, tilt_deg=30, fov_deg=110, fisheye=True), 1.4),
    ],
)
def test_walkers_give_the_floors_distances(clip, truth, mean_height):
    fit = camera_from_walkers(*walkers_in(*clip(truth, mean_height=mean_height)), mean_height)
    true, found = (camera.to_floor(fit.walkers.feet) @ [1, 1j] for camera in (truth, fit.camera))
    first, second = np.triu_indices(len(true), 1)
    assert np.median(np.abs(np.abs((found[first] - found[second]) / (true[first] - true[second])) - 1)) < 0.06
    assert (fit.camera.tilt_deg, fit.camera.roll_deg) == pytest.approx(
        (truth.tilt_deg, truth.roll_deg), abs=3
    )


def test_side_views_at_eye_level_are_refused_until_the_lens_and_height_are_given(clip):
    truth = mounted(1.6, tilt_deg=2, fov_deg=25)
    walkers, empty = walkers_in(*clip(truth, walks=12, headings=(-2, 2)))
    with pytest.raises(InputError, match=r"uncertain .* --fov and --camera-height"):
        camera_from_walkers(walkers, empty)
    camera = camera_from_walkers(walkers, empty, lens=truth, camera_height=1.6).camera
    assert camera.tilt_deg == pytest.approx(2, abs=0.5)
    np.testing.assert_array_equal(camera.matrix, truth.matrix)


def test_shapes_of_any_size_anywhere_are_refused():
    rng = np.random.default_rng(0)
    tracks, steps = np.divmod(np.arange(400), 10)
    feet = rng.uniform([50, 200], [400, 350], (40, 2))[tracks] + steps[:, None] * [5, 1]
    heads = feet - np.outer(rng.uniform(30, 180, 40)[tracks], [0, 1])
    with pytest.raises(InputError, match="level floor"):
        camera_from_walkers(Walkers(heads, feet, steps / 5, tracks), np.zeros((360, 480, 3), np.uint8))
