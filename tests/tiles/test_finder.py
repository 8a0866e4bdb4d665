import numpy as np
import pytest
import torch

from tiledet.cli.settings import load_settings
from tiledet.evaluation.metrics import score_boxes
from tiledet.scene.scene import load_scene
from tiledet.scene.tiling import tile_floor
from tiledet.tiles.finder import Finder
from tiledet.tiles.pretrained import WEIGHTS, read_pretrained, start_from_pretrained
from tiledet.training.pretraining import pretrain
from tiledet.training.tiles import untrained


def test_people_and_their_elevation_are_found_without_a_camera(parlour, shots):
    scene = load_scene(parlour)
    finder = Finder(scene.background, min_score=0.05)
    found = [finder(shot.image) for shot in shots]
    truth = [shot.truth(shot.visible > 0.5) for shot in shots]
    assert score_boxes([each.people for each in found], truth, scene.camera.size).curve.ap > 0.7
    elevations = torch.cat([each.elevations[each.people.scores > 0.5] for each in found])
    assert elevations.median() == pytest.approx(scene.camera.tilt_deg, abs=10)
    assert not (finder(scene.background).people.scores > 0.5).any()


def test_the_shipped_weights_are_small():
    assert WEIGHTS.stat().st_size < 2e6


def test_a_wider_layer_starts_with_the_same_scores(parlour, shots):
    scene, scores = load_scene(parlour), []
    for words in ([], ["recipe.detector.channels=64", "recipe.detector.context=80"]):
        recipe = load_settings("train", words)["recipe"]
        detector = untrained(scene, tile_floor(scene, **recipe["tiling"]), recipe).eval()
        assert start_from_pretrained(detector)
        with torch.no_grad():
            scores.append(detector(torch.from_numpy(shots[0].image))[1])
    assert len(scores[0]) > 1
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_pretraining_makes_weights_of_the_shipped_kind(tiny, tmp_path, monkeypatch):
    settings = load_settings("pretrain", [*tiny, "recipe.people.busy_share=0", "recipe.people.clutter=0"])
    pretrain(settings, tmp_path / "new.safetensors")
    shipped = read_pretrained()
    monkeypatch.setattr("tiledet.tiles.pretrained.WEIGHTS", tmp_path / "new.safetensors")
    settings, state = read_pretrained()
    assert settings == shipped[0]
    assert {name: each.shape for name, each in state.items()} == {n: e.shape for n, e in shipped[1].items()}
    assert state["bank.templates"].abs().sum() > 0
