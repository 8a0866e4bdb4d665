"""Pictures in and out: images, folders of images, videos and cameras, always as RGB uint8 (H, W, 3)."""

import math
import os
import re
from pathlib import Path

from tiledet.errors import InputError
from tiledet.formats.address import looks_like_address
from tiledet.formats.camera_feed import CameraFeed
from tiledet.formats.images import (
    IMAGE_SUFFIXES,
    MAX_PIXEL_ASPECT,
    Images,
    check_frame_size,
    has_same_aspect,
    list_images,
    natural_key,
    read_image,
    write_image,
)
from tiledet.formats.source import Events, Frame, Offline, Online, Source
from tiledet.formats.video import VideoFile
from tiledet.formats.video_writer import video_writer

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


def open_source(
    text: str | Path,
    fps: float | None = None,
    *,
    pixel_aspect: float | str | None = None,
    trust: Path | str | None = None,
) -> Source:
    """Open a video, an image, a folder of images, a stream URL or a camera index.

    Args:
        fps: spaces a recording's frames evenly, in place of any times that it carries. A URL that
            serves one picture is asked this often.
        pixel_aspect: a pixel's width to its height, such as 1.09 or "12:11", in place of the source's tag.
            Frames are stretched in width until their pixels are square.
        trust: a PEM file with a camera's own certificate, or with the authority that signed it.
    """
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"the frame rate must be above 0, not {fps}")
    aspect = None if pixel_aspect is None else _ratio(str(pixel_aspect))
    path = Path(text)
    if not os.path.exists(path):  # noqa: PTH110 - the path's own method may raise, and quote a password
        if str(text).isdecimal() or looks_like_address(str(text)):
            return CameraFeed(str(text), fps=fps, pixel_aspect=aspect, trust=Path(trust) if trust else None)
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return Images(path, fps, aspect)
    return VideoFile(path, fps, aspect)


def _ratio(text: str) -> float:
    number = r"\s*(\d+(?:[.,]\d+)?)\s*"
    if parts := re.fullmatch(f"{number}(?:[:/]{number})?", text):
        width, height = (float(part.replace(",", ".")) for part in parts.groups("1"))
        if height and 1 / MAX_PIXEL_ASPECT <= width / height <= MAX_PIXEL_ASPECT:
            return width / height
    limits = f"from 1:{MAX_PIXEL_ASPECT} to {MAX_PIXEL_ASPECT}:1"
    raise InputError(f"the pixel aspect must be a ratio {limits}, such as 12:11 or 1.09, not {text}")
