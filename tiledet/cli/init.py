"""`tiledet init SOURCE -o DIR`"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tiledet.draw.survey import describe, draw_survey
from tiledet.errors import InputError
from tiledet.formats.frames import Source, has_same_aspect, open_source, read_image
from tiledet.scene.calibration import HIGHEST, LOWEST, METRES, has_pose, read_lens
from tiledet.scene.camera import Camera
from tiledet.scene.floor_points import camera_from_points, read_points
from tiledet.scene.room import Room
from tiledet.scene.scene import PERSON_HEIGHT, Scene, sees_floor
from tiledet.survey.background import empty_view
from tiledet.survey.footage import opening, scaled, size_of, spread
from tiledet.survey.scene_folder import check_free, write_draft, write_scene
from tiledet.survey.self_calibration import camera_from_walkers, under_torso
from tiledet.survey.stayers import find_stayers
from tiledet.survey.walkers import find_walkers, gathering

SMALLEST_SIDE = 32  # pixels
WORST_POINT = 0.03  # of the picture's longer side


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video, image, folder of images, stream URL or camera index")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="the new scene's folder")
    add("--background", type=Path, metavar="IMAGE", help="the view without people, if you have it")
    add(
        "--seconds",
        type=_within(1, 1e6),
        metavar="S",
        help="how much to watch (default for a live source: 60)",
    )
    add = parser.add_argument_group("the camera", "What these leave open is fitted to walkers.").add_argument
    add("--calibration", type=Path, metavar="FILE", help="OpenCV, ROS, Tsai, Town Centre or a 3x4 matrix")
    add("--points", type=Path, metavar="CSV", help="4 or more floor points: columns u, v (pixels) and x, y")
    add("--units", choices=METRES, help="of the world in those files (default: m, or mm for Tsai)")
    add("--fov", type=_within(1, 359), metavar="DEG", help="the field of view from side to side")
    add("--fisheye", action="store_true", help="the lens of --fov is an equidistant fisheye")
    add("--camera-height", type=_within(LOWEST, HIGHEST), metavar="M", help="above the floor")
    add("--tilt", type=_within(-30, 90), metavar="DEG", help="down from level; needs the height and the lens")
    add("--roll", type=_within(-180, 180), metavar="DEG", help="clockwise seen from behind; needs --tilt")
    add(
        "--person-height",
        type=_within(0.8, 2.3),
        default=PERSON_HEIGHT,
        metavar="M",
        help="the walkers' mean, in shoes (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    _check_options(args)
    check_free(args.output)
    source = open_source(args.source)
    if args.output.exists() and Path(args.source).is_dir() and args.output.samefile(args.source):
        raise InputError(f"{args.output}: holds the footage, so choose another folder for the scene")
    given = None if args.background is None else read_image(args.background)
    first = next(iter(source)).image
    size = size_of(first)
    if min(size) < SMALLEST_SIDE:
        raise InputError(f"{source.name}: {size[0]}x{size[1]} pixels is too small a picture to show people")
    if given is not None and not has_same_aspect(size_of(given), size_of(first)):
        raise InputError(f"{args.background}: has another aspect than the footage, {size[0]}x{size[1]}")

    lens = read_lens(args.calibration, size, args.units) if args.calibration else None
    lens = Camera.ideal(size, args.fov, args.fisheye) if args.fov else lens
    marks = None
    if args.points:
        pixels, floor = read_points(args.points)
        marks = pixels, floor * METRES[args.units or "m"]
    camera = _measured_camera(args, size, lens, marks)

    # Walkers are told from the footage's own empty view, which has its light.
    if given is None or camera is None:
        view = empty_view(spread(opening(source, "Finding the empty view", args.seconds)))
    background = view.image if given is None else scaled(given, size)
    picture = places = None
    if camera is None:
        try:
            camera, picture, places = _walked_camera(args, source, view.image, lens)
        except InputError as error:
            write_draft(args.output, background, lens if args.calibration else None)
            raise InputError(
                f"{source.name}: {error}; or click floor points in `tiledet edit {args.output}`"
            ) from None

    unsure = find_stayers(view, camera).tolist() if given is None else []
    scene = Scene(camera, background, Room(unsure=unsure))
    preview = write_scene(args.output, scene, draw_survey(scene, picture, places, marks, args.person_height))
    print(f"{describe(camera)}.")
    if unsure:
        print(f"Places where someone may have stayed put, kept out of the negatives: {len(unsure)}.")
    print(f"Wrote {args.output / 'scene.yaml'}. Check that the figures in {preview} are of people's size.")


def _measured_camera(
    args: Namespace, size: tuple[int, int], lens: Camera | None, marks: tuple[np.ndarray, np.ndarray] | None
) -> Camera | None:
    """The camera, if the options settle it."""
    if marks:
        try:
            camera, errors = camera_from_points(*marks, size, lens)
        except InputError as error:
            raise InputError(f"{args.points}: {error}") from None
        for number, ((x, y), miss) in enumerate(zip(marks[1], errors, strict=True), 1):
            print(f"Point {number} at ({x:g}, {y:g}) is off by {miss:.1f} px.")
        if errors.max() > WORST_POINT * max(size):
            raise InputError(
                f"{args.points}: no camera fits these points; check point {errors.argmax() + 1} first, "
                "and give --calibration if the lens bends straight lines"
            )
    elif lens and args.tilt is not None:
        position = (0, 0, args.camera_height)
        camera = lens.placed(position=position, heading_deg=90, tilt_deg=args.tilt, roll_deg=args.roll or 0)
    elif lens and has_pose(lens):
        if args.camera_height:
            raise InputError(f"{args.calibration}: already gives the height, so leave out --camera-height")
        camera = lens
    else:
        return None
    if not sees_floor(camera, Room()):
        raise InputError(
            f"{args.calibration or '--tilt'}: the camera looks above the horizon and sees no floor"
        )
    return camera


def _walked_camera(
    args: Namespace, source: Source, background: np.ndarray, lens: Camera | None
) -> tuple[Camera, np.ndarray, np.ndarray]:
    """The camera, a picture that gathers some of the walkers, and their places on the floor."""
    if not source.is_sequence:
        raise InputError(
            "one image has no walkers to fit a camera to. Give a video, --calibration or --points"
        )
    walkers, cutouts = find_walkers(opening(source, "Watching walkers", args.seconds), background)
    fit = camera_from_walkers(walkers, background, args.person_height, lens, args.camera_height)
    print(
        f"Fitted to {len(set(fit.walkers.tracks))} walks. Distances are good to about {fit.doubt:.0%}, "
        f"if the walkers average {args.person_height:.2f} m."
    )
    picture, feet = gathering(background, cutouts, fit.walkers)
    return fit.camera, picture, under_torso(fit.camera, feet)


def _check_options(args: Namespace) -> None:
    has_lens = args.fov or args.calibration
    mistakes = {
        "--fov and --calibration both give the lens, so leave one out": args.fov and args.calibration,
        "--fisheye needs --fov": args.fisheye and not args.fov,
        "a field of view over 170 degrees needs --fisheye": (args.fov or 0) > 170 and not args.fisheye,
        "--points gives the pose, so leave out --camera-height": args.points and args.camera_height,
        "--tilt needs --camera-height and --fov": args.tilt is not None
        and not (args.camera_height and has_lens),
        "--roll needs --tilt": args.roll is not None and args.tilt is None,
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
