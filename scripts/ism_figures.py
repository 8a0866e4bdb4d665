"""An ISM model's votes, segmentation and silhouettes and, given truth, the curves of Leibe's Fig. 7.

python scripts/ism_figures.py MODEL IMAGE -o figures
python scripts/ism_figures.py MODEL tud-campus/frames --truth tud-campus/gt.txt -o figures
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torchvision.ops import nms

from tiledet.deploy.model_file import read_model
from tiledet.detections import Detections
from tiledet.draw.curves import plot_curves
from tiledet.draw.ism import draw_explanation
from tiledet.errors import InputError
from tiledet.evaluation.curve import Curve
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.frames import Source, open_source, write_image
from tiledet.formats.truth import Truth, read_truth
from tiledet.ism.detector import Hypotheses, IsmDetector


def trials(detector: IsmDetector, frame: Tensor) -> Iterator[tuple[str, str, Detections]]:
    """Each stage's name, settings and detections, over a small grid that holds the model's own settings."""

    def people(found: Hypotheses) -> Detections:
        return Detections.of(detector.boxes(found.places, frame), found.scores)

    own, grey = detector.settings, detector.look(frame)
    for bandwidth in (1.4 * own["voting"]["bandwidth"], own["voting"]["bandwidth"]):
        detector.voting.bandwidth = bandwidth
        voted, _ = detector.hypothesise(grey)
        boxed, name = people(voted), f"bandwidth={bandwidth:.3g}"
        for overlap in (1.0, 0.5, 0.3):
            yield "Voting", f"{name} nms={overlap}", boxed[nms(boxed.boxes, boxed.scores, overlap)]
        # The model's own value comes last, and so is the one that stays.
        for cost in (0.95, 0.99, own["mdl"]["error_cost"]):
            detector.error_cost = cost
            yield "MDL", f"{name} error_cost={cost}", people(detector.verify(grey, voted))
        for power in (0.0, own["mdl"]["edge_power"]):
            detector.edge_power = power
            yield "Chamfer", f"{name} edge_power={power}", people(detector.refine(grey, voted))


def best_curves(detector: IsmDetector, source: Source, truth: dict[int, Truth]) -> dict[str, Curve]:
    """Print every trial's EER, and return each stage's best curve."""
    found: dict[tuple[str, str], list[Detections]] = defaultdict(list)
    labels, sizes = [], []
    for frame in source:
        labels.append(truth.get(frame.number, Truth.of()))
        sizes.append(frame.image.shape[1::-1])
        results = {
            (stage, name): people for stage, name, people in trials(detector, torch.from_numpy(frame.image))
        }
        for key, people in results.items():
            found[key].append(people)
    curves = defaultdict(list)
    for (stage, name), detections in found.items():
        curves[stage].append(score_boxes(detections, labels, sizes, criterion="leibe").curve)
        print(f"{stage:8} {name:36} EER {curves[stage][-1].eer:.3f}")
    return {stage: max(tried, key=lambda curve: curve.eer) for stage, tried in curves.items()}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="an image, a folder or a video; the picture is of its first frame")
    parser.add_argument("--truth", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    args = parser.parse_args(argv)

    detector, _ = read_model(args.model)
    if not isinstance(detector, IsmDetector):
        raise InputError(f"{args.model}: is a tile model, and an ISM model is needed")
    source = open_source(args.source)
    picture, plot = args.output / "explanation.png", args.output / "stages.png"
    for path in (picture, plot):
        refuse_overwriting(path, *source.files)
    image = next(iter(source)).image
    write_image(picture, draw_explanation(image, detector.explain(torch.from_numpy(image))))
    if args.truth:
        plot_curves(
            plot, best_curves(detector, source, read_truth(args.truth)), "ISM, stage by stage", eer=True
        )


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(str(error))
