"""What every fit of a camera shares: a family of lenses, the lean of an edge, and losses that forgive."""

from dataclasses import replace

import numpy as np

from tiledet.scene.camera import Camera

FAR_OFF = 20  # standard errors: what a camera cannot explain at all counts as this


def lens_of(size: tuple[int, int], log_half_width: float, bulge: float) -> Camera:
    """A lens between a pinhole (`bulge` 0) and an equidistant fisheye (1), by a Pade form of the arctangent.

    The half width is the picture's, in focal lengths.
    """
    pinhole = Camera.ideal(size, np.degrees(2 * np.arctan(np.exp(log_half_width))))
    return replace(pinhole, distortion=np.array([4 / 15, 0, 0, 0, 0, 3 / 5, 0, 0]) * bulge)


def edge_lean(camera: Camera, edges: np.ndarray) -> np.ndarray:
    """The angle (E,) in the picture between each edge (E, 2, 2) and the vertical through its middle."""
    middles = edges.mean(1)
    upward = camera.project(camera.centre + camera.rays(middles) + [0, 0, 1e-3]) - middles
    return np.angle((((edges[:, 1] - edges[:, 0]) @ [1, 1j]) * (upward @ [1, -1j])) ** 2) / 2


def robust(errors: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """From `errors` in standard errors, residuals whose squares sum to a weighted Cauchy loss."""
    errors = np.nan_to_num(errors, nan=FAR_OFF).clip(-FAR_OFF, FAR_OFF)
    return np.sign(errors) * np.sqrt(weights * 4 * np.log1p(errors**2 / 4))


def sceptical(errors: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """As `robust`, for Geman and McClure's loss, which levels off: for evidence that is often no evidence."""
    errors = np.nan_to_num(errors, nan=FAR_OFF)
    return errors * np.sqrt(weights / (1 + errors**2 / 6))
