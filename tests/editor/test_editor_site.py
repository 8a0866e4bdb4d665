"""Aligning a site's cameras by shared points, in headless Chromium."""

import re

import pytest

from tiledet.cli.edit import _site_app
from tiledet.cli.main import main
from tiledet.scene.camera import Camera
from tiledet.service.site import load_site

SITE = """\
cameras:
  - {id: east, model: e.tiledet, source: "rtsp://me:${UNSET}@camera.example", scene: scene.yaml, floor: cafe}
  - id: west  # over the door
    model: west.tiledet
    source: west.mp4
    scene: west.yaml
    floor: cafe
"""
# Set up apart, it takes its own foot for the origin, and its height for 10% more than the true 3 m.
WEST = "camera: {position: [0, 0, 3.3], tilt_deg: 35, fov_deg: 75}\nbackground: empty.png\n"


def test_a_camera_is_aligned_by_shared_points_and_a_wrong_one_is_named(open_page, scene, camera):
    west = Camera.mounted(size=camera.size, position=(-2, 2, 3), heading_deg=0, tilt_deg=35, fov_deg=75)
    scene.with_name("west.yaml").write_text(WEST)
    (site := scene.with_name("site.yaml")).write_text(SITE)
    page = open_page(_site_app(site))

    def pair(in_west, in_east):
        page.click(("picture", *west.project([*in_west, 0])), ("reference", *camera.project([*in_east, 0])))

    for spot in [(1, 0.5), (4, 0.5)]:
        pair(spot, spot)
    assert "Three points" in page.refused_save()
    pair((4, 4), (4, 4))
    pair((1.5, 3), (2.5, 3.5))
    assert "Point 4 is not the same spot" in page.refused_save() and site.read_text() == SITE
    page.reload()
    page.drag("#reference .off circle", ("reference", *camera.project([1.5, 3, 0])))
    page.press("#save")
    assert float(re.match(r"Saved\. The cameras agree to (\S+) m", page.text("#message"))[1]) < 0.03

    alignment = load_site(site, to_run=False).camera("west").alignment
    assert (alignment.turn_deg, alignment.scale) == pytest.approx((-90, 1 / 1.1), rel=0.01)
    assert alignment.shift == pytest.approx((-2, 2), abs=0.06)
    assert site.read_text().startswith(SITE)


def test_a_site_whose_cameras_share_no_floor_has_nothing_to_align(tmp_path, capsys):
    (tmp_path / "site.yaml").write_text(SITE.replace("floor: cafe}", "floor: hall}"))
    assert main(["edit", str(tmp_path / "site.yaml")]) == 1
    assert "nothing to align" in capsys.readouterr().err
