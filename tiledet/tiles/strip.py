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

    Attributes:
        inside: (rows, chunks, cells of a chunk) 1 for the cells that lie wholly in the frame, and else 0.
        cell_depths, pixel_depths: (rows, chunks, cells or pixels of a chunk) how far down the frame each cell
            lies, from 0 to 1.
    """

    def __init__(self, grid: Tensor, size: tuple[int, int], cell: int) -> None:
        super().__init__()
        grid = grid[: len(grid) // cell * cell]
        grid = nn.functional.pad(grid, [0, 0, 0, -grid.shape[1] % CHUNK], value=torch.nan)
        last = torch.tensor(size) - 1
        inside = ((grid >= -0.5) & (grid <= last + 0.5)).all(-1)
        # Where a strip pixel spans many frame pixels, its four taps spread out to average over them.
        spans = torch.stack([slope.abs() for slope in torch.gradient(grid, dim=(0, 1))]).amax(0)
        spread = (spans.nan_to_num(1).median(dim=0).values / 2).round().clamp(1, 32).minimum(last)
        points = grid.nan_to_num(0).clamp(min=0).minimum(last)
        low = (points - (spread - 1) / 2).floor().clamp(min=0).minimum(last - spread)
        middles = nn.functional.avg_pool2d(points.permute(2, 0, 1), cell // 2).permute(1, 2, 0).round()
        quarters = torch.stack([middles[y::2, x::2] for y in (0, 1) for x in (0, 1)])
        strides = torch.tensor([3, 3 * size[0]], dtype=torch.int32)

        def offsets(pixels: Tensor) -> Tensor:
            return (pixels.int() * strides).sum(-1, dtype=torch.int32)

        def by_chunk(table: Tensor, chunk: int = CHUNK) -> Tensor:
            return nn.Buffer(table.unflatten(-1, (-1, chunk)).contiguous(), persistent=False)

        # Rows are grouped by cell, so that code compiled for any height knows that the cells divide it.
        self.taps = by_chunk(offsets(low).unflatten(0, (-1, cell)) + 1)
        self.spreads = by_chunk((spread.int() * strides).T)
        # The int16 tables also keep the compiler from vectorising these look-ups, which it does badly.
        fractions = ((points - low) / spread.clamp(min=1) * 256).round().short()
        self.fractions = by_chunk(fractions.permute(2, 0, 1).unflatten(1, (-1, cell)))
        self.channels = nn.Buffer(torch.arange(3, dtype=torch.int16).view(3, 1, 1, 1, 1), persistent=False)
        self.colour_taps = by_chunk(offsets(quarters), CHUNK // cell)
        self.inside = by_chunk(-nn.functional.max_pool2d(-inside[None].float(), cell)[0], CHUNK // cell)
        self.cell_depths = by_chunk(offsets(quarters[0]) / (3 * size[0] * size[1]), CHUNK // cell)
        self.pixel_depths = nn.Buffer(self.cell_depths.repeat_interleave(cell, dim=2), persistent=False)

    def forward(self, frame: Tensor, chunks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Sample a (height, width, 3) RGB frame of 0..255, in the listed `chunks` or in all.

        Returns:
            The green channel (H, W), which stands for brightness at a third of the cost, and the colours
            (3, 4, rows, columns) in the middle of each quarter of each cell.
        """
        values, taps = frame.reshape(-1), _picked(self.taps, chunks)
        right, below = _picked(self.spreads, chunks).unbind(0)
        across, down = (_picked(self.fractions, chunks).float() * (1 / 256)).unbind(0)
        top = _blended(_take(values, taps), _take(values, taps + right), across)
        bottom = _blended(_take(values, taps + below), _take(values, taps + below + right), across)
        colours = _take(values, _picked(self.colour_taps, chunks) + self.channels)
        return _joined(_blended(top, bottom, down)).flatten(0, 1), _joined(colours)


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


def _blended(first: Tensor, second: Tensor, share: Tensor) -> Tensor:
    return first + (second - first) * share
