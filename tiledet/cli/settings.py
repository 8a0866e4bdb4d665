"""Hydra's part: trailing `key=value` words to settings, and `-m` to a sweep.

Paths never pass through Hydra, whose grammar would read meaning into their commas and dollars.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tiledet.errors import InputError
from tiledet.formats.cache import cache_folder

Settings = dict[str, Any]
_ONE_UP = {"epochs", "steps", "people", "validation", "batch", "person_px", "size_ratio", "effort_with_seats"}
_ONE_UP |= {"backdrops", "positives", "negatives"}
_CHOICES = {"selection": ("mdl", "nms"), "hinge_power": (1, 2)}
_OVERRIDE = re.compile(r"(\+{0,2}[A-Za-z_]\w*(\.\w+)*|hydra/\w+)=.*", re.DOTALL)


def split_words(words: Sequence[str]) -> tuple[list[Path], list[str]]:
    """Paths and overrides. A word that names something on disk is a path, even if it has a `=` in it."""
    overrides = [word for word in words if _OVERRIDE.fullmatch(word) and not Path(word).exists()]
    return [Path(word) for word in words if word not in overrides], overrides


def load_settings(name: str, overrides: Sequence[str] = ()) -> Settings:
    """`conf/<name>.yaml` with the overrides applied, as plain values."""
    with _hydra():
        return _checked(compose(name, list(overrides)), name, overrides)


@dataclass(frozen=True)
class Job:
    """One combination of a sweep: which of its inputs, and all its overrides, of which `swept` vary."""

    number: int
    input: int
    settings: Settings
    overrides: list[str]
    swept: list[str]

    @property
    def is_distributed(self) -> bool:
        trainer = self.settings["trainer"]
        return (trainer["devices"], trainer["num_nodes"], trainer["strategy"]) != (1, 1, "auto")

    def run_as_command(self, *words: str | Path) -> None:
        """Run `tiledet WORDS OVERRIDES` in a process of its own.

        Lightning starts DDP's other processes by repeating the command, which must then be this job alone.
        """
        command = [sys.executable, "-m", "tiledet", *map(str, words), *self.overrides]
        with subprocess.Popen(command) as process:
            try:
                process.wait()
            finally:
                process.terminate()  # A kill of the sweep reaches the job too.
        if process.returncode:
            raise InputError(f"job {self.number} of the sweep failed")


def sweep(name: str, overrides: Sequence[str], inputs: int, run: Callable[[Job], None]) -> None:
    """Have Hydra's launcher `run` each combination of the overrides' values, for each of so many `inputs`.

    The launcher keeps its own files in the cache.
    """

    def task(config: DictConfig) -> None:
        current = HydraConfig.get()
        own = [word for word in current.overrides.task if not word.startswith("+input=")]
        settings = _checked(config, name, own)
        swept = [word for word in own if word not in overrides]
        run(Job(current.job.num, settings.pop("input"), settings, own, swept))

    words = [f"+input=range({inputs})", *overrides, "hydra.mode=MULTIRUN"]
    # Not through `hydra.main`, whose argument parser cannot be built on Python 3.14.
    with _hydra(), patch.dict(os.environ, TILEDET_SWEEPS=str(cache_folder("sweeps"))):
        GlobalHydra.instance().hydra.multirun(name, task, words)  # type: ignore[union-attr]


def _checked(config: DictConfig, name: str, overrides: Sequence[str]) -> Settings:
    settings, groups = _plain(config), [word for word in overrides if word.startswith("recipe=")]
    _check_types(settings, _plain(compose(name, groups)))
    return settings


def _plain(config: DictConfig) -> Settings:
    return {str(key): value for key, value in OmegaConf.to_container(config, resolve=True).items()}  # type: ignore[union-attr]


def _check_types(settings: Settings, defaults: Settings, prefix: str = "") -> None:
    for key, default in defaults.items():
        value = settings.get(key)
        if key == "trainer" or default is None:
            continue
        if isinstance(default, dict) and isinstance(value, dict):
            _check_types(value, default, f"{prefix}{key}.")
        elif type(value) is not type(default) and not (type(value) is int and type(default) is float):
            raise InputError(f"{prefix}{key}: should be like {default!r}, and is {value!r}")
        elif value not in _CHOICES.get(key, [value]) or (key == "shape" and value != default):
            raise InputError(f"{prefix}{key}: cannot be {value!r}")
        elif isinstance(value, int | float) and value < (key in _ONE_UP):
            raise InputError(f"{prefix}{key}: is {value}, which is too small")


@contextmanager
def _hydra() -> Iterator[None]:
    """Hydra, started on conf/, with its errors as one line."""
    try:
        with initialize_config_module("tiledet.conf", job_name="tiledet", version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"settings: {' '.join(str(error).splitlines()[:2])}") from error
