"""Pictures in and out: images, folders of images, videos and cameras, always as RGB uint8 (H, W, 3)."""

import logging
import os
import re
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path

MAX_PIXELS = 64_000_000  # 8K video has 33 million
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
DEFAULT_FPS = 1.0  # for images, which carry no time
READ_AHEAD = 4  # frames
MAX_DAMAGED = 250  # OpenCV answers alike for a damaged frame and for the end: this many in a row are the end
RARE_JUMPS = 0.05  # of the frames: a video whose time jumps more often just has a varying rate

logger = logging.getLogger(__name__)

# Each failure is reported here in one line, which the decoders' own messages would bury.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, its place in the source (from 1) and its time in seconds."""

    number: int
    time: float
    image: np.ndarray

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.image.shape[1], self.image.shape[0]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Frames in order. A recorded source starts from its first frame each time that it is iterated.

    Attributes:
        name: fit for logs, so without a password.
        length: the number of frames that the source announces, if it does.
        files: the files that are read, which no output may replace.
    """

    name: str
    length: int | None
    ask_fps: Callable[[], float]
    frames: Callable[[], Iterator[Frame]]
    files: tuple[Path, ...] = ()
    is_live: bool = False

    @property
    def fps(self) -> float:
        """The average frames a second. Asking a camera takes a connection, so it is done only on demand."""
        return self.ask_fps()

    @property
    def is_sequence(self) -> bool:
        return self.length != 1

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()


def open_source(text: str | Path, fps: float | None = None) -> Source:
    """Open a video, an image, a folder of images, a stream URL or a camera index.

    `fps` spaces a recorded source's frames evenly, in place of any times that it carries.
    """
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")
    path = Path(text)
    if re.match(r"[a-zA-Z][\w+.-]+://", str(text)) or (str(text).isdecimal() and not path.exists()):
        from tiledet.formats.camera_feed import CameraFeed  # which imports this module

        feed = CameraFeed(str(text))
        return Source(name=feed.name, length=None, ask_fps=lambda: feed.fps, frames=feed.frames, is_live=True)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        return _image_source(path, list_images(path), fps or DEFAULT_FPS)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return _image_source(path, [path], fps or DEFAULT_FPS)
    return _video_source(path, fps)


def list_images(folder: Path) -> list[Path]:
    """A folder's images in natural order, 2 before 10. Hidden files and other kinds are left out."""
    images = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and path.is_file()
    ]
    if not images:
        raise InputError(f"{folder}: holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})")
    return sorted(images, key=lambda path: natural_key(path.stem))


def read_image(path: Path | str) -> np.ndarray:
    """An image of any depth or colour model, turned upright as its EXIF says. Transparency is dropped."""
    with Path(path).open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        try:
            image = Image.open(file)
            check_frame_size(path, *image.size)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip at 255
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            return np.array(image.convert("RGB"))
        except InputError:
            raise
        except Image.DecompressionBombError as error:
            raise InputError(f"{path}: is over the limit of {MAX_PIXELS:,} pixels a frame") from error
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"{path}: is damaged, or not an image") from error


def write_image(path: Path | str, rgb: np.ndarray) -> None:
    """Save in the format that the suffix names."""
    path = Path(path)
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: an image's name must end in {' '.join(sorted(IMAGE_SUFFIXES))}")
    with atomic_path(path) as scratch:
        Image.fromarray(rgb).save(scratch, quality=95)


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


def has_same_aspect(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether one (width, height) is the other scaled, but for rounding."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= 0.01


def check_frame_size(name: Path | str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels a frame")


def natural_key(name: str) -> list[int | str]:
    """Sorts names as people count, with 2 before 10."""
    parts = re.split(r"(\d{1,100})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _image_source(path: Path, images: list[Path], fps: float) -> Source:
    def decode() -> Generator[Frame, None, None]:
        damaged = 0
        for index, image in enumerate(images):
            try:
                yield Frame(index + 1, index / fps, read_image(image))
            except InputError as error:
                damaged += 1
                if damaged == len(images):
                    raise
                logger.warning("%s; frame %d is left out", error, index + 1)

    return Source(
        name=str(path),
        length=len(images),
        ask_fps=lambda: fps,
        frames=lambda: _read_ahead(decode()),
        files=tuple(images),
    )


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

    return Source(
        name=str(path),
        length=length or None,
        ask_fps=lambda: fps or own_fps,
        frames=lambda: _read_ahead(decode()),
        files=(path,),
    )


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


def _read_ahead(frames: Generator[Frame, None, None]) -> Iterator[Frame]:
    """Decode on another thread, at most `READ_AHEAD` frames ahead of the consumer."""
    with closing(frames), ThreadPoolExecutor(1, "decode") as decoder:
        pending = deque(decoder.submit(next, frames, None) for _ in range(READ_AHEAD))
        while (frame := pending.popleft().result()) is not None:
            pending.append(decoder.submit(next, frames, None))
            yield frame
