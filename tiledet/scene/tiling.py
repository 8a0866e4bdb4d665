"""The floor divided into overlapping tiles, each with its window (Dibra 4.1, 4.2).

All windows lie side by side in one image, the strip, which is resampled from the frame. The paper's tiles
have a crop each; ours share bands, so that neighbours share their HOG cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tiledet.detections import SITTING, STANDING, UNKNOWN
from tiledet.errors import InputError
from tiledet.scene.bands import RADIUS, STATURE, Band, bands
from tiledet.scene.camera import Camera
from tiledet.scene.furniture import sittable, standable
from tiledet.scene.scene import Scene

CYLINDERS = np.array([(RADIUS, STATURE), (0.35, 1.3)])  # radius and height for each posture, in metres
MIN_SHARE_IN_VIEW = 0.25
MAX_SIZE = 1.6  # in shorter sides of the frame: a larger person is only a wall of cloth
PERSON_PX_STEP = 12  # by which a window grows by whole cells
SEAT_CLEARANCE = 0.7  # metres from a seat, within which a sitter is on it
CELL = 8  # strip pixels: the paper's HOG cell
GUTTER = CELL  # beside a square's window, or the seam with the next would be its strongest edge
MAX_TILES = 200_000
MAX_SQUARES = 2_000  # Each has a crop of its own, which is as much of the strip as 150 tiles of a band.


@dataclass(frozen=True, kw_only=True)
class Tiles:
    """T floor positions, each with a posture. Indexes like an array.

    Attributes:
        positions: (T, 2) metres.
        postures, seats: (T,) as in `Detections`.
        steps: (T, 2, 2) whose columns are the floor vectors to the neighbouring tiles.
        families: (T,) tiles that see people alike: one seat's, or one ring's of one posture.
        boxes: (T, 4) xyxy frame pixels around the projected cylinder, not clipped.
        axes: (T, 2, 2) whose columns are the frame pixels that one strip pixel spans, rightward and downward.
        corners: (T, 2) the window's top left in the strip, x then y, in pixels.
    """

    positions: np.ndarray
    postures: np.ndarray
    seats: np.ndarray
    steps: np.ndarray
    families: np.ndarray
    boxes: np.ndarray
    axes: np.ndarray
    corners: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: np.ndarray) -> "Tiles":
        return Tiles(**{name: values[index] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Tiling:
    """The tiles, and their strip.

    Attributes:
        grid: (H, W, 2) the frame pixel that each strip pixel shows; NaN where the lens has none.
        window: every tile's (width, height) in the strip.
    """

    tiles: Tiles
    grid: np.ndarray
    window: tuple[int, int]


def tile_floor(scene: Scene, *, shape: str, **settings: Any) -> Tiling:
    """Tile by a recipe, whose `shape` is "bands" or "squares"."""
    return {"bands": fine_band_tiling, "squares": square_tiling}[shape](scene, **settings)  # type: ignore[operator]


def fine_band_tiling(
    scene: Scene, *, person_px: float, most_person_px: float, strip_px: float, **settings: Any
) -> Tiling:
    """A `band_tiling` whose people are up to `most_person_px` tall, while the strip has under `strip_px`.

    Near people fill a picture with few of them, so their strip is small and they can have more pixels each.
    """
    tiling = band_tiling(scene, person_px=person_px, **settings)
    affordable = min(person_px * np.sqrt(strip_px / tiling.grid[..., 0].size), most_person_px)
    finer = affordable // PERSON_PX_STEP * PERSON_PX_STEP
    return band_tiling(scene, person_px=finer, **settings) if finer > person_px else tiling


def band_tiling(
    scene: Scene,
    *,
    stride: Sequence[int],
    person_px: float,
    size_ratio: float,
    seat_search: float,
    smallest: float,
    sitting: bool = True,
    sitting_anywhere: bool = False,
) -> Tiling:
    """Tiles on rings about the camera's foot, and around each seat out to `seat_search` metres (Dibra 4.6).

    `stride` is (across, down) in strip pixels; see `bands` for `person_px` and `size_ratio`.
    People count if they are at least the share `smallest` of the frame's shorter side.
    With `sitting_anywhere`, each tile that is clear of the seats has a twin for a sitter without a seat.
    """
    camera, step = scene.camera, np.array(stride)
    window = np.rint(person_px * np.array([2 / 3, 4 / 3]) / step).astype(int) * step
    forward = camera.rotation[2] - 1e-3 * camera.rotation[1]
    sitters, seats = _around_seats(scene, seat_search, sitting)
    reach = _reach(scene, sitters, seats, smallest)
    pieces, count = [], 0
    heading = np.arctan2(forward[1], forward[0])
    for band in bands(
        camera.centre[2], heading, reach, person_px=person_px, size_ratio=size_ratio, row_px=step[1]
    ):
        standing = band.lattice(step) + camera.centre[:2]
        standing = standing[_might_show(camera, standing)]
        standing = standing[_touches_floor(scene, standing, band.steps(standing - camera.centre[:2], step))]
        distance = np.hypot(*(sitters - camera.centre[:2]).T)
        here = (band.near <= distance) & (distance < band.far)
        unlisted = standing[clear_of_seats(scene, standing) & sitting & sitting_anywhere]
        places, owners = (
            np.vstack([sitters[here], unlisted]),
            np.append(seats[here], [UNKNOWN] * len(unlisted)),
        )
        tiles = _in_view(camera, standing, places, owners.astype(int), smallest)
        if len(tiles):
            pieces.append(_on_band(camera, band, tiles, window, step))
            _check_count(scene, count := count + len(pieces[-1].tiles), MAX_TILES)
    return _joined(scene, pieces)


def square_tiling(
    scene: Scene,
    *,
    window: Sequence[int],
    margin: Sequence[float],
    side: float,
    seat_search: float,
    smallest: float,
    sitting: bool = True,
) -> Tiling:
    """The paper's: squares of `side` metres at 50% overlap, each with a crop of its own as its window.

    A window is `margin` (across, down) times its cylinder's box, so that a stride and the outline of the
    body lie inside it. Sitters are looked for up to `seat_search` metres behind each seat (Dibra 4.6).
    """
    camera = scene.camera
    sitters, seats = _behind_seats(scene, seat_search, sitting)
    reach = _reach(scene, sitters, seats, smallest)
    outline = np.array(scene.room.floor or camera.centre[:2] + np.array([[-reach], [reach]]))
    low, high = outline.min(axis=0), outline.max(axis=0)
    _check_count(scene, int(np.prod((high - low) / side)), MAX_TILES)
    squares = np.stack(np.meshgrid(*map(np.arange, low + side / 2, high, [side / 2] * 2)), -1).reshape(-1, 2)
    squares = squares[_might_show(camera, squares)]
    squares = squares[standable(scene, squares)]
    _check_count(scene, len(squares) + len(sitters), MAX_SQUARES)
    tiles = _in_view(camera, squares, sitters, seats, smallest)

    width, height = _no_larger(window, (tiles.boxes[:, 3] - tiles.boxes[:, 1]) * margin[1]).tolist()
    pixels = _window_pixels(np.arange(-GUTTER, width + GUTTER), np.arange(height)) - (width / 2, height / 2)
    pieces = []
    for index, (first, last) in enumerate(tiles.boxes.reshape(-1, 2, 2)):
        scale = (last - first) * margin / (width, height)
        tile = replace(
            tiles[np.array([index])],
            steps=np.eye(2)[None] * side / 2,
            axes=np.diag(scale)[None],
            corners=np.array([[GUTTER, 0]]),
        )
        pieces.append(Tiling(tile, (first + last) / 2 - 0.5 + pixels * scale, (width, height)))
    return _joined(scene, pieces)


def _no_larger(window: Sequence[int], heights: np.ndarray) -> np.ndarray:
    """The `window`, in whole cells, shrunk by up to a half towards the median of `heights` (Dibra 4.3)."""
    share = np.clip(np.median(heights) / window[1], 0.5, 1) if len(heights) else 1
    cells = np.array(window) // CELL
    return cells * int(share * cells[0]) // cells[0] * CELL


def cylinder_boxes(camera: Camera, positions: np.ndarray, postures: np.ndarray | int) -> np.ndarray:
    """(N, 4) xyxy pixels, not clipped, around the capped cylinders of people at `positions` (N, 2)."""
    pixels = camera.project(_cylinders(positions, postures)) + 0.5
    return np.concatenate([np.fmin.reduce(pixels, axis=1), np.fmax.reduce(pixels, axis=1)], axis=1)


def clear_of_seats(scene: Scene, positions: np.ndarray) -> np.ndarray:
    """(N,) whether someone who sits at each of `positions` (N, 2) is on none of the scene's seats."""
    seats = np.reshape([seat.position for seat in scene.room.all_seats], (-1, 2))
    return KDTree(seats).query(positions)[0] > SEAT_CLEARANCE


