import torch

from tiledet.training.optimiser import MuonAdamW


def test_steps_are_those_of_torchs_muon_and_adamw():
    torch.manual_seed(0)
    kernel, bias = torch.randn(8, 4, 3, 3).requires_grad_(), torch.randn(8).requires_grad_()
    start = kernel.detach().flatten(1).clone()
    matrix, twin = start.clone().requires_grad_(), bias.detach().clone().requires_grad_()
    rates = {"lr": 0.01, "weight_decay": 0.1}
    optimisers = [
        MuonAdamW([{"params": [kernel], "muon": True}, {"params": [bias]}], **rates),
        torch.optim.Muon([matrix], momentum=0.9, adjust_lr_fn="match_rms_adamw", **rates),
        torch.optim.AdamW([twin], **rates),
    ]
    for _ in range(5):
        kernel.grad, bias.grad = torch.randn_like(kernel), torch.randn_like(bias)
        matrix.grad, twin.grad = kernel.grad.flatten(1).clone(), bias.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(bias, twin)
    assert (kernel.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()  # Theirs is in bfloat16.
