import cv2
import numpy as np
import pytest
import trimesh

from tiledet.errors import InputError
from tiledet.scene import mesh_file
from tiledet.scene.camera import Camera
from tiledet.scene.furniture import chair_mesh, sittable, solids, standable
from tiledet.scene.polygons import crosses_itself, distance_outside, inside
from tiledet.scene.room import Room, Seat
from tiledet.scene.scene import Scene

TABLE = {"id": "T", "center": [2, 2], "size": [2, 0.6], "yaw_deg": 45, "height": 0.7}


def scene(folder=None, **room):
    camera = Camera.mounted(size=(8, 6), position=(0, 0, 2.5), heading_deg=45, tilt_deg=30, fov_deg=60)
    return Scene(camera, np.zeros((6, 8, 3), np.uint8), Room(**room), folder)


def test_polygons_agree_with_opencv():
    rng = np.random.default_rng(0)
    polygon = np.float32([[0, 0], [4, 0], [4, 4], [2, 1], [0, 4]])
    points = rng.uniform(-1, 5, (200, 2))
    signed = np.array([cv2.pointPolygonTest(polygon, point, True) for point in points])
    np.testing.assert_array_equal(inside(polygon, points), signed > 0)
    np.testing.assert_allclose([distance_outside(polygon, p) for p in points], (-signed).clip(0), atol=1e-5)


def test_a_point_on_a_border_lies_on_one_side_of_it():
    below, above = [[0, 0], [2, 0], [2, 2]], [[0, 0], [2, 2], [0, 2]]
    beside = [[2, 0], [4, 0], [4, 2], [2, 2]]
    assert sum(inside(each, [[1, 1], [2, 1], [np.nan, 1]]) for each in (below, above, beside)).tolist() == [
        1,
        1,
        0,
    ]


def test_edges_that_touch_do_not_cross():
    assert crosses_itself([[0, 0], [1, 1], [1, 0], [0, 1]])
    for height in (0, -1e-12, 1e-12):
        assert not crosses_itself([[0, 0], [2, 0], [2, 2], [1, height], [0, 2], [0, 0]])


def test_a_table_is_a_top_on_thin_legs():
    (table,) = solids(scene(tables=[TABLE | {"yaw_deg": 90}]))
    np.testing.assert_allclose(table.mesh.bounds, [[1.7, 1, 0], [2.3, 3, 0.7]], atol=1e-9)
    assert table.mesh.volume < 0.1 * 2 * 0.6 * 0.7


def test_a_chairs_back_is_behind_the_sitter():
    vertices = chair_mesh(Seat(id="S", position=(1, 1), facing_deg=90)).vertices
    assert vertices[:, 2].max() == pytest.approx(0.9)
    assert vertices[vertices[:, 2] > 0.5, 1].max() < 0.85


def test_where_people_can_stand_and_sit():
    room = scene(
        floor=[[0, 0], [9, 0], [9, 9], [0, 9]],
        tables=[TABLE],
        seats=[{"id": "S", "position": [1, 4], "facing_deg": 0}],
        benches=[{"id": "B", "center": [5, 5], "size": [2, 0.5], "facing_deg": 0}],
        obstacles=[
            {"shape": "wall", "id": "W", "start": [7, 0], "end": [7, 3]},
            {"shape": "cylinder", "id": "C", "center": [8, 8], "radius": 0.3, "height": 2},
            {"shape": "box", "id": "beam", "center": [4, 8], "size": [1, 1], "height": 0.3, "base": 2.2},
        ],
        areas=[
            {"polygon": [[0, 6], [2, 6], [0, 9]], "activity": "sitting"},
            {"polygon": [[9, 0], [12, 0], [9, 3]], "activity": "upright"},
        ],
    )
    free = np.array([[2.5, 1.5], [1, 4], [5.8, 5], [7, 3.2], [4, 8], [10, 1]])
    blocked = np.array([[2.5, 2.5], [-1, 4], [5, 5.8], [7, 2.8], [8.2, 8], [0.5, 7]])
    assert standable(room, free).all()
    assert not standable(room, blocked).any()
    assert sittable(room.room, np.array([[1, 4], [0.5, 7], [10, 1]])).tolist() == [True, True, False]


@pytest.mark.parametrize(("name", "up"), [("a b.obj", "y"), ("a.PLY", "y"), ("a.glb", None)])
def test_mesh_files_are_scaled_turned_and_placed(tmp_path, name, up):
    pillar = trimesh.creation.box(bounds=[[0, 0, -1000], [2000, 3000, 0]])  # millimetres, Y up
    pillar.export(tmp_path / name, file_type=name[-3:].lower())
    entry = {
        "shape": "mesh",
        "id": "M",
        "file": name,
        "units": "mm",
        "up": up,
        "center": [5, 5],
        "yaw_deg": 90,
    }
    room = scene(tmp_path, obstacles=[entry])
    np.testing.assert_allclose(solids(room)[0].mesh.bounds, [[4, 5, 0], [5, 7, 3]], atol=1e-6)
    assert standable(room, np.array([[4.5, 6], [4, 6], [5.2, 6]])).tolist() == [False, False, True]


@pytest.mark.parametrize("inward", [True, False])
def test_a_scanned_room_leaves_its_floor_free(tmp_path, inward):
    shell = trimesh.creation.box(bounds=[[-1, -1, 0], [6, 6, 3]])
    if inward:
        shell.invert()
    (shell + solids(scene(tables=[TABLE]))[0].mesh).export(tmp_path / "scan.ply")
    room = scene(tmp_path, obstacles=[{"shape": "mesh", "id": "scan", "file": "scan.ply"}])
    assert standable(room, np.array([[4, 1], [2, 2], [6, 3]])).tolist() == [True, False, False]


def test_mesh_refusals(tmp_path, monkeypatch):
    trimesh.creation.box([800, 800, 2000]).export(tmp_path / "mm.obj")
    (tmp_path / "junk.glb").write_bytes(b"glTF junk")
    (tmp_path / "empty.obj").write_text("# nothing")
    for name, cause in {"mm.obj": "units", "junk.glb": "cannot be read", "empty.obj": "0 triangles"}.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            mesh_file.read_mesh(tmp_path / name)
    monkeypatch.setattr(mesh_file, "MAX_FACES", 10)
    with pytest.raises(InputError, match="has 12 triangles"):
        mesh_file.read_mesh(tmp_path / "mm.obj", "mm")