def _might_show(camera: Camera, positions: np.ndarray) -> np.ndarray:
    """A quick first sieve, by a few of each cylinder's points."""
    return camera.sees(_cylinders(positions, STANDING, every=7)).sum(axis=1) > 0


def _min_px(camera: Camera, smallest: float) -> float:
    return max(smallest * min(camera.size), 20)


def _reach(scene: Scene, sitters: np.ndarray, seats: np.ndarray, smallest: float) -> float:
    """How many metres from the camera's foot the furthest person worth detecting can be."""
    camera = scene.camera
    rays = camera.rays(camera.pixel_grid(12))[:, :2]
    limit = 2 * STATURE * camera.matrix[:2, :2].max() / _min_px(camera, smallest)
    probes = np.geomspace(0.3, limit, 160)[:, None, None] * rays / np.hypot(*rays.T).clip(1e-9)[:, None]
    probes = np.vstack(
        [probes.reshape(-1, 2) + camera.centre[:2], np.reshape(scene.room.floor or [], (-1, 2))]
    )
    corners = np.arange(len(probes)) >= len(rays) * 160
    tiles = _in_view(camera, probes[corners | standable(scene, probes)], sitters, seats, smallest)
    return 1.02 * np.hypot(*(tiles.positions - camera.centre[:2]).T).max(initial=0)


