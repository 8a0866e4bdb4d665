"""Bounded reading of footage of any length."""

import logging
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from rich.console import Console
from rich.progress import track

from tiledet.errors import InputError
from tiledet.formats.frames import Frame, Source, has_same_aspect

LIVE_SECONDS = 60.0
MAX_FRAMES = 30_000  # 20 minutes of video
SAMPLES, SAMPLE_BYTES = 64, 500_000_000

logger = logging.getLogger(__name__)


def opening(source: Source, task: str, seconds: float | None = None) -> Iterator[Frame]:
    """The frames of the first `seconds`, all at the first one's size, with a progress bar."""
    limit = seconds or (LIVE_SECONDS if source.is_live else np.inf)
    total = source.length and min(source.length, seconds * source.fps if seconds else MAX_FRAMES)
    console = Console(stderr=True)
    first = None
    for frame in track(source, task, total, console=console, transient=True, disable=not console.is_terminal):
        first = first or frame
        if frame.time - first.time > limit:
            return
        if frame.number > MAX_FRAMES and not seconds:
            logger.info("%s: using the first %d frames; --seconds sets how much", source.name, MAX_FRAMES)
            return
        if not has_same_aspect(size_of(frame.image), size_of(first.image)):
            raise InputError(f"{source.name}: frame {frame.number} has another aspect than the first")
        yield Frame(frame.number, frame.time, scaled(frame.image, size_of(first.image)))


def spread(frames: Iterable[Frame]) -> list[np.ndarray]:
    """Evenly spaced images, in bounded memory, from frames whose number is not known beforehand."""
    kept: list[np.ndarray] = []
    step = 1
    for index, frame in enumerate(frames):
        if index % step == 0:
            kept.append(frame.image)
        if len(kept) > min(SAMPLES, max(6, SAMPLE_BYTES // frame.image.nbytes)):
            kept, step = kept[::2], step * 2
    return kept


def size_of(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def scaled(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if size_of(image) == size:
        return image
    return cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if size < size_of(image) else cv2.INTER_LINEAR
    )


def shrunk(image: np.ndarray, longest: int) -> np.ndarray:
    """The image with no side over `longest` pixels."""
    factor = min(1, longest / max(size_of(image)))
    return scaled(image, (max(1, round(image.shape[1] * factor)), max(1, round(image.shape[0] * factor))))


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(H, W) the largest change of any channel between two RGB images."""
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)
