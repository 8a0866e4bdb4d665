"""What every source of frames is: a run of frames and outages, decoded on a thread of its own."""

import atexit
import logging
import threading
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Self

import numpy as np

from tiledet.errors import InputError

READ_AHEAD = 4  # frames of a recording
EXIT_WAIT = 1.0  # s that Python's exit waits for the decoding threads, in all

# Gives the last two fields of a `Frame`.
Converter = Callable[[], tuple[np.ndarray, tuple[int, int] | None]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture as RGB uint8 (H, W, 3), its place in the source (from 1) and its time in seconds.

    `source_size` is the (width, height) that the picture had, if `Source.useful_size` has made it smaller.
    """

    number: int
    time: float
    image: np.ndarray
    source_size: tuple[int, int] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.image.shape[1], self.image.shape[0]


@dataclass(frozen=True)
class Offline:
    """No frames come from `time` (s) until the next `Online`."""

    time: float
    reason: str


@dataclass(frozen=True)
class Online:
    """Frames come from `time` (s) on."""

    time: float


@dataclass(frozen=True)
class LiveFrame:
    """A frame that the next one replaces unless it is taken first. Only then is it converted to RGB."""

    number: int
    time: float
    to_rgb: Converter

    def converted(self) -> Frame:
        return Frame(self.number, self.time, *self.to_rgb())


Reading = Frame | LiveFrame | Offline | Online


class Source(ABC):
    """A recording or a camera. A recording starts from its first frame each time that it is read.

    Attributes:
        name: fit for logs, so without a password.
        fps: the average frames a second.
        length: the number of frames that the source announces, if it does.
        files: the files that are read, which no output may replace.
        is_live: whether it comes from a camera or over the network, so that it may never end.
        useful_size: a reader may set the (width, height) past which it has no use for pixels. Larger video of
            that aspect is then shrunk as it is converted to RGB, which takes a fraction of the time.
    """

    name: str
    fps: float
    length: int | None = None
    files: tuple[Path, ...] = ()
    is_live: bool = False
    useful_size: tuple[int, int] | None = None

    @property
    def is_sequence(self) -> bool:
        return self.length != 1

    @abstractmethod
    def read(self, stop: threading.Event) -> Generator[Reading, None, None]:
        """Decode from the start. This runs on the decoding thread, and any pause waits on `stop`."""

    def events(self) -> "Events":
        """The frames, with an `Offline` and an `Online` around each outage. Times never go back.

        A camera starts with one of the two, and reconnects for ever. A file starts with a frame.
        """
        return Events(self)

    def __iter__(self) -> Generator[Frame, None, None]:
        """The frames alone. A camera that never answers is an error; later outages are logged."""
        has_answered = False
        with self.events() as events:
            for event in events:
                if isinstance(event, Frame):
                    has_answered = True
                    yield event
                elif isinstance(event, Offline):
                    if not has_answered:
                        raise InputError(f"{self.name}: {event.reason}")
                    logger.warning("%s: offline at %.1f s (%s)", self.name, event.time, event.reason)
                elif has_answered:
                    logger.warning("%s: online again at %.1f s", self.name, event.time)


class Events:
    """An iterator over a source's events. Decoding starts when the first is asked for."""

    def __init__(self, source: Source) -> None:
        self._reader = _Reader(source)
        weakref.finalize(self, self._reader.close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame | Offline | Online:
        item = self._reader.take()
        return item.converted() if isinstance(item, LiveFrame) else item

    def close(self) -> None:
        """End the iteration at once, from any thread. The connection closes when its current read ends."""
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Reader(threading.Thread):
    """Hands over all that a source reads, in order, but of live frames only the newest."""

    def __init__(self, source: Source) -> None:
        super().__init__(name=f"decode {source.name}", daemon=True)
        self._source = source
        self._closed = threading.Event()
        self._changed = threading.Condition()
        self._items: deque[Reading | Exception] = deque()

    def run(self) -> None:
        try:
            with closing(self._source.read(self._closed)) as readings:
                for reading in readings:
                    self._put(reading)
                    if self._closed.is_set():
                        return
            self._put(StopIteration())
        except Exception as error:  # the consumer would otherwise wait for ever
            self._put(error)

    def _put(self, item: Reading | Exception) -> None:
        with self._changed:
            if self._items and isinstance(self._items[-1], LiveFrame):
                self._items.pop()
            self._items.append(item)
            self._changed.notify_all()
            if isinstance(item, Frame):
                self._changed.wait_for(lambda: len(self._items) < READ_AHEAD or self._closed.is_set())

    def take(self) -> Reading:
        with self._changed:
            if self.ident is None and not self._closed.is_set():
                self.start()
            self._changed.wait_for(lambda: self._items or self._closed.is_set())
            item = StopIteration() if self._closed.is_set() else self._items.popleft()
            self._changed.notify_all()
        if isinstance(item, Exception):
            self.close()
            raise item
        return item

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._items.clear()
            self._changed.notify_all()


@atexit.register
def _end_readers() -> None:
    """Python aborts if it exits while a thread is inside OpenCV. One that waits on the network is safe."""
    readers = [thread for thread in threading.enumerate() if isinstance(thread, _Reader)]
    for reader in readers:
        reader.close()
    deadline = monotonic() + EXIT_WAIT
    for reader in readers:
        reader.join(deadline - monotonic())
