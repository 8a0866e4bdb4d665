"""The pictures by which a user judges a new scene and its model."""

import cv2
import numpy as np

from tiledet.detections import SITTING
from tiledet.draw.annotate import draw_furniture
from tiledet.draw.style import (
    INK,
    PAPER,
    SITTING_COLOUR,
    STANDING_COLOUR,
    Colour,
    draw_disc,
    draw_lines,
    draw_text,
)
from tiledet.scene.camera import Camera
from tiledet.scene.outlines import figure
from tiledet.scene.scene import PERSON_HEIGHT, Scene

WIDTH = 1280  # pixels, on the longer side
CROP_SIZE = (128, 192)
HORIZON_COLOUR = (96, 165, 250)


def draw_survey(
    scene: Scene,
    picture: np.ndarray | None = None,
    places: np.ndarray | None = None,
    marks: tuple[np.ndarray, np.ndarray] | None = None,
    height: float = PERSON_HEIGHT,
) -> np.ndarray:
    """A metre grid, the horizon, figures `height` metres tall and the unsure boxes, over the scene.

    Args:
        picture: replaces the background.
        places: (N, 2) where the figures stand; by default they are spread over the floor.
        marks: pixels (M, 2) and the floor points (M, 2) that they are said to show.
    """
    zoom = WIDTH / max(scene.camera.size)
    camera, canvas = _canvas(scene.camera, scene.background if picture is None else picture)
    _draw_floor(canvas, camera)
    for place in _spread_places(camera) if places is None else places:
        outline = _figure(camera, place, height)
        if np.isfinite(outline).all():
            draw_lines(canvas, [outline], INK, 4)
            draw_lines(canvas, [outline], STANDING_COLOUR, 2)
    for x1, y1, x2, y2 in np.reshape(scene.room.unsure, (-1, 4)) * zoom:
        draw_lines(canvas, [[(x1, y1), (x2, y1), (x2, y2), (x1, y2)]], SITTING_COLOUR, 2, closed=True)
        draw_text(canvas, "unsure", (x1, y1), 14, INK, fill=SITTING_COLOUR, anchor=(0, 1))
    for number, (pixel, point) in enumerate(zip(*marks or ((), ()), strict=True), 1):
        given = (pixel + 0.5) * zoom - 0.5
        draw_lines(canvas, [[given, camera.project([*point, 0])]], SITTING_COLOUR, 2)
        draw_disc(canvas, given, 4, SITTING_COLOUR)
        draw_text(canvas, str(number), given + 6, 14, INK, fill=SITTING_COLOUR, anchor=(0, 0))
    caption = f"1 m grid, figures {height:.2f} m tall. {describe(scene.camera)}"
    draw_text(canvas, caption, (0, camera.size[1]), 16, PAPER, fill=INK, anchor=(0, 1))
    return canvas


def draw_reach(scene: Scene, kinds: np.ndarray, colours: dict[int, Colour]) -> np.ndarray:
    """The empty view with its furniture, the places walked and sat at, and a tint over `kinds` (h, w)."""
    camera, canvas = _canvas(scene.camera, scene.background)
    for kind, colour in colours.items():
        cover = cv2.resize((kinds == kind).astype(np.float32), camera.size)
        _tint(canvas, 1.1 - cover, 0.5, colour)
    canvas = draw_furniture(canvas, scene)
    for pixel in camera.project(np.insert(np.reshape(scene.room.walked, (-1, 2)), 2, 0, axis=1)):
        draw_disc(canvas, np.nan_to_num(pixel, nan=-9), 3, STANDING_COLOUR)
    for seat in scene.room.proposed_seats:
        if camera.sees(point := (*seat.position, seat.height)):
            draw_text(canvas, seat.id, camera.project(point), 16, INK, fill=SITTING_COLOUR)
    return canvas


def draw_crop(image: np.ndarray, box: np.ndarray, posture: int) -> np.ndarray:
    """One detection's xyxy `box` and its surroundings, at `CROP_SIZE`."""
    low, high = box[:2], box[2:]
    zoom = 0.8 * (CROP_SIZE / (high - low).clip(1)).min()
    shift = (CROP_SIZE - zoom * (low + high)) / 2
    image = cv2.blur(image, (2 * round(0.4 / zoom) + 1,) * 2)
    crop = cv2.warpAffine(image, np.column_stack([zoom * np.eye(2), shift]), CROP_SIZE, flags=cv2.INTER_CUBIC)
    (x1, y1), (x2, y2) = zoom * low + shift, zoom * high + shift
    colour = SITTING_COLOUR if posture == SITTING else STANDING_COLOUR
    draw_lines(crop, [[(x1, y1), (x2, y1), (x2, y2), (x1, y2)]], colour, closed=True)
    return crop


def describe(camera: Camera) -> str:
    return (
        f"Camera {camera.centre[2]:.2f} m up, tilt {camera.tilt_deg:z.1f}, roll {camera.roll_deg:z.1f}, "
        f"field of view {camera.fov_deg:.1f} degrees"
    )


def _canvas(camera: Camera, image: np.ndarray) -> tuple[Camera, np.ndarray]:
    """Both at `WIDTH`."""
    zoom = WIDTH / max(camera.size)
    camera = camera.resized((round(camera.size[0] * zoom), round(camera.size[1] * zoom)))
    return camera, cv2.resize(
        image, camera.size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )


def _draw_floor(canvas: np.ndarray, camera: Camera) -> None:
    """Found pixel by pixel, so that lines bend with any lens and fade where they would merge."""
    pixels = np.stack(np.meshgrid(*map(np.arange, camera.size)), -1)
    for coordinate in np.moveaxis(camera.to_floor(pixels), -1, 0):
        per_pixel = np.hypot(*np.gradient(coordinate)) + 1e-9
        fading = (1.25 - 5 * per_pixel).clip(0, 1)
        _tint(canvas, np.abs(coordinate - coordinate.round()) / per_pixel, 0.55 * fading, (255, 240, 120))
    rise = camera.rays(pixels)[..., 2]
    _tint(canvas, np.abs(rise) / (2 * np.hypot(*np.gradient(rise)) + 1e-12), 1, HORIZON_COLOUR)


def _tint(canvas: np.ndarray, gap: np.ndarray, opacity: np.ndarray | float, colour: tuple[int, ...]) -> None:
    """Paint a line, given each pixel's `gap` to it."""
    cover = np.nan_to_num((1.1 - gap).clip(0, 1) * opacity)[..., None]
    canvas[:] = cover * colour + (1 - cover) * canvas


def _spread_places(camera: Camera) -> np.ndarray:
    """Floor points whose figures are large enough to see, and do not overlap."""
    shares = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 9), np.linspace(0.93, 0.07, 14)), -1).reshape(-1, 2)
    places, boxes = [], np.empty((0, 2, 2))
    for place in camera.to_floor(shares * camera.size):
        outline = _figure(camera, place, PERSON_HEIGHT)
        low, high = outline.min(0), outline.max(0)
        is_clear = ((low > boxes[:, 1]) | (high < boxes[:, 0])).any(1).all()
        if is_clear and 30 < (high - low).max() < 1.5 * WIDTH:
            places.append(place)
            boxes = np.append(boxes, [[low - (150, 20), high + np.array([150, 20])]], 0)
    return np.array(places)


def _figure(camera: Camera, place: np.ndarray, height: float) -> np.ndarray:
    """The outline (P, 2) of someone who stands at `place` and faces the camera."""
    return camera.project(figure(place, height, camera.centre[:2]))
