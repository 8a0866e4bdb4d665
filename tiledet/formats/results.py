"""Detections on disk: JSON lines, MOT, COCO results and CSV. See docs/formats.md."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import torch
from pydantic import AfterValidator, BaseModel, Field, RootModel

from tiledet.detections import POSTURES, UNKNOWN, Detections
from tiledet.errors import InputError
from tiledet.formats import coco, records
from tiledet.formats.atomic import atomic_path
from tiledet.formats.mot import MotRow
from tiledet.formats.records import FrameNumber, Number, Posture, TextCell, Whole
from tiledet.formats.source import Frame
from tiledet.formats.text import read_text


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The people in one frame. Its time in seconds and its (width, height) are None if a file lacks them."""

    number: int
    time: float | None
    size: tuple[int, int] | None
    people: Detections

    @classmethod
    def of(cls, frame: Frame, people: Detections) -> "FrameResult":
        """For `people` in the frame's image, with boxes in the pixels that its source has."""
        size = frame.source_size or frame.size
        return cls(frame.number, frame.time, size, people.resized(frame.size, size))


Write = Callable[[FrameResult], object]


@contextmanager
def results_writer(path: Path | str, coco_ids: coco.CocoIds | None = None) -> Iterator[Write]:
    """Yield a function that appends a frame, in the suffix's format. The file appears when the block ends.

    With `coco_ids`, COCO results carry a truth file's ids, as pycocotools needs.
    """
    path = Path(path)
    writer, _ = _format(path)
    if coco_ids:
        if writer is not _write_coco:
            raise InputError(f"{path}: only COCO results, whose name ends in .json, can carry COCO's ids")
        writer = partial(_write_coco, ids=coco_ids)
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
        writer(file) as write,
    ):
        yield write


def read_results(path: Path | str, truth: Path | str | None = None) -> list[FrameResult]:
    """A file's frames in order. Only .jsonl lists the frames in which nobody was found.

    If the results and their `truth` are both COCO's, the truth says what the results' ids mean.
    """
    path = Path(path)
    _, reader = _format(path)
    if truth and reader is _read_coco and Path(truth).suffix.lower() == ".json":
        reader = partial(_read_coco, truth=coco.CocoTruth(truth))
    frames: dict[int, _Line] = {}
    with records.blaming(path):
        for line in reader(path):
            if frames.setdefault(line.frame, line) is not line:
                raise InputError(f"{path}: has frame {line.frame} twice")
    return [
        FrameResult(number, line.time, line.size, _detections(line.people))
        for number, line in sorted(frames.items())
    ]


