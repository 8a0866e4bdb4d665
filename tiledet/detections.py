"""The one result type."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    import pandas
    import supervision

POSTURES = ("standing", "sitting")
STANDING, SITTING = 0, 1
UNKNOWN = -1
DEFAULT_MIN_SCORE = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Detections:
    """The N people of one frame. Indexes like a tensor: `people[people.scores > 0.9]`.

    Attributes:
        boxes: (N, 4) xyxy pixels around the whole body, hidden parts too, clipped to the image.
        scores: (N,) in 0..1.
        positions: (N, 2) metres, the floor point under the torso; NaN where unknown.
        postures: (N,) indices into `POSTURES`, or `UNKNOWN`.
        seats: (N,) indices into `seat_ids`, or `UNKNOWN`.
        tracks: (N,) track ids, or `UNKNOWN`.
        seat_ids: the names of the scene's seats.
    """

    boxes: Tensor
    scores: Tensor
    positions: Tensor
    postures: Tensor
    seats: Tensor
    tracks: Tensor
    seat_ids: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        boxes: Tensor,
        scores: Tensor,
        positions: Tensor | None = None,
        postures: Tensor | None = None,
        seats: Tensor | None = None,
        tracks: Tensor | None = None,
        *,
        seat_ids: tuple[str, ...] = (),
    ) -> Detections:
        """Build from a detector's output tuple. What is left out is unknown."""
        postures, seats, tracks = (
            torch.full_like(scores, UNKNOWN, dtype=torch.long) if given is None else given
            for given in (postures, seats, tracks)
        )
        return cls(
            boxes=boxes,
            scores=scores,
            positions=boxes.new_full((len(boxes), 2), torch.nan) if positions is None else positions,
            postures=postures,
            seats=seats,
            tracks=tracks,
            seat_ids=seat_ids,
        )

    @classmethod
    def nobody(cls, seat_ids: tuple[str, ...] = ()) -> Detections:
        return cls.of(torch.zeros(0, 4), torch.zeros(0), seat_ids=seat_ids)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: int | slice | list[int] | Tensor) -> Detections:
        rows = [index] if isinstance(index, int) else index
        columns = {name: value[rows] for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **columns, seat_ids=self.seat_ids)

    def at_least(self, score: float) -> Detections:
        """Those who reach a score. For so few rows this is several times as fast as indexing."""
        kept = self.scores.numpy(force=True) >= score
        if kept.all():
            return self
        columns = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        columns = {name: torch.from_numpy(value.numpy(force=True)[kept]) for name, value in columns.items()}
        return Detections(**columns, seat_ids=self.seat_ids)

    def boxes_from(self, score: float) -> np.ndarray:
        """(M, 4) the boxes of those who reach a score."""
        return self.boxes.numpy(force=True)[self.scores.numpy(force=True) >= score]

    def resized(self, size: tuple[int, int], to: tuple[int, int]) -> Detections:
        """With boxes that were in a picture of `size`, width and height, in the same picture at another."""
        if size == to:
            return self
        return replace(self, boxes=self.boxes * (torch.tensor(to) / torch.tensor(size)).repeat(2))

    @property
    def posture_names(self) -> list[str | None]:
        return [None if index == UNKNOWN else POSTURES[index] for index in self.postures.tolist()]

    @property
    def seat_names(self) -> list[str | None]:
        return [None if index == UNKNOWN else self.seat_ids[index] for index in self.seats.tolist()]

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each person, in which the unknown is missing. Needs pandas."""
        import pandas

        numbers = torch.column_stack([self.boxes, self.scores, self.positions]).numpy(force=True)
        table = pandas.DataFrame(numbers, columns=["x1", "y1", "x2", "y2", "score", "x", "y"])
        tracks = pandas.Series(self.tracks.numpy(force=True), dtype="Int64")
        return table.assign(
            posture=pandas.Categorical(self.posture_names, POSTURES),
            seat=pandas.Categorical(self.seat_names, self.seat_ids),
            track=tracks.mask(tracks == UNKNOWN),
        )

    def to_supervision(self) -> supervision.Detections:
        """People as class 0, with `position`, `posture` and `seat` in `data`. Needs supervision."""
        import supervision

        boxes, scores, positions, tracks = (
            column.numpy(force=True).copy()
            for column in (self.boxes, self.scores, self.positions, self.tracks)
        )
        return supervision.Detections(
            xyxy=boxes,
            confidence=scores,
            class_id=np.zeros(len(self), int),
            tracker_id=None if (tracks == UNKNOWN).any() else tracks,
            data={
                "class_name": np.full(len(self), "person"),
                "position": positions,
                "posture": np.array(self.posture_names, object),
                "seat": np.array(self.seat_names, object),
            },
        )
