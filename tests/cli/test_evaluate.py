import re
from pathlib import Path

import numpy as np
import pytest

from tiledet.cli.main import main
from tiledet.formats.frames import read_image, write_image


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Runs the command on two files with these texts, and gives its figures or else its error."""
    monkeypatch.chdir(tmp_path)

    def evaluate(found, truth, *options):
        truth_name = "gt.csv" if truth.startswith("frame") else "gt.txt"
        Path("found.txt").write_text(found)
        Path(truth_name).write_text(truth)
        status = main(["evaluate", "found.txt", truth_name, *options])
        out, err = capsys.readouterr()
        return err if status else dict(re.split(r"\s\s+", line)[:2] for line in out.splitlines())

    return evaluate


def test_boxes_need_no_option(evaluate):
    found = "1,-1,10,10,20,40,0.9,1,2.25,0\n2,-1,10,10,20,40,0.6,1,2,0\n3,-1,10,10,20,40,0.3,1,2,0\n"
    truth = "".join(f"{frame},1,10,10,20,40,1,1,2,0\n" for frame in (1, 3, 4, 5))
    assert evaluate(found, truth, "--plot", "pr.png") == {
        "Matching": "boxes at IoU 0.5, 4 people",
        "Box scaling": "width x1.00, height x1.00",
        "AP": "0.417",
        "AP, unscaled": "0.417",
        "MODA": "0.000",
        "MODA, best": "0.250",
        "Floor error": "0.250",
    }
    assert read_image("pr.png").std() > 10
    assert evaluate(found, truth, "--criterion", "leibe")["EER"] == "0.500"


def test_a_scene_puts_bare_boxes_on_the_floor(evaluate):
    write_image("empty.png", np.zeros((101, 101, 3), np.uint8))
    Path("scene.yaml").write_text(
        "background: empty.png\ncamera: {position: [0, 0, 3], tilt_deg: 45, fov_deg: 60}"
    )
    feet_at_the_centre, truth = "1,-1,40,10,20,40,0.9\n", "frame,x,y\n1,0,3.1\n"
    assert "--scene derives" in evaluate(feet_at_the_centre, truth)
    figures = evaluate(feet_at_the_centre, truth, "--scene", ".")
    assert (figures["F1"], figures["Floor error"]) == ("1.000", "0.100")


@pytest.mark.parametrize(
    ("truth", "options", "cause"),
    [
        ("1,1,1,1,5,5,0\n", [], "gt.txt: holds nobody to score"),
        ("1,1,1,1,5,5,1\n", ["--criterion", "floor"], "gt.txt: lacks floor positions"),
        ("frame,x,y\n1,0,0\n", ["--criterion", "iou"], "gt.csv: has no boxes"),
        ("1,1,1,1,5,5,1\n", ["--plot", "gt.txt"], "gt.txt: is also an input"),
    ],
)
def test_what_cannot_be_scored_is_refused(evaluate, truth, options, cause):
    assert cause in evaluate("1,-1,1,1,5,5,0.9\n", truth, *options)
