from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest

from tiledet.cli import init
from tiledet.cli.main import main
from tiledet.draw import survey
from tiledet.errors import InputError
from tiledet.formats.frames import Frame, open_source, read_image, video_writer, write_image
from tiledet.scene.calibration import write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene, load_scene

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
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "WIDTH", 320)
    return lambda *words: main(["init", *map(str, words), "-o", str(tmp_path)])


def test_a_bare_video_gives_a_scene(run, footage, tmp_path):
    assert run(footage / "walk.mp4") == 0
    scene = load_scene(tmp_path)
    assert scene.camera.centre[2] == pytest.approx(4, rel=0.1)
    assert cv2.absdiff(scene.background, read_image(footage / "empty.png")).max() < 20
    assert scene.room.unsure == []
    assert read_image(tmp_path / "preview.png").shape == (240, 320, 3)


def test_a_ros_lens_is_kept_and_walkers_give_its_pose(run, footage, tmp_path):
    matrix = TRUTH.resized((800, 600)).matrix.ravel().tolist()
    (tmp_path / "ros.yaml").write_text(f"width: 800\nheight: 600\nK: {matrix}\nD: []\n")
    assert run(footage / "walk.mp4", "--calibration", tmp_path / "ros.yaml") == 0
    camera = load_scene(tmp_path).camera
    np.testing.assert_allclose(camera.matrix, TRUTH.matrix)
    assert camera.tilt_deg == pytest.approx(25, abs=2)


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
    assert "check point 5" in output.err and output.out.count("off by 0.0 px") == 6
    np.testing.assert_allclose(load_scene(tmp_path).camera.centre, TRUTH.centre, atol=1e-4)


def test_a_live_source_is_watched_for_a_while(run, footage, tmp_path, monkeypatch):
    empty = read_image(footage / "empty.png")

    def frames():
        return (Frame(n + 1, n * 10, empty if n <= 6 else 0 * empty) for n in count())

    source = replace(open_source(footage / "empty.png"), length=None, frames=frames, is_live=True)
    monkeypatch.setattr(init, "open_source", lambda _: source)
    assert run(0, *MOUNTING) == 0
    np.testing.assert_array_equal(load_scene(tmp_path).background, empty)


def test_nothing_in_the_folder_is_overwritten(run, footage, tmp_path, capsys):
    write_calibration(tmp_path / "calibration.yml", replace(TRUTH, translation=TRUTH.translation * 1000))
    write_image(tmp_path / "empty.png", np.full((600, 800, 3), 7, np.uint8))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = ["--calibration", tmp_path / "calibration.yml", "--background", tmp_path / "empty.png"]
    assert run(footage / "walk.mp4", *options) == 1
    assert run(footage / "walk.mp4", *options, "--units", "mm") == 0
    before[tmp_path / "scene.yaml"] = (tmp_path / "scene.yaml").read_bytes()
    assert run(footage / "empty.png", *MOUNTING) == 1
    assert all(path.read_bytes() == content for path, content in before.items())
    errors = capsys.readouterr().err
    assert "millimetres" in errors and "already exists" in errors
    scene = load_scene(tmp_path)
    assert (scene.background == 7).all() and scene.camera.centre[2] == pytest.approx(4)


def test_a_refusal_leaves_a_draft_that_cannot_be_trained_on(run, footage, tmp_path, capsys):
    assert run(footage / "walk.mp4", "--seconds", 1) == 1
    assert "tiledet edit" in capsys.readouterr().err
    with pytest.raises(InputError, match="camera: is missing"):
        load_scene(tmp_path)
    assert run(footage / "empty.png", *MOUNTING) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "one image"),
        (["--tilt", 20], "--tilt needs"),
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
