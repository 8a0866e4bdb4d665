"""`align` and `watch SITE` on a real model, which stands for two cameras."""

import json

import numpy as np
import pytest

from tiledet.cli.main import main
from tiledet.formats.frames import open_source, write_image
from tiledet.service.site import load_site
from tiledet.tracking.alignment import Alignment
from tiledet.tracking.registration import Walks

CAMERAS = """cameras:
  - {{id: a, model: '{0}', source: frames, floor: room}}
  - {{id: b, model: '{0}', source: frames, floor: room}}  # the second
"""


@pytest.fixture
def site(tmp_path, model, shots):
    for number, shot in enumerate(shots[:3]):
        write_image(tmp_path / f"frames/{number}.png", shot.image)
    (tmp_path / "site.yaml").write_text(CAMERAS.format(model))
    return tmp_path / "site.yaml"


def test_watch_gives_a_floors_people_once_and_films_them(site, shots, capsys):
    assert main(["watch", str(site), "--video", str(site.with_suffix(".mp4"))]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    moments = [event for event in events if event["event"] == "people"]
    assert [(each["floor"], each["time"]) for each in moments] == [("room", 0), ("room", 1), ("room", 2)]
    assert len(shots[0].people) / 2 < moments[0]["count"] <= len(shots[0].people)
    assert [frame.size[0] > 1280 for frame in open_source(site.with_suffix(".mp4"))] == [True] * 3


def test_align_leaves_the_file_alone_if_it_has_too_little_to_go_on(site, capsys):
    before = site.read_text()
    assert main(["align", str(site), "--seconds", "1"]) == 1
    assert "camera b is not aligned: too few people" in capsys.readouterr().err and site.read_text() == before


def test_align_writes_what_it_found(site, capsys, monkeypatch):
    times, true = np.arange(0, 40, 0.2), Alignment(turn_deg=30, shift=(2, 1))
    path = 4 * np.sin(0.3 * times) + 3j * np.cos(0.17 * times) + np.sin(0.9 * times)
    own = (path - complex(*true.shift)) / true.factor
    walks = {"a": Walks(times, path, 0 * times), "b": Walks(times - 2, own, 0 * times)}
    monkeypatch.setattr("tiledet.cli.align.watch_walks", lambda *_: walks)
    assert main(["align", str(site), "--max-offset", "5"]) == 0
    assert capsys.readouterr().out.startswith("b: error 0.0")
    camera = load_site(site).camera("b")
    assert (camera.time_offset, camera.alignment.turn_deg) == pytest.approx((2, 30), abs=0.05)
    assert "# the second" in site.read_text()
