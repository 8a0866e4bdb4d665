"""The scene's furniture as the camera sees it: what hides virtual people, and chairs that can be moved."""

import cv2
import numpy as np
import trimesh

from tiledet.scene.camera import Camera
from tiledet.scene.furniture import chair_mesh, solids
from tiledet.scene.scene import Scene
from tiledet.synth.canvas import Canvas
from tiledet.synth.meshes import Mesh, Part
from tiledet.synth.raster import Layers, render

FAR = 1e4


class Furnishing:
    """The furniture of `scene` in the picture of `camera`, which is the scene's own at any size.

    Unless `hiding`, it is only part of the empty view, and people are drawn over it.
    """

    def __init__(self, scene: Scene, camera: Camera, *, hiding: bool = True) -> None:
        self.background = background = cv2.resize(scene.background, camera.size, interpolation=cv2.INTER_AREA)
        # People are as dim as the room, and glare keeps them from being blacker than anything in it.
        self.black, white = np.percentile(background, (1, 90))
        self.exposure = np.clip(white / 210, 0.5, 1.1)
        self.camera, self.seats = camera, scene.room.all_seats
        self.depth = np.full(background.shape[:2], FAR, np.float32)
        movable = []
        for solid in solids(scene, chairs=False) if hiding else []:
            layers = render_solid(solid.mesh, camera)
            _keep_nearer(self.depth, layers)
            movable += [layers] * (solid.kind == "table")
        self.chairs = {
            index: render_solid(chair_mesh(seat), camera)
            for index, seat in enumerate(self.seats)
            if seat.chair and hiding
        }
        # A real chair is seldom just like its model, so a margin around each is painted out with it.
        self._footprints, self._colours = {}, {}
        holes = np.zeros(self.depth.shape, np.uint8)
        for index, layers in self.chairs.items():
            region = layers.region
            seen = (layers.parts > 0) & (layers.depth < self.depth[region])
            margin = np.ones((max(seen.shape) // 12 + 1,) * 2, np.uint8)
            grown = cv2.dilate(seen.astype(np.uint8), margin) > 0
            self._footprints[index] = seen | (grown & (self.depth[region] == FAR))
            self._colours[index] = background[region][seen]
            holes[region] |= self._footprints[index]
        self.movable = [
            _widened(layers) for layers in [*movable, *self.chairs.values()] if layers.parts.any()
        ]
        self._bare = cv2.inpaint(background, holes, 3, cv2.INPAINT_TELEA)

    def arranged(self, moved: set[int]) -> Canvas:
        """The empty view without the chairs `moved`, and the depth of all that is left in it."""
        canvas = Canvas(self.background, self.depth)
        for index in sorted(moved & self.chairs.keys()):
            region = self.chairs[index].region
            np.copyto(canvas.image[region], self._bare[region], where=self._footprints[index][..., None])
        for index in sorted(self.chairs.keys() - moved):
            layers = self.chairs[index]
            region = layers.region
            np.copyto(canvas.image[region], self.background[region], where=layers.parts[..., None] > 0)
            _keep_nearer(canvas.depth, layers)
        return canvas

    def chair_colour(self, index: int, rng: np.random.Generator) -> np.ndarray | None:
        """An RGB colour that the seat's real chair has, if any of it is in the picture."""
        pixels = self._colours.get(index, ())
        return np.median(pixels[rng.integers(len(pixels), size=5)], axis=0) if len(pixels) else None


def render_solid(solid: trimesh.Trimesh, camera: Camera, *, edge: float = 0.35) -> Layers:
    """With flat faces, cut to edges of `edge` metres so that they follow a wide lens's curves."""
    longest = solid.edges_unique_length.max()
    vertices, faces = trimesh.remesh.subdivide_to_size(
        solid.vertices, solid.faces, max(edge, longest / 64), 20
    )
    corners = vertices[faces].reshape(-1, 3)
    mesh = Mesh(corners, np.arange(len(corners)).reshape(-1, 3), np.full(len(faces), Part.FRAME, np.uint8))
    return render(mesh, camera, two_sided=True)


def _widened(layers: Layers) -> tuple[slice, slice]:
    rows, columns = (
        slice(max(each.start - (margin := (each.stop - each.start) // 3), 0), each.stop + margin)
        for each in layers.region
    )
    return rows, columns


def _keep_nearer(depth: np.ndarray, layers: Layers) -> None:
    region = depth[layers.region]
    np.minimum(region, layers.depth, out=region, where=layers.parts > 0)
