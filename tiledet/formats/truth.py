"""Labels to score against: MOT, PETS XML, COCO, and a CSV of floor positions. See docs/formats.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from defusedxml import ElementTree
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, model_validator

from tiledet.detections import POSTURES, UNKNOWN
from tiledet.errors import InputError
from tiledet.formats import mot, records
from tiledet.formats.coco import CocoTruth
from tiledet.formats.records import Extent, Flag, FrameNumber, Number, Posture, TextCell, Whole


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth:
    """The N people who really are in one frame.

    Attributes:
        boxes: (N, 4) xyxy pixels; NaN where not labelled.
        positions: (N, 2) metres on the floor; NaN where not labelled.
        postures: (N,) indices into `POSTURES`, or `UNKNOWN`.
        seats: N seat ids, or None.
        tracks: (N,) who is who across frames, or `UNKNOWN`.
        ignore: (N,) true for those who need not be found, and whose detections count for nothing.
        crowd: (N,) true for ignored boxes that hold many people.
        size: the frame's (width, height), if the labels state it.
    """

    boxes: np.ndarray
    positions: np.ndarray
    postures: np.ndarray
    seats: tuple[str | None, ...]
    tracks: np.ndarray
    ignore: np.ndarray
    crowd: np.ndarray
    size: tuple[int, int] | None = None

    @classmethod
    def of(
        cls,
        boxes: ArrayLike | None = None,
        *,
        positions: ArrayLike | None = None,
        postures: ArrayLike | None = None,
        seats: Sequence[str | None] | None = None,
        tracks: ArrayLike | None = None,
        ignore: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        size: tuple[int, int] | None = None,
    ) -> Truth:
        """Build from lists, arrays or CPU tensors. What is left out is unknown; `Truth.of()` is nobody."""
        count = next((len(np.asarray(given)) for given in (boxes, positions) if given is not None), 0)

        def column(values: ArrayLike | None, missing: Any, *width: int) -> np.ndarray:
            if values is None:
                return np.full((count, *width), missing)
            return np.asarray(values).astype(type(missing)).reshape(count, *width)

        return cls(
            boxes=column(boxes, np.nan, 4),
            positions=column(positions, np.nan, 2),
            postures=column(postures, UNKNOWN),
            seats=(None,) * count if seats is None else tuple(seats),
            tracks=column(tracks, UNKNOWN),
            ignore=column(ignore, False) | column(crowd, False),
            crowd=column(crowd, False),
            size=size,
        )

    def __len__(self) -> int:
        return len(self.ignore)


def read_truth(path: Path | str) -> dict[int, Truth]:
    """The people in each frame that has any, by the frame's place in the source, from 1."""
    path = Path(path)
    readers = {".txt": _read_mot, ".xml": _read_pets, ".json": _read_coco, ".csv": _read_floor}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path}: truth must be .txt (MOT), .xml (PETS), .json (COCO) or .csv (floor)")
    frames = defaultdict(list)
    with records.blaming(path):
        for label in readers[path.suffix.lower()](path):
            frames[label.frame].append(label)
    return {
        number: Truth.of(
            [label.box or [np.nan] * 4 for label in labels],
            positions=[label.position or [np.nan] * 2 for label in labels],
            postures=[POSTURES.index(label.posture) if label.posture else UNKNOWN for label in labels],
            seats=[label.seat for label in labels],
            tracks=[label.track for label in labels],
            ignore=[label.ignore for label in labels],
            crowd=[label.crowd for label in labels],
            size=labels[0].size,
        )
        for number, labels in sorted(frames.items())
    }


class _Label(NamedTuple):
    frame: int
    box: tuple[float, float, float, float] | None = None
    position: tuple[float, float] | None = None
    posture: str | None = None
    seat: str | None = None
    track: int = UNKNOWN
    ignore: bool = False
    crowd: bool = False
    size: tuple[int, int] | None = None


def _read_mot(path: Path) -> Iterator[_Label]:
    size = mot.sequence_size(path)
    for row in records.read_numbers(path, mot.MotRow):
        if row.kind not in mot.THINGS:
            ignore = row.confidence == 0 or row.kind in mot.LOOKALIKES
            yield _Label(row.frame, row.box, row.position, track=row.id, ignore=ignore, size=size)


class _PetsBox(BaseModel):
    number: Annotated[Whole, Field(ge=0)]
    id: Whole = UNKNOWN
    xc: Number
    yc: Number
    w: Extent
    h: Extent


def _read_pets(path: Path) -> Iterator[_Label]:
    try:
        frames = ElementTree.parse(path).findall(".//frame")
    except (SyntaxError, ValueError, LookupError) as error:  # bad XML, entities, an unknown encoding
        raise InputError(f"{path}: is not readable XML: {error!s:.100}") from error
    if not frames:
        raise InputError(f"{path}: has no <frame> elements, so it is not PETS truth")
    for frame in frames:
        for person in frame.iter("object"):
            attributes = {key: value for box in person.findall("box") for key, value in box.items()}
            with records.blaming(f"{path}, frame {frame.get('number')!s:.20}"):
                box = _PetsBox.model_validate(attributes | person.attrib | frame.attrib)
            corners = (box.xc - box.w / 2, box.yc - box.h / 2, box.xc + box.w / 2, box.yc + box.h / 2)
            yield _Label(box.number + 1, corners, track=box.id)


def _read_coco(path: Path) -> Iterator[_Label]:
    truth = CocoTruth(path)
    for frame, label in truth.people(truth.annotations, path):
        size = truth.images[frame - 1].size
        yield _Label(frame, label.box, ignore=label.ignore, crowd=label.iscrowd, size=size)


class _FloorRow(BaseModel):
    frame: FrameNumber
    x: Number
    y: Number
    posture: Posture | None = None
    seat: TextCell | None = None
    ignore: Flag = False

    @model_validator(mode="before")
    @classmethod
    def _refuse_boxes(cls, cells: dict[str, str]) -> dict[str, str]:
        if cells.keys() & {"w", "width", "bb_width"}:
            raise ValueError("holds boxes, not floor positions; a MOT file's name must end in .txt")
        return cells


def _read_floor(path: Path) -> Iterator[_Label]:
    for row in records.read_table(path, _FloorRow):
        yield _Label(row.frame, None, (row.x, row.y), row.posture, row.seat, ignore=row.ignore)
