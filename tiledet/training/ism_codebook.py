"""The two passes over the examples: cluster their patches, then record where each entry occurs (Leibe 3.1)."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tiledet.ism.codebook import Codebook, agglomerate, most_similar, ranges
from tiledet.ism.detector import PERSON_HEIGHT
from tiledet.ism.patches import PatchSampler, windows
from tiledet.training.ism_clutter import clutter, photographed
from tiledet.training.ism_examples import TALLEST, Example

MASK_SIDE = 8
MAX_RADIUS = 0.25  # of a patch, in heights


def varied(examples: Sequence[Example], count: int, rng: np.random.Generator) -> Iterator[Example]:
    """`count` views at random heights. Every other round is mirrored, and half get a new background."""
    for index in range(count):
        rounds, which = divmod(index, len(examples))
        view = examples[which].scaled((PERSON_HEIGHT / TALLEST) ** rng.random())
        view = view.mirrored() if rounds % 2 else view
        if rng.random() < 0.5:
            view = Example(photographed(view.over(clutter(rng, *view.grey.shape)), rng), view.mask)
        yield view


def observe(sampler: PatchSampler, example: Example) -> tuple[Tensor, Tensor, Tensor]:
    """The (N, 625) patches on a person, with their offsets and masks as `Codebook` stores them."""
    points, patches = sampler(torch.from_numpy(example.grey))
    centres, radii, place = points[:, :2], points[:, 2:], torch.from_numpy(example.place)
    masks = F.avg_pool2d(windows(torch.from_numpy(example.mask), centres, radii[:, 0], 2 * MASK_SIDE)[:, None], 2)[:, 0]
    on_person = (masks[:, 1:-1, 1:-1].mean((1, 2)) > 0.1) & (radii[:, 0] < MAX_RADIUS * place[2].exp())
    offsets = torch.cat([(place[:2] - centres) / radii, place[2] - radii.log()], 1)
    return patches[on_person], offsets[on_person], (masks[on_person] * 255).round().byte()


def learn_entries(codebook: Codebook, patches: Tensor, *, dimensions: int, whitening: float, merge_above: float) -> None:
    """Cluster (N, 625) patches. Whitening lets an outline's shape count, where its dark side alone would decide."""
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    codebook.basis = axes[:, -dimensions:] * variances[-dimensions:].clamp(min=1e-6) ** (-whitening / 2)
    described = codebook.describe(patches)
    labels = agglomerate(described, merge_above)
    codebook.entries = F.normalize(torch.zeros_like(described[: labels.max() + 1]).index_add(0, labels, described))


def nearest_entries(codebook: Codebook, patches: Tensor) -> Tensor:
    return most_similar(codebook.describe(patches), codebook.entries, 1)[1][:, 0]


def learn_occurrences(codebook: Codebook, entries: Tensor, offsets: Tensor, masks: Tensor, limit: int) -> Tensor:
    """Keep a random `limit` of each entry's occurrences. Returns (K,) how many there were."""
    seen = torch.bincount(entries, minlength=len(codebook.entries))
    shuffled = torch.randperm(len(entries))
    by_entry = shuffled[entries[shuffled].argsort(stable=True)]
    codebook.counts = seen.clamp(max=limit)
    kept = by_entry[ranges(seen.cumsum(0) - seen, codebook.counts)[1]]
    codebook.offsets, codebook.masks = offsets[kept], masks[kept]
    return seen
