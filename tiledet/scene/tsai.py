"""Tsai's camera model, as in the PETS and TUD calibration files."""

import cv2
import numpy as np

from tiledet.scene.camera import Camera


def tsai_camera(values: dict[str, float]) -> Camera:
    """Convert from Tsai's parameters, by the names that the XML files use. Lengths are millimetres."""
    focal, size = values["focal"], (int(values["width"]), int(values["height"]))
    pitch_x = values["dpx"] if "dpx" in values else values["dx"] * values["ncx"] / values["nfx"]
    pitch_y = values["dpy"] if "dpy" in values else values["dy"]
    scale = focal * np.array([values["sx"] / pitch_x, 1 / pitch_y])
    centre = np.array([values["cx"], values["cy"]])
    corner = float(np.linalg.norm(np.maximum(centre, size - centre) / scale))
    about_x, about_y, about_z = (
        cv2.Rodrigues(axis * values[name])[0]
        for axis, name in zip(np.eye(3), ("rx", "ry", "rz"), strict=True)
    )
    return Camera(
        size=size,
        matrix=np.array([[scale[0], 0, centre[0]], [0, scale[1], centre[1]], [0, 0, 1]]),
        distortion=_rational_lens(values["kappa1"] * focal**2, corner),
        rotation=about_z @ about_y @ about_x,
        translation=np.array([values["tx"], values["ty"], values["tz"]]) / 1000,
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
