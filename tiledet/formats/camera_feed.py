"""A live camera: always its newest frame, and word of when it goes away and comes back."""

import ssl
import threading
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from http.client import HTTPException
from itertools import chain, dropwhile, islice
from pathlib import Path
from time import monotonic
from urllib.parse import urlsplit

import av
import cv2
import numpy as np

from tiledet.errors import InputError
from tiledet.formats.address import HIDDEN, public_name, stream_url
from tiledet.formats.certificates import Trust
from tiledet.formats.images import IMAGE_SUFFIXES, square_width
from tiledet.formats.source import Converter, Frame, LiveFrame, Offline, Online, Reading, Source
from tiledet.formats.video import DEMUXER_OPTIONS, USUAL_FPS, Video

TIMEOUT = 5.0  # s without an answer, or without video
KEY_FRAME_WAIT = 60.0  # s of video from which no picture can be decoded
FIRST_RETRY, SLOWEST_RETRY = 0.25, 10.0  # s
RECORDING_TRIES = 3  # connections in a row that give no new frame of a recording, before it is given up
POLL_FPS = 2.0  # for a URL that serves one picture
RATE_SAMPLE = 2.0  # s of frames, from which the frame rate is measured
RUSH = 0.25  # of that sample: the first frames come all at once, and do not count
UNREACHABLE = "no video: the camera is off, or the address or password is wrong"

NETWORK_OPTIONS = DEMUXER_OPTIONS | {
    "rtsp_flags": "prefer_tcp",
    # Opening must not wait for a key frame, which may be 20 s away: the decoder learns all from it later.
    "analyzeduration": "500000",  # microseconds
    "fpsprobesize": "0",
}

# The options are those of all protocols, so each leaves some unused.
warnings.filterwarnings("ignore", category=av.error.UnusedOptionWarning, module=__name__)

__all__ = ["CameraFeed", "Offline", "Online"]


class CameraFeed(Source):
    """A stream URL, the URL of a picture, or a camera index. See `open_source` for the options.

    A frame's time is its arrival, in seconds since iteration began. Its number counts the frames
    received, so a gap shows what a slow reader skipped. A URL that names a recording is the
    exception: every frame is given, with its own time, and then the feed ends.
    """

    is_live = True

    def __init__(
        self,
        source: str,
        timeout: float = TIMEOUT,
        *,
        fps: float | None = None,
        pixel_aspect: float | None = None,
        trust: Path | None = None,
    ) -> None:
        is_index = source.isdecimal() and len(source) < 3  # OpenCV reads hundreds as a choice of driver
        self._address = int(source) if is_index else stream_url(source)
        self.name = f"camera {source}" if is_index else public_name(str(self._address))
        self._timeout, self._given_fps, self._pixel_aspect = timeout, fps, pixel_aspect
        self._trust = Trust(trust)

    @cached_property
    def fps(self) -> float:  # type: ignore[override]
        """Measured on a connection of its own, since many cameras announce no rate, or a wrong one."""
        times: list[float] = []
        with closing(self.read(threading.Event())) as readings:
            for reading in readings:
                if isinstance(reading, Frame | LiveFrame):
                    times.append(reading.time)
                if isinstance(reading, Offline) or (len(times) > 3 and times[-1] - times[0] > RATE_SAMPLE):
                    break
        steady = [time for time in times if time - times[0] >= RUSH * (times[-1] - times[0])]
        return round((len(steady) - 1) / (steady[-1] - steady[0]), 2) if len(set(steady)) > 1 else USUAL_FPS

    def read(self, stop: threading.Event) -> Generator[Reading, None, None]:
        """Decode as fast as frames arrive, so that none queues up in the network's buffers."""
        run, pause, tries = _Run(), FIRST_RETRY, 0
        while not stop.is_set():
            connected, known = monotonic(), run.number
            try:
                if isinstance(self._address, int):
                    yield from run.live(self._local_pictures(self._address))
                else:
                    yield from self._receive(self._address, run, stop)
                    return
            except (av.FFmpegError, OSError, HTTPException) as error:  # whose own text quotes the URL
                yield from run.offline(self._explain(error, has_answered=bool(run.is_online)))
                tries = 0 if run.number > known else tries + 1
            if run.is_recording and tries >= RECORDING_TRIES:
                raise InputError(f"{self.name}: the recording breaks off after frame {run.number}")
            if run.number > known and monotonic() - connected > SLOWEST_RETRY:
                pause = FIRST_RETRY  # but a camera that keeps failing at once is not hammered
            stop.wait(pause)
            pause = min(2 * pause, SLOWEST_RETRY)

    def _receive(self, url: str, run: "_Run", stop: threading.Event) -> Iterator[Reading]:
        """All that the URL gives until it fails, which raises. Only a recording ends."""
        options = NETWORK_OPTIONS | self._trust.options(url, self._timeout)
        while not stop.is_set():
            asked, known = monotonic(), run.number
            with self._connect(url, options) as video:
                if _has_an_end(video):
                    decoded = video.pictures(video.packets())
                    first = list(islice(decoded, 2))
                    if len(first) > 1:
                        yield from run.recorded(video.recording(chain(first, decoded), self._given_fps))
                        return
                    yield from run.live(video.converter(each) for each in first if each)
                else:
                    yield from run.live(_live_pictures(video, stop))
            if run.number != known + 1 or not url.startswith("http"):
                raise ConnectionError
            # One picture and a clean end: this is a snapshot, so ask again.
            stop.wait(asked + 1 / (self._given_fps or POLL_FPS) - monotonic())

    @contextmanager
    def _connect(self, url: str, options: dict[str, str]) -> Iterator[Video]:
        # By such an ending FFmpeg would take the URL for a pattern of file names, whatever it serves.
        if url.startswith("http") and url.lower().endswith(tuple(IMAGE_SUFFIXES)):
            url += "#"

        def fetch(part: str, flags: int, wishes: dict[str, str]) -> object:
            return self._trust.fetch(part, self._timeout, "verifyhost" in options, wishes)

        is_secure_hls = url.startswith("https") and urlsplit(url).path.lower().endswith(".m3u8")
        io_open = fetch if is_secure_hls else None
        with av.open(url, container_options=options, timeout=self._timeout, io_open=io_open) as container:
            yield Video(container, self, self._pixel_aspect, self._timeout)

    def _local_pictures(self, index: int) -> Iterator[Converter]:
        """Through OpenCV, since FFmpeg has no numbering of cameras that holds on every system."""

        def to_rgb(bgr: np.ndarray) -> tuple[np.ndarray, None]:
            size = square_width(bgr.shape[1], self._pixel_aspect or 1), bgr.shape[0]
            return cv2.resize(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), size), None

        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # or it complains at each retry
        camera = cv2.VideoCapture(index)
        try:
            while (bgr := camera.read()[1]) is not None:
                yield partial(to_rgb, bgr)
        finally:
            camera.release()
        raise ConnectionError

    def _explain(self, error: Exception, has_answered: bool) -> str:
        if isinstance(error, _NoKeyFrame):
            return f"no picture could be decoded for {KEY_FRAME_WAIT:g} s"
        if has_answered and isinstance(error, TimeoutError):
            return f"no frame for {self._timeout:g} s"
        if has_answered:
            return "connection lost"
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = error.verify_message.partition(",")[0]
            return f"its certificate is not trusted ({cause}); --trust takes a camera's own"
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            return "no video: the camera refuses the user name or password"
        if self.name.endswith(HIDDEN):
            return f"{UNREACHABLE}; write a / in a password as %2F, and a ? as %3F"
        return UNREACHABLE


