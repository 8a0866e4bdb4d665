"""What a scene file says about the room. Metres and degrees; angles run counter-clockwise from +X."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tiledet.scene.polygons import crosses_itself

Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]
Length = Annotated[float, Field(gt=0, le=1000)]
FurnitureSize = Annotated[float, Field(ge=0.1, le=3)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Point = tuple[Coordinate, Coordinate]
Activity = Literal["upright", "sitting", "both", "inaccessible"]


def _with_area(corners: list[Point]) -> list[Point]:
    (x0, y0), others = corners[0], corners[1:]
    x1, y1 = max(others, key=lambda corner: math.dist(corner, (x0, y0)))
    if all(abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) < 1e-6 for x, y in others):
        raise ValueError("the corners lie in a line")
    if crosses_itself(corners):
        raise ValueError("two edges cross; list the corners in order round the outline")
    return corners


def _ordered(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("a box is [left, top, right, bottom] in pixels")
    return box


Polygon = Annotated[list[Point], Field(min_length=3, max_length=1000), AfterValidator(_with_area)]
ImageBox = Annotated[tuple[Coordinate, Coordinate, Coordinate, Coordinate], AfterValidator(_ordered)]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Table(Entry):
    """`size` is along and across the direction `yaw_deg`."""

    id: Name
    center: Point
    size: tuple[Length, Length]
    yaw_deg: float = 0.0
    height: FurnitureSize = 0.74


class Seat(Entry):
    """A place to sit. With `chair` false nothing is drawn for it, as on a bench or inside a mesh."""

    id: Name
    position: Point
    facing_deg: float
    height: FurnitureSize = 0.45
    width: FurnitureSize = 0.47
    back_height: float = Field(default=0.9, ge=0, le=3)
    chair: bool = True


class Bench(Entry):
    """`size` is (length, depth), and sitters face across the length. By default one fits every 0.6 m."""

    id: Name
    center: Point
    size: tuple[Length, Length]
    facing_deg: float
    height: FurnitureSize = 0.45
    back_height: float = Field(default=0.9, ge=0, le=3)
    places: int | None = Field(default=None, ge=1, le=200)

    @property
    def seats(self) -> list[Seat]:
        """Named `<id>.1`, `<id>.2`, ... from the sitters' left."""
        count = self.places or max(1, int(self.size[0] / 0.6 + 1e-6))
        pitch, facing = self.size[0] / count, math.radians(self.facing_deg)
        offsets = [(index - (count - 1) / 2) * pitch for index in range(count)]
        return [
            Seat.model_construct(
                id=f"{self.id}.{number}",
                position=(
                    self.center[0] + right * math.sin(facing),
                    self.center[1] - right * math.cos(facing),
                ),
                facing_deg=self.facing_deg,
                height=self.height,
                width=pitch,
                back_height=self.back_height,
                chair=False,
            )
            for number, right in enumerate(offsets, 1)
        ]


class Box(Entry):
    """`base` is the height of the underside, and `height` is measured from there."""

    shape: Literal["box"] = "box"
    id: Name
    center: Point
    size: tuple[Length, Length]
    height: Length
    yaw_deg: float = 0.0
    base: Coordinate = 0.0


class Cylinder(Entry):
    shape: Literal["cylinder"] = "cylinder"
    id: Name
    center: Point
    radius: Length
    height: Length
    base: Coordinate = 0.0


class Wall(Entry):
    shape: Literal["wall"] = "wall"
    id: Name
    start: Point
    end: Point
    height: Length = 2.5
    thickness: Length = 0.1
    base: Coordinate = 0.0


class MeshFile(Entry):
    """An OBJ, PLY or glTF file, turned by `yaw_deg` and with its origin at `center` and `base`.

    `up` defaults to y for glTF, whose specification says so, and to z for the rest.
    """

    shape: Literal["mesh"] = "mesh"
    id: Name
    file: str
    units: Literal["m", "cm", "mm", "in", "ft"] = "m"
    up: Literal["y", "z"] | None = None
    center: Point = (0.0, 0.0)
    yaw_deg: float = 0.0
    base: Coordinate = 0.0


Obstacle = Annotated[Box | Cylinder | Wall | MeshFile, Field(discriminator="shape")]


class Area(Entry):
    """Overrides what the floor and furniture imply that people do here. Of two areas, the later wins."""

    polygon: Polygon
    activity: Activity
    id: Name | None = None


class Limits(Entry):
    """How many people a place may hold, and for how many seconds each, before an event is raised."""

    capacity: int | None = Field(default=None, ge=0, le=100_000)
    longest_stay: float | None = Field(default=None, gt=0)


class Zone(Limits):
    id: Name
    polygon: Polygon


class Line(Entry):
    """`left` and `right` name its sides, as seen by someone who looks from `start` to `end`."""

    id: Name
    start: Point
    end: Point
    left: Name = "left"
    right: Name = "right"


class Room(Entry):
    """All of a scene file but the camera and the background.

    Attributes:
        unsure: xyxy boxes of the background that may hold a person, and so give no negatives.
        proposed_seats: where people were seen to sit. They count for nothing until they are moved to `seats`.
        walked: floor points where people were seen on their feet.
        distance_error: the share by which distances on the floor may be off, if the camera was fitted.
    """

    floor: Polygon | None = None
    tables: list[Table] = []
    seats: list[Seat] = []
    benches: list[Bench] = []
    obstacles: list[Obstacle] = []
    areas: list[Area] = []
    zones: list[Zone] = []
    lines: list[Line] = []
    unsure: list[ImageBox] = []
    proposed_seats: list[Seat] = []
    walked: list[Point] = Field(default=[], max_length=5000)
    distance_error: float | None = Field(default=None, ge=0, le=10)

    @property
    def all_seats(self) -> list[Seat]:
        """The chairs, then the benches' places."""
        return [*self.seats, *(seat for bench in self.benches for seat in bench.seats)]
