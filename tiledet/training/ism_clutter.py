"""Made-up backgrounds: what the virtual humans stand before, and what an entry must not fire on."""

import cv2
import numpy as np


def clutter(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """(height, width) grey in 0..1: panels, bars and blobs of all sizes, mostly upright or level."""
    image = np.full((2 * height, 2 * width), rng.integers(40, 220), np.uint8)
    count = int(height * width / 1000 * np.exp(rng.uniform(-1.5, 1.5)))
    mean, spread = rng.uniform(70, 180), rng.uniform(15, 70)
    # Sizes follow a power law, as in photographs, and the large go behind.
    for size in np.sort(14 / rng.random(count) ** 0.8).clip(max=800)[::-1]:
        centre = rng.uniform(0, 2, 2) * (width, height)
        stretch = np.exp(rng.normal(0, 1))
        angle = rng.normal(0, 2) if rng.random() < 0.75 else rng.uniform(0, 180)
        shape = (centre.tolist(), (size * stretch, size / stretch), angle)
        tone = (float(np.clip(rng.normal(mean, spread), 5, 250)),)
        kind = rng.random()
        corners = cv2.boxPoints(shape).astype(np.int32)
        if kind < 0.5:
            cv2.fillConvexPoly(image, corners, tone)
        elif kind < 0.75:
            cv2.polylines(image, [corners], True, tone, int(rng.integers(2, 10)))
        else:
            cv2.ellipse(image, shape, tone, -1)
    grey = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    for grain in (2, 5, 12, 40):
        noise = rng.standard_normal((height // grain + 2, width // grain + 2), np.float32)
        grey *= 1 + rng.exponential(0.03) * cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    return grey.clip(0, 1)


def photographed(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a lens's blur and a sensor's noise."""
    soft = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.3, 0.8))
    return (soft + rng.uniform(0, 0.008) * rng.standard_normal(grey.shape, np.float32)).clip(0, 1)
