"""Top-down segmentation: which pixels a hypothesis draws its support from (Leibe 3.3).

Each hypothesis has a canvas of its own, centred on it and scaled with it, so all have one shape.
"""

import torch
from torch import Tensor, nn

from tiledet.ism.codebook import Votes

CANVAS = (52, 36)  # rows, columns
PERSON_ROWS = 40


def resampling(starts: Tensor, steps: Tensor, cells: int, pixels: int) -> Tensor:
    """(N, pixels, cells): how much of each pixel each cell covers, for N rows of cells `steps` wide."""
    edges = starts[:, None, None] + steps[:, None, None] * torch.arange(cells + 1, device=starts.device)
    return (edges - torch.arange(pixels, device=starts.device)[:, None]).clamp(0, 1).diff(dim=2)


def paste(
    canvases: Tensor,
    places: Tensor,
    height: int,
    width: int,
    stride: float,
    span: float = CANVAS[0] / PERSON_ROWS,
) -> Tensor:
    """(N, rows, columns) canvases of (N, 3) places, as (N, height, width) maps with pixels `stride` wide.

    A canvas is `span` heights tall, whatever its resolution.
    """
    rows, columns = canvases.shape[1], canvases.shape[2]
    step = places[:, 2].exp() * (span / (rows * stride))
    down = resampling(places[:, 1] / stride - step * rows / 2, step, rows, height)
    across = resampling(places[:, 0] / stride - step * columns / 2, step, columns, width)
    return down @ canvases @ across.mT


class Segmenter(nn.Module):
    """Equation 3: the figure-ground maps of the supporting occurrences, summed with their votes' weights."""

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.columns = CANVAS
        self.person_rows = PERSON_ROWS

    def forward(
        self, places: Tensor, owners: Tensor, support: Votes, points: Tensor, masks: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The evidence for figure and for ground, (N, rows, columns) each.

        Args:
            places, owners, support: as `HoughVoting` gives them.
            points: (P, 3) x, y and radius of the image's patches.
            masks: (O, m, m) the codebook's figure-ground maps.
        """
        side = masks.shape[1]
        # The votes of one patch for one hypothesis cover the same square, so they are drawn together.
        pairs, pair = torch.unique(owners * len(points) + support.patches, return_inverse=True)
        weighted = masks.index_select(0, support.occurrences) * (support.weights / 255)[:, None, None]
        figure = weighted.new_zeros([len(pairs), side, side]).index_add_(0, pair, weighted)
        total = weighted.new_zeros([len(pairs)]).index_add_(0, pair, support.weights)

        owner = pairs // len(points)
        zoom = self.person_rows / places[owner, 2].exp()
        x, y, radius = points[pairs % len(points)].unbind(1)
        step = 2 * radius * zoom / side
        down = resampling((y - radius - places[owner, 1]) * zoom + self.rows / 2, step, side, self.rows)
        across = resampling(
            (x - radius - places[owner, 0]) * zoom + self.columns / 2, step, side, self.columns
        )
        strips, tall, wide = figure @ across.mT, down.sum(2) * total[:, None], across.sum(2)

        evidence = figure.new_zeros([2, len(places), self.rows, self.columns])
        counts: list[int] = torch.bincount(owner, minlength=len(places)).tolist()
        start = 0
        for index, count in enumerate(counts):
            end = start + count
            evidence[0, index] = down[start:end].transpose(0, 1).flatten(1) @ strips[start:end].flatten(0, 1)
            evidence[1, index] = tall[start:end].T @ wide[start:end]
            start = end
        return evidence[0], (evidence[1] - evidence[0]).clamp(min=0)
