"""Leibe, Seemann and Schiele's detector: votes, then MDL on segmentations, then MDL on fitted silhouettes."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tiledet.ism.chamfer import ChamferMatcher
from tiledet.ism.codebook import Codebook, Votes
from tiledet.ism.images import to_grey
from tiledet.ism.patches import PatchSampler
from tiledet.ism.segmentation import Segmenter, paste
from tiledet.ism.verification import mdl_terms
from tiledet.ism.voting import HoughVoting
from tiledet.selection import select


class Hypotheses(NamedTuple):
    """N people after one stage, best first.

    Attributes:
        places: (N, 3) as in `Votes`.
        scores: (N,) summed votes after voting, and savings after either MDL.
        figure, ground: (N, rows, columns) probabilities on the canvases. The rest of 1 is "no evidence".
        shapes: (N, rows, columns) in 0..1, the pixels claimed: the segmentation, or later the silhouette.
    """

    places: Tensor
    scores: Tensor
    figure: Tensor
    ground: Tensor
    shapes: Tensor


class Explanation(NamedTuple):
    """Why N people were found in an (H, W) frame. All is in the frame's pixels.

    Attributes:
        boxes, scores: as the detector returns them.
        figure, ground: (N, H, W) probabilities.
        masks: (N, H, W) bool, the top-down segmentations.
        silhouettes: (N, H, W) bool, the fitted templates.
        votes: (V, 4) every vote's x, y, height and weight.
    """

    boxes: Tensor
    scores: Tensor
    figure: Tensor
    ground: Tensor
    masks: Tensor
    silhouettes: Tensor
    votes: Tensor


class IsmDetector(nn.Module):
    """Finds upright people in a still image, with no calibration. conf/ism.yaml explains the settings.

    Attributes:
        aspect: a box's width over its height.
        model_cost: K1 / K0, the savings that score 0.5.
    """

    aspect: Tensor
    model_cost: Tensor
    __jit_ignored_attributes__ = ("settings",)

    def __init__(
        self,
        *,
        min_height: float,
        max_pixels: int,
        min_contrast: float,
        matching: dict[str, Any],
        voting: dict[str, Any],
        mdl: dict[str, Any],
        chamfer: dict[str, Any],
        descriptor: str = "grey",  # A model file that names none has the paper's.
    ) -> None:
        super().__init__()
        self.settings = {
            "min_height": min_height,
            "max_pixels": max_pixels,
            "min_contrast": min_contrast,
            "descriptor": descriptor,
            "matching": matching,
            "voting": voting,
            "mdl": mdl,
            "chamfer": chamfer,
        }
        self.doubt, self.error_cost = float(mdl["doubt"]), float(mdl["error_cost"])
        self.leniency, self.survivors = float(mdl["leniency"]), int(mdl["survivors"])
        self.edge_power = float(mdl["edge_power"])
        self.sampler = PatchSampler(min_contrast, descriptor)
        self.codebook = Codebook(**matching)
        self.voting = HoughVoting(**voting)
        self.magnification, self.max_pixels = self.voting.min_height / min_height, max_pixels
        self.segmenter = Segmenter()
        self.chamfer = ChamferMatcher(**chamfer)
        self.register_buffer("aspect", torch.tensor(1.0))
        self.register_buffer("model_cost", torch.tensor(1.0))

    def forward(self, frame: Tensor, min_score: float = 0.5) -> tuple[Tensor, Tensor]:
        """(H, W, 3) uint8 RGB to (N, 4) xyxy boxes and (N,) scores in 0..1, best first."""
        people, _ = self._detect(frame, min_score)
        return self.boxes(people.places, frame), people.scores

    @torch.jit.export
    def explain(self, frame: Tensor, min_score: float = 0.5) -> Explanation:
        """What `forward` finds, with the votes, segmentations and silhouettes behind it."""
        people, votes = self._detect(frame, min_score)
        zoom = self._zoom(frame)
        maps = []
        for canvases in (
            people.figure,
            people.ground,
            _segmentation(people.figure, people.ground),
            people.shapes,
        ):
            smooth = F.interpolate(canvases[:, None], scale_factor=4.0, mode="bilinear")[:, 0]
            maps.append(paste(smooth, people.places, frame.shape[0], frame.shape[1], zoom))
        cast = torch.cat(
            [votes.places[:, :2] / zoom, votes.places[:, 2:].exp() / zoom, votes.weights[:, None]], 1
        )
        boxes = self.boxes(people.places, frame)
        return Explanation(boxes, people.scores, maps[0], maps[1], maps[2] > 0.5, maps[3] > 0.5, cast)

    def look(self, frame: Tensor) -> Tensor:
        """The frame in grey, at the resolution that the stages below work in."""
        grey, zoom = to_grey(frame), self._zoom(frame)
        if min(grey.shape[0], grey.shape[1]) * zoom < 16:  # Too thin a strip to hold anybody.
            return grey.new_zeros([16, 16])
        return F.interpolate(grey[None, None], scale_factor=zoom, mode="bilinear", antialias=True)[0, 0]

    def hypothesise(self, grey: Tensor) -> tuple[Hypotheses, Votes]:
        """Sections 3.2 and 3.3: the maxima of the votes, each with its segmentation."""
        points, patches = self.sampler(grey)
        votes = self.codebook(points, patches)
        places, scores, owners, support = self.voting(votes, grey.shape[0], grey.shape[1])
        figure, ground = self.segmenter(places, owners, support, points, self.codebook.masks)
        evidence = figure + ground + self.doubt
        found = Hypotheses(
            places, scores, figure / evidence, ground / evidence, _segmentation(figure, ground)
        )
        return _best(found, scores), votes

    def verify(
        self, grey: Tensor, found: Hypotheses, leniency: float = 0.0, trust: Tensor | None = None
    ) -> Hypotheses:
        """Sections 3.4 and 4.3: those that best explain the image together.

        `leniency` waives that share of what overlaps cost, and (N,) `trust` scales the savings.
        """
        stride = 4.0
        height, width = math.ceil(grey.shape[0] / stride), math.ceil(grey.shape[1] / stride)
        figure = paste(found.figure, found.places, height, width, stride)
        masks = paste(found.shapes, found.places, height, width, stride) > 0.5
        areas = (found.places[:, 2].exp() / stride) ** 2
        savings, costs = mdl_terms(figure, masks, areas if trust is None else areas / trust, self.error_cost)
        return _best(found, select(savings, costs * (1 - leniency), self.survivors))

    def refine(self, grey: Tensor, found: Hypotheses) -> Hypotheses:
        """Section 4: fit silhouettes to what a permissive MDL lets through, and select again by those."""
        fitted, fits = self.fit_silhouettes(grey, found)
        return self.verify(grey, fitted, trust=fits**self.edge_power)

    def fit_silhouettes(self, grey: Tensor, found: Hypotheses) -> tuple[Hypotheses, Tensor]:
        """The survivors, whose shapes are now silhouettes, and (N,) how well those fit the edges, in 0..1."""
        passed = self.verify(grey, found, self.leniency)
        if len(passed.scores) == 0:
            return passed, passed.scores
        kept = _best(passed, passed.scores[: self.survivors])
        # The root evens out the evidence, or small silhouettes would win by covering one well-seen limb.
        silhouettes, distances = self.chamfer(grey, kept.places, kept.figure.sqrt() * kept.shapes)
        fitted = Hypotheses(kept.places, kept.scores, kept.figure, kept.ground, silhouettes)
        return fitted, (1 - distances / self.chamfer.beta).clamp(min=0)

    def confidence(self, savings: Tensor) -> Tensor:
        """Savings as scores in 0..1."""
        return savings / (savings + self.model_cost)

    def boxes(self, places: Tensor, frame: Tensor) -> Tensor:
        """(N, 4) xyxy boxes in the frame, clipped to it, of (N, 3) places in `look(frame)`."""
        height = places[:, 2:].exp()
        half = torch.cat([height * self.aspect, height], 1) / 2
        corners = torch.cat([places[:, :2] - half, places[:, :2] + half], 1) / self._zoom(frame)
        return corners.clamp(min=0).minimum(
            torch.tensor([frame.shape[1], frame.shape[0]] * 2, device=places.device)
        )

    def _detect(self, frame: Tensor, min_score: float) -> tuple[Hypotheses, Votes]:
        grey = self.look(frame)
        found, votes = self.hypothesise(grey)
        people = self.refine(grey, found)
        scores = self.confidence(people.scores)
        return _best(people, scores * (scores >= min_score)), votes

    def _zoom(self, frame: Tensor) -> float:
        return min(self.magnification, math.sqrt(self.max_pixels / max(frame.shape[0] * frame.shape[1], 1)))


def _segmentation(figure: Tensor, ground: Tensor) -> Tensor:
    """1 where the likelihood ratio favours figure, and more than stray votes say so."""
    return ((figure > ground) & (figure > 0.02 * figure.amax([1, 2], keepdim=True))).float()


def _best(found: Hypotheses, scores: Tensor) -> Hypotheses:
    """The hypotheses whose new `scores` are above 0, best first."""
    order = scores.argsort(descending=True)[: int((scores > 0).sum())]
    return Hypotheses(
        found.places[order], scores[order], found.figure[order], found.ground[order], found.shapes[order]
    )
