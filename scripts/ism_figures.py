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
from scoring import without_far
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

NMS_IOU = 0.3


def trials(detector: IsmDetector, frame: Tensor) -> Iterator[tuple[str, Detections]]:
    """What each stage finds, and two controls. Savings are given as the detector's scores."""

    def people(found: Hypotheses) -> Detections:
        return Detections.of(detector.boxes(found.places, frame), detector.confidence(found.scores))

    grey = detector.look(frame)
    voted, _ = detector.hypothesise(grey)
    boxed = people(voted)
    yield "Voting", boxed
    yield "Voting with NMS", boxed[nms(boxed.boxes, boxed.scores, NMS_IOU)]
    yield "MDL", people(detector.verify(grey, voted))
    fitted, fits = detector.fit_silhouettes(grey, voted)
    yield "Chamfer, edge_power=0", people(detector.verify(grey, fitted))
    yield "Chamfer", people(detector.verify(grey, fitted, trust=fits**detector.edge_power))


def stage_curves(
    detector: IsmDetector, source: Source, truth: dict[int, Truth], near: bool
) -> dict[str, Curve]:
    found: dict[str, list[Detections]] = defaultdict(list)
    labels, sizes = [], []
    for frame in source:
        labels.append(truth.get(frame.number, Truth.of()))
        sizes.append(frame.image.shape[1::-1])
        for stage, people in trials(detector, torch.from_numpy(frame.image)):
            found[stage].append(people)
    curves = {}
    for stage, detections in found.items():
        scored = without_far(detections, labels) if near else (detections, labels)
        curves[stage] = score_boxes(*scored, sizes, criterion="leibe").curve
    return curves


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="an image, a folder or a video; the picture is of its first frame")
    parser.add_argument("--truth", type=Path)
    parser.add_argument("--near", action="store_true", help="leave far people out, by KITTI-17's rule")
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
        curves = stage_curves(detector, source, read_truth(args.truth), args.near)
        plot_curves(plot, curves, "ISM, stage by stage", eer=True)
        counts = curves["Chamfer"].at()
        print(f"At the score 0.5: precision {counts.precision:.3f}, recall {counts.recall:.3f}")
        for stage, curve in curves.items():
            print(f"{stage:22} EER {curve.eer:.3f}")


if __name__ == "__main__":
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(str(error))
