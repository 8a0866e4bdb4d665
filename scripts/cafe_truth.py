"""Turn the cafe's people.csv into floor truth for one camera.

python scripts/cafe_truth.py cafe/people.csv cam0 -o cam0.csv
"""

import argparse
import csv
from pathlib import Path

from tiledet.formats.atomic import atomic_path, refuse_overwriting
from tiledet.formats.records import to_cell


def write_floor_truth(people: Path, camera: str, output: Path) -> None:
    """People whose posture is unclear, or whom `camera` does not see, are marked to be ignored."""
    refuse_overwriting(output, people)
    with (
        people.open(encoding="utf-8-sig", newline="") as source,
        atomic_path(output) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as target,
    ):
        table = csv.writer(target)
        table.writerow(["frame", "x", "y", "posture", "seat", "ignore"])
        for row in csv.DictReader(source):
            unclear = row["posture"] == "unclear"
            ignore = unclear or row[f"visible_{camera}"] == "0"
            frame = int(row["frame"]) + 1  # the images are numbered from 0
            posture = "" if unclear else row["posture"]
            table.writerow([frame, row["x"], row["y"], posture, to_cell(row["seat"]), int(ignore)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="Turn the cafe's people.csv into floor truth for one camera."
    )
    parser.add_argument("people", type=Path)
    parser.add_argument("camera", choices=["cam0", "cam1"])
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    write_floor_truth(args.people, args.camera, args.output)
