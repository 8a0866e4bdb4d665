"""A real model behind a faulty camera."""

import cv2
import numpy as np
import pytest
import torch

import tiledet
from scripts import conditions
from tiledet.detections import Detections
from tiledet.formats.frames import Frame
from tiledet.live.background import Background
from tiledet.live.gate import Gate
from tiledet.live.lookout import Lookout
from tiledet.live.places import check_places
from tiledet.live.sight import Sight
from tiledet.scene.room import Room
from tiledet.tiles.search import Found, TileSearch

SEATS, FAR_LEFT = np.array([[2.9, 2], [4.1, 2]]), np.array([[0.4, 3]])


@pytest.fixture(scope="module")
def detector(model):
    return tiledet.load(model, compiled=False)


def under(condition, *frames):
    return list(condition(frames, np.random.default_rng(0)))


def feed(frames, fps=2):
    return [Frame(index + 1, index / fps, image) for index, image in enumerate(frames)]


def news(detector, frames, fps=2):
    lookout = Lookout(detector.sightings())
    return [
        (event["event"], event["time"]) for frame in feed(frames, fps) for event in lookout.take(frame)[1]
    ]


@pytest.mark.parametrize("cover", ["dark", "bright", "cloth"])
def test_seats_behind_a_cover_are_unknown_and_the_rest_is_still_watched(detector, cover):
    view = detector.scene.background
    frames = [view] * 2 + under(conditions.covered(0.5, "right", cover), *[view] * 4) + [view] * 4
    zones = [
        {"id": "left", "polygon": [(0, 1), (1, 1), (1, 3)]},
        {"id": "all", "polygon": detector.scene.room.floor},
    ]
    occupancy = tiledet.Occupancy(detector.scene.room.model_copy(update={"zones": Room(zones=zones).zones}))
    events = tiledet.watch(detector.stream(track=True), feed(frames), occupancy)
    blocked, restored = (
        (event, occupancy.state()) for event in events if event["event"].startswith("camera")
    )
    assert blocked[0]["event"] == "camera blocked" and blocked[0]["time"] <= 1.5
    assert blocked[1]["count"] is None and [*blocked[1]["seats"].values()] == [None, None]
    assert blocked[1]["zones"] == {"left": 0, "all": None}
    assert restored[0]["event"] == "camera restored" and [*restored[1]["seats"].values()] == [False, False]


def test_a_smear_is_blocked_and_a_crowd_is_not(detector, shots):
    assert news(detector, under(conditions.smeared, shots[0].image)) == [("camera blocked", 0)]
    assert news(detector, [shot.image for shot in shots]) == []


def test_a_second_camera_knows_what_the_first_cannot_see(detector):
    view, (first, second) = detector.scene.background, (Lookout(detector.sightings()) for _ in range(2))
    first.take(Frame(1, 0, *under(conditions.covered(0.5, "right"), view)))
    points = np.vstack([SEATS, FAR_LEFT, [[90, 90]]])
    assert Sight.of([first, second]).knows(points).tolist() == [False, False, True, True]
    assert not Sight.of([first, second]).is_whole
    second.take(Frame(1, 0, view))
    assert Sight.of([first, second]).knows(points).all() and Sight.of([first, second]).is_whole


@pytest.mark.parametrize(
    ("murk", "word"), [(conditions.exposed(0.03, 4), "dark"), (conditions.fog(0.005, 0.015), "foggy")]
)
def test_a_picture_that_nobody_could_judge_is_refused_with_the_reason(detector, shots, murk, word):
    (murky,) = under(murk, shots[0].image)
    for find in (detector, detector.stream()):
        with pytest.raises(tiledet.Unreadable, match=word):
            find(murky)
    frames = [shots[0].image, murky, murky, shots[0].image]
    assert news(detector, frames, fps=10) == [("camera offline", 0.1), ("camera online", 0.3)]


def test_a_light_that_hovers_at_the_models_limit_does_not_flap(detector):
    view, limit = (
        detector.scene.background,
        max(detector.module.least_contrast, 0.3 / detector.module.most_noise),
    )
    gains = [1, *limit * np.tile([0.9, 1.1], 5), 1]
    frames = [cv2.convertScaleAbs(view, alpha=gain) for gain in gains]
    assert news(detector, frames, fps=0.05) == [("camera offline", 20), ("camera online", 220)]


def test_a_knock_in_the_dark_is_a_move(detector):
    view = detector.scene.background
    frames = under(conditions.exposed(0.15, 3), *[conditions.moved(view, shift=(25, 12))] * 2)
    assert news(detector, frames) == [("camera moved", 0)]


