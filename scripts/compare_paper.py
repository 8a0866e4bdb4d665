"""Section 5 of Dibra et al.: standing people, no gate, and the peers' impossible boxes pruned.

    python scripts/compare_paper.py DATA WORK --yolox yolox_nano.onnx --detr

Writes a precision-recall plot for each comparison and scene into WORK.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import footage
import numpy as np
import peers
import torch
from check_restaurant import composer_of

import tiledet
from tiledet.detections import SITTING, STANDING, Detections
from tiledet.draw.curves import plot_curves
from tiledet.evaluation.metrics import score_best_scaling, score_floor
from tiledet.formats.truth import Truth
from tiledet.scene.scene import Scene
from tiledet.synth.film import stills
from tiledet.synth.restaurant import write_restaurant

Find = Callable[[np.ndarray], Detections]


def tiles(model: Path, *, own_weights: bool = True, sitting: bool = True) -> Find:
    detector = tiledet.load(model, min_score=0.005, compiled=False)
    bank = detector.module.bank
    if not own_weights:
        for shared_out in (bank.own, bank.pooled):
            shared_out.zero_()
        for shared_out in (bank.bias, bank.medians):
            shared_out.fill_(shared_out.median())
    if not sitting:
        bank.bias[bank.postures == SITTING] = -1e3
    return lambda frame: (people := detector(frame))[people.postures == STANDING]


def pruned(peer: Find, scene: Scene) -> Find:
    """Without the boxes that are under half or over twice as tall as a person on their bottom edge."""
    camera = scene.camera

    def find(frame: np.ndarray) -> Detections:
        people = peer(frame)
        left, top, right, bottom = people.boxes.numpy().T
        feet = camera.to_floor(np.stack([(left + right) / 2, bottom], axis=1))
        heads = camera.project(np.column_stack([feet, np.full(len(feet), 1.7)]))
        ratio = (bottom - top) / (bottom - heads[:, 1].clip(0))
        return people[torch.from_numpy((ratio > 0.5) & (ratio < 2))]

    return find


def standing_only(truth: Truth) -> Truth:
    """A standing detection on a sitter is a false alarm, as in the paper."""
    kept = truth.postures != SITTING
    return replace(Truth.of(truth.boxes[kept], ignore=truth.ignore[kept]), positions=truth.positions[kept])


def main() -> None:
    parser = footage.parser(__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=["restaurant", "s2l1", "cam0", "cam1"],
        default=["restaurant", "s2l1", "cam0"],
    )
    parser.add_argument("--yolox", type=Path, metavar="ONNX")
    parser.add_argument("--detr", nargs="?", const="facebook/detr-resnet-50", metavar="WEIGHTS")
    parser.add_argument("--frames", type=int, default=40, help="about how many of each scene")
    args = parser.parse_args()
    bench = footage.Bench(args.data, args.work)

    for name in args.only:
        if name == "restaurant":
            shots = list(
                stills(
                    composer_of(write_restaurant(folder := args.work / name)),
                    args.frames,
                    np.random.default_rng(0),
                )
            )
            frames, truth = (
                [shot.image for shot in shots],
                [shot.truth(shot.visible >= 0.35) for shot in shots],
            )
        else:
            folder, truth = bench.scene(name), bench.truth(name)
            step = max(len(truth) // args.frames, 1)
            frames, truth = list(islice(bench.frames(name), 0, None, step)), truth[::step]
        truth, model = [*map(standing_only, truth)], bench.trained(name, folder)
        scene = tiledet.load(model, compiled=False).scene

        ours = {"tiledet": tiles(model)}
        plots = {"parts": {"shared weights only": tiles(model, own_weights=False)}}
        if scene.room.all_seats:
            plots["parts"]["no sitting classifiers"] = tiles(model, sitting=False)
            plots["parts"]["no furniture"] = tiles(
                bench.trained(name, folder, ["recipe.people.furniture=false"])
            )
        on_floor = name.startswith("cam")  # The cafe has no true boxes, and the peers give no positions.
        if not on_floor:
            rivals = {"OpenCV HOG": peers.OpenCvHog(2 if name == "s2l1" else 1.5)}
            rivals |= {"YOLOX-nano": peers.YoloxNano(args.yolox)} if args.yolox else {}
            rivals |= {"DETR": peers.Detr(args.detr)} if args.detr else {}
            plots["peers"] = {label: pruned(peer, scene) for label, peer in rivals.items()}
            plots["peers"]["generic HOG"] = tiles(
                bench.trained(name, folder, ["recipe=generic"]), own_weights=False
            )

        for title, others in plots.items():
            curves = {}
            for label, find in (ours | others).items():
                found = [find(frame) for frame in frames]
                score = (
                    score_floor(found, truth)
                    if on_floor
                    else score_best_scaling(found, truth, frames[0].shape[1::-1])
                )
                curves[label] = score.curve
                print(
                    f"{name:<12}{label:<24}AP {score.curve.ap:.3f}, "
                    f"F1 {score.curve.best_f1.f1:.3f} on {score.curve.people} people",
                    flush=True,
                )
            plot_curves(args.work / f"{name}-{title}.png", curves, f"{name}: standing people")


if __name__ == "__main__":
    main()
