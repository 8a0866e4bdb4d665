import numpy as np
import pytest
import torch
from sklearn.svm import LinearSVC

from tiledet.tiles.bank import TileBank, cut_windows, hinge
from tiledet.training.calibration import PRIOR_COUNT, pooled_medians


@pytest.mark.parametrize(("power", "loss"), [(1, "hinge"), (2, "squared_hinge")])
def test_heads_trained_together_each_reach_linear_svcs_objective(power, loss):
    rng, count, heads = np.random.default_rng(0), 200, 3
    labels = rng.choice([-1.0, 1.0], (heads, count))
    samples = rng.normal(size=(heads, count, 12)) + 0.4 * labels[..., None] * rng.normal(size=(heads, 1, 12))
    bank = TileBank(torch.zeros(heads, dtype=torch.long), torch.arange(heads), (2, 3, 2), rank=0).double()
    tiles = torch.arange(heads).repeat_interleave(count)

    def objectives():
        losses = hinge(
            bank(torch.from_numpy(samples).flatten(0, 1), tiles), torch.tensor(labels).flatten(), power
        )
        return losses.view(heads, count).sum(1) + (bank.own.square().sum(1) + bank.bias.square()) / 2

    optimizer = torch.optim.Adam(bank.parameters(), 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1500)
    for _ in range(1500):
        optimizer.zero_grad()
        objectives().sum().backward()
        optimizer.step()
        schedule.step()

    for x, y, reached in zip(samples, labels, objectives().tolist(), strict=True):
        svc = LinearSVC(loss=loss, tol=1e-7, max_iter=10**6, random_state=0).fit(x, y)
        margins = np.maximum(1 - y * svc.decision_function(x), 0)
        best = (margins**power).sum() + ((svc.coef_**2).sum() + svc.intercept_[0] ** 2) / 2
        assert reached == pytest.approx(best, rel=2e-3)


def test_each_head_is_the_linear_map_that_its_parts_add_up_to():
    torch.manual_seed(0)
    postures, families = torch.tensor([0, 1, 1, 0]), torch.tensor([0, 1, 1, 2])
    bank = TileBank(postures, families, (3, 4, 5), rank=2).requires_grad_(False)
    for parameter in bank.parameters():
        parameter.normal_()
    features, corners = torch.randn(2, 6, 9, 5), torch.tensor([[0, 0], [5, 3], [2, 1], [5, 0]])
    shared = bank.shared_scores(bank.row_scores(features), corners)
    for frame, tile in np.ndindex(2, 4):
        x, y = corners[tile]
        window = features[frame, y : y + 3, x : x + 4].flatten()
        template = bank.templates[postures[tile]].flatten()
        weights = template + (bank.own[tile] + bank.pooled[families[tile]]) @ bank.patterns
        cut = cut_windows(features, torch.tensor([frame]), corners[tile, None], 3, 4)
        score = bank(cut, torch.tensor([tile]), shared[frame, tile, None])[0]
        torch.testing.assert_close(score, window @ weights + bank.bias[tile])
        torch.testing.assert_close(shared[frame, tile], window @ template + bank.bias[tile])


def test_medians_lean_on_the_prior_only_while_scores_are_few():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat([0, 2], [100 * PRIOR_COUNT + 1, PRIOR_COUNT]))
    scores = np.where(groups == 0, rng.exponential(size=len(groups)), 3.0)
    found = pooled_medians(torch.from_numpy(scores).float(), torch.from_numpy(groups), torch.ones(4))
    np.testing.assert_allclose(found, [np.median(scores[groups == 0]), 1, 2, 1], atol=0.005)
