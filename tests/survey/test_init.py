import re
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest

from tiledet.cli import init
from tiledet.cli.main import main
from tiledet.draw import survey
from tiledet.errors import InputError
from tiledet.formats.frames import Frame, Source, open_source, read_image, video_writer, write_image
from tiledet.scene.calibration import write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene, load_scene
from tiledet.survey import observation
from tiledet.survey.observation import observe

TRUTH = Camera.mounted(size=(400, 300), position=(0, 0, 4), heading_deg=90, tilt_deg=25, fov_deg=60)
MOUNTING = ["--camera-height", 4, "--tilt", 25, "--fov", 60]
PROBES = [[-1, 6, 0], [2, 9, 1.7]]


@pytest.fixture(scope="module")
def footage(clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a, b=${c} é")
    empty, frames = clip(TRUTH)
    write_image(folder / "empty.png", empty)
    with video_writer(folder / "walk.mp4", 5) as write:
        for frame in frames:
            write(frame.image)
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch, shape_finder):
    monkeypatch.setattr(survey, "WIDTH", 320)
    return lambda *words: main(["init", *map(str, words), "-o", str(tmp_path)])


def test_a_bare_video_gives_a_scene(run, footage, tmp_path):
    assert run(footage / "walk.mp4") == 0
    scene = load_scene(tmp_path)
    assert scene.camera.centre[2] == pytest.approx(4, rel=0.1)
    assert cv2.absdiff(scene.background, read_image(footage / "empty.png")).max() < 20
    room = scene.room
    assert room.unsure == room.obstacles == room.proposed_seats == [] and 0.03 < room.distance_error < 0.3
    assert len(room.walked) > 20 and scene.camera.sees(np.insert(room.walked, 2, 1, axis=1)).all()
    assert [read_image(file).shape for file in (tmp_path / "people").iterdir()][3] == (300, 400, 3)
    assert read_image(tmp_path / "preview.png").shape == (240, 320, 3)


def test_a_ros_lens_is_kept_and_people_give_its_pose(run, footage, tmp_path, capsys):
    matrix = TRUTH.resized((800, 600)).matrix.ravel().tolist()
    (tmp_path / "ros.yaml").write_text(f"width: 800\nheight: 600\nK: {matrix}\nD: []\n")
    assert run(footage / "walk.mp4", "--calibration", tmp_path / "ros.yaml") == 0
    camera = load_scene(tmp_path).camera
    np.testing.assert_allclose(camera.matrix, TRUTH.matrix)
    assert camera.tilt_deg == pytest.approx(25, abs=2) and not capsys.readouterr().err


def test_a_height_that_people_contradict_is_kept_and_named(run, footage, tmp_path, capsys):
    assert run(footage / "walk.mp4", "--camera-height", 8, "--tilt", 25, "--fov", 60) == 0
    warnings = capsys.readouterr().err
    assert re.search(r"height is given as 8.0 m, but the footage suggests [34]\.\d m", warnings)
    assert re.search(r"would be 3\.\d m tall", warnings) and "tilt" not in warnings and "view" not in warnings
    scene = load_scene(tmp_path)
    assert scene.camera.centre[2] == pytest.approx(8) and scene.room.distance_error is None


def test_people_are_found_in_a_picture_on_its_side(clip, shape_finder, tmp_path):
    for frame in clip(TRUTH, walks=4)[1][::2]:
        write_image(tmp_path / "upright" / f"{frame.number}.bmp", frame.image)
        write_image(tmp_path / "turned" / f"{frame.number}.bmp", np.rot90(frame.image, -1))
    upright, turned = (observe(open_source(tmp_path / name)).people for name in ("upright", "turned"))
    left, top, right, bottom = upright.boxes.T
    expected = np.column_stack([300 - bottom, left, 300 - top, right])
    assert len(upright) > 10 and (turned.leans % 180 == 90).all()
    assert sorted(turned.boxes.tolist()) == sorted(expected.tolist())


def test_people_who_are_all_far_off_are_found_by_a_closer_look(monkeypatch, shape_finder, tmp_path):
    class ShortSighted(observation.Finder):
        def __init__(self, background, smallest, **_):
            super().__init__(background if smallest < 0.05 else 0 * background)

    monkeypatch.setattr(observation, "Finder", ShortSighted)
    for step in range(5):
        image = np.full((540, 540, 3), 150, np.uint8)
        image[200:228, 100 + 15 * step :][:, :9] = 30
        write_image(tmp_path / f"{step}.bmp", image)
    assert observe(open_source(tmp_path)).people.boxes[:, 0].tolist() == [100, 160]


