import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from prometheus_client.parser import text_string_to_metric_families

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.formats.frames import Frame
from tiledet.scene.polygons import inside
from tiledet.service import ration
from tiledet.service.web import create_app


@pytest.fixture
def service(start, make_site):
    return start(make_site())


@pytest.fixture
def client(service):
    return create_app(service, password=None, hosts=["localhost"]).test_client()


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (each.name, *sorted(each.labels.values())): each.value
        for family in families
        for each in family.samples
    }


def stored_entries(client):
    rows = client.get("/api/counts?kind=line&from=2020-01-01&step=all").json["rows"]
    return rows and rows[0]["crossings"]


def test_the_state_and_the_metrics_tell_unknown_from_empty(service, client, until, odd):
    def floor():
        return client.get("/api/state").json["floors"]["cafe"]

    assert [floor()[key] for key in ("count", "seats", "zones")] == [
        None,
        {"A": None, odd: None},
        {"till": None},
    ]
    service.run.say("crossing", line="door", direction="left")
    service.run.see(taken=[odd])
    until(lambda: floor()["count"] == 0)
    assert [floor()[key] for key in ("seats", "zones", "free_seats")] == [
        {"A": False, odd: True},
        {"till": 0},
        1,
    ]
    assert samples(client)["tiledet_people", "cafe"] == 0
    assert samples(client)["tiledet_seat_taken", odd, "cafe"] == 1
    service.run.go_blind()
    until(lambda: floor()["count"] is None)
    assert client.get("/api/state").json["cameras"]["east"]["status"] == "offline"
    assert {key: value for key, value in samples(client).items() if "cafe" in key} == {
        ("tiledet_crossings_total", "cafe", "door", "in"): 1,
        ("tiledet_crossings_total", "cafe", "door", "out"): 0,
    }


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_metrics(service, client, until):
    service.run.see((1, 1))
    until(lambda: ("tiledet_people", "cafe") in samples(client))
    subprocess.run(["promtool", "check", "metrics"], input=client.get("/metrics").data, check=True)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit():
    unit = Path(__file__).parents[2] / "conf" / "tiledet.service"
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in verdict.stderr  # An unknown key is only a warning.


def test_a_floor_without_an_outline_is_mapped_as_far_as_it_is_seen(service, client, room):
    service.run.floors["cafe"].room = room.model_copy(update={"floor": None})
    plan = client.get("/api/plan").json["floors"]["cafe"]
    assert inside(plan["outline"], [(3, 3), (3, -3)]).tolist() == [True, False]
    assert plan["cameras"]["east"]["heading_deg"] == pytest.approx(90)


def test_other_sites_and_names_are_refused(client):
    assert client.get("/api/state", headers={"Host": "rebound.example"}).status_code == 400
    assert client.get("/api/state", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.get("/api/camera.jpg", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_a_password_guards_all_but_the_health_check(service):
    app = create_app(service, password="sésame", hosts=[])
    client, paths = (
        app.test_client(),
        [rule.rule.replace("<path:filename>", "main.js") for rule in app.url_map.iter_rules()],
    )
    for login in ({}, {"auth": ("", "sesame")}, {"headers": {"Authorization": "Bearer x"}}):
        assert [path for path in paths if client.get(path, **login).status_code != 401] == ["/healthz"]
    assert (
        client.get("/api/state", auth=("anyone", "sésame"), headers={"Host": "cafe.example"}).status_code
        == 200
    )


@pytest.mark.parametrize(
    "path",
    ["counts?step=7m", "counts?from=soon", "counts.csv?from=1980-01-01&step=1m", "heat.jpg?camera=west"],
)
def test_a_bad_question_gets_its_cause(client, path):
    answer = client.get(f"/api/{path}")
    assert answer.status_code == 400
    assert answer.json["error"]


def test_the_pictures_mark_where_people_are(service, client, scene, until):
    def picture(name):
        jpeg = client.get(f"/api/{name}.jpg?camera=east&from=2020-01-01").data
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int)

    assert client.get("/api/camera.jpg?camera=east").status_code == 404
    people = Detections.of(torch.tensor([[400.0, 200, 800, 1000]]), torch.ones(1))
    service.run.pictures["east"] = Frame(1, 0, np.zeros((1440, 1920, 3), np.uint8)), people
    assert cv2.boundingRect(np.uint8(picture("camera").max(2) > 128)) == pytest.approx(
        (200, 100, 200, 400), abs=5
    )

    def warmth():
        service.run.see((4.375, 1.125))
        heat = picture("heat")
        return np.ptp(heat) > 50 and [heat[..., 1]]

    [heat] = until(warmth)
    hottest = np.argwhere(heat > 0.9 * heat.max()).mean(0)[::-1]
    assert hottest == pytest.approx(scene.camera.project((4.375, 1.125, 0)), abs=4)


def test_a_full_disk_is_reported_and_nothing_is_lost(service, client, until, caplog):
    def limit(pages):
        service._store._db.execute(f"PRAGMA max_page_count = {pages}")

    limit(1)  # SQLite then fails as it does on a full disk, once a table needs another page.
    for _ in range(1000):
        service.run.say("crossing", line="door", direction="left")
    until(lambda: client.get("/healthz").status_code == 503)
    assert "site.db: database or disk is full" in client.get("/api/state").json["store"]["problem"]
    assert samples(client)["tiledet_store_writable",] == 0
    until(lambda: client.get("/api/state").json["floors"]["cafe"]["lines"]["door"]["left"] == 1000)
    limit(10**6)
    until(lambda: stored_entries(client) == 1000)
    until(lambda: client.get("/healthz").status_code == 200)
    assert caplog.text.count("disk is full") == 1


def test_a_changed_model_is_reloaded_and_a_broken_one_is_named(service, until):
    def reload(camera):
        if (text := service.site.camera(camera).model.read_text()) != "a model":
            raise InputError(text)

    service.run.reload = reload
    service.site.cameras[0].model.write_text("cut off")
    assert until(lambda: service.state()["cameras"]["east"].get("problem")).startswith("cut off")
    service.site.cameras[0].model.write_text("a model")
    until(lambda: "problem" not in service.state()["cameras"]["east"])


def test_greedy_viewers_get_only_their_share(monkeypatch):
    monkeypatch.setattr(ration, "BURST", 0)
    app, start = ration.Rationed(lambda *_: time.sleep(0.005)), time.monotonic()
    with ThreadPoolExecutor(4) as viewers:
        list(viewers.map(app, range(21), range(21)))
    assert time.monotonic() - start > 20 * 0.005 / ration.SHARE
