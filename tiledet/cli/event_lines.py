"""Events on standard output, one JSON object a line."""

import json
from collections.abc import Iterable
from pathlib import Path

from tiledet.errors import InputError
from tiledet.live.events import Event


def print_events(events: Iterable[Event], name: Path | str) -> None:
    """A run that ends without having judged one frame has failed, and `name` is its source."""
    has_judged, fault = False, "there are no frames"
    for event in events:
        print(json.dumps(event), flush=True)
        has_judged |= event["event"] == "people"
        fault = str(event.get("reason", fault))
    if not has_judged:
        raise InputError(f"{name}: no frame could be judged: {fault}")
