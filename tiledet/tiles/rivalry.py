"""How much of the weaker of two hypotheses the stronger one explains away."""

import torch
from torch import Tensor, nn

from tiledet.selection import box_ious


class Rivalry(nn.Module):
    """Shares in 0..1 for `suppression_costs`, by one of two methods.

    "nms" is Dibra 4.4 and 4.5: all or nothing at an IoU of 0.5, and never between sitters at two seats.
    "mdl" is Leibe's idea on what a tile knows, its silhouette and its depth. Two silhouettes that overlap
    at one depth claim the same pixels. At two depths, one person hides the other, as training has shown the
    heads that they do. Shares add up, so a false box between two people is explained by both together.

    Args:
        apart, same: the overlaps at which none of the weaker is explained, and all of it.
        depth_weight: how quickly an overlap fades with the squared gap, in tiles.
        personal_space: the metres between torsos under which there is one person.
        widening: for "nms", how many times as wide as its box a tile's window is. The paper compares windows:
            the boxes of tiles side by side overlap by under a half.
        same_place: for "nms", the metres under which a sitter and someone standing are one person.
    """

    def __init__(
        self,
        method: str,
        *,
        apart: float,
        same: float,
        depth_weight: float,
        personal_space: float,
        widening: float = 1.0,
        same_place: float = 0.0,
    ) -> None:
        super().__init__()
        self.by_boxes = {"nms": True, "mdl": False}[method]
        self.apart, self.same = apart, same
        self.depth_weight, self.personal_space = depth_weight, personal_space
        self.widening, self.same_place = widening, same_place

    def forward(self, boxes: Tensor, positions: Tensor, depths: Tensor, seats: Tensor) -> Tensor:
        """(N, N) for hypotheses whose distance is known to `depths` (N,) metres, the depth of their tiles."""
        seated = (seats[:, None] >= 0) & (seats[None, :] >= 0)
        one_seat = seated & (seats[:, None] == seats[None, :])
        gaps = _squared_gaps(positions[:, 0]) + _squared_gaps(positions[:, 1])
        if self.by_boxes:
            left, top, right, bottom = boxes.unbind(1)
            margin = (right - left) * (self.widening - 1) / 2
            overlap = box_ious(torch.stack([left - margin, top, right + margin, bottom], dim=1)) > 0.5
            coincide = ((seats[:, None] >= 0) != (seats[None, :] >= 0)) & (gaps < self.same_place**2)
            return (one_seat | coincide | (~seated & overlap)).float()
        (narrow, across), (short, down) = (
            _mismatch(boxes[:, 0], boxes[:, 2]),
            _mismatch(boxes[:, 1], boxes[:, 3]),
        )
        deep = self.depth_weight * gaps / (depths[:, None] * depths[None, :])
        common = torch.sqrt(narrow * short) * torch.exp(-(across + down + deep))
        shares = ((common - self.apart) / (self.same - self.apart)).clamp(0, 1)
        return torch.where(one_seat | (gaps < self.personal_space**2), 1.0, shares)


def _mismatch(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The two terms of the Bhattacharyya overlap along one axis, of Gaussians that fill the boxes."""
    sides = (high - low).clamp(min=1)
    spread = 1 / (sides[:, None].square() + sides[None, :].square())
    return 2 * sides[:, None] * sides[None, :] * spread, _squared_gaps(low + high) * spread


def _squared_gaps(values: Tensor) -> Tensor:
    return (values[:, None] - values[None, :]).square()
