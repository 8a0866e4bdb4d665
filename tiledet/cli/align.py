"""`tiledet align SITE`: one floor's coordinates and clock for its cameras, from the people they share."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tiledet.errors import InputError
from tiledet.service.aligning import align, watch_walks
from tiledet.service.site import load_site, save_alignment
from tiledet.tracking.registration import Registration

LONGEST = 3600.0  # s, of either option

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("site", metavar="SITE", type=Path, help="the site file, which gets the result")
    parser.add_argument("--floor", metavar="NAME", help="only this floor")
    parser.add_argument(
        "--seconds",
        metavar="S",
        type=float,
        default=180,
        help="of each source to watch (default: %(default)s)",
    )
    parser.add_argument(
        "--max-offset",
        metavar="S",
        type=float,
        default=30,
        help="by which a camera's time_offset may be wrong (default: %(default)s)",
    )
    parser.add_argument("--dry-run", action="store_true", help="report, and leave the file as it is")


def run(args: Namespace) -> None:
    if not (0 < args.seconds <= LONGEST and 0 <= args.max_offset <= LONGEST):
        raise InputError(f"--seconds and --max-offset must be between 0 and {LONGEST:g}")
    site = load_site(args.site)
    floors = [name for name in site.floors if len(site.cameras_on(name)) > 1 and args.floor in (None, name)]
    if not floors:
        raise InputError(
            f"{site.path}: no two cameras name the {f'floor {args.floor}' if args.floor else 'same floor'}"
        )
    failures = []
    for cameras in map(site.cameras_on, floors):
        logger.info("Watching %s for up to %g s.", ", ".join(camera.id for camera in cameras), args.seconds)
        for camera, found in align(cameras, watch_walks(cameras, args.seconds), args.max_offset):
            if isinstance(found, InputError):
                failures.append(f"camera {camera.id} is not aligned: {found}")
                continue
            print(f"{camera.id}: {_in_words(found)}", flush=True)
            if not args.dry_run:
                save_alignment(site.path, camera.id, found.alignment, found.time_offset)
    if failures:
        advice = "Let someone walk about where the views overlap, or click shared points in `tiledet edit`."
        raise InputError(f"{site.path}: {'; '.join(failures)}. {advice}")


def _in_words(found: Registration) -> str:
    alignment, (x, y) = found.alignment, found.alignment.shift
    time = "unknown, as nobody walked" if found.time_offset is None else f"{found.time_offset:.2f} s"
    return (
        f"error {found.error:.2f} m over {found.matches} shared sightings; time offset {time}; "
        f"turn {alignment.turn_deg:.1f} degrees, shift {x:.2f} {y:.2f} m, scale {alignment.scale:.3f}"
    )
