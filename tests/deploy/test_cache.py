"""What happens when a model cannot be compiled, or its cache cannot be written."""

import errno
import logging
import shutil

import pytest
import torch
from torch import nn

from tiledet.deploy import compiled as compiling
from tiledet.tiles.hog import FusedHog, Hog, RectifiedHog, with_hog
from tiledet.tiles.steps import Step

EXAMPLE = (torch.ones(2),)


class Negate(Step):
    settings = {}  # noqa: RUF012

    def forward(self, values):
        return (-values,)


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEDET_CACHE", str(tmp_path / "cache"))
    compiling._say_once.cache_clear()


def refuse(path, *_, **__):
    """The tests may run as root, whom permissions do not stop."""
    raise OSError(errno.EROFS, "Read-only file system", str(path))


def assert_uncompiled():
    (step,) = compiling.compiled([(Negate(), EXAMPLE)])
    assert not step.wait()
    assert step(*EXAMPLE)[0].tolist() == [-1, -1]


def test_a_read_only_cache_that_holds_the_code_is_used(monkeypatch):
    compiling.Order(Negate(), EXAMPLE).path.touch()
    monkeypatch.setattr(compiling, "Library", lambda _: lambda inputs: [inputs[0] + 1])
    monkeypatch.setattr("os.utime", refuse)
    (step,) = compiling.compiled([(Negate(), EXAMPLE)])
    assert step(*EXAMPLE)[0].tolist() == [2, 2]


@pytest.mark.parametrize("refusing", ["tiledet.deploy.compiled.TemporaryFile", "pathlib.Path.mkdir"])
def test_a_read_only_cache_without_it_means_running_uncompiled(monkeypatch, caplog, refusing):
    monkeypatch.setenv("CXX", shutil.which("false"))
    monkeypatch.setattr(refusing, lambda *_, **__: refuse("the cache"))
    with caplog.at_level(logging.WARNING, "tiledet"):
        assert_uncompiled()
    assert "Read-only file system" in caplog.text


def test_damaged_code_is_thrown_away(caplog):
    path = compiling.Order(Negate(), EXAMPLE).path
    path.write_bytes(b"not a library")
    assert_uncompiled()
    assert not path.exists() and "no-compiler is not found" in caplog.text


def test_a_compiler_that_fails_means_running_uncompiled(monkeypatch, caplog):
    monkeypatch.setenv("CXX", shutil.which("false"))
    monkeypatch.setattr("sys.executable", shutil.which("false"))
    assert_uncompiled()
    assert "compiling failed" in caplog.text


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
