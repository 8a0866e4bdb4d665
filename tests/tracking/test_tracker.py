import numpy as np
import pytest
import torch

from tiledet.detections import SITTING, STANDING, UNKNOWN, Detections
from tiledet.tracking.smoother import Smoother
from tiledet.tracking.tracker import Tracker

SIZE = (1000, 600)


def seen(places, scores=0.95, postures=STANDING, on_floor=True, zoom=1, seat=UNKNOWN):
    """People at floor `places`, by a camera that gives 50 px a metre across and 15 in depth."""
    places = torch.tensor(np.reshape(places, (-1, 2)), dtype=torch.float32)
    feet = torch.tensor([500, 400]) + places * torch.tensor([50, -15])
    boxes = torch.cat([feet - torch.tensor([15, 85]), feet + torch.tensor([15, 0])], 1)
    boxes = boxes.clamp(torch.zeros(4), torch.tensor(SIZE * 2).float()) * zoom
    scores, postures, seats = (torch.as_tensor(each).expand(len(places)) for each in (scores, postures, seat))
    return Detections.of(boxes, scores, places if on_floor else None, postures if on_floor else None, seats)


@pytest.mark.parametrize("on_floor", [True, False])
@pytest.mark.parametrize("fps", [0.5, 2, 7, 30])
def test_people_who_pass_each_other_keep_their_ids(fps, on_floor):
    tracker, random = Tracker(), np.random.default_rng(0)
    for time in np.arange(0, 12, 1 / fps):
        truth = np.array([[-7 + 1.2 * time, 0], [7 - 1.2 * time, 3], [0, 7]])
        order = random.permutation(3) if time else np.arange(3)
        people = tracker(seen(truth[order] + random.normal(0, 0.04, (3, 2)), on_floor=on_floor), time)
        assert people.tracks.tolist() == [1, 2, 3]
        assert (people.boxes - seen(truth).boxes).abs().max() < 10
        assert people.positions.numpy() == pytest.approx(
            truth if on_floor else truth * np.nan, abs=0.3, nan_ok=True
        )


@pytest.mark.parametrize("fps", [2, 7, 30])
def test_an_id_survives_two_seconds_behind_a_pillar(fps):
    tracker, ids = Tracker(), set()
    for time in np.arange(0, 7, 1 / fps):
        people = tracker(seen([] if 3 < time < 5 else [time - 4, 0]), time)
        ids |= set(people.tracks.tolist())
        assert (people.scores >= 0.5).all()
        if 4 < time < 5:
            assert len(people) == 0
    assert ids == {1} and len(people) == 1


def test_someone_behind_another_is_carried_along_their_path():
    tracker = Tracker()
    for time in np.arange(0, 6, 0.1):
        x = time - 3
        people = tracker(seen([[0, 0]] if abs(x) < 0.3 else [[0, 0], [x, 1]]), time)
        assert people.tracks.tolist() == [1, 2]
        assert people.positions[1, 0] == pytest.approx(x, abs=0.15)


def test_a_steady_box_is_one_person_however_its_depth_jumps():
    tracker = Tracker()
    for time in np.arange(0, 3, 0.04):
        found = seen([time, 0])
        found.positions[:, 1] += 4 * (time > 2)
        people = tracker(found, time)
        assert people.tracks.tolist() == [1]


def test_a_track_that_has_faded_does_not_take_over_someone_in_view():
    tracker = Tracker()
    for time in np.arange(0, 3.3, 0.04):
        x = 0.35 * (time > 3)  # A step aside, onto the place where the other was last seen.
        people = tracker(seen([[x, 0], [0.35, 0]][: 1 + (time < 0.6)]), time)
    assert people.tracks.tolist() == [1]


@pytest.mark.parametrize(("other", "is_kept"), [([0, -1], True), ([0, 1], False), ([3, -1], False)])
def test_a_miss_counts_for_little_only_behind_someone_nearer(other, is_kept):
    smoother = Smoother()
    for time in np.arange(0, 2.45, 0.1):
        people = smoother(seen([other] if time > 2.05 else [other, [0, 0]]), time)
    assert people.positions[1].tolist() == pytest.approx([0, 0])
    assert (people.scores[1] >= 0.5) == is_kept


def test_someone_glimpsed_between_others_is_carried_for_longer_the_longer_they_were_seen():
    def carried_for(glimpse):
        smoother, times = Smoother(), np.arange(-5, 125) / 25
        found = [smoother(seen([[0, -1], [0, 0]][: 1 + (0 <= t < glimpse)]), t) for t in times]
        return times[[len(people) == 2 for people in found]].max() - glimpse

    assert carried_for(0.02) < 0.7 < 1.2 < carried_for(0.2) < 2.5 < carried_for(1) < 3.1


@pytest.mark.parametrize("follower", [Tracker, Smoother])
def test_nobody_is_reported_under_the_least_score(follower):
    tracker = follower(min_score=0.9)
    for time in np.arange(0, 3, 0.1):
        people = tracker(seen([[0, 0], [3, 0]], [0.87, 0.97]), time)
    assert people.positions.tolist() == [[3, 0]]


