"""The detector on part of the strip, against a background of the caller's: what a stream runs."""

import torch
from torch import Tensor, nn

from tiledet.tiles.detector import TileDetector
from tiledet.tiles.strip import in_chunks


class PartialDetector(nn.Module):
    def __init__(self, detector: TileDetector) -> None:
        super().__init__()
        self.detector = detector
        self.chunk_count = detector.look.inside.shape[1]

    def forward(
        self, frame: Tensor, background: Tensor, chunks: Tensor, enabled: Tensor
    ) -> tuple[Tensor, ...]:
        """The look of the listed chunks, and then what `TileDetector.find` gives.

        Args:
            frame: (H, W, 3) uint8, of the detector's size.
            background: the empty view's look, whole.
            chunks: (N,) rising indices of the chunks that hold the windows of all `enabled` (T,) tiles.
        """
        detector, per_chunk = self.detector, self.detector.columns_per_chunk
        look = detector.look(frame, chunks)
        if detector.learned:
            background = in_chunks(background.unflatten(2, (-1, per_chunk)), chunks)
        places = chunks.new_zeros(self.chunk_count).scatter(
            0, chunks, torch.arange(chunks.shape[0], device=chunks.device)
        )
        columns, rows = detector.corners.unbind(1)
        columns = places[columns // per_chunk] * per_chunk + columns % per_chunk
        corners = torch.stack([columns * enabled, rows], dim=1)
        return look, *detector.find(look, background, corners, enabled)
