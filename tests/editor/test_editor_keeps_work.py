"""No edit is lost, whether made in the page or in the file, and "Saved." is true. In headless Chromium."""

import shutil

import pytest
import trimesh
from flask import request
from selenium.webdriver import Keys

from tiledet.editor.server import create_app
from tiledet.scene.scene import load_scene

ROOM = """
tables:
  - {id: T1, center: [2, 2], size: [1, 1]}
seats:
  - {id: S1, position: [2, 1.2], facing_deg: 90}
zones:
  - {id: till, polygon: [[4, 0.5], [5, 0.5], [5, 1.5]]}
areas:
  - {polygon: [[4, 3], [5, 3], [5, 4]], activity: both}"""
LINE = "lines: [{id: door, start: [0, 1], end: [0, 2]}]\n"
WARNS = "return !dispatchEvent(new Event('beforeunload', { cancelable: true }))"


def by_hand(scene, *replacements, append=""):
    text = scene.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (aside := scene.with_suffix(".new")).write_text(text + append)
    aside.replace(scene)


def nudge_table(page):
    page.press("#contents .tables")
    page.keys(Keys.ARROW_RIGHT)


def test_hand_edits_outlast_a_refused_save(open_page, scene):
    trimesh.creation.box([900, 900, 900]).export(scene.with_name("crate.obj"))
    page = open_page(text=ROOM)
    nudge_table(page)
    mesh = "obstacles: [{shape: mesh, id: crate, file: crate.obj, center: [5, 2]}]\n"
    by_hand(scene, ("facing_deg: 90", "facing_deg: 80"), append=mesh + LINE)
    before = scene.read_text()
    for _ in range(2):
        assert "crate.obj: would be 900 m across with units m; set its units." in page.refused_save()
    assert scene.read_text() == before

    page.press("#undo")  # It takes back the nudge, and nothing of the file's.
    assert page.text("#state") == ""
    page.press("#redo")
    page.press("#contents .obstacles")
    page.choose("units", "mm")
    page.save()
    room = load_scene(scene).room
    assert (room.tables[0].center, room.seats[0].facing_deg) == ((2.01, 2), 80)
    assert (room.obstacles[0].units, len(room.lines)) == ("mm", 1)


@pytest.mark.parametrize("lost", ["save", "open", "view"])
def test_an_answer_lost_after_a_save_loses_and_doubles_nothing(open_page, scene, lost):
    app, losses = create_app(scene), [f"/api/{lost}"]

    @app.after_request
    def lose_one(response):
        if "T2" in scene.read_text() and request.path in losses:
            losses.clear()
            return app.response_class(status=502)
        return response

    page = open_page(app, ROOM)
    nudge_table(page)
    page.press("#copy")
    by_hand(scene, append=LINE)
    page.press("#save")
    assert not losses and not page.text("#message").startswith("Not saved")
    by_hand(scene, ("facing_deg: 90", "facing_deg: 80"))
    page.save()
    room = load_scene(scene).room
    assert [table.center for table in room.tables] == [(2.01, 2), (2.51, 1.5)]
    assert (room.seats[0].facing_deg, len(room.lines)) == (80, 1)


def test_both_sides_edits_are_joined_and_each_conflict_is_put_with_its_values(open_page, scene):
    name = "<b>é & ${x}: #1</b>"
    page = open_page(text=ROOM)
    nudge_table(page)
    page.type("id", "007")
    page.press("#tool-table")
    page.click((1, 4))
    page.type("id", "T4")
    page.press("#contents .zones")
    page.type("id", name)
    page.press("#contents .areas")
    page.choose("activity", "sitting")
    page.type("corner-x1", 3.5)
    by_hand(
        scene,
        ("size: [1, 1]}", "size: [1, 1], height: 0.9}\n  - {id: T4, center: [3, 4], size: [1, 1]}"),
        ("id: till", "id: queue"),
        ("[5, 4]], activity: both", "[5, 4.5]], activity: both"),
    )
    page.until(lambda: page.all("#conflict[open]"))  # unasked
    assert page.texts("#conflict tbody :is(th, td)") == [
        *["Area: outline", "[[3.5, 3], [5, 3], [5, 4]]", "[[4, 3], [5, 3], [5, 4.5]]"],
        *["Zone till: name", name, "queue"],
    ]
    page.press("#conflict [value='']")
    page.refused_save()
    page.press("[name=choice1][value=page]")
    page.press("[name=choice0][value=file]")
    page.press("#conflict [value=keep]")
    assert page.text("#message") == "Saved. The file has a T4 too, so this page's is now T1."
    assert page.texts("#plan .zones text") == [name] and not page.all("b")

    room = load_scene(scene).room
    tables = [(table.id, round(table.center[0], 1), table.height) for table in room.tables]
    assert tables == [("007", 2, 0.9), ("T4", 3, 0.74), ("T1", 1, 0.74)]
    assert [zone.id for zone in room.zones] == [name]
    assert [(area.activity, area.polygon[2]) for area in room.areas] == [("sitting", (5, 4.5))]


