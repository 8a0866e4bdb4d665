"""The paper's training (Dibra, Algorithm 1): one tile after another, each SVM fitted to its own samples."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import lightning as L
import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.deploy.model_file import save_model
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import Tiling
from tiledet.synth.composer import Composer
from tiledet.tiles.bank import hinge
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.features import tone
from tiledet.tiles.hog import Hog
from tiledet.training import runs
from tiledet.training.frames import Sized
from tiledet.training.samples import Samples, TileSamples

LEAST_MEDIAN = 0.5  # Where people are mostly hidden the median is near 0, and would amplify noise.
HOG_BATCH = 16  # windows, whose gradients stay in the processor's cache


class Described(NamedTuple):
    """A tile's (N, D) HOG `features` less their `centre` (D,), and their `labels` (N,) of +1 and -1."""

    tile: int
    features: Tensor
    centre: Tensor
    labels: Tensor


class SvmModule(L.LightningModule):
    """A batch is all of one tile's samples, and a step of L-BFGS fits its head.

    An epoch of Lightning's is a group of `Samples`. Its tiles see the same figures, so each starts from the
    last one's head, which saves passes and does not move the optimum.

    Args:
        epochs: the most passes of L-BFGS over a tile's samples.
        cost: the SVM's C.
    """

    def __init__(self, detector: TileDetector, *, epochs: int, cost: float, hinge_power: int) -> None:
        super().__init__()
        self.detector = detector.requires_grad_(False)
        self.epochs, self.cost, self.hinge_power = epochs, cost, hinge_power
        self.head = nn.Parameter(torch.zeros(detector.bank.own.shape[1] + 1))  # the weights, then the bias
        # DDP cannot send all of these tables, and every process computes the same.
        self._ddp_params_and_buffers_to_ignore = set(dict(self.named_buffers()))

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return torch.optim.LBFGS([self.head], max_iter=self.epochs, line_search_fn="strong_wolfe")

    def scores(self, batch: Described) -> Tensor:
        return batch.features @ self.head[:-1] + self.head[-1]

    def training_step(self, batch: Described) -> Tensor:
        losses = hinge(self.scores(batch), batch.labels, self.hinge_power)
        return self.head[:-1].square().sum() / 2 + self.cost * losses.sum()

    @torch.no_grad()
    def on_train_batch_end(self, outputs: Any, batch: Described, index: int) -> None:
        bank, scores = self.detector.bank, self.scores(batch)
        bank.own[batch.tile] = self.head[:-1]
        bank.bias[batch.tile] = self.head[-1] - batch.centre @ self.head[:-1]
        bank.medians[batch.tile] = scores[batch.labels > 0].median().clamp(min=LEAST_MEDIAN)  # Algorithm 2
        self.log(
            "loss/hinge",
            hinge(scores, batch.labels, self.hinge_power).mean(),
            on_step=False,
            on_epoch=True,
            batch_size=1,
        )
        self.trainer.optimizers[0].state.clear()  # The curvature that it has gathered is this tile's.


class SvmData(L.LightningDataModule):
    """The HOG of each tile's samples, as `detector` would compute it from a frame."""

    def __init__(self, samples: Samples, detector: TileDetector) -> None:
        super().__init__()
        self.samples, self.hog = samples, Hog(**detector.settings["hog"])
        self.size = (detector.width, detector.height)

    def train_dataloader(self) -> Sized:
        assert self.trainer is not None
        group = self.trainer.current_epoch
        return Sized(map(self.described, self.samples.of_group(group)), len(self.samples.groups[group]))

    def described(self, samples: TileSamples) -> Described:
        windows = torch.from_numpy(samples.windows).split(HOG_BATCH)
        blocks = torch.cat([self.hog(tone(some.float())) for some in windows])
        pixels = self.samples.window(samples.tile) + 0.5
        outside = torch.from_numpy((pixels < 0) | (pixels > self.size)).any(2)
        inside = 1 - F.max_pool2d(outside[None].float(), self.hog.cell)[0]
        features = blocks.mul_(inside[: blocks.shape[1], : blocks.shape[2], None]).flatten(1)
        # Most of a window is its tile's scenery, which would slow the fit.
        centre = features.mean(0)
        return Described(
            samples.tile, features.sub_(centre), centre, torch.from_numpy(samples.labels).float()
        )


def train_svms(
    scene: Scene,
    tiling: Tiling,
    detector: TileDetector,
    settings: dict[str, Any],
    output: Path,
    inputs: bytes,
) -> None:
    """Fit the `detector`'s heads and save it as `output`."""
    recipe, seed = settings["recipe"], settings["seed"]
    # Someone may be left in the empty view's `unsure` boxes, and must not become a negative.
    unsure = np.zeros(scene.background.shape[:2], np.uint8)
    for left, top, right, bottom in np.reshape(scene.room.unsure, (-1, 4)).clip(0).astype(int):
        unsure[top:bottom, left:right] = 1
    vacated = replace(scene, background=cv2.inpaint(scene.background, unsure, 3, cv2.INPAINT_TELEA))
    samples = Samples(Composer(vacated, tiling.tiles, **recipe["people"]), tiling, seed, **recipe["samples"])
    module, data = SvmModule(detector, **recipe["fit"]), SvmData(samples, detector)
    trainer = runs.fit(
        module, data, runs.run_folder(output), settings, epochs=len(samples.groups), inputs=inputs
    )
    if trainer.is_global_zero:
        detector.threshold.fill_(recipe["threshold"])
        save_model(output, detector, scene, {"seed": seed, **recipe})
