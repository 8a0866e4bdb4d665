"""The paper's fixed numbers of samples for each tile (Dibra 4.2, 4.5)."""

import torch
from torch import Tensor, nn

from tiledet.training.targets import IGNORED, NEGATIVE, POSITIVE


class Quotas(nn.Module):
    """Spreads each tile's samples over the run: one that met a single kind at the end would forget the other.

    Attributes:
        taken: (2, T) the positives and the negatives so far.
    """

    def __init__(self, postures: Tensor, standing: int, sitting: int, negatives: int) -> None:
        super().__init__()
        positives = torch.tensor([standing, sitting])[postures]
        self.limits = nn.Buffer(torch.stack([positives, torch.full_like(positives, negatives)]).float())
        self.taken = nn.Buffer(torch.zeros_like(self.limits))

    def forward(self, labels: Tensor, progress: float) -> Tensor:
        """(N, T) `labels` with those ignored that are more than is due when a share `progress` is done."""
        for limit, taken, label in zip(self.limits, self.taken, (POSITIVE, NEGATIVE), strict=True):
            offered = labels == label
            labels = labels.masked_fill(
                offered & (taken + offered.cumsum(0) > (limit * progress).ceil()), IGNORED
            )
            taken += (labels == label).sum(0)
        return labels
