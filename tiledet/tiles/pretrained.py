"""The weights that ship with tiledet. `scripts/pretrain.py` makes them, from virtual people alone."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F

from tiledet.formats.atomic import atomic_path
from tiledet.tiles.detector import TileDetector

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")
_SHARED = ("layer.", "summary.", "bank.templates", "bank.patterns", "bank.pooled", "regressor.", "threshold")
_BUILD = ("hog", "depth", "bounded", "summary", "restoring", "rank")
_GEOMETRY = ("size", "window")


def save_pretrained(detector: TileDetector, path: Path) -> None:
    """Keep all of a scanner that does not depend on its picture."""
    state = {
        name: each.contiguous() for name, each in detector.state_dict().items() if name.startswith(_SHARED)
    }
    settings = {name: value for name, value in detector.settings.items() if name not in _GEOMETRY}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(state, {"settings": json.dumps(settings)}))


def read_pretrained() -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The arguments of `TileDetector` but for its geometry, and part of its state."""
    with safe_open(WEIGHTS, "pt") as file:
        return json.loads(file.metadata()["settings"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


@torch.no_grad()
def start_from_pretrained(detector: TileDetector) -> bool:
    """Give a new detector the pretrained weights, if its layer is built as theirs is, or is only wider.

    Channels that it has in addition keep their random weights, and nothing old listens to them yet.
    """
    settings, state = read_pretrained()
    own = detector.settings
    if any(own[name] != settings[name] for name in _BUILD):
        return False
    if any(own[name] < settings[name] for name in ("channels", "context")):
        return False
    for name, target in detector.layer.state_dict().items():
        source = state[f"layer.{name}"]
        if source.dim() == 4:
            target[: len(source)] = 0
        target[tuple(map(slice, source.shape))] = source

    bank, regressor, shape = detector.bank, detector.regressor, state["bank.templates"].shape[1:]

    def fitted(maps: Tensor) -> Tensor:
        """Linear maps (K, ...) of the pretrained window, as maps (K, D) of this one."""
        planes = maps.reshape(-1, *shape).permute(0, 3, 1, 2)
        resized = F.interpolate(planes, (detector.rows, detector.columns), mode="bilinear")
        resized *= shape[0] * shape[1] / (detector.rows * detector.columns)
        return F.pad(resized.permute(0, 2, 3, 1), (0, own["channels"] - shape[2])).flatten(1)

    bank.templates.copy_(fitted(state["bank.templates"]).view_as(bank.templates))
    summary = {name: state[f"summary.{name}"] for name in detector.summary.state_dict()}
    detector.summary.load_state_dict(summary | {"reduce.weight": fitted(summary["reduce.weight"])})
    bank.patterns.copy_(state["bank.patterns"])
    bank.pooled[bank.families] = state["bank.pooled"][bank.postures]
    # Only the corrections to boxes carry over: a scanner's last two are angles, not steps on the floor.
    is_box = torch.arange(6) < 4
    regressor.weights.copy_(state["regressor.weights"] * is_box.repeat(2)[:, None])
    regressor.bias[bank.families] = state["regressor.bias"][bank.postures] * is_box
    return True
