"""The savings of hypotheses and of their pairs, for the MDL selection (Leibe 3.4, 4.3).

With k = K2 / K0, a pixel that hypothesis h explains saves `(1 - k + k p(figure | h)) / A_h`, where A_h is the
square of its height. Summed over its mask, that is the paper's S_h less the model cost K1 / K0, which is the
same for all and so only a threshold.

Where two masks overlap, the stronger hypothesis hides the weaker, which loses what it saved there:
S(i and j) = S_i + S_j - lost. And m'Qm gives c_ii + c_jj + 2 c_ij, so c_ij = -lost / 2. The paper prints that
without the weaker's 1 / A, and its text has `- 2 c_ij`, which with a negative c_ij would reward overlap.
"""

import torch
from torch import Tensor


def mdl_terms(figure: Tensor, masks: Tensor, areas: Tensor, error_cost: float) -> tuple[Tensor, Tensor]:
    """The (N,) savings and (N, N) costs that `tiledet.selection.select` takes.

    Args:
        figure: (N, H, W) each pixel's probability of being figure.
        masks: (N, H, W) bool, the pixels that each hypothesis claims.
        areas: (N,) expected areas, in those pixels.
        error_cost: K2 / K0, in 0..1.
    """
    claimed = masks.flatten(1).float()
    saved = claimed * (1 - error_cost + error_cost * figure.flatten(1)) / areas[:, None]
    savings, lost = saved.sum(1), saved @ claimed.T
    rank = savings.argsort(dim=0, descending=True, stable=True).argsort()
    return savings, torch.where(rank[:, None] > rank[None], lost, lost.T)
