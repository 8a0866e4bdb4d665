"""Drawing in the page, in headless Chromium."""

import re

import numpy as np
import pytest
import torch
from selenium.webdriver import Keys

from tiledet import load
from tiledet.cli.main import main
from tiledet.detections import Detections
from tiledet.live.occupancy import Occupancy
from tiledet.scene.scene import load_scene

NEAR = {"abs": 0.04}  # metres: a pointer lands on whole pixels of the screen

TINY_TRAINING = [
    *["workers=0", "trainer.accelerator=cpu", "recipe.people.renders=8", "recipe.frames.people=1"],
    *["recipe.frames.validation=2", "recipe.fit.epochs=1", "recipe.fit.steps=2"],
]
LABEL = """
const pane = document.getElementById(arguments[0]);
const label = [...pane.querySelectorAll(".side")].find((each) => each.textContent === arguments[1]);
const { x, y, width, height } = label.getBoundingClientRect();
const point = new DOMPoint(x + width / 2, y + height / 2).matrixTransform(pane.getScreenCTM().inverse());
return [point.x, point.y];
"""


def person_at(position):
    positions = torch.from_numpy(position).float()[None]
    return Detections.of(torch.zeros(1, 4), torch.ones(1), positions, tracks=torch.tensor([1]))


def test_a_cafe_table_and_its_seats_are_built_by_mouse_and_trained_on(open_page, scene):
    before, page = scene.read_text(), open_page()
    page.press("#tool-table")
    page.drag((1.3, 0.6, 0.74), (2, 1, 0.74), (2.7, 1.4, 0.74))
    page.press("#tool-seat")
    page.click((1.7, 0.3, 0.45), (2.3, 0.3, 0.45), (1.7, 1.7), (3, 1))
    page.save()

    room = load_scene(scene).room
    [table] = room.tables
    assert [*table.center, *table.size] == pytest.approx([2, 1, 1.4, 0.8], **NEAR)
    places = np.array([seat.position for seat in room.seats])
    assert places == pytest.approx(np.array([(1.7, 0.3), (2.3, 0.3), (1.7, 1.7), (3, 1)]), **NEAR)
    assert [seat.facing_deg for seat in room.seats] == [90, 90, 270, 180]
    assert scene.read_text().startswith(before)

    model = scene.with_name("cafe.tiledet")
    assert main(["train", str(scene), "-o", str(model), *TINY_TRAINING]) == 0
    assert load(model, compiled=False).scene.room == room


def test_furniture_is_moved_sized_turned_copied_deleted_and_restored(open_page, scene):
    furniture = "tables: [{id: T1, center: [2, 2], size: [1, 1]}]\n"
    furniture += "seats: [{id: S1, position: [2, 1.2], facing_deg: 90}]\n"
    scene.write_text(scene.read_text() + furniture)
    page = open_page()
    page.drag((2.2, 2.2, 0.74), (3.2, 2.2, 0.74))
    page.drag((3.5, 2.5), (4.5, 2.5))
    page.drag((4.8, 2), (3.5, 4))
    page.save()
    [table] = load_scene(scene).room.tables
    assert [*table.center, *table.size] == pytest.approx([3.5, 2, 2, 1], **NEAR)
    assert table.yaw_deg == pytest.approx(90, abs=1)

    for _ in range(3):
        page.press("#undo")
    page.click((2.2, 2.2))
    page.press("#with-seats")
    page.keys(Keys.CONTROL, "d")
    page.press("#turn")
    page.click((5.5, 4.5), (1.6, 2.4))
    page.keys(Keys.DELETE)
    page.press("#undo")
    page.press("#redo")
    page.save()
    room = load_scene(scene).room
    assert [(table.id, table.center, table.yaw_deg) for table in room.tables] == [("T2", (2.1, 1.1), 90)]
    assert [(seat.position, seat.facing_deg) for seat in room.seats] == [((2, 1.2), 90), ((2.9, 1.1), 180)]


