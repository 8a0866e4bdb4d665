import json
import logging
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import tiledet
from tiledet.cli.main import main
from tiledet.formats.cache import cache_folder
from tiledet.formats.frames import write_image
from tiledet.scene.scene import load_scene


@pytest.fixture(scope="module")
def expected(model, shots):
    found = [tiledet.load(model, compiled=False)(shot.image) for shot in shots[:4]]
    assert sum(map(len, found)) > 8
    return found


def assert_same(found, people):
    """People whose scores nearly tie may come in either order."""
    columns = people.boxes, people.scores, people.positions, people.postures, people.seats
    order, true_order = (
        np.argsort(np.asarray(boxes)[:, 0] + np.asarray(boxes)[:, 3]) for boxes in (found[0], people.boxes)
    )
    for ours, theirs in zip(found, columns, strict=True):
        np.testing.assert_allclose(np.asarray(ours)[order], theirs.numpy()[true_order], atol=0.01)


def python(code, *arguments):
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_model_holds_its_scene(model, parlour):
    stored, scene = tiledet.load(model, compiled=False).scene, load_scene(parlour)
    assert stored.room == scene.room
    assert stored.camera.to_dict() == scene.camera.to_dict()
    assert np.array_equal(stored.background, scene.background)


def test_the_model_holds_its_recipe_and_selects_by_its_own_settings(model, shots, expected, tmp_path):
    with safe_open(model, "pt") as file:
        header = json.loads(file.metadata()["tiledet"])
    assert header["recipe"]["frames"]["people"] == 4000
    header["settings"]["rivalry"] |= {"apart": 0, "same": 1e-6}
    save_file(load_file(model), tmp_path / "shy.tiledet", {"tiledet": json.dumps(header)})
    shy = tiledet.load(tmp_path / "shy.tiledet", compiled=False)
    assert sum(len(shy(shot.image)) for shot in shots[:4]) < sum(map(len, expected))


def test_compiled_code_finds_the_same_people_and_is_cached(model, shots, expected, caplog):
    first = tiledet.load(model)
    caplog.clear()
    with caplog.at_level(logging.INFO, "tiledet"):
        detectors = [first, tiledet.load(model)]
    assert not [record for record in caplog.records if record.name.startswith("tiledet")]
    assert any(cache_folder("compiled").glob("*.pt2"))
    for shot, people in zip(shots, expected, strict=False):
        assert_same([*vars(detectors[1](shot.image)).values()][:5], people)
    fast, slow = detectors[0].stream(), tiledet.load(model, compiled=False).stream()
    for image in [detectors[0].scene.background] * 3 + [shots[0].image] * 2:
        assert_same([*vars(fast(image)).values()][:5], slow(image))


def test_without_a_compiler_it_says_so_once_and_finds_the_same(model, shots, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "no-compiler"))
    monkeypatch.setenv("TILEDET_CACHE", str(tmp_path))
    np.save(tmp_path / "frame.npy", shots[0].image)
    code = """
import logging, sys, numpy, tiledet
logging.getLogger("tiledet").addHandler(logging.StreamHandler(sys.stdout))
tiledet.load(sys.argv[1])
print(tiledet.load(sys.argv[1])(numpy.load(sys.argv[2])).scores.tolist())"""
    notice, scores = python(code, model, tmp_path / "frame.npy").splitlines()
    assert "C++ compiler" in notice
    assert json.loads(scores) == pytest.approx(expected[0].scores.tolist(), abs=1e-4)


def test_torchscript_runs_without_tiledet(model, shots, expected, tmp_path):
    assert main(["export", str(model), "-o", str(tmp_path / "m.pt")]) == 0
    np.save(tmp_path / "frames.npy", [shot.image for shot in shots[:4]])
    code = """
import json, sys, numpy, torch
sys.modules["tiledet"] = None
detector = torch.jit.load(sys.argv[1])
frames = torch.from_numpy(numpy.load(sys.argv[2]))
print(json.dumps([[x.tolist() for x in detector(frame)] for frame in frames]))"""
    for found, people in zip(
        json.loads(python(code, tmp_path / "m.pt", tmp_path / "frames.npy")), expected, strict=True
    ):
        assert_same(found, people)


def test_onnx_finds_the_same_people(model, shots, expected, tmp_path):
    assert main(["export", str(model), "-o", str(tmp_path / "m.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["seats"]) == ["left", "=right"]
    for shot, people in zip(shots, expected, strict=False):
        assert_same(session.run(None, {"frame": shot.image}), people)
    assert len(session.run(None, {"frame": tiledet.load(model, compiled=False).scene.background})[0]) == 0


def test_detecting_imports_nothing_of_training(model, shots, tmp_path):
    write_image(tmp_path / "frame.png", shots[0].image)
    code = (
        "import sys; from tiledet.cli.main import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    )
    imported = set(
        python(code, "detect", model, tmp_path / "frame.png", "-o", tmp_path / "out.jsonl").split()
    )
    assert not imported & {"lightning", "hydra", "anny", "pytorch3d"}
    assert json.loads((tmp_path / "out.jsonl").read_text())["people"]


@pytest.mark.parametrize("damage", ["empty", "cut", "pickle", "newer", "part missing", "flipped bit"])
def test_a_bad_model_file_gets_one_line(model, tmp_path, capsys, damage):
    path, content = tmp_path / "bad.tiledet", model.read_bytes()
    with safe_open(model, "pt") as file:
        header = json.loads(file.metadata()["tiledet"])
    if damage == "pickle":
        torch.save({"a": 1}, path)
    elif damage == "newer":
        save_file(load_file(model), path, {"tiledet": json.dumps(header | {"version": 99})})
    elif damage == "part missing":
        save_file(dict(list(load_file(model).items())[3:]), path, {"tiledet": json.dumps(header)})
    elif damage == "flipped bit":
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
    else:
        path.write_bytes(content[: len(content) // 2 * (damage == "cut")])
    assert main(["export", str(path), "-o", str(tmp_path / "m.pt")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert str(path) in line
    assert ("newer" if damage == "newer" else "damaged") in line
