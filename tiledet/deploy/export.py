"""The whole detector as a file that runs without tiledet."""

import io
import json
import warnings
from pathlib import Path

import torch
from torch import nn

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.scene.scene import Scene
from tiledet.tiles.detector import TileDetector


def export(module: nn.Module, scene: Scene | None, path: Path) -> None:
    """Write TorchScript to a .pt, or ONNX to a .onnx. The seats' names go into the file's metadata."""
    seats = json.dumps([seat.id for seat in scene.room.all_seats] if scene else [])
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated, and says so at each step.
        if path.suffix.lower() == ".pt":
            content = io.BytesIO()
            torch.jit.save(torch.jit.script(module), content, {"seats.json": seats})
            exported = content.getvalue()
        elif path.suffix.lower() == ".onnx" and isinstance(module, TileDetector):
            from tiledet.deploy.onnx_file import onnx_bytes  # Its libraries take a second to import.

            exported = onnx_bytes(module, seats)
        else:
            raise InputError(f"{path}: a model exports to .pt (TorchScript), and a tile model also to .onnx")
    with atomic_path(path) as scratch:
        scratch.write_bytes(exported)
