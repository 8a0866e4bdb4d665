"""COCO's files. Their ids of images and categories are arbitrary, and only the truth says what they mean."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from pydantic import BaseModel

from tiledet.errors import InputError
from tiledet.formats import records
from tiledet.formats.frames import IMAGE_SUFFIXES, natural_key
from tiledet.formats.records import Extent, FrameNumber, Number
from tiledet.formats.text import read_text

logger = logging.getLogger(__name__)

PERSON = 1  # the category in COCO itself


class Image(BaseModel):
    id: int | str
    file_name: str = ""
    width: Extent | None = None
    height: Extent | None = None

    @property
    def stem(self) -> str:
        return PureWindowsPath(self.file_name).stem  # It takes either kind of slash.

    @property
    def size(self) -> tuple[int, int] | None:
        size = round(self.width or 0), round(self.height or 0)
        return size if all(size) else None


class _Category(BaseModel):
    id: int
    name: str


class _Box(BaseModel):
    image_id: int | str
    category_id: int = PERSON
    bbox: tuple[Number, Number, Extent, Extent]

    @property
    def box(self) -> tuple[float, float, float, float]:
        x, y, width, height = self.bbox
        return (x, y, x + width, y + height)


class Annotation(_Box):
    category_id: int
    iscrowd: bool = False
    ignore: bool = False


class Result(_Box):
    """Ours have a `posture`. Their `image_id` is the frame's number, unless they have a `frame` too."""

    frame: FrameNumber | None = None

    @property
    def has_our_ids(self) -> bool:
        return "posture" in self.model_fields_set and self.frame is None


class _File(BaseModel):
    images: list[Image]
    annotations: list[Annotation]
    categories: list[_Category]


Box = TypeVar("Box", bound=_Box)
AnyResult = TypeVar("AnyResult", bound=Result)


class CocoTruth:
    """A truth file. An image's frame is its place among the file names, as it would be in their folder."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        with records.blaming(path):
            file = _File.model_validate_json(read_text(self.path))
        names = ("person", "people", "pedestrian")
        self.categories = [kind.id for kind in file.categories if kind.name.lower() in names]
        if not self.categories:
            raise InputError(f"{path}: has no category named person")
        self.annotations = file.annotations
        self.images = sorted(file.images, key=lambda image: natural_key(image.stem or str(image.id)))
        self._frames = {image.id: number for number, image in enumerate(self.images, 1)}
        if len(self._frames) < len(self.images):
            raise InputError(f"{path}: two images have the same id")

    def people(self, boxes: Sequence[Box], path: Path) -> Iterator[tuple[int, Box]]:
        """Those of `path`'s boxes that are people, each with its frame."""
        for box in boxes:
            if box.image_id not in self._frames:
                raise InputError(
                    f"{path}: refers to image {box.image_id!r:.40}, which is not listed in {self.path.name}"
                )
            if box.category_id in self.categories:
                yield self._frames[box.image_id], box


@dataclass(frozen=True)
class CocoIds:
    """A truth file's ids for a source's frames, in order. None stands for an image that it does not list."""

    truth: Path
    category: int
    images: list[int | str | None]

    @classmethod
    def of(cls, path: Path | str, files: Sequence[Path] = ()) -> CocoIds:
        """A source's image `files` are found by name. A video's frames take the truth's images in turn."""
        truth = CocoTruth(path)
        stems = [file.stem for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        if not stems or not all(image.stem for image in truth.images):
            return cls(truth.path, truth.categories[0], [image.id for image in truth.images])
        by_name = {image.stem: image.id for image in truth.images}
        if len(by_name) < len(truth.images):
            raise InputError(f"{path}: two images have the same name, so their ids cannot be told apart")
        if by_name.keys().isdisjoint(stems):
            raise InputError(f"{path}: lists none of the source's images, such as {files[0].name}")
        return cls(truth.path, truth.categories[0], [by_name.get(stem) for stem in stems])

    def keys(self, frame: int) -> dict[str, int | str] | None:
        """What a result on this frame starts with, or None if the truth leaves the frame out."""
        if frame > len(self.images):
            raise InputError(f"{self.truth}: lists {len(self.images)} images, and the source has more frames")
        image = self.images[frame - 1]
        return None if image is None else {"image_id": image, "category_id": self.category, "frame": frame}


def people_among(
    results: Sequence[AnyResult], path: Path, truth: CocoTruth | None
) -> list[tuple[int, AnyResult]]:
    """The people among the results in `path`, each with its frame."""
    if truth and not all(result.has_our_ids for result in results):
        people, category = list(truth.people(results, path)), truth.categories[0]
    else:
        people, category = _without_truth(results, path)
    if results and not people:
        found = sorted({result.category_id for result in results})
        raise InputError(f"{path}: person is category {category}, and it has only {found!s:.60}")
    return people


def _without_truth(results: Sequence[AnyResult], path: Path) -> tuple[list[tuple[int, AnyResult]], int]:
    """Ids are then frame numbers and COCO's own categories. Either counts from 0 if a 0 occurs."""
    if all(result.frame for result in results):  # Ours, with some truth's ids, hold people only.
        return [(result.frame, result) for result in results if result.frame], PERSON
    if not all(re.fullmatch(r"[0-9]{1,18}", str(result.image_id)) for result in results):
        raise InputError(f"{path}: its image ids are not frame numbers, so it needs the COCO truth of them")
    numbers = [int(result.image_id) for result in results]
    shift = int(0 in numbers)
    category = 0 if any(result.category_id == 0 for result in results) else PERSON
    if shift or category != PERSON:
        logger.info("%s: taking image %d as frame 1, category %d as person", path, 1 - shift, category)
    pairs = zip(numbers, results, strict=True)
    return [(number + shift, result) for number, result in pairs if result.category_id == category], category
