"""Test footage, whose people are rendered one by one through the real camera and are new to training."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from tiledet.detections import SITTING
from tiledet.scene.furniture import standable
from tiledet.scene.scene import Scene
from tiledet.synth import figures
from tiledet.synth.canvas import MIN_BOX_WIDTH, Patch
from tiledet.synth.cast import Cast
from tiledet.synth.composer import Composer
from tiledet.synth.conditions import Sensor, relit
from tiledet.synth.crowd import PERSONAL_SPACE, Person
from tiledet.synth.meshes import Mesh, Part
from tiledet.synth.raster import render
from tiledet.synth.shading import outfit, shade
from tiledet.synth.shot import Placed, Shot, cast_shadows, shoot
from tiledet.synth.sprites import AIM

PACE = 1.0  # metres a second
STRIDE = 1.3  # metres that two steps cover
SENSOR = Sensor(sharpness=-0.3, noise=2, grey=False)


def stills(
    composer: Composer, count: int, rng: np.random.Generator, *, density: float = 0.7
) -> Iterator[Shot]:
    """Unrelated frames."""
    for _ in range(count):
        cast, people = composer.cast(rng, unseen=True), composer.crowds.draw(rng, density)
        chairs = [patch for person in people for patch in cast.chair(person)]
        placed = [(person, actor(cast, person, int(rng.integers(2**32)))) for person in people]
        shot = staged(cast, chairs, placed)
        yield replace(shot, image=relit(shot.image, 0.15, rng))


def clip(
    scene: Scene, composer: Composer, count: int, fps: float, rng: np.random.Generator
) -> Iterator[Shot]:
    """Diners who sit, and a few people who walk between the tables."""
    cast = composer.cast(rng, unseen=True)
    cast = replace(cast, light=replace(cast.light, direct=0.2, tint=np.ones(3)))
    seats = rng.permutation(len(cast.furnishing.seats))[: len(cast.furnishing.seats) // 4]
    sitters = [composer.crowds.seated(seat, rng) for seat in seats]
    chairs = [patch for person in sitters for patch in cast.chair(person)]
    seated = [(person, actor(cast, person, int(rng.integers(2**32)))) for person in sitters]
    walkers = [Person(position=place, heading=rng.uniform(0, 7)) for place in composer.crowds.places(4, rng)]
    seeds = rng.integers(2**32, size=len(walkers))
    for index in range(count):
        for turn, walker in enumerate(walkers):
            walkers[turn] = _step(
                scene, walker, [*sitters, *walkers[:turn], *walkers[turn + 1 :]], PACE / fps
            )
        gait = 2 * np.pi * index * PACE / fps / STRIDE
        walking = [(each, actor(cast, each, seed, gait)) for each, seed in zip(walkers, seeds, strict=True)]
        yield staged(cast, chairs, seated + walking)


def direct_patch(
    cast: Cast, mesh: Mesh, place: np.ndarray, palette: np.ndarray, rng: np.random.Generator
) -> Patch | None:
    """What `Projector.patch` stands in for: `mesh`, moved to `place` (3,), through the camera itself."""
    camera, mesh = cast.projector.camera, mesh.placed(place)
    layers = render(mesh, camera)
    if not layers.parts.any():
        return None
    sight = place + AIM - camera.centre
    across = np.array([sight[1], -sight[0], 0]) / np.hypot(*sight[:2]) * MIN_BOX_WIDTH / 2
    body = mesh.vertices[mesh.faces[mesh.parts != Part.BAG].ravel()]
    pixels = camera.project(np.vstack([body, place + AIM + across, place + AIM - across])) + 0.5
    return Patch(
        region=layers.region,
        colours=cv2.GaussianBlur(shade(layers, palette, cast.light, rng), (3, 3), 0.6),
        depth=np.where(layers.parts > 0, layers.depth, cv2.dilate(layers.depth, np.ones((3, 3)))),
        box=np.concatenate([np.fmin.reduce(pixels), np.fmax.reduce(pixels)]),
        distance=float(np.linalg.norm(sight)),
    )


def actor(cast: Cast, person: Person, seed: int, gait: float | None = None) -> Patch | None:
    """The same seed gives the same body and clothes."""
    rng, sitting = np.random.default_rng(seed), person.posture == SITTING
    mesh = figures.person(rng, person.stance, gait).placed(heading=person.heading)
    place = np.append(person.position, cast.seat_lift(person) if sitting else 0)
    return direct_patch(cast, mesh, place, outfit(rng), rng)


def staged(cast: Cast, chairs: list[Patch], placed: Placed) -> Shot:
    people = [person for person, _ in placed]
    canvas = cast.furnishing.arranged({person.seat for person in people})
    cast_shadows(canvas, cast.projector.camera, people, cast.light, np.random.default_rng(0))
    shot = shoot(canvas, chairs, placed)
    return replace(shot, image=SENSOR.record(shot.image, cast.rng))


def _step(scene: Scene, walker: Person, others: list[Person], length: float) -> Person:
    """Onward, turning as little as it takes to keep a metre ahead free."""
    headings = walker.heading + np.array(sorted(np.linspace(-np.pi, np.pi, 25), key=abs))
    directions = np.stack([np.cos(headings), np.sin(headings)], axis=1)
    paths = walker.position + directions[:, None] * np.array([length, 0.4, 0.7, 1])[:, None]
    free = standable(scene, paths.reshape(-1, 2)).reshape(paths.shape[:2])
    for other in others:
        free &= np.linalg.norm(paths - other.position, axis=2) > PERSONAL_SPACE
    best = free.cumprod(axis=1).sum(axis=1).argmax()
    return Person(position=paths[best, 0] if free[best, 0] else walker.position, heading=headings[best])
