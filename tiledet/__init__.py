"""A person detector for fixed cameras that needs no labelled data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tiledet.deploy.detector import load
    from tiledet.detections import Detections
    from tiledet.errors import InputError

__all__ = ["Detections", "InputError", "load"]

_HOMES = {"Detections": "detections", "InputError": "errors", "load": "deploy.detector"}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `tiledet --help` should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module 'tiledet' has no attribute {name!r}")
    return getattr(import_module(f"tiledet.{_HOMES[name]}"), name)
