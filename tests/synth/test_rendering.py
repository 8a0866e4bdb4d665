import numpy as np
import pytest
import torch
from pytorch3d.renderer.mesh.rasterize_meshes import rasterize_meshes
from pytorch3d.structures import Meshes

from tiledet.cli.settings import load_settings
from tiledet.detections import STANDING
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth import figures
from tiledet.synth.bodies import population
from tiledet.synth.cache import cached
from tiledet.synth.canvas import Projector
from tiledet.synth.cast import Cast
from tiledet.synth.crowd import Crowds, Person
from tiledet.synth.film import direct_patch
from tiledet.synth.furnishing import Furnishing
from tiledet.synth.raster import rasterize
from tiledet.synth.shading import Light, outfit
from tiledet.synth.shot import shoot
from tiledet.synth.sprites import render_sprite


def test_bins_give_what_pytorch3d_gives_for_the_whole_image():
    rng = np.random.default_rng(0)
    triangles = rng.uniform((-5, -5, 1), (45, 45, 5), (60, 1, 3)) + rng.normal(0, (6, 6, 0.2), (60, 3, 3))
    corners = triangles.reshape(-1, 3).copy()
    corners[:, :2] = 1 - (corners[:, :2] + 0.5) / 20
    whole = Meshes([torch.from_numpy(corners).float()], [torch.arange(180).view(60, 3)])
    faces, depth, *_ = rasterize_meshes(whole, 40, faces_per_pixel=1)
    found_faces, _, found_depth = rasterize(triangles, 40, 40)
    np.testing.assert_array_equal(found_faces, faces[0, ..., 0])
    np.testing.assert_allclose(found_depth, depth[0, ..., 0], atol=1e-3)


def test_bodies_vary_and_are_posed_on_the_floor_or_the_seat():
    statures = np.array([body.stature for body in population()])
    assert statures.min() < 1.3 < 1.85 < statures.max()
    rng = np.random.default_rng(0)
    standing, sitting = (
        [figures.person(rng, s).vertices[:, 2] for _ in range(20)] for s in ("standing", "sitting")
    )
    assert max(abs(z.min()) for z in standing) < 0.05
    assert 1.6 < np.median([z.max() for z in standing]) < 1.8
    assert 1.2 < np.median([z.max() for z in sitting]) < 1.4


@pytest.mark.parametrize(
    ("mounting", "position"),
    [
        ({"position": (0, 0, 2.8), "tilt_deg": 55, "fov_deg": 115}, (1.1, 0.9)),
        ({"position": (0, 0, 3.0), "tilt_deg": 90, "fov_deg": 190, "fisheye": True}, (-0.9, 0.3)),
        ({"position": (0, 0, 3.5), "tilt_deg": 90, "fov_deg": 100}, (0.1, -0.1)),
        ({"position": (0, 0, 2.4), "tilt_deg": 30, "fov_deg": 90, "roll_deg": 90}, (0.6, 2.6)),
        ({"position": (0, 0, 1.5), "tilt_deg": 5, "fov_deg": 50}, (-1.5, 8)),
    ],
)
def test_a_shared_render_looks_as_a_direct_one_does(mounting, position):
    camera, rng = Camera.mounted(size=(640, 640), heading_deg=90, **mounting), np.random.default_rng(3)
    projector, light, palette = Projector(camera), Light.random(rng), outfit(rng)
    furnishing = Furnishing(Scene(camera, np.zeros((640, 640, 3), np.uint8)), camera)
    cast = Cast(projector=projector, furnishing=furnishing, batches={}, light=light, rng=rng, unseen=True)
    mesh, place = figures.person(rng).placed(heading=2), np.array([*position, 0])

    shared = projector.patch(render_sprite(mesh, projector.view(place[:2])), place, palette, light, rng)
    direct = direct_patch(cast, mesh.placed(heading=np.arctan2(*position[::-1])), place, palette, rng)
    masks, depths = np.zeros((2, 640, 640), bool), np.zeros((2, 640, 640))
    for mask, depth, patch in zip(masks, depths, (shared, direct), strict=True):
        mask[patch.region], depth[patch.region] = patch.colours[..., 3] > 0.5, patch.depth
    assert masks.all(axis=0).sum() / masks.any(axis=0).sum() > 0.8
    assert np.median(np.abs(depths[0] - depths[1])[masks.all(axis=0)]) < 0.08
    assert np.abs(shared.box - direct.box).max() < 0.08 * (direct.box[2:] - direct.box[:2]).max()


