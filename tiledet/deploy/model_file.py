"""The model file: safetensors, with the settings and the scene as JSON in its header. See docs/models.md."""

import json
import re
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

FORMAT_VERSION = 4

# By format, the settings that it added to tile models, with the values that all earlier ones had.
_ADDED_SETTINGS: dict[int, dict[str, Any]] = {
    2: {"context": 0},
    3: {
        "restoring": False,
        "least_contrast": 0.3,
        "most_noise": 10.0,
        "rivalry": {"apart": 0.62, "same": 0.95, "depth_weight": 0.11, "personal_space": 0.3},
        "candidates": (384, 2048),
        "rounds": 5,
        "agreement": 0.75,
        "slope": 2.5,
    },
    4: {"bounded": False, "summary": 0, "clearance": 0.0},
}


def save_model(
    path: Path | str, module: nn.Module, scene: Scene | None = None, recipe: dict[str, Any] | None = None
) -> None:
    """`module` is a tile detector, with its scene, or an ISM detector. `recipe` is how it was trained."""
    tensors = _prefixed("state", module.state_dict())
    header = {"version": FORMAT_VERSION, "kind": "ism", "settings": module.settings, "recipe": recipe}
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
        scene = _scene(header, tensors)
        module = _tiles(header, tensors, scene) if header["kind"] == "tiles" else _ism(header, tensors)
        return module.eval().requires_grad_(False), scene
    except InputError:
        raise
    except (SafetensorError, LookupError, TypeError, ValueError, RuntimeError, cv2.error) as error:
        raise InputError(f"{path}: is not a tiledet model, or is damaged") from error


def _tiles(header: dict[str, Any], tensors: dict[str, Tensor], scene: Scene | None) -> nn.Module:
    if scene is None:
        raise ValueError("a tile model needs its scene")
    settings, state = header["settings"], _unprefixed("state", tensors)
    for version in range(header["version"] + 1, FORMAT_VERSION + 1):
        settings |= _ADDED_SETTINGS[version]
    module = TileDetector(_unprefixed("layout", tensors), **settings)
    if header["version"] < 3:
        module.extractor.exposure.adopt(torch.from_numpy(scene.background))
        state |= module.extractor.exposure.state_dict(prefix="extractor.exposure.") | {
            "caution": module.caution
        }
    # Up to format 3, the extractor had another name.
    module.load_state_dict({re.sub("^look", "extractor", name): each for name, each in state.items()})
    taps = module.extractor.exposure.taps
    if taps.min() < 0 or taps.max() >= 3 * module.width * module.height:  # Compiled code trusts its indices.
        raise ValueError("the exposure is read outside the frame")
    return module


def _ism(header: dict[str, Any], tensors: dict[str, Tensor]) -> nn.Module:
    from tiledet.ism.detector import IsmDetector  # Its libraries would slow every other model's start.

    module, state = IsmDetector(**header["settings"]), _unprefixed("state", tensors)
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