def as_json(result: FrameResult) -> dict[str, Any]:
    """A frame as one line of a .jsonl file holds it."""
    people = result.people
    columns = {
        "box": [[round(edge, 2) for edge in box] for box in people.boxes.tolist()],
        # Enough digits to keep the order of confident scores, which AP depends on.
        "score": [round(score, 7) for score in people.scores.tolist()],
        "posture": people.posture_names,
        "position": [
            None if math.isnan(x + y) else [round(x, 3), round(y, 3)] for x, y in people.positions.tolist()
        ],
        "seat": people.seat_names,
        "track": [None if track == UNKNOWN else track for track in people.tracks.tolist()],
    }
    return {
        "frame": result.number,
        "time": result.time and round(result.time, 4),
        "size": result.size,
        "people": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def _ordered(box: tuple[float, ...]) -> tuple[float, ...]:
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError("a box is x1, y1, x2, y2, and cannot end before it starts")
    return box


_Side = Annotated[int, Field(gt=0, lt=2**31)]


class _Findings(BaseModel):
    score: Number
    posture: Posture | None = None
    position: tuple[Number, Number] | None = None
    seat: str | None = None
    track: Whole | None = None


class _Person(_Findings):
    box: Annotated[tuple[Number, Number, Number, Number], AfterValidator(_ordered)]


class _Line(BaseModel):
    frame: FrameNumber
    time: Number | None = None
    size: tuple[_Side, _Side] | None = None
    people: list[_Person]


def _detections(people: list[_Person]) -> Detections:
    seat_ids = tuple(dict.fromkeys(person.seat for person in people if person.seat is not None))
    seat_index = {seat: index for index, seat in enumerate(seat_ids)}
    return Detections.of(
        torch.tensor([person.box for person in people]).reshape(-1, 4),
        torch.tensor([person.score for person in people]),
        torch.tensor([person.position or (math.nan, math.nan) for person in people]).reshape(-1, 2),
        torch.tensor([POSTURES.index(p.posture) if p.posture else UNKNOWN for p in people]).long(),
        torch.tensor([UNKNOWN if p.seat is None else seat_index[p.seat] for p in people]).long(),
        torch.tensor([UNKNOWN if p.track is None else p.track for p in people]).long(),
        seat_ids=seat_ids,
    )


def _by_frame(people: Iterable[tuple[int, _Person]]) -> list[_Line]:
    frames = defaultdict(list)
    for number, person in people:
        frames[number].append(person)
    return [_Line(frame=number, people=group) for number, group in frames.items()]


def _xywh(box: list[float]) -> list[float]:
    return [box[0], box[1], round(box[2] - box[0], 2), round(box[3] - box[1], 2)]


@contextmanager
def _write_jsonl(file: TextIO) -> Iterator[Write]:
    yield lambda result: print(json.dumps(as_json(result), ensure_ascii=False), file=file)


def _read_jsonl(path: Path) -> Iterator[_Line]:
    for number, text in enumerate(read_text(path).split("\n"), 1):
        if text.strip():
            with records.blaming(f"{path}, line {number}"):
                yield _Line.model_validate_json(text)


@contextmanager
def _write_mot(file: TextIO) -> Iterator[Write]:
    def write(result: FrameResult) -> None:
        for person in as_json(result)["people"]:
            track = -1 if person["track"] is None else person["track"]
            # TrackEval reads the eighth column of a track as its class, and takes only 1 or less.
            place = [*person["position"], 0] if person["position"] and track == -1 else [-1, -1, -1]
            print(result.number, track, *_xywh(person["box"]), person["score"], *place, sep=",", file=file)

    yield write


def _read_mot(path: Path) -> list[_Line]:
    return _by_frame(
        (row.frame, _Person(box=row.box, score=row.confidence, position=row.position, track=row.id))
        for row in records.read_numbers(path, MotRow)
    )


class _CocoResult(_Findings, coco.Result):
    pass


@contextmanager
def _write_coco(file: TextIO, ids: coco.CocoIds | None = None) -> Iterator[Write]:
    separator = "\n"

    def write(result: FrameResult) -> None:
        nonlocal separator
        keys = ids.keys(result.number) if ids else {"image_id": result.number, "category_id": coco.PERSON}
        if keys is None:
            return
        for person in as_json(result)["people"]:
            file.write(separator + json.dumps({**keys, "bbox": _xywh(person.pop("box")), **person}))
            separator = ",\n"

    file.write("[")
    yield write
    file.write("\n]\n")


def _read_coco(path: Path, truth: coco.CocoTruth | None = None) -> list[_Line]:
    results = RootModel[list[_CocoResult]].model_validate_json(read_text(path)).root
    people = coco.people_among(results, path, truth)
    return _by_frame((frame, _Person(box=result.box, **dict(result))) for frame, result in people)


class _CsvRow(BaseModel):
    frame: FrameNumber
    time: Number | None = None
    image_width: _Side | None = None
    image_height: _Side | None = None
    x1: Number
    y1: Number
    x2: Number
    y2: Number
    score: Number
    posture: Posture | None = None
    x: Number | None = None
    y: Number | None = None
    seat: TextCell | None = None
    track: Whole | None = None


@contextmanager
def _write_csv(file: TextIO) -> Iterator[Write]:
    table = csv.writer(file)

    def write(result: FrameResult) -> None:
        line = as_json(result)
        frame = [result.number, line["time"], *(result.size or (None, None))]
        for person in line["people"]:
            box, score, posture, position, seat, track = person.values()
            seat = seat and records.to_cell(seat)
            table.writerow([*frame, *box, score, posture, *(position or (None, None)), seat, track])

    file.write("\ufeff")  # without it, Excel misreads seat names outside ASCII
    table.writerow(_CsvRow.model_fields)
    yield write


def _read_csv(path: Path) -> list[_Line]:
    lines: dict[int, _Line] = {}
    for row in records.read_table(path, _CsvRow):
        size = (row.image_width, row.image_height) if row.image_width and row.image_height else None
        position = None if row.x is None or row.y is None else (row.x, row.y)
        line = lines.setdefault(row.frame, _Line(frame=row.frame, time=row.time, size=size, people=[]))
        with records.blaming(f"{path}, frame {row.frame}"):
            line.people.append(_Person(box=(row.x1, row.y1, row.x2, row.y2), position=position, **dict(row)))
    return list(lines.values())


_Format = tuple[Callable[[TextIO], AbstractContextManager[Write]], Callable[[Path], Iterable[_Line]]]
_FORMATS: dict[str, _Format] = {
    ".jsonl": (_write_jsonl, _read_jsonl),
    ".txt": (_write_mot, _read_mot),
    ".json": (_write_coco, _read_coco),
    ".csv": (_write_csv, _read_csv),
}
RESULT_SUFFIXES = tuple(_FORMATS)


def _format(path: Path) -> _Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a file of detections must end in {' '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]
