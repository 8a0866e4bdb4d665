from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from scripts import scoring
from tiledet.detections import Detections
from tiledet.formats.truth import Truth

SIZE = (400, 300)


def sure(*boxes):
    return Detections.of(torch.tensor(boxes).float().reshape(-1, 4), torch.full((len(boxes),), 0.9))


def test_far_people_count_on_neither_side():
    near, far = [10, 10, 40, 90], [100, 10, 130, 89]
    truth = [Truth.of([near, far])]
    assert scoring.on_near_boxes([sure(near, [200, 10, 230, 79])], truth, SIZE)["MODA"] == 1
    assert scoring.on_near_boxes([sure(near, [200, 10, 230, 80])], truth, SIZE)["MODA"] == 0


@pytest.mark.parametrize(
    ("shown", "f1"),
    [
        ([100, 100, 140, 130], 1),  # head and shoulders
        ([100, 100, 140, 119], 0),  # IoU 0.19
        ([100, 121, 140, 160], 0),  # its top is too low
        ([116, 100, 156, 140], 1),  # 60% covered
        ([117, 100, 157, 140], 0),
        ([100, 140, 140, 200], 1),  # IoU 0.6 is enough
    ],
)
def test_a_box_around_what_shows_matches_the_whole_person(shown, f1):
    found = [sure([100, 100, 140, 200])] * 2  # The second frame has no labels.
    assert scoring.on_visible_boxes(found, [Truth.of([shown]), Truth.of()], SIZE)["unscaled F1"] == f1


@pytest.mark.parametrize(
    ("head", "ap"),
    [((120, 91), 1), ((120, 89), 0), ((101, 139), 1), ((120, 141), 0), ((99, 110), 0), ((141, 110), 0)],
)
def test_a_head_lies_near_its_boxs_top(head, ap):
    figures = scoring.on_heads([sure([100, 100, 140, 200])], [Truth.of([head * 2])], SIZE)
    assert (figures.headline, figures["count"]) == (ap, 1)


@pytest.mark.parametrize(
    ("name", "frames", "people"),
    [("view6", 795, 2747), ("kitti", 145, 683), ("mall", 600, None), ("sofa", 350, None)],
)
def test_a_sequences_own_truth_scores_full_marks(data, tmp_path, monkeypatch, name, frames, people):
    monkeypatch.syspath_prepend(Path(scoring.__file__).parent)
    bench = import_module("footage").Bench(data, tmp_path)
    truth = bench.truth(name)
    assert len(truth) == frames
    assert people in (None, sum((~each.ignore).sum() for each in truth))
    body = np.array([-2, -1, 2, 9]) * (name == "mall")
    found = [
        Detections.of(torch.tensor(each.boxes + body), torch.ones(len(each)), torch.tensor(each.positions))
        for each in truth[::3]
    ]
    assert bench.score(name, found, slice(None, None, 3)).headline == pytest.approx(1, abs=0.005)
