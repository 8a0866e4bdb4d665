"""From a frame to the strip in which all the tiles' windows lie."""

import torch
from torch import Tensor, nn

CHUNK = 32  # The strip can be sampled in part, in chunks this many pixels wide.


class Strip(nn.Module):
    """Samples frames of one size. The cost follows the strip's size, and not the frame's.

    Args:
        grid: (H, W, 2) the frame pixel, x then y, that each strip pixel shows; NaN for none.
        size: the frame's (width, height).
    """

    def __init__(self, grid: Tensor, size: tuple[int, int]) -> None:
        super().__init__()
        grid = nn.functional.pad(grid, [0, 0, 0, -grid.shape[1] % CHUNK], value=torch.nan)
        last = torch.tensor(size) - 1
        inside = ((grid >= -0.5) & (grid <= last + 0.5)).all(-1)
        # Where a strip pixel spans many frame pixels, its four taps spread out to average over them.
        spans = torch.stack([slope.abs() for slope in torch.gradient(grid, dim=(0, 1))]).amax(0)
        spread = (spans.nan_to_num(1).median(dim=0).values / 2).round().clamp(1, 32)
        points = grid.nan_to_num(0).clamp(min=0).minimum(last)
        low = (points - (spread - 1) / 2).floor().clamp(min=0).minimum(last - spread).clamp(min=0)
        high = (low + spread).minimum(last)
        nearest = ((points[::2, ::2] + points[1::2, 1::2]) / 2).round()

        def offsets(x: Tensor, y: Tensor) -> Tensor:
            return 3 * (y[..., 1].int() * size[0] + x[..., 0].int())

        def by_chunk(table: Tensor, chunk: int = CHUNK) -> Tensor:
            return nn.Buffer(table.unflatten(-1, (-1, chunk)).contiguous(), persistent=False)

        self.taps = by_chunk(torch.stack([offsets(x, y) + 1 for y in (low, high) for x in (low, high)]))
        self.fractions = by_chunk(((points - low) / spread).permute(2, 0, 1))
        self.colour_taps = by_chunk(offsets(nearest, nearest), CHUNK // 2)
        self.inside = nn.Buffer(inside, persistent=False)

    def forward(self, frame: Tensor, chunks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Sample a (height, width, 3) RGB frame of 0..255, in the listed `chunks` or in all.

        Returns:
            The green channel (H, W), which stands for brightness at a third of the cost, and the colours
            (3, H / 2, W / 2).
        """
        values = frame.reshape(-1)
        taps, colour_taps = in_chunks(self.taps, chunks), in_chunks(self.colour_taps, chunks)
        fractions = in_chunks(self.fractions, chunks)
        top = torch.lerp(_take(values, taps[0]), _take(values, taps[1]), fractions[0])
        bottom = torch.lerp(_take(values, taps[2]), _take(values, taps[3]), fractions[0])
        colours = torch.stack([_take(values[channel:], colour_taps) for channel in range(3)])
        return torch.lerp(top, bottom, fractions[1]), colours


def in_chunks(table: Tensor, chunks: Tensor | None) -> Tensor:
    """(..., chunks, width) to (..., W): the listed chunks side by side, or all of them."""
    return (table if chunks is None else table.index_select(-2, chunks)).flatten(-2)


def _take(values: Tensor, taps: Tensor) -> Tensor:
    return values.index_select(0, taps.flatten()).view_as(taps).float()
