"""Scripted detections from several cameras, with the errors that real ones have."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch

from tiledet.detections import SITTING, UNKNOWN, Detections
from tiledet.errors import InputError
from tiledet.tracking.agreement import Agreement
from tiledet.tracking.alignment import Alignment, fit_alignment
from tiledet.tracking.association import best_matches
from tiledet.tracking.fusion import Fusion, View
from tiledet.tracking.motion import AxisMotion, FloorMotion, Measurements
from tiledet.tracking.registration import Walks, register
from tiledet.tracking.tracker import Tracker

CENTRES = np.array([[0, -15, 3], [-15, 0, 3], [0, 15, 3], [15, 0, 3.0]])
RED, BLUE = (200, 40, 40), (40, 40, 200)


def everywhere(points):
    return np.ones(len(points), bool)


def view(camera, time, places, scores=0.95, judges=everywhere, colours=None):
    """With `colours`, each person is a stripe of the picture."""
    places = np.reshape(places, (-1, 2)).astype("f")
    boxes = torch.tensor([10, 0, 10, 0.0]) * torch.arange(len(places))[:, None] + torch.tensor([0, 0, 10, 30])
    people = Detections.of(boxes, torch.as_tensor(scores).expand(len(places)), torch.from_numpy(places))
    image = colours and np.tile(np.repeat(np.uint8(colours), 10, axis=0), (30, 1, 1))
    return View(camera, CENTRES[camera], judges, time, people[torch.from_numpy(judges(places))], image)


def strolls(count, times, seed=0):
    """(T, count, 2) smooth walks within about 12 m of the middle."""
    random = np.random.default_rng(seed)
    rates, phases = random.uniform(0.05, 0.2, (2, count, 2)), random.uniform(0, 7, (2, count, 2))
    return 6 * np.sin(rates * np.reshape(times, (-1, 1, 1, 1)) + phases).sum(1)


def test_the_floor_filter_is_the_axis_filter_where_noise_is_round():
    random, paces, speeds = np.random.default_rng(0), [1, 0.5, 1], np.ones((1, 3))

    def measurements():
        values, noise = random.normal(0, 0.2, (2, 3)), random.uniform(0.01, 0.1, 3)
        return (
            Measurements(values, np.array([noise, noise]), speeds),
            Measurements(values, noise * np.eye(2)[..., None], speeds),
        )

    motions = AxisMotion(axes=2, gated=2), FloorMotion()
    for motion, first in zip(motions, measurements(), strict=True):
        motion.start(first, paces)
    for step in random.uniform(0.01, 1, 20):
        pairs = []
        for motion, measured in zip(motions, measurements(), strict=True):
            motion.predict(step)
            pairs.append(motion.candidates(measured, np.full((3, 3), 0.1), 0))
            motion.correct([0, 1, 2], measured, paces, np.full(3, 0.1), 0)
        assert np.array(pairs[0]) == pytest.approx(np.array(pairs[1]))
        assert motions[0].values == pytest.approx(motions[1].values)


def test_matching_gains_as_much_as_trying_every_order():
    random = np.random.default_rng(0)
    for table in random.random((200, 4, 4)) * (random.random((200, 4, 4)) < 0.4):
        pairs = sorted(((gain, *pair) for pair, gain in np.ndenumerate(table) if gain), reverse=True)
        matches = best_matches(pairs)
        assert len(set(matches.values())) == len(matches) and all(table[pair] for pair in matches.items())
        best = max(table[range(4), order].sum() for order in permutations(range(4)))
        assert sum(table[pair] for pair in matches.items()) == pytest.approx(best)


def test_each_camera_counts_for_bearing_more_than_for_depth():
    fusion = Fusion(2)
    for time in np.arange(0, 2, 0.1):
        people = fusion([view(0, time, [0, 0.6]), view(1, time, [0.6, 0])], time)
    assert people.positions.abs().max() < 0.05 and people.tracks.tolist() == [1]


@pytest.mark.parametrize(
    ("score", "witness", "count"),
    [
        (0.6, view(1, 0, []), 0),
        (0.6, view(1, 0, [], judges=lambda points: points[:, 0] < -5), 1),
        (0.6, view(1, 0, [-4, 0]), 2),
        (0.6, view(1, 0, [0, 0], 0.3), 1),
        (0.6, view(1, 0, [0, 0], 0.12), 0),
        (0.95, view(1, 0, []), 1),
    ],
    ids=["plainly empty", "out of view", "hidden", "faintly seen", "hardly seen", "no doubt"],
)
def test_a_camera_that_plainly_sees_a_place_empty_counts_against_a_doubt(score, witness, count):
    fusion = Fusion(2)
    fusion([view(0, 0, [0, 0]), view(1, 0, [0, 0])], 0)
    for time in np.arange(0.2, 6, 0.2):
        people = fusion([view(0, time, [0, 0], score), replace(witness, time=time)], time)
    assert len(people) == count


@pytest.mark.parametrize("order", [1, -1])
def test_a_sitter_has_the_seat_that_only_the_less_sure_camera_knows(order):
    views = [view(0, 0, [0, 0], 0.99), view(1, 0, [0, 0], 0.7)]
    for each, seat in zip(views, (UNKNOWN, 3), strict=True):
        each.people.postures[0], each.people.seats[0] = SITTING, seat
    assert Fusion(2)(views[::order], 0).seats.tolist() == [3]


def test_a_wall_that_no_scene_lists_hides_nobody_from_the_other_camera():
    fusion = Fusion(2)
    for time in np.arange(0, 3, 0.1):
        people = fusion([view(0, time, [0, 0] if time > 0.5 else [], 0.88), view(1, time, [])], time)
    assert len(people) == 1


def test_an_id_passes_over_a_gap_between_views_but_not_to_whoever_comes_in_next():
    west, east = (lambda points: points[:, 0] < -1), (lambda points: points[:, 0] > 1)
    for onward, last_id in ((True, 1), (False, 2)):
        fusion = Fusion(2)
        for time in np.arange(0, 7, 0.1):
            place = [time - 4 if onward else -abs(time - 4) - 0.5 * (time > 4), 0]
            people = fusion([view(0, time, place, judges=west), view(1, time, place, judges=east)], time)
        assert people.tracks.tolist() == [last_id]


def test_a_slow_and_late_camera_does_not_drag_a_walker_back():
    fusion = Fusion(2)
    for tick in range(50):
        time = tick / 10
        late = [view(1, time - 1, [1.5 * (time - 1), 0])] * (tick % 5 == 0 and tick > 15)
        people = fusion([view(0, time, [1.5 * time, 0]), *late], time)
        assert people.tracks.tolist() == [1]
        assert tick < 10 or people.positions[0].tolist() == pytest.approx([1.5 * time, 0], abs=0.1)


@pytest.mark.parametrize("delay", [0, 0.6, -0.4])
def test_a_delay_that_nobody_stated_is_learned(delay):
    times, fusion, agreement = np.arange(0, 20, 0.2), Fusion(2), Agreement(2)
    for time, now, earlier in zip(times, strolls(6, times), strolls(6, times - delay), strict=True):
        agreement(views := [view(0, time, now), view(1, time, earlier)], fusion.delays.seconds)
        people = fusion(views, time)
    # The filter's velocities are a little low, and the delay that goes with them a little high.
    assert fusion.delays.seconds == pytest.approx([0, delay], rel=0.15, abs=0.02) and not agreement.excluded
    assert np.linalg.norm(now[:, None] - people.positions.numpy(), axis=2).min(1).max() < 0.1


def test_the_order_of_a_moments_views_changes_nothing():
    times, random, fusions = np.arange(0, 30, 2), np.random.default_rng(0), (Fusion(2), Fusion(2))
    for time, places in zip(times, strolls(12, times) / 2, strict=True):
        seen = [(places + random.normal(0, 0.2, (12, 2)), random.uniform(0.2, 1, 12)) for _ in range(2)]
        views = [view(camera, time, *each) for camera, each in enumerate(seen)]
        assert fusions[0](views, time).positions.equal(fusions[1](views[::-1], time).positions)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("dressed", [False, True])
def test_only_clothes_tell_that_two_who_met_turned_back(fused, dressed):
    fusion, tracker = Fusion(2), Tracker()
    for time in np.arange(0, 10):
        xs = np.array([-1, 1]) * abs(time - 4.5) * 0.6
        seen = view(0, time, [[x, 0] for x in xs], colours=[RED, BLUE] if dressed else None)
        if fused:
            people = fusion([seen], time)
        else:
            image = np.zeros((100, 800, 3), np.uint8) + np.uint8(RED)
            image[:, 400:] = BLUE
            boxes = torch.tensor([[390 + 50 * x, 10, 410 + 50 * x, 95] for x in xs]).float()
            people = tracker(replace(seen.people, boxes=boxes), time, (800, 100), image if dressed else None)
    assert people.tracks.tolist() == [1, 2]
    assert (people.positions[0, 0] < 0) == dressed


def test_nothing_is_kept_of_those_who_have_left():
    fusion = Fusion(2)
    for time in np.arange(0, 6, 0.2):
        fusion([view(0, time, [0, 0], colours=[RED]) if time < 2 else view(0, time, [])], time)
    assert not fusion._tracks.people and not any(fusion._tracks.seen)


def test_a_crowd_under_four_unreliable_cameras_is_followed():
    times, random, fusion, agreement = np.arange(0, 8, 0.2), np.random.default_rng(0), Fusion(4), Agreement(4)
    ids = []
    for time, places in zip(times, strolls(30, times), strict=True):
        views = []
        for camera, centre in enumerate(CENTRES):
            errors = (places - centre[:2]) * random.normal(0, 0.02, (30, 1)) + random.normal(0, 0.05, (30, 2))
            views.append(view(camera, time, (places + errors)[random.random(30) < 0.8]))
        agreement(views)
        people = fusion(views, time)
        gaps = np.linalg.norm(places[:, None] - people.positions.numpy(), axis=2)
        ids.append(np.where(gaps.min(1) < 0.5, people.tracks.numpy()[gaps.argmin(1)], 0))
        assert abs(len(people) - 30) <= 2
    assert (np.array(ids) == np.median(ids, 0)).mean() > 0.95 and not agreement.excluded


def test_the_odd_camera_out_is_cast_out_until_it_agrees_again():
    times, agreement, excluded = np.arange(0, 40, 0.4), Agreement(3), []
    for time, places in zip(times, strolls(6, times), strict=True):
        agreement([view(camera, time, places + 3 * (camera == 0 and time < 15)) for camera in range(3)])
        excluded.append(set(agreement.excluded))
    assert excluded[25] == {0} and excluded[-1] == set()


@pytest.mark.parametrize(
    ("wrong", "excluded"),
    [(Alignment(shift=(0.1, 0.1)), {}), (Alignment(shift=(0.6, 0)), {1: 0}), (Alignment(turn_deg=5), {1: 0})],
)
def test_a_small_offset_is_told_from_noise(wrong, excluded):
    times, random, agreement = np.arange(0, 20, 0.4), np.random.default_rng(0), Agreement(2)
    for time, places in zip(times, strolls(6, times), strict=True):
        ours, theirs = places + random.normal(0, 0.15, (2, 6, 2))
        agreement([view(0, time, ours), view(1, time, wrong(theirs))])
        assert time < 8 or agreement.excluded == excluded


def test_a_camera_that_only_misses_people_is_not_misaligned():
    times, agreement = np.arange(0, 20, 0.4), Agreement(2)
    for time, places in zip(times, strolls(8, times), strict=True):
        agreement([view(0, time, places), view(1, time, places[:2])])
        assert not agreement.excluded


def walks(times, places):
    count = places.shape[1]
    return Walks(np.repeat(times, count), (places @ (1, 1j)).ravel(), np.tile(np.arange(count), len(times)))


@pytest.mark.parametrize(("count", "offset"), [(1, 0), (8, -3.3)])
def test_registration_finds_a_turn_a_shift_a_scale_and_a_delay(count, offset):
    true, random = Alignment(turn_deg=-140, shift=(30, 4), scale=1.2), np.random.default_rng(0)
    ours, theirs = np.arange(0, 60, 0.25), np.arange(0, 60, 0.1)
    places = strolls(count, ours + offset)
    own = walks(ours, true.inverse()(places + random.normal(0, 0.2, places.shape)))
    own = own[np.flatnonzero(places[..., 0] > -4)]
    found = register(own, walks(theirs, strolls(count, theirs)), max_offset=8)
    assert np.abs(found.alignment(true.inverse()(places)) - places).max() < 0.25
    assert found.time_offset == pytest.approx(offset, abs=0.2)
    assert found.error == pytest.approx(0.2 * np.sqrt(2 * np.log(2)), abs=0.06)


def test_registration_refuses_other_people():
    times = np.arange(0, 60, 0.25)
    with pytest.raises(InputError, match="match those of no other camera"):
        register(walks(times, strolls(5, times, 1)), walks(times, strolls(5, times, 2)), max_offset=8)


def test_a_fit_to_points_is_the_least_squares_one():
    random = np.random.default_rng(0)
    own, shared = random.normal(0, 3, (2, 6, 2))
    shared += own @ [[0, 2], [-2, 0]]
    terms = np.array([[[x, -y, 1, 0], [y, x, 0, 1]] for x, y in own]).reshape(-1, 4)
    expected = (terms @ np.linalg.lstsq(terms, shared.ravel())[0]).reshape(-1, 2)
    alignment, errors = fit_alignment(own, shared)
    assert alignment(own) == pytest.approx(expected)
    assert errors == pytest.approx(np.linalg.norm(expected - shared, axis=1))
    with pytest.raises(InputError, match="too close"):
        fit_alignment(own / 100, shared)
