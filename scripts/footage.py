"""The real sequences that the benchmarks share, and models of them made as a user would make them."""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cafe_truth import write_floor_truth

from tiledet.detections import Detections
from tiledet.formats.frames import open_source
from tiledet.formats.truth import Truth, read_truth

_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Footage:
    """`hog_zoom` brings its people to about the size that OpenCV's HOG was trained for."""

    folder: str
    source: str
    labels: str
    fps: float
    hog_zoom: float


FOOTAGE = {
    "s2l1": Footage("pets09-s2l1", "video.avi", "gt.txt", 7, 2),
    "s2l2": Footage("pets09-s2l2", "frames", "gt.xml", 7, 2),
    "stadtmitte": Footage("tud-stadtmitte", "frames", "gt.txt", 25, 1),
    "cam0": Footage("cafe/cam0", "frames", "../people.csv", 0.5, 0.4),
    "cam1": Footage("cafe/cam1", "frames", "../people.csv", 0.5, 0.4),
}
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
            run_command(
                "init", self.source(name), "--calibration", folder / "calibration.xml", "-o", self.work / name
            )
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

    def truth(self, name: str) -> list[Truth]:
        path = self.data / FOOTAGE[name].folder / FOOTAGE[name].labels
        if path.suffix == ".csv":
            write_floor_truth(path, name, path := self.work / f"{name}.csv")
        labels, count = read_truth(path), open_source(self.source(name)).length or 0
        return [labels.get(number, Truth.of()) for number in range(1, count + 1)]

    def streamed(self, detector, name: str) -> list[Detections]:
        stream = detector.stream()
        return [stream(frame, index / FOOTAGE[name].fps) for index, frame in enumerate(self.frames(name))]
