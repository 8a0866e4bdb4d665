"""`train-ism` and what follows it, on stick figures."""

import csv
import json
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import tiledet
from tiledet.cli.main import main
from tiledet.errors import InputError
from tiledet.formats.frames import open_source, read_image, video_writer, write_image
from tiledet.training.ism_examples import Example, distinct, from_masks, from_motion, sample

QUICK = ["views=30", "silhouettes=8", "codebook.patches=1500", "fit.backgrounds=2", "fit.crowds=3"]


def walker(x, top, height, stride=0.15, shape=(240, 320)):
    mask = np.zeros(shape, np.uint8)

    def limb(start, end, width):
        ends = [(round(x + across * height), round(top + down * height)) for across, down in (start, end)]
        cv2.line(mask, *ends, 1, round(width * height))

    limb((0, 0.06), (0, 0.09), 0.12)
    limb((0, 0.26), (0, 0.45), 0.22)
    for side in (-1, 1):
        limb((0.03 * side, 0.5), (stride * side, 0.96), 0.08)
    return mask > 0


def picture(mask):
    return np.where(mask, 50, 170).astype(np.uint8)[..., None].repeat(3, axis=2)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ism") / "a, b=${c} é"
    for index, stride in enumerate(np.linspace(0.08, 0.2, 6)):
        mask = walker(160, 50, 130, stride)
        write_image(folder / "images" / f"{index}.jpg", picture(mask))
        write_image(folder / "masks" / f"{index}.png", 255 * mask.astype(np.uint8))
    path = folder / "m.tiledet"
    assert main(["train-ism", str(folder / "images"), str(folder / "masks"), "-o", str(path), *QUICK]) == 0
    return path


@pytest.fixture(scope="module")
def pair():
    masks = [walker(110, 70, 115), walker(165, 25, 190)]
    return picture(masks[0] | masks[1]), masks


def test_people_of_two_sizes_are_found_and_segmented(model, pair):
    image, masks = pair
    found = tiledet.load(model).module.explain(torch.from_numpy(image))
    assert len(found.scores) == 2
    assert (found.figure + found.ground).max() <= 1 and found.ground.min() >= 0
    for index, true in zip(found.boxes[:, 0].argsort(), masks, strict=True):
        for mask in (found.masks[index].numpy(), found.silhouettes[index].numpy()):
            assert (mask & true).sum() / (mask | true).sum() > 0.6


def test_each_stage_is_logged(model):
    (metrics,) = model.parent.glob("m.tiledet.run/version_0/metrics.csv")
    last = list(csv.DictReader(metrics.read_text().splitlines()))[-1]
    assert all(0 < float(last[f"val/eer_{stage}"]) <= 1 for stage in ("voting", "mdl", "chamfer"))