def test_the_table_hides_the_legs_of_someone_behind_it_only(composer):
    def unhidden(y):
        cast, person = (
            composer.cast(np.random.default_rng(1), unseen=True),
            Person(position=np.array([3.6, y]), heading=1.6),
        )
        return shoot(composer.furnishing.arranged(set()), [], [(person, cast.person(person))]).unhidden[0]

    assert unhidden(0.8) == 1
    assert 0.4 < unhidden(2.9) < 0.85


def crowds_with_seats(places):
    seats = [{"id": str(index), "position": place, "facing_deg": 0} for index, place in enumerate(places)]
    camera = Camera.mounted(size=(320, 240), position=(0, -9, 5), heading_deg=90, tilt_deg=22, fov_deg=60)
    scene = Scene(camera, np.zeros((240, 320, 3), np.uint8), Room(seats=seats))
    tiles = tile_floor(scene, **load_settings("train")["recipe"]["tiling"]).tiles
    return Crowds(scene, tiles, group_share=0.6, sitting_share=0)


def test_neighbouring_seats_are_taken_together_and_each_about_as_often():
    crowds = crowds_with_seats([(0, 0), (0.6, 0), (3, 0), (-3, 0), (0, 3), (3, 3)])
    rng = np.random.default_rng(0)
    taken = np.array([np.isin(range(6), [each.seat for each in crowds.draw(rng)]) for _ in range(400)])
    together = np.corrcoef(taken.T)[0]
    assert together[1] > together[2:].max() + 0.2
    assert np.ptp(taken.mean(0)) < 0.1


def test_some_of_those_on_their_feet_stoop_at_a_chair_that_nobody_sits_on():
    crowds, rng = crowds_with_seats([(x, 0) for x in range(-4, 5)]), np.random.default_rng(0)
    stoopers = [each for _ in range(50) for each in crowds.draw(rng) if each.stance == "stooping"]
    assert len(stoopers) > 25
    assert all(each.posture == STANDING and abs(each.position[1]) < 1.2 for each in stoopers)


def test_nobody_stands_in_the_table_or_in_another_person(composer):
    rng = np.random.default_rng(0)
    for _ in range(50):
        places = np.array([each.position for each in composer.crowds.draw(rng) if each.seat < 0]).reshape(
            -1, 2
        )
        assert not (np.abs(places - (3.5, 2)) < (0.35, 0.6)).all(axis=1).any()
        assert (np.linalg.norm(places[:, None] - places, axis=2) + np.eye(len(places)) > 0.4).all()


def test_the_cache_makes_once_and_mends_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEDET_CACHE", str(tmp_path))
    made = []

    def get():
        return cached("x", lambda: made.append(1) or {"a": np.arange(3)}, made_by=("errors.py",))[
            "a"
        ].tolist()

    assert get() == get() == [0, 1, 2]
    assert len(made) == 1
    (file,) = tmp_path.rglob("*.npz")
    file.write_bytes(file.read_bytes()[:40])
    assert get() == [0, 1, 2]
    assert len(made) == 2


def test_people_are_drawn_most_where_some_were_seen_and_sit_where_some_sat():
    camera = Camera.mounted(size=(320, 240), position=(0, -8, 4), heading_deg=90, tilt_deg=25, fov_deg=70)
    sofa = {"id": "sofa", "position": (-2, 0), "facing_deg": 0}
    room = Room(floor=[(-4, -2), (4, -2), (4, 2), (-4, 2)], walked=[(-2, 0.5)], proposed_seats=[sofa])
    scene = Scene(camera, np.zeros((240, 320, 3), np.uint8), room)
    tiles = tile_floor(scene, **load_settings("train")["recipe"]["tiling"]).tiles
    crowds, rng = Crowds(scene, tiles, group_share=0, sitting_share=0.04), np.random.default_rng(0)
    people = [each for _ in range(300) for each in crowds.draw(rng, 0.3)]
    seen, mirrored = (
        [each.sits for each in people if np.hypot(*each.position - (x, 0)) < 0.7] for x in (-2, 2)
    )
    assert len(seen) > 2 * len(mirrored) > 0 and np.mean(seen) > 0.45 > 0.25 > np.mean(mirrored)
