import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tiledet.formats.source import READ_AHEAD, Frame, LiveFrame, Offline, Online, Source

IMAGE = np.zeros((2, 2, 3), np.uint8)


class Scripted(Source):
    """Reads what it is given, and then waits like a silent camera."""

    name = "scripted"

    def __init__(self, readings):
        self.readings, self.threads, self.has_read = readings, [], threading.Event()

    def read(self, stop):
        for reading in self.readings:
            self.threads.append(threading.current_thread())
            yield reading
        self.has_read.set()
        stop.wait()


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_recording_is_decoded_a_little_ahead_until_it_is_closed_or_dropped(is_closed):
    source = Scripted(Frame(number, number, IMAGE) for number in itertools.count(1))
    events = source.events()
    assert [next(events).number for _ in range(10)] == list(range(1, 11))
    if is_closed:
        events.close()
    else:
        del events
    source.threads[0].join(30)
    assert not source.threads[0].is_alive()
    assert len(source.threads) <= 10 + READ_AHEAD


def test_only_the_live_frame_that_is_taken_is_converted():
    converted = []
    frames = [LiveFrame(n, n, lambda n=n: converted.append(n) or (IMAGE, None)) for n in range(1, 101)]
    source = Scripted([Online(0), *frames[:50], Offline(50, "gone"), Online(51), *frames[50:]])
    with source.events() as events:
        assert next(events) == Online(0)
        assert source.has_read.wait(30)
        assert [next(events), next(events)] == [Offline(50, "gone"), Online(51)]
        assert next(events).number == 100
    assert converted == [100]


def test_another_thread_can_end_a_wait():
    source = Scripted([])
    events = source.events()
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(list, events)
        assert source.has_read.wait(30)
        events.close()
        assert taken.result(30) == []
    assert list(events) == []
