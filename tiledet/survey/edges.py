"""Straight edges, which in most built places are upright, or level and in two directions at a right angle."""

import cv2
import numpy as np

from tiledet.scene.camera import Camera
from tiledet.survey.footage import shrunk

WORKING_SIDE = 1000  # pixels
SHORTEST, FULL_LENGTH = (
    0.025,
    0.1,
)  # of the picture's diagonal: an edge counts by its length, up to the second
MAX_EDGES = 300
BUILT_SPREAD, END_SPREAD = 0.008, 0.6  # how true builders work, in radians, and an edge's end, in pixels
# The shares of edges along each of a building's three directions, of other level ones, and of all the rest.
ALIGNED, LEVEL, STRAY = 0.2, 0.25, 0.15
CEILING = 2  # on the factor by which chance adds to an aligned edge's likelihood
EDGE_WORTH, ALL_WORTH = 0.5, 25  # in independent observations, since a building's edges share their errors


class Edges:
    """The longest straight edges of a picture, inside the xyxy box `content`.

    Attributes:
        ends: (E, 2, 2) pixels.
        spreads: (E,) the standard errors of their directions, in radians.
        weights: (E,) what each is worth.
    """

    def __init__(self, image: np.ndarray, content: np.ndarray) -> None:
        grey = cv2.cvtColor(shrunk(image, WORKING_SIDE), cv2.COLOR_RGB2GRAY)
        zoom, diagonal = image.shape[1] / grey.shape[1], np.linalg.norm(content[2:] - content[:2])
        lines = cv2.createLineSegmentDetector().detect(grey)[0]
        ends = np.reshape([] if lines is None else lines, (-1, 2, 2)) * zoom
        # The picture's own border is as straight as any wall.
        middles, margin = ends.mean(1), 0.015 * diagonal
        ends = ends[((middles > content[:2] + margin) & (middles < content[2:] - margin)).all(1)]
        lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        longest = np.argsort(-lengths)[: min(MAX_EDGES, (lengths > SHORTEST * diagonal).sum())]
        self.ends, lengths = ends[longest], lengths[longest]
        self.spreads = np.hypot(BUILT_SPREAD, END_SPREAD * zoom / lengths)
        weights = EDGE_WORTH * np.minimum(lengths / diagonal / FULL_LENGTH, 1)
        self.weights = weights * ALL_WORTH / max(weights.sum(), ALL_WORTH)

    def misfit(self, camera: Camera, yaws: np.ndarray | float, slack: float = 1) -> np.ndarray:
        """(..., 2 E) residuals whose squares sum to twice the edges' negative log likelihood.

        `yaws` (...) are radians by which the walls are turned from the floor's axes. With more `slack`,
        edges draw the camera from further off.
        """
        first, last = np.moveaxis(camera.rays(self.ends), 1, 0)
        normals, middles = _unit(np.cross(first, last)), _unit(first + last)
        cos, sin = np.cos(yaws), np.sin(yaws)
        zero = 0 * cos
        directions = np.stack([(cos, -sin, zero), (sin, cos, zero), (zero, zero, zero + 1)], -1)
        sines = directions @ normals.T / np.sqrt((1 - (directions @ middles.T) ** 2).clip(1e-4))
        spreads = self.spreads * slack
        errors = np.take_along_axis(sines, np.abs(sines).argmin(0)[None], 0)[0] / spreads

        # Near the horizon a level edge of any direction looks horizontal, so there a match proves little.
        flattening = np.hypot(middles[:, 2], spreads)
        by_chance = (STRAY + LEVEL * flattening / (1 - normals[:, 2] ** 2 + spreads**2)) / np.pi
        at_best = ALIGNED / (np.sqrt(2 * np.pi) * spreads)
        likelihoods = at_best * (1 + errors**2 / 4) ** -2.5 + by_chance
        losses = np.log((at_best + by_chance) / likelihoods), np.log(CEILING / (1 + by_chance / at_best))
        astray, ordinary = (np.sqrt(2 * self.weights * np.nan_to_num(loss, nan=4).clip(0)) for loss in losses)
        return np.concatenate(np.broadcast_arrays(np.copysign(astray, errors), ordinary), -1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
