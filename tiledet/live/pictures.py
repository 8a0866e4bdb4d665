"""Whatever a program passes as a frame, as an RGB array; and the same picture at other sizes."""

from os import PathLike
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from tiledet.errors import InputError
from tiledet.formats.images import check_frame_size, read_image, upright_rgb

Picture = np.ndarray | Tensor | Image.Image | str | PathLike[str]


def as_rgb(frame: Picture) -> np.ndarray:
    """A contiguous (H, W, 3) uint8 array."""
    try:
        if isinstance(frame, str | PathLike):
            frame = read_image(Path(frame))
        elif isinstance(frame, Image.Image):
            frame = upright_rgb(frame)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        name = frame if isinstance(frame, str | PathLike) else "the image"
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
    if isinstance(frame, Tensor) and frame.dtype == torch.uint8:
        frame = frame.numpy(force=True)
    if not isinstance(frame, np.ndarray | Tensor):
        given = "None" if frame is None else f"a {type(frame).__name__}"
        raise InputError(f"a frame is an RGB uint8 array or tensor, a PIL image or a path, not {given}")
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or 0 in frame.shape:
        raise InputError(f"a frame is (height, width, 3) RGB uint8, not {tuple(frame.shape)} {frame.dtype}")
    check_frame_size("the frame", frame.shape[1], frame.shape[0])
    return np.require(frame, requirements=["C", "W"])


def from_bgr(frame: np.ndarray) -> np.ndarray:
    """The RGB frame for one that OpenCV has read."""
    if not isinstance(frame, np.ndarray | Tensor | None):
        raise InputError("only an array from OpenCV is BGR: pass a PIL image or a path as it is")
    return cv2.cvtColor(as_rgb(frame), cv2.COLOR_BGR2RGB)


def size_of(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An RGB image at (width, height), without aliasing, just as the exports bring it to size."""
    if size_of(image) == size:
        return image
    planes = torch.from_numpy(image)[None].permute(0, 3, 1, 2)
    planes = F.interpolate(planes, size[::-1], mode="bilinear", antialias=True)
    return planes[0].permute(1, 2, 0).contiguous().numpy()


def small_grey(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The green channel at (width, height) as float32, each pixel the mean of several."""
    step = max(image.shape[1] // (3 * size[0]), 1)
    green = image[step // 2 :: step, step // 2 :: step, 1].astype(np.float32)
    # OpenCV's own area resize is slow at odd ratios. A box of odd width keeps the pixels' centres.
    width = 2 * int(green.shape[1] / size[0] / 2 + 0.25) + 1
    return cv2.resize(cv2.blur(green, (width, width)), size)


def scaling(size: tuple[int, int], to: tuple[int, int]) -> np.ndarray:
    """(3, 3) from the pixels of a picture to those of the same picture at another size."""
    x, y = np.divide(to, size)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def mapped(points: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Points (..., 2) through a (3, 3) homography."""
    moved = points @ motion[:, :2].T + motion[:, 2]
    return moved[..., :2] / moved[..., 2:]


def grown(mask: np.ndarray) -> np.ndarray:
    """A boolean (rows, columns) mask with the eight neighbours of each of its cells."""
    return cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
