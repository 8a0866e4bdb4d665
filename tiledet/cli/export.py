"""`tiledet export MODEL -o OUT`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tiledet.deploy.export import export
from tiledet.deploy.model_file import read_model
from tiledet.formats.atomic import refuse_overwriting


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=".pt or .onnx")


def run(args: Namespace) -> None:
    refuse_overwriting(args.output, args.model)
    export(*read_model(args.model), args.output)
