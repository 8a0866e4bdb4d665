from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from scripts.peers import OpenCvHog, YoloxNano
from tiledet.evaluation.metrics import score_best_scaling
from tiledet.formats.frames import open_source
from tiledet.formats.truth import read_truth


def test_yolox_is_fed_and_decoded_as_it_was_trained(monkeypatch):
    outputs, fed = np.zeros((1, 52**2 + 26**2 + 13**2, 85), np.float32), {}
    cell = 52**2 + 26 * 5 + 3  # stride 16, row 5, column 3
    outputs[0, cell, :6] = 0.5, 0.5, np.log(2), np.log(4), 0.9, 0.5
    outputs[0, cell + 1, :6] = -0.4, 0.5, np.log(2), np.log(4), 0.5, 0.5  # the same person
    outputs[0, 0, 4:7] = 1, 0, 1  # a bicycle
    session = SimpleNamespace(
        get_inputs=lambda: [SimpleNamespace(name="images")],
        run=lambda _, inputs: fed.update(inputs) or [outputs],
    )
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: session)
    people = YoloxNano("weights")(np.full((416, 832, 3), (1, 2, 3), np.uint8))
    assert fed["images"][0, :, [207, 208], 0].tolist() == [[3, 2, 1], [114, 114, 114]]
    assert people.boxes.tolist() == [pytest.approx([80, 112, 144, 240])]
    assert people.scores.tolist() == pytest.approx([0.45])


def test_hog_finds_real_people(data):
    frame = next(iter(open_source(data / "pets09-s2l1/video.avi")))
    truth = read_truth(data / "pets09-s2l1/gt.txt")[1]
    assert score_best_scaling([OpenCvHog(zoom=2)(frame.image)], [truth], frame.size).curve.ap > 0.6
