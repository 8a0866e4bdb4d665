"""Hydra's part: trailing `key=value` words to settings, and `-m` to a sweep.

Paths never pass through Hydra, whose grammar would read meaning into their commas and dollars.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tiledet.errors import InputError
from tiledet.formats.cache import cache_folder

Settings = dict[str, Any]
_ONE_UP = {"epochs", "steps", "people", "validation", "batch", "person_px", "size_ratio", "effort_with_seats"}
_CHOICES = {"selection": ("mdl", "nms"), "hinge_power": (1, 2)}
_OVERRIDE = re.compile(r"(\+{0,2}[A-Za-z_]\w*(\.\w+)*|hydra/\w+)=.*", re.DOTALL)


def split_words(words: Sequence[str]) -> tuple[list[Path], list[str]]:
    """Paths and overrides. A word that names something on disk is a path, even if it has a `=` in it."""
    overrides = [word for word in words if _OVERRIDE.fullmatch(word) and not Path(word).exists()]
    return [Path(word) for word in words if word not in overrides], overrides


def load_settings(name: str, overrides: Sequence[str] = ()) -> Settings:
    """`conf/<name>.yaml` with the overrides applied, as plain values."""
    with _explained(), initialize_config_module("tiledet.conf", version_base="1.3"):
        settings = _plain(compose(name, list(overrides)))
        groups = [word for word in overrides if word.startswith("recipe=")]
        _check_types(settings, _plain(compose(name, groups)))
    return settings


def sweep(
    name: str,
    overrides: Sequence[str],
    count: int,
    job: Callable[[int, Settings, int, list[str]], None],
) -> None:
    """Have Hydra's launcher call `job(index, settings, job number, swept values)` for each combination.

    `index` runs over `count` inputs. The launcher keeps its own files in the cache.
    """

    def task(config: DictConfig) -> None:
        settings, current = _plain(config), HydraConfig.get()
        swept = [word for word in current.overrides.task if word not in overrides and "+input=" not in word]
        job(settings.pop("input"), settings, current.job.num, swept)

    words = ["tiledet", "-m", f"+input=range({count})", *overrides]
    environment = {"TILEDET_SWEEPS": str(cache_folder("sweeps")), "HYDRA_FULL_ERROR": "1"}
    # Hydra's one public way to sweep reads the process's own arguments.
    with _explained(), patch.object(sys, "argv", words), patch.dict(os.environ, environment):
        hydra.main("pkg://tiledet.conf", name, version_base="1.3")(task)()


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
def _explained() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"settings: {' '.join(str(error).splitlines()[:2])}") from error
