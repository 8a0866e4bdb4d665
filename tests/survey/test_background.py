import cv2
import numpy as np
import pytest

from tiledet.formats.frames import Frame, open_source
from tiledet.scene.calibration import read_calibration
from tiledet.scene.camera import Camera
from tiledet.survey import footage
from tiledet.survey.background import EmptyView, content_box, empty_view
from tiledet.survey.observation import observe
from tiledet.survey.sightings import Sightings
from tiledet.survey.stayers import find_stayers, vacated

CAMERA = Camera.mounted(size=(160, 120), position=(0, 0, 3), heading_deg=90, tilt_deg=30, fov_deg=60)
NOBODY = Sightings.joined([])
FLOOR = cv2.resize(np.random.default_rng(0).integers(130, 190, (6, 8, 3), dtype=np.uint8), CAMERA.size)


def filmed(draw, count=30):
    rng = np.random.default_rng(0)
    images = [np.uint8(FLOOR + rng.normal(0.5, 2, FLOOR.shape)) for _ in range(count)]
    for index, image in enumerate(images):
        draw(image, index, rng)
    return images


@pytest.mark.parametrize("stay", [5, 18, 26])
def test_the_floor_shows_wherever_it_was_ever_bare_for_a_while(stay):
    def linger(image, index, rng):
        if index < stay:
            image[30:90, 70:88] = 40

    view = empty_view(filmed(linger))
    assert cv2.absdiff(view.image, FLOOR).max() < 12
    assert len(find_stayers(view, NOBODY, CAMERA)) == 0


def test_boxes_clear_a_lingerer_who_has_no_outline_but_not_a_post_taken_for_a_person():
    def linger(image, index, rng):
        image[20:100, 120:128] = 20
        if index < 25:
            cv2.ellipse(
                shadow := np.zeros(CAMERA.size[::-1], np.float32), (79, 60), (8, 25), 0, 0, 360, 0.7, -1
            )
            image[:] = image * (1 - cv2.GaussianBlur(shadow, (0, 0), 5))[..., None]
        if index == 29:
            image[20:100, 115:135] = 250

    boxes = np.array([[55, 20, 103, 100], [115, 20, 135, 100]])
    people = [boxes[[index < 25, index < 29]] for index in range(30)]
    view = empty_view(filmed(linger), people).image
    assert cv2.absdiff(view, FLOOR)[:, :110].max() < 15 and (view[20:100, 120:128] == 20).all()


def test_black_bars_are_told_from_the_picture():
    def letterbox(image, index, rng):
        image[:15], image[110:], image[3:9, 5:30] = 8, 8, 255

    assert content_box(filmed(letterbox, 3)).tolist() == [0, 15, 160, 110]
    assert content_box([0 * FLOOR]).tolist() == [0, 0, 160, 120]


def test_a_post_stays_although_people_pass_in_front():
    def pass_post(image, index, rng):
        image[20:100, 76:84] = 20
        image[30:90, index * 5 : index * 5 + 18] = (200, 60, 60)

    assert (empty_view(filmed(pass_post)).image[20:100, 76:84] == 20).all()


def test_someone_who_never_leaves_is_unsure_but_a_flapping_tape_is_not():
    def fidget(image, index, rng):
        x, y = rng.integers(-3, 4, 2)
        image[35 + y : 85 + y, 70 + x : 88 + x] = rng.integers(0, 120, (50, 18, 1))
        image[108:111, 10:150] = rng.integers(0, 255, (3, 140, 1))

    ((left, top, right, bottom),) = find_stayers(empty_view(filmed(fidget)), NOBODY, CAMERA)
    assert 50 < left <= 70 and 15 < top <= 35 and 88 <= right < 110 and 85 <= bottom < 105


@pytest.mark.parametrize("count", [1, 64, 65, 1000])
def test_stills_are_even_and_bounded(count):
    frames = (Frame(n + 1, n, np.full((8, 8, 3), (n // 256, n % 256, 0), np.uint8)) for n in range(count))
    kept = [256 * int(image[0, 0, 0]) + int(image[0, 0, 1]) for image in footage.sample(frames).stills]
    assert min(count, 32) <= len(kept) <= 64
    assert kept[0] == 0 and kept[-1] >= 0.96 * (count - 1) and len(set(np.diff(kept))) <= 1


def test_one_crossing_in_twenty_minutes_is_sampled():
    def frame(index):
        image = np.zeros((16, 16, 3), np.uint8)
        image[:, (2 * index) % 12 :][:, :4] = 255 * (4001 <= index < 4016)
        return Frame(index + 1, index / 5, image)

    runs = footage.sample(map(frame, range(6000)), 6000, 5).runs
    assert len(runs) <= 120 and sum(frame.image.any() for frame in runs) >= 3


def test_the_man_who_waits_in_stadtmitte_is_unsure(data):
    folder = data / "tud-stadtmitte"
    seen = observe(open_source(folder / "frames"))
    boxes = find_stayers(seen.view, seen.still_people, read_calibration(folder / "calibration.xml"))
    assert ((boxes[:, :2] < (190, 110)) & (boxes[:, 2:] > (220, 230))).all(1).any()


@pytest.mark.parametrize("bare", [0, 2, 3])
def test_someone_who_sways_is_taken_out_if_three_frames_show_the_place_bare(bare):
    def sway(image, index, rng):
        if index < 30 - bare:
            image[30:90, 70:88] = rng.integers(20, 70)

    frames = [Frame(index + 1, 2.0 * index, image) for index, image in enumerate(filmed(sway))]
    view = EmptyView(frames[0].image, np.full((120, 160), 2.0))
    image, left = vacated(view, np.array([[60, 20, 100, 100]]), frames, NOBODY)
    assert (len(left), cv2.absdiff(image, FLOOR).max() < 12) == ((0, True) if bare == 3 else (1, False))
