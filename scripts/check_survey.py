"""Measure what tiledet makes of real footage from the video alone, with defaults.

For each sequence, `init` fits a camera, which is held against the labelled boxes and any true camera.
With --train, a model is trained and scored too. Scenes and models in WORK are reused.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from footage import FOOTAGE, Bench, parser, run_command
from scipy.spatial.distance import pdist
from torchvision.ops import box_iou

import tiledet
from tiledet.cli.main import main as command
from tiledet.cli.settings import load_settings
from tiledet.scene.calibration import read_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene, load_scene
from tiledet.scene.tiling import tile_floor
from tiledet.survey.footage import evenly
from tiledet.survey.placement import place
from tiledet.survey.sightings import Sightings

# Settings were chosen on these, and confirmed on the others.
TUNED_ON = [
    "s2l1",
    "s2l2",
    "stadtmitte",
    "cam0",
    "corridor",
    "workshop",
    "mall",
    "overhead",
    "traffic",
    "sofa",
]
GOALS = {"s2l1": 0.96, "s2l2": 0.92, "stadtmitte": 0.93, "campus": 0.82, "kitti": 0.98, "mall": 0.8}
GOALS |= dict.fromkeys(["corridor", "hall", "workshop", "sofa", "one-by-one"], 0.94)
GOALS |= dict.fromkeys(["cam0", "cam1"], 0.9)
# These are scored on the floor, in the world of their calibration, so their models are given it.
ON_FLOOR = ["cam0", "cam1", "view6"]
PETS, PETS_ERROR = ["s2l1", "s2l2", "view6"], 0.05


def calibration(bench: Bench, name: str) -> Path | None:
    return next((bench.data / FOOTAGE[name].folder).glob("calibration.*"), None)


def distance_errors(bench: Bench, name: str, camera: Camera) -> np.ndarray:
    """The relative errors of the distances between the labelled people of each frame."""
    true_camera, errors = read_calibration(calibration(bench, name), camera.size), []
    for people in bench.truth(name):
        boxes, places = people.boxes[~people.ignore], people.positions[~people.ignore]
        if name not in ON_FLOOR:
            places = true_camera.to_floor(np.column_stack([boxes[:, ::2].mean(1), boxes[:, 3]]))
        true, found = pdist(places), pdist(camera.to_floor(true_camera.project(np.insert(places, 2, 0, 1))))
        errors += list(np.abs(found[true > 0] / true[true > 0] - 1))
    return np.nan_to_num(errors, nan=1)


def size_errors(bench: Bench, name: str, camera: Camera) -> np.ndarray:
    """The log of how much larger each labelled person whom the frame does not cut is than expected."""
    boxes = np.concatenate([people.boxes[~people.ignore] for people in bench.truth(name)])
    is_whole = (boxes[:, :2] > 3).all(1) & (boxes[:, 2:] < np.subtract(camera.size, 3)).all(1)
    return place(camera, Sightings.of(boxes[is_whole])).statures


def covered_share(bench: Bench, name: str, scene: Scene) -> float:
    """Of the labelled boxes, those that some tile of the default recipe would match without regression."""
    tiles = tile_floor(scene, **load_settings("train", [])["recipe"]["tiling"]).tiles
    boxes = np.concatenate([people.boxes[~people.ignore] for people in bench.truth(name)])
    true, tiled = (
        torch.from_numpy(each.clip(0, scene.camera.size * 2)).float()
        for each in (boxes[evenly(len(boxes), 1000)], tiles.boxes)
    )
    return float((box_iou(true, tiled).amax(1) > 0.5).float().mean())


def check_camera(bench: Bench, name: str) -> bool:
    folder = bench.work / name
    has_scene = (folder / "preview.png").exists() or command(
        ["init", str(bench.source(name)), "-o", str(folder)]
    ) == 0
    if not has_scene or name == "traffic":
        print("=> a scene" if has_scene else "=> refused")
        return has_scene != (name == "traffic")
    scene = load_scene(folder)
    stated = scene.room.distance_error
    print(f"=> distances are stated to be within {stated:.0%}")
    if FOOTAGE[name].labels and name not in [*ON_FLOOR, "mall"]:
        low, middle, high = np.nanquantile(size_errors(bench, name, scene.camera), [0.25, 0.5, 0.75])
        print(f"=> labelled boxes are {middle:+.0%} in size, half of them within {(high - low) / 2:.0%}")
        print(f"=> {covered_share(bench, name, scene):.1%} of them have a tile at IoU 0.5")
    if not calibration(bench, name):
        return True
    median, most = np.quantile(distance_errors(bench, name, scene.camera), [0.5, 0.9])
    print(
        f"=> distances between people are off by {median:.1%} (median), and nine in ten by under {most:.1%}"
    )
    return median <= min(stated, PETS_ERROR if name in PETS else stated)


def check_model(bench: Bench, name: str, seeds: int) -> bool:
    scene = bench.work / name
    if name in ON_FLOOR and not (scene := bench.work / f"{name}-calibrated").exists():
        run_command("init", bench.source(name), "--calibration", calibration(bench, name), "-o", scene)
    headlines = []
    for seed in range(seeds):
        model = bench.trained(scene.name, scene, [f"seed={seed}"] if seed else [])
        if FOOTAGE[name].labels:
            figures = bench.score(name, bench.streamed(tiledet.load(model, min_score=0.02), name))
            print(f"=> seed {seed}: {figures}", flush=True)
            headlines.append(figures.headline)
    return name not in GOALS or np.mean(headlines) >= GOALS[name]


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FOOTAGE)}; default: all")
    arguments.add_argument("--train", action="store_true", help="also train and score a model of each")
    arguments.add_argument("--seeds", type=int, default=1, help="models whose mean is held to the goal")
    args = arguments.parse_intermixed_args()
    bench, misses = Bench(args.data, args.work), []
    for name in args.names or FOOTAGE:
        print(f"\n{name} ({'tuned on' if name in TUNED_ON else 'held out'})", flush=True)
        if not check_camera(bench, name):
            misses.append(f"{name}'s camera")
        if args.train and name != "traffic" and not check_model(bench, name, args.seeds):
            misses.append(f"{name}'s model")
    print(f"\nShort of their goals: {', '.join(misses) or 'none'}")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
