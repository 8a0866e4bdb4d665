from pathlib import Path

import numpy as np
import pytest

from tiledet.errors import InputError
from tiledet.service.site import load_site, save_alignment
from tiledet.tracking.alignment import Alignment

SAMPLE = (Path(__file__).parent / "released/site-1.yaml").read_text()


@pytest.fixture
def file(tmp_path, monkeypatch):
    (tmp_path / "door").mkdir()
    for name in (
        "door/model.tiledet",
        "door/scene.yaml",
        "east.tiledet",
        "west.tiledet",
        "east.mp4",
        "west.mp4",
    ):
        (tmp_path / name).touch()
    monkeypatch.setenv("DOOR_PASSWORD", "hunter2#@/")
    monkeypatch.setenv("MQTT_PASSWORD", "hunter2#")
    (tmp_path / "shop.yaml").write_text(SAMPLE)
    return tmp_path / "shop.yaml"


def test_the_released_format_is_read_whole(file):
    site = load_site(file)
    door, east, west = site.cameras
    assert door.source.get_secret_value() == "rtsp://admin:hunter2%23%40%2F@camera.example/live"
    assert (door.floor, door.scene, east.fps, east.pixel_aspect) == ("door", file.parent / "door", 7, "12:11")
    assert east.source.get_secret_value() == str(file.parent / "east.mp4")
    assert west.alignment([1, 0]) == pytest.approx([1, 3.1]) and west.time_offset == 2
    assert [(name, floor.capacity, floor.hold) for name, floor in site.floors.items()] == [
        ("door", None, None),
        ("cafe", 40, 3),
    ]
    assert (site.store, site.timezone.key) == (file.parent / "counts/site.db", "Europe/Zurich")
    assert (site.mqtt.port, site.mqtt.password.get_secret_value()) == (8883, "hunter2#")
    assert "hunter2" not in f"{site} {site!r} {site.model_dump_json()}"


def test_only_the_cameras_are_required(file):
    file.write_bytes("\ufeffcameras:\r\n- {id: 007, model: east.tiledet, source: 0}\r\n".encode())
    site = load_site(file)
    assert (list(site.floors), site.store.name, site.mqtt) == (["007"], "shop.db", None)
    assert site.cameras[0].source.get_secret_value() == "0"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("fps: 7", "fsp: 7", ":4: cameras[1].fsp: unknown key; did you mean fps?"),
        ("fps: 7", "fps: 0", ":4: cameras[1].fps: should be greater than 0"),
        ("id: west", "id: east", ":5: cameras[2].id: 'east' is used twice"),
        ("id: east, ", "", ":4: cameras[1].id: is missing"),
        ("model: west", "model: north", ":6: cameras[2].model: no such file"),
        ("scene: door", "scene: gate", ":3: cameras[0].scene: no such scene"),
        ("west.mp4", "rtsp:/admin:hunter2@host", ":7: cameras[2].source: is no file"),
        ("west.tiledet", "rtsp://host/live?key=hunter2", ":6: cameras[2].model: no such file"),
        ("time_offset: 2", "time_offset: admin:hunter2@host", ":10: cameras[2].time_offset: should be"),
        ("DOOR_", "GATE_", ":3: cameras[0].source: the environment variable GATE_PASSWORD is not set"),
        ("cafe: {", "bar: {", ":12: floors.bar: no camera is on this floor"),
        ("Europe/Zurich", "Zurich", ":16: timezone: should be a time zone"),
        ("prefix: shop", "prefix: a/+", ":17: mqtt.prefix: should be a topic"),
        ("password: hunter2", "password: *hunter2", ":18: is not valid YAML"),
    ],
)
def test_a_mistake_gets_its_line_and_shows_no_password(file, right, wrong, message):
    file.write_text(SAMPLE.replace(right, wrong))
    with pytest.raises(InputError) as error:
        load_site(file)
    assert str(error.value).startswith(f"{file}{message}") and "hunter2" not in str(error.value)


def test_reading_the_store_needs_no_models_and_no_passwords(tmp_path):
    (tmp_path / "site.yaml").write_text(SAMPLE)
    assert load_site(tmp_path / "site.yaml", to_run=False).store == tmp_path / "counts/site.db"


@pytest.mark.parametrize("camera", ["east", "west"])
def test_saving_an_alignment_changes_nothing_else(file, camera):
    file.chmod(0o600)
    before, alignment = load_site(file), Alignment(turn_deg=-30, shift=(4, 5.5), scale=0.9)
    save_alignment(file, camera, alignment, np.float64(1.25))
    changed = {"alignment": alignment, "time_offset": 1.25}
    cameras = [each.model_copy(update=changed if each.id == camera else {}) for each in before.cameras]
    assert load_site(file) == before.model_copy(update={"cameras": cameras})
    assert "# above the till" in file.read_text() and "${DOOR_PASSWORD}" in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
