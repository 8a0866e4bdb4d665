import json
import os
import shutil
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tiledet.cli.main import main
from tiledet.detections import Detections
from tiledet.formats.frames import write_image
from tiledet.live.shift import CameraMoved
from tiledet.live.stream import Stream
from tiledet.scene.scene import load_scene
from tiledet.tracking.tracker import Tracker

MOVED, INTERRUPTED = 254, 255


def find(image, time):
    """One walker, whose x in decimetres is the picture's brightness."""
    level = int(image[0, 0, 0])
    if image.shape != (6, 8, 3):
        raise CameraMoved("it has another aspect")
    if level >= MOVED:
        raise CameraMoved("it has turned") if level == MOVED else KeyboardInterrupt
    return Detections.of(torch.tensor([[1.0, 1, 3, 5]]), torch.ones(1), torch.tensor([[level / 10, 1]]))


@pytest.fixture
def detector(monkeypatch, parlour):
    fake = SimpleNamespace(scene=load_scene(parlour), stream=lambda track: Stream(find, Tracker(0.5)))
    monkeypatch.setattr("tiledet.cli.watch.load", lambda path: fake)
    return fake


def footage(folder, levels):
    for number, level in enumerate(levels):
        write_image(folder / f"{number}.png", np.full((6, 8, 3), level, np.uint8))
    return str(folder)


def test_new_lines_need_no_training_and_ctrl_c_keeps_the_summary(detector, parlour, tmp_path, capsys):
    scene = shutil.copytree(parlour, tmp_path / "scene")
    with (scene / "scene.yaml").open("a") as file:
        file.write("lines: [{id: door, start: [2.4, 0], end: [2.4, 4]}]\n")
    frames = footage(tmp_path / "frames", [10, 20, 30, 40, MOVED, INTERRUPTED])
    assert main(["watch", "model", frames, "--scene", str(scene), "--summary", str(tmp_path / "out")]) == 130

    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [event["seat"] for event in events if event["event"] == "seat"] == ["left", "=right"]
    assert [(event["track"], event["direction"]) for event in events if "line" in event] == [(1, "right")]
    assert events[-1] == {"event": "camera moved", "time": 4, "reason": "it has turned"}
    table, *pictures = (
        tmp_path / "out" / name for name in ("occupancy.csv", "occupancy.png", "heat_map.png")
    )
    assert table.read_text().splitlines()[3] == "2,1,0,0,0,1"
    assert all(picture.exists() for picture in pictures)


def test_refusals_name_the_file(detector, parlour, tmp_path, capsys):
    frames = footage(tmp_path, [10])
    assert main(["watch", "model", frames, "--summary", frames]) == 1
    assert f"{frames}: is also an input" in capsys.readouterr().err
    assert main(["watch", "model", str(parlour / "empty.png")]) == 1
    assert "empty.png: no frame could be judged: it has another aspect" in capsys.readouterr().err
    detector.scene = None
    assert main(["watch", "model", frames, "--scene", str(parlour)]) == 1
    assert "model: gives no floor positions" in capsys.readouterr().err


def test_another_cameras_scene_and_a_wrong_call_are_refused(detector, parlour, tmp_path, capsys):
    frames, scene = footage(tmp_path / "frames", [10]), shutil.copytree(parlour, tmp_path / "scene")
    text = (scene / "scene.yaml").read_text()
    (scene / "scene.yaml").write_text(text.replace("2.5, -5, 3.6", "4.5, -5, 3.6"))
    assert main(["watch", "model", frames, "--scene", str(scene)]) == 1
    assert "scene.yaml: its camera is not the model's" in capsys.readouterr().err
    (scene / "scene.yaml").write_text(text)
    write_image(scene / "empty.png", detector.scene.background[::-1])
    assert main(["watch", "model", frames, "--scene", str(scene)]) == 1
    assert "scene.yaml: is the scene of another camera" in capsys.readouterr().err
    assert main(["watch", "cafe.tiledet"]) == 1
    assert "a SOURCE must follow" in capsys.readouterr().err


def test_the_summary_is_on_disk_while_running_and_sigterm_is_a_clean_stop(detector, tmp_path, monkeypatch):
    monkeypatch.setattr("tiledet.cli.summary_folder.TABLE_SECONDS", 0.01)
    monkeypatch.setattr("tiledet.cli.summary_folder._write_pictures", lambda *_: None)
    table = tmp_path / "out/occupancy.csv"
    table.parent.mkdir()
    table.write_text("last week")

    def find_until_written(image, seconds):
        if seconds == 3:
            deadline = time.monotonic() + 60
            while len(table.read_text().splitlines()) < 4:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGTERM)
        return find(image, seconds)

    detector.stream = lambda track: Stream(find_until_written, Tracker(0.5))
    with pytest.raises(SystemExit, match="0"):
        main(["watch", "model", footage(tmp_path / "frames", [10] * 9), "--summary", str(table.parent)])
    assert [path.read_text() for path in table.parent.glob("until-*/occupancy.csv")] == ["last week"]
    assert len(table.read_text().splitlines()) == 4


def test_a_summary_that_cannot_be_written_stops_the_run_at_its_start(detector, tmp_path, capsys):
    (tmp_path / "out/occupancy.csv").mkdir(parents=True)
    assert (
        main(["watch", "model", footage(tmp_path / "frames", [10]), "--summary", str(tmp_path / "out")]) == 1
    )
    printed = capsys.readouterr()
    assert "occupancy.csv" in printed.err and not printed.out