def test_a_large_frame_gives_boxes_in_its_own_pixels(model, pair):
    detector = tiledet.load(model)
    detector.module.max_pixels = 240 * 320
    small, large = detector(pair[0]), detector(pair[0].repeat(4, axis=0).repeat(4, axis=1))
    assert torch.allclose(
        large.boxes[large.boxes[:, 0].argsort()] / 4, small.boxes[small.boxes[:, 0].argsort()], atol=6
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_export_equals_the_model_on_any_frame(model, pair, tmp_path):
    assert main(["export", str(model), "-o", str(tmp_path / "m.pt")]) == 0
    exported, module = torch.jit.load(tmp_path / "m.pt"), tiledet.load(model).module
    frame = torch.from_numpy(pair[0])
    for ours, theirs in zip(
        (*module(frame), *module.explain(frame)), (*exported(frame), *exported.explain(frame)), strict=True
    ):
        assert torch.allclose(ours.float(), theirs.float(), atol=1e-3)
    for shape in [(1, 1), (3, 900), (17, 17), (200, 150)]:
        blank = torch.zeros(*shape, 3, dtype=torch.uint8)
        assert module(blank, 0.0)[0].shape == exported(blank, 0.0)[0].shape == (0, 4)
        assert module.explain(blank).masks.shape == (0, *shape)
    assert len(module(torch.randint(256, (40, 40, 3), dtype=torch.uint8))[1]) == 0


def test_detect_and_the_figures(model, pair, tmp_path, capsys, monkeypatch):
    image, truth = tmp_path / "pair.png", tmp_path / "gt.txt"
    write_image(image, pair[0])
    boxes = [cv2.boundingRect(mask.astype(np.uint8)) for mask in pair[1]]
    truth.write_text(
        "".join(f"1,{index},{x},{y},{w},{h},1,-1,-1,-1\n" for index, (x, y, w, h) in enumerate(boxes))
    )
    assert main(["detect", str(model), str(image), "-o", str(tmp_path / "out.jsonl")]) == 0
    people = json.loads((tmp_path / "out.jsonl").read_text())["people"]
    assert [(each["posture"], each["position"], each["seat"]) for each in people] == [(None, None, None)] * 2

    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    import_module("ism_figures").main(
        [str(model), str(image), "--truth", str(truth), "--near", "-o", str(tmp_path)]
    )
    printed = capsys.readouterr().out
    assert "precision 1.000, recall 1.000" in printed and printed.endswith("EER 1.000\n")
    assert read_image(tmp_path / "explanation.png").shape == (240, 3 * 320, 3)
    assert (tmp_path / "stages.png").exists()


def save_palette(labels, path):
    image = Image.fromarray(labels)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(path)


@pytest.mark.parametrize(
    ("name", "gap", "save"),
    [
        ("a.png", 120, lambda labels, path: Image.fromarray(labels > 0).save(path)),
        ("A_mask.PNG", 120, lambda labels, path: Image.fromarray(labels.clip(0, 1)).save(path)),
        ("a.jpg", 120, lambda labels, path: Image.fromarray(255 * labels.clip(0, 1)).save(path, quality=60)),
        (
            "a.png",
            120,
            lambda labels, path: Image.fromarray(cv2.blur(255 * labels.clip(0, 1), (3, 3))).save(path),
        ),
        ("a.png", 120, lambda labels, path: Image.fromarray(labels.clip(0, 1).astype(np.uint16)).save(path)),
        ("a.png", 36, lambda labels, path: Image.fromarray(labels).save(path)),
        ("a.png", 36, lambda labels, path: Image.fromarray(labels.astype(np.uint16)).save(path)),
        ("a.png", 36, save_palette),
    ],
    ids=["1-bit", "ones", "jpeg", "soft", "16-bit ones", "instances", "16-bit instances", "palette"],
)
def test_masks_as_people_save_them(tmp_path, name, gap, save):
    labels = np.maximum(walker(90, 50, 125), 2 * walker(90 + gap, 50, 125)).astype(np.uint8)
    write_image(tmp_path / "images" / "a.png", picture(labels > 0))
    (tmp_path / "masks").mkdir()
    save(labels, tmp_path / "masks" / name)
    examples = list(from_masks(tmp_path / "images", tmp_path / "masks"))
    assert [each.mask.sum() for each in examples] == pytest.approx([walker(90, 50, 125).sum()] * 2, rel=0.1)


@pytest.mark.parametrize(
    ("name", "cause"), [("b.png", "needs one mask"), ("a.png", "is 9x8, and its image is 320x240")]
)
def test_a_missing_or_misfit_mask_is_named(tmp_path, name, cause):
    write_image(tmp_path / "images" / "a.png", picture(walker(90, 50, 125)))
    write_image(tmp_path / "masks" / name, np.zeros((8, 9), np.uint8))
    with pytest.raises(InputError, match=rf"a\.png: {cause}"):
        list(from_masks(tmp_path / "images", tmp_path / "masks"))


def test_motion_gives_the_walker_and_not_the_van(tmp_path):
    with video_writer(tmp_path / "v.mp4", 10) as write:
        for index in range(42):
            moving = walker(14 * (index - 24), 90, 125)
            moving[5:75, max(12 * (index - 26), 0) : max(12 * (index - 23), 0)] = True
            write(picture(moving))
    examples = list(from_motion(open_source(tmp_path / "v.mp4")))
    assert len(examples) >= 10
    for example in examples:
        dark, mask = example.grey < 0.4, example.mask > 0.5
        assert (dark & mask).sum() / mask.sum() > 0.85
        assert mask.sum() == pytest.approx(walker(90, 50, 125).sum(), rel=0.2)


def test_somebody_who_lingers_is_thinned_out_and_odd_masks_are_dropped():
    def example(mask):
        return Example.cut(picture(mask)[..., 0], mask)

    lingering = [example(walker(160, 50, 125, 0.03)) for _ in range(150)]
    walking = [example(walker(160, 50, 125, 0.25)) for _ in range(48)]
    odd = [example(walker(160, 50, 80) | walker(160 + gap, 110, 80)) for gap in (-25, 25)]
    rng = np.random.default_rng(0)
    chosen = [each for _ in range(30) for each in distinct(lingering + walking + odd, 5, rng)]
    # The two shapes are equally likely, however many frames each was seen in.
    assert np.mean([each in walking for each in chosen]) == pytest.approx(0.5, abs=0.12)
    assert not set(odd) & set(distinct(lingering + walking + odd, 200, rng))


def test_sampling_is_uniform():
    rng = np.random.default_rng(0)
    counts = np.bincount(np.concatenate([sample(range(10), 3, rng) for _ in range(1000)]))
    assert counts == pytest.approx([300] * 10, abs=50)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere"], "nowhere: no such file"),
        (["a", "b", "c"], "3 paths"),
        (["blank.png"], "blank.png: gives 0 separate"),
        (["detector.min_height=0"], "detector.min_height: must be above 0"),
        (["codebook.whitening=2"], "must be at most 1"),
        (["detector.descriptor=sift"], "must be gradients or grey"),
        (["colour=1"], "colour"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    write_image("blank.png", np.zeros((9, 9, 3), np.uint8))
    assert main(["train-ism", *words, "-o", "m.tiledet"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "m.tiledet").exists()


def test_a_sweep_on_virtual_humans(tmp_path):
    assert (
        main(
            [
                "train-ism",
                "-m",
                "-o",
                str(tmp_path),
                "people=8",
                *QUICK,
                "fit.crowds=1",
                "codebook.whitening=0,1",
            ]
        )
        == 0
    )
    plain, whitened = (
        tiledet.load(path).module.codebook.basis for path in sorted(tmp_path.glob("*.tiledet"))
    )
    assert torch.allclose(plain.T @ plain, torch.eye(32), atol=1e-4)
    assert whitened.norm(dim=0).min() > 1
