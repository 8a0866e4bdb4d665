import csv

import pytest
import torch
from safetensors.torch import load_file

import tiledet
from tiledet.cli.main import main
from tiledet.training.frames import Episodes
from tiledet.training.quotas import Quotas
from tiledet.training.tile_module import TileModule


def train(scene, output, *words):
    return main(["train", str(scene), "-o", str(output), *words])


def same_weights(first, second):
    first, second = load_file(first), load_file(second)
    return all(torch.equal(first[name].nan_to_num(), second[name].nan_to_num()) for name in first)


def test_logs_hold_losses_validation_and_pictures(model):
    folder = model.with_name(f"{model.name}.run") / "version_0"
    rows = list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))
    hinge = [float(row["loss/hinge"]) for row in rows if row["loss/hinge"]]
    assert sum(hinge[-3:]) < sum(hinge[:3])
    assert float([row["validation/AP"] for row in rows if row["validation/AP"]][-1]) > 0.5
    assert list(folder.glob("events.out.tfevents.*"))
    assert (folder / "validation.png").exists()


def test_an_interrupted_run_resumes_to_the_same_model_and_the_seed_matters(
    parlour, tiny, tmp_path, monkeypatch
):
    whole, resumed, other = (tmp_path / f"{name}.tiledet" for name in ("whole", "resumed", "other"))
    assert train(parlour, whole, *tiny) == train(parlour, other, *tiny, "seed=1") == 0
    resumed.write_bytes(other.read_bytes())
    steps, step = [], TileModule.training_step

    def interrupted(self, batch):
        steps.append(self.global_step)
        if len(steps) == 14:
            raise KeyboardInterrupt
        return step(self, batch)

    monkeypatch.setattr(TileModule, "training_step", interrupted)
    assert train(parlour, resumed, *tiny) == 130
    assert same_weights(resumed, other)
    assert train(parlour, resumed, *tiny) == 0
    assert steps[14:] == list(range(10, 20))
    assert same_weights(resumed, whole)
    assert not same_weights(other, whole)


def test_a_sweep_over_scenes_and_values_writes_a_model_for_each(parlour, tiny, tmp_path):
    folder = tmp_path / "a, b=${c}"
    assert (
        main(
            [
                "train",
                "-m",
                str(parlour),
                str(parlour / "scene.yaml"),
                "-o",
                str(folder),
                *tiny,
                "recipe.detector.rank=2,3",
            ]
        )
        == 0
    )
    models = sorted(folder.glob("*.tiledet"))
    assert [tiledet.load(path, compiled=False).module.bank.rank for path in models] == [2, 3, 2, 3]
    assert models[1].name.endswith("-recipe.detector.rank=3.tiledet")


def test_a_fleet_trains_side_by_side_under_a_launcher(parlour, tiny, tmp_path):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    assert main(["train", "-m", str(parlour), str(parlour), "-o", str(tmp_path), *tiny, *launcher]) == 0
    first, second = sorted(tmp_path.glob("*.tiledet"))
    assert same_weights(first, second)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("recipe.fit.epoch=3", "recipe.fit.epoch"),
        ("recipe.fit.epochs=many", "recipe.fit.epochs: should be like"),
        ("recipe.fit.epochs=0", "recipe.fit.epochs"),
        ("recipe=papr", "papr"),
        ("seed=1,2", "seed=1,2"),
    ],
)
def test_a_bad_setting_gets_one_line(parlour, tmp_path, capsys, word, cause):
    assert train(parlour, tmp_path / "m.tiledet", word) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_model_never_replaces_another_kind_of_file(parlour, tiny):
    before = (parlour / "empty.png").read_bytes()
    assert train(parlour, parlour / "empty.png", *tiny) == 1
    assert (parlour / "empty.png").read_bytes() == before


def test_preview_draws_tiles_frames_and_windows(parlour, tmp_path):
    assert main(["preview", str(parlour), "-o", str(tmp_path)]) == 0
    assert {"tiles", "strip", "frame-4", "positives", "negatives"} <= {
        path.stem for path in tmp_path.iterdir()
    }


def test_the_papers_recipe_streams_into_independent_heads_within_their_quotas(
    parlour, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(Episodes, "compile", lambda self: None)
    taken, within = [], Quotas.forward
    monkeypatch.setattr(Quotas, "forward", lambda *args: taken.append(within(*args)) or taken[-1])
    small = ["recipe.tiling.side=2", "recipe.fit.steps=10", "recipe.fit.quotas=[3,2,5]"]
    assert train(parlour, tmp_path / "m.tiledet", "recipe=paper", *tiny, *small) == 0
    detector = tiledet.load(tmp_path / "m.tiledet", min_score=0, compiled=False)
    bank, labels = detector.module.bank, torch.cat(taken)
    assert bank.own.shape == (len(bank.postures), 3780)
    assert bank.own.abs().sum(1).min() > 0
    assert not bank.templates.any()
    assert (labels == -1).sum(0).max() == 5
    assert [(labels == 1).sum(0)[bank.postures == posture].max() for posture in (0, 1)] == [3, 2]
    assert len(detector.stream()(detector.scene.background)) > 0


def test_quotas_last_to_the_end_of_the_run():
    quotas, labels = Quotas(torch.tensor([0, 1]), 10, 5, 20), torch.tensor([[1, 1], [-1, -1]]).repeat(2, 1)
    steps = torch.stack([quotas(labels, (step + 1) / 50) for step in range(50)])
    assert quotas.taken.tolist() == [[10, 5], [20, 20]]
    assert (steps[40:] == 1).sum((0, 1)).tolist() == [2, 1]
    assert (steps[40:] == -1).sum((0, 1)).tolist() == [4, 4]


def test_centring_leaves_no_trace_in_the_scores(parlour, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(Episodes, "compile", lambda self: None)
    scores, finish = [], TileModule.on_fit_end

    def watched(module):
        batch, tiles = (
            module.trainer.datamodule.validation.singly()[0],
            torch.arange(len(module.detector.seats)),
        )
        for step in (finish, lambda _: None):
            scores.append(
                module.detector.bank(module.windows(module.features(batch), 0 * tiles, tiles), tiles)
            )
            scores.append(module.centre.abs().max())
            step(module)

    monkeypatch.setattr(TileModule, "on_fit_end", watched)
    small = ["recipe.tiling.side=2", "recipe.fit.steps=2"]
    assert train(parlour, tmp_path / "m.tiledet", "recipe=paper", *tiny, *small) == 0
    centred, centre, folded, nothing = scores
    assert centre > 0 == nothing
    torch.testing.assert_close(centred, folded, atol=1e-4, rtol=0)
