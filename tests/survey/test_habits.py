from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from tiledet.detections import SITTING, STANDING
from tiledet.formats.frames import Frame, open_source
from tiledet.formats.truth import read_truth
from tiledet.scene.calibration import read_calibration
from tiledet.scene.camera import Camera
from tiledet.scene.polygons import inside
from tiledet.scene.room import Room
from tiledet.survey import habits
from tiledet.survey.background import EmptyView
from tiledet.survey.observation import Observation
from tiledet.survey.occluders import find_occluders
from tiledet.survey.placement import body_boxes, place
from tiledet.survey.sightings import Sightings, without_scenery

CAMERA = Camera.mounted(size=(320, 240), position=(0, 0, 3), heading_deg=90, tilt_deg=20, fov_deg=60)


def sighted(places, postures=STANDING):
    postures = np.broadcast_to(postures, len(places))
    return Sightings.of(body_boxes(CAMERA, places, postures), postures=postures)


def test_seats_are_proposed_where_people_stay_seated_and_not_for_a_stumble():
    rng = np.random.default_rng(0)
    spots = np.repeat([[0, 6], [0.8, 6], [-2, 8], [2, 9], [2, 9]], [20, 6, 2, 5, 12], axis=0)
    places, postures = spots + rng.normal(0, 0.1, spots.shape), np.repeat([SITTING, STANDING], [33, 12])
    seats = habits.proposed_seats(CAMERA, sighted(places, postures), places)
    np.testing.assert_allclose([seat.position for seat in seats], [[0, 6], [0.8, 6]], atol=0.12)
    assert np.abs(np.subtract(habits.walked(sighted(places, postures), places), [2, 9])).max() < 0.4


@pytest.mark.parametrize(("seconds", "clearness", "count"), [(10, 1, 1), (1, 1, 0), (10, 0.3, 0)])
def test_neither_a_crouch_nor_a_flickering_window_is_a_seat(seconds, clearness, count):
    places = np.tile([0.0, 6], (8, 1))
    people = replace(
        sighted(places, SITTING), times=np.linspace(0, seconds, 8), clearness=np.full(8, clearness)
    )
    assert len(habits.proposed_seats(CAMERA, people, places)) == count


def test_the_floor_reaches_well_past_where_anyone_went():
    camera = CAMERA.placed(position=(0, 0, 1.6), heading_deg=90, tilt_deg=5)
    floor = Room(floor=habits.floor_outline(camera, np.array([[0.0, 4]]))).floor
    assert (
        inside(floor, camera.floor_in_view(15)).all() and inside(floor, [0, 1]) and not inside(floor, [0, 21])
    )
    assert habits.floor_outline(camera, np.array([[0.0, 14]])) is None


@pytest.mark.parametrize("has_counter", [True, False])
def test_a_counter_is_found_between_those_it_hides_and_those_in_front(has_counter):
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-3, 3, 300), rng.choice([5, 7.6, 8, 8.5], 300)])
    people, empty = sighted(places), np.full((240, 320, 3), 150, np.uint8)
    (left, top), (right, bottom) = CAMERA.project([[-1, 7, 1.1], [1, 7, 0]]).round().astype(int)
    frames = []
    for number, (x1, y1, x2, y2) in enumerate(people.boxes.clip(0).round().astype(int)):
        image = empty.copy()
        image[y1:y2, x1:x2] = 40
        if has_counter and places[number, 1] > 7:
            image[top:bottom, left:right] = 150
        frames.append(Frame(number, number, image))
    seen = Observation(
        view=EmptyView(empty, None), content=None, frames=frames, people=people, still_people=None
    )
    walls = find_occluders(CAMERA, seen, people, places)
    assert bool(walls) == has_counter
    if has_counter:
        ends = np.array([[wall.start, wall.end] for wall in walls]).reshape(-1, 2)
        assert (ends[:, 0].min(), ends[:, 0].max()) == pytest.approx((-1, 1), abs=0.3)
        assert ends[:, 1].min() > 6.5 and ends[:, 1].max() < 7.6
        assert max(wall.base + wall.height for wall in walls) == pytest.approx(1.05, abs=0.2)


def test_the_sign_in_the_street_is_found_and_nothing_else(data):
    folder = data / "pets09-s2l1"
    camera, truth = read_calibration(folder / "calibration.xml"), read_truth(folder / "gt.txt")
    frames = list(islice(open_source(folder / "video.avi"), 0, None, 9))
    boxes = [truth[frame.number].boxes for frame in frames]
    numbers = np.repeat([frame.number for frame in frames], [len(each) for each in boxes])
    people = Sightings.of(np.vstack(boxes), numbers=numbers)
    empty = np.median([frame.image for frame in frames[::8]], axis=0).astype(np.uint8)
    seen = Observation(
        view=EmptyView(empty, None), content=None, frames=frames, people=people, still_people=None
    )
    walls = find_occluders(camera, seen, people, place(camera, people).places)
    corners = [[(*wall.start, wall.base + wall.height), (*wall.end, wall.base)] for wall in walls]
    pixels = camera.project(corners).reshape(-1, 2)
    np.testing.assert_allclose([pixels.min(0), pixels.max(0)], [(414, 200), (448, 244)], atol=10)


def test_a_post_is_not_taken_for_a_person_unless_nobody_ever_moved():
    people = replace(sighted(np.tile([0.0, 6], (8, 1))), clearness=np.repeat([0.0, 1], [5, 3]))
    assert without_scenery(people).numbers.tolist() == [5, 6, 7]
    assert len(without_scenery(people[people.clearness == 0])) == 5
