"""Bounded reading of footage of any length."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import cv2
import numpy as np
from rich.console import Console
from rich.progress import track

from tiledet.errors import InputError
from tiledet.formats.frames import Frame, Source, has_same_aspect
from tiledet.live.pictures import size_of

LIVE_SECONDS = 60.0
MAX_FRAMES = 30_000  # 20 minutes of video
STILLS, STILLS_BYTES = 64, 500_000_000
RUNS, RUN_FRAMES = 15, 6
RUN_STEP = 0.5  # seconds: time enough for a step, and little enough to tell who took it
RUN_SIDE = 1280  # pixels
CHANGE_SIDE = 400  # pixels
MOVED = 20  # grey levels
LIVELY = 0.01  # the share of the picture that moves when someone walks through it

Item = TypeVar("Item")

logger = logging.getLogger(__name__)


def opening(source: Source, task: str, seconds: float | None = None) -> Iterator[Frame]:
    """The frames of the first `seconds`, all at the first one's size, with a progress bar."""
    limit = seconds or (LIVE_SECONDS if source.is_live else np.inf)
    total = source.length and min(source.length, seconds * source.fps if seconds else MAX_FRAMES)
    first = None
    for frame in with_progress(source, task, total):
        first = first or frame
        if frame.time - first.time > limit:
            return
        if frame.number > MAX_FRAMES and not seconds:
            logger.info("%s: using the first %d frames; --seconds sets how much", source.name, MAX_FRAMES)
            return
        if not has_same_aspect(size_of(frame.image), size_of(first.image)):
            raise InputError(f"{source.name}: frame {frame.number} has another aspect than the first")
        yield Frame(frame.number, frame.time, scaled(frame.image, size_of(first.image)))


def with_progress(items: Iterable[Item], task: str, total: float | None = None) -> Iterable[Item]:
    console = Console(stderr=True)
    return track(items, task, total, console=console, transient=True, disable=not console.is_terminal)


@dataclass(frozen=True)
class Samples:
    """`stills` are spread evenly, for the empty view. `runs` are brief stretches in which things move."""

    stills: list[np.ndarray]
    runs: list[Frame]


def sample(frames: Iterable[Frame], length: int | None = None, fps: float = 1) -> Samples:
    """Choose in one pass and in bounded memory. `length` is the number of frames, if that is known."""
    stills: list[np.ndarray] = []
    runs, step = _Runs(_run_step(length, fps)), 1
    for index, frame in enumerate(frames):
        runs.offer(frame)
        if index % step == 0:
            stills.append(frame.image)
        if len(stills) > min(STILLS, max(6, STILLS_BYTES // frame.image.nbytes)):
            stills, step = stills[::2], step * 2
    return Samples(stills, runs.chosen())


def _run_step(length: int | None, fps: float) -> float:
    """Seconds between the frames of a run. Short footage is one long run, whatever rate it claims."""
    if not length:
        return RUN_STEP
    stride = math.ceil(length / (RUNS * RUN_FRAMES))
    return stride / fps if stride <= 3 else min(stride / fps, RUN_STEP)


class _Runs:
    """Divides the footage into `RUNS` stretches, and keeps the liveliest run of each.

    So whoever crosses an empty room once in twenty minutes is seen.
    """

    def __init__(self, step: float) -> None:
        self._step, self._due = step, -np.inf
        self._current: list[Frame] = []
        self._stretches: list[tuple[int, float, list[Frame]]] = []  # length in runs, liveliness, run

    def offer(self, frame: Frame) -> None:
        if frame.time >= self._due:
            self._due = frame.time + 0.9 * self._step
            self._current.append(Frame(frame.number, frame.time, shrunk(frame.image, RUN_SIDE)))
        if len(self._current) == RUN_FRAMES:
            self._close()

    def chosen(self) -> list[Frame]:
        if self._current:
            self._close()
        return [frame for _, _, run in self._stretches for frame in run]

    def _close(self) -> None:
        glances = [cv2.blur(frame.image[::4, ::4], (2, 2)) for frame in self._current]
        shares = [np.mean(difference(a, b) > MOVED) for a, b in pairwise(glances)]
        # Without the cap, those who brush the lens would crowd out all others.
        liveliness = np.minimum(shares, LIVELY).sum()
        stretches = self._stretches
        stretches.append((1, liveliness, self._current))
        self._current = []
        if len(stretches) > RUNS:
            at = int(np.argmin([a[0] + b[0] for a, b in pairwise(stretches)]))
            pair = stretches[at : at + 2]
            stretches[at : at + 2] = [(pair[0][0] + pair[1][0], *max(pair, key=lambda each: each[1])[1:])]


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many indices, spread over `count` things."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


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


def changed(image: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """bool (h, w): where an image differs from the `empty` view (h, w, 3), by more than its exposure."""
    image = scaled(image, size_of(empty))
    gain = np.median((empty[::4, ::4] + 1.0) / (image[::4, ::4] + 1.0))
    return cv2.blur(difference(cv2.convertScaleAbs(image, alpha=gain), empty), (3, 3)) > MOVED


def difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(H, W) the largest change of any channel between two RGB images."""
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)
