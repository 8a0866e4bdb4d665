from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tiledet.detections import SITTING
from tiledet.scene.camera import Camera
from tiledet.survey.camera_fit import fit_camera
from tiledet.survey.edges import Edges
from tiledet.survey.evidence import Evidence
from tiledet.survey.placement import body_boxes, place
from tiledet.survey.rig import Rig
from tiledet.survey.sightings import Sightings

SIZE = (480, 360)
WHOLE = np.array([0, 0, *SIZE])


def mounted(height, **angles):
    return Camera.mounted(size=SIZE, position=(0, 0, height), heading_deg=90, **angles)


def box_of(camera, spot, height, seated=False):
    """Round a cloud of points on a body that swells from the feet to the shoulders."""
    z = np.linspace(0, 1, 30)[:, None]
    radii = np.interp(
        z, [0, 0.5, 0.8, 0.87, 1], [0.3, 0.3, 0.27, 0.12, 0.1] if seated else [0.17, 0.2, 0.23, 0.1, 0.06]
    )
    around = radii * np.exp(2j * np.pi * np.arange(24) / 24) + spot @ [1, 1j]
    points = np.stack([around.real, around.imag, z * (height - 0.4 * seated) + 0 * around.real], -1)
    across = np.cross([*spot, 0], [0, 0, 1]) / np.linalg.norm(spot)
    pixels = (
        camera.project([*points.reshape(-1, 3), *np.outer([-0.3, 0.3], across) + np.append(spot, 0.85)]) + 0.5
    )
    return np.concatenate([pixels.min(0), pixels.max(0)])


