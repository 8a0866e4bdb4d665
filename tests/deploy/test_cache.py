"""What happens when a model cannot be compiled, or its cache cannot be written."""

import errno
import logging

import pytest
import torch
from torch import nn

from tiledet.deploy import compiled as compiling
from tiledet.tiles.hog import FusedHog, Hog, RectifiedHog, with_hog

EXAMPLE = (torch.ones(2),)


class Runner:
    def run(self, inputs):
        return [inputs[0] + 1]


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEDET_CACHE", str(tmp_path / "cache"))
    compiling._say_once.cache_clear()


def refuse(path, *_, **__):
    """The tests may run as root, whom permissions do not stop."""
    raise OSError(errno.EROFS, "Read-only file system", str(path))


def test_a_read_only_cache_that_holds_the_model_is_used(monkeypatch):
    monkeypatch.setattr(compiling, "_load", lambda *_: Runner())
    monkeypatch.setattr(compiling, "FileLock", refuse)
    monkeypatch.setattr("os.utime", refuse)
    assert compiling.compiled(nn.Identity(), EXAMPLE)(*EXAMPLE).tolist() == [2, 2]


@pytest.mark.parametrize("refusing", ["tiledet.deploy.compiled.FileLock", "pathlib.Path.mkdir"])
def test_a_read_only_cache_without_it_means_running_uncompiled(monkeypatch, caplog, refusing):
    monkeypatch.setattr(refusing, refuse)
    module = nn.Identity()
    with caplog.at_level(logging.WARNING, "tiledet"):
        assert compiling.compiled(module, EXAMPLE) is module
    assert "Read-only file system" in caplog.text


def test_a_missing_compiler_as_windows_reports_it_means_running_uncompiled(monkeypatch, caplog):
    def missing():
        raise RuntimeError("Compiler: cl is not found.")

    monkeypatch.setattr("torch._inductor.cpp_builder.get_cpp_compiler", missing)
    module = nn.Identity()
    assert compiling.compiled(module, EXAMPLE) is module
    assert "cl is not found" in caplog.text


@pytest.mark.parametrize("kind", [FusedHog, RectifiedHog])
def test_another_spelling_of_hog_changes_nothing_but_hog(kind):
    torch.manual_seed(0)
    module, images = (
        nn.Sequential(nn.Conv2d(1, 1, 3), nn.Flatten(0, 1), Hog(4, 1, 8)),
        torch.rand(1, 1, 18, 26),
    )
    respelled = with_hog(module, kind)
    assert [type(each) for each in respelled] == [nn.Conv2d, nn.Flatten, kind]
    assert type(module[2]) is Hog
    torch.testing.assert_close(respelled(images), module(images), atol=1e-4, rtol=0)
