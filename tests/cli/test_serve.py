"""The command as it is run: a real model, a real server, real signals."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from urllib.request import urlopen

import pytest

from scripts.loopback_broker import MOSQUITTO, PASSWORD, USER, Listener, LoopbackBroker
from scripts.loopback_camera import free_port
from scripts.parlour_play import write_play
from tiledet.cli.main import main


def write_site(folder, model, **more):
    (folder / "broken.tiledet").write_text("no model")
    cameras = [
        {"id": "good", "model": str(model), "source": "play.mp4", "scene": "."},
        {"id": "broken", "model": "broken.tiledet", "source": "play.mp4"},
        {"id": "off", "model": str(model), "source": f"rtsp://me:${{SECRET}}@127.0.0.1:{free_port()}/"},
    ]
    (folder / "site.yaml").write_text(json.dumps({"cameras": cameras, **more}))
    return folder / "site.yaml"


@pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")
def test_counts_outlast_bad_cameras_an_edit_and_a_kill(model, tmp_path):
    def serve():
        command = [sys.executable, "-m", "tiledet", "serve", site, "--port", "0"]
        # Without a compiler, the model starts at once.
        settings = os.environ | {"SECRET": PASSWORD, "CXX": "/nonexistent"}
        process = cleanup.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=settings)
        )
        cleanup.callback(process.kill)
        return process, process.stdout.readline().decode().strip()

    def until(condition):
        for _ in range(1200):
            if condition(state := json.load(urlopen(f"{address}api/state"))):
                return state
            time.sleep(0.1)
        raise TimeoutError(state)

    def door(state):
        return state["floors"]["good"]["lines"].get("door", {})

    with ExitStack() as cleanup:
        log, broker = (
            cleanup.enter_context((tmp_path / "log").open("w")),
            LoopbackBroker(tmp_path, free_port()),
        )
        cleanup.callback(broker.stop)
        broker.start()
        listener = cleanup.enter_context(closing(Listener(broker)))
        write_play(model, tmp_path)
        mqtt = {"host": "127.0.0.1", "port": broker.port, "username": USER, "password": "${SECRET}"}
        site = write_site(tmp_path, model, mqtt=mqtt)

        process, address = serve()
        until(lambda state: door(state).get("right"))
        scene = json.loads((tmp_path / "scene.yaml").read_text())
        zones = [{"id": "all", "polygon": [[0, 0], [5, 0], [5, 4], [0, 4]]}]
        (tmp_path / "scene.yaml").write_text(json.dumps(scene | {"zones": zones}))
        state = until(lambda state: state["floors"]["good"]["zones"].get("all") and door(state)["left"])
        assert [camera["status"] for camera in state["cameras"].values()] == ["online", "offline", "offline"]
        assert "broken.tiledet" in state["cameras"]["broken"]["reason"]
        assert urlopen(f"{address}api/camera.jpg?camera=good").read(3) == b"\xff\xd8\xff"
        until(lambda _: listener.latest["tiledet/site/floor/good/seat/left"] == "ON")
        totals = door(until(bool))
        process.kill()
        process.wait()

        process, address = serve()
        restarted = until(lambda state: door(state) and state["outages"]["service"] == 1)
        assert all(door(restarted)[way] - total in (0, 1) for way, total in totals.items())
        until(
            lambda _: (
                [text for _, topic, text in listener.heard if topic == "tiledet/site/status"][1:]
                == ["offline", "online"]
            )
        )
        process.terminate()
        assert process.wait(60) == 0

    written = b"".join(path.read_bytes() for path in [tmp_path / "log", *tmp_path.glob("site.db*")])
    assert PASSWORD not in f"{written}{state}{listener.heard}"
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_an_address_that_cannot_be_served_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("TILEDET_PASSWORD", raising=False)
    (site := tmp_path / "site.yaml").write_text("cameras: [{id: a, model: site.yaml, source: site.yaml}]")
    assert main(["serve", str(site), "--host", "0.0.0.0"]) == 1
    assert "set a password" in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", str(site), "--port", str(taken.getsockname()[1])]) == 1
    assert "already in use" in capsys.readouterr().err
    assert not (tmp_path / "site.db").exists()