def crowd(camera, walks=12, steps=6, headings=(0, 360), mean_height=1.7, seed=0):
    """Loose sightings of walkers, some cut by the frame, with a sitter and false alarms; and their places."""
    rng = np.random.default_rng(seed)
    spots = camera.to_floor(rng.uniform(0.1, 1, (500, 2)) * SIZE)
    spots = [spot for spot in spots if 30 < np.ptp(box_of(camera, spot, 1.7)[1::2]) < 300]
    rows = []
    for track, start in enumerate(spots[:walks]):
        heading, speed = np.radians(rng.uniform(*headings)), rng.normal(1.3, 0.15)
        height = rng.normal(mean_height, 0.07 * (walks > 1))
        for step in range(steps):
            spot = start + (step - steps / 2) / 2 * speed * np.array([np.cos(heading), np.sin(heading)])
            if camera.sees([*spot, 1.2]):
                rows.append([*box_of(camera, spot, height), *spot, track, step, 0])
    rows += [
        [*box_of(camera, spots[-1], mean_height, True), *spots[-1], -1, step, SITTING] for step in range(3)
    ]
    rows = np.array(rows)
    boxes, places, (tracks, numbers, postures) = rows[:, :4], rows[:, 4:6], rows[:, 6:].T.astype(int)
    boxes = boxes + rng.normal(0, 0.03, boxes.shape) * (boxes[:, 3:] - boxes[:, 1:2])
    sights = np.insert(places, 2, 0.85, axis=1) - camera.centre
    right, down = (
        camera.project(camera.centre + sights + [0, 0, 0.01]) - camera.project(camera.centre + sights)
    ).T
    people = Sightings.of(
        boxes,
        postures=postures,
        elevations=0.4 * np.degrees(np.arctan2(-sights[:, 2], np.hypot(*places.T)))
        + rng.normal(10, 6, len(rows)),
        leans=np.degrees(np.arctan2(right, -down)) + rng.normal(0, 5, len(rows)),
        numbers=numbers + 1,
        times=numbers / 2,
        tracks=tracks,
    )
    corners, sizes = rng.uniform(0, 300, (len(rows) // 6, 2)), rng.uniform(30, 90, (len(rows) // 6, 1))
    alarms = Sightings.of(np.hstack([corners, corners + sizes * (0.4, 1)]))
    alarms = replace(alarms, scores=0.6 * alarms.scores, tracks=alarms.tracks + 100)
    return Sightings.joined([people, alarms]), places


def picture(camera, tiled):
    """Plain grey; or with floor tiles that are turned by 25 degrees, and posts on some corners."""
    image, turn = np.full((*SIZE[::-1], 3), 150, np.uint8), np.exp(1j * np.radians(25))
    for x, y in np.ndindex(17, 17) if tiled else []:
        corner = (x - 8 + 1j * (y - 2)) * turn
        for across, up in [(turn, 0), (1j * turn, 0), (0, 2 * ((x + 2 * y) % 7 == 0))]:
            along = corner + np.linspace(0, 1, 8) * across
            pixels = camera.project(np.column_stack([along.real, along.imag, np.linspace(0, up, 8)]))
            if (np.abs(pixels) < 2000).all():
                cv2.polylines(image, [np.int32(pixels * 16)], False, (60, 60, 60), 1, cv2.LINE_AA, 4)
    return image


def fitted(truth, people, *, tiled=False, content=WHOLE, mean_height=1.7, lens=None, **given):
    evidence = Evidence(people, Edges(picture(truth, tiled), content), mean_height)
    return fit_camera(evidence, Rig(size=SIZE, content=content, lens=lens), **given)


def errors(truth, camera, places):
    """The median errors of distances between `places`, and of people's size there."""
    found = camera.to_floor(truth.project(np.insert(places, 2, 0, axis=1)))
    true_sizes, sizes = (
        np.array([np.ptp(box_of(each, spot, 1.7).reshape(2, 2), axis=0).max() for spot in spots])
        for each, spots in ((truth, places), (camera, found))
    )
    is_apart = pdist(places) > 0
    distances = pdist(found)[is_apart] / pdist(places)[is_apart]
    return np.median(np.abs(distances - 1)), np.median(np.abs(sizes / true_sizes - 1))


@pytest.mark.parametrize(
    ("truth", "tiled"),
    [
        (mounted(5, tilt_deg=25, fov_deg=55, roll_deg=18), True),
        (mounted(3, tilt_deg=35, fov_deg=160, fisheye=True), True),
        (mounted(6, tilt_deg=88, fov_deg=70), False),
        (mounted(4, tilt_deg=30, fov_deg=70, roll_deg=-92), False),
    ],
    ids=["rolled", "fisheye", "overhead", "on its side"],
)
def test_people_give_their_size_everywhere_and_distances_within_the_stated_error(truth, tiled):
    people, places = crowd(truth)
    fit = fitted(truth, people, tiled=tiled)
    distance_error, size_error = errors(truth, fit.camera, places)
    assert size_error < 0.06 and distance_error < fit.distance_error < (0.12 if tiled else 0.3)
    assert fit.camera.centre[:2] == pytest.approx([0, 0], abs=1e-9)


def test_one_person_crossing_gives_their_size_and_owns_up_to_vague_metres():
    truth = mounted(1.6, tilt_deg=3, fov_deg=30)
    people, places = crowd(truth, walks=1, steps=10, headings=(0, 5))
    fit = fitted(truth, people)
    distance_error, size_error = errors(truth, fit.camera, places)
    assert size_error < 0.06 and fit.distance_error > max(distance_error, 0.25)

    told = fitted(truth, people, lens=truth, height=1.6, tilt_deg=3)
    np.testing.assert_array_equal(told.camera.matrix, truth.matrix)
    assert (told.camera.centre[2], told.camera.tilt_deg) == pytest.approx((1.6, 3), abs=0.01)
    assert told.distance_error < fit.distance_error / 2


def test_black_bars_do_not_count_as_picture_and_children_are_smaller():
    truth = mounted(3, tilt_deg=30, fov_deg=75)
    truth = replace(truth, matrix=truth.matrix - [[0, 0, 0], [0, 0, 45], [0, 0, 0]])
    people, places = crowd(truth, mean_height=1.3)
    camera = fitted(truth, people, tiled=True, content=np.array([0, 0, 480, 270]), mean_height=1.3).camera
    assert camera.tilt_deg == pytest.approx(30, abs=2) and errors(truth, camera, places)[0] < 0.06


@pytest.mark.parametrize("seed", range(5))
def test_a_box_leads_back_to_its_place_under_any_camera(seed):
    rng = np.random.default_rng(seed)
    height, tilt, roll, fov = rng.uniform([2.5, 10, -30, 40], [8, 90, 30, 110])
    camera = mounted(height, tilt_deg=tilt, roll_deg=roll, fov_deg=fov, fisheye=seed % 2)
    places = rng.choice(camera.floor_in_view(15), 30)
    postures = rng.integers(0, 2, 30)
    placed = place(camera, Sightings.of(body_boxes(camera, places, postures), postures=postures))
    assert np.abs(placed.statures).max() < 0.03
    np.testing.assert_allclose(placed.places, places, atol=0.1)
