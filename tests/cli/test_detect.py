import json

import numpy as np
import pytest
import torch

import tiledet
from tiledet.cli.main import main
from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.formats.camera_feed import CameraFeed
from tiledet.formats.frames import Frame, open_source, read_image, write_image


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
        return Detections.of(torch.tensor([[8.0, 20, 30, 44]]), torch.tensor([image.mean() / 100]))

    def stream(self, track=False):
        self.track = track
        return lambda image, time=None: self.times.append(time) or self(image)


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


def test_annotated_outputs(detector):
    assert detect("frames", "-o", "out.mp4") == detect("frames/1.png", "-o", "out.png") == 0
    assert len(list(open_source("out.mp4"))) == 3
    assert read_image("out.png")[40, 30, 1] > 150


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["frames/1.png", "-o", "frames/../frames/1.png"], "is also an input"),
        (["frames", "-o", "out.png"], "must end in .jsonl"),
        (["frames", "-o", "out.txt", "--min-score", "50"], "between 0 and 1"),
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
