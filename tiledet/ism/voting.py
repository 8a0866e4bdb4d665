"""Maxima of the votes over position and scale, by mean shift with a balloon kernel (Leibe 3.2)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tiledet.ism.codebook import Votes, ranges
from tiledet.ism.images import is_peak

FULL_DETAIL_PX = 100.0  # the height from which a person has all the patches that the examples have


class HoughVoting(nn.Module):
    """The kernel is a box that reaches `bandwidth` heights in x and y, and `scale_bandwidth` in log height.

    It grows with the hypothesis, so its volume is constant in those units, and equation 2 is the sum of the
    votes inside. The votes are binned in cells half a kernel wide, which both seed the search and index it.
    """

    def __init__(
        self, bandwidth: float, scale_bandwidth: float, hypotheses: int, min_height: float = FULL_DETAIL_PX
    ) -> None:
        super().__init__()
        self.bandwidth, self.scale_bandwidth = bandwidth, scale_bandwidth
        self.min_height, self.hypotheses = min_height, hypotheses
        self.steps = 4

    def forward(self, votes: Votes, height: int, width: int) -> tuple[Tensor, Tensor, Tensor, Votes]:
        """Find the people whose centres lie in an image of this size.

        Returns:
            (N, 3) places as in `Votes` and their (N,) scores, best first; then the votes that support them,
            as (S,) ascending indices of the hypothesis and the S votes themselves.
        """
        cell = self.bandwidth * self.min_height
        levels = max(math.ceil(math.log(1.2 * height / self.min_height) / self.scale_bandwidth), 1)
        shape = [levels, int(height / cell) + 2, int(width / cell) + 2]
        x, y, size = votes.places.unbind(1)
        level = ((size - math.log(self.min_height)) / self.scale_bandwidth).floor()
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (level >= 0) & (level < levels)
        side = self._cell_side(level)
        cells = ((level * shape[1] + (y / side).floor()) * shape[2] + (x / side).floor()).long()
        total = shape[0] * shape[1] * shape[2]
        cells = torch.where(inside, cells, total)
        order = cells.int().argsort()
        starts = F.pad(torch.bincount(cells, minlength=total + 1).cumsum(0), [1, 0])
        ballots = torch.cat([votes.places, votes.weights[:, None]], 1).index_select(0, order)

        places = self._seeds(torch.bincount(cells, votes.weights, total + 1)[:total].view(shape).float())
        scores = places[:, 0]
        for _ in range(self.steps):
            owners, members = self._within(places, ballots, starts, shape)
            near = ballots.index_select(0, members)
            sums = torch.stack(
                [torch.bincount(owners, near[:, axis] * near[:, 3], len(places)) for axis in range(3)], 1
            )
            scores = torch.bincount(owners, near[:, 3], len(places)).float()
            places = self._distinct((sums.float() / scores[:, None])[scores > 0], scores[scores > 0])
        places = places[: self.hypotheses]
        owners, members = self._within(places, ballots, starts, shape)
        chosen = order[members]
        support = Votes(
            votes.places[chosen], votes.weights[chosen], votes.patches[chosen], votes.occurrences[chosen]
        )
        return places, torch.bincount(owners, support.weights, len(places)).float(), owners, support

    def _cell_side(self, level: Tensor) -> Tensor:
        return self.bandwidth * self.min_height * torch.exp((level + 0.5) * self.scale_bandwidth)

    def _seeds(self, tally: Tensor) -> Tensor:
        """(N, 3) the best peaks of (levels, rows, columns) summed votes, under a kernel of 2x2 cells."""
        density = F.avg_pool2d(tally, 2, stride=1)
        peaks = is_peak(density) & (density > 0)
        best = density[peaks].argsort(descending=True)[: 4 * self.hypotheses]
        level, row, column = peaks.nonzero()[best].float().unbind(1)
        side = self._cell_side(level)
        size = math.log(self.min_height) + (level + 0.5) * self.scale_bandwidth
        return torch.stack([(column + 1) * side, (row + 1) * side, size], 1)

    def _reach(self, places: Tensor) -> Tensor:
        """(N, 3) half the kernel's sides."""
        reach = self.bandwidth * places[:, 2].exp()
        return torch.stack([reach, reach, torch.full_like(reach, self.scale_bandwidth)], 1)

    def _within(
        self, places: Tensor, ballots: Tensor, starts: Tensor, shape: list[int]
    ) -> tuple[Tensor, Tensor]:
        """Every pair of a place and a ballot in its kernel. Cell c's ballots begin at `starts[c]`."""
        reach = self._reach(places)
        low, high = (places - reach)[:, :, None, None], (places + reach)[:, :, None, None]
        # A kernel touches at most 3 levels and 4 rows in each, and a row's ballots are consecutive.
        steps = torch.arange(4, device=places.device)
        level = ((low[:, 2] - math.log(self.min_height)) / self.scale_bandwidth).floor() + steps[:3, None]
        side = self._cell_side(level)
        row = (low[:, 1] / side).floor() + steps
        exists = (
            (level >= 0) & (level < shape[0]) & (row >= 0) & (row < shape[1]) & (row * side <= high[:, 1])
        )
        line = (level * shape[1] + row) * shape[2]
        first = starts[((line + (low[:, 0] / side).floor().clamp(0, shape[2])) * exists).long()]
        last = starts[((line + ((high[:, 0] / side).floor() + 1).clamp(0, shape[2])) * exists).long()]
        runs, members = ranges(first.flatten(), (last - first).flatten())
        owners = runs // (3 * 4)
        offsets = ballots.index_select(0, members)[:, :3] - places.index_select(0, owners)
        close = (offsets.abs() <= reach.index_select(0, owners)).all(1).nonzero()[:, 0]
        return owners.index_select(0, close), members.index_select(0, close)

    def _distinct(self, places: Tensor, scores: Tensor) -> Tensor:
        """The places, best first, without those that have a better one in their kernel."""
        places = places[scores.argsort(descending=True)]
        close = ((places[:, None] - places[None]).abs() <= self._reach(places)[:, None]).all(2)
        return places[~close.tril(-1).any(1)]
