"""Video through PyAV: an open container's pictures, a recording's frames, and the video file."""

import logging
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter

from tiledet.errors import InputError
from tiledet.formats.images import check_frame_size, has_same_aspect, square_width
from tiledet.formats.source import Converter, Frame, Offline, Online, Source
from tiledet.formats.timeline import Timeline

# Stamps that FFmpeg makes up come out of order, and making them holds a live stream's packets back.
DEMUXER_OPTIONS = {"fflags": "-genpts"}
USUAL_FPS = 25.0  # for a video that does not say
FILE_THREADS = 4  # with one, decoding HD would take longer than detecting
MPEG_CLOCK_PERIOD = 2**33 / 90_000  # s, or 26.5 hours
END_SLACK = 0.5  # s by which a whole recording may fall short of the length that it announces
MAX_READ_ERRORS = 1000  # in a row, which a failing disk would otherwise give for ever
RARE_SKIPS = 0.05  # of the frames: a video whose time skips more often just has a varying rate

logger = logging.getLogger(__name__)


class Video:
    """The video in an open container. With a `timeout` (s), the container is a network connection."""

    def __init__(
        self,
        container: InputContainer,
        source: Source,
        pixel_aspect: float | None,
        timeout: float | None = None,
    ) -> None:
        name, self._useful_size = source.name, source.useful_size
        stream = container.streams.best("video")
        # FFmpeg would play a text file, with a codec that it calls "ansi".
        if not isinstance(stream, av.VideoStream) or not stream.cctx or stream.cctx.name == "ansi":
            raise av.InvalidDataError(0, "holds no video")
        check_frame_size(name, stream.cctx.width, stream.cctx.height)
        # Each further thread holds a frame back, which a file can afford and a camera cannot.
        stream.cctx.thread_count, stream.cctx.thread_type = 1 if timeout else FILE_THREADS, "AUTO"
        self.name, self.container, self.stream = name, container, stream
        self._pixel_aspect, self._timeout = pixel_aspect, timeout
        self._shrinker, self._reformatter = VideoReformatter(), VideoReformatter()
        self._reached = 0.0  # s: the end of the last packet of any stream, on the container's clock
        self._stored = 0  # the frames that the packets so far stand for

    @property
    def is_raw(self) -> bool:
        """Whether it is a codec's bare stream, without time stamps."""
        return Flags.no_timestamps in Flags(self.container.format.flags)

    @property
    def _is_broadcast(self) -> bool:
        """Whether it is in one of MPEG's streams, which may be joined end to end, and whose clock wraps."""
        return Flags.ts_discont in Flags(self.container.format.flags)

    @property
    def fps(self) -> float:
        """The average rate, unless pauses drag it down. A raw stream has only its codec's word."""
        average, usual = float(self.stream.average_rate or 0), float(self.stream.guessed_rate or 0)
        return (usual if self.is_raw or average < usual / 2 else average) or USUAL_FPS

    @property
    def length(self) -> int | None:
        """The number of frames, as announced or as the duration implies."""
        return self.stream.frames or round((self.container.duration or 0) / av.time_base * self.fps) or None

    def packets(self) -> Iterator[av.Packet]:
        """The video's packets. A connection raises `TimeoutError` if they stop, even while sound goes on."""
        errors = 0
        while errors < MAX_READ_ERRORS:
            asked = monotonic()
            try:
                for packet in self.container.demux():
                    # A demuxer may report a time-out as the end, so the clock has the last word.
                    if self._timeout and monotonic() - asked >= self._timeout:
                        raise TimeoutError
                    if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                        end = float((stamp + (packet.duration or 0)) * packet.time_base)
                        self._reached = max(self._reached, end)
                    if packet.stream_index == self.stream.index:
                        yield packet
                        asked, errors = monotonic(), 0
                return
            except av.FFmpegError as error:
                if not self._timeout:
                    errors += 1  # a file goes on after a damaged stretch
                elif isinstance(error, TimeoutError) or self.container.size:
                    raise
                else:  # a server that announced no size can only end by hanging up
                    yield av.Packet()  # which drains the decoder
                    return
        raise InputError(f"{self.name}: cannot be read to its end")

    def pictures(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame | None]:
        """The decoded pictures, with None in place of each that is lost."""
        for packet in packets:
            self._stored += packet.size > 0 and not packet.is_discard
            if packet.is_corrupt and not self._is_broadcast:
                continue  # a file's last, cut short: its error would take the frames before it along
            try:
                yield from self.stream.decode(packet)
            except av.FFmpegError:
                yield None

    def converter(self, picture: av.VideoFrame) -> Converter:
        """A function that gives the picture upright, in square RGB pixels, even after the video is closed."""
        tag = self.stream.sample_aspect_ratio or self.stream.cctx.sample_aspect_ratio
        width = square_width(picture.width, self._pixel_aspect or float(tag or 1))
        check_frame_size(self.name, width, picture.height)

        turns, useful = round(picture.rotation / 90), self._useful_size

        def turned(size: tuple[int, int]) -> tuple[int, int]:
            return (size[1], size[0]) if turns % 2 else size

        size = turned((width, picture.height))
        wanted = useful if useful and useful[0] < size[0] and has_same_aspect(useful, size) else size

        def to_rgb() -> tuple[np.ndarray, tuple[int, int] | None]:
            planes, is_shrunk = picture, wanted != size
            if is_shrunk:  # Shrinking and converting in one step takes three times as long.
                planes = self._shrinker.reformat(picture, *turned(wanted), interpolation="AREA", threads=1)
            rgb = self._reformatter.reformat(
                planes, *turned(wanted), "rgb24", interpolation="BICUBIC", threads=1
            )
            return np.ascontiguousarray(np.rot90(rgb.to_ndarray(), turns)), size if is_shrunk else None

        return to_rgb

    def recording(
        self, pictures: Iterable[av.VideoFrame | None], fps: float | None
    ) -> Generator[Frame | Offline | Online, None, None]:
        """Number and time the pictures, or space them evenly at `fps`. Damage is logged, gaps are outages."""
        timeline = Timeline(self.fps, MPEG_CLOCK_PERIOD if self._is_broadcast else None)
        number, lost = 0, 0
        skips: list[int] = []  # the frames after which time skips ahead
        for picture in pictures:
            if picture is None:
                lost += 1
                continue
            before, stamp = timeline.time, picture.best_effort_timestamp
            outage = timeline.advance(None if stamp is None else float(stamp * self.stream.time_base))
            if outage and not fps:
                yield Offline(before, outage)
                yield Online(timeline.time)
            if lost:
                logger.warning("%s: is damaged after frame %d; frames left out: %d", self.name, number, lost)
            elif not outage and timeline.time - before > 1.5 * timeline.usual_step:
                skips.append(number)
            number, lost = number + lost + 1, 0
            yield Frame(number, (number - 1) / fps if fps else timeline.time, *self.converter(picture)())
        if number == 0:
            raise InputError(f"{self.name}: none of the video's frames can be decoded")
        if lost or self._ends_early():
            of = f" of {self.length}" if self.length else ""
            logger.warning(
                "%s: ends after frame %d%s, so it may be cut off or damaged", self.name, number, of
            )
        elif number < self._stored != 2 * number:  # an interlaced frame may be stored as two fields
            logger.warning("%s: is damaged; frames left out: %d", self.name, self._stored - number)
        elif number < (self.length or 0) and 0 < len(skips) < RARE_SKIPS * number:
            logger.warning(
                "%s: time jumps after frame %d, so frames may be missing there", self.name, skips[0]
            )

    def _ends_early(self) -> bool:
        """Whether the packets stopped short of the length in the container's header."""
        container, stream = self.container, self.stream
        if container.format.name == "avi":  # whose duration FFmpeg shortens to suit the file's size
            return self._reached < float((stream.frames - 0.5) * stream.time_base)
        is_announced = container.duration_estimation_method == "stream"
        return is_announced and self._reached < (container.duration or 0) / av.time_base - END_SLACK


class VideoFile(Source):
    def __init__(self, path: Path, fps: float | None = None, pixel_aspect: float | None = None) -> None:
        self.name, self.files = str(path), (path,)
        self._even_fps, self._pixel_aspect = fps, pixel_aspect
        with self._open() as video:
            self.length, self.fps = video.length, fps or video.fps
            if video.is_raw and not fps and not video.stream.cctx.framerate:
                logger.warning("%s: states no frame rate, so %g is assumed; --fps sets it", path, self.fps)

    def read(self, stop: threading.Event) -> Generator[Frame | Offline | Online, None, None]:
        with self._open() as video:
            yield from video.recording(video.pictures(video.packets()), self._even_fps)

    @contextmanager
    def _open(self) -> Iterator[Video]:
        try:
            with av.open(self.files[0], container_options=DEMUXER_OPTIONS) as container:
                yield Video(container, self, self._pixel_aspect)
        except PermissionError:
            raise
        except av.FFmpegError as error:
            cause = "is not a video, or was cut off before its index was written"
            raise InputError(f"{self.name}: {cause}") from error
