"""Tsai's camera model, as in the PETS and TUD calibration files."""

import cv2
import numpy as np

from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.fields import Fields


def tsai_camera(fields: Fields, size: tuple[int, int]) -> Camera:
    """Convert to OpenCV's model. The translation keeps the file's unit."""

    def positive(name: str) -> float:
        if (value := fields.number(name)) < 1e-9:
            raise InputError(f"{name}: should be above 0")
        return value

    pitch_x = positive("dpx") if fields.find("dpx") else positive("dx") * positive("ncx") / positive("nfx")
    pitch_y = positive("dpy" if fields.find("dpy") else "dy")
    focal = positive("focal")
    scale = focal * np.array([positive("sx") / pitch_x, 1 / pitch_y])
    centre = np.array([fields.number("cx"), fields.number("cy")])
    corner = float(np.linalg.norm(np.maximum(centre, size - centre) / scale))
    kappa = fields.number("kappa1") * focal**2
    if corner > 20 or not -0.25 < kappa * corner**2 < 10:
        raise InputError("focal, kappa1 and the pixel's size do not describe a lens")
    angles = np.diag([fields.number(name) for name in ("rx", "ry", "rz")])
    about_x, about_y, about_z = (cv2.Rodrigues(turn)[0] for turn in angles)
    return Camera(
        size=size,
        matrix=np.array([[scale[0], 0, centre[0]], [0, scale[1], centre[1]], [0, 0, 1]]),
        distortion=_rational_lens(kappa, corner),
        rotation=about_z @ about_y @ about_x,
        translation=np.array([fields.number(name) for name in ("tx", "ty", "tz")]),
    )


def _rational_lens(kappa: float, corner: float) -> np.ndarray:
    """OpenCV's coefficients for the lens with `ideal = bent * (1 + kappa * bent**2)`.

    Tsai's polynomial undoes distortion and OpenCV's applies it, so one is fitted to the other, out to
    twice the radius of the image's `corner` for the sake of people who are partly outside.
    """
    reach = 2 * corner if kappa >= 0 else min(2 * corner, 0.8 / np.sqrt(-3 * kappa))
    bent = np.linspace(0, reach, 200)
    gain = 1 / (1 + kappa * bent**2)
    powers = (bent / gain)[:, None] ** [2, 4, 6]
    # gain = (1 + numerator) / (1 + denominator) is linear in the coefficients once multiplied out.
    k1, k2, k3, k4, k5, k6 = np.linalg.lstsq(np.hstack([powers, -gain[:, None] * powers]), gain - 1, 1e-9)[0]
    return np.array([k1, k2, 0, 0, k3, k4, k5, k6])
