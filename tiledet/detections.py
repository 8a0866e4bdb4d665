"""The one result type."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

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

    @property
    def posture_names(self) -> list[str | None]:
        return [None if index == UNKNOWN else POSTURES[index] for index in self.postures.tolist()]

    @property
    def seat_names(self) -> list[str | None]:
        return [None if index == UNKNOWN else self.seat_ids[index] for index in self.seats.tolist()]
