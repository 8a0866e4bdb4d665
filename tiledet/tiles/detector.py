"""The whole tile detector: a frame in, people out."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.detections import POSTURES
from tiledet.selection import box_ious, select, suppression_costs
from tiledet.tiles.bank import TileBank, cut_windows
from tiledet.tiles.exposure import Reading
from tiledet.tiles.features import CUES, Extractor
from tiledet.tiles.layer import LearnedLayer, Summary
from tiledet.tiles.quantised import FEATURE_STEP
from tiledet.tiles.regressor import Regressor
from tiledet.tiles.rivalry import Rivalry
from tiledet.tiles.strip import CHUNK

ASPECT_TOLERANCE = 0.01
FOG_VEIL = 60  # grey levels that black has, over which a faint picture is washed out and not dark
MURKY_CONTRAST = 0.5  # under which noise is blamed on the darkness or fog that amplifies it

People = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


class TileDetector(nn.Module):
    """Frame, strip, HOG cells, learned layer, heads, boxes, selection.

    Args:
        layout: the tensors of `Tiles`, and the `Tiling`'s grid.
        size: the frame's (width, height).
        window: a tile's (width, height) in strip pixels.
        hog: the arguments of `Hog`.
        channels, depth, context, bounded: of the `LearnedLayer`. With 0 channels the heads read HOG itself.
        summary: the width of the `Summary`, or 0 for none.
        background_cue: whether the learned layer also sees how the frame differs from the empty view.
        restoring: whether darkness and fog are taken out before HOG; see `Extractor`.
        least_contrast, most_noise: the pictures that it was trained for; see `faults`.
        rank: see `TileBank`.
        selection, rivalry: the method, "mdl" or "nms", and the other arguments of `Rivalry`.
        candidates: the least and the most tiles that get their full heads; between them, one in twelve.
        clearance: how far over the margin of -1 the shared score of those tiles must be.
        rounds: of `select`.
        agreement: the IoU over which hypotheses' boxes are averaged.
        slope: of the sigmoid that turns a standardised score into one of 0..1.
    """

    def __init__(
        self,
        layout: dict[str, Tensor],
        *,
        size: tuple[int, int],
        window: tuple[int, int],
        hog: dict[str, Any],
        channels: int,
        depth: int,
        context: int,
        bounded: bool = False,
        summary: int = 0,
        background_cue: bool,
        restoring: bool,
        least_contrast: float,
        most_noise: float,
        rank: int,
        selection: str,
        rivalry: dict[str, float],
        candidates: tuple[int, int],
        rounds: int,
        clearance: float = 0.0,
        agreement: float,
        slope: float,
    ) -> None:
        super().__init__()
        bounded, summary = bounded and channels > 0, summary if channels else 0
        self.settings: dict[str, Any] = {
            "size": size,
            "window": window,
            "hog": hog,
            "channels": channels,
            "depth": depth,
            "context": context,
            "bounded": bounded,
            "summary": summary,
            "background_cue": background_cue,
            "restoring": restoring,
            "least_contrast": least_contrast,
            "most_noise": most_noise,
            "rank": rank,
            "selection": selection,
            "rivalry": rivalry,
            "candidates": candidates,
            "clearance": clearance,
            "rounds": rounds,
            "agreement": agreement,
            "slope": slope,
        }
        _check_layout(layout, window)
        self.layout = layout
        self.width, self.height = size
        self.learned, self.background_cue = channels > 0, background_cue
        self.extractor = Extractor(
            layout["grid"],
            size,
            hog=hog,
            toned=self.learned,
            restoring=restoring and self.learned,
            background_cue=background_cue,
        )
        descriptor = self.extractor.hog
        self.least_contrast, self.most_noise = least_contrast, most_noise
        self.layer = (
            LearnedLayer(2 * descriptor.channels + CUES + restoring, channels, depth, context, bounded)
            if channels
            else nn.Identity()
        )

        stride = (descriptor.cell, descriptor.cell * (2 if self.learned else 1))
        self.columns, self.rows = (
            side // step - descriptor.block + 1 for side, step in zip(window, stride, strict=True)
        )
        self.columns_per_chunk = CHUNK // descriptor.cell
        shape = (self.rows, self.columns, channels or descriptor.channels)
        self.summary = Summary(math.prod(shape), summary) if summary else nn.Identity()
        self.bank = TileBank(layout["postures"], layout["families"], shape, rank, summary)
        self.regressor = Regressor(layout, summary or math.prod(shape))
        self.rivalry = Rivalry(selection, **rivalry)
        self.rounds, self.agreement, self.slope = rounds, agreement, slope
        self.least_shared = clearance - 1.0
        # TorchScript reads no globals.
        self.feature_step, self.aspect_tolerance = FEATURE_STEP, ASPECT_TOLERANCE

        count = len(layout["postures"])
        shortlist = min(count, max(candidates[0], min(count // 12, candidates[1]))) if rank else count
        self.ranks = nn.Buffer(torch.arange(shortlist), persistent=False)
        self.corners = nn.Buffer(layout["corners"] // torch.tensor(stride), persistent=False)
        self.depths = nn.Buffer(layout["steps"][..., 1].norm(dim=1), persistent=False)
        self.seats = nn.Buffer(layout["seats"], persistent=False)
        self.limits = nn.Buffer(torch.tensor([*size, *size], dtype=torch.float), persistent=False)
        self.background = nn.Buffer(self.extractor(torch.zeros(size[1], size[0], 3, dtype=torch.uint8)))
        self.threshold = nn.Buffer(torch.zeros(()))
        self.caution = nn.Buffer(torch.zeros(()))  # what the threshold rises by in the worst noise

    def adopt(self, view: Tensor) -> None:
        """Take a (H, W, 3) picture as the empty view."""
        self.extractor.exposure.adopt(view)
        self.background.copy_(self.extractor(view))

    def forward(self, frame: Tensor, min_score: float = 0.5) -> People:
        """The boxes, scores, positions, postures and seats in a (H, W, 3) RGB frame of 0..255, best first.

        A picture with `faults` raises in TorchScript. Elsewhere, since ONNX cannot raise, it holds nobody.
        """
        picture = self.fitted(frame)
        reading = self.extractor.exposure(picture)
        is_faulty = self.faults(reading).any()
        if torch.jit.is_scripting() and bool(is_faulty):
            raise ValueError("the picture is darker, foggier or noisier than this model was trained for")
        cells = self.extractor(picture, reading)
        boxes, scores, positions, postures, seats = self.find(cells, self.background)
        size = torch.tensor([frame.shape[1], frame.shape[0]], device=frame.device)
        hypotheses = boxes, scores * ~is_faulty, positions, postures, seats
        return self.report(hypotheses, size, torch.tensor(min_score, device=frame.device))

    def faults(self, reading: Reading, margin: float = 1.0) -> Tensor:
        """(2,) whether a picture is too faint for this model, and too noisy, with limits `margin` tighter.

        Contrast is a share of the empty view's, and noise is in grey levels at the empty view's contrast.
        """
        contrast = reading.contrast.mean().clamp(max=1) / margin
        return torch.stack([contrast < self.least_contrast, reading.noise > self.most_noise * contrast])

    def unreadable(self, reading: Reading, margin: float = 1.0) -> str | None:
        """Why a frame lies outside the pictures that the model was trained for, if it does."""
        is_faint, is_noisy = self.faults(reading, margin).tolist()
        if not is_faint and not is_noisy:
            return None
        murk = "foggy" if reading.veil.mean() > FOG_VEIL else "dark"
        cause = murk if is_faint or reading.contrast.mean() < MURKY_CONTRAST else "noisy"
        return f"the picture is too {cause} for this model"

    def report(self, hypotheses: People, size: Tensor, min_score: Tensor) -> People:
        """Those of `find`'s hypotheses that reach `min_score`, in a frame of `size`: width, height."""
        boxes, scores, positions, postures, seats = hypotheses
        kept = surviving(scores * (scores >= min_score), 0.0)
        scale = size.repeat(2) / self.limits
        return boxes[kept] * scale, scores[kept], positions[kept], postures[kept], seats[kept]

    def fitted(self, frame: Tensor) -> Tensor:
        """The frame at the size that the model was trained for."""
        if frame.dim() != 3 or frame.shape[2] != 3:
            raise ValueError("a frame is (height, width, 3) RGB")
        height, width = frame.shape[0], frame.shape[1]
        if width == self.width and height == self.height:
            return frame
        if abs(width * self.height / (height * self.width) - 1) > self.aspect_tolerance:
            raise ValueError(
                f"a {width}x{height} frame lacks the aspect of this camera's {self.width}x{self.height}"
            )
        planes = frame[None].permute(0, 3, 1, 2)
        planes = F.interpolate(planes, [self.height, self.width], mode="bilinear", antialias=True)
        return planes[0].permute(1, 2, 0)

    def find(self, cells: Tensor, background: Tensor) -> People:
        """The hypotheses, of which those that did not survive score 0."""
        features = self.layer(self.extractor.inputs(cells, background).permute(1, 2, 0).contiguous()[None])
        return self.decode(
            features, self.bank.row_scores(features), self.corners, self.extractor.worst_noise(cells)
        )

    def decode(
        self,
        features: Tensor,
        row_scores: Tensor,
        corners: Tensor,
        noise: Tensor,
        enabled: Tensor | None = None,
    ) -> People:
        """`find`, from one frame's (1, rows, columns, channels) features and their `row_scores`.

        When those are for only part of the strip, `corners` (T, 2) says where the tiles' windows are in that
        part, and `enabled` (T,) which tiles are to be scored.
        """
        tiles, shared, valid = self._shortlist(row_scores, corners, enabled)
        windows = cut_windows(features, torch.zeros_like(tiles), corners[tiles], self.rows, self.columns)
        windows = self.summary(windows if windows.is_floating_point() else windows * self.feature_step)
        standardised = self.bank.standardised(self.bank(windows, tiles, shared), tiles)
        boxes, positions = self.regressor(windows, tiles)
        boxes = self.clipped(boxes)
        valid = valid & (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
        scores = torch.sigmoid(self.slope * (standardised - self.threshold - self.caution * noise)) * valid
        postures, seats = self.bank.postures[tiles], self.seats[tiles]
        # Compiled code stores a clone. Each quantity then lies in one row, for the work on all pairs.
        rows = torch.cat([boxes.T, positions.T, self.depths[tiles][None], seats[None], scores[None]]).clone()
        boxes, scores = rows[:4].T, rows[8]
        shares = self.rivalry(boxes, rows[4:6].T, rows[6], rows[7])
        chosen = select(scores, suppression_costs(scores, shares), self.rounds)
        if not self.rivalry.by_boxes:
            # Tiles that all but agree on a box each have an error of their own, which averages out.
            votes = (box_ious(boxes) > self.agreement) * (scores.square() + 1e-12)
            boxes = votes @ boxes / votes.sum(1, keepdim=True).clamp(min=1e-12)
        return boxes, chosen, positions, postures, seats

    def clipped(self, boxes: Tensor) -> Tensor:
        """(N, 4) boxes as they are reported."""
        return torch.minimum(boxes.clamp(min=0), self.limits)

    def _shortlist(
        self, row_scores: Tensor, corners: Tensor, enabled: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The tiles that are worth their full heads, their shared scores, and which are not padding."""
        if self.bank.rank == 0:
            tiles = torch.arange(corners.shape[0], device=corners.device)
            return tiles, self.bank.bias, tiles >= 0 if enabled is None else enabled
        scores = self.bank.shared_scores(row_scores, corners)[0]
        if enabled is not None:
            scores = torch.where(enabled, scores, -1e4)
        best, tiles = scores.topk(self.ranks.shape[0])
        # Under `least_shared` the full heads were never trained. Two always stay, so that no tensor is empty.
        kept = ((best > self.least_shared) | (self.ranks < 2)).nonzero()[:, 0]
        if not torch.jit.is_scripting():
            torch._check(kept.shape[0] >= 2)
        return tiles[kept], best[kept], best[kept] > self.least_shared


def surviving(scores: Tensor, min_score: float) -> Tensor:
    """The indices of the hypotheses to report, best first."""
    kept = ((scores >= min_score) & (scores > 0)).nonzero()[:, 0]
    return kept[scores[kept].argsort(descending=True)]


def _check_layout(layout: dict[str, Tensor], window: tuple[int, int]) -> None:
    """Compiled code trusts its indices, and these may come from a file."""
    indices = torch.column_stack([layout["corners"], layout["postures"], layout["families"]])
    height, width, _ = layout["grid"].shape
    highest = torch.tensor([width - window[0], height - window[1], len(POSTURES) - 1, len(indices)])
    lengths = {len(values) for name, values in layout.items() if name != "grid"}
    if len(lengths) > 1 or (indices < 0).any() or (indices > highest).any():
        raise ValueError("the tiles do not fit their strip")
