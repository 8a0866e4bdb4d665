"""What happens to a camera's picture in the field, done to real footage. Training uses none of this code.

A condition takes RGB uint8 frames and a random generator, and yields the changed frames.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from tiledet.formats.frames import open_source
from tiledet.scene.camera import Camera

Frames = Iterable[np.ndarray]
Condition = Callable[[Frames, Generator], Iterator[np.ndarray]]

NIGHT_FILTER = "lutyuv=y=16+(val-16)*0.15:u=128:v=128,noise=alls=8:allf=t"


def exposed(gain: float | Callable[[int], float] = 1.0, noise: float = 2.0) -> Condition:
    """The picture times `gain`, which may depend on the frame's index, with `noise` in grey levels."""

    def condition(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
        grain = np.zeros(0, np.float32)
        for index, frame in enumerate(frames):
            if len(grain) != 2 * frame.size:  # Drawing each frame's noise would take longer than detecting.
                grain = noise * rng.standard_normal(2 * frame.size, np.float32)
            own = grain[rng.integers(frame.size) :][: frame.size].reshape(frame.shape)
            yield cv2.addWeighted(frame, gain(index) if callable(gain) else gain, own, 1, 0, dtype=cv2.CV_8U)

    return condition


def fog(top: float = 0.08, bottom: float = 0.35, veil: float = 190) -> Condition:
    """Leaves these shares of the contrast at the picture's top and its bottom."""

    def condition(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
        foggy = (
            veil + (frame - np.float32(veil)) * np.linspace(top, bottom, len(frame), dtype="f")[:, None, None]
            for frame in frames
        )
        return exposed(1, 1)(foggy, rng)

    return condition


def encoded(*options: str, fps: float = 10) -> Condition:
    """Through FFmpeg's H.264 encoder, with these of its options."""

    def condition(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
        first = next(frames := iter(frames))
        raw = f"-f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {fps} -i -"
        command = f"ffmpeg -v error {raw} -c:v libx264 -threads 1 -preset ultrafast -pix_fmt yuv420p".split()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "video.mp4"
            with subprocess.Popen([*command, *options, path], stdin=subprocess.PIPE) as ffmpeg:
                ffmpeg.stdin.writelines(frame.tobytes() for frame in chain([first], frames))
            yield from (frame.image for frame in open_source(path))

    return condition


def rain(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
    for frame in frames:
        height, width = frame.shape[:2]
        tops = rng.uniform(0, (width, height), (600, 2))
        streaks = np.stack([tops, tops + rng.uniform(0.02, 0.06, (600, 1)) * height * (0.2, 1)], 1)
        streaked = cv2.polylines(frame.copy(), streaks.astype(np.int32), False, (220,) * 3, 1, cv2.LINE_AA)
        yield cv2.addWeighted(frame, 0.45, streaked, 0.35, 20)


def snow(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
    flakes, sizes = rng.random((700, 2)), rng.uniform(0.3, 1, 700) ** 3
    for index, frame in enumerate(frames):
        snowy, places = (
            frame.copy(),
            (flakes + index * sizes[:, None] * (0.02, 0.06)) % 1 * frame.shape[1::-1],
        )
        for place, size in zip(places.astype(int).tolist(), sizes, strict=True):
            cv2.circle(snowy, place, round(size * len(frame) / 150), (240,) * 3, -1, cv2.LINE_AA)
        yield cv2.addWeighted(frame, 0.15, snowy, 0.7, 25)


def with_lying_snow(view: np.ndarray, frames: Frames) -> Iterator[np.ndarray]:
    """The lower two thirds of the empty `view` turn white, and whatever differs from it stays."""
    for frame in frames:
        is_bare = cv2.medianBlur(cv2.absdiff(frame, view).max(2), 5) < 30
        is_bare[: len(frame) // 3] = False
        yield np.where(is_bare[..., None], np.uint8(215), frame)


def headlights(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
    """At dusk, a beam sweeps across the ground every 40 frames."""
    y, x = np.mgrid[0:1:48j, 0:1:64j].astype(np.float32)
    rows = rng.uniform(0.35, 0.9, 64).tolist()

    def lit(index: int, frame: np.ndarray) -> np.ndarray:
        sweep, step = divmod(index, 40)
        beam = np.exp(-(((x - step / 20 + 0.4) / 0.2) ** 2) - ((y - rows[sweep % 64]) / 0.1) ** 2)
        return frame * cv2.resize(0.45 + 1.5 * beam, frame.shape[1::-1])[..., None]

    return exposed(1, 3)((lit(*each) for each in enumerate(frames)), rng)


def flicker(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
    """Mains light against a rolling shutter: bands that wander, and a brightness that jumps."""
    for index, frame in enumerate(frames):
        bands = 1 + 0.12 * np.sin(np.linspace(0, 20, len(frame)) + 1.3 * index) + rng.normal(0, 0.06)
        yield cv2.convertScaleAbs(frame * bands.astype(np.float32)[:, None, None])


def shake(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
    """A pole in the wind, by up to 3 px each way."""
    return (moved(frame, shift=rng.uniform(-3, 3, 2)) for frame in frames)


def motion(size: tuple[int, int], shift=(0, 0), degrees: float = 0, zoom: float = 1) -> np.ndarray:
    """(2, 3) a turn and a zoom about the picture's middle, and then a shift."""
    return cv2.getRotationMatrix2D(np.divide(size, 2), degrees, zoom) + np.column_stack(
        [np.zeros((2, 2)), shift]
    )


def moved(frame: np.ndarray, **how) -> np.ndarray:
    size = frame.shape[1::-1]
    return cv2.warpAffine(frame, motion(size, **how), size, borderMode=cv2.BORDER_REFLECT)


def covered(share: float, side: str = "left", cover: str = "dark") -> Condition:
    """Something over one side of the lens, out of focus: "dark", "bright" or "cloth"."""

    def condition(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
        weave = rng.uniform(40, 180, (30, 40, 3)).astype(np.float32)
        colours = {"dark": 0 * weave + 15, "bright": 0 * weave + 215, "cloth": weave}[cover]
        y, x = np.mgrid[0:1:96j, 0:1:128j].astype(np.float32)
        depth = {"left": x, "right": 1 - x, "top": y, "bottom": 1 - y}[side]
        opacity = (0.5 + (share - depth) / 0.04).clip(0, 1)

        def hidden(frame: np.ndarray) -> np.ndarray:
            over, weight = (cv2.resize(each, frame.shape[1::-1]) for each in (colours, opacity))
            return cv2.blendLinear(over.astype(np.uint8), frame, weight, 1 - weight)

        return exposed()(map(hidden, frames), rng)

    return condition


def smeared(frames: Frames, rng: Generator) -> Iterator[np.ndarray]:
    """Lost packets: from about the middle down, the decoder repeats the last row that it had."""
    for frame in frames:
        last = int(len(frame) * rng.uniform(0.47, 0.53))
        yield np.concatenate([frame[:last], frame[last : last + 1].repeat(len(frame) - last, 0)])


def with_shadows(view: np.ndarray, rng: Generator) -> np.ndarray:
    """The hard shadows of a tree, in blotches that are about as large as people."""
    height, width = view.shape[:2]
    knots = rng.standard_normal((int(rng.integers(8, 20)), int(rng.integers(25, 60))), np.float32)
    pattern = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    shade = (4 * (pattern - rng.uniform(0.3, 1))).clip(0, 1) * rng.uniform(0.45, 0.7)
    return (view * (1 - shade[..., None])).astype(np.uint8)


def with_parasol(view: np.ndarray, camera: Camera, place: np.ndarray, rng: Generator) -> np.ndarray:
    """A furled parasol on its foot, at a `place` (2,) on the floor."""
    view, top, width = view.copy(), rng.uniform(1.7, 2.2), rng.uniform(0.14, 0.25)
    right = np.append(camera.rotation[0, :2], 0)
    cloth = [
        (0.03, top),
        (0.7 * width, 0.8 * top),
        (0.6 * width, 0.6 * top),
        (width, rng.uniform(0.3, 0.45) * top),
    ]
    parts = [([(0.2, 0.1), (0.2, 0)], (70,) * 3), ([(0.03, top), (0.03, 0)], (50,) * 3)]
    for outline, colour in [*parts, (cloth, rng.uniform(10, 130, 3).tolist())]:
        both_sides = [*outline, *((-across, up) for across, up in reversed(outline))]
        points = [np.append(place, up) + across * right for across, up in both_sides]
        cv2.fillPoly(view, [np.rint(16 * camera.project(points)).astype(np.int32)], colour, cv2.LINE_AA, 4)
    return view


# Those in which a person could see everyone, and so must the detector.
WEATHER: dict[str, Condition] = {
    "daylight": lambda frames, rng: iter(frames),
    "night": encoded("-vf", NIGHT_FILTER),
    "fog": fog(),
    "rain": rain,
    "snow": snow,
    "headlights": headlights,
    "flicker": flicker,
    "shake": shake,
    "low bit rate": encoded("-b:v", "100k", "-preset", "veryfast"),
}
