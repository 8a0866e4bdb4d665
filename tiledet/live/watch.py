"""From frames to events: the loop under `tiledet watch`."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from tiledet.detections import Detections
from tiledet.formats.camera_feed import Offline, Online
from tiledet.formats.frames import Frame
from tiledet.formats.results import FrameResult, as_json
from tiledet.live.occupancy import Event, Occupancy, event
from tiledet.live.shift import CameraMoved
from tiledet.live.summary import Summary

BLANK = 5  # grey levels of contrast, under which the lens is covered or the room is pitch dark


def watch(
    stream: Callable[[np.ndarray, float], Detections],
    feed: Iterable[Frame | Offline | Online],
    occupancy: Occupancy,
    summary: Summary | None = None,
) -> Iterator[Event]:
    """Yield what happens, as dictionaries fit for JSON: see docs/watching.md.

    `stream` is a `detector.stream(track=True)`, and `feed` a source or a `CameraFeed`'s events.
    While the camera is offline, covered or moved, nothing is said about the room.
    """
    is_moved, is_covered, usual_contrast = False, False, 0.0

    def blind(kind: str, time: float, reason: str) -> Event:
        occupancy.interrupt()
        if summary:
            summary.interrupt(time)
        return event(kind, time, reason=reason)

    for item in feed:
        if isinstance(item, Online):
            is_covered = False
            yield event("camera online", item.time)
            continue
        if isinstance(item, Offline):
            yield blind("camera offline", item.time, item.reason)
            continue
        contrast = _contrast(item.image)
        usual_contrast = max(usual_contrast, contrast)
        if contrast < min(BLANK, usual_contrast / 4):
            if not is_covered:
                is_covered = True
                yield blind("camera offline", item.time, "the picture is black or blank")
            continue
        if is_covered:
            is_covered = False
            yield event("camera online", item.time)
        try:
            people = stream(item.image, item.time)
        except CameraMoved as error:
            if not is_moved:
                is_moved = True
                yield blind("camera moved", item.time, str(error))
            continue
        if is_moved:
            is_moved = False
            yield event("camera restored", item.time)
        changes = occupancy.update(people, item.time)
        if summary:
            summary.add(people, item.time)
        height, width = item.image.shape[:2]
        found = as_json(FrameResult(item.number, item.time, (width, height), people))
        del found["time"]
        yield event("people", item.time, count=len(people), **found)
        yield from changes


def _contrast(image: np.ndarray) -> float:
    """The spread of the picture's coarse brightness, which noise and a burnt-in clock hardly add to."""
    step = max(image.shape[1] // 96, 1)
    coarse = np.sort(cv2.blur(image[::step, ::step, 1], (5, 5))[::3, ::3], axis=None)
    return float(coarse[-1 - len(coarse) // 20]) - float(coarse[len(coarse) // 20])
