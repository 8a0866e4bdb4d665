import copy
import random
import re
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tiledet.editor.draft import Draft, open_draft, plain, save_draft
from tiledet.editor.rewrite import rewrite
from tiledet.errors import InputError
from tiledet.scene.calibration import write_calibration
from tiledet.scene.scene import load_scene

FURNITURE = """\

tables:   # oak
    - {id: T1, center: [1.50, 1], size: [1.2, 0.7]}  # wobbles
    # By the window
    - id: '007'
      center: [4, 3]   # roughly
      size:
        - 1.2  # long side
        - 0.7
      yaw_deg: 10

# Chairs - all alike
seats:
- {id: "a # b", position: [1, 2], facing_deg: 270}
-   # spare - mostly
    id: S2
    position: [2, 2]
    facing_deg: 270
benches: []  # none yet
zones:
lines: [{id: door, start: [0, 0],  # hinge side
         end: [1, 0]}]
# The end"""
NEW_TABLE = {"id": "T9", "center": [5, 1], "size": [1, 1]}


@pytest.fixture
def cafe(scene):
    scene.write_text(scene.read_text() + FURNITURE)
    return scene


def edit(path, change):
    opened = open_draft(path)
    values = plain(opened.draft)
    change(values["room"])
    return save_draft(opened, Draft(**values))


def comments(text):
    return sorted(re.findall(r"(?<!a )#.*", text))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_only_the_changed_number_changes(cafe, encoding, newline):
    before = (cafe.read_text() + "\n").replace("\n", newline).encode(encoding)
    cafe.write_bytes(before)
    edit(cafe, lambda room: room["tables"][0].update(center=[1.5, 1.25]))
    assert cafe.read_bytes() == before.replace(b"[1.50, 1]", b"[1.50, 1.25]")


def test_a_save_without_changes_leaves_the_file_alone(cafe):
    before = cafe.read_bytes()
    assert not edit(cafe, lambda room: None)
    assert cafe.read_bytes() == before


def test_comments_stay_with_their_entries(cafe):
    def change(room):
        room["tables"][0]["id"] = "T2"
        room["tables"].append(NEW_TABLE)

    edit(cafe, change)
    assert "{id: T2, center: [1.50, 1], size: [1.2, 0.7]}  # wobbles\n" in cafe.read_text()
    assert "yaw_deg: 10\n    - {id: T9, center: [5, 1], size: [1, 1]}\n\n# Chairs" in cafe.read_text()


@pytest.mark.parametrize("seed", range(40))
def test_any_edits_give_their_values_and_keep_every_comment(seed):
    def load(text):
        return {key: value for key, value in YAML(typ="safe").load(text).items() if value}

    rng, text = random.Random(seed), "camera: c.yml\n" + FURNITURE
    for _ in range(2):
        old = load(text)
        new = copy.deepcopy(old)
        for _ in range(rng.randint(1, 5)):
            entries = new.setdefault(
                rng.choice(["tables", "seats", "benches", "zones", "lines", "areas"]), []
            )
            action = rng.choice(["add", "delete", "set", "unset"]) if entries else "add"
            index = rng.randrange(len(entries) or 1)
            if action == "add":
                entries.insert(
                    index + rng.randint(0, 1), {"id": rng.choice(["1", "null", "é: [x"]), "size": [1]}
                )
            elif action == "delete":
                del entries[index]
            elif action == "set":
                entries[index][rng.choice(["id", "size", "height"])] = rng.choice(["x", "true", "1e3"])
                entries[index]["size"] = [rng.random() for _ in range(rng.randint(1, 3))]
            elif len(entries[index]) > 1:
                del entries[index][rng.choice(list(entries[index]))]
        new = {key: value for key, value in new.items() if value}
        text = rewrite(text, old, new)
        assert load(text) == new
        assert comments(text) == comments(FURNITURE)


