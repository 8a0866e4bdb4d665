"""The page in headless Chromium, worked by mouse and keyboard as a user would."""

import re
import shutil
from threading import Thread

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService, Keys
from selenium.webdriver.support.wait import WebDriverWait
from werkzeug.serving import make_server

from tiledet import load
from tiledet.cli.main import main
from tiledet.editor.guard import LOOPBACK
from tiledet.editor.server import create_app
from tiledet.scene.scene import load_scene

TO_SCREEN = """
const [pane, x, y] = arguments;
const point = new DOMPoint(x, y).matrixTransform(document.getElementById(pane).getScreenCTM());
return [Math.round(point.x), Math.round(point.y)];
"""
NEAR = {"abs": 0.04}  # metres: a pointer lands on whole pixels of the screen

TINY_TRAINING = [
    *["workers=0", "trainer.accelerator=cpu", "recipe.people.renders=8", "recipe.frames.people=1"],
    *["recipe.frames.validation=2", "recipe.fit.epochs=1", "recipe.fit.steps=2"],
]


class Page:
    """A point (x, y) is on the plan, and (x, y, z) is where the picture shows it."""

    def __init__(self, browser, camera):
        self.browser, self.camera = browser, camera

    def wait(self):
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: self.all("body[aria-busy=false]"))

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.all(selector)[0].text

    def press(self, selector):
        self.all(selector)[0].click()
        self.wait()

    def type(self, name, text):
        self.all(f"[name={name}]")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, str(text), Keys.TAB)
        self.wait()

    def keys(self, *keys):
        self.all("body")[0].send_keys(*keys)
        self.wait()

    def drag(self, *points):
        actions = ActionChains(self.browser, duration=0)
        mouse = actions.w3c_actions.pointer_action
        mouse.move_to_location(*self._on_screen(points[0])).pointer_down()
        for point in points[1:]:
            mouse.move_to_location(*self._on_screen(point))
        mouse.pointer_up()
        actions.perform()
        self.wait()

    def click(self, *points):
        for point in points:
            self.drag(point)

    def save(self):
        self.press("#save")
        assert self.text("#message").startswith("Saved")

    def _on_screen(self, point):
        place = ("plan", point[0], -point[1]) if len(point) == 2 else ("picture", *self.camera.project(point))
        return self.browser.execute_script(TO_SCREEN, *place)


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs Debian's chromium and chromium-driver")
    options = ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1440,900"):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}")  # offline
    with Chrome(options, ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def open_page(browser, scene, camera):
    servers = []

    def open_page():
        servers.append(server := make_server(LOOPBACK, 0, create_app(scene), threaded=True))
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        browser.get(f"http://{LOOPBACK}:{server.port}/")
        page = Page(browser, camera)
        page.wait()
        return page

    yield open_page
    for server in servers:
        server.shutdown()
    # The server's refusals are logged too, and tests provoke those.
    assert [line for line in browser.get_log("browser") if "/api/" not in line["message"]] == []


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

    page.type("height", 9)
    assert "less than or equal to 3" in page.text("#message")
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
    page.press("#fit")
    page.click((4, 3, 0), (4.5, 3))  # A sixth point, given the wrong place on the plan.
    errors = [float(each.text.removesuffix(" px")) for each in page.all("#points output")]
    miss = np.linalg.norm(camera.project([4, 3, 0]) - camera.project([4.5, 3, 0]))
    assert max(errors[:5]) < 1 and errors[5] == pytest.approx(miss, abs=2)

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
    assert [*room.benches[0].size, room.obstacles[2].radius] == pytest.approx([0.3, 0.4, 0.5], **NEAR)


def test_names_stay_text_and_a_conflict_is_put_to_the_user(open_page, scene):
    name = "<b>é & ${x}: #1</b>"
    scene.write_text(scene.read_text() + f"tables:\n- {{id: '{name}', center: [2, 2], size: [1, 1]}}\n")
    page = open_page()
    page.press("#contents .tables")
    page.type("height", 0.9)
    scene.write_text(re.sub(r"\[1, 1\]", "[2, 1], height: 0.6", scene.read_text()))
    page.press("#save")
    assert page.text("#conflict code") == f"tables.{name}.height"
    assert page.text("#plan .tables text") == name and not page.all("b")
    page.press("#conflict [value=page]")
    WebDriverWait(page.browser, 60).until(lambda _: page.text("#message").startswith("Saved"))
    page.press("#contents .tables")
    page.type("id", "007")
    page.press("#tool-point")
    page.type("tilt_deg", 40)
    page.save()
    assert "tilt_deg: 40, fov_deg: 75}  # measured with a tape" in scene.read_text()
    [table] = load_scene(scene).room.tables
    assert (table.id, table.size, table.height) == ("007", (2, 1), 0.9)
