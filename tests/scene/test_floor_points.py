import numpy as np
import pytest

from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.floor_points import WrongPoint, camera_from_points, read_points

SIZE = (800, 600)
PIXELS = np.array([[100, 550], [720, 520], [650, 320], [180, 300], [400, 420], [300, 580]], float)


def mounted(**changes):
    settings = {"position": (3, -4, 3), "heading_deg": 80, "tilt_deg": 30, "fov_deg": 70} | changes
    return Camera.mounted(size=SIZE, **settings)


@pytest.mark.parametrize("seed", range(10))
def test_four_points_give_the_camera_back(seed):
    heading, tilt, fov, roll = np.random.default_rng(seed).uniform([0, 15, 35, -8], [360, 60, 110, 8])
    truth = mounted(position=(500, -900, 4), heading_deg=heading, tilt_deg=tilt, fov_deg=fov, roll_deg=roll)
    camera, errors = camera_from_points(PIXELS[:4], truth.to_floor(PIXELS[:4]), SIZE)
    np.testing.assert_allclose(camera.centre, truth.centre, atol=1e-3)
    assert camera.fov_deg == pytest.approx(fov, abs=0.01)
    assert errors.max() < 0.01


@pytest.mark.parametrize(
    ("wrong", "typed"),
    [(0, (50, 0.2)), (1, (1.5, 0.3)), (2, (4.3, 0.3)), (3, (4.5, -3)), (4, (2, 3.4)), (1, (0.5, 0.8))],
)
def test_a_mistyped_point_is_named_alone(wrong, typed):
    pixels = [(339, 617), (1132, 636), (1650, 1246), (122, 954), (995, 1346)]
    floor = [(5, 0.2), (0.5, 0.3), (0.3, 4.3), (4.5, 3), (2, 4.4)]
    meant, floor[wrong] = floor[wrong], typed
    with pytest.raises(WrongPoint, match=f"^point {wrong + 1} disagrees") as caught:
        camera_from_points(pixels, floor, (1928, 1456))
    assert caught.value.camera.to_floor(pixels[wrong]) == pytest.approx(meant, abs=0.05)


def test_one_wrong_point_is_found_among_many_and_none_among_rough_ones():
    rng = np.random.default_rng(0)
    pixels = rng.uniform([50, 250], [750, 590], (60, 2))
    floor = mounted().to_floor(pixels) + rng.normal(0, 0.015, (60, 2))
    for count in (5, 6, 7, 60):
        assert camera_from_points(pixels[:count], floor[:count], SIZE)[1].max() < 8
    floor[41] *= 100
    with pytest.raises(WrongPoint, match="point 42 "):
        camera_from_points(pixels, floor, SIZE)


def test_two_wrong_points_are_not_blamed_on_one():
    floor = mounted().to_floor(PIXELS)
    floor[[0, 4]] += [(1, 0.7), (-1.2, 1)]
    with pytest.raises(InputError, match="more than one may be wrong"):
        camera_from_points(PIXELS, floor, SIZE)


def test_looking_straight_down_needs_the_lens():
    truth = mounted(tilt_deg=90)
    with pytest.raises(InputError, match="focal length"):
        camera_from_points(PIXELS, truth.to_floor(PIXELS), SIZE)
    truth = mounted(tilt_deg=90, fov_deg=170, fisheye=True)
    camera, _ = camera_from_points(PIXELS, truth.to_floor(PIXELS), SIZE, intrinsics=truth.resized((400, 300)))
    np.testing.assert_allclose(camera.centre, truth.centre, atol=1e-4)


@pytest.mark.parametrize(
    ("floor", "cause"),
    [
        ([[0, 0], [1, 1], [2, 2], [3, 3]], "in a line"),
        ([[0, 0], [1, 0], [2, 0], [1, 3]], "in a line"),
        ([[0, 0], [0, 0], [2, 0], [1, 3]], "different places"),
        ([[0, 0], [1, 0], [1, 1]], "4 to 500"),
        ([[0, 0], [1, 0], [1, np.nan], [0, 1]], "usable number"),
        (mounted().to_floor(PIXELS)[:, ::-1], "under the floor"),
        (mounted().to_floor(PIXELS) * 1000, "millimetres"),
    ],
)
def test_refusals(floor, cause):
    with pytest.raises(InputError, match=cause):
        camera_from_points(PIXELS[: len(floor)], floor, SIZE)


@pytest.mark.parametrize(
    "text",
    [
        "u,v,x,y\n10,20,1.5,2\n",
        "\ufeffMy points\r\n\r\nName;X;Y;U;V\r\ndoor;1,5;2;10;20\r\n;;;;\r\n",
        'u\tv\tx\ty\n"10"\t20\t1.5\t2',
        "u   v   x   y\n 10  20  1.5  2 \n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert np.hstack(read_points(tmp_path / "points.csv")).tolist() == [[10, 20, 1.5, 2]]


def test_a_decimal_comma_between_commas_is_not_guessed(tmp_path):
    (tmp_path / "points.csv").write_text("u,v,x,y\n10,20,1,5,2\n")
    with pytest.raises(InputError, match=r"points\.csv, line 2"):
        read_points(tmp_path / "points.csv")
