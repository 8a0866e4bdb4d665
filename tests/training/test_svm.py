import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.svm import LinearSVC

import tiledet
from tiledet.cli.main import main
from tiledet.cli.settings import load_settings
from tiledet.scene.scene import load_scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.crowd import Person
from tiledet.synth.shot import shoot
from tiledet.tiles.bank import cut_windows
from tiledet.training.samples import Samples, TileSamples
from tiledet.training.stage import Stage, resampled
from tiledet.training.svm import LEAST_MEDIAN, SvmData
from tiledet.training.tiles import untrained

SMALL = [
    "recipe=paper",
    "recipe.tiling.side=2.5",
    "recipe.people.renders=0",
    "recipe.samples={backdrops: 4, positives: 10, negatives: 16}",
]


@pytest.fixture(scope="module")
def parts(parlour):
    scene, recipe = load_scene(parlour), load_settings("train", SMALL)["recipe"]
    tiling = tile_floor(scene, **recipe["tiling"])
    composer = Composer(scene, tiling.tiles, **recipe["people"])
    return scene, Samples(composer, tiling, 0, **recipe["samples"]), untrained(scene, tiling, recipe)


def test_every_head_is_scikit_learns_svm_of_its_own_samples(parlour, parts, tmp_path):
    _, samples, detector = parts
    path = tmp_path / "m.tiledet"
    assert main(["train", str(parlour), "-o", str(path), *SMALL, "recipe.fit={epochs: 20, cost: 0.01}"]) == 0
    bank, data, fitted = tiledet.load(path, compiled=False).module.bank, SvmData(samples, detector), []
    for group in range(len(samples.groups)):
        for tile, centred, centre, labels in map(data.described, samples.of_group(group)):
            svm = LinearSVC(C=0.01, intercept_scaling=100, dual=False, tol=1e-6).fit(centred, labels)
            scores = bank(centred + centre, torch.full((len(labels),), tile))
            np.testing.assert_allclose(scores, svm.decision_function(centred), atol=0.01)
            assert bank.medians[tile] == pytest.approx(
                max(scores[labels > 0].median(), LEAST_MEDIAN), abs=1e-3
            )
            fitted.append(tile)
    assert sorted(fitted) == list(range(len(bank.own)))
    assert not bank.templates.any()


def test_training_sees_a_window_as_detection_does(parts):
    scene, samples, detector = parts
    data, cells = SvmData(samples, detector), detector.background.permute(1, 2, 0)[None]
    for tile, corner in enumerate(detector.corners):
        windows = resampled([scene.background[..., 1].astype(np.float32)], samples.window(tile))
        trained = data.described(TileSamples(tile, windows, np.ones(1))).centre
        found = cut_windows(cells, torch.tensor([0]), corner[None], detector.rows, detector.columns)[0]
        assert torch.cosine_similarity(trained, found, dim=0) > 0.97
        assert torch.equal(trained.view(-1, 36).any(1), found.view(-1, 36).any(1))


def test_a_cut_out_from_elsewhere_looks_like_a_person_drawn_behind_the_table(parts):
    composer, place = parts[1].composer, np.array([3.6, 2.9])
    person, stage = Person(position=place, heading=1.0), Stage(composer, np.array([0.8, 2.8]), 45)
    canvas = composer.furnishing.arranged(set())
    empty, depth = canvas.image[..., 1].copy(), canvas.depth.copy()
    patch = composer.cast(np.random.default_rng(3), unseen=False).person(person)
    shot = shoot(canvas, [], [(person, patch)])
    assert shot.unhidden[0] < 0.9

    cast = stage.cast(np.random.default_rng(3))
    cut_out = stage.cut_out(cast, [], [cast.person(stage.brought(person, stage.middle))])
    pixels = np.stack(np.meshgrid(*map(np.arange, composer.camera.size)), axis=-1).astype(float)

    def error(depth):
        (picture,) = stage.superimposed([cut_out], empty[None], place, pixels, depth)
        return np.abs(picture.astype(int) - shot.image[..., 1]).sum()

    assert error(depth) < 0.25 * np.abs(empty.astype(int) - shot.image[..., 1]).sum()
    assert error(depth) < 0.7 * error(depth + 100)


def test_a_tile_without_samples_is_refused(parlour, tmp_path):
    assert main(["train", str(parlour), "-o", str(tmp_path / "m"), *SMALL, "recipe.samples.negatives=0"]) != 0


def test_an_interrupted_run_resumes_to_the_same_heads(parlour, tmp_path, monkeypatch):
    def train(name):
        return main(["train", str(parlour), "-o", str(tmp_path / name), *SMALL])

    def interrupted_once(self, index):
        groups.append(index)
        if groups == [0, 1]:
            raise KeyboardInterrupt
        return of_group(self, index)

    groups, of_group = [], Samples.of_group
    assert train("whole.tiledet") == 0
    monkeypatch.setattr(Samples, "of_group", interrupted_once)
    assert train("resumed.tiledet") == 130
    assert train("resumed.tiledet") == 0
    whole, resumed = (load_file(tmp_path / f"{name}.tiledet") for name in ("whole", "resumed"))
    assert torch.equal(whole["state.bank.own"], resumed["state.bank.own"])
