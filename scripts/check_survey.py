"""Run `tiledet init` with no calibration on real footage, and score its cameras against the true ones.

Usage: python scripts/check_survey.py DATA
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.distance import pdist

from tiledet.cli.main import main as tiledet
from tiledet.formats.truth import read_truth
from tiledet.scene.calibration import read_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import load_scene

# The largest error where the footage should settle the camera, and where a refusal would do.
MAX_ERROR, USABLE_ERROR = 0.1, 0.2
# The footage, the options, and whether it should settle the camera.
RUNS = [
    ("pets09-s2l1/video.avi", [], True),
    ("pets09-s2l2/frames", [], True),
    ("tud-stadtmitte/frames", [], False),
    ("tud-stadtmitte/frames", ["--fov", "15", "--camera-height", "1.65"], False),
    ("tud-campus/frames", [], False),
    ("one-by-one/video.mp4", [], False),
]


def distance_error(camera: Camera, folder: Path) -> float:
    """The median relative error of the distance between two labelled people in one frame."""
    true_camera = read_calibration(folder / "calibration.xml")
    errors = []
    for people in read_truth(next(folder.glob("gt.*"))).values():
        boxes = people.boxes[~people.ignore]
        feet = np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])
        true, found = pdist(true_camera.to_floor(feet)), pdist(camera.to_floor(feet))
        errors += list(np.abs(found[true > 0] / true[true > 0] - 1))
    return float(np.median(np.nan_to_num(errors, nan=np.inf)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sequences")
    data = parser.parse_args().data
    failures = 0
    for name, options, must_fit in RUNS:
        print(f"\n{name}", *options, flush=True)
        folder = (data / name).parent
        with TemporaryDirectory() as scene:
            start = time.process_time()
            is_refused = tiledet(["init", str(data / name), *options, "-o", scene]) != 0
            print(f"=> {'refused' if is_refused else 'fitted'} in {time.process_time() - start:.0f} s of CPU")
            failures += is_refused and must_fit
            if not is_refused and (folder / "calibration.xml").exists():
                error = distance_error(load_scene(scene).camera, folder)
                print(f"=> distances between people are off by {error:.1%} (median)")
                failures += error > (MAX_ERROR if must_fit else USABLE_ERROR)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
