"""The whole detector as a file that runs without tiledet."""

import io
import json
import logging
import warnings
from pathlib import Path

import torch
from torch import nn

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.scene.scene import Scene
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.hog import RectifiedHog, with_hog

OUTPUTS = ["boxes", "scores", "positions", "postures", "seats"]


def export(module: nn.Module, scene: Scene | None, path: Path) -> None:
    """Write TorchScript to a .pt, or ONNX to a .onnx. The seats' names go into the file's metadata."""
    seats = json.dumps([seat.id for seat in scene.room.all_seats] if scene else [])
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated, and says so at each step.
        if path.suffix.lower() == ".pt":
            content = io.BytesIO()
            torch.jit.save(torch.jit.script(module), content, {"seats.json": seats})
            exported = content.getvalue()
        elif path.suffix.lower() == ".onnx" and isinstance(module, TileDetector):
            exported = _onnx(module, seats)
        else:
            raise InputError(f"{path}: a model exports to .pt (TorchScript), and a tile model also to .onnx")
    with atomic_path(path) as scratch:
        scratch.write_bytes(exported)


def _onnx(module: TileDetector, seats: str) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    frame = torch.zeros(module.height, module.width, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        with_hog(module, RectifiedHog).eval(),
        (frame,),
        input_names=["frame"],
        output_names=OUTPUTS,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of whoever exported.
    program.model.metadata_props["seats"] = seats
    return program.model_proto.SerializeToString()
