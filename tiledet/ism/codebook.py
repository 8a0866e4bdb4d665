"""The codebook of local appearance, and where on a person each entry occurs (Leibe 3.1)."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Votes(NamedTuple):
    """V guesses at a person.

    Attributes:
        places: (V, 3) the person's centre x and y, and the logarithm of their height, in pixels.
        weights: (V,) probabilities.
        patches: (V,) the image patch that cast the vote.
        occurrences: (V,) the codebook's occurrence that it went through.
    """

    places: Tensor
    weights: Tensor
    patches: Tensor
    occurrences: Tensor


def ranges(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Every member of N integer ranges, in order: the range that it belongs to, and its value."""
    owners = torch.repeat_interleave(counts)
    shifts = starts - counts.cumsum(0) + counts
    return owners, torch.arange(len(owners), device=starts.device) + shifts.index_select(0, owners)


def most_similar(queries: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` largest products of each of (N, D) queries with (K, D) keys, and which keys gave them."""
    # topk is slow and amax is fast. So only the groups of keys with the best maxima are ranked.
    count = min(count, len(keys))
    groups = max(-(-len(keys) // 32), count)
    members = groups * torch.arange(32, device=keys.device)
    columns = F.pad(keys, [0, 0, 0, 32 * groups - len(keys)]).T.contiguous()
    # Made ahead: small results that pile up between large temporaries fragment the heap by gigabytes.
    values = queries.new_empty([len(queries), count])
    indices = torch.empty_like(values, dtype=torch.long)
    for start in range(0, len(queries), 64):  # so that the products stay in the processor's cache
        products = queries[start : start + 64] @ columns
        products[:, len(keys) :] = -math.inf
        best_groups = products.view(-1, 32, groups).amax(1).topk(count)[1]
        shortlist = (best_groups[:, :, None] + members).flatten(1)
        best, places = products.gather(1, shortlist).topk(count)
        values[start : start + 64] = best
        indices[start : start + 64] = shortlist.gather(1, places)
    return values, indices


def agglomerate(vectors: Tensor, threshold: float) -> Tensor:
    """Average-link clusters of (N, D) vectors, merged while their mean product exceeds `threshold`.

    The mean product between two clusters is the product of their means. A merge never brings a third cluster
    closer, so all reciprocal nearest neighbours merge at once, and only those next to them look again.

    Returns:
        (N,) each vector's cluster, numbered from 0.
    """
    index = torch.arange(len(vectors))
    means, sizes, labels, nearest = vectors.clone(), torch.ones(len(vectors), 1), index, index.clone()
    active = stale = torch.ones(len(vectors), dtype=torch.bool)
    while active.sum() > 1:
        rows, others = index[stale & active], index[active]
        similarity, found = most_similar(means[rows], means[others], 2)
        column = (others[found[:, :1]] == rows[:, None]).long()
        nearest[rows] = others[found.gather(1, column)[:, 0]]
        active = active.index_fill(0, rows[similarity.gather(1, column)[:, 0] <= threshold], False)
        kept = index[active & active[nearest] & (nearest[nearest] == index) & (index < nearest)]
        if len(kept) == 0 and len(rows) == len(others):
            break
        gone = nearest[kept]
        means[kept] = (means[kept] * sizes[kept] + means[gone] * sizes[gone]) / (sizes[kept] + sizes[gone])
        sizes[kept] += sizes[gone]
        labels = index.index_put((gone,), kept)[labels]
        active[gone] = False
        changed = (~active).index_fill(0, kept, True)
        # Ties can leave a ring of neighbours with no reciprocal pair, which a fresh look by all resolves.
        stale = changed[nearest] if len(kept) else active
    return labels.unique(return_inverse=True)[1]


class Codebook(nn.Module):
    """K entries with O occurrences in all, which are stored entry by entry.

    Attributes:
        basis: (P, D) the principal axes of patches, each scaled by how much it counts in a correlation.
        entries: (K, D) unit cluster centres.
        priors: (K,) the probability that a patch which matches the entry is on a person.
        counts: (K,) occurrences of each entry.
        offsets: (O, 3) from the patch to the person's centre in patch radii, and log(height / radius).
        weights: (O,) the occurrence's share of its entry's vote.
        masks: (O, m, m) uint8 figure-ground maps of the patches.
    """

    basis: Tensor
    entries: Tensor
    priors: Tensor
    counts: Tensor
    offsets: Tensor
    weights: Tensor
    masks: Tensor

    def __init__(self, matches: int, min_correlation: float, voters: int) -> None:
        super().__init__()
        self.matches, self.min_correlation, self.voters = matches, min_correlation, voters
        for name in ("basis", "entries", "priors", "offsets", "weights"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("counts", torch.zeros(0, dtype=torch.long))
        self.register_buffer("masks", torch.zeros(0, dtype=torch.uint8))

    def describe(self, patches: Tensor) -> Tensor:
        """(N, P) patches as (N, D) unit vectors, whose products are their correlations."""
        return F.normalize(patches @ self.basis, dim=1)

    def forward(self, points: Tensor, patches: Tensor) -> Votes:
        """Equation 1: each patch shares one vote among the occurrences of the entries that it matches.

        Args:
            points, patches: (N, 3) and (N, P), as `PatchSampler` gives them.
        """
        correlations, entries = most_similar(self.describe(patches), self.entries, self.matches)
        matched = correlations > self.min_correlation
        shares = self.priors[entries] * matched / self.matches
        best = shares.sum(1).argsort(dim=0, descending=True, stable=True)[: self.voters]
        # An entry that fires all along a window frame is one piece of evidence, not many.
        repeats = torch.bincount(entries[matched], minlength=len(self.entries))[entries[best]] / self.matches
        entries, shares = entries[best].flatten(), (shares[best] * repeats.clamp(min=1).rsqrt()).flatten()

        starts = self.counts.cumsum(0) - self.counts
        pairs, occurrences = ranges(starts[entries], self.counts[entries] * (shares > 0))
        voters = best.repeat_interleave(correlations.shape[1]).index_select(0, pairs)
        x, y, radius = points.index_select(0, voters).unbind(1)
        across, down, size = self.offsets.index_select(0, occurrences).unbind(1)
        places = torch.stack([x + radius * across, y + radius * down, radius.log() + size], 1)
        weights = shares.index_select(0, pairs) * self.weights.index_select(0, occurrences)
        return Votes(places, weights, voters, occurrences)
