import csv

import pytest
import torch
from safetensors.torch import load_file

import tiledet
from tiledet.cli.main import main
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


@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_a_fleet_trains_side_by_side_under_a_launcher(parlour, tiny, tmp_path, launcher):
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
