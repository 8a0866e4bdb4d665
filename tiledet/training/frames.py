"""Virtual frames as the tensors that training reads."""

import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import cv2
import lightning as L
import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tiledet.deploy.compiled import Compiled, compiled
from tiledet.synth.composer import Composer, Episode
from tiledet.synth.shot import Shot
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.features import Extractor
from tiledet.tiles.steps import Encode
from tiledet.training.runs import progress_console
from tiledet.training.targets import Targets

EPISODE = 4  # frames
SMALLEST_CROWD = 12  # Scenes that hold fewer people get no more frames, so that their time is bounded.
SLOTS = 128  # for people, so that frames stack


class Batch(NamedTuple):
    """N frames. Of the people's `SLOTS`, those in use come first.

    Attributes:
        inputs: (N, rows, columns, channels) uint8: `as_bytes` of `Extractor.inputs`.
        labels, owners: (N, T) as in `Targets`.
        boxes, positions: (N, SLOTS, 4) and (N, SLOTS, 2); NaN in unused slots.
        visible: (N, SLOTS) the share of each person that can be seen.
    """

    inputs: Tensor
    labels: Tensor
    owners: Tensor
    boxes: Tensor
    positions: Tensor
    visible: Tensor

    def pick(self, frames: Tensor | slice) -> "Batch":
        return Batch(*(field[frames] for field in self))

    def singly(self) -> list["Batch"]:
        return [self.pick(slice(index, index + 1)) for index in range(len(self.inputs))]


class Episodes(Dataset[Batch]):
    """Episode i is the same for the same seed, whichever process composes it."""

    def __init__(
        self, composer: Composer, detector: TileDetector, labeller: Callable[[Shot], Targets], seed: int
    ) -> None:
        self.composer, self.detector, self.labeller, self.seed = composer, detector, labeller, seed
        self.crowd = max(composer.usual_count, SMALLEST_CROWD)  # people in a frame
        scale = torch.tensor(composer.camera.size) / detector.limits[:2]
        grid = (detector.layout["grid"] + 0.5) * scale - 0.5
        extractor = Extractor(grid, composer.camera.size, **detector.extractor.settings)
        extractor.exposure.adopt(torch.from_numpy(composer.furnishing.background))
        self.exposure, self._step = extractor.exposure, Encode(extractor, in_bytes=True)
        self._chunks = torch.arange(extractor.strip.inside.shape[1])
        self._encode = self._compiled()

    def _compiled(self) -> Compiled:
        """It waits for the compiler, so that a run's frames do not depend on when that finishes."""
        view = torch.from_numpy(self.composer.furnishing.background)
        (encode,) = compiled([(self._step, (view, self.detector.background, self._chunks))])
        encode.wait()
        return encode

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_encode": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A worker that is not forked loads the compiled code again, from the cache."""
        vars(self).update(state)
        self._encode = self._compiled()

    def episode(self, index: int) -> Episode:
        """Negative indices are for validation, with figures that the others never use."""
        rng = np.random.default_rng([self.seed, abs(index), index < 0])
        return self.composer.episode(rng, EPISODE, unseen=index < 0)

    @torch.no_grad()
    def __getitem__(self, index: int) -> Batch:
        frames, episode = [], self.episode(index)
        background: Tensor = self.detector.background
        if self.detector.background_cue:
            background = self._encode(torch.from_numpy(episode.background), background, self._chunks)[0]
        for shot in episode.shots:
            inputs = self._encode(torch.from_numpy(shot.image), background, self._chunks)[1]
            people = np.full((SLOTS, 7), np.nan, np.float32)
            for row, person, box, visible in zip(people, shot.people, shot.boxes, shot.visible, strict=False):
                row[:] = *box * self.composer.to_scene, *person.position, visible
            fields = *self.labeller(shot), people[:, :4], people[:, 4:6], people[:, 6]
            frames.append((inputs, *map(torch.from_numpy, fields)))
        return Batch(*map(torch.stack, zip(*frames, strict=True)))


class Frames(L.LightningDataModule):
    """Composes frames once and draws batches from them.

    Amounts are in people and not in frames, since a room holds far fewer than a square does.

    Args:
        people, validation: about how many people the stored frames and the validation frames hold.
        batch: about how many people a batch of stored frames holds.
    """

    def __init__(
        self,
        episodes: Episodes,
        *,
        people: int,
        validation: int,
        batch: int,
        steps: int,
        workers: int,
    ) -> None:
        super().__init__()
        self.episodes, self.steps, self.workers = episodes, steps, workers
        crowd = episodes.crowd
        self.count, self.validation_count = (
            math.ceil(each / crowd / EPISODE) for each in (people, validation)
        )
        self.batch = max(round(batch / crowd), 1)

    def setup(self, stage: str) -> None:
        self.stored = self._compose(range(self.count), "Composing frames")
        self.validation = self._compose(range(-1, -1 - self.validation_count, -1), "Validation")

    def train_dataloader(self) -> "Sized":
        assert self.trainer is not None
        ranks, turn = self.trainer.world_size, self.trainer.current_epoch * self.steps
        turns = [(turn + step) * ranks + self.trainer.global_rank for step in range(self.steps)]
        count = len(self.stored.inputs)
        rng = np.random.default_rng(self.episodes.seed)
        shuffles = (rng.permutation(count) for _ in range((turns[-1] + 1) * self.batch // count + 1))
        order = torch.from_numpy(np.concatenate([*shuffles]))
        return Sized(
            (self.stored.pick(order[each * self.batch :][: self.batch]) for each in turns), self.steps
        )

    def val_dataloader(self) -> list[DataLoader]:
        return [DataLoader(self.validation.singly(), batch_size=None)]  # type: ignore[arg-type]

    def _loader(self, indices: list[int]) -> DataLoader:
        return DataLoader(
            self.episodes,
            batch_size=None,
            sampler=indices,
            num_workers=self.workers,
            worker_init_fn=_one_thread,
        )

    def _compose(self, indices: range, title: str) -> Batch:
        episodes = iter(track(self._loader([*indices]), title, console=progress_console(), transient=True))
        first = next(episodes)
        whole = Batch(*(field.new_empty(len(indices) * EPISODE, *field.shape[1:]) for field in first))
        for index, episode in enumerate(chain([first], episodes)):
            for target, field in zip(whole, episode, strict=True):
                target[index * EPISODE : (index + 1) * EPISODE] = field
        return whole


class Sized:
    """One epoch's batches. Without a length, Lightning would fetch one ahead and lose it."""

    def __init__(self, batches: Iterator[Any], length: int) -> None:
        self._batches, self._length = batches, length

    def __iter__(self) -> Iterator[Any]:
        return self._batches

    def __len__(self) -> int:
        return self._length


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
