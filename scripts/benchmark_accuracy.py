"""tiledet beside its peers on real footage, under one scoring.

python scripts/benchmark_accuracy.py DATA WORK --yolox yolox_nano.onnx --hog --detr
python scripts/benchmark_accuracy.py DATA WORK --only s2l1 --set recipe.detector.background_cue=false
python scripts/benchmark_accuracy.py DATA WORK --patch --set recipe=paper
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import footage
import numpy as np
import peers
import scoring

import tiledet
from tiledet.formats.truth import Truth
from tiledet.scene.polygons import inside
from tiledet.scene.scene import Scene


def on_patch(truth: Truth, scene: Scene) -> Truth:
    """With those ignored whose feet are off the scene's floor."""
    feet = scene.camera.to_floor(truth.boxes @ np.array([[0.5, 0], [0, 0], [0.5, 0], [0, 1]]))
    places = np.where(np.isnan(truth.positions), feet, truth.positions)
    return replace(truth, ignore=truth.ignore | ~inside(scene.room.floor, places))


def main() -> None:
    parser = footage.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=footage.LABELLED, default=footage.LABELLED)
    parser.add_argument("--set", nargs="+", default=[], metavar="key=value", help="train with these settings")
    parser.add_argument("--yolox", type=Path, metavar="ONNX")
    parser.add_argument("--hog", action="store_true")
    parser.add_argument("--detr", nargs="?", const="facebook/detr-resnet-50", metavar="WEIGHTS")
    parser.add_argument(
        "--every", type=int, default=1, help="give HOG and DETR, which are slow, every Nth frame"
    )
    parser.add_argument("--patch", action="store_true", help="out of doors, take 100 square metres only")
    parser.add_argument("--eager", action="store_true")
    args = parser.parse_args()
    bench = footage.Bench(args.data, args.work)

    for name in args.only:
        is_patch = args.patch and name in footage.PATCHES
        model = (bench.patch_model if is_patch else bench.model)(name, args.set)
        detector = tiledet.load(model, min_score=0.02, compiled=not args.eager)
        runs = {
            "tiledet": (bench.streamed(detector, name), 1),
            "tiledet, stills": ([detector(frame) for frame in bench.frames(name)], 1),
        }
        # The peers give no floor positions to score.
        has_boxes = footage.FOOTAGE[name].rule not in (scoring.on_floor, scoring.on_street)
        rivals = {
            "YOLOX-nano": args.yolox and (peers.YoloxNano(args.yolox), 1),
            "OpenCV HOG": args.hog and (peers.OpenCvHog(footage.FOOTAGE[name].hog_zoom), args.every),
            "DETR": args.detr and (peers.Detr(args.detr), args.every),
        }
        for label, rival in rivals.items():
            if rival and has_boxes:
                peer, step = rival
                runs[label] = [peer(frame) for frame in islice(bench.frames(name), 0, None, step)], step
        if any(step > 1 for _, step in runs.values()):
            runs["tiledet, same frames"] = runs["tiledet"][0][:: args.every], args.every
        for label, (found, step) in runs.items():
            if is_patch:
                truth = [on_patch(people, detector.scene) for people in bench.truth(name)[::step]]
                figures = scoring.on_boxes(found, truth, bench.size(name))
            else:
                figures = bench.score(name, found, slice(None, None, step))
            print(f"{name:<11}{label:<21}{len(found):>4} frames  {figures}", flush=True)


if __name__ == "__main__":
    main()
