import re
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import tiledet
from tiledet import Detections, InputError

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def detector(model):
    return tiledet.load(model, compiled=False)


def test_all_that_the_docs_import_is_in_tiledet_itself():
    text = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    for module, names in re.findall(r"^from (tiledet[\w.]*) import (.+)$", text, re.MULTILINE):
        for name in names.split(", "):
            assert getattr(tiledet, name) is getattr(import_module(module), name)
    assert all(getattr(tiledet, name) for name in tiledet.__all__)
    assert tiledet.CameraMoved is import_module("tiledet.live.shift").CameraMoved


def test_every_kind_of_frame_gives_the_same_people(detector, shots, tmp_path):
    rgb, path = shots[1].image, tmp_path / "frame.png"
    Image.fromarray(rgb).save(path)
    kinds = (
        torch.from_numpy(rgb),
        path,
        str(path),
        Image.open(path).convert("RGBA"),
        tiledet.from_bgr(cv2.imread(path)),
    )
    for find in (lambda frame: detector(frame), lambda frame: detector.stream()(frame)):
        expected = find(rgb).boxes
        assert len(expected) and all(torch.equal(find(frame).boxes, expected) for frame in kinds)


@pytest.mark.parametrize(
    "frame",
    [
        *[None, 3, [[1]], b"jpeg", "missing.png", __file__, "", "a\0b", Image.new("RGB", (0, 0))],
        *[np.zeros((9, 9)), np.zeros((0, 9, 3), np.uint8), np.zeros((1, 1, 3), np.uint8), np.array(["x"])],
        torch.zeros(240, 320, 3),
    ],
    ids=lambda frame: type(frame).__name__,
)
def test_an_unusable_frame_is_an_input_error(detector, frame):
    for find in (detector, detector.stream(), detector.stream(track=True)):
        with pytest.raises(InputError):
            find(frame)


def test_other_unusable_arguments_are_input_errors(detector, model):
    view = detector.scene.background
    for call in (
        lambda: tiledet.from_bgr(None),
        lambda: detector.batch(None),
        lambda: detector.stream()(view, "noon"),
        lambda: detector.stream()(view, np.nan),
        lambda: tiledet.load(None),
        lambda: tiledet.load("missing.tiledet"),
        lambda: tiledet.load(model, min_score=50),
    ):
        with pytest.raises(InputError):
            call()


def two_people():
    boxes, positions = torch.tensor([[1.0, 2, 3, 4], [5, 6, 7, 8]]), torch.tensor([[0.5, 1.5], [2, 3]])
    labels = torch.tensor([[1, 0], [0, -1], [7, 9]])
    return Detections.of(boxes, torch.tensor([0.75, 0.5]), positions, *labels, seat_ids=("A",))


def test_people_as_a_table():
    pytest.importorskip("pandas")
    assert two_people().to_pandas().to_csv(index=False).splitlines() == [
        "x1,y1,x2,y2,score,x,y,posture,seat,track",
        "1.0,2.0,3.0,4.0,0.75,0.5,1.5,sitting,A,7",
        "5.0,6.0,7.0,8.0,0.5,2.0,3.0,standing,,9",
    ]
    assert Detections.of(torch.ones(1, 4), torch.ones(1)).to_pandas().isna().sum().sum() == 5
    assert Detections.nobody().to_pandas().shape == (0, 10)


def test_supervision_filters_and_draws_people():
    supervision = pytest.importorskip("supervision")
    theirs = two_people().to_supervision()
    sure = theirs[theirs.confidence > 0.6]
    assert (sure.xyxy.tolist(), sure.tracker_id.tolist(), sure["seat"].tolist()) == (
        [[1, 2, 3, 4]],
        [7],
        ["A"],
    )
    assert supervision.BoxAnnotator().annotate(np.zeros((9, 9, 3), np.uint8), theirs).any()
    assert Detections.of(torch.ones(1, 4), torch.ones(1)).to_supervision().tracker_id is None
    assert len(Detections.nobody().to_supervision()) == 0
