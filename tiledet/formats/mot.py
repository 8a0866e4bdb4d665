"""MOTChallenge's text format, which holds detections and truth alike."""

from pydantic import BaseModel

from tiledet.formats.records import Extent, FrameNumber, Number, Whole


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
        # Lines of nine columns (MOT16 and later) have a class and a visibility in place of x and y.
        return None if self.z is None or self.x == self.y == -1 else (self.x, self.y)
