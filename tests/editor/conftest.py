import shutil
import time
from textwrap import dedent
from threading import Thread

import numpy as np
import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Chrome, ChromeOptions, ChromeService, Keys
from selenium.webdriver.support.wait import WebDriverWait
from werkzeug.serving import make_server

from tiledet.editor.guard import LOOPBACK
from tiledet.editor.server import create_app
from tiledet.formats.frames import write_image
from tiledet.scene.camera import Camera

SCENE = """\
# The cafe on the corner
camera: {position: [3, -2, 3], tilt_deg: 35, fov_deg: 75}  # measured with a tape
background: empty.png
floor: [[0, 0], [6, 0], [6, 5], [0, 5]]
"""
TO_SCREEN = """
const [pane, x, y] = arguments;
const point = new DOMPoint(x, y).matrixTransform(document.getElementById(pane).getScreenCTM());
return [point.x, point.y];
"""
MIDDLE = """
const { x, y, width, height } = document.querySelector(arguments[0]).getBoundingClientRect();
return [x + width / 2, y + height / 2];
"""
IDLE = """
const check = () => (document.body.ariaBusy === "false" ? arguments[0]() : setTimeout(check, 10));
check();
"""
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"


@pytest.fixture
def camera():
    return Camera.mounted(size=(480, 360), position=(3, -2, 3), heading_deg=90, tilt_deg=35, fov_deg=75)


@pytest.fixture
def scene(tmp_path, camera):
    """The file of an empty room with a chequered floor, which `camera` sees."""
    floor = camera.to_floor(np.stack(np.meshgrid(np.arange(480), np.arange(360)), -1))
    squares = np.floor(np.nan_to_num(floor)).sum(-1) % 2
    write_image(tmp_path / "empty.png", np.uint8(90 + 40 * squares)[..., None].repeat(3, -1))
    (tmp_path / "scene.yaml").write_text(SCENE)
    return tmp_path / "scene.yaml"


class Page:
    """The page, worked by mouse and keyboard as a user would.

    A point (x, y) is on the plan, (x, y, z) is where the picture shows it, (pane, u, v) is a pixel,
    and a selector is its element's middle.
    """

    def __init__(self, browser, camera):
        self.browser, self.camera, self.clock = browser, camera, time.time()

    def wait(self):
        self.browser.execute_async_script(IDLE)

    def until(self, condition):
        WebDriverWait(self.browser, 120, 0.2, [StaleElementReferenceException]).until(lambda _: condition())

    def reload(self):
        self.browser.refresh()
        self.wait()

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.all(selector)[0].text

    def texts(self, selector):
        return self.browser.execute_script(TEXTS, selector)

    def value(self, name):
        return self.all(f"[name={name}]")[0].get_property("value")

    def choose(self, name, value):
        self.press(f"[name={name}] [value={value}]")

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
        first, *others = map(self.on_screen, points)
        self._mouse("mousePressed", first, 1)
        for place in others:
            self._mouse("mouseMoved", place)
        self._mouse("mouseReleased", [first, *others][-1], 1)
        self.wait()

    def click(self, *points):
        for point in points:
            self.drag(point)

    def double_click(self, target, shift=False):
        """The page has time to answer the first half."""
        place = self.on_screen(target)
        for count in (1, 2):
            self._mouse("mousePressed", place, count, shift)
            self._mouse("mouseReleased", place, count, shift)
            self.wait()

    def save(self):
        self.press("#save")
        assert self.text("#message") == "Saved."

    def refused_save(self):
        self.press("#save")
        assert self.text("#message").startswith("Not saved.")
        return self.text("#message")

    def on_screen(self, point):
        if isinstance(point, str):
            return self.browser.execute_script(MIDDLE, point)
        if not isinstance(point[0], str):
            point = (
                ("plan", point[0], -point[1]) if len(point) == 2 else ("picture", *self.camera.project(point))
            )
        return self.browser.execute_script(TO_SCREEN, *point)

    def _mouse(self, kind, place, count=0, shift=False):
        # Stamped by a clock of its own, so that a double click is one however slow the machine is.
        self.clock += 1 if (kind, count) == ("mousePressed", 1) else 0.05
        event = {"type": kind, "x": place[0], "y": place[1], "button": "left", "clickCount": count}
        event |= {"buttons": int(kind != "mouseReleased"), "modifiers": 8 * shift, "timestamp": self.clock}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)


@pytest.fixture(scope="session")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs Debian's chromium and chromium-driver")
    options = ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in (
        "headless",
        "no-sandbox",
        "disable-gpu",
        "disable-dev-shm-usage",
        "window-size=1200,900",
        "renderer-process-limit=1",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}")  # offline
    with Chrome(options, ChromeService(driver)) as chrome:
        chrome.set_script_timeout(120)
        yield chrome


@pytest.fixture
def open_page(browser, scene, camera):
    """Opens an application, by default the editor of the scene with `text` added."""
    servers = []

    def open_page(app=None, text=""):
        scene.write_text(scene.read_text() + dedent(text) + "\n" * bool(text))
        servers.append(server := make_server(LOOPBACK, 0, app or create_app(scene), threaded=True))
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        browser.get(f"http://{LOOPBACK}:{server.port}/")
        page = Page(browser, camera)
        page.server = server
        page.wait()
        return page

    yield open_page
    browser.get("about:blank")
    for server in servers:
        server.shutdown()
    # The server's refusals are logged too, and tests provoke those.
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []
