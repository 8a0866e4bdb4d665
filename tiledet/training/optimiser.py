"""AdamW, with Muon's steps (Jordan et al., 2024) for the convolutions.

Muon moves a weight matrix equally far in every direction that its gradient has, and the learned layer then
needs under two thirds of the steps. torch's own takes no convolutions, and works in bfloat16, which cheap
CPUs lack.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
ADAM_STEP = 0.2  # about how far Adam moves a weight, in learning rates, so that one rate suits both


class MuonAdamW(torch.optim.AdamW):
    """The groups marked `"muon": True` take Muon's steps, and the others AdamW's."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for weights in group["params"] if group.get("muon") else ():
                self._muon_step(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _muon_step(self, weights: Tensor, rate: float, decay: float) -> None:
        gradient, weights.grad = weights.grad, None  # AdamW passes over what has no gradient.
        assert gradient is not None
        state = self.state[weights]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradient))
        momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        direction = orthogonalised(gradient.lerp(momentum, MOMENTUM).flatten(1))
        length = rate * ADAM_STEP * max(direction.shape) ** 0.5
        weights.mul_(1 - rate * decay).sub_(direction.view(weights.shape), alpha=length)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
