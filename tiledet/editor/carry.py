"""When the camera changes, what is known only from the picture must stay where it is in the picture."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tiledet.editor.draft import plain
from tiledet.editor.ground import FURTHEST, at_height, gridded_floor, height_over
from tiledet.errors import InputError
from tiledet.scene.camera import Camera
from tiledet.scene.polygons import crosses_itself
from tiledet.scene.room import Entry, Room
from tiledet.tracking.alignment import Alignment, fit_alignment

STEP = 0.1  # metres, over which a turn and a stretch are measured
SEEN_FROM_ABOVE = ("tables", "seats", "proposed_seats", "benches")  # Their tops are what was aimed at.


def carried(room: Room, old: Camera, new: Camera) -> dict[str, Any]:
    """The room's values, such that `new` shows them where `old` did.

    Under a measured camera the room is measured too, and only where people were seen moves. Under a
    fitted one, which has a `distance_error`, everything was drawn to match the picture.
    """
    carry, values = _Carry(old, new), plain(room)
    if room.walked:
        walked = carry.exactly(room.walked)
        values["walked"] = walked[np.isfinite(walked).all(1)].round(2).tolist()
    keys = ["proposed_seats"]
    if room.distance_error is not None:
        keys += ["tables", "seats", "benches", "obstacles", "areas", "zones", "lines"]
        values |= {"floor": carry.outline(room.floor)} if room.floor else {}
    for key in keys:
        for entry, given in zip(getattr(room, key), values.get(key, []), strict=True):
            given |= carry.entry(entry, entry.height if key in SEEN_FROM_ABOVE else 0)
    return values


class _Carry:
    def __init__(self, old: Camera, new: Camera) -> None:
        self.old, self.new = old, new
        seen = gridded_floor(old)
        moved = self.exactly(seen)
        shared = np.isfinite(moved).all(1)
        self.roughly = Alignment(scale=1)
        with suppress(InputError):
            self.roughly, _ = fit_alignment(seen[shared], moved[shared])

    def exactly(self, points: ArrayLike, height: float = 0) -> np.ndarray:
        """Points (N, 2) at a height, through the picture; NaN where either camera has no such pixel."""
        lifted = np.pad(np.reshape(points, (-1, 2)).astype(float), ((0, 0), (0, 1)), constant_values=height)
        return at_height(self.new, self.old.project(lifted), height)

    def together(self, points: ArrayLike, height: float = 0) -> np.ndarray:
        """As `exactly`, or if one point is lost, all by the turn, shift and scale that suit the floor."""
        moved = self.exactly(points, height)
        return moved if np.isfinite(moved).all() else self.roughly(points)

    def outline(self, corners: list) -> list:
        moved = self.together(corners).round(2)
        return (self.roughly(corners).round(2) if crosses_itself(moved) else moved).tolist()

    def entry(self, entry: Entry, height: float) -> dict[str, Any]:
        """The fields that change. Furniture keeps its height, and a chair its width, as those are usual."""
        fields = dict(entry)
        if "polygon" in fields:
            return {"polygon": self.outline(fields["polygon"])}
        if "start" in fields:
            start, end = self.together([fields["start"], fields["end"]]).round(2).tolist()
            return {"start": start, "end": end} | self._height(fields, fields["start"], start)
        place = "center" if "center" in fields else "position"
        angle = "facing_deg" if "facing_deg" in fields else "yaw_deg"
        ahead = STEP * np.exp(1j * np.radians(fields.get(angle, 0) + np.array([0, 90])))
        steps = np.array([(0, 0), *zip(ahead.real, ahead.imag, strict=True)])
        middle, *tips = self.together(steps + fields[place], height)
        ahead = (tips - middle) @ [1, 1j] / STEP
        changes: dict[str, Any] = {place: middle.round(2).tolist()}
        if angle in fields:
            changes[angle] = np.angle(ahead[0], deg=True).round() % 360
        if "size" in fields:  # A bench's length lies across the way that it faces.
            stretch = np.abs(ahead if angle == "yaw_deg" else ahead[::-1])
            changes["size"] = np.maximum(stretch * fields["size"], 0.01).round(2).tolist()
        return changes | ({} if height else self._height(fields, fields[place], middle))

    def _height(self, fields: dict[str, Any], before: ArrayLike, after: ArrayLike) -> dict[str, float]:
        """An obstacle's top stays in place too."""
        if "height" not in fields:
            return {}
        top = height_over(self.new, self.old.project(np.append(before, fields["height"])), after)
        return {"height": round(top, 2)} if 0.01 < top < FURTHEST else {}
