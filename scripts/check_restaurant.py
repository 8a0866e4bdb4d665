"""Seats, furniture and steep cameras: the synthetic restaurant, and the cafe made harder.

python scripts/check_restaurant.py DATA WORK
python scripts/check_restaurant.py DATA WORK --only restaurant --set recipe=paper
"""

from collections.abc import Sequence

import footage
import numpy as np

import tiledet
from tiledet.cli.settings import load_settings
from tiledet.detections import SITTING, STANDING
from tiledet.evaluation.metrics import score_boxes, score_floor
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.synth.composer import Composer
from tiledet.synth.conditions import relit, shifted
from tiledet.synth.crowd import Person
from tiledet.synth.film import SENSOR, stills
from tiledet.synth.restaurant import write_restaurant
from tiledet.synth.shot import Shot, shoot

FISHEYE = "camera: { position: [5, 4.5, 3.6], tilt_deg: 90, fov_deg: 170, fisheye: true }"


def composer_of(scene: Scene) -> Composer:
    recipe = load_settings("train")["recipe"]
    return Composer(scene, tile_floor(scene, **recipe["tiling"]).tiles, **recipe["people"], full_size=True)


def kinds(shot: Shot) -> dict[str, np.ndarray]:
    """Who counts under each heading. As in Caltech's "reasonable" set, a third of a person has to show."""
    postures, asked = np.array([person.posture for person in shot.people]), shot.visible >= 0.35
    return {
        "all": asked,
        "standing": asked & (postures == STANDING),
        "sitting": asked & (postures == SITTING),
        "truncated": asked & (shot.in_view < 0.9),
        "occluded": asked & (shot.unhidden < 0.75),
    }


def people(title: str, detector, frames: int) -> None:
    """Every false alarm counts against every heading, however few people that heading has."""
    composer = composer_of(detector.scene)
    shots = list(stills(composer, frames, np.random.default_rng(0)))
    found = [detector(shot.image) for shot in shots]
    for kind in kinds(shots[0]):
        curve = score_boxes(
            found, [shot.truth(kinds(shot)[kind]) for shot in shots], composer.camera.size
        ).curve
        if curve.people:
            print(f"{title}, {kind}: AP {curve.ap:.3f} on {curve.people} people", flush=True)


def empty_chairs(detector, frames: int = 20) -> None:
    composer, rng = composer_of(detector.scene), np.random.default_rng(0)
    for title, pulled, laden in (("moved 0.4 m", 0.4, False), ("with coats and bags", 0, True)):
        taken = tried = 0
        for _ in range(frames):
            cast, chairs = composer.cast(rng, unseen=True), []
            seats = {
                seat
                for seat in set(detector.module.seats.tolist()) & set(composer.furnishing.chairs)
                if rng.random() < 0.5
            }
            for index in seats:
                seat = composer.furnishing.seats[index]
                facing = np.radians(seat.facing_deg)
                position = seat.position - pulled * np.array([np.cos(facing), np.sin(facing)])
                chairs += cast.chair(
                    Person(position=position, heading=facing + rng.normal(0, 0.3), seat=index), laden=laden
                )
            found = detector(SENSOR.record(shoot(composer.furnishing.arranged(seats), chairs, []).image, rng))
            taken, tried = (
                taken + len(seats & set(found.seats[found.scores >= 0.5].tolist())),
                tried + len(seats),
            )
        print(f"empty chairs {title}: {taken} of {tried} reported taken", flush=True)


def noisy(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (image + 3 * rng.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)


def cafe(bench: footage.Bench, overrides: Sequence[str], compiled: bool) -> None:
    rng = np.random.default_rng(0)
    for name in ("cam0", "cam1"):
        detector = tiledet.load(bench.model(name, overrides), compiled=compiled)
        rooms = (shifted(relit(detector.scene.background, 1, rng), rng.choice([-2, 2], 2)) for _ in range(30))
        print(
            f"{name}, empty, relit and shifted: "
            f"{sum(len(detector(noisy(room, rng))) for room in rooms)} detections in 30 frames"
        )
        frame, truth = list(bench.frames(name))[18], bench.truth(name)[18]
        copies, stream = [noisy(frame, rng) for _ in range(7)], detector.stream()
        found = [stream(copies[index % 7], 2.0 * index) for index in range(1800)]
        counts = score_floor(found, [truth] * len(found)).curve.at()
        print(
            f"{name}, one frame for an hour: "
            f"{counts.misses} misses and {counts.false_alarms} false of {counts.people}",
            flush=True,
        )


def main() -> None:
    parts = ["restaurant", "fisheye", "cafe"]
    parser = footage.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--set", nargs="+", default=[], metavar="key=value", help="train with these settings")
    parser.add_argument("--frames", type=int, default=400)
    parser.add_argument("--eager", action="store_true")
    args = parser.parse_args()
    bench = footage.Bench(args.data, args.work)
    for name, view in {"restaurant": (), "fisheye": (FISHEYE, (800, 800))}.items():
        if name in args.only:
            write_restaurant(args.work / name, *view)
            model = bench.trained(name, args.work / name, args.set)
            detector = tiledet.load(model, min_score=0.02, compiled=False)
            people(name, detector, args.frames)
            empty_chairs(detector)
    if "cafe" in args.only:
        cafe(bench, args.set, not args.eager)


if __name__ == "__main__":
    main()
