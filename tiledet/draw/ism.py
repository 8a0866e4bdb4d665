"""The ISM's reasoning as a picture: votes, segmentations and fitted silhouettes."""

import cv2
import numpy as np
from matplotlib import colormaps

from tiledet.draw.style import INK, PAPER, draw_lines, draw_text
from tiledet.ism.detector import Explanation

PALETTE = (255 * np.array(colormaps["Set2"](range(7)))[:, :3]).astype(int).tolist()


def draw_explanation(image: np.ndarray, explanation: Explanation) -> np.ndarray:
    """Three panels side by side, (H, 3 W, 3), for an (H, W, 3) RGB image and what `explain` says of it."""
    _, scores, figure, _, masks, silhouettes, votes = (each.numpy(force=True) for each in explanation)
    dimmed = 0.4 * image.mean(axis=2, keepdims=True).repeat(3, axis=2)
    segmented, fitted = dimmed.copy(), np.array(image, order="C")
    size = max(image.shape[0] // 32, 10)
    for index in reversed(range(len(scores))):  # The best goes on top.
        colour, mask = PALETTE[index % len(PALETTE)], masks[index]
        strength = np.sqrt(figure[index][mask] / figure[index].max())[:, None]
        segmented[mask] += strength * (colour - segmented[mask])
        outlines, _ = cv2.findContours(
            silhouettes[index].astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        for outline in outlines:
            draw_lines(fitted, [outline[:, 0]], colour, width=max(size // 7, 1), closed=True)
        x, y, width, _ = cv2.boundingRect(silhouettes[index].astype(np.uint8))
        draw_text(
            fitted, f"{scores[index]:.2f}", (x + width / 2, y - 2), size, INK, fill=colour, anchor=(0.5, 1)
        )
    heat = (0.5 * dimmed + _heat_map(votes, *image.shape[:2])).clip(0, 255)
    panels = {
        "Votes": heat.astype(np.uint8),
        "Segmentation": segmented.astype(np.uint8),
        "Silhouettes": fitted,
    }
    for title, panel in panels.items():
        draw_text(panel, title, (0, 0), size, PAPER, fill=INK, anchor=(0, 0))
    return np.hstack(list(panels.values()))


def _heat_map(votes: np.ndarray, height: int, width: int) -> np.ndarray:
    """(height, width, 3) the density of (V, 4) votes for a person's centre, over all scales."""
    cell = max(height, width) / 160
    bins = (max(round(height / cell), 1), max(round(width / cell), 1))
    weights = votes[:, 3] * votes[:, 2]  # A tall person's votes are spread wider.
    density = np.histogram2d(votes[:, 1], votes[:, 0], bins, [(0, height), (0, width)], weights=weights)[0]
    density = cv2.resize(cv2.GaussianBlur(density, (0, 0), 1), (width, height))
    return colormaps["inferno"]((density / max(density.max(), 1e-9)) ** 2, bytes=True)[..., :3]
