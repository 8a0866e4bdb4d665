"""From frames to events: the loop under `tiledet watch`."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tiledet.detections import Detections
from tiledet.formats.results import FrameResult, as_json
from tiledet.formats.source import Frame, Offline, Online, Source
from tiledet.live.events import Event, event
from tiledet.live.lookout import Lookout
from tiledet.live.occupancy import Occupancy
from tiledet.live.sight import Sight
from tiledet.live.summary import Summary


def watch(
    stream: Callable[[np.ndarray, float], Detections],
    feed: Iterable[Frame | Offline | Online],
    occupancy: Occupancy,
    summary: Summary | None = None,
) -> Iterator[Event]:
    """Yield what happens, as dictionaries fit for JSON: see docs/watching.md.

    `stream` is a `detector.stream(track=True)`, and `feed` a source or its events.
    While the camera is offline or moved, nothing is said about the room.
    """
    lookout = Lookout(stream)
    for item in feed.events() if isinstance(feed, Source) else feed:
        people, news = lookout.take(item)
        if people is None:
            occupancy.interrupt()
            if summary:
                summary.interrupt(item.time)
            yield from news
            continue
        assert isinstance(item, Frame)
        changes = occupancy.update(people, item.time, Sight.of([lookout]))
        if summary:
            summary.add(people, item.time)
        found = as_json(FrameResult.of(item, people))
        del found["time"]
        yield from [*news, event("people", item.time, count=occupancy.count, **found), *changes]
