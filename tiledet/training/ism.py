"""Train the Implicit Shape Model: codebook and silhouettes, then the entries' priors and the threshold."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning as L
import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.utils.data import DataLoader

from tiledet.deploy.model_file import save_model
from tiledet.detections import Detections
from tiledet.draw.ism import draw_explanation
from tiledet.errors import InputError
from tiledet.evaluation.curve import Curve
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.truth import Truth
from tiledet.ism.codebook import most_similar
from tiledet.ism.detector import IsmDetector
from tiledet.training import runs
from tiledet.training.ism_clutter import clutter, photographed
from tiledet.training.ism_codebook import learn_entries, learn_occurrences, observe, varied
from tiledet.training.ism_examples import Example

STAGES = ("voting", "mdl", "chamfer")
CROWD_SIZE = (480, 360)

log = logging.getLogger(__name__)


def train_ism(examples: Sequence[Example], settings: dict[str, Any], output: Path) -> None:
    """Train on shuffled `examples` by `settings`, which are conf/ism.yaml's, and save as `output`."""
    torch.manual_seed(settings["seed"])
    rng = np.random.default_rng(settings["seed"])
    split = max(len(examples) // 10, 1)
    held_out, learnt = examples[:split], examples[split:]
    log.info("Training on %d people; logs go to %s", len(learnt), runs.run_folder(output))
    detector = IsmDetector(**settings["detector"])
    views = list(varied(learnt, max(settings["views"], len(learnt)), rng))
    on_people = learn_codebook(detector, views, **settings["codebook"])
    learn_shapes(detector, learnt[: settings["silhouettes"]])

    fit = settings["fit"]
    crowds = [crowd(held_out, rng) for _ in range(fit["crowds"])]
    module = IsmModule(detector, on_people, fit["clutter_odds"])
    digest = hashlib.sha256(b"".join(example.grey.tobytes() for example in examples)).digest()
    data = IsmData(crowds, fit["backgrounds"], settings["seed"])
    trainer = runs.fit(module, data, runs.run_folder(output), settings, epochs=fit["epochs"], inputs=digest)
    if trainer.is_global_zero:
        save_model(output, detector, recipe=settings)


def learn_codebook(
    detector: IsmDetector, views: list[Example], *, patches: int, occurrences: int, **clustering: Any
) -> Tensor:
    """Returns (K,) how many of the people's patches each entry stands for."""
    codebook, console = detector.codebook, runs.progress_console()
    # A part of each of many views is more varied than the whole of a few.
    some = views[:: max(len(views) // 400, 1)]
    pool = torch.cat(
        [observe(detector.sampler, view)[0][::3].clone() for view in track(some, "Patches", console=console)]
    )
    if len(pool) == 0:
        raise InputError(
            "the people have no interest points: the images are blank, or detector.min_contrast is too high"
        )
    learn_entries(codebook, pool[torch.randperm(len(pool))[:patches]], **clustering)
    found = []
    for view in track(views, "Occurrences", console=console):
        appearance, offsets, masks = observe(detector.sampler, view)
        found.append((codebook.describe(appearance), offsets, masks))
    described, offsets, masks = map(torch.cat, zip(*found, strict=True))
    return learn_occurrences(codebook, described, offsets, masks, occurrences)


def learn_shapes(detector: IsmDetector, examples: Sequence[Example]) -> None:
    """The Chamfer templates, and the width of a box about the centre that holds the average person."""
    both = [*examples, *(example.mirrored() for example in examples)]
    places, boxes = np.array([each.place for each in both]), np.array([each.box for each in both])
    detector.chamfer.learn([torch.from_numpy(each.mask) for each in both], torch.from_numpy(places))
    reach = np.abs(boxes[:, ::2] - places[:, :1]).max(axis=1)
    detector.aspect.fill_(np.mean(2 * reach / np.exp(places[:, 2])))


def crowd(examples: Sequence[Example], rng: np.random.Generator) -> tuple[Tensor, Truth]:
    """An RGB frame of people before clutter, the taller ones in front, and their boxes."""
    width, height = CROWD_SIZE
    grey, boxes = clutter(rng, height, width), []
    for zoom in np.sort(rng.uniform(0.9, 1.9, rng.integers(2, 7))):
        person = examples[int(rng.integers(len(examples)))].scaled(zoom)
        rows, columns = person.grey.shape
        x, y = rng.integers(width - columns + 1), rng.integers(height - rows + 1)
        grey[y : y + rows, x : x + columns] = person.over(grey[y : y + rows, x : x + columns])
        boxes.append(person.box + np.array([x, y, x, y]))
    frame = torch.from_numpy(photographed(grey, rng) * 255).round().byte()
    return frame[..., None].expand(-1, -1, 3), Truth.of(boxes=np.array(boxes))


class IsmData(L.LightningDataModule):
    """Fresh clutter in each epoch, and the same held-out crowds after it."""

    def __init__(self, crowds: list[tuple[Tensor, Truth]], backgrounds: int, seed: int) -> None:
        super().__init__()
        self.crowds, self.backgrounds, self.seed = crowds, backgrounds, seed

    def train_dataloader(self) -> DataLoader:
        assert self.trainer
        rng = np.random.default_rng([self.seed, self.trainer.current_epoch + 1])
        images: Any = [photographed(clutter(rng, 320, 320), rng) for _ in range(self.backgrounds)]
        return DataLoader(images, batch_size=None)

    def val_dataloader(self) -> DataLoader:
        crowds: Any = self.crowds
        return DataLoader(crowds, batch_size=None, collate_fn=tuple)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch.to(device) if isinstance(batch, Tensor) else (batch[0].to(device), batch[1])


class IsmModule(L.LightningModule):
    """Counts how much more each entry matches people than clutter, which takes no optimiser."""

    on_people: Tensor
    on_clutter: Tensor

    def __init__(self, detector: IsmDetector, on_people: Tensor, clutter_odds: float) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.detector, self.clutter_odds = detector, clutter_odds
        self.register_buffer("on_people", on_people)
        self.register_buffer("on_clutter", torch.ones_like(on_people))
        self.found: dict[str, list[Detections]] = {stage: [] for stage in STAGES}
        self.truth: list[Truth] = []
        self.weigh()

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, grey: Tensor) -> None:
        codebook = self.detector.codebook
        entries = most_similar(codebook.describe(self.detector.sampler(grey)[1]), codebook.entries, 1)[1][
            :, 0
        ]
        self.on_clutter += torch.bincount(entries, minlength=len(self.on_clutter))

    def weigh(self) -> None:
        people, others = self.on_people / self.on_people.sum(), self.on_clutter / self.on_clutter.sum()
        self.detector.codebook.priors = people / (people + self.clutter_odds * others)

    def on_validation_epoch_start(self) -> None:
        self.weigh()
        self.found, self.truth = {stage: [] for stage in STAGES}, []

    def validation_step(self, batch: tuple[Tensor, Truth], index: int) -> None:
        frame, truth = batch
        self.truth.append(truth)
        for stage, people in run_stages(self.detector, frame).items():
            self.found[stage].append(people)

    def on_validation_epoch_end(self) -> None:
        curves = {
            stage: score_boxes(self.found[stage], self.truth, CROWD_SIZE, criterion="leibe").curve
            for stage in STAGES
        }
        self.detector.model_cost.fill_(_equal_error_savings(curves["chamfer"]))
        self.log_dict({f"val/eer_{stage}": curve.eer for stage, curve in curves.items()}, prog_bar=True)
        self.log("val/model_cost", self.detector.model_cost)
        frame = self.trainer.datamodule.crowds[0][0]  # type: ignore[attr-defined]
        runs.log_picture(
            self, "crowd", draw_explanation(frame.numpy(), self.detector.explain(frame.to(self.device)))
        )


def run_stages(detector: IsmDetector, frame: Tensor) -> dict[str, Detections]:
    """What each of `STAGES` finds, with its raw scores."""
    grey = detector.look(frame)
    voted, _ = detector.hypothesise(grey)
    results = (voted, detector.verify(grey, voted), detector.refine(grey, voted))
    return {
        stage: Detections.of(detector.boxes(each.places, frame), each.scores)
        for stage, each in zip(STAGES, results, strict=True)
    }


def _equal_error_savings(curve: Curve) -> float:
    """The threshold at which as many are found as there are people."""
    return float(
        np.interp(curve.people, np.r_[0, curve.hits + curve.false_alarms], np.r_[1, curve.thresholds])
    )