def _around_seats(scene: Scene, radius: float, wanted: bool) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) places for sitters, nearest to their seat first, and (N,) the seats that they belong to."""
    places = np.array([seat.position for seat in scene.room.all_seats if wanted]).reshape(-1, 2)
    offsets = np.mgrid[-5:6, -5:6].reshape(2, -1).T * radius / 5
    offsets = np.unique(offsets, axis=0)
    offsets = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")]
    offsets = offsets[np.hypot(*offsets.T) <= radius + 1e-9]
    points, seats = (offsets[:, None] + places).reshape(-1, 2), np.tile(np.arange(len(places)), len(offsets))
    kept = sittable(scene.room, places)[seats]
    for seat, place in enumerate(places):
        kept &= (seats == seat) | (np.hypot(*(points - places[seats]).T) <= np.hypot(*(points - place).T))
    return points[kept], seats[kept]


def _behind_seats(scene: Scene, reach: float, wanted: bool) -> tuple[np.ndarray, np.ndarray]:
    """As `_around_seats`, but only where a chair is pulled out to.

    Sitters never suppress each other, so a place between two seats would report its neighbour again.
    """
    seats = scene.room.all_seats if wanted else []
    places = np.reshape([seat.position for seat in seats], (-1, 2))
    facings = np.radians([seat.facing_deg for seat in seats])
    ahead, pulls = np.stack([np.cos(facings), np.sin(facings)], axis=1), np.unique([0, reach / 2, reach])
    has_chair = np.array([seat.chair for seat in seats], bool)
    pull, owners = np.nonzero(sittable(scene.room, places) & (has_chair | (pulls[:, None] == 0)))
    return places[owners] - pulls[pull, None] * ahead[owners], owners


def _touches_floor(scene: Scene, positions: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Whether one can stand anywhere along each tile, which far from the camera may be metres long."""
    along = positions[:, None] + np.array([-0.4, 0, 0.4])[:, None] * steps[:, None, :, 1]
    return standable(scene, along.reshape(-1, 2)).reshape(-1, 3).sum(axis=1) > 0


