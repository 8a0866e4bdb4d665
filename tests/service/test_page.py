"""The page in headless Chromium."""

import csv
import shutil
from threading import Thread

import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService
from werkzeug.serving import make_server

from scripts.check_history import simulate
from tiledet.service.web import create_app


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")  # offline
    with Chrome(options, ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def visit(browser):
    servers = []

    def visit(service, width, height):
        app = create_app(service, password="open", hosts=[])
        servers.append(server := make_server("127.0.0.1", 0, app, threaded=True))
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(f"http://wall:open@127.0.0.1:{server.port}/")
        return server

    yield visit
    browser.get("about:blank")
    for server in servers:
        server.shutdown()
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []


@pytest.fixture
def texts(browser):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
    return lambda selector: browser.execute_script(script, selector)


def test_a_wall_screen_follows_the_room_and_tells_unknown_from_empty(
    start, make_site, visit, browser, texts, until, odd
):
    service = start(make_site(f"name: '{odd}'"))
    server = visit(service, 1920, 1080)
    until(lambda: texts(".figure b") == ["?", "?", "0", "0", "?"])

    service.run.say("crossing", line="door", direction="left")
    service.run.see((5, 1), (5, 0.5), taken=[odd])
    until(lambda: texts(".figure b") == ["2", "1", "1", "0", "2"])
    assert (texts(".seat.taken"), texts(".seat.free"), len(texts("#map .person"))) == ([odd], ["A"], 2)
    assert texts(".figure.over span") == ["till"]
    assert texts("h1") == [browser.title] == [odd]
    inside, outside = (label.rect["x"] for label in browser.find_elements("css selector", "#map .side"))
    assert texts("#map .side") == ["in", "out"]
    assert inside < outside  # The line runs away from the camera, so its left is the page's.
    assert browser.execute_script("return document.documentElement.scrollHeight") == 1080

    service.run.see()
    until(lambda: texts(".figure b") == ["0", "2", "1", "0", "0"])
    assert not texts("#map .unseen, #map .person, .figure.unknown")

    service.run.go_blind()
    until(lambda: len(texts("#map .unseen")) == 4)  # the floor, the zone and both seats
    assert texts(".figure b") == ["?", "?", "1", "0", "?"]
    assert texts("#status, .picture p") == ["east offline", "connection lost"]
    until(lambda: "connection lost" in texts("#notices")[0])

    service.run.see()
    until(lambda: texts("#status") == ["Live"])
    server.shutdown()
    server.server_close()
    until(lambda: texts("#status") == ["No connection"])
    assert texts(".figure b") == ["?"] * 5


def test_a_phone_shows_the_past_and_downloads_it(
    start, make_site, room, visit, browser, texts, until, tmp_path
):
    site = make_site()
    simulate(site, "cafe", room.model_copy(update={"seats": room.seats[:1]}), 3)
    visit(start(site), 360, 740)
    until(lambda: texts("#bars > div"))
    browser.find_element("xpath", "//button[.='Week']").click()
    until(lambda: len(texts("#bars > div")) == 7)
    assert len(texts("#bars > .unknown")) in (4, 5)  # The fifth is today, in its first minute.
    assert "min" in texts("#dwell")[0]
    until(lambda: browser.find_element("id", "heat").get_property("naturalWidth") == 480)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

    browser.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    browser.find_element("id", "download").click()
    until((tmp_path / "counts.csv").exists)
    rows = [
        row
        for row in csv.DictReader((tmp_path / "counts.csv").read_text().splitlines())
        if row["kind"] == "floor"
    ]
    assert len(rows) == pytest.approx(7 * 24, abs=1)
    assert (rows[0]["mean"], rows[5 * 24]["observed"]) == ("", "1.0")
