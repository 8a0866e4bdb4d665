import shlex

from tiledet.cli.main import main
from tiledet.formats.frames import open_source
from tiledet.service.site import load_site


def test_the_demo_trains_scores_and_leaves_a_video(tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tiledet.cli.demo.ROUND", 0.4)
    coarse = ["recipe.tiling.smallest=0.3", "recipe.people.clutter=0"]  # the near tables only
    assert main(["demo", "-o", str(tmp_path), "--frames", "3", *tiny, *coarse]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("AP 0.")
    assert "synthetic" in printed
    assert len(list(open_source(tmp_path / "detections.mp4"))) == 3
    *command, site = shlex.split(printed.splitlines()[-1])
    assert command == ["tiledet", "serve"]
    assert [len(list(open_source(each.source.get_secret_value()))) for each in load_site(site).cameras] == [
        2,
        2,
    ]


def test_the_demo_keeps_out_of_a_folder_of_the_users(tmp_path):
    (tmp_path / "scene.yaml").write_text("mine")
    assert main(["demo", "-o", str(tmp_path)]) == 1
    assert (tmp_path / "scene.yaml").read_text() == "mine"
