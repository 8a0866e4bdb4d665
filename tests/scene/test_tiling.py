import numpy as np
import pytest

from tiledet.cli.settings import load_settings
from tiledet.detections import SITTING, STANDING
from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene, load_scene
from tiledet.scene.tiling import tile_floor

CAMERAS = {
    "raised": {"position": (0, 0, 7), "tilt_deg": 20, "fov_deg": 40},
    "eye level": {"position": (0, 0, 1.5), "tilt_deg": 2, "fov_deg": 50},
    "low": {"position": (0, 0, 0.875), "tilt_deg": 0, "fov_deg": 60},
    "wide": {"position": (0, 0, 3), "tilt_deg": 45, "fov_deg": 110},
    "rolled": {"position": (0, 0, 3), "tilt_deg": 35, "fov_deg": 70, "roll_deg": 90},
    "straight down": {"position": (0, 0, 5), "tilt_deg": 90, "fov_deg": 90},
    "fisheye": {"position": (0, 0, 3.2), "tilt_deg": 90, "fov_deg": 190, "fisheye": True},
}


def scene_of(room=None, size=(640, 480), **mounting):
    camera = Camera.mounted(size=size, heading_deg=170, **mounting)
    return Scene(camera, np.zeros((size[1], size[0], 3), np.uint8), room or Room())


def tiled(scene, recipe="default"):
    return tile_floor(scene, **load_settings("train", [f"recipe={recipe}"])["recipe"]["tiling"])


@pytest.mark.parametrize("name", CAMERAS)
def test_everyone_in_view_is_near_a_tile_whose_window_shows_them(name):
    scene = scene_of(**CAMERAS[name])
    tiling, camera = tiled(scene), scene.camera
    tiles, (width, height) = tiling.tiles, tiling.window
    places = np.random.default_rng(0).normal(0, 1, (3000, 2)) * np.geomspace(0.5, 20, 3000)[:, None]
    feet, middle, head = (np.column_stack([places, np.full(len(places), z)]) for z in (0, 0.875, 1.75))
    large = np.linalg.norm(camera.project(middle + 0.5) - camera.project(middle - 0.5), axis=1) > 45
    tall = np.linalg.norm(camera.project(head) - camera.project(feet), axis=1) > 45
    asked = np.flatnonzero(camera.sees(feet) & camera.sees(head) & (large | tall))[:150]
    assert len(asked) > 30
    to_steps = np.linalg.inv(tiles.steps)
    for index in asked:
        steps = np.abs(np.einsum("tij,tj->ti", to_steps, places[index] - tiles.positions)).max(axis=1)
        assert steps.min() < 1.1
        x, y = tiles.corners[steps.argmin()]
        shown = tiling.grid[y : y + height, x : x + width]
        assert shown.shape[:2] == (height, width)
        misses = np.linalg.norm(shown - camera.project(middle[index]), axis=2)
        row, column = np.unravel_index(np.nanargmin(misses), misses.shape)
        assert abs(row - height / 2) <= 12
        assert abs(column - width / 2) <= 6


def test_people_cut_by_any_side_have_tiles():
    tiles = tiled(scene_of(position=(0, 0, 5), tilt_deg=50, fov_deg=50)).tiles
    cut = (
        (tiles.boxes - (0, 0, 640, 480))
        * (-1, -1, 1, 1)
        / np.tile(tiles.boxes[:, 2:] - tiles.boxes[:, :2], 2)
    )
    assert (cut.max(axis=0) > 0.5).all()


def test_the_strip_does_not_grow_with_the_resolution():
    small, large = (tiled(scene_of(size=size, **CAMERAS["raised"])) for size in ((640, 480), (3840, 2880)))
    assert len(large.tiles) == pytest.approx(len(small.tiles), rel=0.05)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_sitting_tiles_surround_their_seats(parlour, recipe):
    scene = load_scene(parlour)
    tiles = tiled(scene, recipe).tiles
    assert (tiles.seats[tiles.postures == STANDING] == -1).all()
    for index, seat in enumerate(scene.room.all_seats):
        own = tiles[tiles.seats == index]
        distances = np.linalg.norm(own.positions - seat.position, axis=1)
        assert (own.postures == SITTING).all()
        assert distances.min() == 0
        assert 0.25 < distances.max() <= 0.46


def test_the_papers_tiles_overlap_by_half_and_keep_out_of_the_table(parlour):
    tiles = tiled(load_scene(parlour), "paper").tiles
    positions = tiles.positions[tiles.postures == STANDING]
    np.testing.assert_allclose(np.diff(np.unique(positions[:, 0].round(6))), 0.35)
    assert not (np.abs(positions - (3.5, 2)) < (0.35, 0.6)).all(axis=1).any()


def test_scenes_with_no_tiles_or_too_many_are_refused():
    with pytest.raises(InputError, match="large enough"):
        tiled(scene_of(position=(0, 0, 300), tilt_deg=60, fov_deg=90))
    with pytest.raises(InputError, match="limit"):
        tiled(scene_of(position=(0, 0, 9), tilt_deg=5, fov_deg=10), "paper")
