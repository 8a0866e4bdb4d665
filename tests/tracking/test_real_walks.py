"""The ways that real people walk, from PETS09-S2L1's truth, under a detector's kinds of error."""

import numpy as np
import pytest
import torch

from scripts import mot_figures
from tiledet.detections import Detections
from tiledet.formats.truth import read_truth
from tiledet.tracking.tracker import Tracker


@pytest.mark.parametrize(("step", "least"), [(1, (0.9, 0.8)), (4, (0.8, 0.7))])
def test_real_walkers_keep_their_ids(data, step, least):
    labels, random, tracker = read_truth(data / "pets09-s2l1/gt.txt"), np.random.default_rng(0), Tracker()
    truth, found = [labels[number] for number in range(1, 400, step)], []
    for index, true in enumerate(truth):
        boxes = true.boxes + random.normal(0, 0.03, true.boxes.shape) * (
            true.boxes[:, 3:] - true.boxes[:, 1:2]
        )
        columns = (
            boxes,
            random.uniform(0.6, 1, len(true)),
            true.positions + random.normal(0, 0.15, (len(true), 2)),
        )
        people = Detections.of(*(torch.tensor(column).float() for column in columns))
        found.append(
            tracker(people[torch.tensor(random.random(len(true)) > 0.1)], index * step / 7, (768, 576))
        )
    assert np.greater(mot_figures.mota_idf1(mot_figures.on_floor(found, truth)), least).all()
