import base64
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import tiledet
from tiledet.cli.main import main
from tiledet.formats.frames import open_source, video_writer, write_image
from tiledet.scene.scene import load_scene
from tiledet.survey.observation import observe
from tiledet.survey.report import write_report
from tiledet.survey.surveyor import Given, survey
from tiledet.survey.trial import try_out
from tiledet.survey.verdict import Grade, judge
from tiledet.synth.film import clip


@pytest.fixture(scope="module")
def video(parlour, composer, tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / "<b>parlour.mp4"
    with video_writer(path, 1) as write:
        for shot in clip(load_scene(parlour), composer, 10, 1, np.random.default_rng(0)):
            write(shot.image)
    return path


@pytest.fixture(scope="module")
def surveyed(video, parlour):
    scene = load_scene(parlour)
    return replace(survey(observe(open_source(video)), Given(camera=scene.camera)), scene=scene)


def test_a_video_alone_gives_a_scene_a_model_and_a_report(video, parlour, tiny, tmp_path):
    assert main(["setup", str(video), "-o", str(tmp_path), *tiny]) == 0
    scene = tiledet.load(tmp_path / "model.tiledet", compiled=False).scene
    assert scene.camera.centre[2] == pytest.approx(3.6, rel=0.25)
    assert scene.room.distance_error == load_scene(tmp_path).room.distance_error > 0
    assert f"{scene.room.distance_error:.0%}</strong>" in (tmp_path / "report.html").read_text()


def test_the_report_is_one_file_with_a_clip_that_plays(video, surveyed, model, tmp_path):
    verdict = write_report(tmp_path / "report.html", model, open_source(video), surveyed)
    page = (tmp_path / "report.html").read_text()
    assert verdict.grade != Grade.BAD and verdict.headline in page and "holds pictures of people" in page
    assert "&lt;b&gt;parlour.mp4" in page and "<b>" not in page
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(addresses) > 10 and all(address.startswith("data:") for address in addresses)
    (tmp_path / "clip.mp4").write_bytes(base64.b64decode(addresses[0].removeprefix("data:video/mp4;base64,")))
    assert len(list(open_source(tmp_path / "clip.mp4"))) == 10


def test_a_model_that_misses_people_or_a_contradicted_camera_is_not_to_be_relied_on(surveyed, model):
    trial = try_out(tiledet.load(model, min_score=0.3, compiled=False), surveyed)
    half_blind = replace(trial, found=trial.found[trial.found.numbers % 3 == 0])
    verdict = judge(surveyed, half_blind, "hall")
    assert verdict.grade == Grade.BAD and "`tiledet edit hall`" in verdict.next_step
    verdict = judge(replace(surveyed, disagreements=["The tilt is off."]), trial, "hall")
    assert verdict.grade == Grade.BAD and verdict.next_step.startswith("The tilt is off.")


@pytest.mark.parametrize(("options", "cause"), [([], "is not of"), (["--fov", "60"], "leave out --fov")])
def test_a_scene_is_not_trained_again_for_other_footage_or_options(parlour, tmp_path, capsys, options, cause):
    shutil.copytree(parlour, tmp_path / "scene")
    write_image(tmp_path / "other.png", np.full((48, 48, 3), 99, np.uint8))
    assert main(["setup", str(tmp_path / "other.png"), "-o", str(tmp_path / "scene"), *options]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "scene" / "model.tiledet").exists()


def test_a_road_full_of_cars_is_refused(data, tmp_path, capsys):
    assert main(["init", str(data / "clips/traffic/video.mp4"), "--seconds", "2", "-o", str(tmp_path)]) == 1
    assert "shows nobody" in capsys.readouterr().err
