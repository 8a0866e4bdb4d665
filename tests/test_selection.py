import pytest
import torch
from torchvision.ops import box_iou, nms

from tiledet.selection import box_ious, select, suppression_costs


@pytest.mark.parametrize("seed", range(10))
def test_whole_shares_give_torchvisions_nms(seed):
    torch.manual_seed(seed)
    corners, scores = torch.rand(40, 2) * 30, torch.rand(40)
    boxes = torch.cat([corners, corners + 10 + torch.rand(40, 2) * 10], dim=1)
    torch.testing.assert_close(box_ious(boxes), box_iou(boxes, boxes))
    chosen = select(scores, suppression_costs(scores, (box_ious(boxes) > 0.5).float()), 40)
    assert chosen.nonzero().flatten().tolist() == sorted(nms(boxes, scores, 0.5).tolist())


@pytest.mark.parametrize("seed", range(20))
def test_rounds_give_what_one_at_a_time_does(seed):
    torch.manual_seed(seed)
    savings = torch.rand(15).round(decimals=1)  # with ties
    costs = (torch.rand(15, 15) * (torch.rand(15, 15) < 0.3)).triu(1)
    costs = costs + costs.T
    gains, expected = savings.clone(), torch.zeros(15)
    while gains.max() > 0:
        best = gains.argmax()
        expected[best], gains[best] = gains[best], 0
        gains -= costs[best]
    torch.testing.assert_close(select(savings, costs, 15), expected)
