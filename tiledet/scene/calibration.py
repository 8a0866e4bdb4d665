"""Calibration files."""

from pathlib import Path

import cv2
from defusedxml import ElementTree

from tiledet.scene.camera import Camera
from tiledet.scene.document import read_text
from tiledet.scene.tsai import tsai_camera


def read_calibration(path: Path, size: tuple[int, int] | None = None) -> Camera:
    """The camera in a calibration file, rescaled to images of `size` (width, height)."""
    text = read_text(path)
    if "<Intrinsic" in text:
        parts = ElementTree.fromstring(text)
        camera = tsai_camera({key: float(value) for part in parts for key, value in part.attrib.items()})
    else:
        file = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        camera = Camera(
            size=(int(file.getNode("image_width").real()), int(file.getNode("image_height").real())),
            matrix=file.getNode("camera_matrix").mat(),
            distortion=file.getNode("distortion_coefficients").mat(),
            rotation=cv2.Rodrigues(file.getNode("rvec").mat())[0],
            translation=file.getNode("tvec").mat(),
        )
    return camera.resized(size or camera.size)
