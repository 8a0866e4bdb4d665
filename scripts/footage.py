"""The real sequences that the benchmarks share, and models of them made as a user would make them."""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scoring
import torch
from cafe_truth import write_floor_truth

from tiledet.detections import Detections
from tiledet.formats.frames import open_source
from tiledet.formats.truth import Truth, read_truth
from tiledet.scene.calibration import read_calibration
from tiledet.scene.camera import Camera

_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Footage:
    """A sequence, filmed at `fps`, whose `labels` are scored by `rule`.

    `hog_zoom` brings its people to about the size that OpenCV's HOG was trained for.
    """

    folder: str
    source: str
    fps: float
    labels: str | None = None
    rule: scoring.Rule | None = None
    hog_zoom: float = 1


FOOTAGE = {
    "s2l1": Footage("pets09-s2l1", "video.avi", 7, "gt.txt", scoring.on_boxes, hog_zoom=2),
    "view6": Footage("pets09-s2l1-view6", "video.mp4", 7, "../pets09-s2l1/gt.txt", scoring.on_street),
    "s2l2": Footage("pets09-s2l2", "frames", 7, "gt.xml", scoring.on_boxes, hog_zoom=2),
    "stadtmitte": Footage("tud-stadtmitte", "frames", 25, "gt.txt", scoring.on_boxes),
    "campus": Footage("tud-campus", "frames", 25, "gt.txt", scoring.on_boxes),
    "kitti": Footage("kitti-17", "video.mp4", 10, "gt.txt", scoring.on_near_boxes),
    "mall": Footage("mall", "video.mp4", 2, "heads.csv", scoring.on_heads, hog_zoom=2),
    "cam0": Footage("cafe/cam0", "frames", 0.5, "../people.csv", scoring.on_floor, hog_zoom=0.4),
    "cam1": Footage("cafe/cam1", "frames", 0.5, "../people.csv", scoring.on_floor, hog_zoom=0.4),
    "one-by-one": Footage("one-by-one", "video.mp4", 10, "boxes.txt", scoring.on_visible_boxes),
    "corridor": Footage("clips/corridor", "video.mp4", 25, "boxes.txt", scoring.on_visible_boxes),
    "hall": Footage("clips/hall", "video.mp4", 30, "boxes.txt", scoring.on_visible_boxes),
    "workshop": Footage("clips/workshop", "video.mp4", 15, "boxes.txt", scoring.on_visible_boxes),
    "sofa": Footage("clips/sofa", "video.mp4", 12, "boxes.txt", scoring.on_visible_boxes),
    "overhead": Footage("clips/overhead", "video.mp4", 30),
    "traffic": Footage("clips/traffic", "video.mp4", 25),
}
LABELLED = [name for name, footage in FOOTAGE.items() if footage.labels]
# About 100 square metres of the paving, since the paper's tiles cannot cover a whole street.
_JUNCTION = [[-12, -13], [-2, -13], [-2, -3], [-12, -3]]
PATCHES = {"s2l1": _JUNCTION, "s2l2": _JUNCTION, "stadtmitte": [[3, 1], [14, 1], [14, 10], [3, 10]]}


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    arguments.add_argument("data", type=Path, metavar="DATA", help="the folder that holds the sequences")
    arguments.add_argument(
        "work", type=Path, metavar="WORK", help="for scenes and models; those in it are reused"
    )
    return arguments


def run_command(*words: object) -> tuple[float, float]:
    """Run `tiledet`, and return its seconds and its main process's peak memory in MB."""
    return run_python("-m", "tiledet", *words)


def run_python(*words: object) -> tuple[float, float]:
    # A child's peak memory starts from its parent's, so a small process stands between.
    result = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, words)], stdout=subprocess.PIPE, check=True
    )
    seconds, kilobytes = map(float, result.stdout.split())
    return seconds, kilobytes / 1024


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path

    def source(self, name: str) -> Path:
        return self.data / FOOTAGE[name].folder / FOOTAGE[name].source

    def scene(self, name: str) -> Path:
        """The scene that came with the footage, or else one straight from `init`."""
        folder = self.data / FOOTAGE[name].folder
        if (folder / "scene.yaml").exists():
            return folder
        if not (self.work / name).exists():
            given = [word for file in folder.glob("calibration.xml") for word in ("--calibration", file)]
            run_command("init", self.source(name), *given, "-o", self.work / name)
        return self.work / name

    def patch_model(self, name: str, overrides: Sequence[str] = ()) -> Path:
        """A model of the scene with its floor cut down to one of the `PATCHES`."""
        file = self.scene(name) / "patch.yaml"
        file.write_text(f"{(file.parent / 'scene.yaml').read_text()}floor: {PATCHES[name]}\n")
        return self.trained(f"{name}-patch", file, overrides)

    def model(self, name: str, overrides: Sequence[str] = ()) -> Path:
        return self.trained(name, self.scene(name), overrides)

    def trained(self, name: str, scene: Path, overrides: Sequence[str] = ()) -> Path:
        model = self.work / ("-".join([name, *overrides]) + ".tiledet")
        if not model.exists():
            seconds, memory = run_command("train", scene, "-o", model, *overrides)
            print(
                f"{model.name}: {seconds:.0f} s, {memory:.0f} MB of memory, "
                f"{model.stat().st_size / 1e6:.1f} MB on disk",
                flush=True,
            )
        return model

    def frames(self, name: str) -> Iterator[np.ndarray]:
        return (frame.image for frame in open_source(self.source(name)))

    def size(self, name: str) -> tuple[int, int]:
        return next(self.frames(name)).shape[1::-1]

    def truth(self, name: str) -> list[Truth]:
        """The people of each frame. Mall's are heads, as boxes of no size."""
        path = self.data / FOOTAGE[name].folder / FOOTAGE[name].labels
        if path.name == "people.csv":
            write_floor_truth(path, name, path := self.work / f"{name}.csv")
        labels = scoring.read_heads(path) if path.name == "heads.csv" else read_truth(path)
        count = open_source(self.source(name)).length or 0
        truth = [labels.get(number, Truth.of()) for number in range(1, count + 1)]
        if name == "view6":
            camera = self._camera(name)
            return [scoring.as_seen_by(camera, people) for people in truth]
        return truth

    def score(
        self, name: str, found: Sequence[Detections], frames: slice | Sequence[int] = slice(None)
    ) -> scoring.Figures:
        """Score by the sequence's own rule. The first figure is the one to quote.

        Args:
            found: a `Detections` for each frame, with low scores kept for AP.
            frames: the indices, from 0, of the frames that `found` is about, if it is not all.
        """
        truth = self.truth(name)
        truth = truth[frames] if isinstance(frames, slice) else [truth[index] for index in frames]
        if name == "view6":  # Only those whom the first view shows were labelled.
            camera = self._camera("s2l1")
            found = [people[torch.from_numpy(scoring.shows(camera, people.positions))] for people in found]
        return FOOTAGE[name].rule(found, truth, self.size(name))

    def _camera(self, name: str) -> Camera:
        return read_calibration(self.data / FOOTAGE[name].folder / "calibration.xml")

    def streamed(self, detector, name: str) -> list[Detections]:
        stream = detector.stream()
        return [stream(frame, index / FOOTAGE[name].fps) for index, frame in enumerate(self.frames(name))]
