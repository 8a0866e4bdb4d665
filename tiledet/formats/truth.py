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
from tiledet.formats import records
from tiledet.formats.frames import natural_key
from tiledet.formats.mot import MotRow
from tiledet.formats.records import Extent, Flag, FrameNumber, Number, Posture, TextCell, Whole
from tiledet.formats.text import read_text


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
    """

    boxes: np.ndarray
    positions: np.ndarray
    postures: np.ndarray
    seats: tuple[str | None, ...]
    tracks: np.ndarray
    ignore: np.ndarray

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
            ignore=column(ignore, False),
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


def _read_mot(path: Path) -> Iterator[_Label]:
    for row in records.read_numbers(path, MotRow):
        yield _Label(row.frame, row.box, row.position, track=row.id, ignore=row.confidence == 0)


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


class _CocoImage(BaseModel):
    id: int | str
    file_name: str = ""


class _CocoCategory(BaseModel):
    id: int
    name: str


class _CocoAnnotation(BaseModel):
    image_id: int | str
    category_id: int
    bbox: tuple[Number, Number, Extent, Extent]
    iscrowd: bool = False
    ignore: bool = False


class _CocoFile(BaseModel):
    images: list[_CocoImage]
    annotations: list[_CocoAnnotation]
    categories: list[_CocoCategory]


def _read_coco(path: Path) -> Iterator[_Label]:
    coco = _CocoFile.model_validate_json(read_text(path))
    people = {kind.id for kind in coco.categories if kind.name.lower() in ("person", "people", "pedestrian")}
    if not people:
        raise InputError(f"{path}: has no category named person")
    # Ids are arbitrary, so an image's frame is the place that it has in its folder.
    images = sorted(coco.images, key=lambda image: natural_key(Path(image.file_name).stem or str(image.id)))
    numbers = {image.id: number for number, image in enumerate(images, 1)}
    if len(numbers) < len(images):
        raise InputError(f"{path}: two images have the same id")
    for label in coco.annotations:
        if label.image_id not in numbers:
            raise InputError(f"{path}: an annotation is on image {label.image_id!r:.40}, which is not listed")
        if label.category_id in people:
            x, y, width, height = label.bbox
            box = (x, y, x + width, y + height)
            yield _Label(numbers[label.image_id], box, ignore=label.iscrowd or label.ignore)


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
