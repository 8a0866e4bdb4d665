import cv2
import numpy as np
import pytest
import torch

import tiledet
from tiledet.cli.main import main
from tiledet.cli.settings import load_settings
from tiledet.detections import Detections
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.frames import Frame, write_image
from tiledet.live.background import Background
from tiledet.live.gate import Gate
from tiledet.live.lookout import Lookout
from tiledet.live.shift import CameraMoved
from tiledet.scene.scene import load_scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth.conditions import relit, shifted
from tiledet.synth.film import SENSOR
from tiledet.tiles.search import TileSearch
from tiledet.training.tiles import untrained


@pytest.fixture(scope="module")
def detector(model):
    return tiledet.load(model, compiled=False)


@pytest.fixture(scope="module")
def shot(detector, shots):
    """One with a few people, all of whom are plain to see."""
    counts = [score_boxes([detector(each.image)], [each.truth()], (320, 240)).curve.at() for each in shots]
    return shots[np.argmax([each.f1 + 0.01 * each.hits for each in counts])]


def hits(people, shot):
    return score_boxes([people], [shot.truth()], (320, 240)).curve.at().hits


def test_the_gate_opens_on_change_and_on_known_people_but_not_on_shadow():
    gate, nobody = (
        Gate(np.array([[0, 0, 40, 80], [100, 0, 140, 80], [200, 0, 240, 80]]), (320, 240)),
        np.zeros((0, 4)),
    )
    frame = np.full((240, 320, 3), 150, np.uint8)
    for _ in range(20):
        gate(frame, nobody)
    frame[:30, :40], frame[:80, 100:140], frame[:10, 200:240] = (200, 20, 20), 105, (200, 20, 20)
    assert gate(frame, nobody).tolist() == [True, False, False]
    assert gate(frame, np.array([[200, 0, 240, 80]])).tolist() == [True, False, True]


def test_the_gate_opens_on_people_who_are_tiny_in_a_large_frame():
    boxes = np.array([[x, 500, x + 12, 536] for x in range(100, 3000, 97)])
    gate, frame = Gate(boxes, (3840, 1080)), np.full((1080, 3840, 3), 150, np.uint8)
    for _ in range(20):
        gate(frame, boxes[:0])
    assert gate(frame, boxes).all()
    for left, top, right, bottom in boxes:
        frame[top:bottom, left:right] = (200, 20, 20)
    assert gate(frame, boxes[:0]).all()


def test_a_window_over_many_chunks_scores_behind_the_gate_as_in_a_whole_frame(parlour, shots):
    scene, recipe = load_scene(parlour), load_settings("train", ["recipe=paper"])["recipe"]
    module = untrained(scene, tile_floor(scene, **recipe["tiling"]), recipe).eval().requires_grad_(False)
    module.bank.own.normal_(0, 0.03, generator=torch.Generator().manual_seed(0))
    module.bank.bias.zero_()
    frame, search = shots[0].image, TileSearch(module)
    features, tiles = (
        module.extractor(torch.from_numpy(frame)).permute(1, 2, 0)[None],
        torch.arange(len(module.seats)),
    )
    for tile in (0, 1, 2, len(tiles) // 2, len(tiles) - 1):
        _, scores, *_ = module.decode(features, features, module.corners, 0, tiles == tile)
        assert search(frame, None, (tiles == tile).numpy()).people.scores.tolist() == pytest.approx(
            [scores[tile].item()], abs=0.01
        )


def test_people_who_are_there_from_the_start_and_never_move_stay(detector, shot):
    stream, rng = detector.stream(), np.random.default_rng(0)
    found = [hits(stream(SENSOR.record(shot.image, rng), time), shot) for time in np.arange(120) * 30.0]
    assert found[0] >= 3
    assert found[-1] >= found[0] - 1


def test_an_empty_room_is_searched_only_once_a_second(detector, monkeypatch):
    searches, find = [], detector.module.decode
    monkeypatch.setattr(detector.module, "decode", lambda *args: searches.append(1) or find(*args))
    stream, rng = detector.stream(), np.random.default_rng(0)
    assert not any(len(stream(SENSOR.record(detector.scene.background, rng), i / 25)) for i in range(100))
    assert 4 <= len(searches) <= 6


def test_new_light_is_taken_in_under_a_doubtful_detection_but_not_under_a_person(detector):
    search, boxes = TileSearch(detector.module), np.array([[40.0, 70, 80, 160], [200, 70, 240, 160]])

    def left_unlearned(scores):
        background = Background(search)
        cells = search(255 - detector.scene.background).cells
        people = Detections.of(torch.from_numpy(boxes), torch.tensor(scores))
        assert background.update(detector.scene.background, cells, people, 1.0)
        return int((background.cells.features - cells.features)[:8].abs().amax(0).gt(1e-4).sum())

    assert 0 == left_unlearned([0.3, 0.3]) < left_unlearned([0.3, 0.9]) < left_unlearned([0.9, 0.9])


@pytest.mark.parametrize("light", range(3, 7))
def test_people_are_found_after_the_light_changes(detector, shot, light):
    stream = detector.stream()
    usual = hits(detector(shot.image), shot)
    empty, busy = (
        relit(each, 1, np.random.default_rng(light)) for each in (detector.scene.background, shot.image)
    )
    # A patch of the new light that passes for a person has five minutes to go.
    times = (time for time in [*range(8), *range(10, 300, 5)] if not len(stream(empty, time)) and time >= 7)
    cleared = next(times, None)
    assert cleared is not None
    assert [hits(stream(busy, cleared + time), shot) for time in range(1, 5)][-1] >= usual - 1


def test_a_small_shift_is_followed_and_a_large_one_reported(detector, shot):
    steady, bumped = (
        detector.stream()(image) for image in (shot.image, shifted(shot.image, np.array([5, -3])))
    )
    partners = torch.cdist(steady.positions, bumped.positions).argmin(1)
    assert (bumped.positions[partners] - steady.positions).norm(dim=1).median() < 0.05
    assert (bumped.boxes[partners] - steady.boxes).median(0).values.tolist() == pytest.approx(
        [5, -3] * 2, abs=1
    )
    with pytest.raises(CameraMoved):
        detector.stream()(cv2.flip(shot.image, 0))


def test_detect_refuses_one_picture_from_another_camera(model, shot, tmp_path, capsys):
    write_image(tmp_path / "other.png", cv2.flip(shot.image, 0))
    assert main(["detect", str(model), str(tmp_path / "other.png"), "-o", str(tmp_path / "out.jsonl")]) == 1
    assert "another camera" in capsys.readouterr().err
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize(("stride", "most_searches"), [(1, 20), (5, 7)])
def test_frames_far_apart_are_gated_only_if_others_were_skipped(detector, monkeypatch, stride, most_searches):
    searches, decode = [], detector.module.decode
    monkeypatch.setattr(detector.module, "decode", lambda *args: searches.append(1) or decode(*args))
    lookout = Lookout(detector.stream())
    for index in range(20):
        lookout.take(Frame(1 + stride * index, index / 2, detector.scene.background))
    assert most_searches - 3 <= len(searches) <= most_searches
