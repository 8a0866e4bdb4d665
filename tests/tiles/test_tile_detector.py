import cv2
import numpy as np
import pytest
import torch

import tiledet
from tiledet.deploy.model_file import read_model
from tiledet.evaluation.metrics import score_boxes
from tiledet.synth.conditions import relit, shifted
from tiledet.synth.crowd import Person
from tiledet.synth.shot import shoot
from tiledet.tiles.search import TileSearch
from tiledet.tiles.strip import Strip


def test_the_strip_is_opencvs_remap():
    rng = np.random.default_rng(0)
    frame = rng.integers(0, 256, (40, 50, 3), np.uint8)
    y, x = np.mgrid[:16, :64].astype(np.float32)
    grid = np.stack([3 + 0.6 * x + 0.2 * y, 20 + y - 0.25 * x], axis=-1)
    strip = Strip(torch.from_numpy(grid), (50, 40), 4)
    green, _ = strip(torch.from_numpy(frame))
    expected = cv2.remap(frame[..., 1].astype(np.float32), grid, None, cv2.INTER_LINEAR)
    np.testing.assert_allclose(green, expected, atol=6)  # OpenCV rounds positions to 1/32 px.
    assert torch.equal(strip(torch.from_numpy(frame), torch.tensor([1]))[0], green[:, 32:])


def test_unseen_people_are_found_with_posture_and_position(model, shots):
    detector = tiledet.load(model, min_score=0.02, compiled=False)
    score = score_boxes(
        [detector(shot.image) for shot in shots], [shot.truth() for shot in shots], (320, 240)
    )
    assert score.curve.ap > 0.75
    assert score.posture_accuracy() > 0.85
    assert score.floor_error() < 0.3


def test_a_relit_and_shifted_empty_room_holds_nobody(model):
    detector, rng = tiledet.load(model, compiled=False), np.random.default_rng(0)
    for _ in range(8):
        assert len(detector(shifted(relit(detector.scene.background, 0.5, rng), np.array([2, 0])))) == 0


def test_a_score_has_a_gradient_in_the_pixels_of_its_person(model, shots):
    frame = torch.from_numpy(shots[0].image).float().requires_grad_()
    boxes, scores, *_ = read_model(model)[0](frame)
    scores[-1].backward()
    weight = frame.grad.abs().sum(2)
    left, top, right, bottom = boxes[-1].int()
    assert weight.isfinite().all()
    assert weight[top:bottom, left:right].mean() > 3 * weight.mean() > 0


def test_part_of_the_strip_finds_what_the_whole_does(model, shots):
    module = read_model(model)[0]
    search, enabled = TileSearch(module), (module.corners[:, 0] >= 8 * module.columns_per_chunk).numpy()
    part = search(shots[0].image, None, enabled).people
    search._chunks = lambda _: np.arange(module.extractor.strip.inside.shape[1])
    whole = search(shots[0].image, None, enabled).people
    assert whole.scores.max() > 0.5
    torch.testing.assert_close(part.at_least(0.2).scores, whole.at_least(0.2).scores, atol=0.02, rtol=0)


def test_another_size_gives_the_same_people_and_another_aspect_is_refused(model, shots):
    detector, frame = tiledet.load(model, min_score=0.9, compiled=False), shots[1].image
    small, large = detector(frame), detector(cv2.resize(frame, (960, 720), interpolation=cv2.INTER_CUBIC))
    assert len(small) > 0
    assert torch.cdist(small.boxes, large.boxes / 3).amin(1).median() < 3
    with pytest.raises(tiledet.InputError, match="320x180 frame lacks the aspect"):
        detector(frame[:180])
    with pytest.raises(tiledet.InputError, match="RGB uint8"):
        detector(frame / 255)


def murky(image, left, haze, noise, seed=0):
    grain = np.random.default_rng(seed).normal(0, noise, image.shape)
    return (left * image + (1 - left) * haze + grain).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("murk", [(0.3, 0, 8), (0.15, 0, 5), (0.12, 200, 1)], ids=["dusk", "night", "fog"])
def test_in_murk_people_are_found_and_an_empty_room_holds_nobody(model, shots, murk):
    detector = tiledet.load(model, min_score=0.02, compiled=False)
    found = [detector(murky(shot.image, *murk)) for shot in shots]
    assert score_boxes(found, [shot.truth(shot.visible > 0.5) for shot in shots], (320, 240)).curve.ap > 0.6
    empty = [detector(murky(detector.scene.background, *murk, seed)) for seed in range(20)]
    assert not any((people.scores >= 0.5).any() for people in empty)


@pytest.mark.parametrize(("murk", "cause"), [((0.02, 0, 5), "dark"), ((0.01, 200, 1), "foggy")])
def test_a_picture_past_the_trained_range_is_not_guessed_at(model, shots, murk, cause):
    module, frame = read_model(model)[0], torch.from_numpy(murky(shots[0].image, *murk))
    assert module.unreadable(module.extractor.exposure(torch.from_numpy(shots[0].image))) is None
    assert cause in module.unreadable(module.extractor.exposure(frame))
    assert not len(module(frame, 0.0)[0])
    with pytest.raises(torch.jit.Error, match="darker, foggier or noisier"):
        torch.jit.script(module)(frame)


def test_someone_on_a_seat_that_is_not_listed_is_found_sitting(model, composer):
    detector, rng, found = tiledet.load(model, compiled=False), np.random.default_rng(0), []
    for heading in np.linspace(0, 6, 12):
        sitter = Person(position=np.array([1.2, 1.0]), heading=heading, sits=True)
        cast = composer.cast(rng, unseen=True)
        shot = shoot(composer.furnishing.arranged(set()), cast.chair(sitter), [(sitter, cast.person(sitter))])
        people = detector(shot.image)
        found += zip(people.posture_names, people.seat_names, strict=True)
    # From the front or the back, this briefly trained model takes a sitter for someone standing further off.
    assert found.count(("sitting", None)) >= 2
    assert 5 <= len(found) <= 12
