import cv2
import numpy as np
import pytest

from tiledet.formats.frames import list_images, open_source, read_image
from tiledet.live.shift import CameraMoved, ShiftWatch, View, steadied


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


def shift_of(view):
    return view.drift[0].real, view.drift[0].imag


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
    for shift in np.random.default_rng(2).uniform(-33, 33, (4, 2)):
        view = watch(CHANGES[change](moved(ROOM, shift)))
        assert view.problem is None
        assert shift_of(view) == pytest.approx(shift, abs=0.5)


@pytest.mark.parametrize(
    ("frame", "problem"),
    [
        (moved(ROOM, (67, 0)), "moved by 67 px; the limit is 48 px"),
        (moved(ROOM, (0, 160)), "moved by more than 48 px"),
        (noisy(moved(ROOM, (60, 30)) * 0.1, 8), "moved by 67 px"),
        (noisy(clutter(3) * 0.1, 8), "another camera"),
        (moved(ROOM, degrees=4), "turned or zoomed"),
        (moved(ROOM, zoom=1.07), "turned or zoomed"),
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
    assert shift_of(watch(captioned(moved(ROOM, (6, 0))))) == pytest.approx((6, 0), abs=0.5)
    assert watch(captioned(clutter(3))).problem


def test_darkness_keeps_the_last_shift():
    watch = ShiftWatch(ROOM)
    before = watch(moved(ROOM, (5, -3)))
    after = watch(noisy(np.full(ROOM.shape, 8.0), 8))
    assert after.problem is None and shift_of(after) == shift_of(before)


@pytest.mark.parametrize("shape", [(576, 768, 3), (8, 400, 3)])
def test_a_background_without_landmarks_accuses_nobody(shape):
    view = ShiftWatch(np.full(shape, 90, np.uint8))(cv2.resize(ROOM, shape[1::-1]))
    assert view.is_whole and view.problem is None


def marked(change):
    """Where a change of the picture puts a box, found by painting it."""
    paint = np.zeros_like(ROOM)
    paint[300:400, 600:640] = 255
    rows, columns = np.nonzero(change(paint)[..., 0] > 127)
    return columns.mean() + 0.5, rows.mean() + 0.5


def panned(image, degrees=3.5):
    lens = np.array([[384, 0, 384], [0, 384, 288], [0, 0, 1.0]])  # 90 degrees wide
    turn = cv2.Rodrigues(np.radians([0, degrees, 0]))[0]
    return cv2.warpPerspective(image, lens @ turn @ np.linalg.inv(lens), (768, 576), borderMode=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: moved(image, degrees=2.8),
        lambda image: moved(image, zoom=0.95),
        lambda image: moved(image, (20, -25), -2, 1.04),
        panned,
        lambda image: cv2.resize(image, (704, 576)),
        lambda image: cv2.resize(image, (640, 360), interpolation=cv2.INTER_AREA),
        lambda image: cv2.resize(image[72:504], (640, 360), interpolation=cv2.INTER_AREA),
        lambda image: np.pad(image, ((0, 0), (128, 128), (0, 0))),
    ],
)
def test_drift_and_substreams_are_undone_and_boxes_go_back_to_the_frame(change):
    view = ShiftWatch(ROOM)(change(ROOM))
    assert view.problem is None
    assert np.median(cv2.absdiff(view.steady(change(ROOM)), ROOM)[90:-90, 60:-60].mean(2)) < 3
    assert marked(lambda paint: view.steady(change(paint))) == pytest.approx((620, 350), abs=1)
    (box,) = view.in_frame(np.array([[600.0, 300, 640, 400]]))
    assert (box[:2] + box[2:]) / 2 == pytest.approx(marked(change), abs=1)


def test_another_aspect_of_another_view_is_refused():
    assert "704x576 frame lacks the aspect" in ShiftWatch(ROOM)(clutter(3)[:, :704]).problem


def test_footage_is_steadied_onto_its_middle_or_refused():
    drifting = [moved(ROOM, (x, 0)) for x in (-40, -38, -35, -30, 0, 40)]
    assert all(cv2.absdiff(each, ROOM)[:, 50:-50].mean() < 2 for each in steadied(drifting))
    assert steadied([ROOM] * 3)[0] is ROOM
    with pytest.raises(CameraMoved, match="holds still"):
        steadied([moved(ROOM, (x, 0)) for x in range(-70, 71, 35)])


def test_a_crowd_in_other_light_is_the_same_camera_and_another_street_is_not(data):
    watch = ShiftWatch(next(iter(open_source(data / "pets09-s2l1/video.avi"))).image)
    for path in list_images(data / "pets09-s2l2/frames")[::30]:
        view = watch(read_image(path))
        assert view.problem is None and abs(view.drift[0]) < 1.5
    assert watch(read_image(list_images(data / "tud-stadtmitte/frames")[0])).problem


@pytest.mark.parametrize("shift", [(3, -2), (-5, 0)])
def test_a_shift_by_whole_pixels_is_undone_as_a_warp_would(shift):
    frame, motion = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8), np.eye(3)
    motion[:2, 2] = shift
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(frame, motion, (160, 120), None, flags, cv2.BORDER_REPLICATE)
    assert np.array_equal(View((160, 120), (160, 120), np.eye(3), motion).steady(frame), warped)
