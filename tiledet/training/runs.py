"""One Lightning run, as both detectors have it: seeded, logged, and resumed after an interruption."""

import hashlib
import json
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning as L
import numpy as np
import torch
from lightning.pytorch.callbacks import Checkpoint, RichProgressBar
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from rich.console import Console

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import write_image

log = logging.getLogger(__name__)


def run_folder(model: Path) -> Path:
    """Where the logs and the checkpoint of the run that writes `model` go."""
    return model.with_name(f"{model.name}.run")


def worker_count(wanted: int | None) -> int:
    """Processes for a DataLoader: 0 stands for the main one alone."""
    count = min(torch.get_num_threads(), os.cpu_count() or 1, 8) if wanted is None else wanted
    return count if count > 1 else 0


def fit(
    module: L.LightningModule,
    data: L.LightningDataModule,
    folder: Path,
    settings: dict[str, Any],
    *,
    epochs: int,
    inputs: bytes = b"",
) -> L.Trainer:
    """Train, from the last whole epoch if a run with the same `settings` and `inputs` was interrupted."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode() + inputs).hexdigest()[:12]
    checkpoint = folder / f"unfinished-{digest}.ckpt"
    if checkpoint.exists():
        log.info("Resuming from %s", checkpoint)
    # Lightning's CSV logger starts its file anew, so each attempt has a version of its own.
    version = max((int(path.name[8:]) + 1 for path in folder.glob("version_[0-9]*")), default=0)
    # Absolute, since the loggers would take a relative path with "::" or "~" in it for something else.
    loggers = [kind(folder.absolute(), name="", version=version) for kind in (CSVLogger, TensorBoardLogger)]
    bar = [RichProgressBar(refresh_rate=10, console_kwargs={"stderr": True})] * sys.stderr.isatty()
    with _quiet():
        try:
            trainer = L.Trainer(
                max_epochs=epochs,
                logger=loggers,  # type: ignore[arg-type]
                callbacks=[_EveryEpoch(checkpoint), *bar],
                enable_progress_bar=bool(bar),
                enable_model_summary=False,
                num_sanity_val_steps=0,
                reload_dataloaders_every_n_epochs=1,
                use_distributed_sampler=False,
                **settings["trainer"],
            )
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise InputError(f"trainer: {error}") from error
        for logger in trainer.loggers:
            logger.log_hyperparams(settings)
        try:
            trainer.fit(
                module, data, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
            )
        except SystemExit as stop:  # How Lightning passes on Ctrl-C and SIGTERM.
            log.info("The same command resumes from the last whole epoch.")
            raise KeyboardInterrupt from stop
    trainer.strategy.barrier()
    checkpoint.unlink(missing_ok=True)
    return trainer


def log_picture(module: L.LightningModule, name: str, image: np.ndarray) -> None:
    """Show an RGB picture in TensorBoard, and leave its latest version beside the logs."""
    for logger in module.loggers:
        if isinstance(logger, TensorBoardLogger) and module.trainer.is_global_zero:
            logger.experiment.add_image(name, image, module.global_step, dataformats="HWC")
            write_image(Path(logger.log_dir) / f"{name}.png", image)


def progress_console() -> Console:
    return Console(stderr=True, quiet=not sys.stderr.isatty())


class _EveryEpoch(Checkpoint):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: L.Trainer, module: L.LightningModule) -> None:
        if not trainer.is_global_zero:
            trainer.save_checkpoint(
                self.path, weights_only=False
            )  # All ranks take part, and the first writes.
            return
        with atomic_path(self.path) as scratch:
            trainer.save_checkpoint(scratch.absolute(), weights_only=False)


@contextmanager
def _quiet() -> Iterator[None]:
    """Without Lightning's tips, and its warnings about choices that are deliberate."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        yield
