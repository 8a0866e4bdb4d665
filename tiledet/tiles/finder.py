"""People in a picture whose camera is not known: the pretrained network, slid over a pyramid."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.detections import POSTURES, UNKNOWN, Detections
from tiledet.selection import box_ious, select, suppression_costs
from tiledet.tiles.detector import TileDetector, surviving
from tiledet.tiles.pretrained import read_pretrained

WINDOW, STRIDE = (32, 64), (4, 8)  # pixels, across and down
MARGIN = (20, 40)  # pixels around the picture, for the windows of people whom its edge cuts
# For each posture, the box of someone seen from level, about the window's centre.
BOXES = torch.tensor([[-10.0, -24, 10, 24], [-12, -12, 12, 24]])
PERSON_PX = 48
LEVEL_RATIO = 1.35  # between the sizes of people in one level of the pyramid and in the next
ANGLE_STEPS = (60.0, 40.0)  # degrees of elevation and of lean that count as one step of the regressor
CANDIDATES = (96, 320)  # Selection's cost is their square, and a level holds only people of one size.
BRIGHT = 160  # the grey level to which a dim view's highlights are raised


class Found(NamedTuple):
    """N people, whose boxes are not clipped, and rough angles (N,) in degrees.

    Attributes:
        elevations: how steeply each is seen from above.
        leans: how far each one's up direction is turned clockwise from the picture's. Up to about 35
            degrees are covered, and any from straight above.
    """

    people: Detections
    elevations: Tensor
    leans: Tensor


class Scanner(TileDetector):
    """One level of the pyramid: a tile of each posture at every cell of a plain picture of `size`.

    It finds people of about `PERSON_PX`. In place of a floor position it gives their elevation, and their
    lean times the elevation's cosine, which goes to 0 from straight above, where a lean means nothing.
    """

    def __init__(self, size: tuple[int, int], **settings: Any) -> None:
        super().__init__(_layout(size), size=size, window=WINDOW, **settings)
        self.rivalry = _Overlap()  # type: ignore[assignment]

    def clipped(self, boxes: Tensor) -> Tensor:
        """A whole box tells the size of someone whom the frame cuts."""
        return boxes


class Finder:
    """`finder(image)` for RGB uint8 pictures of a fixed camera whose empty view is `background`.

    Args:
        smallest: the least height of a person, as a share of the picture's shorter side.
    """

    def __init__(self, background: np.ndarray, *, smallest: float = 0.075, min_score: float = 0.2) -> None:
        settings, state = read_pretrained()
        settings["candidates"] = CANDIDATES
        self._size, self._min_score = np.array(background.shape[1::-1]), min_score
        self._gain = float(np.clip(BRIGHT / max(np.percentile(background, 99), 1), 1, 8))
        self._scanners = []
        shorter, height = self._size.min(), max(smallest * self._size.min(), PERSON_PX / 2) * LEVEL_RATIO**0.5
        while height < 1.6 * shorter:
            across, down = np.rint(self._size * PERSON_PX / height).astype(int).tolist()
            scanner = Scanner((across, down), **settings).eval().requires_grad_(False)
            scanner.load_state_dict(state, strict=False)
            self._scanners.append(scanner)
            height *= LEVEL_RATIO
        for scanner, level in zip(self._scanners, self._pyramid(background), strict=True):
            scanner.adopt(level)

    def __call__(self, image: np.ndarray) -> Found:
        levels = []
        for scanner, level in zip(self._scanners, self._pyramid(image), strict=True):
            boxes, scores, angles, postures, _ = scanner.find(scanner.extractor(level), scanner.background)
            boxes = boxes * torch.from_numpy(self._size).repeat(2) / scanner.limits
            levels.append([column[scores >= self._min_score] for column in (boxes, scores, angles, postures)])
        boxes, scores, angles, postures = map(torch.cat, zip(*levels, strict=True))
        scores = select(scores, suppression_costs(scores, _Overlap()(boxes)), self._scanners[0].rounds)
        kept = surviving(scores, self._min_score)
        elevations = angles[kept, 0].clamp(-10, 90)
        leans = angles[kept, 1] / elevations.deg2rad().cos().clamp(min=0.3)
        return Found(Detections.of(boxes[kept], scores[kept], None, postures[kept]), elevations, leans)

    def _pyramid(self, image: np.ndarray) -> list[Tensor]:
        levels, image = [], cv2.convertScaleAbs(image, alpha=self._gain)
        for scanner in self._scanners:
            image = cv2.resize(image, (scanner.width, scanner.height), interpolation=cv2.INTER_AREA)
            levels.append(torch.from_numpy(image))
        return levels


class _Overlap(nn.Module):
    """As `Rivalry`, by boxes alone: one that lies mostly inside a rival is part of the same person."""

    by_boxes = False
    apart, same = 0.45, 0.8  # shares of the smaller box

    def forward(self, boxes: Tensor, *_: Tensor) -> Tensor:
        areas, ious = (boxes[:, 2:] - boxes[:, :2]).prod(1), box_ious(boxes)
        common = ious / (1 + ious) * (areas[:, None] + areas)
        inside = common / torch.minimum(areas[:, None], areas)
        return ((inside - self.apart) / (self.same - self.apart)).clamp(0, 1)


def _layout(size: tuple[int, int]) -> dict[str, Tensor]:
    (width, height), (left, top) = size, MARGIN
    pixels = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), dim=-1)
    padding = (0, 0, left, left + -width % STRIDE[0], top, top + -height % STRIDE[1])
    grid = F.pad(pixels.float(), padding, value=torch.nan)
    spans = (torch.arange(0, grid.shape[1 - axis] - WINDOW[axis] + 1, STRIDE[axis]) for axis in (0, 1))
    postures, across, down = torch.cartesian_prod(torch.arange(len(POSTURES)), *spans).unbind(1)
    corners, count = torch.stack([across, down], dim=1), len(postures)
    centres = corners + torch.tensor(WINDOW) / 2 - torch.tensor(MARGIN)
    return {
        "positions": torch.zeros(count, 2),
        "postures": postures,
        "seats": torch.full((count,), UNKNOWN),
        "steps": torch.tensor(ANGLE_STEPS).diag().expand(count, 2, 2),
        "families": postures,
        "boxes": centres.repeat(1, 2) + BOXES[postures],
        "axes": torch.eye(2).expand(count, 2, 2),
        "corners": corners,
        "grid": grid,
    }
