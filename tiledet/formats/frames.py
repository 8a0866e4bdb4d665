"""Pictures in and out: images, folders of images, videos and cameras, always as RGB uint8 (H, W, 3)."""

import logging
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.camera_feed import CameraFeed
from tiledet.formats.images import (
    DEFAULT_FPS,
    IMAGE_SUFFIXES,
    Images,
    check_frame_size,
    has_same_aspect,
    list_images,
    natural_key,
    read_image,
    write_image,
)
from tiledet.formats.source import Events, Frame, Offline, Online, Source

__all__ = [
    "IMAGE_SUFFIXES",
    "Events",
    "Frame",
    "Offline",
    "Online",
    "Source",
    "check_frame_size",
    "has_same_aspect",
    "list_images",
    "natural_key",
    "open_source",
    "read_image",
    "video_writer",
    "write_image",
]

MAX_DAMAGED = 250  # OpenCV answers alike for a damaged frame and for the end: this many in a row are the end
RARE_JUMPS = 0.05  # of the frames: a video whose time jumps more often just has a varying rate

logger = logging.getLogger(__name__)

# Each failure is reported here in one line, which the decoders' own messages would bury.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def open_source(
    text: str | Path,
    fps: float | None = None,
    *,
    pixel_aspect: float | str | None = None,
    trust: Path | str | None = None,
) -> Source:
    """Open a video, an image, a folder of images, a stream URL or a camera index.

    `fps` spaces a recorded source's frames evenly, in place of any times that it carries.
    """
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")
    path = Path(text)
    if re.match(r"[a-zA-Z][\w+.-]+://", str(text)) or (str(text).isdecimal() and not path.exists()):
        return CameraFeed(str(text))
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return Images(path, fps)
    return _video_source(path, fps)


@contextmanager
def video_writer(path: Path | str, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a frame to an MPEG-4 video. The first frame sets the size."""
    writer, size, count = cv2.VideoWriter(), (0, 0), 0

    def write(rgb: np.ndarray) -> None:
        nonlocal size, count
        if count == 0:
            size = (rgb.shape[1] + rgb.shape[1] % 2, rgb.shape[0] + rgb.shape[0] % 2)  # the codec's are even
            rate = min(max(round(fps, 2), 0.01), 240)  # its time base has 16 bits
            writer.open(_for_ffmpeg(scratch), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
        writer.write(cv2.cvtColor(cv2.resize(rgb, size), cv2.COLOR_RGB2BGR))
        count += 1

    with atomic_path(Path(path)) as scratch, ExitStack() as cleanup:
        scratch.touch()  # OpenCV would not say why a folder refuses it
        cleanup.callback(writer.release)
        yield write
        writer.release()
        # OpenCV reports no failed write, so the proof is that the file reads back whole.
        written = cv2.VideoCapture(_for_ffmpeg(scratch), cv2.CAP_FFMPEG)
        cleanup.callback(written.release)
        if not written.isOpened() or written.get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise InputError(f"{path}: the video could not be written; is the disk full?")


def _video_source(path: Path, fps: float | None) -> Source:
    with _capture(path) as capture:
        length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        own_fps = capture.get(cv2.CAP_PROP_FPS) or DEFAULT_FPS

    def decode() -> Generator[Frame, None, None]:
        count, damaged, time = 0, 0, -1 / own_fps
        jumps: list[int] = []  # the frames after which time skips ahead
        with _capture(path) as capture:
            while damaged < MAX_DAMAGED:
                if (bgr := capture.read()[1]) is None:
                    damaged += 1
                    continue
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if damaged:
                    logger.warning("%s: is damaged after frame %d; frames left out: %d", path, count, damaged)
                    count, damaged = count + damaged, 0
                elif count and stamp - time > 1.5 / own_fps:
                    jumps.append(count)
                time = stamp if stamp > time else time + 1 / own_fps  # raw streams carry no stamps
                rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
                yield Frame(count + 1, count / fps if fps else time, rgb)
                count += 1
        if count == 0:
            raise InputError(f"{path}: none of the video's frames can be decoded")
        # AVI counts its frames. Others may estimate them from a duration, which the sound can lengthen.
        slack = 0.5 / own_fps if path.suffix.lower() == ".avi" else 0.5
        if count < length and time + slack < (length - 1) / own_fps:
            logger.warning(
                "%s: ends after frame %d of %d, so it may be cut off or damaged", path, count, length
            )
        elif count < length and 0 < len(jumps) < RARE_JUMPS * count:
            logger.warning("%s: time jumps after frame %d, so frames may be missing there", path, jumps[0])

    class Video(Source):
        def read(self, stop: object) -> Generator[Frame, None, None]:
            return decode()

    source = Video()
    source.name, source.length, source.fps, source.files = str(path), length or None, fps or own_fps, (path,)
    return source


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(_for_ffmpeg(path), cv2.CAP_FFMPEG)
    try:
        # FFmpeg would play a text file, with a codec that it calls "ansi".
        if not capture.isOpened() or capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"ansi"):
            raise InputError(f"{path}: is not a video, or was cut off before its index was written")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_frame_size(path, int(width), int(height))
        yield capture
    finally:
        capture.release()


def _for_ffmpeg(path: Path) -> Any:
    """Absolute, or a name with a colon reads as a protocol; and bytes, since not every name is UTF-8."""
    return os.fsencode(path.absolute())
