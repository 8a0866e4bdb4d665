"""Finding the camera, in headless Chromium and in the fit itself."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from selenium.webdriver import Keys

from tiledet.editor.cameras import fit_camera
from tiledet.editor.mark_fit import camera_from_marks
from tiledet.editor.marks import Fit, Mark, Marks
from tiledet.formats.frames import read_image, write_image
from tiledet.scene.calibration import write_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.scene import load_scene

PLACES = [(1, 1), (5, 1), (6, 5), (0, 5), (3.5, 0.5)]


def with_points(scene, camera, places=PLACES):
    points = [{"pixel": camera.project([*each, 0]).tolist(), "floor": each} for each in places]
    scene.with_name("scene.marks.json").write_text(json.dumps({"points": points}))


def test_a_mistyped_point_is_named_alone_and_the_camera_follows_its_correction(open_page, scene, camera):
    with_points(scene, camera)
    page = open_page()
    page.press("#tool-point")
    page.type("x2", 4)
    page.press("#fit")
    assert page.text("#message").startswith(
        "Point 2 disagrees with the others, which put it near (5.00, 1.00)"
    )
    assert [each.get_attribute("data-index") for each in page.all("#plan .off")] == ["1"]
    assert len(page.all("#points .error")) == 1 and "Point 2" in page.refused_save()
    page.type("y4", 2)
    assert "No camera fits" in page.refused_save()
    page.type("y4", 5)
    page.type("x2", 5)
    page.press("#fit")

    page.click((3, 3))  # Neither this nor the drag touches a point.
    page.drag("#plan .person .hull", (2, 3))
    assert float(page.value("position-0")) == pytest.approx(2, abs=0.05)
    assert [(float(page.value(f"x{n}")), float(page.value(f"y{n}"))) for n in range(1, 6)] == PLACES
    page.type("x5", 3.6)  # A small correction after the fit is fitted too.
    page.save()
    miss = load_scene(scene).camera.project([3.6, 0.5, 0]) - camera.project([3.5, 0.5, 0])
    assert np.linalg.norm(miss) < 0.8 * np.linalg.norm(
        np.subtract(*camera.project([(3.6, 0.5, 0), (3.5, 0.5, 0)]))
    )


def test_a_calibrated_lens_and_the_points_outlast_other_fits_and_the_mounting(open_page, scene, camera):
    camera = replace(camera, distortion=[-0.1, 0.02, 0, 0, 0])
    write_calibration(scene.with_name("wide.yml"), camera)
    scene.write_text("camera: wide.yml\nbackground: empty.png\n")
    with_points(scene, camera)
    page = open_page()
    page.press("#tool-camera")
    page.choose("lens", "fit")
    page.press("#fit")
    page.save()
    assert not load_scene(scene).camera.distortion.any()

    page.reload()
    page.press("#tool-camera")
    page.choose("lens", "keep")
    assert set(page.texts("#points output")) == {"0.0 px"}
    page.press("#mount")
    assert {"Height (m)", "Tilt down (°)"} <= set(page.texts("#camera .row > span"))
    page.all("[name=camera-height]")[0].send_keys(Keys.ARROW_UP)
    page.type("tilt_deg", 40)
    page.press("#save")
    assert page.text("#message").startswith("Saved, but the camera does not fit point")
    saved = load_scene(scene).camera
    assert saved.distortion == pytest.approx(camera.distortion) and saved.matrix == pytest.approx(
        camera.matrix
    )
    assert (saved.centre[2], saved.tilt_deg) == pytest.approx((3.01, 40))
    page.reload()
    page.press("#tool-point")
    assert len(page.all("#points output")) == 5


def test_the_test_person_moves_beside_the_mounting_and_the_grid_shows_on_white(open_page, scene, tmp_path):
    write_image(tmp_path / "empty.png", np.full((360, 480, 3), 255, np.uint8))
    page = open_page()
    page.press("#tool-person")
    page.click((3, 3, 0))
    page.press("#tool-point")
    page.drag((3, 3, 1.2), (4, 3, 1.2))
    assert float(page.value("position-0")) == pytest.approx(4.17, abs=0.1)
    assert page.all("[name=tilt_deg]") and not page.all("#points output")
    page.browser.save_screenshot(tmp_path / "page.png")
    x, y = map(round, page.on_screen((2, 0.5, 0)))
    assert read_image(tmp_path / "page.png")[y, x - 3 : x + 4].min() < 210


def test_a_camera_is_found_from_the_picture_alone(open_page, scene, camera, tmp_path):
    scene.write_text("background: empty.png\n")
    for name in ("a.jpg", "b.jpg"):
        write_image(tmp_path / "people" / name, np.zeros((360, 480, 3), np.uint8))
    page = open_page()
    assert page.all("#picture > image")[0].get_attribute("href") == "people/a.jpg"
    page.drag((2, 1, 1.85), (2, 1, 0))
    first_figure = page.all("#picture .expected .edges")[0].get_attribute("d")
    page.press("#frames :nth-child(3)")
    assert not page.all("#picture .expected")
    page.drag((5, 4, 0), (5, 4, 1.85))  # Either way round will do.
    strokes = {
        "upright": [[(0, 4, 0), (0, 4, 2)], [(5.5, 2, 0), (5.5, 2, 1.8)]],
        "parallel": [[(1, 0.5, 0), (2, 6, 0)], [(4, 0.5, 0), (5, 6, 0)]],
        "length": [[(1.5, 0, 0), (4.5, 0, 0)]],
    }
    for tool, each in strokes.items():
        page.press(f"#tool-{tool}")
        for ends in each:
            page.drag(*ends)
    page.type("metres7", 6)
    assert "does not fit mark" in page.refused_save()
    page.type("metres7", 3)
    page.press("#frames :nth-child(2)")
    assert page.all("#picture .expected .edges")[0].get_attribute("d") != first_figure
    assert float(page.texts("#marks output")[0].removesuffix(" m")) == pytest.approx(1.85, abs=0.06)
    page.save()
    saved = load_scene(scene)
    assert saved.camera.centre == pytest.approx([0, 0, 3], abs=0.12)
    assert (saved.camera.tilt_deg, saved.camera.fov_deg) == pytest.approx((35, 75), abs=2)
    assert saved.room.distance_error < 0.1


def test_an_automatic_camera_is_refined_at_once_and_its_room_stays_in_the_picture(open_page, scene, camera):
    def pixels():
        saved = load_scene(scene)
        room, (wall,), (table,) = saved.room, saved.room.obstacles, saved.room.tables
        points = [*[(*each, 0) for each in room.floor], (*wall.start, wall.height), (*table.center, 0.74)]
        return saved.camera.project([*points, (table.center[0] + table.size[0] / 2, table.center[1], 0.74)])

    scene.write_text(scene.read_text().replace("3], tilt_deg: 35", "3.8], tilt_deg: 39"))
    page = open_page(
        text="""
        distance_error: 0.3
        tables: [{id: T1, center: [3, 2], size: [1.4, 0.8]}]
        obstacles: [{shape: wall, id: kiosk, start: [1, 3], end: [2, 3], height: 1.2}]"""
    )
    before = pixels()
    page.press("#tool-figure")
    for x, y in [(1.5, 0.3), (5, 5), (1, 4)]:
        page.drag((x, y, 1.7), (x, y, 0))
    page.save()
    assert load_scene(scene).camera.centre == pytest.approx(camera.centre, abs=0.2)
    assert pixels() == pytest.approx(before, abs=2)


def test_an_edge_alone_leaves_an_automatic_camera_its_scale_and_its_certainty(camera):
    upright = Mark(kind="upright", ends=camera.project([(0, 4, 0), (0, 4, 2)]).tolist())
    fit = Fit(is_on=True, lens="fit", fov_deg=90, start_error=0.1)
    fitted = fit_camera(Marks(marks=[upright], fit=fit, start=camera.to_dict()), camera.size)
    assert (fitted.camera.centre[2], fitted.distance_error) == pytest.approx((3, 0.1), abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_marks_mend_a_rough_camera(seed):
    rng = np.random.default_rng(seed)
    heading, tilt, fov, roll, height = rng.uniform([0, 15, 50, -5, 2.4], [360, 45, 100, 5, 6])
    mounting = {"size": (1280, 720), "heading_deg": heading}
    truth = Camera.mounted(**mounting, position=(4, 9, height), tilt_deg=tilt, fov_deg=fov, roll_deg=roll)
    rough = Camera.mounted(**mounting, position=(4, 9, 1.2 * height), tilt_deg=tilt + 6, fov_deg=0.8 * fov)
    feet = np.pad(truth.to_floor(rng.uniform([100, 380], [1180, 700], (12, 2))), ((0, 0), (0, 1)))

    def mark(kind, start, step, **values):
        ends = truth.project([start, start + step]) + rng.normal(0, 1, (2, 2))
        return Mark(kind=kind, ends=ends.tolist(), **values)

    ahead = truth.rotation[2] * [height, height, 0]
    marks = [mark("figure", foot, [0, 0, rng.normal(1.7, 0.06)]) for foot in feet[:6]]
    marks += [mark("upright", foot, [0, 0, 2]) for foot in feet[6:9]]
    marks += [mark("parallel", foot, ahead, group="A") for foot in feet[9:11]]
    marks += [mark("length", feet[11], ahead, metres=np.linalg.norm(ahead))]
    camera, doubt = camera_from_marks(marks, rough, fit_lens=True)

    places = camera.to_floor(truth.project(feet))
    ratios = np.linalg.norm(np.diff(places, axis=0), axis=1) / np.linalg.norm(np.diff(feet, axis=0), axis=1)
    assert np.median(np.abs(ratios - 1)) < min(0.05, 2 * doubt) and doubt < 0.15


def test_eight_marks_on_the_cafe_give_its_distances(data):
    """A model placed the marks, by looking at the picture."""
    truth = load_scene(data / "cafe" / "cam0").camera
    strokes = {
        ("figure", None): [(1309, 401, 1217, 810)],
        ("upright", None): [(9, 141, 144, 596), (245, 159, 342, 596), (1290, 159, 1229, 489)],
        ("parallel", "A"): [(398, 633, 168, 856), (1398, 639, 1633, 816)],
        ("parallel", "B"): [(645, 887, 1205, 878), (609, 1037, 1281, 1012)],
    }
    marks = [
        Mark(kind=kind, group=group, ends=(ends[:2], ends[2:]))
        for (kind, group), each in strokes.items()
        for ends in each
    ]
    camera = fit_camera(Marks(marks=marks, fit=Fit(is_on=True, lens="fit", fov_deg=90)), truth.size).camera
    floor = np.array([(x, y, 0) for x in range(1, 6) for y in range(1, 5)])
    floor = floor[truth.sees(floor)]
    errors = np.abs(pdist(camera.to_floor(truth.project(floor))) / pdist(floor) - 1)
    print(
        f"{camera.centre[2]:.2f} m, {camera.tilt_deg:.1f}, {camera.fov_deg:.0f}",
        np.quantile(errors, [0.5, 0.9]),
    )
    assert np.quantile(errors, 0.9) < 0.05
