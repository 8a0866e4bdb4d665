import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import tiledet
from tiledet.cli.main import main
from tiledet.detections import Detections
from tiledet.errors import InputError, Unreadable
from tiledet.formats.camera_feed import CameraFeed
from tiledet.formats.frames import Frame, open_source, read_image, video_writer, write_image
from tiledet.formats.results import read_results


class FakeDetector:
    """Finds one person, who scores the picture's brightness."""

    scene = None

    def __init__(self):
        self.times = []

    def load(self, path, **settings):
        self.settings = settings
        return self

    def __call__(self, image):
        if image.shape != (48, 64, 3):
            raise InputError("has another aspect")
        if not image.any():
            raise Unreadable("is too dark")
        return Detections.of(torch.tensor([[8.0, 20, 30, 44]]), torch.tensor([image.mean() / 100]))

    still = __call__

    def stream(self, track=False):
        def find(image, time):
            self.times.append(time)
            find.coverage.obstruction = "half is covered" if image.mean() > 90 else None
            return self(image)

        self.track, find.coverage = track, SimpleNamespace(obstruction=None)
        return find


@pytest.fixture
def detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 3):
        write_image(f"frames/{number}.png", np.full((48, 64, 3), 10 * number, np.uint8))
    fake = FakeDetector()
    monkeypatch.setitem(vars(tiledet), "load", fake.load)
    return fake


def detect(*words):
    return main(["detect", "model", *words])


def test_a_sequence_goes_through_a_compiled_stream(detector, tmp_path):
    assert detect("frames", "-o", "out.jsonl", "--fps", "0.5", "--track", "--min-score", "0.02") == 0
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(line["frame"], line["people"][0]["score"]) for line in lines] == [(1, 0.1), (2, 0.2), (3, 0.3)]
    assert (lines[0]["size"], detector.times, detector.track) == ([64, 48], [0, 2, 4], True)
    assert detector.settings == {"min_score": 0.02, "device": "cpu", "compiled": True}


@pytest.mark.parametrize("words", [["frames", "--stills", "--eager"], ["frames/1.png"]])
def test_stills_need_no_stream(detector, words):
    assert detect(*words, "-o", "out.txt") == 0
    assert (detector.times, detector.settings["compiled"]) == ([], False)


def test_frames_that_cannot_be_judged_are_left_out_and_each_spell_is_told_once(detector, tmp_path, capsys):
    for number, level in enumerate([0, 0, 50, 95, 95], 4):
        write_image(f"frames/{number}.png", np.full((48, 64, 3), level, np.uint8))
    assert detect("frames", "-o", "out.jsonl") == 0
    assert [result.number for result in read_results("out.jsonl")] == [1, 2, 3, 6, 7, 8]
    assert capsys.readouterr().err.splitlines()[:-1] == [
        "frames, frame 4: is too dark; such frames are left out",
        "frames, frame 6: the view is clear again",
        "frames, frame 7: half is covered; people there are missed",
    ]
    assert detect("frames", "-o", "out.mp4") == 0 and open_source("out.mp4").length == 8
    assert detect("frames/4.png", "-o", "out.png") == 1 and not (tmp_path / "out.png").exists()
    assert "no frame could be judged: is too dark" in capsys.readouterr().err


def test_coco_results_carry_a_truth_files_ids(detector, tmp_path):
    images = [{"id": 9 - number, "file_name": f"{number}.png"} for number in (1, 2, 3)]
    truth = {"images": images, "annotations": [], "categories": [{"id": 0, "name": "person"}]}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    assert detect("frames", "-o", "out.json", "--coco-ids", "truth.json") == 0
    found = json.loads((tmp_path / "out.json").read_text())
    assert [(each["image_id"], each["category_id"]) for each in found] == [(8, 0), (7, 0), (6, 0)]
    assert detect("frames", "-o", "truth.json", "--coco-ids", "truth.json") == 1


def test_a_video_keeps_its_sources_pace_but_not_its_gaps(detector):
    with video_writer("gap.mp4", 10) as write:
        for time in (0, 0.1, 0.2, 0.5, 3600, 3600.1):
            write(read_image("frames/3.png"), time)
    assert detect("gap.mp4", "-o", "out.mp4") == 0
    assert [frame.time for frame in open_source("out.mp4")] == pytest.approx([0, 0.1, 0.2, 0.5, 2.5, 2.6])


def test_a_model_trained_on_stored_pixels_still_works_where_they_are_tagged(tmp_path):
    released = Path(__file__).parents[1] / "deploy/released/tiles-2"
    stored = Image.open(released.with_suffix(".png"))
    stored.save(tmp_path / "a.jpg", quality=100, subsampling=0, dpi=(16, 11))
    jpeg = bytearray((tmp_path / "a.jpg").read_bytes())
    jpeg[13] = 0  # JFIF's unit: none, which makes its densities a pixel's aspect
    (tmp_path / "a.jpg").write_bytes(jpeg)
    assert (
        main(["detect", f"{released}.tiledet", str(tmp_path / "a.jpg"), "-o", str(tmp_path / "a.jsonl")]) == 0
    )
    (result,) = read_results(tmp_path / "a.jsonl")
    assert result.size == (round(stored.width * 16 / 11), stored.height)
    expected = json.loads(released.with_suffix(".json").read_text())["boxes"]
    np.testing.assert_allclose(result.people.boxes.numpy() / [16 / 11, 1, 16 / 11, 1], expected, atol=3)


def test_annotated_outputs(detector):
    assert detect("frames", "-o", "out.mp4") == detect("frames/1.png", "-o", "out.png") == 0
    assert [frame.time for frame in open_source("out.mp4")] == [0, 1, 2]
    assert detector.track
    assert read_image("out.png")[40, 30, 1] > 150


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["frames/1.png", "-o", "frames/../frames/1.png"], "is also an input"),
        (["frames", "-o", "out.png"], "must end in .jsonl"),
        (["frames", "-o", "out.txt", "--min-score", "50"], "between 0 and 1"),
        (["frames", "-o", "out.mp4", "--coco-ids", "truth.json"], "is for COCO results"),
        (["frames", "-o", "out.mp4", "--scene", "scene"], "gives no floor positions"),
        (["frames", "-o", "out.txt"], "frames, frame 4: has another aspect"),
    ],
)
def test_a_fault_is_one_line_and_leaves_no_file(detector, tmp_path, capsys, words, cause):
    write_image("frames/4.png", np.zeros((9, 9, 3), np.uint8))
    assert detect(*words) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["frames"]


@pytest.mark.parametrize(("ending", "status"), [(KeyboardInterrupt, 0), (InputError("gone"), 1)])
def test_what_a_camera_gave_is_kept(detector, tmp_path, monkeypatch, ending, status):
    def frames(self):
        yield Frame(1, 0.0, read_image("frames/1.png"))
        raise ending

    monkeypatch.setattr(CameraFeed, "__iter__", frames)
    assert detect("0", "-o", "out.json") == status
    assert len(json.loads((tmp_path / "out.json").read_text())) == 1