class _Run:
    """What lasts from one connection to the next: the clock, the frames' count and the camera's state."""

    def __init__(self) -> None:
        self.number = 0
        self.is_online: bool | None = None  # None until the first connection succeeds or fails
        self.is_recording = False
        self._start, self._time = monotonic(), 0.0

    def live(self, pictures: Iterable[Converter]) -> Iterator[Reading]:
        for picture in pictures:
            yield from self._give(LiveFrame(self.number + 1, monotonic() - self._start, picture))

    def recorded(self, events: Iterable[Frame | Offline | Online]) -> Iterator[Reading]:
        """A recording comes from its start on each connection, so what was given before is passed over."""
        if not self.is_recording:
            self.is_recording, self._start = True, self._time  # its times follow any outage before it
        events = dropwhile(lambda each: not isinstance(each, Frame) or each.number <= self.number, events)
        for event in events:
            event = replace(event, time=self._start + event.time)
            yield from self._give(event) if isinstance(event, Frame) else [event]

    def offline(self, reason: str) -> Iterator[Offline]:
        if self.is_online is not False:
            self.is_online = False
            if not self.is_recording:
                self._time = monotonic() - self._start
            yield Offline(self._time, reason)

    def _give(self, frame: Frame | LiveFrame) -> Iterator[Reading]:
        if not self.is_online:
            self.is_online = True
            yield Online(frame.time)
        self.number, self._time = frame.number, frame.time
        yield frame


class _NoKeyFrame(TimeoutError):
    """Video comes, but nothing that can be decoded."""


def _live_pictures(video: Video, stop: threading.Event) -> Iterator[Converter]:
    """The pictures from the first key frame on: those before it would be grey or smeared."""
    has_key_frame, deadline = False, monotonic() + KEY_FRAME_WAIT
    for packet in video.packets():
        has_key_frame |= packet.is_keyframe
        for picture in filter(None, video.pictures([packet] if has_key_frame else [])):
            deadline = monotonic() + KEY_FRAME_WAIT
            yield video.converter(picture)
        if stop.is_set():
            return
        if monotonic() > deadline:
            raise _NoKeyFrame


def _has_an_end(video: Video) -> bool:
    """Whether the server announces a size, a number of frames or a duration."""
    container, kind = video.container, video.container.format.name
    if kind == "mpjpeg":  # for which some cameras announce a huge size
        return False
    has_duration = bool(container.duration) and "mp4" not in kind  # a live MP4 has its first fragment's
    return bool(container.size) or video.stream.frames > 1 or has_duration
