import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import tiledet
from tiledet.cli.main import main
from tiledet.cli.settings import load_settings
from tiledet.deploy.model_file import save_model
from tiledet.formats.frames import write_image
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene, load_scene
from tiledet.scene.tiling import tile_floor
from tiledet.tiles.pretrained import start_from_pretrained
from tiledet.training.tiles import untrained


@pytest.fixture(scope="module")
def expected(model, shots):
    found = [tiledet.load(model, compiled=False)(shot.image) for shot in shots[:4]]
    assert sum(map(len, found)) > 8
    return found


def columns(people):
    return people.boxes, people.scores, people.positions, people.postures, people.seats


def assert_same(found, people):
    """People whose scores nearly tie may come in either order."""
    order, true_order = (
        np.argsort(np.asarray(boxes)[:, 0] + np.asarray(boxes)[:, 3]) for boxes in (found[0], people.boxes)
    )
    for ours, theirs in zip(found, columns(people), strict=True):
        np.testing.assert_allclose(np.asarray(ours)[order], theirs.numpy()[true_order], atol=0.01)


def assert_alike(found, people):
    """As far as 8-bit arithmetic allows, which can make the neighbouring tile win or tip a doubtful score."""
    usual, most = (0.5, 0.01, 0.05, 0, 0), (5, 0.1, 0.7, 0, 0)  # pixels, score, metres, posture, seat
    both = [[np.asarray(column) for column in each] for each in (found, columns(people))]
    for one, other in (both, both[::-1]):
        sure = one[1] > 0.6
        if sure.any():
            nearest = np.abs(one[0][sure, None] - other[0]).sum(2).argmin(1)
            for ours, theirs, *slack in zip(one, other, usual, most, strict=True):
                assert (np.percentile(np.abs(ours[sure] - theirs[nearest]), [50, 100]) <= slack).all()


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


def test_code_that_is_compiled_in_the_background_is_taken_up_and_serves_other_models(
    model, shots, with_compiler, tmp_path, caplog
):
    detector = tiledet.load(model)
    images = [detector.scene.background] * 3 + [shots[0].image] * 2
    before = [*map(detector, images), *map(detector.stream(), images)]
    assert detector.wait_for_compiler()
    for people, earlier in zip(
        [*map(detector, images), *map(detector.stream(), images)], before, strict=True
    ):
        assert_alike(columns(people), earlier)
    with ThreadPoolExecutor(4) as pool:
        assert all(
            torch.equal(each.boxes, detector(images[-1]).boxes)
            for each in pool.map(detector, images[-1:] * 8)
        )

    # Another size of frame, of strip and of every table, with the weights that ship.
    camera = Camera.mounted(size=(480, 270), position=(2.5, -8, 6), heading_deg=90, tilt_deg=30, fov_deg=60)
    scene = Scene(camera, cv2.resize(images[0], camera.size))
    recipe = load_settings("train", ["recipe.tiling.most_person_px=48"])["recipe"]
    other = untrained(scene, tile_floor(scene, **recipe["tiling"]), recipe)
    assert start_from_pretrained(other) and other.background.shape[1] != detector.module.background.shape[1]
    save_model(tmp_path / "other.tiledet", other, scene)
    caplog.clear()
    with caplog.at_level(logging.INFO, "tiledet"):
        fast = tiledet.load(tmp_path / "other.tiledet")
    assert not caplog.records and fast.wait_for_compiler()
    frame = cv2.resize(shots[0].image, camera.size)
    assert len(fast(frame)) > 1
    assert_alike(columns(fast(frame)), tiledet.load(tmp_path / "other.tiledet", compiled=False)(frame))


def test_the_layer_in_bytes_finds_what_it_does_in_floats(model, shots, expected):
    detector = tiledet.load(model)
    for shot, people in zip(shots, expected, strict=False):
        assert_alike(columns(detector(shot.image)), people)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_batch_finds_what_its_frames_do_alone(model, shots, compiled):
    detector = tiledet.load(model, compiled=compiled)
    frames = [shot.image for shot in shots[:9]] + [cv2.resize(shots[0].image, (640, 480))]
    for found, frame in zip(detector.batch(iter(frames)), frames, strict=True):
        assert_same(columns(found), detector(frame))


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
    assert json.loads(scores) == pytest.approx(expected[0].scores.tolist(), abs=0.03)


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
        assert_alike(session.run(None, {"frame": shot.image}), people)
    assert len(session.run(None, {"frame": tiledet.load(model, compiled=False).scene.background})[0]) == 0

    large = cv2.resize(shots[0].image, (480, 360))
    found = session.run(None, {"frame": large, "min_score": np.array(0.02, np.float32)})
    assert 0.02 <= found[1].min() < 0.5
    assert_alike(found, tiledet.load(model)(large))
    with pytest.raises(Exception, match="lacks the aspect of this camera's 320x240"):
        session.run(None, {"frame": large[:300]})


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
