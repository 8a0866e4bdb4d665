import numpy as np
import pytest

from tiledet.scene.room import Room
from tiledet.service.rooms import aligned, merged
from tiledet.tracking.alignment import Alignment


def room(seats=(), zones=(), **more):
    return Room(
        seats=[{"id": name, "position": (x, 0), "facing_deg": 0} for name, x in seats],
        zones=[{"id": name, "polygon": [(x, 0), (x + 1, 0), (x, 1)]} for name, x in zones],
        **more,
    )


def test_a_seat_is_one_seat_by_its_place_or_by_its_id_nearby():
    first, second = room([("A", 0), ("B", 2), ("C", 4)]), room([("A", 0.5), ("S", 2.1), ("C", 9), ("D", 4.6)])
    whole, ids = merged({"west": first, "east": second})
    assert ids["east"] == {"A": "A", "S": "B", "C": "east.C", "D": "D"}
    assert [seat.id for seat in whole.all_seats] == ["A", "B", "C", "east.C", "D"]


@pytest.mark.parametrize(("edited", "zones"), [(set(), {"till": 0, "east.till": 5}), ({"east"}, {"till": 5})])
def test_a_scene_files_zone_replaces_its_namesake_in_a_model(edited, zones):
    whole, _ = merged({"west": room(zones=[("till", 0)]), "east": room(zones=[("till", 5)])}, edited)
    assert {zone.id: zone.polygon[0][0] for zone in whole.zones} == zones


def test_an_aligned_scene_shows_everything_at_the_same_pixels(scene):
    bench = {"id": "B", "center": (3, 3), "size": (2.5, 0.5), "facing_deg": 30}
    scene = type(scene)(
        scene.camera, scene.background, Room(**scene.room.model_dump() | {"benches": [bench]})
    )

    def pixels(scene):
        room = scene.room
        points = [
            *room.floor,
            *(seat.position for seat in room.all_seats),
            *room.zones[0].polygon,
            room.lines[0].end,
        ]
        return scene.camera.project(np.insert(points, 2, 0, axis=1))

    moved = aligned(scene, Alignment(turn_deg=70, shift=(5, -9), scale=1.3))
    assert pixels(moved) == pytest.approx(pixels(scene)) and moved.room.floor != scene.room.floor
