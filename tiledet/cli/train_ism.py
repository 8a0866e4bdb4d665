"""`tiledet train-ism [IMAGES MASKS | VIDEO] -o MODEL [key=value ...]`, and with `-m` a sweep over values."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import numpy as np

from tiledet.cli.settings import Job, Settings, load_settings, split_words, sweep
from tiledet.cli.train import check_model_path, swept_model_name
from tiledet.errors import InputError
from tiledet.formats.atomic import refuse_overwriting
from tiledet.formats.frames import open_source
from tiledet.ism.patches import DESCRIPTORS
from tiledet.training.ism_examples import MIN_HEIGHT, Example, distinct, from_masks, from_motion, sample

MIN_PEOPLE = 2  # one to learn from, and one to set the threshold
WALKERS_PER_EXAMPLE = 3  # how many of a video's walkers there are to choose from
_SHARES = {"whitening", "merge_above", "min_correlation", "error_cost", "leniency", "alpha"}
_MAY_BE_ZERO = {"seed", "workers", "min_contrast", "edge_power", *_SHARES}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="[IMAGES MASKS | VIDEO] [key=value]",
        help="two folders, or a fixed camera's video, or nothing for virtual humans; then any settings",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="a folder with -m")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep key=a,b,c")


def run(args: Namespace) -> None:
    paths, overrides = split_words(args.words)
    if len(paths) > 2:
        raise InputError(
            f"train-ism takes IMAGES MASKS, a VIDEO or nothing, and was given {len(paths)} paths"
        )
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if args.multirun:
        job = partial(_run_job, [path.absolute() for path in paths], args.output.absolute())
        sweep("ism", overrides, 1, job)
        return
    refuse_overwriting(args.output, *paths)
    check_model_path(args.output)
    _train(paths, load_settings("ism", overrides), args.output)


def _train(paths: list[Path], settings: Settings, output: Path) -> None:
    _check_ranges(settings)
    if (descriptor := settings["detector"]["descriptor"]) not in list(DESCRIPTORS):
        raise InputError(f"detector.descriptor: must be {' or '.join(DESCRIPTORS)}, and is {descriptor}")
    rng = np.random.default_rng(settings["seed"])
    examples = _examples(paths, settings["people"], rng)
    if len(examples) < MIN_PEOPLE:
        raise InputError(
            f"{paths[-1] if paths else 'people'}: gives {len(examples)} separate, upright people of at least "
            f"{MIN_HEIGHT} pixels, and {MIN_PEOPLE} are needed"
        )

    from tiledet.training.ism import train_ism  # Lightning takes seconds to import, so mistakes come first.

    train_ism(examples, settings, output)


def _examples(paths: list[Path], count: int, rng: np.random.Generator) -> list[Example]:
    if len(paths) == 2:
        return sample(from_masks(*paths), count, rng)
    if paths:
        walkers = sample(from_motion(open_source(paths[0].absolute())), WALKERS_PER_EXAMPLE * count, rng)
        return distinct(walkers, count, rng)
    from tiledet.training.ism_virtual import virtual_examples  # Only this needs the renderer.

    return sample(virtual_examples(count, rng), count, rng)


def _run_job(paths: list[Path], folder: Path, job: Job) -> None:
    output = folder / swept_model_name(job, "ism")
    if job.is_distributed:
        job.run_as_command("train-ism", *paths, "-o", output)
    else:
        _train(paths, job.settings, output)


def _check_ranges(settings: Settings, prefix: str = "") -> None:
    for key, value in settings.items():
        if isinstance(value, dict) and key != "trainer":
            _check_ranges(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            if not (0 < value < np.inf or (value == 0 and key in _MAY_BE_ZERO)):
                bound = "at least 0" if key in _MAY_BE_ZERO else "above 0"
                raise InputError(f"{prefix}{key}: must be {bound}, and is {value}")
            if value > 1 and key in _SHARES:
                raise InputError(f"{prefix}{key}: must be at most 1, and is {value}")
