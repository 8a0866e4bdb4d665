"""The learned layer and the templates in 8-bit arithmetic, which is two to three times as fast on x86."""

from copy import deepcopy
from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from tiledet.tiles.bank import TileBank
from tiledet.tiles.layer import Context, LearnedLayer

INPUT_STEP, INPUT_ZERO = 1 / 48, 128  # The layer's inputs, which lie within 2 of 0, as bytes.
# Activations take 7 bits, so that the context's can be added to the others' within a byte.
CEILING = 6.0
FEATURE_STEP = CEILING / 127
# Without VNNI, a processor sums two products of a byte and a weight in 16 bits, where more would overflow.
LARGEST_WEIGHT = 63


def as_bytes(inputs: Tensor) -> Tensor:
    return (inputs * (1 / INPUT_STEP) + (INPUT_ZERO + 0.5)).clamp(0, 255).to(torch.uint8)


def as_floats(inputs: Tensor) -> Tensor:
    return inputs.float().sub_(INPUT_ZERO).mul_(INPUT_STEP)


class ByteWeights(nn.Module):
    """A convolution's weights, for uint8 images in which a value is `step` times its byte less `zero`.

    If `bounded`, it goes on through ReLU6 to bytes of `FEATURE_STEP`, and otherwise it gives floats.
    """

    def __init__(self, convolution: nn.Conv2d, step: float, zero: int, bounded: bool) -> None:
        super().__init__()
        self.step, self.bounded = step, bounded
        self.stride, self.padding = list(convolution.stride), [int(each) for each in convolution.padding]
        weights = convolution.weight.detach().contiguous()
        self.scales = nn.Buffer(weights.abs().amax((1, 2, 3)).clamp(min=1e-6) / LARGEST_WEIGHT)
        self.weights = nn.Buffer((weights / self.scales[:, None, None, None]).round().to(torch.int8))
        # Only an unpadded convolution has a zero, and there it is a constant in the sum.
        offset = zero * step * self.scales * self.weights.sum((1, 2, 3))
        self.bias = nn.Buffer(-offset if convolution.bias is None else convolution.bias.detach() - offset)


class ByteConvolution(ByteWeights):
    """Through oneDNN."""

    @cached_property
    def _arguments(self) -> tuple[object, ...]:
        geometry = self.stride, self.padding, [1, 1], 1
        packed = torch.ops.onednn.qconv_prepack(self.weights, self.scales, self.step, 0, *geometry, None)
        weights = packed, self.scales, torch.zeros(len(self.weights), dtype=torch.long), self.bias
        # The output's step, zero and type, and the activation with its arguments.
        output: tuple[object, ...] = (1, 0, torch.float, "none", [])
        if self.bounded:
            output = (FEATURE_STEP, 0, None, "hardtanh", [0, CEILING])
        return self.step, 0, *weights, *geometry, *output, ""

    def forward(self, images: Tensor) -> Tensor:
        return torch.ops.onednn.qconv_pointwise.default(images, *self._arguments)


def has_fast_bytes(device: torch.device) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def folded(layer: nn.Module) -> Any:
    """A copy in which each batch normalisation is part of the convolution before it."""
    layer = deepcopy(layer).eval()
    for stage in list(layer.modules()):
        if isinstance(stage, nn.Sequential) and isinstance(stage[1], nn.BatchNorm2d):
            convolution, norm, activation = cast(Any, stage)
            stage[0], activation.inplace = fuse_conv_bn_eval(convolution, norm), True
            del stage[1]
    return layer


def quantised(layer: nn.Module, kind: type[ByteWeights]) -> nn.Module:
    """A copy of a bounded layer that takes `as_bytes` of the inputs, and gives bytes of `FEATURE_STEP`."""
    copy = folded(layer)
    for stages in [part.stages for part in copy.modules() if isinstance(part, LearnedLayer | Context)]:
        for index, stage in enumerate(stages):
            is_first = stages is copy.stages and index == 0
            step, zero = (INPUT_STEP, INPUT_ZERO) if is_first else (FEATURE_STEP, 0)
            stages[index] = kind(cast(Any, stage)[0], step, zero, bounded=True)
    return copy


class Network(nn.Module):
    """From (N, rows, columns, channels) inputs to the features and the bank's `row_scores`, both contiguous.

    With a `kind` of convolution, the inputs and the features are bytes.
    """

    def __init__(self, layer: nn.Module, bank: TileBank, kind: type[ByteWeights] | None) -> None:
        super().__init__()
        self.layer, self.bank = quantised(layer, kind) if kind else folded(layer), bank
        self.templates = None
        if kind and bank.rank:
            outputs, channels, _, width = bank.row_kernels().shape
            templates = nn.Conv2d(channels, outputs, (1, width), bias=False)
            templates.weight.data = bank.row_kernels()
            self.templates = kind(templates, FEATURE_STEP, 0, bounded=False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layer(inputs).contiguous()
        if self.templates is None:
            return features, self.bank.row_scores(features).contiguous()
        return features, self.templates(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).contiguous()
