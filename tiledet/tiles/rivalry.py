"""How far two hypotheses claim the same person."""

import torch
from torch import Tensor, nn

from tiledet.selection import box_intersections


class Rivalry(nn.Module):
    def __init__(
        self, overlap: float = 0.5, personal_space: float = 0.0, soft: float = 0.0, rounds: int = 6
    ) -> None:
        super().__init__()
        self.overlap, self.personal_space, self.soft, self.rounds = overlap, personal_space, soft, rounds

    def forward(self, boxes: Tensor, positions: Tensor, seats: Tensor) -> Tensor:
        common = box_intersections(boxes)
        areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        iou = common / (areas[:, None] + areas[None, :] - common).clamp(min=1e-6)
        x, y = positions.unbind(1)
        apart = (x[:, None] - x[None, :]).square() + (y[:, None] - y[None, :]).square()
        sitters = (seats[:, None] >= 0) & (seats[None, :] >= 0)
        shares = ((iou - self.overlap + self.soft) / (self.soft + 1e-6)).clamp(0, 1)
        shares = torch.where(sitters, (seats[:, None] == seats[None, :]).float(), shares)
        return torch.where(apart < self.personal_space**2, 1.0, shares)
