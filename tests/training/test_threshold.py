import numpy as np
import pytest
from scipy.special import expit

from tiledet.deploy.model_file import read_model
from tiledet.evaluation.curve import Curve
from tiledet.training.calibration import best_logit, doubt_unwalked


def curve_of(hits, false_alarms):
    logits = np.concatenate([hits, false_alarms])
    order = np.argsort(-logits)
    return Curve.of(expit(logits[order]), order < len(hits), len(hits))


@pytest.mark.parametrize("cost", [1, 4])
def test_the_cut_is_where_bayes_puts_it(cost):
    rng = np.random.default_rng(0)
    cuts = [best_logit(curve_of(rng.normal(2, 1, 2000), rng.normal(-1, 1, 2000)), cost) for _ in range(10)]
    assert cuts == pytest.approx([0.5 + np.log(cost) / 3] * 10, abs=0.2)


@pytest.mark.parametrize(("hits", "false_alarms"), [([], []), ([], [1.0]), ([-1.0], [1.0, 2.0])])
def test_a_detector_that_finds_nobody_keeps_its_threshold(hits, false_alarms):
    assert best_logit(curve_of(hits, false_alarms), 4) == 0


def test_only_tiles_far_from_where_people_walked_are_doubted(model):
    module, scene = read_model(model)
    before = module.bank.bias.clone()
    doubt_unwalked(module, scene.room.model_copy(update={"walked": [(0.2, 0.2)], "seats": []}), 0.7)
    logits = (before - module.bank.bias) / module.bank.medians * module.slope
    gaps = (module.layout["positions"] - 0.2).norm(dim=1)
    assert logits[gaps < 1].abs().max() == 0
    assert logits[gaps > 4].tolist() == pytest.approx([0.7] * int((gaps > 4).sum()), abs=1e-4)
    assert (gaps > 4).any()