def test_footage_that_drifts_too_far_is_refused_before_anything_is_written(run, tmp_path, capsys):
    wall = cv2.resize(np.random.default_rng(0).integers(110, 255, (30, 60, 3), dtype=np.uint8), (600, 300))
    with video_writer(tmp_path / "pan.mp4", 5) as write:
        for step in range(12):
            write(wall[:, 8 * step : 8 * step + 400])
    assert run(tmp_path / "pan.mp4", *MOUNTING) == 1
    assert "pan.mp4: the camera has moved" in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["pan.mp4"]


def test_an_image_is_taken_as_it_is(run, footage, tmp_path):
    assert run(footage / "empty.png", *MOUNTING) == 0
    scene = load_scene(tmp_path)
    np.testing.assert_array_equal(scene.background, read_image(footage / "empty.png"))
    np.testing.assert_allclose(scene.camera.project(PROBES), TRUTH.project(PROBES))


def test_points_show_their_errors_and_a_bad_fit_is_refused(run, footage, tmp_path, capsys):
    pixels = np.array([[40, 280], [370, 270], [330, 120], [70, 130], [200, 200], [120, 240]])
    table = np.hstack([pixels, TRUTH.to_floor(pixels) * 100])
    for shift, status in ((60, 1), (-60, 0)):
        table[4, 0] += shift
        np.savetxt(tmp_path / "points.csv", table, delimiter=",", header="u,v,x,y", comments="")
        assert run(footage / "empty.png", "--points", tmp_path / "points.csv", "--units", "cm") == status
    output = capsys.readouterr()
    assert "point 5 disagrees" in output.err and output.out.count("off by 0.0 px") == 6
    np.testing.assert_allclose(load_scene(tmp_path).camera.centre, TRUTH.centre, atol=1e-4)


def test_a_live_source_is_watched_for_a_while(run, footage, tmp_path, monkeypatch):
    empty = read_image(footage / "empty.png")

    class Feed(Source):
        name, fps, is_live = "the camera", 0.1, True

        def read(self, stop):
            return (Frame(n + 1, n * 10, empty if n <= 6 else 0 * empty) for n in count())

    monkeypatch.setattr(init, "source_from", lambda _: Feed())
    assert run(0, *MOUNTING) == 0
    np.testing.assert_array_equal(load_scene(tmp_path).background, empty)


def test_nothing_in_the_folder_is_overwritten(run, footage, tmp_path, capsys):
    write_calibration(tmp_path / "calibration.yml", replace(TRUTH, translation=TRUTH.translation * 1000))
    write_image(tmp_path / "empty.png", np.full((600, 800, 3), 7, np.uint8))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = ["--calibration", tmp_path / "calibration.yml", "--background", tmp_path / "empty.png"]
    assert run(footage / "walk.mp4", *options) == 1
    assert run(footage / "empty.png", *options, "--units", "mm") == 0
    before[tmp_path / "scene.yaml"] = (tmp_path / "scene.yaml").read_bytes()
    assert run(footage / "empty.png", *MOUNTING) == 1
    assert all(path.read_bytes() == content for path, content in before.items())
    errors = capsys.readouterr().err
    assert "millimetres" in errors and "already exists" in errors
    scene = load_scene(tmp_path)
    assert (scene.background == 7).all() and scene.camera.centre[2] == pytest.approx(4)


def test_a_refusal_leaves_a_draft_that_cannot_be_trained_on(run, footage, tmp_path, capsys):
    assert run(footage / "empty.png") == 1
    assert "tiledet edit" in capsys.readouterr().err
    with pytest.raises(InputError, match="camera: is missing"):
        load_scene(tmp_path)
    assert run(footage / "empty.png", *MOUNTING) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "shows nobody"),
        (["--tilt", 20, "--roll", 5], "--roll needs"),
        (["--fov", 180], "needs --fisheye"),
        (["--fov", 30, "--camera-height", 3, "--tilt", -25], "sees no floor"),
    ],
)
def test_options_that_give_no_camera(run, footage, capsys, options, cause):
    assert run(footage / "empty.png", *options) == 1
    assert cause in capsys.readouterr().err


def test_the_preview_draws_metres_and_the_horizon_where_they_are():
    camera = Camera.mounted(size=(1280, 720), position=(0, 0, 3), heading_deg=90, tilt_deg=15, fov_deg=80)
    preview = survey.draw_survey(Scene(camera, np.zeros((720, 1280, 3), np.uint8)), places=np.empty((0, 2)))
    pixels = camera.project([[1, 5.5, 0], [1.5, 5.5, 0], [0, 1e9, 0]]).round().astype(int)
    on_line, between, horizon = preview[pixels[:, 1], pixels[:, 0]]
    assert on_line[0] > 60 and not between.any() and horizon[2] > 200
