"""The tile detector's losses and validation."""

from collections.abc import Sequence
from typing import Any

import lightning as L
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.detections import SITTING, UNKNOWN, Detections
from tiledet.draw.annotate import annotate
from tiledet.evaluation.curve import Curve
from tiledet.evaluation.metrics import Criterion, score_boxes
from tiledet.formats.truth import Truth
from tiledet.synth.shot import MIN_VISIBLE, Shot
from tiledet.tiles.bank import cut_windows, hinge
from tiledet.tiles.detector import TileDetector, surviving
from tiledet.tiles.layer import Summary
from tiledet.tiles.quantised import as_floats
from tiledet.training.frames import SLOTS, Batch
from tiledet.training.optimiser import MuonAdamW
from tiledet.training.runs import log_picture
from tiledet.training.targets import IGNORED, NEAR, NEGATIVE, POSITIVE, RIVAL

GATHERING = 0.7


class TileModule(L.LightningModule):
    """Fits all heads at once, on whole frames: one tile's positive is a hard negative for the others.

    Args:
        sample: the first validation frame, for the logs' pictures.
        gathering: the share of the steps in which batch normalisation gathers its statistics.
        positive_weight: what a person's tile weighs beside an empty one.
        sitter_weight: times that, for a sitter on no listed seat.
        mined: how many of the best-scoring other tiles to train for each positive; None for all.
        regress: whether to learn corrections to the tiles' boxes and positions.
    """

    def __init__(
        self,
        detector: TileDetector,
        sample: Shot,
        *,
        gathering: float = GATHERING,
        positive_weight: float,
        sitter_weight: float = 1.0,
        epochs: int,
        steps: int,
        learning_rate: float,
        weight_decay: float,
        hinge_power: int,
        mined: int | None,
        regress: bool,
    ) -> None:
        super().__init__()
        self.detector, self.sample = detector, sample
        self.total_steps, self.learning_rate, self.weight_decay = epochs * steps, learning_rate, weight_decay
        self.gathering, self.positive_weight = gathering, positive_weight
        self.hinge_power, self.mined, self.regress = hinge_power, mined, regress
        self.to_steps = nn.Buffer(detector.layout["steps"].inverse(), persistent=False)
        is_unlisted = (detector.bank.postures == SITTING) & (detector.seats == UNKNOWN)
        self.tile_weights = nn.Buffer(torch.where(is_unlisted, sitter_weight, 1.0), persistent=False)
        detector.regressor.requires_grad_(regress)
        for shared in (detector.bank.templates, detector.bank.patterns, detector.bank.pooled):
            shared.requires_grad_(detector.bank.rank > 0)
        # DDP would send every buffer at every step, and these tables are large and the same everywhere.
        self._ddp_params_and_buffers_to_ignore = dict(self.named_buffers()).keys() - self.state_dict().keys()
        self._validated: list[tuple[Detections, Truth]] = []

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        # A batch is a frame or a few, all by day or all by night. Normalised by its own statistics it trains
        # quickly, but is seen as no frame is in detection. So the last steps use the gathered statistics.
        is_gathering = self.global_step < self.gathering * self.total_steps
        for norm in self.detector.layer.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.train(is_gathering).momentum = max(0.01, 1 / (self.global_step + 1))

    def features(self, batch: Batch) -> Tensor:
        return self.detector.layer(as_floats(batch.inputs))

    def windows(self, features: Tensor, frames: Tensor, tiles: Tensor) -> Tensor:
        detector = self.detector
        windows = cut_windows(features, frames, detector.corners[tiles], detector.rows, detector.columns)
        return detector.summary(windows)

    def scores(self, features: Tensor, frames: Tensor, tiles: Tensor) -> Tensor:
        """(K,) the raw scores of `tiles` (K,) in `frames` (K,)."""
        bank = self.detector.bank
        shared = (
            bank.shared_scores(bank.row_scores(features), self.detector.corners)[frames, tiles]
            if bank.rank
            else None
        )
        return bank(self.windows(features, frames, tiles), tiles, shared)

    def training_step(self, batch: Batch) -> Tensor:
        bank, features, labels = self.detector.bank, self.features(batch), batch.labels
        positive = labels == POSITIVE
        count = max(int(positive.sum()), 8 * len(labels))
        losses = {}
        chosen = positive | (labels == NEGATIVE)
        worth = self._worth(batch).gather(1, batch.owners.long()) * self.tile_weights
        weights = torch.where(positive, worth, chosen) / count
        if bank.rank:
            shared = bank.shared_scores(bank.row_scores(features), self.detector.corners)
            losses["first stage"] = (hinge(shared, labels, self.hinge_power) * weights).sum() / 2
            if self.mined is not None:
                chosen, weights = self._shortlisted(shared.detach(), labels, weights, self.mined * count)

        frames, tiles = chosen.nonzero(as_tuple=True)
        windows, label = self.windows(features, frames, tiles), labels[frames, tiles]
        scores = bank(windows, tiles, shared[frames, tiles] if bank.rank else None)
        people = frames * SLOTS + batch.owners[frames, tiles]
        losses["hinge"] = hinge(scores, label, self.hinge_power) @ weights[frames, tiles]

        right, rival = label == POSITIVE, label == RIVAL
        best = scores.new_full((len(labels) * SLOTS,), -torch.inf).scatter_reduce(
            0, people[right], scores[right], "amax"
        )
        # Of the tiles on one person the right one has to win, and one of the wrong kind should not fire.
        lead = best[people].nan_to_num(neginf=1e3) - scores
        ranking = (
            0.3 * hinge(lead[label == NEAR] + 0.5, 1, self.hinge_power).sum()
            + 0.25 * hinge(lead[rival], 1, self.hinge_power).sum()
            + 0.5 * hinge(scores[rival] - 1, -1, self.hinge_power).sum()
        )
        losses["ranking"] = ranking / count

        if self.regress:
            on_person = label >= POSITIVE
            boxes, positions = self.detector.regressor(windows, tiles)
            weights = torch.where(right, 1, 0.3)[on_person] / count
            box_errors = self._box_errors(boxes[on_person], batch.boxes.flatten(0, 1)[people[on_person]])
            offsets = positions[on_person] - batch.positions.flatten(0, 1)[people[on_person]]
            # The square is for the few boxes that are far off, each of which is a miss and a false alarm.
            losses["box"] = 2 * (box_errors + box_errors.square()) @ weights
            steps = self.to_steps[tiles[on_person]] @ offsets[..., None]
            losses["position"] = 0.6 * steps.abs().sum((1, 2)) @ weights

        if self.global_step % 10 == 9:
            self.log_dict({f"loss/{name}": value for name, value in losses.items()})
        return torch.stack([*losses.values()]).sum()

    def _shortlisted(
        self, shared: Tensor, labels: Tensor, weights: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        """(N, T) the tiles whose full heads train, of those that the first stage would hand on; and weights.

        They are the positives, the `count` best others, and as many negatives that stand for all the rest.
        """
        positive = labels == POSITIVE
        last = shared.topk(len(self.detector.ranks), sorted=False).values.amin(1, keepdim=True)
        others = (shared >= last.clamp(min=self.detector.least_shared)) & ~positive & (labels != IGNORED)
        hardest = _best(shared, others, count)
        rest = others & ~hardest & (labels == NEGATIVE)
        generator = torch.Generator(self.device).manual_seed(self.global_step)  # The same on resuming.
        drawn = _best(torch.rand(shared.shape, generator=generator, device=self.device), rest, count)
        return positive | hardest | drawn, torch.where(drawn, weights * rest.sum() / drawn.sum(), weights)

    def _worth(self, batch: Batch) -> Tensor:
        """(N, SLOTS) what each person weighs as a positive."""
        # Insisting on those who can hardly be seen would teach the heads to guess.
        clarity = (batch.visible / 0.6).clamp(max=1)
        # Shared weights serve the many whole people first, and those whom the frame cuts would score low.
        is_cut = (batch.boxes != self.detector.clipped(batch.boxes)).any(2)
        return self.positive_weight * clarity * (1 + 2 * is_cut)

    def _box_errors(self, found: Tensor, true: Tensor) -> Tensor:
        """(K,) the sides' errors as shares of the box. Past the frame's edge, a side is right anywhere."""
        clipped, shown = self.detector.clipped(true), self.detector.clipped(found)
        errors = torch.where(true == clipped, found, shown) - clipped
        # The unit is the size of the found box. With the true box as the unit, a box that is too small would
        # cost less than one that is too large, and training would shrink them all.
        sizes = (shown[:, 2:] - shown[:, :2]).maximum((found[:, 2:] - found[:, :2]) / 2).detach().repeat(1, 2)
        return F.smooth_l1_loss(errors / sizes, torch.zeros_like(errors), beta=0.05, reduction="none").sum(1)

    def detect(self, batch: Batch) -> tuple[Detections, Truth]:
        """What is found in the batch's one frame, and what is there."""
        detector, features = self.detector, self.features(batch)
        found = detector.decode(
            features, detector.bank.row_scores(features), detector.corners, features.new_zeros(())
        )
        kept = surviving(found[1], 1e-3)
        present = ~batch.boxes[0, :, 0].isnan()
        truth = Truth.of(batch.boxes[0, present].cpu(), ignore=batch.visible[0, present].cpu() < MIN_VISIBLE)
        return Detections.of(*(column[kept].cpu() for column in found[:4])), truth

    def curve(self, results: Sequence[tuple[Detections, Truth]], criterion: Criterion = "iou") -> Curve:
        found, truth = zip(*results, strict=True)
        return score_boxes(
            found, truth, (self.detector.width, self.detector.height), criterion=criterion
        ).curve

    def validation_step(self, batch: Batch) -> None:
        self._validated.append(self.detect(batch))

    def on_validation_epoch_end(self) -> None:
        self.log("validation/AP", self.curve(self._validated).ap, prog_bar=True, sync_dist=True)
        people = self._validated[0][0]
        people.boxes.mul_(self.sample.image.shape[1] / self.detector.width)
        log_picture(self, "validation", annotate(self.sample.image, people[people.scores >= 0.5]))
        self._validated.clear()

    def configure_optimizers(self) -> OptimizerLRScheduler:
        bank, regressor, summary = self.detector.bank, self.detector.regressor, self.detector.summary
        reducing = [summary.reduce.weight] if isinstance(summary, Summary) else []
        # A wide linear map moves its output much further in one of Adam's steps than a narrow one does.
        wide = [bank.templates] if reducing else [bank.templates, bank.patterns, regressor.weights]
        # A single tile meets few people, and at the full rate would learn them by heart.
        sparse = [bank.own, bank.bias]
        listed = {id(each) for each in reducing + wide + sparse}
        narrow = [each for each in self.parameters() if id(each) not in listed]
        # Each with its share of the learning rate.
        groups: list[dict[str, Any]] = [
            {"params": wide, "share": 1 / 6},
            {"params": sparse, "share": 1 / 6},
            {"params": reducing, "share": 0.3, "muon": True},
            {"params": [each for each in narrow if each.dim() == 4], "share": 1.5, "muon": True},
            {"params": [each for each in narrow if each.dim() == 2], "share": 0.5},
            {"params": [each for each in narrow if each.dim() == 1], "share": 1, "weight_decay": 0},
        ]
        rates = [self.learning_rate * group.pop("share") for group in groups]
        optimizer = MuonAdamW(groups, weight_decay=self.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            rates,
            max(self.total_steps, 20),
            pct_start=0.1,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def _best(scores: Tensor, eligible: Tensor, count: int) -> Tensor:
    """Which of the `eligible` are among the `count` that score highest."""
    ranked = scores.detach().masked_fill(~eligible, -torch.inf).flatten()
    return eligible & (scores >= ranked.topk(min(count, len(ranked)), sorted=False).values.min())
