"""Training where it takes more than one process."""

import argparse
import multiprocessing
from functools import partial

import pytest
import torch
from torch.utils.data import DataLoader

import tiledet
from tiledet.cli.main import main
from tiledet.cli.settings import load_settings, sweep
from tiledet.errors import InputError
from tiledet.training import runs


def test_both_kinds_of_training_default_to_the_cpu():
    assert {load_settings(name)["trainer"]["accelerator"] for name in ("train", "ism")} == {"cpu"}


def test_a_sweep_needs_no_argument_parser(monkeypatch):
    """Python 3.14 refuses to build Hydra's."""
    monkeypatch.setattr(argparse.ArgumentParser, "__init__", lambda *_, **__: pytest.fail("it built one"))
    jobs = []
    sweep("train", ["seed=3,4", "workers=0"], 2, jobs.append)
    assert [(job.input, job.settings["seed"]) for job in jobs] == [(0, 3), (0, 4), (1, 3), (1, 4)]
    assert (jobs[1].overrides, jobs[1].swept) == (["seed=4", "workers=0"], ["seed=4"])
    with pytest.raises(InputError, match="seed: should be like"):
        sweep("train", ["seed=many,4"], 1, jobs.append)


def test_a_sweeps_job_may_be_distributed(parlour, tiny, tmp_path):
    ddp = ["trainer.devices=2", "trainer.strategy=ddp"]
    assert main(["train", "-m", str(parlour), "-o", str(tmp_path), *tiny, *ddp, "seed=range(5,6)"]) == 0
    (path,) = tmp_path.glob("0-*-seed=5.tiledet")
    assert tiledet.load(path, compiled=False).module.bank.templates.abs().sum() > 0


def test_frames_are_composed_in_workers_that_are_not_forked(parlour, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "no compiler"))
    spawning = partial(
        DataLoader, batch_size=None, multiprocessing_context=multiprocessing.get_context("spawn")
    )

    def fit(module, data, *_, **__):
        here = data.episodes[0]
        (there,) = spawning(data.episodes, sampler=[0], num_workers=1)
        assert torch.equal(here.labels, there.labels) and here.inputs.any()
        torch.testing.assert_close(here.inputs, there.inputs, atol=1, rtol=0)
        raise KeyboardInterrupt

    monkeypatch.setattr(runs, "fit", fit)
    assert main(["train", str(parlour), "-o", str(tmp_path / "m.tiledet"), *tiny]) == 130
