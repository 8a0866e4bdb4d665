"""From a video to tracks, as a user goes. The bars are well under the docs' figures, to catch a real fall."""

from itertools import islice

import motmetrics
import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

import tiledet
from tiledet.cli.main import main
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.truth import Truth

FRAMES, FPS, SIZE = 200, 7, (768, 576)


@pytest.fixture(scope="module")
def street(data, tmp_path_factory):
    """A briefly trained detector for PETS09-S2L1, its first frames, and their truth."""
    footage, folder = data / "pets09-s2l1", tmp_path_factory.mktemp("street")
    video, model = footage / "video.avi", folder / "street.tiledet"
    assert (
        main(["init", str(video), "--calibration", str(footage / "calibration.xml"), "-o", str(folder)]) == 0
    )
    brief = ["people.renders=200", "frames.people=5000", "frames.validation=900", "fit.epochs=1"]
    assert main(["train", str(folder), "-o", str(model), *(f"recipe.{word}" for word in brief)]) == 0
    labels = tiledet.read_truth(footage / "gt.txt")
    return (
        tiledet.load(model, min_score=0.02, compiled=False),
        [frame.image for frame in islice(tiledet.open_source(video), FRAMES)],
        [labels.get(number, Truth.of()) for number in range(1, FRAMES + 1)],
    )


@pytest.mark.parametrize(("gain", "noise", "least"), [(1, 0, 0.88), (0.15, 5, 0.8)], ids=["day", "night"])
def test_walkers_are_found(street, gain, noise, least):
    detector, frames, truth = street
    grain = np.random.default_rng(0).normal(0, noise, frames[0].shape)
    found = [detector((gain * frame + grain).clip(0, 255).astype(np.uint8)) for frame in frames[::5]]
    assert score_boxes(found, truth[::5], SIZE).curve.ap > least


def test_walkers_keep_their_ids(street):
    detector, frames, truth = street
    stream, events = detector.stream(track=True), motmetrics.MOTAccumulator(auto_id=True)
    for index, (frame, true) in enumerate(zip(frames, truth, strict=True)):
        people = stream(frame, index / FPS)
        overlaps = box_iou(torch.tensor(true.boxes).float(), people.boxes).numpy()
        events.update(true.tracks, people.tracks.numpy(), np.where(overlaps >= 0.5, 1 - overlaps, np.nan))
    figures = motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"]).iloc[0]
    assert figures["mota"] > 0.8
    assert figures["idf1"] > 0.72
