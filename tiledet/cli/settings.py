"""Hydra's part: trailing `key=value` words to settings, and `-m` to a sweep.

Paths never pass through Hydra, whose grammar would read meaning into their commas and dollars.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tiledet.errors import InputError

Settings = dict[str, Any]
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


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"settings: {' '.join(str(error).splitlines()[:2])}") from error