def test_a_bare_picture_is_calibrated_and_drawn_on(open_page, scene, camera):
    scene.write_text("background: empty.png\n")
    page = open_page()
    for number, (x, y) in enumerate([(1, 1), (5, 1), (6, 5), (0, 5), (3, 2)], 1):
        page.click((x, y, 0))
        page.type(f"x{number}", x)
        page.type(f"y{number}", y)
    page.click((4, 3, 0), (4, 3))  # A sixth point, given its place on the plan.
    assert max(float(each.removesuffix(" px")) for each in page.texts("#points output")) < 1

    page.press("#tool-floor")
    page.click((1, 0.5, 0), (5, 0.5, 0), (6, 5, 0), (0, 5, 0), (1, 0.5, 0))
    page.press("#tool-zone")
    page.click((1, 3), (3, 3), (2, 4))
    page.keys(Keys.ENTER)
    page.drag((2, 3), (2, 2))  # The middle of an edge becomes a corner.
    for tool, x in {"line": 1.5, "wall": 2.3, "bench": 3.1, "box": 3.9, "cylinder": 4.7}.items():
        page.press(f"#tool-{tool}")
        page.drag((x, 1), (x + 0.3, 1.4))
    page.press("#tool-person")
    page.click((3, 3, 0))
    page.drag((3, 3, 1.2), (4, 3, 1.2))
    x, y = (float(each.get_property("value")) for each in page.all("#inspector [name^=position]"))
    assert (x, y) == pytest.approx((4.17, 3), abs=0.1)  # The foot moves as many pixels as the pointer.
    page.save()

    saved = load_scene(scene)
    room = saved.room
    assert saved.camera.centre == pytest.approx(camera.centre, abs=0.1)
    assert np.array(room.floor) == pytest.approx(np.array([(1, 0.5), (5, 0.5), (6, 5), (0, 5)]), abs=0.06)
    assert np.array(room.zones[0].polygon) == pytest.approx(
        np.array([(1, 3), (2, 2), (3, 3), (2, 4)]), **NEAR
    )
    assert [*room.lines[0].start, *room.lines[0].end] == pytest.approx([1.5, 1, 1.8, 1.4], **NEAR)
    assert [each.shape for each in room.obstacles] == ["wall", "box", "cylinder"]
    assert [*room.benches[0].size, room.obstacles[2].radius] == pytest.approx([0.4, 0.3, 0.5], **NEAR)


def test_a_bench_lies_along_its_drag_and_faces_the_table(open_page, scene):
    page = open_page(text="tables: [{id: T1, center: [2, 2.2], size: [1, 1]}]")
    for ends in ([(3, 1), (3.5, 3.4)], [(1, 1), (1, 3.45)], [(1, 4), (3.45, 3.5)]):
        page.press("#tool-bench")
        page.drag(*ends)
    page.save()
    benches = load_scene(scene).room.benches
    assert [(bench.facing_deg, len(bench.seats)) for bench in benches] == [(180, 4), (0, 4), (270, 4)]
    assert [bench.size[1] for bench in benches] == pytest.approx([0.5] * 3, **NEAR)


def test_a_drag_in_the_picture_takes_the_table_and_not_a_chair_that_overlaps_it(open_page, scene):
    page = open_page(
        text="""
        tables: [{id: T1, center: [2, 2], size: [1.4, 0.8]}]
        seats:
          - {id: behind, position: [1.7, 2.5], facing_deg: 270}
          - {id: before, position: [2.3, 1.5], facing_deg: 90}"""
    )
    page.click((1.7, 2.3, 0.74))
    assert page.value("id") == "T1"
    page.drag((2.3, 1.3, 0.85), (2.49, 1.3, 0.85))
    page.click((2.5, 1.3, 0.85))
    assert page.value("id") == "before"
    page.save()
    room = load_scene(scene).room
    assert room.tables[0].center == pytest.approx((2.2, 2), **NEAR)
    assert [seat.position for seat in room.seats] == [(1.7, 2.5), (2.3, 1.5)]