def test_weak_detections_continue_a_track_but_start_none():
    tracker = Tracker()
    for time in np.arange(0, 10, 0.1):
        people = tracker(seen([[0, 0], [5, 0]], [0.3 if 2 < time < 8 else 0.9, 0.45]), time)
        assert people.tracks.tolist() in ([1], [])
    assert len(people) == 1


def test_a_one_frame_false_alarm_is_never_reported():
    tracker = Tracker()
    assert all(len(tracker(seen([0, 0] if frame == 9 else []), frame / 25)) == 0 for frame in range(25))


@pytest.mark.parametrize(
    ("score", "seat", "counts"), [(0.95, 0, [1, 1]), (0.6, 0, [0, 1]), (0.6, UNKNOWN, [0, 0])]
)
def test_a_doubtful_sitter_has_to_be_on_a_seat_and_seen_twice(score, seat, counts):
    tracker = Tracker()
    assert [len(tracker(seen([0, 0], score, SITTING, seat=seat), time)) for time in (0, 2)] == counts


def test_a_sitter_who_got_up_between_two_frames_keeps_their_id_and_frees_the_seat():
    tracker = Tracker()
    for time in (0, 2, 4):
        tracker(seen([0, 0], postures=SITTING), time)
    people = tracker(seen([2.8, 2]), 6)
    assert (people.tracks.tolist(), people.postures.tolist()) == ([1], [STANDING])
    assert people.positions[0].tolist() == pytest.approx([2.8, 2], abs=0.15)


def test_a_walker_does_not_take_a_sitters_id_at_a_low_rate():
    tracker = Tracker()
    for time, x in [(0, -1.2), (2, 1.2)]:
        people = tracker(seen([[0, 0], [x, 0.3]], postures=[SITTING, STANDING]), time)
    assert people.tracks.tolist() == [1, 2]
    assert people.postures.tolist() == [SITTING, STANDING]


def test_whoever_walks_out_of_the_picture_is_gone_at_once():
    tracker = Tracker()
    for time in np.arange(0, 4, 0.1):
        x = 7 + 1.2 * time
        people = tracker(seen([x, 0] if x < 10 else []), time, SIZE)
        assert (people.boxes[:, 2] <= SIZE[0]).all()
        assert len(people) == (x < 10) or abs(x - 10) < 0.01


def test_the_frame_size_may_change():
    tracker = Tracker()
    tracker(seen([1, 1]), 0, SIZE)
    people = tracker(seen([1, 1], zoom=2), 0.1, (2000, 1200))
    assert people.tracks.tolist() == [1]
    torch.testing.assert_close(people.boxes, seen([1, 1], zoom=2).boxes)


@pytest.mark.parametrize("later", [50.0, 0.0])
def test_no_id_is_carried_over_an_outage_or_back_in_time(later):
    tracker = Tracker()
    tracker(seen([0, 0]), 10)
    assert tracker(seen([0, 0]), later).tracks.tolist() == [2]


def test_any_input_gives_distinct_ids_and_proper_boxes():
    tracker, random, time = Tracker(), np.random.default_rng(1), 0.0
    for _ in range(400):
        count, time = random.integers(8), time + random.choice([0, 1e-6, 0.04, 0.5, 2])
        places, scores = random.uniform(-11, 11, (count, 2)), random.uniform(0.1, 1, count).astype("f")
        people = tracker(seen(places, scores), time, SIZE)
        assert len(set(people.tracks.tolist())) == len(people)
        assert people.positions.isfinite().all() and (people.boxes[:, 2:] >= people.boxes[:, :2]).all()
        assert ((people.scores >= 0.5) & (people.scores <= 1)).all()
    assert len(tracker._tracks.people) < 40


@pytest.mark.parametrize("stated", [0.5, 1, 2])
@pytest.mark.parametrize("fps", [0.5, 2, 30])
def test_smoothing_keeps_boxes_on_people_who_zigzag_whatever_rate_is_stated(fps, stated):
    smoother, random = Smoother(), np.random.default_rng(0)
    places = np.cumsum(random.choice([-1.3, 1.3], (30, 6, 2)) / fps, axis=0) + np.arange(6)[:, None] * [
        1.5,
        0,
    ]
    for index, now in enumerate(places):
        found = seen(now)
        people = smoother(found, index / (fps * stated))
        assert torch.cdist(found.boxes, people.boxes[:6], p=np.inf).min(1).values.max() < 4


@pytest.mark.parametrize("follower", [Tracker, Smoother])
def test_a_second_box_on_a_person_does_not_become_a_second_person(follower):
    """The doubtful depth of someone behind a table gives two boxes, of which one or the other wins."""
    follow, boxes = follower(0.5), torch.tensor([[100.0, 100, 150, 220], [102, 100, 148, 190]])
    for frame in range(90):
        scores = [0.9, 0.2] if frame < 30 or frame // 4 % 2 else [0.2, 0.9]
        people = follow(Detections.of(boxes, torch.tensor(scores)), frame / 15, SIZE)
        assert len(people) == 1 or frame < 8
    assert people.tracks.tolist() == [1 if follower is Tracker else UNKNOWN]
