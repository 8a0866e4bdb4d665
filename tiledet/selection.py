"""Which hypotheses survive: Leibe's MDL selection, of which NMS is the all-or-nothing case.

Shapes never depend on values here, so that the functions compile and export.
"""

import torch
from torch import Tensor


def select(savings: Tensor, costs: Tensor, rounds: int) -> Tensor:
    """Greedily maximise the chosen hypotheses' savings, less a cost for each chosen pair (Leibe 4.3).

    In the paper's terms, Q has `savings` on its diagonal and `-costs / 2` off it. Greedy search takes the
    best gain left, one at a time. Gains only fall, so a hypothesis that beats all its rivals would be taken
    before any of them, and each round can take all such at once with the same result.

    Args:
        savings: (N,) what each hypothesis is worth alone.
        costs: (N, N) symmetric and not negative: the evidence that two both claim. The diagonal is ignored.
        rounds: N is always enough; fewer drop the tail of any longer chain of rivals.

    Returns:
        (N,) what each chosen hypothesis added when it was chosen, and 0 for the others.
    """
    # All in floats, and stored, which compiled code works through several times as fast.
    index = torch.arange(savings.shape[0], device=savings.device, dtype=savings.dtype).clone()
    earlier, costs = index[None, :] < index[:, None], costs.clone()
    gains, chosen = savings, torch.zeros_like(savings)
    for _ in range(rounds):
        better = (gains[None, :] > gains[:, None]) | ((gains[None, :] == gains[:, None]) & earlier)
        is_unrivalled = torch.where(better, costs, 0.0).sum(1) == 0
        taken = (is_unrivalled & (gains > 0)).to(gains.dtype).clone()
        chosen = chosen + taken * gains
        gains = ((1 - taken) * (gains - (costs * taken[None, :]).sum(1))).clone()
    return chosen


def suppression_costs(scores: Tensor, shares: Tensor) -> Tensor:
    """(N, N) costs by which the weaker of each pair loses `shares` of its score. Shares of 1 give NMS."""
    return shares * torch.minimum(scores[:, None], scores[None, :])


def box_ious(boxes: Tensor) -> Tensor:
    """(N, N) intersection over union for each pair of (N, 4) xyxy boxes."""
    x1, y1, x2, y2 = boxes.unbind(1)
    width = torch.minimum(x2[:, None], x2[None, :]) - torch.maximum(x1[:, None], x1[None, :])
    height = torch.minimum(y2[:, None], y2[None, :]) - torch.maximum(y1[:, None], y1[None, :])
    common, areas = width.clamp(min=0) * height.clamp(min=0), (x2 - x1) * (y2 - y1)
    return common / (areas[:, None] + areas[None, :] - common).clamp(min=1e-6)