def test_a_zone_turns_back_exactly_and_its_corners_are_typed(open_page, scene):
    page = open_page(text="zones: [{id: Z, polygon: [[1, 1], [4.13, 1.2], [1.5, 3.77]]}]")
    page.press("#contents .zones")
    page.keys("rrr")
    assert page.value("corner-x1") == "2.05"
    page.keys(Keys.SHIFT, "rrr")
    assert [page.value(f"corner-{name}") for name in ("x1", "y1", "x2", "y3")] == ["1", "1", "4.13", "3.77"]
    page.type("corner-x1", "0,75")
    page.type("capacity", 4)
    page.press("#contents .floor")
    page.type("corner-y3", 5.5)
    page.save()
    room = load_scene(scene).room
    assert room.zones[0].polygon == [(0.75, 1), (4.13, 1.2), (1.5, 3.77)] and room.zones[0].capacity == 4
    assert room.floor[2] == (6, 5.5)


def test_a_double_click_acts_once(open_page, scene):
    page = open_page(text="zones: [{id: Z, polygon: [[1, 1], [1.02, 1], [4, 1], [4, 4], [2, 4.5], [1, 4]]}]")
    page.press("#tool-seat")
    page.double_click((5, 2))
    page.press("#contents .zones")
    page.double_click((1.01, 1), shift=True)
    page.double_click("#inspector .row:nth-of-type(3) .drop")
    page.press("#tool-point")
    page.double_click((1, 1, 0))
    page.click((5, 1, 0), (5, 4, 0))
    page.double_click("#points .drop")
    assert len(page.all("#points .drop")) == 2
    page.save()
    room = load_scene(scene).room
    assert len(room.seats) == 1 and len(room.zones[0].polygon) == 4


def test_a_line_counts_for_the_side_that_its_label_shows(open_page, scene, camera):
    def label_at(pane, name):
        place = page.browser.execute_script(LABEL, pane, name)
        return camera.to_floor(place) if pane == "picture" else np.multiply(place, (1, -1))

    def counted(start, end):
        """The side for which `watch` counts a walk through both points."""
        occupancy, events = Occupancy(load_scene(scene).room), []
        for step in range(-10, 21):
            events += occupancy.update(person_at(start + (end - start) * step / 10), 1 + step / 10)
        return [event["side"] for event in events if event["event"] == "crossing"]

    page, arrivals = open_page(), []
    page.press("#tool-line")
    page.drag((2, 1, 0), (4, 3, 0))
    page.type("left", "in")
    page.type("right", "out")
    for _ in range(2):
        page.save()
        for pane in ("picture", "plan"):
            outside, inside = label_at(pane, "out"), label_at(pane, "in")
            assert (counted(outside, inside), counted(inside, outside)) == (["in"], ["out"])
        arrivals.append(inside[0] < outside[0])
        page.press("#flip")
    assert arrivals == [True, False]


def test_what_setup_saw_is_shown_accepted_and_kept_in_place(open_page, scene, camera):
    page = open_page(
        text="""
        proposed_seats:
          - {id: P1, position: [1, 1], facing_deg: 0}
          - {id: P2, position: [2, 3], facing_deg: 90}
          - {id: P3, position: [4, 1], facing_deg: 90}
        walked: [[3, 1], [3.5, 2]]"""
    )
    dots = page.all("#picture .walked")[0].get_attribute("d")
    assert np.array(re.findall(r"M(\S+) ([\d.]+)", dots), float) == pytest.approx(
        camera.project([(3, 1, 0), (3.5, 2, 0)]), abs=0.1
    )
    page.click((1, 1))
    page.press("#accept")
    page.click((4, 1))
    page.keys(Keys.DELETE)
    page.press("#tool-camera")
    page.type("camera-height", 3.3)
    page.save()
    saved = load_scene(scene)
    assert [(seat.id, seat.position) for seat in saved.room.seats] == [("S1", (1, 1))]
    seen = [*((*each, 0) for each in saved.room.walked), (*saved.room.proposed_seats[0].position, 0.45)]
    assert saved.camera.project(seen) == pytest.approx(
        camera.project([(3, 1, 0), (3.5, 2, 0), (2, 3, 0.45)]), abs=0.5
    )
    page.press("#tool-select")
    page.press("#accept-all")
    page.save()
    assert len(load_scene(scene).room.seats) == 2 and "proposed_seats" not in scene.read_text()
