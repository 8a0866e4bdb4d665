"""`tiledet init SOURCE -o DIR`"""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tiledet.cli.source_options import add_source_arguments, source_from
from tiledet.draw.survey import describe, draw_survey
from tiledet.errors import InputError
from tiledet.formats.frames import Source, has_same_aspect, open_source
from tiledet.scene.calibration import HIGHEST, LOWEST, METRES, has_pose, read_lens
from tiledet.scene.camera import Camera
from tiledet.scene.floor_points import camera_from_points, read_points
from tiledet.scene.room import Room
from tiledet.scene.scene import PERSON_HEIGHT, sees_floor
from tiledet.survey.footage import scaled
from tiledet.survey.observation import observe
from tiledet.survey.scene_folder import check_free, write_draft, write_frames, write_scene
from tiledet.survey.surveyor import Given, NobodyThere, Survey, survey

SMALLEST_SIDE = 32  # pixels

Marks = tuple[np.ndarray, np.ndarray]

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the new scene's folder")
    add("--background", type=Path, metavar="IMAGE", help="the view without people, if you have it")
    add(
        "--seconds",
        type=_within(1, 1e6),
        metavar="S",
        help="how much to watch (default for a live source: 60)",
    )
    add = parser.add_argument_group("the camera", "What these leave open is fitted to people.").add_argument
    add("--calibration", type=Path, metavar="FILE", help="OpenCV, ROS, Tsai, Town Centre or a 3x4 matrix")
    add("--points", type=Path, metavar="CSV", help="4 or more floor points: columns u, v (pixels) and x, y")
    add("--units", choices=METRES, help="of the world in those files (default: m, or mm for Tsai)")
    add("--fov", type=_within(1, 359), metavar="DEG", help="the field of view from side to side")
    add("--fisheye", action="store_true", help="the lens of --fov is an equidistant fisheye")
    add("--camera-height", type=_within(LOWEST, HIGHEST), metavar="M", help="above the floor")
    add("--tilt", type=_within(-30, 90), metavar="DEG", help="down from level")
    add(
        "--roll",
        type=_within(-180, 180),
        metavar="DEG",
        help="clockwise seen from behind; needs all of the mounting",
    )
    add(
        "--person-height",
        type=_within(0.8, 2.3),
        default=PERSON_HEIGHT,
        metavar="M",
        help="people's mean, in shoes (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    _, preview = make_scene(args, source_from(args))
    print(f"Wrote {args.output / 'scene.yaml'}. Check that the figures in {preview} are of people's size.")


def make_scene(args: Namespace, source: Source) -> tuple[Survey, Path]:
    """Survey the footage, write the scene's folder, and say what was found. The path is the preview's."""
    _check_options(args)
    check_free(args.output)
    if args.output.exists() and Path(args.source).is_dir() and args.output.samefile(args.source):
        raise InputError(f"{args.output}: holds the footage, so choose another folder for the scene")
    given, marks = _given(args, source)
    seen = observe(source, args.seconds)
    try:
        found = survey(seen, given)
    except NobodyThere as error:
        background = seen.view.image if given.background is None else given.background
        write_draft(args.output, background, given.lens if args.calibration else None)
        write_frames(args.output, seen.album(seen.people))
        raise InputError(
            f"{source.name}: {error}. Give footage with people, or --calibration, --points or the mounting "
            f"(--camera-height, --tilt and --fov); or mark the camera in `tiledet edit {args.output}`"
        ) from None
    write_frames(args.output, seen.album(found.people))
    picture, places = found.showcase()
    preview = write_scene(
        args.output, found.scene, draw_survey(found.scene, picture, places, marks, args.person_height)
    )
    _tell(found)
    return found, preview


def _tell(found: Survey) -> None:
    room = found.scene.room
    print(f"{describe(found.scene.camera)}.")
    if room.distance_error is not None:
        print(
            f"Fitted to {len(found.people)} sightings. Distances are good to {room.distance_error:.0%}, "
            f"if people average {found.person_height:.2f} m."
        )
    for sentence in found.disagreements:
        logger.warning(sentence)
    counts = {
        "Places where people sat, proposed as seats": len(room.proposed_seats),
        "Things that hid people, added as obstacles": len(room.obstacles),
        "Places where someone may have stayed put, kept out of the negatives": len(room.unsure),
    }
    for what, count in counts.items():
        if count:
            print(f"{what}: {count}.")


def _given(args: Namespace, source: Source) -> tuple[Given, Marks | None]:
    """What the options say, and any floor points. Mistakes in them show before the footage is watched."""
    size = next(iter(source)).size
    if min(size) < SMALLEST_SIDE:
        raise InputError(f"{source.name}: {size[0]}x{size[1]} pixels is too small a picture to show people")
    background = None
    if args.background:
        picture = next(iter(open_source(args.background, pixel_aspect=args.pixel_aspect)))
        if not has_same_aspect(picture.size, size):
            raise InputError(
                f"{args.background}: has another aspect than the footage, {size[0]}x{size[1]}; "
                "--pixel-aspect 1 takes both as they are stored"
            )
        background = scaled(picture.image, size)
    lens = read_lens(args.calibration, size, args.units) if args.calibration else None
    lens = Camera.ideal(size, args.fov, args.fisheye) if args.fov else lens
    marks = None
    if args.points:
        pixels, floor = read_points(args.points)
        marks = pixels, floor * METRES[args.units or "m"]
    given = Given(
        camera=_measured_camera(args, size, lens, marks),
        lens=lens,
        height=args.camera_height,
        tilt_deg=args.tilt,
        background=background,
        person_height=args.person_height,
    )
    return given, marks


def _measured_camera(
    args: Namespace, size: tuple[int, int], lens: Camera | None, marks: Marks | None
) -> Camera | None:
    """The camera, if the options settle it."""
    if marks:
        try:
            camera, errors = camera_from_points(*marks, size, lens)
        except InputError as error:
            raise InputError(f"{args.points}: {error}") from None
        for number, ((x, y), miss) in enumerate(zip(marks[1], errors, strict=True), 1):
            print(f"Point {number} at ({x:g}, {y:g}) is off by {miss:.1f} px.")
    elif lens and args.camera_height and args.tilt is not None:
        position = (0, 0, args.camera_height)
        camera = lens.placed(position=position, heading_deg=90, tilt_deg=args.tilt, roll_deg=args.roll or 0)
    elif lens and has_pose(lens):
        if args.camera_height or args.tilt is not None:
            raise InputError(
                f"{args.calibration}: already gives the pose, so leave out --camera-height and --tilt"
            )
        camera = lens
    else:
        return None
    if not sees_floor(camera, Room()):
        raise InputError(
            f"{args.calibration or '--tilt'}: the camera looks above the horizon and sees no floor"
        )
    return camera


def _check_options(args: Namespace) -> None:
    has_lens = args.fov or args.calibration
    mistakes = {
        "--fov and --calibration both give the lens, so leave one out": args.fov and args.calibration,
        "--fisheye needs --fov": args.fisheye and not args.fov,
        "a field of view over 170 degrees needs --fisheye": (args.fov or 0) > 170 and not args.fisheye,
        "--points gives the pose, so leave out --camera-height and --tilt": args.points
        and (args.camera_height or args.tilt is not None),
        "--roll needs --tilt, --camera-height and --fov": args.roll is not None
        and not (args.tilt is not None and args.camera_height and has_lens),
        "--units is for --calibration or --points": args.units and not (args.calibration or args.points),
    }
    for message, is_made in mistakes.items():
        if is_made:
            raise InputError(message)


def _within(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:
            raise ArgumentTypeError(f"must be from {low:g} to {high:g}")
        return float(text)

    return number
