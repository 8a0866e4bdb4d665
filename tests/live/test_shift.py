import cv2
import numpy as np
import pytest

from tiledet.formats.frames import list_images, open_source, read_image
from tiledet.live.shift import ShiftWatch


def clutter(seed, image=None, count=500):
    """Rectangles of all colours, on a 768x576 picture."""
    random = np.random.default_rng(seed)
    image = np.full((576, 768, 3), 120, np.uint8) if image is None else image.copy()
    for x, y, width, height, *colour in random.integers(8, [768, 576, 50, 90, 255, 255, 255], (count, 7)):
        image[y : y + height, x : x + width] = colour
    return cv2.GaussianBlur(image, (3, 3), 0)


def moved(image, shift=(0, 0), degrees=0, zoom=1):
    motion = cv2.getRotationMatrix2D((384, 288), degrees, zoom)
    motion[:, 2] += shift
    return cv2.warpAffine(image, motion, (768, 576), borderMode=cv2.BORDER_REPLICATE)


def noisy(image, spread):
    return (image + np.random.default_rng(0).normal(0, spread, image.shape)).clip(0, 255).astype(np.uint8)


ROOM = clutter(0)
CHANGES = {
    "none": lambda frame: frame,
    "crowd": lambda frame: clutter(1, frame, 120),
    "infrared": lambda frame: np.dstack([cv2.transform(frame, np.array([[0.6, 0.5, -0.1]]))] * 3),
    "dusk": lambda frame: noisy(frame * 0.1, 3),
    "smaller": lambda frame: cv2.resize(frame, (320, 240), interpolation=cv2.INTER_AREA),
    "larger": lambda frame: cv2.resize(frame, (1920, 1440)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_shift_is_measured_to_half_a_pixel(change):
    watch = ShiftWatch(ROOM)
    for shift in np.random.default_rng(2).uniform(-10, 10, (4, 2)):
        view = watch(CHANGES[change](moved(ROOM, shift)))
        assert view.problem is None
        assert view.shift == pytest.approx(shift, abs=0.5)


@pytest.mark.parametrize(
    ("frame", "problem"),
    [
        (moved(ROOM, (18, 0)), "moved by 18 px; the limit is 15 px"),
        (moved(ROOM, (0, 60)), "moved by more than 15 px"),
        (moved(ROOM, degrees=1.5), "turned or zoomed"),
        (moved(ROOM, zoom=1.03), "turned or zoomed"),
        (clutter(3), "another camera"),
    ],
)
def test_a_wrong_view_is_reported_until_it_is_right_again(frame, problem):
    watch = ShiftWatch(ROOM)
    assert problem in watch(frame).problem
    assert problem in watch(np.zeros_like(frame)).problem
    assert watch(ROOM).problem is None


def test_a_burnt_in_caption_does_not_hide_a_move():
    def captioned(image):
        image = cv2.putText(image.copy(), "2031-05-17 12:00", (20, 60), 0, 1, (255, 255, 255), 3)
        return cv2.putText(image, "Entrance", (580, 530), 0, 1, (255, 255, 255), 3)

    watch = ShiftWatch(captioned(ROOM))
    assert watch(captioned(moved(ROOM, (6, 0)))).shift == pytest.approx((6, 0), abs=0.5)
    assert watch(captioned(clutter(3))).problem


def test_darkness_keeps_the_last_shift():
    watch = ShiftWatch(ROOM)
    before = watch(moved(ROOM, (5, -3)))
    assert watch(noisy(np.full(ROOM.shape, 8.0), 8)) == before


@pytest.mark.parametrize("shape", [(576, 768, 3), (8, 400, 3)])
def test_a_background_without_landmarks_accuses_nobody(shape):
    assert ShiftWatch(np.full(shape, 90, np.uint8))(cv2.resize(ROOM, shape[1::-1])) == ((0, 0), None)


def test_a_crowd_in_other_light_is_the_same_camera_and_another_street_is_not(data):
    watch = ShiftWatch(next(iter(open_source(data / "pets09-s2l1/video.avi"))).image)
    for path in list_images(data / "pets09-s2l2/frames")[::30]:
        view = watch(read_image(path))
        assert view.problem is None and np.hypot(*view.shift) < 1.5
    assert watch(read_image(list_images(data / "tud-stadtmitte/frames")[0])).problem
