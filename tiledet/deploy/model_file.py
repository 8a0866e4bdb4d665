"""The model file: safetensors, with the settings and the scene as JSON in its header. See docs/models.md."""

import json
import zlib
from pathlib import Path
from typing import Any

import cv2
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.scene.camera import Camera
from tiledet.scene.room import Room
from tiledet.scene.scene import Scene
from tiledet.tiles.detector import TileDetector

FORMAT_VERSION = 2


def save_model(path: Path | str, module: nn.Module, scene: Scene | None = None) -> None:
    """`module` is a tile detector, with its scene, or an ISM detector."""
    tensors = _prefixed("state", module.state_dict())
    header: dict[str, Any] = {"version": FORMAT_VERSION, "kind": "ism", "settings": module.settings}
    if isinstance(module, TileDetector):
        header["kind"] = "tiles"
        tensors |= _prefixed("layout", module.layout)
    if scene:
        header |= {"camera": scene.camera.to_dict(), "room": scene.room.model_dump(mode="json")}
        tensors["background.png"] = torch.from_numpy(cv2.imencode(".png", scene.background[..., ::-1])[1])
    header["crc32"] = _checksum(tensors)
    with atomic_path(Path(path)) as scratch:
        scratch.write_bytes(save(tensors, {"tiledet": json.dumps(header)}))


def read_model(path: Path | str) -> tuple[nn.Module, Scene | None]:
    """The module, on the CPU and ready to detect, and its scene if it has one."""
    Path(path).open("rb").close()  # The system's own message names a missing or unreadable file best.
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["tiledet"])
            if header["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: is in format {header['version']}, from a newer tiledet; upgrade to open it"
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header["crc32"] != _checksum(tensors):
            raise ValueError("the checksum differs")
        return _module(header, tensors).eval().requires_grad_(False), _scene(header, tensors)
    except InputError:
        raise
    except (SafetensorError, LookupError, TypeError, ValueError, RuntimeError, cv2.error) as error:
        raise InputError(f"{path}: is not a tiledet model, or is damaged") from error


def _module(header: dict[str, Any], tensors: dict[str, Tensor]) -> nn.Module:
    state = _unprefixed("state", tensors)
    module: nn.Module
    if header["kind"] == "tiles":
        if header["version"] == 1:  # Its learned layer had no detour.
            header["settings"]["context"] = 0
        module = TileDetector(_unprefixed("layout", tensors), **header["settings"])
    else:
        from tiledet.ism.detector import IsmDetector  # Its libraries would slow every other model's start.

        module = IsmDetector(**header["settings"])
        for name, buffer in module.named_buffers():
            if name in state:
                buffer.resize_(state[name].shape)
    module.load_state_dict(state)
    return module


def _scene(header: dict[str, Any], tensors: dict[str, Tensor]) -> Scene | None:
    if "camera" not in header:
        return None
    background = cv2.imdecode(tensors["background.png"].numpy(), cv2.IMREAD_COLOR_RGB)
    if background is None:
        raise ValueError("the empty view is not a picture")
    return Scene(Camera.from_dict(header["camera"]), background, Room.model_validate(header["room"]))


def _checksum(tensors: dict[str, Tensor]) -> int:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].numpy().tobytes(), total)
    return total


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": values.detach().cpu().contiguous() for name, values in tensors.items()}


def _unprefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}."): values for name, values in tensors.items() if name.startswith(prefix)
    }
