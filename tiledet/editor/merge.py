"""Joins the page's changes with those made to the file meanwhile, entry by entry and field by field."""

import json
from collections import Counter
from typing import Any, Literal

Side = Literal["page", "file"]
Key = tuple[str, int]


class Conflict(Exception):
    """Both sides changed one value, differently. The message is its place, such as `tables.T1.center`."""


def merge(base: Any, page: Any, file: Any, prefer: Side | None = None, place: str = "") -> Any:
    """Two JSON values that both grew from `base`, as one. None is a value that is absent.

    A conflict goes to the side to `prefer`, or raises.
    """
    if page in (base, file):
        return file
    if file == base:
        return page
    if all(isinstance(side, dict) for side in (base, page, file)):
        merged = {
            key: merge(base.get(key), page.get(key), file.get(key), prefer, f"{place}.{_name(key)}")
            for key in _order(page, file)
        }
        return {key: value for key, value in merged.items() if value is not None}
    if all(side is None or is_entries(side) for side in (base, page, file)):
        entries = merge(keyed(base or []), keyed(page or []), keyed(file or []), prefer, place)
        return list(entries.values()) or None
    if prefer is None:
        raise Conflict(place.removeprefix("."))
    return page if prefer == "page" else file


def is_entries(value: Any) -> bool:
    """Whether this is a list such as `tables`. Others, such as a polygon, make sense only whole."""
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def keyed(items: list[Any]) -> dict[Key, Any]:
    """Items by their id, or lacking one by their content, and by how many of the same came before."""
    seen: Counter[str] = Counter()
    result = {}
    for item in items:
        name = item["id"] if isinstance(item, dict) and "id" in item else json.dumps(item, sort_keys=True)
        result[name, seen[name]] = item
        seen[name] += 1
    return result


def _order(page: dict, file: dict) -> list:
    """The file's keys, with each that only the page has ahead of the one that follows it there."""
    order, position = list(file), len(file)
    for key in reversed(page):
        if key in file:
            position = order.index(key)
        else:
            order.insert(position, key)
    return order


def _name(key: str | Key) -> str:
    return key if isinstance(key, str) else key[0]