def test_an_alias_does_not_follow_its_anchor(scene):
    tables = (
        "tables:\n- {id: A, center: [1, 1], size: &s [1, 1]}  # usual\n- {id: B, center: [3, 1], size: *s}\n"
    )
    scene.write_text(before := scene.read_text() + tables)
    edit(scene, lambda room: room["tables"][0].update(size=[2, 1]))
    assert [table.size for table in load_scene(scene).room.tables] == [(2, 1), (1, 1)]
    assert comments(scene.read_text()) == comments(before)


def test_a_file_that_changed_since_it_was_opened_is_not_written(cafe):
    opened = open_draft(cafe)
    cafe.write_text(after := cafe.read_text().replace("yaw_deg: 10", "yaw_deg: 20"))
    with pytest.raises(InputError, match="changed"):
        save_draft(opened, Draft(room={"tables": [NEW_TABLE]}, camera=opened.draft.camera))
    assert cafe.read_text() == after


def test_an_invalid_scene_is_not_saved_and_leaves_nothing_behind(cafe, camera):
    before = {file: file.read_bytes() for file in cafe.parent.iterdir()}
    opened = open_draft(cafe)
    values = plain(opened.draft) | {"camera": camera.to_dict(), "points": [{"pixel": [9, 9]}]}
    values["room"]["seats"][1]["position"] = [9, 2]
    with pytest.raises(InputError, match=r"'S2' is 3\.00 m outside the floor"):
        save_draft(opened, Draft(**values))
    assert {file: file.read_bytes() for file in cafe.parent.iterdir()} == before


def test_a_linked_file_keeps_its_link_and_permissions(scene):
    target = scene.rename(scene.with_name("real.yaml"))
    target.chmod(0o600)
    scene.symlink_to(target)
    edit(scene, lambda room: room.update(tables=[NEW_TABLE]))
    assert scene.is_symlink() and "T9" in target.read_text() and target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "line",
    [
        "",
        "camera:",
        "camera: gone.yml",
        "camera: calibration-1.yml",
        "camera: {position: [0, 0, -3], tilt_deg: x}",
    ],
)
def test_a_scene_with_no_good_camera_opens_and_takes_one(scene, camera, line):
    (broken := scene.with_name("calibration-1.yml")).write_text("not a calibration")
    scene.write_text(re.sub("camera: .*}", line, scene.read_text()))
    opened = open_draft(scene)
    assert opened.draft.camera is None
    points = [{"pixel": (10, 20.5), "floor": (1, None)}]
    save_draft(opened, Draft(room=opened.draft.room, camera=camera.to_dict(), points=points))
    assert load_scene(scene).camera.centre == pytest.approx(camera.centre)
    assert plain(open_draft(scene).draft)["points"] == [{"pixel": [10, 20.5], "floor": [1, None]}]
    assert broken.read_text() == "not a calibration" and "# measured with a tape" in scene.read_text()


def test_the_points_that_release_0_2_kept_beside_a_fit_are_read(scene, camera):
    write_calibration(scene.with_name("calibration-1.yml"), camera)
    scene.with_name("calibration-1-points.csv").write_text("u,v,x,y\n10,20.5,1,2\n")
    scene.write_text("camera: calibration-1.yml\nbackground: empty.png\n")
    assert plain(open_draft(scene).draft)["points"] == [{"pixel": [10, 20.5], "floor": [1, 2]}]


def test_a_released_marks_file_opens_whole_and_yields_to_a_camera_typed_later(scene):
    shutil.copy(Path(__file__).parent / "released" / "marks-1.json", scene.with_name("scene.marks.json"))
    draft = open_draft(scene).draft
    assert [point.floor for point in draft.points] == [(1, 2.5), (None, None)]
    assert [(mark.kind, mark.metres, mark.group) for mark in draft.marks] == [
        *[("figure", 1.82, None), ("upright", None, None), ("parallel", None, "A"), ("length", 2.4, None)]
    ]
    assert draft.fit.is_on and draft.start["tilt_deg"] == 30
    scene.write_text(scene.read_text().replace("tilt_deg: 35", "tilt_deg: 36"))
    later = open_draft(scene).draft
    assert later.marks == draft.marks and not later.fit.is_on and later.start["tilt_deg"] == 36
