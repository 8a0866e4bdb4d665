"""One camera over time: whom it sees, how well it is, and what it can judge."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import cv2
import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.errors import CameraMoved, Unreadable
from tiledet.formats.source import Frame, Offline, Online
from tiledet.live.coverage import Coverage
from tiledet.live.events import Event, event
from tiledet.live.frozen import FreezeWatch
from tiledet.live.sight import Sight
from tiledet.live.stream import Stream

__all__ = ["Health", "Lookout", "Sight"]

BLANK = 5  # grey levels of contrast, under which the lens is covered or the room is pitch dark


class Health(NamedTuple):
    status: Literal["online", "offline", "moved", "blocked"]
    reason: str | None = None


class Lookout:
    """Takes all that a source gives, and runs its frames through a `stream`."""

    def __init__(self, stream: Callable[[np.ndarray, float], Detections]) -> None:
        self.health = Health("offline", "no frame has come yet")
        self._stream = stream
        self._coverage = stream.coverage if isinstance(stream, Stream) else Coverage()
        self._freeze_watch, self._boxes = FreezeWatch(), np.zeros((0, 4))
        self._usual_contrast, self._number = 0.0, 0
        # A recording starts without a word. Else each fault that was told is followed by its end.
        self._told, self._owes_online, self._owes_restored = "online", False, False

    def take(self, item: Frame | Offline | Online) -> tuple[Detections | None, list[Event]]:
        """The people, or None if nothing can be judged; and the events by which the health has changed."""
        if isinstance(item, Online):
            self._owes_online = True  # once the frame that follows turns out to show something
            return None, []
        if isinstance(item, Offline):
            people, self.health = None, Health("offline", item.reason)
            self._freeze_watch = FreezeWatch()  # Nobody could be seen to move in the outage.
        else:
            people, self.health = self._judge(item)
        return people, list(self._news(item.time))

    @property
    def is_healthy(self) -> bool:
        return self.health.status == "online"

    @property
    def judges_all(self) -> bool:
        return self.is_healthy and self._coverage.hidden is None

    @property
    def places(self) -> np.ndarray:
        """(M, 2) metres, a sample of the floor that it covers."""
        return self._coverage.places

    def covers(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether floor `points` (N, 2) are watched while all is well."""
        return self._coverage.covers(points)

    def judges(self, points: np.ndarray) -> np.ndarray:
        """(N,) whether they are watched now."""
        if self.health.status in ("offline", "moved"):
            return np.zeros(len(points), bool)
        return self._coverage.judges(points)

    def _judge(self, frame: Frame) -> tuple[Detections | None, Health]:
        if isinstance(self._stream, Stream):
            self._stream.note_skipped(frame.number - self._number - 1)
        contrast, self._number = _contrast(frame.image), frame.number
        self._usual_contrast = max(self._usual_contrast, contrast)
        if contrast < min(BLANK, self._usual_contrast / 4):
            return None, Health("offline", "the picture is black or blank")
        if self._freeze_watch(frame.image, frame.time, self._boxes):
            return None, Health("offline", "the picture is frozen")
        try:
            people = self._stream(frame.image, frame.time)
        except (CameraMoved, Unreadable) as error:
            self._boxes = self._boxes[:0]
            return None, Health("moved" if isinstance(error, CameraMoved) else "offline", str(error))
        self._boxes = people.boxes_from(DEFAULT_MIN_SCORE)
        obstruction = self._coverage.obstruction
        return people, Health("blocked", obstruction) if obstruction else Health("online")

    def _news(self, time: float) -> Iterator[Event]:
        status, reason = self.health
        if status != "offline" and self._owes_online:
            self._told, self._owes_online = "online", False
            yield event("camera online", time)
        if status == "online" and self._owes_restored:
            self._told, self._owes_restored = "online", False
            yield event("camera restored", time)
        if status != self._told:
            self._told = status
            self._owes_online |= status == "offline"
            self._owes_restored |= status != "offline"
            yield event(f"camera {status}", time, reason=reason)


def _contrast(image: np.ndarray) -> float:
    """The spread of the picture's coarse brightness, which noise and a burnt-in clock hardly add to."""
    step = max(image.shape[1] // 96, 1)
    coarse = np.sort(cv2.blur(image[::step, ::step, 1], (5, 5))[::3, ::3], axis=None)
    return float(coarse[-1 - len(coarse) // 20]) - float(coarse[len(coarse) // 20])
