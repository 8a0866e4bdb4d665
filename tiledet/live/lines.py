"""Who crosses a line, and to which side."""

import math
from collections.abc import Iterator

from tiledet.live.events import Event, event
from tiledet.scene.room import Line, Point

MARGIN = 0.4  # m past a line before it counts as crossed: a track overshoots when someone turns on it
MEMORY = 10.0  # s for which the side of an unseen track is kept


class Crossings:
    """`totals` are to the `left` and `right` of someone who looks from the line's start to its end."""

    def __init__(self, line: Line) -> None:
        self.line, self.totals = line, {"left": 0, "right": 0}
        self._sides: dict[int, tuple[Point, float]] = {}  # a track's last place clear of the line, and when

    def update(self, positions: dict[int, Point], time: float) -> Iterator[Event]:
        """Take in where each track is."""
        line = self.line
        for track, position in positions.items():
            before, _ = self._sides.get(track, (None, 0))
            offset = _left_of(line.start, line.end, position) / math.dist(line.start, line.end)
            if abs(offset) > MARGIN:
                if before and _cross(before, position, line):
                    direction, side = ("left", line.left) if offset > 0 else ("right", line.right)
                    self.totals[direction] += 1
                    yield event(
                        "crossing",
                        time,
                        line=line.id,
                        track=track,
                        direction=direction,
                        side=side,
                        **self.totals,
                    )
                before = position
            if before:
                self._sides[track] = (before, time)
        self._sides = {track: side for track, side in self._sides.items() if time - side[1] < MEMORY}

    def interrupt(self) -> None:
        self._sides.clear()


def _left_of(start: Point, end: Point, point: Point) -> float:
    """Positive on the left of start -> end: the distance from that line, times its length."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _cross(before: Point, after: Point, line: Line) -> bool:
    changes_side = _left_of(line.start, line.end, before) * _left_of(line.start, line.end, after) < 0
    return changes_side and _left_of(before, after, line.start) * _left_of(before, after, line.end) <= 0
