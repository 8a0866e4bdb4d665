"""`tiledet setup SOURCE -o DIR [key=value ...]`: init, train and check in one."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from tiledet.cli import init
from tiledet.cli.settings import load_settings
from tiledet.cli.source_options import source_from
from tiledet.errors import InputError
from tiledet.formats.frames import Source
from tiledet.live.shift import ShiftWatch
from tiledet.scene.scene import load_scene
from tiledet.survey.observation import observe
from tiledet.survey.scene_folder import holds_scene
from tiledet.survey.surveyor import Given, Survey, survey

MODEL, REPORT = "model.tiledet", "report.html"
SCENE_OPTIONS = ("background", "calibration", "points", "fov", "camera_height", "tilt", "roll")


def add_arguments(parser: ArgumentParser) -> None:
    init.add_arguments(parser)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings, as for `train`")


def run(args: Namespace) -> None:
    folder = args.output
    settings = load_settings("train", args.overrides)
    source = source_from(args)
    if holds_scene(folder):
        found = _survey_again(args, source)
    else:
        for path in (folder / MODEL, folder / REPORT):
            if path.exists():
                raise InputError(
                    f"{path}: already exists; choose another folder, or delete it to start again"
                )
        found, _ = init.make_scene(args, source)

    # Lightning takes seconds to import, so mistakes come first.
    from tiledet.survey.report import write_report
    from tiledet.training.tiles import train

    scene = load_scene(folder)
    train(scene, settings, folder / MODEL)
    verdict = write_report(folder / REPORT, folder / MODEL, source, replace(found, scene=scene))
    print(f"{verdict.headline} {verdict.next_step}")
    print(f"Wrote {folder / MODEL}. Open {folder / REPORT} to see it at work; it holds pictures of people.")


def _survey_again(args: Namespace, source: Source) -> Survey:
    """The folder's scene may have been edited, so it stays as it is, and the footage only checks it."""
    file = args.output / "scene.yaml"
    for name in SCENE_OPTIONS:
        if getattr(args, name) is not None:
            option = f"--{name.replace('_', '-')}"
            raise InputError(f"{file}: already exists, so leave out {option} or choose another folder")
    scene = load_scene(file)
    seen = observe(source, args.seconds)
    if (
        seen.view.image.shape != scene.background.shape
        or ShiftWatch(scene.background)(seen.view.image).problem
    ):
        raise InputError(f"{file}: already exists, and is not of {source.name}'s view; choose another folder")
    print(f"Keeping {file}, and training on it again.")
    return survey(seen, Given(camera=scene.camera, person_height=args.person_height))
