"""A live camera: always its newest frame, and word of when it goes away and comes back."""

import logging
import os
import re
import threading
from collections.abc import Generator
from functools import cached_property, partial
from time import monotonic

import cv2

from tiledet.errors import InputError
from tiledet.formats.images import check_frame_size
from tiledet.formats.source import LiveFrame, Offline, Online, Reading, Source

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp")
TIMEOUT = 5.0  # s without an answer, or without a frame
FIRST_RETRY, SLOWEST_RETRY = 0.25, 10.0  # s
USUAL_FPS = 25.0  # for a camera that does not say
UNREACHABLE = "no video: the camera is off, or the address or password is wrong"

logger = logging.getLogger(__name__)


class CameraFeed(Source):
    """A stream URL or a camera index.

    A frame's time is its arrival, in seconds since iteration began. Its number counts the frames
    received, so a gap shows what a slow reader skipped. A URL that names a recording is the
    exception: every frame is given, with its own time, and then the feed ends.
    """

    is_live = True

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

    def _connect(self) -> cv2.VideoCapture:
        if isinstance(self._address, int):
            return cv2.VideoCapture(self._address)
        # Both libraries' messages can quote the URL, so they stay off even for a user who turned them on.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        ms = round(self._timeout * 1000)
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, ms]
        return cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, timeouts)

    def read(self, stop: threading.Event) -> Generator[Reading, None, None]:
        start, number, pause = monotonic(), 0, FIRST_RETRY
        is_online: bool | None = None
        while not stop.is_set():
            capture, reason = self._connect(), UNREACHABLE
            length, connected = capture.get(cv2.CAP_PROP_FRAME_COUNT), monotonic()
            while True:
                asked = monotonic()
                bgr = capture.read()[1]
                has_stalled = monotonic() - asked >= self._timeout
                if bgr is None or has_stalled:
                    if is_online:
                        reason = f"no frame for {self._timeout:g} s" if has_stalled else "connection lost"
                    break
                check_frame_size(self.name, bgr.shape[1], bgr.shape[0])
                time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if length > 1 else monotonic() - start
                if not is_online:
                    is_online = True
                    yield Online(time)
                number += 1
                frame = LiveFrame(number, time, partial(cv2.cvtColor, bgr, cv2.COLOR_BGR2RGB))
                yield frame.converted() if length > 1 else frame
            capture.release()
            if is_online and length > 1:
                return
            if is_online and monotonic() - connected > SLOWEST_RETRY:
                pause = FIRST_RETRY
            if is_online is not False:
                is_online = False
                yield Offline(monotonic() - start, reason)
            stop.wait(pause)
            pause = min(2 * pause, SLOWEST_RETRY)


def _public_name(source: str) -> str:
    """Only the scheme, host and port: cameras take secrets in the path and the query too."""
    if source.isdecimal():
        return f"camera {source}"
    # An @ after the first slash may end a password with a slash in it, and then the host is not known.
    url = re.fullmatch(r"([\w+.-]+://)(?:(?:[^/?#]*@)?([\w.:\[\]-]*)(?:[/?#][^@]*)?|.*)", source, re.DOTALL)
    return url[1] + (url[2] or "...") if url else "the camera"
