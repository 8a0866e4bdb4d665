"""A finished virtual frame with its truth, and the last steps that make one."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.formats.truth import Truth
from tiledet.scene.camera import Camera
from tiledet.synth.canvas import Canvas, Patch
from tiledet.synth.crowd import Person
from tiledet.synth.shading import Light

MIN_VISIBLE = 0.12  # about a head and a shoulder

Placed = list[tuple[Person, Patch | None]]

# A person's outline on the floor: along the light as a share of the shadow's length, and across in metres.
_HALF_SHADOW = np.array([(-0.05, 0.1), (0.45, 0.17), (0.8, 0.22), (0.85, 0.08), (1, 0.07)])
SHADOW = np.concatenate([_HALF_SHADOW, _HALF_SHADOW[::-1] * (1, -1)])


@dataclass(frozen=True, kw_only=True)
class Shot:
    """A frame and its N people.

    Attributes:
        image: RGB uint8.
        boxes: (N, 4) xyxy in the image's pixels, not clipped.
        in_view: (N,) the share of each box that is inside the image.
        unhidden: (N,) the share of the body inside the image that nothing hides.
    """

    image: np.ndarray
    people: list[Person]
    boxes: np.ndarray
    in_view: np.ndarray
    unhidden: np.ndarray

    @property
    def visible(self) -> np.ndarray:
        return self.in_view * self.unhidden

    def truth(self, among: np.ndarray | bool = True) -> Truth:
        """For scoring. Those not `among` the people asked for, or hardly visible, are ignored."""
        return Truth.of(
            self.boxes,
            positions=[person.position for person in self.people],
            postures=[person.posture for person in self.people],
            ignore=~((self.visible >= MIN_VISIBLE) & among),
        )


def shoot(canvas: Canvas, things: list[Patch], placed: Placed) -> Shot:
    """Paste everything into `canvas`, far to near. People outside the picture are left out."""
    shown = [(person, patch) for person, patch in placed if patch]
    numbered = list(enumerate((patch for _, patch in shown), 1))
    for owner, patch in sorted(
        [*((0, thing) for thing in things), *numbered], key=lambda each: -each[1].distance
    ):
        canvas.paste(patch, owner)
    boxes = np.array([patch.box for _, patch in shown]).reshape(-1, 4)
    clipped = boxes.clip(0, np.tile(canvas.depth.shape[::-1], 2))
    return Shot(
        image=canvas.image,
        people=[person for person, _ in shown],
        boxes=boxes,
        in_view=((clipped[:, 2:] - clipped[:, :2]) / (boxes[:, 2:] - boxes[:, :2]).clip(1e-6)).prod(axis=1),
        unhidden=np.array([canvas.visible_share(patch, owner) for owner, patch in numbered]),
    )


def cast_shadows(
    canvas: Canvas, camera: Camera, people: list[Person], light: Light, rng: np.random.Generator
) -> None:
    """Long and sharp under a strong light; otherwise a soft patch around the feet."""
    level = np.hypot(*light.direction[:2])
    away, sunny = -light.direction[:2] / level, light.direct > 0.35
    outline = (
        SHADOW * (min(1.7 * level / light.direction[2], 4), 1) if sunny else SHADOW * (0.7, 1.6) - (0.3, 0)
    )
    floor = np.reshape([each.position for each in people], (-1, 1, 2)) + outline @ [
        away,
        away[::-1] * (-1, 1),
    ]
    polygons = camera.project(np.pad(floor, ((0, 0), (0, 0), (0, 1))))
    lightness = np.full(canvas.depth.shape, 255, np.uint8)
    shade = 255 * (rng.uniform(0.45, 0.8) if sunny else rng.uniform(0.65, 1))
    for polygon in polygons[(np.abs(polygons) < 1e4).all(axis=(1, 2))]:
        cv2.fillPoly(lightness, [polygon.astype(np.int32)], shade)
    soft = cv2.blur(lightness, (3, 3) if sunny else (9, 7))
    canvas.image = cv2.multiply(canvas.image, cv2.merge([soft] * 3), scale=1 / 255)
