"""The small learned layer that the default recipe has between HOG and the heads. All tiles share it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class LearnedLayer(nn.Module):
    """A few narrow convolutions over (N, rows, columns, channels). They halve the rows, as people are tall.

    Before the last of them, a branch of `context` channels at half the resolution tells each cell what lies
    around its person: who hides whom, and where the head is over the table.

    If `bounded`, every activation lies between 0 and 6, so that a byte can hold it.
    """

    def __init__(self, inputs: int, channels: int, depth: int, context: int, bounded: bool) -> None:
        super().__init__()
        first = nn.Conv2d(inputs, channels, (2, 1), stride=(2, 1), bias=False)
        convolutions = [first, *(_square(channels, channels) for _ in range(depth))]
        self.stages = nn.ModuleList(_stage(each, bounded) for each in convolutions)
        self.context = Context(channels, context, bounded) if context else nn.Identity()

    def forward(self, inputs: Tensor) -> Tensor:
        features = inputs.permute(0, 3, 1, 2)
        for index, stage in enumerate(self.stages):
            features = stage(features)
            if index == max(len(self.stages) - 2, 0):
                features = self.context(features)
        return features.permute(0, 2, 3, 1)


class Context(nn.Module):
    def __init__(self, channels: int, width: int, bounded: bool) -> None:
        super().__init__()
        last = nn.Conv2d(width, channels, 1, bias=not bounded)
        self.stages = nn.Sequential(
            _stage(nn.Conv2d(channels, width, (3, 2), stride=2, padding=(1, 0), bias=False), bounded),
            _stage(_square(width, width), bounded),
            _stage(_square(width, width), bounded),
            _stage(last, bounded) if bounded else last,
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + F.interpolate(self.stages(features), scale_factor=2.0)[:, :, : features.shape[2]]


class Summary(nn.Module):
    """The layer's last step, from flattened windows (K, `size`) to (K, `width`), for shortlisted tiles only.

    It sees the whole window, so it can tell that a head with no legs is plausible only above a table.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.reduce, self.refine = nn.Linear(size, width), nn.Linear(width, width)

    def forward(self, windows: Tensor) -> Tensor:
        reduced = self.reduce(windows)
        return reduced + self.refine(reduced.relu()).relu()


def _square(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


def _stage(convolution: nn.Conv2d, bounded: bool) -> nn.Module:
    activation = nn.ReLU6() if bounded else nn.ReLU()
    stage = nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), activation)
    return stage.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
