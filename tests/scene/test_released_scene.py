from pathlib import Path

import pytest

from tiledet.scene.scene import load_scene


def test_a_scene_of_release_0_2_opens_whole():
    """As its `init` wrote it, with its manual's example added."""
    scene = load_scene(Path(__file__).parent / "released" / "scene-1")
    camera, room = scene.camera, scene.room
    assert (*camera.centre, camera.tilt_deg, camera.fov_deg) == pytest.approx((4, -3, 3.2, 25, 70))
    assert scene.background.shape == (120, 160, 3) and room.unsure == [(20, 30, 40, 80)]
    assert [seat.id for seat in room.all_seats] == ["T1a", "B1.1", "B1.2", "B1.3"]
    named = [*room.tables, *room.obstacles, *room.zones, *room.lines]
    assert [entry.id for entry in named] == ["T1", "pillar", "screen", "queue", "door"]
    assert room.floor[2] == (8, 6) and room.areas[0].activity == "inaccessible"
    assert (room.lines[0].left, room.zones[0].capacity, room.distance_error) == ("left", None, None)
