"""A site's state as MQTT topics, and as the entities of Home Assistant's discovery."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

UNKNOWN = "None"  # Home Assistant's word for it
PEOPLE = {"state_class": "measurement", "unit_of_measurement": "people", "icon": "mdi:account-group"}
FREE_SEATS = {"state_class": "measurement", "unit_of_measurement": "seats", "icon": "mdi:seat"}
CROSSINGS = {"state_class": "total_increasing", "unit_of_measurement": "people", "icon": "mdi:walk"}
OUTAGES = {"state_class": "total", "entity_category": "diagnostic", "icon": "mdi:alert-circle"}
STATUS = {"entity_category": "diagnostic", "icon": "mdi:cctv"}
SEAT = {"device_class": "occupancy"}
PROBLEM = {"device_class": "problem", "entity_category": "diagnostic"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Entity:
    """`path` is its topic's levels under the site's prefix, and `options` what Home Assistant is told."""

    path: tuple[str, ...]
    name: str
    value: bool | int | str | None
    options: Json

    @property
    def component(self) -> str:
        return "binary_sensor" if self.options in (SEAT, PROBLEM) else "sensor"

    @property
    def payload(self) -> str:
        if isinstance(self.value, bool):
            return "ON" if self.value else "OFF"
        return UNKNOWN if self.value is None else str(self.value)


def entities(state: Json) -> Iterator[Entity]:
    """Everything in `/api/state` that is worth a sensor."""
    for floor, values in state["floors"].items():
        at, on = ("floor", floor), f"{floor} " if len(state["floors"]) > 1 else ""
        yield Entity((*at, "count"), f"{on}people", values["count"], PEOPLE)
        if values["seats"]:
            yield Entity((*at, "free_seats"), f"{on}free seats", values["free_seats"], FREE_SEATS)
        for seat, taken in values["seats"].items():
            yield Entity((*at, "seat", seat), f"{on}seat {seat}", taken, SEAT)
        for zone, count in values["zones"].items():
            yield Entity((*at, "zone", zone), f"{on}zone {zone}", count, PEOPLE)
        for line, totals in values["lines"].items():
            for direction, side in values["sides"][line].items():
                yield Entity((*at, "line", line, side), f"{on}{line} {side}", totals[direction], CROSSINGS)
    for camera, health in state["cameras"].items():
        yield Entity(("camera", camera, "status"), f"camera {camera}", health["status"], STATUS)
        yield Entity(("camera", camera, "outages"), f"camera {camera} outages", health["outages"], OUTAGES)
    for subject, count in state["outages"].items():
        yield Entity((subject, "outages"), f"{subject} outages", count, OUTAGES)
    yield Entity(("store", "problem"), "store", state["store"]["problem"] is not None, PROBLEM)


def topic(prefix: str, *levels: str) -> str:
    """Each level is escaped as in a URL, so that no name holds a separator or a wildcard."""
    return "/".join([prefix, *(quote(level, safe="") for level in levels)])


def identifier(text: str) -> str:
    """Only letters, digits and _, as discovery demands, and still different for different texts."""
    return f"{re.sub('[^a-z0-9]+', '_', text.lower())[:60]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def discovery_message(entity: Entity, prefix: str, site_name: str) -> Json:
    state_topic = topic(prefix, *entity.path)
    return {
        "name": entity.name[0].upper() + entity.name[1:],
        "unique_id": identifier(state_topic),
        "state_topic": state_topic,
        "availability_topic": topic(prefix, "status"),
        "device": {"identifiers": [identifier(prefix)], "name": site_name, "manufacturer": "tiledet"},
        "origin": {"name": "tiledet", "sw_version": _version()},
        **entity.options,
    }


@cache
def _version() -> str:
    return version("tiledet")
