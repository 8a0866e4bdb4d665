"""Section 5 of Dibra et al.: standing people, no gate, each method's best scaling, impossible boxes pruned.

    python scripts/compare_paper.py DATA WORK --yolox yolox_nano.onnx

Writes Fig. 9's plots for each scene into WORK. docs/paper.md has the figures.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import footage
import numpy as np
import peers
import scoring
import torch
from benchmark_accuracy import on_patch
from check_restaurant import composer_of, kinds

import tiledet
from tiledet.detections import SITTING, STANDING, Detections
from tiledet.draw.curves import plot_panels
from tiledet.evaluation.curve import Curve
from tiledet.evaluation.metrics import score_best_scaling
from tiledet.formats.truth import Truth
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import cylinder_boxes
from tiledet.synth.film import stills
from tiledet.synth.restaurant import write_restaurant

Find = Callable[[np.ndarray], Detections]

SCENES = ["cam0", "cam1", "restaurant", "s2l1"]
RESTAURANT_FRAMES, RESTAURANT_ZOOM = 20, 1.5
OFF_CENTRE = 0.15  # in a tile's heights: about the spacing of the tiles
PAPER, DEFAULT = "recipe=paper", "default recipe"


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
    return detector


def possible(people: Detections, places: torch.Tensor) -> Detections:
    """The standing people who are about centred on one of the boxes `places`, at half to twice its height."""
    boxes = people.boxes[:, None]
    heights = places[:, 3] - places[:, 1]
    offsets = ((boxes - places).unflatten(2, (2, 2)).mean(2)).norm(dim=2) / heights
    ratios = (boxes[..., 3] - boxes[..., 1]) / heights
    fits = (offsets < OFF_CENTRE) & (ratios > 0.5) & (ratios < 2)
    return people[fits.any(1) & (people.postures != SITTING)]


def standing_only(truth: Truth, scene: Scene) -> Truth:
    """A standing detection on a sitter is a false alarm, as in the paper.

    The cafe's truth has no boxes, so its people get those of cylinders at their places.
    """
    if np.isnan(truth.boxes).any():
        truth = replace(truth, boxes=cylinder_boxes(scene.camera, truth.positions, STANDING))
    kept = truth.postures != SITTING
    return Truth.of(truth.boxes[kept], ignore=truth.ignore[kept])


def labelled(
    bench: footage.Bench, name: str, scene: Scene, every: int
) -> tuple[list[np.ndarray], list[Truth]]:
    if name == "restaurant":
        shots = list(stills(composer_of(scene), RESTAURANT_FRAMES, np.random.default_rng(0)))
        return [shot.image for shot in shots], [shot.truth(kinds(shot)["all"]) for shot in shots]
    if name in footage.PATCHES:
        frames = list(islice(bench.frames(name), 0, None, every))
        return frames, [on_patch(people, scene) for people in bench.truth(name)[::every]]
    return list(bench.frames(name)), bench.truth(name)


def compare(
    bench: footage.Bench, name: str, others: dict[str, Find], every: int, settings: list[str]
) -> None:
    if name == "restaurant":
        write_restaurant(bench.work / name)

    def model(*overrides: str) -> Path:
        if name == "restaurant":
            return bench.trained(name, bench.work / name, overrides)
        return (bench.patch_model if name in footage.PATCHES and overrides else bench.model)(name, overrides)

    paper = tiledet.load(model(PAPER, *settings), compiled=False)
    scene, layout = paper.scene, paper.module.layout
    places = paper.module.clipped(layout["boxes"][layout["postures"] == STANDING])
    frames, truth = labelled(bench, name, scene, every)
    standing = [standing_only(people, scene) for people in truth]

    def curve(label: str, find: Find) -> dict[str, Curve]:
        found = [find(frame) for frame in frames]
        score = score_best_scaling([possible(each, places) for each in found], standing, scene.camera.size)
        print(
            f"{name:<12}{label:<28}AP {score.curve.ap:.3f}, best F1 {score.curve.best_f1.f1:.3f}, "
            f"on {score.curve.people} people, with boxes scaled by {score.scaling}",
            flush=True,
        )
        if label == PAPER and name.startswith("cam"):
            print(f"{name:<12}everyone, on the floor: {scoring.on_floor(found, truth, scene.camera.size)}")
        return {label: score.curve}

    ours = curve(PAPER, tiles(model(PAPER, *settings))) | curve(DEFAULT, tiles(model()))
    zoom = RESTAURANT_ZOOM if name == "restaurant" else footage.FOOTAGE[name].hog_zoom
    stock = dict(ours)
    for label, find in ({"OpenCV HOG": peers.OpenCvHog(zoom)} | others).items():
        stock |= curve(label, find)
    generic = curve("one HOG template", tiles(model("recipe=generic"), own_weights=False))
    panels = {"(a) stock detectors": stock, "(b) one template for the scene": ours | generic}
    if scene.room.all_seats:
        panels["(c) sitting classifiers"] = (
            ours
            | curve("paper, standing only", tiles(model(PAPER, *settings), sitting=False))
            | curve("default, standing only", tiles(model(), sitting=False))
        )
    plot_panels(bench.work / f"paper-{name}.png", panels)


def main() -> None:
    parser = footage.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENES, default=SCENES)
    parser.add_argument("--yolox", type=Path, metavar="ONNX")
    parser.add_argument("--detr", nargs="?", const="facebook/detr-resnet-50", metavar="WEIGHTS")
    parser.add_argument("--every", type=int, default=12, help="take every Nth frame of the street")
    parser.add_argument("--set", nargs="+", default=[], metavar="key=value", help="for recipe=paper")
    args = parser.parse_args()
    others: dict[str, Find] = {"YOLOX-nano": peers.YoloxNano(args.yolox)} if args.yolox else {}
    others |= {"DETR": peers.Detr(args.detr)} if args.detr else {}
    for name in args.only:
        compare(footage.Bench(args.data, args.work), name, others, args.every, args.set)


if __name__ == "__main__":
    main()
