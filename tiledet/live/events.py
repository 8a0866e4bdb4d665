"""What `watch` reports. Each event is a plain dictionary, fit for JSON: see docs/watching.md."""

from typing import Any, Literal, NotRequired, TypedDict, cast


class _Timed(TypedDict):
    time: float  # s from the start
    clock: NotRequired[str]  # with a live source
    floor: NotRequired[str]  # in a site
    camera: NotRequired[str]


class PeopleEvent(_Timed):
    event: Literal["people"]
    count: int | None
    people: list[dict[str, Any]]
    frame: NotRequired[int]
    size: NotRequired[tuple[int, int]]


class SeatEvent(_Timed):
    event: Literal["seat"]
    seat: str
    taken: bool | None
    since: float


class ZoneEvent(_Timed):
    event: Literal["zone"]
    zone: str
    count: int | None


class EnterEvent(_Timed):
    event: Literal["enter"]
    zone: str
    track: int
    since: float


class LeaveEvent(_Timed):
    event: Literal["leave"]
    zone: str
    track: int
    dwell: float


class CrossingEvent(_Timed):
    event: Literal["crossing"]
    line: str
    track: int
    direction: Literal["left", "right"]
    side: str  # the line's name for that direction
    left: int
    right: int


class CapacityEvent(_Timed):
    event: Literal["capacity"]
    zone: str | None  # None is the whole floor
    count: int
    capacity: int
    exceeded: bool


class LongStayEvent(_Timed):
    event: Literal["long stay"]
    zone: str | None
    track: int
    dwell: float
    longest_stay: float


class FaultEvent(_Timed):
    event: Literal["camera offline", "camera moved", "camera blocked", "camera misaligned"]
    reason: str


class RecoveryEvent(_Timed):
    event: Literal["camera online", "camera restored"]


Event = (
    PeopleEvent
    | SeatEvent
    | ZoneEvent
    | EnterEvent
    | LeaveEvent
    | CrossingEvent
    | CapacityEvent
    | LongStayEvent
    | FaultEvent
    | RecoveryEvent
)


def event(kind: str, time: float, /, **details: Any) -> Event:
    return cast(Event, {"event": kind, "time": round(time, 3), **details})
