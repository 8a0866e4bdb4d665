"""The room from above: its floor, furniture and cameras, and who is where."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from tiledet.detections import Detections
from tiledet.draw import style
from tiledet.scene.camera import Camera
from tiledet.scene.furniture import solids
from tiledet.scene.mesh_file import in_the_way
from tiledet.scene.overview import facing, floor_worth_mapping
from tiledet.scene.room import MeshFile, Room, Seat
from tiledet.scene.scene import Scene

FLOOR, GRID, OUTLINE = (43, 51, 65), (55, 65, 82), (110, 124, 146)
FURNITURE = {"table": (100, 116, 139), "bench": (58, 68, 86), "obstacle": (140, 152, 170)}
FREE_SEAT, TAKEN_SEAT = (71, 85, 105), (150, 104, 36)


class FloorMap:
    """A map `height` pixels high, turned so that the first camera looks up it. Call it with a frame's people.

    The cameras share the room's coordinates. Mesh files are drawn only if their `folder` is given.
    """

    def __init__(
        self, room: Room, cameras: Sequence[Camera], height: int, folder: Path | None = None
    ) -> None:
        self._room, self._cameras = room, cameras
        self._text_size = max(9, height // 46)
        self._seats = {seat.id: seat for seat in room.all_seats}

        turn = _turn(cameras[0], room)
        floor = [room.floor] if room.floor else map(floor_worth_mapping, cameras)
        landmarks = np.vstack([*floor, *(camera.centre[:2] for camera in cameras)]) @ turn
        low, high = landmarks.min(0), landmarks.max(0)
        span, margin = np.maximum(high - low, 1), 0.07 * height
        self._scale = ((np.array([1.2, 1]) * height - 2 * margin) / span).min()  # pixels a metre
        self._size = (round(max(span[0] * self._scale + 2 * margin, height / 2)), height)
        self._matrix = turn * self._scale
        self._offset = np.divide(self._size, 2) - (low + high) / 2 * self._scale

        self._empty = self._draw_floor()
        self._draw_furniture(self._empty, folder)
        self._draw_zones(self._empty)
        for camera in cameras:
            self._draw_camera(self._empty, camera)

    def __call__(self, people: Detections | None) -> np.ndarray:
        """(height, W, 3) RGB. None stands for a room that cannot be judged, which is not an empty one."""
        canvas = self._empty.copy()
        caption = "unknown" if people is None else self._draw_people(canvas, people)
        style.draw_text(
            canvas, caption, (self._text_size / 2,) * 2, self._text_size, style.PAPER, anchor=(0, 0)
        )
        return canvas

    def _draw_people(self, canvas: np.ndarray, people: Detections) -> str:
        """Draw them and their seats, and say how many there are."""
        taken = self._seats.keys() & people.seat_names
        for name in taken:
            self._draw_seat(canvas, self._seats[name], TAKEN_SEAT)
        radius = max(0.16 * self._scale, self._size[1] / 110)
        for at, colour in zip(
            self.pixels(people.positions.tolist()), style.person_colours(people), strict=True
        ):
            if np.isfinite(at).all():
                style.draw_disc(canvas, at, radius + 1.5, style.INK)
                style.draw_disc(canvas, at, radius, colour)
        caption = "1 person" if len(people) == 1 else f"{len(people)} people"
        if self._seats:
            caption += f" · {len(taken)} of {len(self._seats)} seats taken"
        return caption

    def pixels(self, points: ArrayLike) -> np.ndarray:
        """Floor points (N, 2) in metres to the map's pixels (N, 2)."""
        return np.reshape(points, (-1, 2)) @ self._matrix + self._offset

    def _draw_floor(self) -> np.ndarray:
        """The floor under a grid, dimmed where no camera sees it."""
        pixels = np.dstack(np.meshgrid(*map(np.arange, self._size)))
        points = (pixels - self._offset) @ np.linalg.inv(self._matrix)
        pitch = next((metres for metres in (1, 5, 10) if metres * self._scale >= 20), 100)
        off_grid = np.abs((points + pitch / 2) % pitch - pitch / 2).min(-1, keepdims=True) * self._scale
        floor = FLOOR + np.subtract(GRID, FLOOR) * (1 - off_grid).clip(0)
        on_floor = np.pad(points, [(0, 0), (0, 0), (0, 1)])
        seen = np.any([camera.sees(on_floor) for camera in self._cameras], axis=0)
        light = 0.35 + 0.65 * cv2.blur(seen.astype(float), (3, 3))

        outline = self._room.floor
        if outline:
            mask = np.zeros(light.shape, np.uint8)
            style.draw_polygon(mask, self.pixels(outline), (255,))
            light *= mask / 255
        canvas = (style.INK + (floor - style.INK) * light[..., None]).astype(np.uint8)
        if outline:
            style.draw_lines(canvas, [self.pixels(outline)], OUTLINE, closed=True)
        corner = np.subtract(self._size, self._text_size / 2)
        style.draw_text(canvas, f"{pitch} m grid", corner, self._text_size, OUTLINE, anchor=(1, 1))
        return canvas

    def _draw_furniture(self, canvas: np.ndarray, folder: Path | None) -> None:
        room = self._room
        meshes = {each.id for each in room.obstacles if isinstance(each, MeshFile)}
        if folder is None:  # a model's scene comes without its mesh files
            simple = [each for each in room.obstacles if each.id not in meshes]
            room = room.model_copy(update={"obstacles": simple})
        for solid in solids(Scene(self._cameras[0], canvas, room, folder), chairs=False):
            corners = self.pixels(in_the_way(solid.mesh))  # A scan's floor and ceiling would cover all.
            if solid.id in meshes:
                style.draw_lines(canvas, corners.reshape(-1, 3, 2), FURNITURE[solid.kind], closed=True)
            elif len(corners):
                style.draw_polygon(canvas, cv2.convexHull(corners.astype(np.float32)), FURNITURE[solid.kind])
        for seat in self._seats.values():
            self._draw_seat(canvas, seat, FREE_SEAT)
        if 0.4 * self._scale > self._text_size:
            for table in room.tables:
                style.draw_text(canvas, table.id, self.pixels(table.center)[0], self._text_size, style.PAPER)

    def _draw_seat(self, canvas: np.ndarray, seat: Seat, colour: style.Colour) -> None:
        angle, half = np.radians(seat.facing_deg), 0.42 * min(seat.width, 0.5)
        ahead, left = half * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        corners = self.pixels(
            seat.position + np.array([-ahead - left, left - ahead, ahead + left, ahead - left])
        )
        style.draw_polygon(canvas, corners, colour)
        style.draw_lines(canvas, [corners[:2]], OUTLINE, max(1, round(0.035 * self._scale)))  # the back

    def _draw_zones(self, canvas: np.ndarray) -> None:
        shapes = [(zone.id, zone.polygon, style.ZONE_COLOUR) for zone in self._room.zones]
        shapes += [(line.id, [line.start, line.end], style.LINE_COLOUR) for line in self._room.lines]
        for name, points, colour in shapes:
            corners = self.pixels(points)
            style.draw_lines(canvas, [corners], colour, closed=True)
            style.draw_text(canvas, name, min(corners, key=sum), self._text_size, colour, anchor=(0, 0))

    def _draw_camera(self, canvas: np.ndarray, camera: Camera) -> None:
        at, unit = self.pixels(camera.centre[:2])[0], self._text_size
        ahead = camera.rotation[2, :2] @ self._matrix / self._scale * 1.5 * unit
        across = 0.5 * np.array([-ahead[1], ahead[0]])
        style.draw_polygon(canvas, [at, at + ahead + across, at + ahead - across], style.PAPER)
        style.draw_disc(canvas, at, 0.4 * unit, style.PAPER)


def _turn(camera: Camera, room: Room) -> np.ndarray:
    """(2, 2) from the floor's axes to right and down on the map."""
    angle = facing(camera)
    if room.floor:
        angle = round(angle / (np.pi / 2)) * np.pi / 2  # walls stay square to the page
    return np.array([[np.sin(angle), -np.cos(angle)], [-np.cos(angle), -np.sin(angle)]])
