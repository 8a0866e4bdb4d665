"""Difference-of-Gaussians interest points, and what the image looks like around them (Leibe 3.1)."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tiledet.ism.edges import Gradients, orientations
from tiledet.ism.images import Blur, is_peak, windows

FIRST_SIGMA = 2.0  # pixels
LEVELS = 3  # in an octave
OCTAVES = 5
SIGMAS = [FIRST_SIGMA * 2 ** (level / LEVELS) for level in range(LEVELS + 1)]


class GreyPatches(nn.Module):
    """The paper's descriptor: 25x25 grey levels, within a radius of 3 sigma."""

    def __init__(self) -> None:
        super().__init__()
        self.side, self.radii = 25, [3 * sigma for sigma in SIGMAS[:LEVELS]]

    def forward(self, image: Tensor, centres: list[Tensor]) -> list[Tensor]:
        """(N, 625) for each level of an octave's (H, W) image, around that level's (N, 2) centres."""
        patches = []
        for level, points in enumerate(centres):
            steps = torch.full_like(points[:, 0], 2 * self.radii[level] / self.side)
            patches.append(windows(image, points, steps, self.side, self.side).flatten(1))
        return patches

    def mirrored(self, patches: Tensor) -> Tensor:
        return patches.unflatten(1, (self.side, self.side)).flip(2).flatten(1)


class GradientPatches(nn.Module):
    """Histograms of 6 gradient orientations in 5x5 cells, within a radius of 4.5 sigma.

    They are the same for dark on light as for light on dark, so what is learnt of a shape holds for any
    clothes and background.
    """

    def __init__(self) -> None:
        super().__init__()
        self.bins, self.side, self.radii = 6, 5, [4.5 * sigma for sigma in SIGMAS[:LEVELS]]
        self.gradients = Gradients(sigma=0.5)
        # Cells are pooled at half the resolution, by a Gaussian whose sigma is just under half a cell.
        self.pools = nn.ModuleList(Blur(0.45 * radius / self.side) for radius in self.radii)

    def forward(self, image: Tensor, centres: list[Tensor]) -> list[Tensor]:
        """(N, 150) for each level of an octave's (H, W) image, around that level's (N, 2) centres."""
        across, down = self.gradients(image[None])
        strength, angle = torch.hypot(across, down), orientations(across, down, self.bins)
        below, share = angle.long(), angle.frac()
        planes = image.new_zeros([self.bins, image.shape[0], image.shape[1]])
        planes.scatter_(0, below % self.bins, strength * (1 - share))
        planes.scatter_(0, (below + 1) % self.bins, strength * share)
        planes = F.avg_pool2d(planes, 2, ceil_mode=True)
        patches = []
        for level, pool in enumerate(self.pools):
            steps = torch.full_like(centres[level][:, 0], self.radii[level] / self.side)
            cells = windows(pool(planes), centres[level] / 2, steps, self.side, self.side)
            # The root gives a faint outline a say beside a strong edge.
            patches.append(cells.transpose(0, 1).flatten(1).sqrt())
        return patches

    def mirrored(self, patches: Tensor) -> Tensor:
        cells = patches.unflatten(1, (self.bins, self.side, self.side))
        return cells[:, -torch.arange(self.bins) % self.bins].flip(3).flatten(1)


DESCRIPTORS: dict[str, type[GradientPatches | GreyPatches]] = {
    "gradients": GradientPatches,
    "grey": GreyPatches,
}


class PatchSampler(nn.Module):
    """Patches around the extrema of each level of a DoG pyramid, as one of the `DESCRIPTORS` sees them.

    An extremum need not be one across scales too. Limbs are ridges, whose scale peak is too flat to repeat.
    """

    def __init__(self, min_contrast: float, descriptor: str) -> None:
        super().__init__()
        self.min_contrast, self.octaves = min_contrast, OCTAVES
        self.descriptor = DESCRIPTORS[descriptor]()
        self.first_blur = Blur(FIRST_SIGMA)
        self.further_blurs = nn.ModuleList(Blur(math.sqrt(b**2 - a**2)) for a, b in pairwise(SIGMAS))

    def forward(self, grey: Tensor, max_radius: float = math.inf) -> tuple[Tensor, Tensor]:
        """From (H, W) grey in 0..1: (N, 3) x, y and radius in pixels, and (N, P) normalised patches.

        Patches have zero mean and unit length, so the product of two is their normalised correlation.
        Octaves whose patches are all larger than `max_radius` are skipped.
        """
        # The root keeps the outlines of dark clothes from being drowned by any bright thing near them.
        image, radii = grey.sqrt(), self.descriptor.radii
        points: list[Tensor] = []
        patches: list[Tensor] = []
        for octave in range(self.octaves):
            if radii[0] * 2.0**octave > max_radius:
                break
            centres = self._extrema(image)
            patches += self.descriptor(image, centres)
            for level, found in enumerate(centres):
                points.append(F.pad(found, [0, 1], value=radii[level]) * 2.0**octave)
            image = F.avg_pool2d(image[None], 2, ceil_mode=True)[0]
        flat = torch.cat(patches)
        return torch.cat(points), F.normalize(flat - flat.mean(1, keepdim=True), dim=1)

    def _extrema(self, image: Tensor) -> list[Tensor]:
        """(N, 2) x and y for each level of one octave."""
        finer, centres = self.first_blur(image[None]), []
        for blur in self.further_blurs:
            coarser = blur(finer)
            response = (finer - coarser)[0].abs()
            centres.append((is_peak(response) & (response > self.min_contrast)).nonzero().flip(1) + 0.5)
            finer = coarser
        return centres
