import os
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
if IS_WORKER:  # Workers have a core each.
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def data():
    """The folder of real footage, which is not part of the project."""
    folder = os.environ.get("TILEDET_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TILEDET_DATA does not name the folder of real footage")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """A fresh cache, unless TILEDET_TEST_CACHE names one that keeps renders and models from run to run."""
    base = tmp_path_factory.getbasetemp()
    folder = Path(os.environ.get("TILEDET_TEST_CACHE") or (base.parent if IS_WORKER else base) / "cache")
    folder.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEDET_CACHE", str(folder))
        patch.setenv("CXX", "no-compiler")  # Each recipe would cost a minute; see `with_compiler`.
        yield folder


@pytest.fixture
def with_compiler(own_cache, monkeypatch):
    """A cache apart, so that what is compiled here cannot change another test's results."""
    monkeypatch.setenv("TILEDET_CACHE", str(own_cache / "with compiler"))
    monkeypatch.delenv("CXX")


@pytest.fixture(scope="session")
def parlour(tmp_path_factory):
    """The folder of a small furnished scene."""
    from tiledet.formats.frames import write_image
    from tiledet.scene.scene import load_scene
    from tiledet.synth.restaurant import empty_view

    folder = tmp_path_factory.mktemp("scenes") / "the parlour, a=${b} 室"
    write_image(folder / "empty.png", np.zeros((240, 320, 3), np.uint8))
    (folder / "scene.yaml").write_text(
        "camera: {position: [2.5, -5, 3.6], tilt_deg: 22, fov_deg: 50}\n"
        "background: empty.png\n"
        "floor: [[0, 0], [5, 0], [5, 4], [0, 4]]\n"
        "tables: [{id: T, center: [3.5, 2], size: [0.7, 1.2]}]\n"
        "seats:\n"
        "  - {id: left, position: [2.9, 2], facing_deg: 0}\n"
        "  - {id: '=right', position: [4.1, 2], facing_deg: 180}\n"
        "obstacles: [{shape: wall, id: W, start: [-3, 4.2], end: [8, 4.2]}]\n"
    )
    write_image(folder / "empty.png", empty_view(load_scene(folder)))
    return folder


@pytest.fixture(scope="session")
def tiny():
    """Settings that train in a second, and learn next to nothing."""
    frames = ["recipe.frames.people=1", "recipe.frames.validation=4", "recipe.people.renders=0"]
    return [*frames, "recipe.fit.epochs=2", "recipe.fit.steps=10", "recipe.effort_with_seats=1", "workers=0"]


@pytest.fixture(scope="session")
def model(parlour, own_cache):
    """A model of the parlour that is trained well enough to find people."""
    from tiledet.cli.main import main

    path = own_cache / "parlour.tiledet"
    brief = [
        "recipe.people.renders=150",
        "recipe.frames.people=4000",
        "recipe.frames.validation=200",
        "recipe.fit.epochs=2",
        "recipe.effort_with_seats=1",
        "recipe.tiling.most_person_px=48",
    ]
    with FileLock(path.with_suffix(".lock")):
        assert path.exists() or main(["train", str(parlour), "-o", str(path), *brief]) == 0
    return path


@pytest.fixture(scope="session")
def composer(parlour):
    from tiledet.cli.settings import load_settings
    from tiledet.scene.scene import load_scene
    from tiledet.scene.tiling import tile_floor
    from tiledet.synth.composer import Composer

    scene, recipe = load_scene(parlour), load_settings("train", ["recipe.people.renders=0"])["recipe"]
    return Composer(scene, tile_floor(scene, **recipe["tiling"]).tiles, **recipe["people"], full_size=True)


@pytest.fixture(scope="session")
def shots(composer):
    """Frames of the parlour, with people that no training has seen."""
    from tiledet.synth.film import stills

    return list(stills(composer, 12, np.random.default_rng(5)))
