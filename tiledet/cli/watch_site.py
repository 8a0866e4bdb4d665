"""`tiledet watch SITE`: a site's events as JSON lines, and its video."""

from argparse import Namespace
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from tiledet.cli.event_lines import print_events
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.frames import video_writer
from tiledet.formats.video import USUAL_FPS
from tiledet.live.events import Event
from tiledet.service.run import SiteRun
from tiledet.service.site import Site, load_site

CAMERA_OPTIONS = ("scene", "fps", "pixel_aspect", "trust")


def run(args: Namespace) -> None:
    for option in CAMERA_OPTIONS:
        if getattr(args, option) is not None:
            raise InputError(f"--{option.replace('_', '-')}: in a site, give a camera the key {option}")
    if args.summary:
        raise InputError("--summary: is for one camera; `tiledet serve` and `report` keep a site's counts")
    site = load_site(args.model)
    if args.hold is not None:
        floors = {name: floor.model_copy(update={"hold": args.hold}) for name, floor in site.floors.items()}
        site = site.model_copy(update={"floors": floors})
    if args.video:
        _check_video(args.video, site)
    running = SiteRun(site)
    with closing(_filmed(running, args.video) if args.video else running.events()) as events:
        print_events(events, site.path)


def _check_video(path: Path, site: Site) -> None:
    if path.suffix.lower() != ".mp4":
        raise InputError(f"{path}: a video's name must end in .mp4")
    sources = (camera.source.get_secret_value() for camera in site.cameras)
    refuse_overwriting(path, *(source for source in sources if Path(source).is_absolute()))


def _filmed(running: SiteRun, path: Path) -> Generator[Event, None, None]:
    """The run's events. A live run ends only by a signal, and that keeps the video."""
    from tiledet.service.film import SiteFilm  # Drawing furniture takes libraries that watching does not.

    film, start, shown, ending = SiteFilm(running), None, -1.0, None
    with video_writer(path, USUAL_FPS) as write, closing(running.events()) as events:
        try:
            for event in events:
                yield event
                if event["event"] == "people":
                    start = event["time"] if start is None else start
                    if (time := event["time"] - start) >= shown + 0.5 / USUAL_FPS:
                        write(film(), shown := time)
        except (KeyboardInterrupt, SystemExit, GeneratorExit) as signal:
            ending = signal
    if ending:
        raise ending
