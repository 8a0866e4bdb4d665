from itertools import repeat

import cv2
import numpy as np
import pytest

from tiledet.formats.frames import open_source, video_writer
from tiledet.live.frozen import FreezeWatch

VIEW = cv2.resize(np.random.default_rng(0).integers(30, 220, (24, 32, 3), np.uint8), (160, 120))
PERSON = np.array([[60.0, 30, 80, 90]])


def frozen_at(frames, boxes=PERSON):
    """The seconds, at two frames to each, in which the picture is called frozen."""
    watch = FreezeWatch()
    return [index / 2 for index, frame in enumerate(frames) if watch(frame, index / 2, boxes)]


def noisy(count, spread=1.5):
    rng = np.random.default_rng(1)
    return [(VIEW + rng.normal(0, spread, VIEW.shape)).round().astype(np.uint8) for _ in range(count)]


def test_a_frozen_picture_is_told_within_30_seconds_and_until_it_moves():
    times = frozen_at([*noisy(10), *repeat(VIEW, 70), *noisy(10)])
    assert 15 < times[0] < 5 + 30 and times[-1] == 39.5


@pytest.mark.parametrize("quality", [18, 35])
def test_so_is_one_that_is_encoded_again_under_a_running_clock(quality, tmp_path):
    with video_writer(tmp_path / "frozen.mp4", 2, quality) as write:
        for index in range(70):
            write(cv2.putText(VIEW.copy(), f"{index // 2:02}", (2, 14), 0, 0.5, (255, 255, 255)))
    times = frozen_at(frame.image for frame in open_source(tmp_path / "frozen.mp4"))
    assert times[0] <= 30 and times[-1] == 34.5


def test_a_quiet_room_whose_codec_repeats_frames_is_not_frozen():
    assert not frozen_at(repeat(VIEW, 120), PERSON[:0])
    assert not frozen_at(frame for frame in noisy(12) for _ in range(10))
    turning = [VIEW.copy() for _ in range(6)]
    for index, frame in enumerate(turning):
        frame[32:42, 64:74] = 40 * index  # a head
    assert not frozen_at(frame for frame in turning for _ in range(20))


def test_a_recording_that_loops_is_not_frozen():
    walking = [cv2.rectangle(VIEW.copy(), (x, 30), (x + 8, 90), (0, 0, 0), -1) for x in (60, 66, 72)]
    assert not frozen_at(walking * 40)
    assert not frozen_at(noisy(3) * 40)
