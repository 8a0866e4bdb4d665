"""From a frame to the strip in which all the tiles' windows lie."""

import torch
from torch import Tensor, nn

CHUNK = 32  # The strip can be sampled in part, in chunks this many pixels wide.


class Strip(nn.Module):
    """Samples frames of one size. The cost follows the strip's size, and not the frame's.

    Args:
        grid: (H, W, 2) the frame pixel, x then y, that each strip pixel shows; NaN for none.
        size: the frame's (width, height).
        cell: the side of a HOG cell, in strip pixels.
    """

    def __init__(self, grid: Tensor, size: tuple[int, int], cell: int) -> None:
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
        middles = nn.functional.avg_pool2d(points.permute(2, 0, 1), cell // 2).permute(1, 2, 0).round()
        quarters = torch.stack([middles[y::2, x::2] for y in (0, 1) for x in (0, 1)])

        def offsets(x: Tensor, y: Tensor) -> Tensor:
            return 3 * (y[..., 1].int() * size[0] + x[..., 0].int())

        def by_chunk(table: Tensor, chunk: int = CHUNK) -> Tensor:
            return nn.Buffer(table.unflatten(-1, (-1, chunk)).contiguous(), persistent=False)

        self.taps = by_chunk(torch.stack([offsets(x, y) + 1 for y in (low, high) for x in (low, high)]))
        # The int16 tables also keep the compiler from vectorising these look-ups, which it does badly.
        self.fractions = by_chunk(((points - low) / spread * 256).round().short().permute(2, 0, 1))
        self.channels = nn.Buffer(torch.arange(3, dtype=torch.int16).view(3, 1, 1, 1, 1), persistent=False)
        self.colour_taps = by_chunk(offsets(quarters, quarters), CHUNK // cell)
        self.inside = nn.Buffer(inside, persistent=False)
        self.frame_bytes = 3 * size[0] * size[1]

    def forward(self, frame: Tensor, chunks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Sample a (height, width, 3) RGB frame of 0..255, in the listed `chunks` or in all.

        Returns:
            The green channel (H, W), which stands for brightness at a third of the cost, and the colours
            (3, 4, rows, columns) in the middle of each quarter of each cell.
        """
        values = frame.reshape(-1)
        taps, colour_taps = _picked(self.taps, chunks), _picked(self.colour_taps, chunks)
        across, down = (_picked(self.fractions, chunks).float() * (1 / 256)).unbind(0)
        top_left, top_right, bottom_left, bottom_right = _take(values, taps).unbind(0)
        top = top_left + (top_right - top_left) * across
        bottom = bottom_left + (bottom_right - bottom_left) * across
        green, colours = top + (bottom - top) * down, _take(values, colour_taps + self.channels)
        return _joined(green), _joined(colours)

    def depths(self, chunks: Tensor | None = None) -> Tensor:
        """(rows, columns) how far down the frame each cell lies, from 0 to 1."""
        return in_chunks(self.colour_taps[0], chunks).float() * (1 / self.frame_bytes)


def in_chunks(table: Tensor, chunks: Tensor | None) -> Tensor:
    """(..., chunks, width) to (..., W): the listed chunks side by side, or all of them."""
    return _joined(_picked(table, chunks))


def _picked(table: Tensor, chunks: Tensor | None) -> Tensor:
    return table if chunks is None else table.index_select(-2, chunks)


def _joined(chunks: Tensor) -> Tensor:
    # Compiled code stores a clone. Without one, each later step would look up every pixel's chunk again.
    return chunks.clone().flatten(-2)


def _take(values: Tensor, taps: Tensor) -> Tensor:
    # ONNX Runtime does an index_select of single bytes several times more slowly.
    return values.gather(0, taps.flatten()).view_as(taps).float()
