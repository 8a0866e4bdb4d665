"""`tiledet train SCENE -o MODEL [key=value ...]`, and with `-m` a sweep over values and scenes."""

import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from tiledet.cli.settings import Job, load_settings, split_words, sweep
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.scene.scene import load_scene, scene_file


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="+", metavar="SCENE [key=value]", help="a scene.yaml or its folder, then any settings"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="a folder with -m")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep key=a,b,c and several scenes")


def run(args: Namespace) -> None:
    paths, overrides = split_words(args.words)
    if not paths or (len(paths) > 1 and not args.multirun):
        raise InputError(f"train takes one scene, or several with -m, and was given {len(paths)}")
    scenes = [load_scene(path) for path in paths]  # So that a mistake in the last stops the first.
    if args.multirun:
        job = partial(_run_job, [path.absolute() for path in paths], args.output.absolute())
        sweep("train", overrides, len(scenes), job)
        return
    check_model_path(args.output)
    refuse_overwriting(args.output, scene_file(paths[0]))
    settings = load_settings("train", overrides)

    from tiledet.training.tiles import train  # Lightning takes seconds to import, so mistakes come first.

    train(scenes[0], settings, args.output)


def check_model_path(path: Path) -> None:
    """Refuse, before the minutes of training, a place where the model could not or should not go."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and a file name is needed")
    if path.is_file() and path.suffix != ".tiledet":
        with path.open("rb") as file:
            if b'"tiledet"' not in file.read(64):
                raise InputError(f"{path}: exists and is not a model, so choose another output")
    path.parent.mkdir(parents=True, exist_ok=True)


def swept_model_name(job: Job, subject: str) -> str:
    return re.sub(r"[^\w.=-]", "_", "-".join([str(job.number), subject, *job.swept]))[:200] + ".tiledet"


def _run_job(paths: list[Path], folder: Path, job: Job) -> None:
    path = paths[job.input]
    output = folder / swept_model_name(job, scene_file(path).resolve().parent.name)
    if job.is_distributed:
        job.run_as_command("train", path, "-o", output)
        return

    from tiledet.training.tiles import train

    train(load_scene(path), job.settings, output)
