from importlib.resources import files

import numpy as np

from tiledet.scene.calibration import read_calibration
from tiledet.synth.restaurant import write_restaurant


def test_the_pets_camera_is_the_published_one(data):
    ours = read_calibration(files("tiledet.conf") / "scenes/pets09.yml")
    published = read_calibration(data / "pets09-s2l1/calibration.xml")
    pixels = np.random.default_rng(0).uniform(0, published.size, (200, 2))
    np.testing.assert_allclose(ours.project(published.centre + 30 * published.rays(pixels)), pixels, atol=0.3)


def test_the_restaurant_has_forty_seats_in_view(tmp_path):
    scene = write_restaurant(tmp_path, size=(240, 150))
    assert scene.camera.sees([(*seat.position, seat.height) for seat in scene.room.all_seats]).sum() == 40
    assert scene.background.std() > 20
