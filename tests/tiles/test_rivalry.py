import pytest
import torch

from tiledet.tiles.rivalry import Rivalry


def suppresses(seats, gap, shift, **settings):
    """Of two boxes 10 px wide and `shift` apart, whose tiles are `gap` metres apart."""
    rivalry = Rivalry("nms", apart=0.6, same=0.9, depth_weight=0.1, personal_space=0.3, **settings)
    boxes = torch.tensor([[0.0, 0, 10, 30], [shift, 0, shift + 10, 30]])
    return bool(rivalry(boxes, torch.tensor([[0, 0], [gap, 0]]), torch.ones(2), torch.tensor(seats))[0, 1])


@pytest.mark.parametrize(
    ("shift", "boxes", "windows"), [(3, True, True), (6, False, True), (7, False, False)]
)
def test_nms_compares_windows_if_told_their_width(shift, boxes, windows):
    assert suppresses([-1, -1], 1.0, shift) == boxes
    assert suppresses([-1, -1], 1.0, shift, widening=2.0) == windows


def test_nobody_stands_where_someone_sits_but_sitters_may_be_close():
    assert suppresses([-1, 4], 0.2, 20, same_place=0.5)
    assert not suppresses([-1, 4], 0.6, 20, same_place=0.5)
    assert not suppresses([-1, 4], 0.0, 20)
    assert not suppresses([3, 4], 0.2, 0, same_place=0.5)
