"""A live camera: always its newest frame, and word of when it goes away and comes back."""

import atexit
import logging
import os
import re
import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from time import monotonic

import cv2

from tiledet.errors import InputError
from tiledet.formats.frames import Frame, check_frame_size

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp")
TIMEOUT = 5.0  # s without an answer, or without a frame
FIRST_RETRY, SLOWEST_RETRY = 0.25, 10.0  # s
USUAL_FPS = 25.0  # for a camera that does not say
UNREACHABLE = "no video: the camera is off, or the address or password is wrong"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offline:
    """No frames come from `time` (s) until the next `Online`."""

    time: float
    reason: str


@dataclass(frozen=True)
class Online:
    """Frames come from `time` (s) on."""

    time: float


class CameraFeed:
    """A stream URL or a camera index.

    A frame's time is its arrival, in seconds since iteration began. Its number counts the frames
    received, so a gap shows what a slow reader skipped. A URL that names a recording is the
    exception: every frame is given, with its own time, and then the feed ends.
    """

    def __init__(self, source: str, timeout: float = TIMEOUT) -> None:
        self.name = _public_name(source)
        self._timeout = timeout
        self._address: int | str
        scheme, _, rest = source.partition("://")
        if source.isdecimal() and len(source) < 3:  # OpenCV reads hundreds as a choice of driver
            self._address = int(source)
        elif scheme.lower() in SCHEMES:
            self._address = f"{scheme.lower()}://{rest}"
        else:
            raise InputError(f"{self.name}: is neither a camera index nor a URL of {', '.join(SCHEMES)}")

    @cached_property
    def fps(self) -> float:
        """The rate that the camera announces. Asking takes one connection."""
        capture = self._connect()
        fps = capture.get(cv2.CAP_PROP_FPS)
        capture.release()
        return fps if 0 < fps <= 240 else USUAL_FPS

    def frames(self) -> Generator[Frame, None, None]:
        """The frames alone. A camera that never answers is an error; later outages are logged."""
        has_answered = False
        with closing(self.events()) as events:
            for event in events:
                if isinstance(event, Frame):
                    has_answered = True
                    yield event
                elif isinstance(event, Offline):
                    if not has_answered:
                        raise InputError(f"{self.name}: {event.reason}")
                    logger.warning("%s: camera offline (%s); reconnecting", self.name, event.reason)
                elif has_answered:
                    logger.warning("%s: camera online again", self.name)

    def events(self) -> Generator[Frame | Offline | Online, None, None]:
        """Frames, and one notice each time that the camera's state changes. Reconnects for ever."""
        mailbox = _Mailbox()
        reader = threading.Thread(target=self._receive, args=(mailbox,), name="camera", daemon=True)

        def stop() -> None:
            mailbox.close()
            reader.join()  # Python aborts if it exits while a thread is inside OpenCV

        reader.start()
        atexit.register(stop)
        try:
            while (item := mailbox.take()) is not None:
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, Frame):
                    check_frame_size(self.name, item.image.shape[1], item.image.shape[0])
                    item = replace(item, image=cv2.cvtColor(item.image, cv2.COLOR_BGR2RGB))
                yield item
        finally:
            stop()
            atexit.unregister(stop)

    def _connect(self) -> cv2.VideoCapture:
        if isinstance(self._address, int):
            return cv2.VideoCapture(self._address)
        # Both libraries' messages can quote the URL, so they stay off even for a user who turned them on.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        ms = round(self._timeout * 1000)
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, ms]
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, timeouts)

    def _receive(self, mailbox: "_Mailbox") -> None:
        """Decode as fast as frames arrive, so that none queues up in the network's buffers."""
        start, number, pause = monotonic(), 0, FIRST_RETRY
        is_online: bool | None = None
        try:
            while not mailbox.closed.is_set():
                capture, reason = self._connect(), UNREACHABLE
                length, connected = capture.get(cv2.CAP_PROP_FRAME_COUNT), monotonic()
                while not mailbox.closed.is_set():
                    asked = monotonic()
                    bgr = capture.read()[1]
                    # After a time-out the decoder gives up the old frames that it still holds.
                    has_stalled = monotonic() - asked >= self._timeout
                    if bgr is None or has_stalled:
                        if is_online:
                            reason = f"no frame for {self._timeout:g} s" if has_stalled else "connection lost"
                        break
                    time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if length > 1 else monotonic() - start
                    if not is_online:
                        is_online = True
                        mailbox.put(Online(time))
                    number += 1
                    mailbox.put(Frame(number, time, bgr), wait=length > 1)
                capture.release()
                if is_online and length > 1:
                    if number < 0.99 * length and not mailbox.closed.is_set():
                        logger.warning("%s: is cut off after frame %d of %d", self.name, number, length)
                    break
                if is_online and monotonic() - connected > SLOWEST_RETRY:
                    pause = FIRST_RETRY  # but a camera that keeps failing at once is not hammered
                if is_online is not False:
                    is_online = False
                    mailbox.put(Offline(monotonic() - start, reason))
                mailbox.closed.wait(pause)
                pause = min(2 * pause, SLOWEST_RETRY)
            mailbox.put(None)
        except Exception as error:  # the consumer would otherwise wait for ever
            mailbox.put(error)


_Item = Frame | Offline | Online | Exception | None


class _Mailbox:
    """Hands over notices in order, and of the frames only the newest."""

    def __init__(self) -> None:
        self.closed = threading.Event()
        self._items: deque[_Item] = deque(maxlen=1000)
        self._changed = threading.Condition()

    def put(self, item: _Item, wait: bool = False) -> None:
        """Add an item. With `wait`, return only once it has been taken."""
        with self._changed:
            if self._items and isinstance(self._items[-1], Frame):
                self._items.pop()
            self._items.append(item)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not wait or not self._items or self.closed.is_set())

    def take(self) -> _Item:
        with self._changed:
            self._changed.wait_for(lambda: self._items)
            self._changed.notify_all()
            return self._items.popleft()

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify_all()


def _public_name(source: str) -> str:
    """Only the scheme, host and port: cameras take secrets in the path and the query too."""
    if source.isdecimal():
        return f"camera {source}"
    # An @ after the first slash may end a password with a slash in it, and then the host is not known.
    url = re.fullmatch(r"([\w+.-]+://)(?:(?:[^/?#]*@)?([\w.:\[\]-]*)(?:[/?#][^@]*)?|.*)", source, re.DOTALL)
    return url[1] + (url[2] or "...") if url else "the camera"
