"""From a tile to the box and floor position of the person who stands near it."""

import torch
from torch import Tensor, nn

from tiledet.detections import POSTURES


class Regressor(nn.Module):
    """A linear correction to each tile's own box and position. Untrained, it leaves them as they are.

    Corrections are in the strip's axes, where all tiles see people alike, and so can share their weights.
    `tiles` holds the tensors of `Tiles`, and `size` is the length of a flattened window.
    """

    def __init__(self, tiles: dict[str, Tensor], size: int) -> None:
        super().__init__()
        for name in ("boxes", "axes", "positions", "steps", "postures", "families"):
            self.register_buffer(name, tiles[name], persistent=False)
        self.weights = nn.Parameter(torch.zeros(len(POSTURES) * 6, size))
        self.bias = nn.Parameter(torch.zeros(int(tiles["families"].max()) + 1, 6))

    boxes: Tensor
    axes: Tensor
    positions: Tensor
    steps: Tensor
    postures: Tensor
    families: Tensor

    def forward(self, windows: Tensor, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """(K, 4) xyxy boxes, not clipped, and (K, 2) floor positions for `tiles` (K,) and their `windows`."""
        both = (windows @ self.weights.T).unflatten(1, (-1, 6))
        own = both.gather(1, self.postures[tiles, None, None].expand(-1, 1, 6))
        shift, growth, step = (own + self.bias.index_select(0, self.families[tiles])[:, None]).chunk(3, dim=2)
        boxes, axes = self.boxes[tiles], self.axes[tiles]
        # Under a rolled camera, the strip's width is the frame's height.
        shares = axes.square() / axes.square().sum(2, keepdim=True).clamp(min=1e-9)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 + (axes * shift).sum(2) * 4
        halves = (boxes[:, 2:] - boxes[:, :2]) / 2 * torch.exp((shares * growth).sum(2).clamp(-4, 4) / 4)
        positions = self.positions[tiles] + (self.steps[tiles] * step).sum(2) / 2
        return torch.cat([centres - halves, centres + halves], dim=1), positions
