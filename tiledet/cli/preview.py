"""`tiledet preview SCENE -o DIR [key=value ...]`"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tiledet.cli.settings import load_settings
from tiledet.scene.scene import load_scene
from tiledet.training.preview import write_preview

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scene", type=Path, metavar="SCENE", help="a scene.yaml or its folder")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings, as for `train`")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")


def run(args: Namespace) -> None:
    write_preview(load_scene(args.scene), load_settings("train", args.overrides), args.output)
    log.info("%s: the tiles, the strip, four virtual frames, and positive and negative windows", args.output)
