"""What the store holds. Times are Unix seconds."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

CELL = 0.25  # m, the side of a heat map's square. It is part of the store's format.

Kind = Literal["floor", "zone", "seat", "line", "camera"]


class Series(NamedTuple):
    """Something that is counted over time. A line has two, `side` 0 and 1, which outlast their names."""

    floor: str
    kind: Kind
    name: str
    side: int = 0


@dataclass
class Tally:
    """A series over a period.

    Attributes:
        observed: the seconds in which it was known.
        amount: person-seconds on a floor or in a zone, the seconds that a seat was taken or a camera
            online, or a line's crossings.
        peak: the most people at once.
        visits, dwell: how many visits ended, and their seconds in all.
    """

    observed: float = 0.0
    amount: float = 0.0
    peak: int = 0
    visits: int = 0
    dwell: float = 0.0

    def add(self, other: "Tally") -> None:
        self.observed += other.observed
        self.amount += other.amount
        self.peak = max(self.peak, other.peak)
        self.visits += other.visits
        self.dwell += other.dwell


class Outage(NamedTuple):
    """`subject` is camera, broker or service, and `name` the camera's id. `end` is None while it lasts."""

    subject: str
    name: str
    start: float
    end: float | None
    status: str
    reason: str


@dataclass
class Batch:
    """What has happened since the last write, up to `time`.

    Attributes:
        labels: the series that are new or renamed, each with its side's name if it is a line's.
        tallies: by the start of the minute.
        heat: person-seconds by the start of the quarter hour, the floor, and the square's x and y.
        visits: each one's end, or None if that has not been seen, by series, start and track.
        outages: by subject, name and start.
    """

    time: float = 0.0
    labels: dict[Series, str] = field(default_factory=dict)
    tallies: dict[tuple[int, Series], Tally] = field(default_factory=lambda: defaultdict(Tally))
    heat: dict[tuple[int, str, int, int], float] = field(default_factory=lambda: defaultdict(float))
    visits: dict[tuple[Series, float, int], float | None] = field(default_factory=dict)
    outages: dict[tuple[str, str, float], Outage] = field(default_factory=dict)
    crossings: list[tuple[float, Series]] = field(default_factory=list)
    alerts: list[tuple[float, dict[str, Any]]] = field(default_factory=list)

    def add(self, later: "Batch") -> None:
        self.time = later.time
        for key, tally in later.tallies.items():
            self.tallies[key].add(tally)
        for square, seconds in later.heat.items():
            self.heat[square] += seconds
        self.labels |= later.labels
        self.visits |= later.visits
        self.outages |= later.outages
        self.crossings += later.crossings
        self.alerts += later.alerts

    def __len__(self) -> int:
        return sum(len(records) for records in vars(self).values() if isinstance(records, dict | list))
