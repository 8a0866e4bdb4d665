from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

from tiledet.detections import Detections
from tiledet.draw import floor_map, style
from tiledet.draw.annotate import annotate, draw_furniture
from tiledet.draw.curves import plot_curves
from tiledet.draw.film import Annotator
from tiledet.evaluation.curve import Curve
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene

BLACK = np.zeros((360, 480, 3), np.uint8)
ROOM = Room(
    floor=[(0, 0), (6, 0), (6, 5), (0, 5)],
    tables=[{"id": "T", "center": (3, 3), "size": (1.4, 0.8)}],
    seats=[{"id": "Café", "position": (3, 2.2), "facing_deg": 90}],
    benches=[{"id": "B", "center": (3, 4), "size": (1.8, 0.5), "facing_deg": 270}],
    zones=[{"id": "door", "polygon": [(0, 0), (1, 0), (1, 1)]}],
    lines=[{"id": "in", "start": (5, 0), "end": (5, 2)}],
)
SITTER = Detections.of(
    torch.tensor([[100.0, 0, 160, 200]]),
    torch.tensor([0.9]),
    torch.tensor([[3, 1.8]]),
    torch.tensor([1]),
    torch.tensor([0]),
    seat_ids=("Café",),
)


def scene(room=ROOM, folder=None, **mounting):
    mounting = {"position": (3, -1, 3), "heading_deg": 90, "tilt_deg": 35, "fov_deg": 80} | mounting
    return Scene(Camera.mounted(size=(480, 360), **mounting), BLACK, room, folder)


def colour_at(picture, pixel):
    return tuple(picture[round(pixel[1]), round(pixel[0])])


def test_a_box_is_drawn_on_a_copy():
    picture = annotate(BLACK, SITTER)
    assert picture.shape == BLACK.shape and not BLACK.any()
    assert picture[150, 160] == pytest.approx(style.SITTING_COLOUR, abs=30)
    assert not picture[150, 130].any()


def test_the_map_shows_furniture_people_and_taken_seats():
    plan = floor_map.FloorMap(ROOM, [scene().camera], 360)
    table, seat, person = plan.pixels([(3.5, 3), (3, 2.2), (3, 1.8)])
    taken, empty = plan(SITTER), plan(Detections.nobody())
    assert colour_at(taken, table) == floor_map.FURNITURE["table"]
    assert colour_at(taken, person) == style.SITTING_COLOUR
    assert (colour_at(taken, seat), colour_at(empty, seat)) == (floor_map.TAKEN_SEAT, floor_map.FREE_SEAT)
    assert np.array_equal(annotate(BLACK, SITTER, scene())[:, 480:], taken)


@pytest.mark.parametrize("room", [ROOM, Room()])
@pytest.mark.parametrize(
    "mounting",
    [
        {"tilt_deg": 5},
        {"position": (7, 2, 3), "heading_deg": 170},
        {"position": (3, 2, 3), "tilt_deg": 90, "fov_deg": 190, "fisheye": True},
    ],
)
def test_the_map_has_the_pictures_left_right_and_far(room, mounting):
    view = scene(room, **mounting)
    left, right, far = floor_map.FloorMap(room, [view.camera], 200).pixels(
        view.camera.to_floor([(200, 300), (280, 300), (240, 250)])
    )
    assert left[0] < right[0]
    assert far[1] < (left[1] + right[1]) / 2


def test_a_map_holds_all_its_cameras_and_lights_what_any_sees():
    cameras = [scene().camera, scene(position=(9, 0.5, 3), heading_deg=180).camera]
    one, both = (floor_map.FloorMap(ROOM, some, 360) for some in (cameras[:1], cameras))
    hidden = (5.6, 0.4)
    assert [camera.sees((*hidden, 0)) for camera in cameras] == [False, True]
    dim, lit = (colour_at(plan(Detections.nobody()), plan.pixels(hidden)[0]) for plan in (one, both))
    assert lit == pytest.approx(floor_map.FLOOR, abs=1) and dim < lit
    for at in both.pixels([camera.centre[:2] for camera in cameras]):
        assert colour_at(both(Detections.nobody()), at) == style.PAPER


def test_a_film_shows_zones_totals_by_side_and_short_trails(monkeypatch):
    door = {"id": "door", "start": (3, 1), "end": (3, 3), "left": "in", "right": "out"}
    view = scene(Room(zones=[{"id": "till", "polygon": [(1, 1), (2.5, 1), (2.5, 3), (1, 3)]}], lines=[door]))
    texts, draw_text = {}, style.draw_text
    monkeypatch.setattr(
        style, "draw_text", lambda *words, **kw: texts.update({words[1]: words[2]}) or draw_text(*words, **kw)
    )
    annotator = Annotator(view)
    for time, x in enumerate(np.linspace(5, 1.5, 36)):  # from the line's right to its left, in 7 s
        u, v = view.camera.project((x, 2, 0))
        walker = Detections.of(
            torch.tensor([[u - 5, v - 60, u + 5, v]]).float(), torch.ones(1), torch.tensor([[x, 2.0]])
        )
        texts.clear()
        picture = annotator(BLACK, replace(walker, tracks=torch.tensor([7])), time / 5)
    assert {"till 1", "door", "in 1", "out 0", "#7"} <= texts.keys()
    assert texts["in 1"][0] < view.camera.project((3, 2, 0))[0] < texts["out 0"][0]
    recent, old = (max(colour_at(picture, view.camera.project((x, 2, 0)))) for x in (2.1, 4.5))
    assert recent > 150 and old == 0
    assert colour_at(picture, view.camera.project((1.5, 2.8, 0))) > (0, 0, 0)
    assert not BLACK.any()


def test_a_film_takes_places_that_are_out_of_view():
    behind = [(3, -5), (4, -5), (4, -6)]
    room = Room(zones=[{"id": "z", "polygon": behind}], lines=[{"id": "l", "start": (3, -5), "end": (4, -5)}])
    assert not Annotator(scene(room))(BLACK, Detections.nobody(), 0)[:, :480].any()


def test_wireframes_follow_the_lens_at_any_size():
    view = scene(fov_deg=170, fisheye=True)
    picture = draw_furniture(np.zeros((720, 960, 3), np.uint8), view)
    camera = view.camera.resized((960, 720))
    for on_an_edge in [(3.7, 3.0, 0.74), (6, 2.5, 0)]:
        assert max(colour_at(picture, camera.project(on_an_edge))) > 60
    assert colour_at(picture, camera.project((5, 1, 0))) == (0, 0, 0)


def test_a_mesh_is_mapped_only_where_its_file_is_at_hand(tmp_path):
    trimesh.creation.box((1, 1, 2)).export(tmp_path / "bar.obj")
    room = Room(
        floor=ROOM.floor, obstacles=[{"shape": "mesh", "id": "bar", "file": "bar.obj", "center": (3, 3)}]
    )
    with_file, without = (annotate(BLACK, SITTER, scene(room, folder)) for folder in (tmp_path, None))
    assert (with_file != without).any()


def test_a_plot_takes_any_name_and_an_empty_curve(tmp_path):
    curve = Curve.of(np.array([0.9, 0.8, 0.7]), np.array([True, False, True]), 4)
    nothing = Curve.of(np.zeros(0), np.zeros(0, bool), 4)
    plot_curves(tmp_path / "a.svg", {r"_my $\run$": curve, "none": nothing}, r"$\a$")
    assert r"_my $\run$   AP 0.417" in (tmp_path / "a.svg").read_text()
