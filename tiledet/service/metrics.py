"""A site's state as Prometheus metrics. What is unknown has no sample."""

from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector


def site_metrics(state: Callable[[], dict[str, Any]]) -> CollectorRegistry:
    """`state` gives what `/api/state` answers."""
    metrics = CollectorRegistry()
    metrics.register(_SiteCollector(state))
    ProcessCollector(registry=metrics)
    return metrics


class _SiteCollector(Collector):
    def __init__(self, state: Callable[[], dict[str, Any]]) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state = self._state()
        people = Gauge("tiledet_people", "People on a floor.", labels=["floor"])
        zones = Gauge("tiledet_zone_people", "People in a zone.", labels=["floor", "zone"])
        seats = Gauge("tiledet_seat_taken", "Whether a seat is taken.", labels=["floor", "seat"])
        lines = Counter("tiledet_crossings", "Crossings to a line's side.", labels=["floor", "line", "side"])
        for floor, values in state["floors"].items():
            _add(people, values["count"], floor)
            for zone, count in values["zones"].items():
                _add(zones, count, floor, zone)
            for seat, taken in values["seats"].items():
                _add(seats, taken, floor, seat)
            for line, totals in values["lines"].items():
                for direction, side in values["sides"][line].items():
                    _add(lines, totals[direction], floor, line, side)
        online = Gauge("tiledet_camera_online", "Whether a camera judges its whole view.", labels=["camera"])
        outages = Gauge("tiledet_camera_outages", "A camera's outages in the store.", labels=["camera"])
        for camera, health in state["cameras"].items():
            _add(online, health["status"] == "online", camera)
            _add(outages, health["outages"], camera)
        frames = Counter("tiledet_frames", "A camera's frames, judged or skipped.", labels=["camera", "fate"])
        for camera, tally in state["frames"].items():
            for fate, count in tally.items():
                _add(frames, count, camera, fate)
        yield from (people, zones, seats, lines, online, outages, frames)
        yield Gauge(
            "tiledet_store_writable", "Whether the last write worked.", state["store"]["problem"] is None
        )


def _add(family: Gauge | Counter, value: float | None, *labels: str) -> None:
    if value is not None:
        family.add_metric(labels, value)
