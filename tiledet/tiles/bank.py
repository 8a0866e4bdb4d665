"""Every tile's linear SVM, in one module."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.detections import POSTURES


class TileBank(nn.Module):
    """A linear head for each of T tiles, over a `window` of (rows, columns, channels) features.

    With a `rank`, a head is its posture's shared template plus its own mix of that many learned patterns,
    so that a tile which met few people in training still has a sound head. With rank 0 heads are
    independent, as in the paper.

    Args:
        postures, families: (T,) as in `Tiles`. A family's tiles pool part of their mix.
        summary: the width of the window's `Summary`, which the patterns read; 0 if they read the window.
    """

    def __init__(
        self, postures: Tensor, families: Tensor, window: tuple[int, int, int], rank: int, summary: int = 0
    ) -> None:
        super().__init__()
        size = summary or window[0] * window[1] * window[2]
        self.rank = rank
        self.postures = nn.Buffer(postures, persistent=False)
        self.families = nn.Buffer(families, persistent=False)
        self.templates = nn.Parameter(torch.zeros(len(POSTURES), *window))
        self.patterns = nn.Parameter(torch.randn(rank, size) / size**0.5)
        self.pooled = nn.Parameter(torch.zeros(int(families.max()) + 1, rank))
        self.own = nn.Parameter(torch.zeros(len(postures), rank or size))
        self.bias = nn.Parameter(torch.full((len(postures),), -1.0))
        self.medians = nn.Buffer(torch.ones(len(postures)))

    def forward(self, windows: Tensor, tiles: Tensor, shared: Tensor | None = None) -> Tensor:
        """(K,) the raw scores that `tiles` (K,) give their flattened or summarised `windows` (K, D).

        With a rank, `shared` (K,) are the `shared_scores` of those windows.
        """
        own = self.own.index_select(0, tiles)
        if self.rank == 0:
            return (windows * own).sum(1) + self.bias.index_select(0, tiles)
        assert shared is not None
        mix = own + self.pooled.index_select(0, self.families[tiles])
        return shared + ((windows @ self.patterns.T) * mix).sum(1)

    def row_kernels(self) -> Tensor:
        """The templates as a convolution's weights. Few outputs are slow, so each row is one."""
        return self.templates.flatten(0, 1)[:, None].permute(0, 3, 1, 2)

    def row_scores(self, features: Tensor) -> Tensor:
        """(N, rows, fewer columns, the templates' rows) for (N, rows, columns, channels) `features`."""
        if self.rank == 0:
            return features  # There are no templates, and nothing reads this.
        return F.conv2d(features.permute(0, 3, 1, 2), self.row_kernels()).permute(0, 2, 3, 1)

    def shared_scores(self, by_row: Tensor, corners: Tensor) -> Tensor:
        """(N, T) scores without the tiles' own mixes: a first stage that is cheap enough for all of them.

        `by_row` are the `row_scores`, and `corners` (T, 2) each window's column and row.
        """
        height = self.templates.shape[1]
        columns, outputs = by_row.shape[2], by_row.shape[3]
        first = (corners[:, 1] * columns + corners[:, 0]) * outputs + self.postures * height
        diagonal = first[:, None] + torch.arange(height, device=corners.device) * (columns * outputs + 1)
        picked = by_row.flatten(1).gather(1, diagonal.flatten().expand(by_row.shape[0], -1))
        return picked.unflatten(1, (-1, height)).sum(2) + self.bias

    def standardised(self, scores: Tensor, tiles: Tensor) -> Tensor:
        """Scores that compare between tiles: 1 is a tile's median on its positives (Dibra, Algorithm 2)."""
        return scores / self.medians[tiles]


def cut_windows(features: Tensor, frames: Tensor, corners: Tensor, height: int, width: int) -> Tensor:
    """(K, D) windows of (N, rows, columns, channels) features, from `frames` (K,) at `corners` (K, 2)."""
    rows, columns = features.shape[1], features.shape[2]
    down, across = torch.arange(height, device=frames.device), torch.arange(width, device=frames.device)
    first = (frames * rows + corners[:, 1]) * columns + corners[:, 0]
    cells = first[:, None] + (down[:, None] * columns + across).flatten()
    picked = features.flatten(0, 2).index_select(0, cells.flatten())
    if not picked.is_floating_point():
        picked = picked.clone()  # Compiled code stores a clone, and would else find each byte's cell anew.
    return picked.unflatten(0, cells.shape).flatten(1)


def hinge(scores: Tensor, labels: Tensor | float, power: int = 1) -> Tensor:
    """The SVM's loss for each score, with labels of +1 and -1."""
    return F.relu(1 - labels * scores) ** power
