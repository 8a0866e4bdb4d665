"""Still pictures in and out, always as RGB uint8 (H, W, 3)."""

import logging
import re
import threading
import warnings
from collections.abc import Generator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path
from tiledet.formats.source import Frame, Source

MAX_PIXELS = 64_000_000  # 8K video has 33 million
MAX_PIXEL_ASPECT = 4  # a pixel's longer side to its shorter; a recorder's half-width modes have 2
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
DEFAULT_FPS = 1.0  # for images, which carry no time

logger = logging.getLogger(__name__)


class Images(Source):
    """An image, or a folder's images, evenly spaced in time."""

    def __init__(self, path: Path, fps: float | None = None, pixel_aspect: float | None = None) -> None:
        self.name = str(path)
        self.files = tuple(list_images(path)) if path.is_dir() else (path,)
        self.length = len(self.files)
        self.fps, self._pixel_aspect = fps or DEFAULT_FPS, pixel_aspect

    def read(self, stop: threading.Event) -> Generator[Frame, None, None]:
        damaged = 0
        for index, file in enumerate(self.files):
            try:
                yield Frame(index + 1, index / self.fps, _read(file, self._pixel_aspect))
            except InputError as error:
                damaged += 1
                if damaged == self.length:
                    raise
                logger.warning("%s; frame %d is left out", error, index + 1)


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
    """An image of any depth or colour model, turned upright as its EXIF says. Transparency is dropped.

    Its pixels stay as they are stored, which is what a scene's camera and a mask refer to.
    """
    return _read(path, pixel_aspect=1)


def _read(path: Path | str, pixel_aspect: float | None) -> np.ndarray:
    with Path(path).open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        try:
            image: Image.Image = Image.open(file)
            width = square_width(image.width, pixel_aspect or _tagged_aspect(image))
            check_frame_size(path, max(width, image.width), image.height)
            if width != image.width:
                image = image.resize((width, image.height))
            return upright_rgb(image)
        except InputError:
            raise
        except Image.DecompressionBombError as error:
            raise InputError(f"{path}: is over the limit of {MAX_PIXELS:,} pixels a frame") from error
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"{path}: is damaged, or not an image") from error


def upright_rgb(image: Image.Image) -> np.ndarray:
    """A PIL image's pixels, turned as its EXIF says."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip at 255
        return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
    return np.array(image.convert("RGB"))


def _tagged_aspect(image: Image.Image) -> float:
    """A PNG's or a JPEG's tag, as FFmpeg writes it into the frames that it extracts."""
    is_ratio = image.info.get("jfif_unit") == 0
    width, height = image.info.get("jfif_density" if is_ratio else "aspect", (1, 1))
    return width / height if height else 1


def write_image(path: Path | str, rgb: np.ndarray) -> None:
    """Save in the format that the suffix names."""
    path = Path(path)
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: an image's name must end in {' '.join(sorted(IMAGE_SUFFIXES))}")
    with atomic_path(path) as scratch:
        Image.fromarray(rgb).save(scratch, quality=95)


def square_width(width: int, pixel_aspect: float) -> int:
    """The width in square pixels. A tag that no camera could have counts for nothing."""
    is_credible = 1 / MAX_PIXEL_ASPECT <= pixel_aspect <= MAX_PIXEL_ASPECT
    return max(1, round(width * pixel_aspect)) if is_credible else width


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
