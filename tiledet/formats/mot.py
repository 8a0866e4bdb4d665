"""MOTChallenge's text format, which holds detections and truth alike."""

import configparser
from pathlib import Path

from pydantic import BaseModel

from tiledet.errors import InputError
from tiledet.formats.records import Extent, FrameNumber, Number, Whole
from tiledet.formats.text import read_text

# MOT16's classes, but for 1, the pedestrians.
LOOKALIKES = {2, 7, 8, 12}  # people on vehicles, people who keep still, distractors, reflections
THINGS = {3, 4, 5, 6, 9, 10, 11, 13}  # vehicles, occluders, crowds


class MotRow(BaseModel):
    """One line. `confidence` is a detection's score; in the truth, 0 marks a row to ignore."""

    frame: FrameNumber
    id: Whole
    left: Number
    top: Number
    width: Extent
    height: Extent
    confidence: Number = 1.0
    x: Number = -1.0
    y: Number = -1.0
    z: Number | None = None

    @property
    def box(self) -> tuple[float, float, float, float]:
        return (self.left, self.top, self.left + self.width, self.top + self.height)

    @property
    def position(self) -> tuple[float, float] | None:
        return None if self.z is None or self.x == self.y == -1 else (self.x, self.y)

    @property
    def kind(self) -> float | None:
        """Lines of nine columns (MOT16 and later) have a class and a visibility in place of x and y."""
        return self.x if self.z is None else None


def sequence_size(truth: Path) -> tuple[int, int] | None:
    """The frames' (width, height), if `truth` is in gt/ beside a seqinfo.ini, as MOTChallenge has it."""
    folder = truth.absolute().parent
    path = folder.parent / "seqinfo.ini"
    if folder.name != "gt" or not path.is_file():
        return None
    info = configparser.ConfigParser()
    try:
        info.read_string(read_text(path))
        width, height = (info.getint("Sequence", key, fallback=0) for key in ("imWidth", "imHeight"))
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path}: is not readable: {error!s:.100}") from error
    return (width, height) if width > 0 and height > 0 else None
