"""Who is in a zone, for how long, and whether that is within its limits."""

from collections.abc import Iterator

import numpy as np

from tiledet.live.events import Event, event
from tiledet.live.held import Held
from tiledet.scene.polygons import inside
from tiledet.scene.room import Limits, Zone

PROBES = 12  # each way


class Visits:
    """The tracks in the zone of this `name`, or with None on the whole floor."""

    def __init__(self, name: str | None, limits: Limits) -> None:
        self.name, self.limits = name, limits
        self._visits: dict[int, Held] = {}
        self._overdue: set[int] = set()
        self._is_over = False

    @property
    def arrivals(self) -> dict[int, float]:
        """By track, when it came."""
        return {track: visit.since for track, visit in self._visits.items() if visit.value}

    def update(self, present: set[int], time: float, step: float, hold: float) -> list[Event]:
        """Take in the tracks that a frame shows here. Returns who entered, and who left."""
        events = []
        for track in sorted(present | self._visits.keys()):
            visit = self._visits.setdefault(track, Held())
            dwell = visit.confirmed - visit.since
            if visit.update(track in present, time, step, hold):
                if visit.value:
                    events.append(
                        event("enter", time, zone=self.name, track=track, since=round(visit.since, 3))
                    )
                else:
                    events.append(event("leave", time, zone=self.name, track=track, dwell=round(dwell, 3)))
            if not visit.value and not visit.doubt:
                del self._visits[track]
                self._overdue.discard(track)
        return events

    def breaches(self, time: float, is_known: bool) -> Iterator[Event]:
        """What has changed about the limits. Part of a count can exceed a capacity, but not clear it."""
        capacity, longest = self.limits.capacity, self.limits.longest_stay
        if capacity is not None:
            count = len(self.arrivals)
            if (count > capacity) != self._is_over and (is_known or count > capacity):
                self._is_over = count > capacity
                yield event(
                    "capacity", time, zone=self.name, count=count, capacity=capacity, exceeded=self._is_over
                )
        if longest is not None:
            for track, visit in self._visits.items():
                dwell = round(visit.confirmed - visit.since, 3)
                if visit.value and dwell > longest and track not in self._overdue:
                    self._overdue.add(track)
                    yield event(
                        "long stay", time, zone=self.name, track=track, dwell=dwell, longest_stay=longest
                    )


def probes(zone: Zone) -> np.ndarray:
    """(N, 2) floor points that stand for a zone: a grid in it, or the corners of one too thin for that."""
    corners = np.array(zone.polygon)
    shares = (np.indices((PROBES, PROBES)).reshape(2, -1).T + 0.5) / PROBES
    grid = corners.min(0) + shares * np.ptp(corners, axis=0)
    within = grid[inside(zone.polygon, grid)]
    return within if len(within) else corners