def _cylinders(positions: np.ndarray, postures: np.ndarray | int, every: int = 1) -> np.ndarray:
    """(N, 48 / every, 3) points on each capped cylinder, which narrows to the head as a person does."""
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    profile = [(0.6, 0), (0.9, 0.2), (1, 0.4), (1, 0.6), (1, 0.8), (0.35, 1)]
    unit = np.array([(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles])[::every]
    return unit * CYLINDERS[postures][..., None, [0, 0, 1]] + np.pad(positions, ((0, 0), (0, 1)))[:, None]


def _in_view(
    camera: Camera, standing: np.ndarray, sitting: np.ndarray, seats: np.ndarray, smallest: float
) -> Tiles:
    """Those of the tiles that show enough of a large enough person, as yet without their windows."""
    positions = np.concatenate([standing, sitting])
    postures = np.repeat([STANDING, SITTING], [len(standing), len(sitting)])
    cylinders, boxes = _cylinders(positions, postures), cylinder_boxes(camera, positions, postures)
    # From above, a person's box says little of how well they are resolved: a metre's length in pixels does.
    sides = boxes[:, 2:] - boxes[:, :2]
    size = np.maximum(
        sides.max(axis=1) / CYLINDERS[postures, 1], sides.min(axis=1) / 2.5 / CYLINDERS[postures, 0]
    )
    seen = (camera.sees(cylinders).mean(axis=1) >= MIN_SHARE_IN_VIEW) & (
        size * STATURE >= _min_px(camera, smallest)
    )
    seen &= sides.max(axis=1) <= MAX_SIZE * min(camera.size)
    return Tiles(
        positions=positions,
        postures=postures,
        seats=np.concatenate([np.full(len(standing), UNKNOWN), seats]),
        boxes=boxes,
        steps=np.zeros((len(positions), 2, 2)),
        axes=np.zeros((len(positions), 2, 2)),
        families=np.zeros(len(positions), int),
        corners=np.zeros((len(positions), 2), int),
    )[seen]


def _on_band(camera: Camera, band: Band, tiles: Tiles, window: np.ndarray, stride: np.ndarray) -> Tiling:
    """Give each tile the window of the band that is nearest to being centred on a standing person there."""
    offsets = np.column_stack([tiles.positions, np.full(len(tiles), STATURE / 2)]) - camera.centre
    centres = band.locate(offsets)
    cells = np.rint(centres / stride).astype(int)

    def to_frame(pixels: np.ndarray) -> np.ndarray:
        return camera.project(camera.centre + band.directions(pixels))

    axes = np.nan_to_num(
        np.stack([to_frame(centres + unit) - to_frame(centres) for unit in np.eye(2)], axis=-1)
    )
    rounding = np.einsum("tij,tj->ti", axes, cells * stride - centres)
    columns = np.unique(cells[:, :1] + np.arange(window[0] // stride[0]))
    top = cells[:, 1].min()
    tiles = replace(
        tiles,
        steps=band.steps(offsets[:, :2], stride),
        families=band.ring_of(offsets[:, :2]),
        boxes=tiles.boxes + np.tile(rounding, 2),
        axes=axes,
        corners=np.stack([np.searchsorted(columns, cells[:, 0]), cells[:, 1] - top], axis=1) * stride,
    )
    # A seat's places are finer than the cells, and one for each cell is enough.
    keys = np.column_stack([tiles.postures, tiles.seats, tiles.families * (tiles.seats < 0), tiles.corners])
    tiles = tiles[np.sort(np.unique(keys, axis=0, return_index=True)[1])]
    across = (columns[:, None] * stride[0] + np.arange(stride[0])).ravel()
    down = np.arange(top * stride[1], cells[:, 1].max() * stride[1] + window[1])
    return Tiling(
        tiles, to_frame(_window_pixels(across, down) - window / 2), (int(window[0]), int(window[1]))
    )


def _window_pixels(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(across, down), axis=-1) + 0.5


def _joined(scene: Scene, pieces: list[Tiling]) -> Tiling:
    if not pieces:
        raise InputError(
            f"{_name(scene)}: the camera sees no floor on which a person is large enough to detect"
        )
    height = max(len(piece.grid) for piece in pieces)
    grids = [
        np.pad(p.grid, ((0, height - len(p.grid)), (0, 0), (0, 0)), constant_values=np.nan) for p in pieces
    ]
    tiles = Tiles(
        **{f.name: np.concatenate([getattr(p.tiles, f.name) for p in pieces]) for f in fields(Tiles)}
    )
    piece = np.repeat(np.arange(len(pieces)), [len(p.tiles) for p in pieces])
    tiles.corners[:, 0] += np.cumsum([0, *(grid.shape[1] for grid in grids)])[piece]
    rings = np.column_stack([piece, tiles.families, tiles.postures]) * (tiles.seats[:, None] == UNKNOWN)
    families = np.unique(np.column_stack([tiles.seats, rings]), axis=0, return_inverse=True)[1]
    return Tiling(
        replace(tiles, families=families), np.concatenate(grids, axis=1, dtype=np.float32), pieces[0].window
    )


def _check_count(scene: Scene, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(
            f"{_name(scene)}: needs more tiles than the limit of {limit:,}; give it a smaller floor"
        )


def _name(scene: Scene) -> str:
    return str(scene.folder or "the scene")
