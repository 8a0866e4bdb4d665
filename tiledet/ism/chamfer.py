"""The silhouette that best fits both a hypothesis's edges and its segmentation (Leibe 4.1, 4.2)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tiledet.ism.edges import Gradients, canny, orientations, truncated_distance
from tiledet.ism.images import halved, windows
from tiledet.ism.segmentation import CANVAS, PERSON_ROWS

ZOOM = 2  # Edges are found on crops with this many pixels to the canvas's one.
SCALES = (0.8, 1.2, 7)
OUTLINE_POINTS = 64


def crops(grey: Tensor, places: Tensor, rows: int, columns: int, person_rows: int) -> Tensor:
    """(N, rows, columns) views of an (H, W) image around (N, 3) places, each person `person_rows` tall."""
    # Four samples to a pixel, against aliasing.
    steps = places[:, 2].exp() / (2 * person_rows)
    return halved(windows(grey, places[:, :2], steps, 2 * rows, 2 * columns))


class ChamferMatcher(nn.Module):
    """Tries T templates, each a silhouette at one scale, at every other shift within `reach` canvas pixels.

    Edges count only if they run as the outline does, to within one of `planes` directions.

    Attributes:
        silhouettes: (T, rows, columns) uint8 on the canvas.
        outlines: (T, OUTLINE_POINTS) indices into a crop's flattened (planes, rows, columns) distances.
    """

    silhouettes: Tensor
    outlines: Tensor

    def __init__(self, alpha: float, beta: float, planes: int, edge_contrast: float) -> None:
        super().__init__()
        self.alpha, self.beta, self.planes, self.edge_contrast = alpha, beta, planes, edge_contrast
        self.zoom, self.person_rows, self.reach, self.limit = ZOOM, ZOOM * PERSON_ROWS, 2, 4
        self.gradients = Gradients(sigma=0.6)
        self.register_buffer("silhouettes", torch.zeros(0, *CANVAS, dtype=torch.uint8))
        self.register_buffer("outlines", torch.zeros(0, OUTLINE_POINTS, dtype=torch.int32))

    def learn(self, masks: list[Tensor], places: Tensor) -> None:
        """Make the templates from (h, w) masks in 0..1, whose people are at (M, 3) places."""
        rows, columns = (ZOOM * side for side in CANVAS)
        resized = torch.zeros(SCALES[2], 3)
        resized[:, 2] = -torch.linspace(*SCALES).log()
        shapes = torch.cat(
            [
                crops(
                    F.pad(mask, [1] * 4),
                    place + torch.tensor([1, 1, 0]) + resized,
                    rows,
                    columns,
                    self.person_rows,
                )
                for mask, place in zip(masks, places, strict=True)
            ]
        )
        across, down = Gradients(sigma=1.0)(shapes)
        plane = orientations(across, down, self.planes).round().long() % self.planes
        edges, margin = canny(across, down, 0.05, 0.1), ZOOM * self.reach
        outlines = []
        for edge, planes in zip(edges, plane, strict=True):
            points = edge.nonzero()
            y, x = points[torch.linspace(0, len(points) - 1, OUTLINE_POINTS).round().long()].T
            # Clamped so that no shift takes a point off the crop.
            pixel = y.clamp(margin, rows - 1 - margin) * columns + x.clamp(margin, columns - 1 - margin)
            outlines.append(planes[y, x] * rows * columns + pixel)
        self.outlines = torch.stack(outlines).int()
        self.silhouettes = (F.avg_pool2d(shapes, ZOOM) * 255).round().byte()

    def distances(self, grey: Tensor, places: Tensor) -> Tensor:
        """(N, planes, rows, columns) truncated distances to edges, in thousandths of a height."""
        rows, columns = self.zoom * self.silhouettes.shape[1], self.zoom * self.silhouettes.shape[2]
        across, down = self.gradients(crops(grey.sqrt(), places, rows, columns, self.person_rows))
        edges = canny(across, down, self.edge_contrast / 2, self.edge_contrast)
        below = orientations(across, down, self.planes).long() % self.planes
        planes = edges.new_zeros([len(places), self.planes, rows, columns])
        for plane in (below, (below + 1) % self.planes):
            planes.scatter_(1, plane[:, None], edges[:, None])
        return truncated_distance(planes, self.limit) * (1000 / self.person_rows)

    def forward(self, grey: Tensor, places: Tensor, figure: Tensor) -> tuple[Tensor, Tensor]:
        """Fit (N, 3) hypotheses, whose (N, rows, columns) segmentations are `figure`, in (H, W) grey.

        Returns:
            (N, rows, columns) silhouettes in 0..1, and their (N,) Chamfer distances (equation 6).
        """
        distances = self.distances(grey, places)
        table = distances.flatten(1).T.contiguous()
        shapes = self._root_density(self.silhouettes.float())
        rows, columns = figure.shape[1], figure.shape[2]
        padded, side = F.pad(figure, [self.reach] * 4), 2 * self.reach + 1
        chamfers, overlaps = [], []
        for shift in range(0, side * side, 2):
            y, x = shift // side, shift % side
            step = self.zoom * ((y - self.reach) * distances.shape[3] + x - self.reach)
            chamfers.append(F.embedding_bag(self.outlines + step, table, mode="sum") / self.outlines.shape[1])
            overlaps.append(shapes @ self._root_density(padded[:, y : y + rows, x : x + columns]).T)
        chamfer, overlap = torch.cat(chamfers), torch.cat(overlaps)
        best = (self.alpha * (1 - chamfer / self.beta) + (1 - self.alpha) * overlap).max(0)[1]

        index, shifts = torch.arange(len(places), device=places.device), 2 * (best // len(shapes))
        chosen = F.pad(self.silhouettes[best % len(shapes)] / 255, [self.reach] * 4)
        moved = chosen.unfold(1, rows, 1).unfold(2, columns, 1)[
            index, side - 1 - shifts // side, side - 1 - shifts % side
        ]
        return moved, chamfer[best, index]

    def _root_density(self, canvases: Tensor) -> Tensor:
        """Roots of the canvases as distributions. Segmentations are smooth, so half the resolution does."""
        return F.normalize(halved(canvases).flatten(1), p=1.0, dim=1).sqrt()
