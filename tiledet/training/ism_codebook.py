"""Two passes over the examples: cluster their patches, then record where each entry occurs (Leibe 3.1)."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tiledet.ism.codebook import Codebook, agglomerate, most_similar, ranges
from tiledet.ism.images import halved, windows
from tiledet.ism.patches import PatchSampler
from tiledet.ism.voting import FULL_DETAIL_PX
from tiledet.training.ism_clutter import clutter, photographed
from tiledet.training.ism_examples import TALLEST, Example

MASK_SIDE = 8
MAX_RADIUS = 0.25  # of a patch, in heights
AGREEMENT_SIGMAS = (0.06, 0.06, 0.18)  # in heights and log height: about the voting kernel


def varied(examples: Sequence[Example], count: int, rng: np.random.Generator) -> Iterator[Example]:
    """`count` views at random heights. Half get a new background."""
    for index in range(count):
        view = examples[index % len(examples)].scaled((FULL_DETAIL_PX / TALLEST) ** rng.random())
        if rng.random() < 0.5:
            view = Example(photographed(view.over(clutter(rng, *view.grey.shape)), rng), view.mask)
        yield view


def observe(sampler: PatchSampler, example: Example) -> tuple[Tensor, Tensor, Tensor]:
    """The (N, P) patches on a person and their mirror image, with `Codebook`'s offsets and masks."""
    points, patches = sampler(torch.from_numpy(example.grey), MAX_RADIUS * TALLEST)
    centres, radii, place = points[:, :2], points[:, 2:], torch.from_numpy(example.place)
    side = 2 * MASK_SIDE
    fine = windows(torch.from_numpy(example.mask), centres, 2 * radii[:, 0] / side, side, side)
    masks = halved(fine)
    on_person = (masks[:, 1:-1, 1:-1].mean((1, 2)) > 0.1) & (radii[:, 0] < MAX_RADIUS * place[2].exp())
    offsets = torch.cat([(place[:2] - centres) / radii, place[2] - radii.log()], 1)
    patches, offsets, masks = patches[on_person], offsets[on_person], (masks[on_person] * 255).round().byte()
    return (
        torch.cat([patches, sampler.descriptor.mirrored(patches)]),
        torch.cat([offsets, offsets * torch.tensor([-1, 1, 1])]),
        torch.cat([masks, masks.flip(2)]),
    )


def learn_entries(
    codebook: Codebook, patches: Tensor, *, dimensions: int, whitening: float, merge_above: float
) -> None:
    """Cluster (N, P) patches. Whitening lets an outline's shape count, and not just its dark side."""
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    codebook.basis = axes[:, -dimensions:] * variances[-dimensions:].clamp(min=1e-6) ** (-whitening / 2)
    described = codebook.describe(patches)
    codebook.entries = _centres(described, agglomerate(described, merge_above))


def learn_occurrences(
    codebook: Codebook, described: Tensor, offsets: Tensor, masks: Tensor, limit: int
) -> Tensor:
    """Give each of N patches to its nearest entry, which keeps `limit` at most. Returns (K,) their counts."""
    # Many entries came from a patch or two, so all are centred anew on what they now match. Idle ones go.
    entries = most_similar(described, codebook.entries, 1)[1][:, 0].unique(return_inverse=True)[1]
    codebook.entries, seen = _centres(described, entries), torch.bincount(entries)
    shuffled = torch.randperm(len(entries))
    by_entry = shuffled[entries[shuffled].argsort(stable=True)]
    codebook.counts = seen.clamp(max=limit)
    kept = by_entry[ranges(seen.cumsum(0) - seen, codebook.counts)[1]]
    codebook.offsets, codebook.masks = offsets[kept], masks[kept]
    # A head says where the person is, and a piece of straight edge does not.
    agreements = torch.cat([_agreement(each) for each in codebook.offsets.split(codebook.counts.tolist())])
    weights = (agreements + 0.01) ** 0.6
    codebook.weights = weights / weights.mean() / codebook.counts.repeat_interleave(codebook.counts)
    return seen


def _agreement(offsets: Tensor) -> Tensor:
    """(N,) the share of one entry's (N, 3) occurrences that vote as each does, itself left out."""
    votes = torch.cat([offsets[:, :2] / offsets[:, 2:].exp(), offsets[:, 2:]], 1) / torch.tensor(
        AGREEMENT_SIGMAS
    )
    return torch.exp(-0.5 * torch.cdist(votes, votes) ** 2).fill_diagonal_(0).mean(1)


def _centres(vectors: Tensor, labels: Tensor) -> Tensor:
    return F.normalize(torch.zeros_like(vectors[: labels.max() + 1]).index_add(0, labels, vectors))