def test_a_mistake_in_the_file_is_shown_and_never_written_over(open_page, scene):
    page = open_page(text=ROOM + "\nobstacles: [{shape: mesh, id: M, file: gone.obj}]")
    assert page.texts("#problems p") == ["gone.obj: No such file or directory."]
    page.press("#contents .obstacles")
    page.press("#delete")
    by_hand(scene, ("facing_deg", "facing"))
    assert "Line 9 of scene.yaml: seats[0].facing: unknown key" in page.refused_save()
    by_hand(scene, ("facing", "facing_deg"), ("id: T1", "id: T7"))
    page.until(lambda: "T7" in page.texts("#contents button"))
    page.save()
    assert not load_scene(scene).room.obstacles


def test_a_tab_saves_only_into_its_own_scene(open_page, scene, tmp_path_factory):
    page = open_page(text=ROOM)
    other = shutil.copytree(scene.parent, tmp_path_factory.mktemp("other") / "scene") / scene.name
    nudge_table(page)
    page.server.app = create_app(other)
    assert "another file" in page.refused_save()
    assert other.read_text() == scene.read_text()
    page.server.app = create_app(scene)
    page.save()
    assert load_scene(scene).room.tables[0].center == (2.01, 2)


def test_points_and_an_open_outline_outlast_a_reload(open_page, scene):
    page = open_page()
    assert not page.browser.execute_script(WARNS)
    page.press("#tool-zone")
    page.click((1, 1), (2, 1), (2, 2))
    assert page.browser.execute_script(WARNS) and "outline is open" in page.refused_save()
    page.reload()
    page.press("#tool-point")  # It closes the outline.
    page.save()
    page.click((1, 1, 0))
    page.type("x1", 1)
    assert page.browser.execute_script(WARNS)
    by_hand(scene, append=LINE)
    page.reload()
    assert page.value("x1") == "1"
    page.save()
    room = load_scene(scene).room
    assert (len(room.zones[0].polygon), len(room.lines)) == (3, 1)
    assert not page.browser.execute_script(WARNS)


def test_a_refused_value_stops_the_save_and_is_put_in_plain_words(open_page, scene):
    page = open_page(text=ROOM)
    page.press("#contents .tables")
    for name, typed, reason in [
        ("height", 75, "Height must be at most 3."),
        ("height", "1,200", "1,200 could be 1.200 or 1200."),
        ("size-0", "1 m", "“1 m” is not a number."),
        ("id", Keys.DELETE, "Name needs a value."),
        ("fov_deg", 180, "A field of view of 180 degrees needs fisheye ticked."),
    ]:
        if name == "fov_deg":
            page.press("#tool-camera")
        page.type(name, typed)
        assert reason in page.refused_save() and page.all(f"[name={name}][aria-invalid=true]")
        page.keys(Keys.ESCAPE)
    page.type("camera-height", 7500)
    assert page.text("#message").endswith("millimetres taken for metres.")
    page.type("camera-height", "4,5")
    page.save()
    assert "[3, -2, 4.5], tilt_deg: 35, fov_deg: 75}  # measured with a tape" in scene.read_text()


def test_a_scene_that_training_would_refuse_is_not_called_saved(open_page, scene):
    page = open_page(text="seats: [{id: S1, position: [9, 2], facing_deg: 90}]")
    assert page.texts("#problems p") == ["Seat 'S1' is 3.00 m outside the floor."]
    assert page.refused_save() == "Not saved. Seat 'S1' is 3.00 m outside the floor."

    scene.write_text("background: empty.png\n")
    page = open_page()
    assert "no camera yet" in page.refused_save() and not page.texts("#problems p")
    page.click((1, 1, 0))
    page.press("#save")
    assert page.text("#message").startswith("Only the points and marks are saved")
    assert len(open_page().all("#points .drop")) == 1
