import cv2
import numpy as np
import pytest
import torch

from tiledet.detections import Detections
from tiledet.formats.frames import Frame
from tiledet.survey import observation


def draw_walker(image, camera, place, heading, height, phase, colour):
    """A stick figure of balls, so that its outline is right from any viewpoint."""
    forward = np.array([np.cos(heading), np.sin(heading), 0])
    side, up, swing = np.cross(forward, [0, 0, 1]), np.array([0, 0, 1]), 0.17 * np.sin(phase) * forward
    bones = [(0.94 * up, 0.9 * up, 0.06), (0.76 * up, 0.52 * up, 0.09)]
    for sign in (-1, 1):
        bones.append((0.5 * up + sign * 0.045 * side, 0.035 * up + sign * (0.05 * side + swing), 0.035))
        bones.append((0.8 * up + sign * 0.1 * side, 0.48 * up + sign * (0.12 * side - swing / 2), 0.027))
    for start, end, radius in bones:
        centres = np.append(place, 0) + np.linspace(start, end, 14) * height
        across = np.cross(centres - camera.centre, up)
        across *= radius * height / np.linalg.norm(across, axis=1, keepdims=True)
        pixels = camera.project(centres)
        radii = np.linalg.norm(camera.project(centres + across) - pixels, axis=1)
        for x, y, r in np.column_stack([pixels, radii])[radii < 200] * 16:
            cv2.circle(image, (round(x), round(y)), round(r), colour, cv2.FILLED, cv2.LINE_8, 4)


def floor_picture(size, seed=0):
    coarse = np.random.default_rng(seed).integers(130, 190, (6, 8, 3), dtype=np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def walking_clip(camera, walks=8, seed=0):
    """An empty view, and frames at 5 a second in which two people at a time walk for 3 s."""
    rng = np.random.default_rng(seed)
    empty = floor_picture(camera.size)
    spots = camera.to_floor(rng.uniform(0.1, 0.95, (2000, 2)) * camera.size)
    heads, feet = (camera.project(np.insert(spots, 2, z, axis=1)) for z in (1.7, 0))
    spots = spots[(np.linalg.norm(heads - feet, axis=1) > 35) & (heads[:, 1] > 0)]
    images = [empty.copy() for _ in range((walks + 1) // 2 * 15)]
    for walk in range(walks):
        heading, speed = np.radians(rng.uniform(0, 360)), rng.normal(1.3, 0.15)
        height, colour = rng.normal(1.7, 0.07), rng.integers(0, 80, 3).tolist()
        for step in range(15):
            place = spots[walk] + (step - 7) / 5 * speed * np.array([np.cos(heading), np.sin(heading)])
            draw_walker(images[walk // 2 * 15 + step], camera, place, heading, height, step * 1.1, colour)
    return empty, [Frame(index + 1, index / 5, image) for index, image in enumerate(images)]


class ShapeFinder:
    """Stands in for the network, which has never seen a stick figure: whatever is new, dark and upright."""

    def __init__(self, background, **_):
        self.background = background

    def __call__(self, image):
        is_new = (image.max(-1) < 105) & (self.background.max(-1) > 105)
        shapes = cv2.morphologyEx(is_new.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        stats = cv2.connectedComponentsWithStats(shapes)[2][1:]
        boxes = [[x, y, x + w, y + h] for x, y, w, h, _ in stats if h > max(2 * w, 20)]
        boxes, count = torch.tensor(boxes).reshape(-1, 4).float(), len(boxes)
        people = Detections.of(boxes, torch.full((count,), 0.95), None, torch.zeros(count, dtype=torch.long))
        return people, torch.full((count,), torch.nan), torch.zeros(count)


@pytest.fixture
def shape_finder(monkeypatch):
    monkeypatch.setattr(observation, "Finder", ShapeFinder)


@pytest.fixture(scope="session")
def clip():
    return walking_clip
