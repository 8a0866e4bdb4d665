"""Which floor a camera watches, and which of it the camera can judge now."""

from functools import cached_property
from typing import Any

import numpy as np

from tiledet.live.shift import View
from tiledet.tiles.search import TileSearch

LEAST_REACH = 0.5  # m around a tile that it stands for, however close its neighbours are
MAX_PLACES = 400
HIDDEN_SHARE = 0.3  # of a tile's box behind a blocked part, from which a person there may be missed


class Coverage:
    """The floor under the tiles of a `search`. Without one, all is covered and nothing is ever hidden.

    Attributes:
        places: (M, 2) metres, a sample of the floor that is covered.
        hidden: (T,) the tiles that are blocked, or outside the frames; None if there are none.
        obstruction: what blocks the view, in words, or None.
    """

    def __init__(self, search: TileSearch | None = None) -> None:
        self._search = search
        self.places = (
            search.positions[:: 1 + len(search.positions) // MAX_PLACES] if search else np.zeros((0, 2))
        )
        self.hidden: np.ndarray | None = None
        self.obstruction: str | None = None
        self._view: View | None = None

    def covers(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether floor `points` (N, 2) are watched while all is well."""
        return self._in_tiles(points, None)

    def judges(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether they are watched now."""
        return self._in_tiles(points, self.hidden)

    def update(self, view: View, blocked: np.ndarray | None) -> None:
        """Take in where the frames lie, and a mask of any size of what is `blocked` in the model's view."""
        assert self._search
        if view is self._view and blocked is None and self.obstruction is None:
            return
        boxes, self._view = self._search.boxes, view
        hidden = np.zeros(len(boxes), bool)
        if not view.is_whole:
            hidden |= (
                _share_inside(view.in_frame(boxes), view.frame_size) < _share_inside(boxes, view.size) / 2
            )
        self.obstruction = None
        if blocked is not None:
            hidden |= _share_in_mask(boxes, view.size, blocked) >= HIDDEN_SHARE
            self.obstruction = f"{blocked.mean():.0%} of the view is covered or smeared"
        self.hidden = hidden if hidden.any() else None

    def _in_tiles(self, points: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
        if self._search is None:
            return np.ones(len(points), bool)
        distances, tiles = self._tree.query(points)
        is_covered = distances <= self._search.pitches[tiles].clip(LEAST_REACH)
        return is_covered if hidden is None else is_covered & ~hidden[tiles]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # slow to import

        assert self._search
        return KDTree(self._search.positions)


def _share_inside(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    clipped = boxes.clip(0, np.tile(size, 2))
    return (clipped[:, 2:] - clipped[:, :2]).prod(1) / (boxes[:, 2:] - boxes[:, :2]).prod(1)


def _share_in_mask(boxes: np.ndarray, size: tuple[int, int], mask: np.ndarray) -> np.ndarray:
    """Judged by 3 x 3 points in the part of each box that is in the picture."""
    left, top, right, bottom = (boxes / np.tile(size, 2)).clip(0, 1 - 1e-6).T[..., None]
    along = np.array([1, 3, 5]) / 6
    columns = ((left + (right - left) * along) * mask.shape[1]).astype(int)
    rows = ((top + (bottom - top) * along) * mask.shape[0]).astype(int)
    return mask[rows[:, :, None], columns[:, None]].mean((1, 2))
