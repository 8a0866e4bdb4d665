"""Make the weights that ship with tiledet, from virtual people and made-up views alone.

python scripts/pretrain.py -o tiledet/tiles/pretrained.safetensors [key=value ...]
"""

import argparse
from pathlib import Path

from tiledet.cli.settings import load_settings
from tiledet.training.pretraining import pretrain

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="see conf/pretrain.yaml")
    args = parser.parse_args()
    pretrain(load_settings("pretrain", args.overrides), args.output)