def test_a_frozen_picture_with_people_is_offline(detector, shots):
    assert news(detector, [shots[1].image] * 6, fps=0.2) == [("camera offline", 25)]


@pytest.mark.parametrize("murk", [conditions.exposed(0.15, 1.5), conditions.fog(0.15, 0.3)])
def test_the_gate_sees_a_faint_figure_in_murk_and_nothing_else(detector, murk):
    boxes, view = np.array([[40, 100, 70, 180], [200, 100, 230, 180]]), detector.scene.background
    visited = view.copy()
    visited[100:180, 40:70] = cv2.add(view[100:180, 40:70], (40, -45, 40, 0))
    *empty, last = under(murk, *[view] * 20, visited)
    gate = Gate(boxes, (320, 240))
    gate.light = TileSearch(detector.module).light(empty[0], margin=1e-3)
    assert [gate(frame, boxes[:0]).tolist() for frame in (*empty, last)][-2:] == [
        [False, False],
        [True, False],
    ]


@pytest.mark.parametrize(
    ("score", "shape", "stirs", "stays"),
    [(0.8, 0.1, False, False), (0.8, 0.6, False, True), (0.99, 0.1, False, True), (0.8, 0.1, True, True)],
)
def test_only_what_lacks_a_shape_and_never_stirs_is_absorbed(
    detector, monkeypatch, score, shape, stirs, stays
):
    search, box, views = TileSearch(detector.module), torch.tensor([[60.0, 90, 90, 170]]), []
    for level in (20, 20 + 100 * stirs):
        views.append(detector.scene.background.copy())
        views[-1][90:170, 60:90] = level
    maps, background = [search(view).cells for view in views], Background(search)
    monkeypatch.setattr(
        TileSearch, "__call__", lambda *_: Found(Detections.of(box, torch.tensor([shape])), None)
    )
    for sweep in range(60):  # five minutes
        background.update(views[sweep % 2], maps[sweep % 2], Detections.of(box, torch.tensor([score])), 5.0)
    assert (np.abs(background.cells.colours - maps[0].colours).max() > 0.1) == stays


@pytest.mark.parametrize("size", [(704, 576), (640, 360)])
def test_a_substream_finds_the_same_people_in_its_own_pixels(detector, shots, size):
    usual, frame = (
        detector(shots[1].image).at_least(0.9),
        cv2.resize(shots[1].image, size, interpolation=cv2.INTER_CUBIC),
    )
    for people in (detector(frame), detector.sightings()(frame)):
        boxes = people.boxes * torch.tensor([320 / size[0], 240 / size[1]] * 2)
        assert torch.cdist(usual.boxes, boxes).amin(1).median() < 3


def test_what_a_cropped_substream_leaves_out_is_unknown(detector):
    lookout = Lookout(detector.sightings())
    assert lookout.take(Frame(1, 0, detector.scene.background[:, 85:235]))[1] == []
    assert lookout.judges(np.vstack([SEATS[:1], FAR_LEFT])).tolist() == [True, False]


def test_a_zone_or_a_line_typed_in_pixels_is_refused(detector):
    cameras, corners = [detector.sightings().coverage], [(100, 100), (200, 100), (200, 200)]
    check_places(
        Room(zones=[{"id": "huge", "polygon": [(-900, -900), (900, -900), (0, 900)]}]), cameras, "scene"
    )
    with pytest.raises(tiledet.InputError, match=r"scene: zone 'till' is outside .* metres, not pixels"):
        check_places(Room(zones=[{"id": "till", "polygon": corners}]), cameras, "scene")
    with pytest.raises(tiledet.InputError, match="line 'door' is outside"):
        check_places(Room(lines=[{"id": "door", "start": corners[0], "end": corners[1]}]), cameras, "scene")


def test_the_empty_view_takes_in_what_stays_but_not_undetected_passers_by(detector):
    search, empty = TileSearch(detector.module), detector.scene.background

    def learned(levels):
        """How far a patch of these grey levels in turn has entered the empty view after two minutes."""
        views = [cv2.rectangle(empty.copy(), (60, 90), (90, 170), (level,) * 3, -1) for level in levels]
        maps, background = [search(view).cells for view in views], Background(search)
        for sweep in range(60):
            background.update(views[sweep % 2], maps[sweep % 2], Detections.nobody(), 2.0)
        before, after, shown = (each.colours for each in (search.empty, background.cells, maps[0]))
        patch = np.abs(shown - before) > 0.2
        return np.median((after - before)[patch] / (shown - before)[patch])

    assert learned([10, 10]) > 0.8 and learned([10, 50]) < 0.1
