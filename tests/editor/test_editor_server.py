import re
import socket
import subprocess
import sys
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
import trimesh

from tiledet.cli.edit import _scene_app
from tiledet.cli.main import main
from tiledet.editor.server import create_app
from tiledet.formats.frames import write_image
from tiledet.scene.calibration import write_calibration

TABLE = {"id": "T1", "center": [3, 2], "size": [2, 1], "height": 0.8}


@pytest.fixture
def client(scene):
    return create_app(scene).test_client()


def vertices(path):
    return np.array(re.findall(r"[ML](\S+) ([-\d.]+)", path), float)


def gap(points, others):
    """How far the farthest of `points` is from all `others`."""
    return np.linalg.norm(points[:, None] - others, axis=-1).min(1).max()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test"},
        {"Host": "rebound.test", "Origin": "http://rebound.test"},
        {"Origin": "http://other.test"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_can_neither_read_nor_save(client, scene, headers):
    file = client.post("/api/open", json={}).json["file"]
    save = {"version": file["version"], "draft": file["draft"] | {"room": {"tables": [TABLE]}}}
    assert client.get("/background.jpg", headers=headers).status_code in (400, 403)
    assert client.post("/api/save", json=save, headers=headers).status_code in (400, 403)
    assert "T1" not in scene.read_text()
    assert client.post("/api/save", json=save, headers={"Origin": "http://localhost"}).status_code == 200
    assert "T1" in scene.read_text()


@pytest.mark.parametrize("fisheye", [False, True])
def test_wireframes_bend_as_opencv_says(client, camera, fisheye):
    camera = replace(camera, distortion=[-0.2, 0.05, 0, 0], fisheye=fisheye)
    room = {"tables": [TABLE], "lines": [{"id": "L", "start": [0, 1], "end": [6, 1]}]}
    items = client.post("/api/view", json={"draft": {"room": room, "camera": camera.to_dict()}}).json["items"]

    def project(points):
        pose = cv2.Rodrigues(camera.rotation)[0], camera.translation
        lens = cv2.fisheye if fisheye else cv2
        return lens.projectPoints(np.array([points], float), *pose, camera.matrix, camera.distortion)[
            0
        ].reshape(-1, 2)

    corners = [(x, y, z) for x in (2, 4) for y in (1.5, 2.5) for z in (0, 0.8)]
    assert gap(project(corners), vertices(items["tables"][0]["picture"]["edges"])) < 0.1
    assert (
        gap(
            project([(x, 1, 0) for x in (0, 1.5, 3, 4.5, 6)]), vertices(items["lines"][0]["picture"]["edges"])
        )
        < 0.1
    )


def test_every_kind_is_drawn_with_or_without_a_camera(client, scene, camera):
    trimesh.creation.box().export(scene.with_name("crate.obj"))
    triangle = [[0, -9], [6, 0], [3, 4]]  # One corner is behind the camera.
    room = {
        "floor": triangle,
        "seats": [{"id": "S", "position": [3, 1], "facing_deg": 0, "chair": False}],
        "benches": [{"id": "B", "center": [3, 3], "size": [2, 0.5], "facing_deg": 0}],
        "obstacles": [
            {"shape": "cylinder", "id": "C", "center": [2, 2], "radius": 0.2, "height": 1},
            {"shape": "wall", "id": "W", "start": [0, 0], "end": [0, 4]},
            {"shape": "mesh", "id": "M", "file": "crate.obj", "center": [4, 2]},
        ],
        "areas": [{"polygon": triangle, "activity": "both"}],
    }
    for values, pane in ((None, "plan"), (camera.to_dict(), "picture")):
        answer = client.post("/api/view", json={"draft": {"room": room, "camera": values}})
        assert "nan" not in answer.text.lower()
        assert sum(bool(item[pane]["edges"]) for each in answer.json["items"].values() for item in each) == 7


def test_a_pixel_is_picked_at_a_height(client, camera):
    def pick(pixel):
        body = {"camera": camera.to_dict(), "pixel": list(pixel), "height": 0.8}
        return client.post("/api/pick", json=body).json["at"]

    assert pick(camera.project([1, 2, 0.8])) == pytest.approx([1, 2])
    assert pick([240, -200]) is None


def test_a_fisheye_is_fitted_and_points_in_a_line_are_refused(client, camera):
    def fit(floor):
        points = [{"pixel": truth.project([*each, 0]).tolist(), "floor": each} for each in floor]
        draft = {"room": {}, "points": points, "fit": {"is_on": True, "lens": "fisheye", "fov_deg": 180}}
        return client.post("/api/view", json={"draft": draft}).json | client.post("/api/fit", json=draft).json

    truth = camera.mounted(
        size=camera.size, position=(3, 2, 3), heading_deg=0, tilt_deg=90, fov_deg=180, fisheye=True
    )
    assert fit([(0, 0), (6, 0), (6, 5), (0, 5)])["camera"]["translation"] == pytest.approx(truth.translation)
    assert "in a line" in fit([(0, 0), (1, 1), (2, 2), (3, 3)])["problems"][0]


def test_a_lens_without_a_pose_is_kept_in_the_fit(scene, camera):
    camera = replace(camera, distortion=[-0.1, 0.02, 0, 0, 0])
    write_calibration(
        scene.with_name("lens.yml"), replace(camera, rotation=np.eye(3), translation=np.zeros(3))
    )
    scene.write_text("background: empty.png\ncamera: lens.yml\n")
    client = create_app(scene).test_client()
    opened = client.post("/api/open", json={}).json["file"]
    points = [{"pixel": camera.project([x, y, 0]).tolist(), "floor": (x, y)} for x in (1, 5) for y in (1, 4)]
    body = opened["draft"] | {"points": points}
    fitted = client.post("/api/fit", json=body).json["camera"]
    assert fitted["distortion"] == pytest.approx(camera.distortion)
    assert fitted["translation"] == pytest.approx(camera.translation, abs=1e-4)


def test_the_command_serves_the_page_on_loopback_and_stops_cleanly(scene):
    program = "import sys; from tiledet.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "edit", scene.parent, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline())
            assert address.hostname == "127.0.0.1"
            connection = HTTPConnection(address.netloc, timeout=60)
            connection.request("GET", "/")
            assert b"Floor plan" in connection.getresponse().read()
        finally:
            server.terminate()
    assert server.returncode == 0


def test_frames_are_added_from_footage_of_the_scenes_shape(scene, tmp_path, capsys):
    for number in range(3):
        write_image(tmp_path / "clip" / f"{number}.png", np.full((180, 240, 3), 100 * number, np.uint8))
    client = _scene_app(scene, str(tmp_path / "clip")).test_client()
    frames = client.post("/api/open", json={}).json["file"]["frames"]
    assert len(frames) > 1 and client.get(f"/people/{frames[0]}").mimetype == "image/jpeg"
    assert client.get("/people/scene.yaml").status_code == 404
    write_image(tmp_path / "square.png", np.zeros((99, 99, 3), np.uint8))
    assert main(["edit", str(scene), "--frames", str(tmp_path / "square.png")]) == 1
    assert "another aspect" in capsys.readouterr().err


def test_the_command_names_a_busy_port_and_a_mistake_in_the_file(scene, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["edit", str(scene), "--port", str(taken.getsockname()[1])]) == 1
    assert "--port" in capsys.readouterr().err
    scene.write_text(scene.read_text() + "tabels: []\n")
    assert main(["edit", str(scene)]) == 1
    assert "scene.yaml:5: tabels: unknown key" in capsys.readouterr().err
