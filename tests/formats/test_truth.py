import json
import os
import random

import numpy as np
import pytest

from scripts.cafe_truth import write_floor_truth
from tiledet.errors import InputError
from tiledet.formats.results import read_results
from tiledet.formats.truth import read_truth

MOT = "1,9,499,158,31.5,75,1,-4.25,7.5,0\n3,2,10,20,5,6,0,-1,-1,-1\n"
FLOOR = "frame,x,y,posture,seat,ignore\n1,1.75,-3.5,sitting,T5b,0\n3,2,4,,,1\n"
PETS = """<dataset><frame number="0"><objectlist>
<object id="4"><box h="60" w="20" xc="30" yc="100"/></object></objectlist></frame></dataset>"""
COCO = json.dumps(
    {
        "images": [{"id": 3, "file_name": "f10.jpg"}, {"id": 70, "file_name": "f2.jpg"}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 5, "name": "Person"}],
        "annotations": [
            {"image_id": 70, "category_id": 5, "bbox": [1, 2, 3, 4]},
            {"image_id": 70, "category_id": 1, "bbox": [5, 5, 5, 5]},
            {"image_id": 3, "category_id": 5, "bbox": [0, 0, 9, 9], "iscrowd": 1},
        ],
    }
)
AS_SAVED = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "title and empty rows": lambda text: "Labels, camera 2\n\n" + text.replace("\n", "\n,,,\n"),
    "empty last column": lambda text: text.replace("\n", ",\n"),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "capitals": lambda text: text.upper().replace("T5B", "T5b"),
    "flags with decimals": lambda text: text.replace(",0\n", ",0.0\n").replace(",1\n", ",1.0\n"),
    "typographic minus": lambda text: text.replace("-", "\N{MINUS SIGN}"),
}


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_truth(tmp_path / name)

    return read


@pytest.mark.parametrize("form", AS_SAVED)
def test_mot(read, form):
    truth = read("gt.txt", AS_SAVED[form](MOT))
    assert list(truth) == [1, 3]
    assert truth[1].boxes.tolist() == [[499, 158, 530.5, 233]]
    assert truth[1].positions.tolist() == [[-4.25, 7.5]]
    assert (truth[1].tracks[0], truth[1].ignore[0], truth[3].ignore[0]) == (9, False, True)
    assert np.isnan(truth[3].positions).all()


def test_class_and_visibility_are_no_floor_position(read):
    assert np.isnan(read("gt.txt", "1,1,912,484,97,109,1,1,0.8\n")[1].positions).all()


@pytest.mark.parametrize("form", AS_SAVED)
def test_floor(read, form):
    truth = read("floor.csv", AS_SAVED[form](FLOOR))
    assert truth[1].positions.tolist() == [[1.75, -3.5]]
    assert (truth[1].postures[0], truth[1].seats, truth[1].ignore[0]) == (1, ("T5b",), False)
    assert (truth[3].postures[0], truth[3].seats, truth[3].ignore[0]) == (-1, (None,), True)


def test_floor_columns_go_by_name(read):
    assert read("floor.csv", "Y,note,Frame,X\n2,hello,5,1\n")[5].positions.tolist() == [[1, 2]]


def test_pets_counts_from_zero_and_gives_centres(read):
    assert read("gt.xml", PETS)[1].boxes.tolist() == [[20, 70, 40, 130]]


def test_coco_frames_follow_the_file_names(read):
    truth = read("gt.json", COCO)
    assert truth[1].boxes.tolist() == [[1, 2, 4, 6]]
    assert truth[2].ignore.tolist() == [True]
    assert read("gt.json", COCO.replace("f2", "f" + "9" * 5000))[1].ignore.tolist() == [True]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("gt.xlsx", "", "truth must be"),
        ("gt.txt", "0" + MOT[1:], "line 1: frame: should be greater than or equal to 1"),
        ("gt.txt", MOT.replace("31.5", "-3"), "line 1: width"),
        ("gt.txt", MOT.replace("31.5", "31,5"), "line 1: has 11 cells"),
        ("gt.txt", "Dear reader", "no row of numbers"),
        ("gt.txt", MOT.encode("utf-16"), "UTF-8"),
        ("gt.csv", FLOOR.replace("sitting", "lying"), "line 2: posture.*lying"),
        ("gt.csv", FLOOR.replace("\n3", "\n#REF!"), "line 3: frame"),
        ("gt.csv", FLOOR.replace("1.75", '"1,750"'), "line 2: x"),
        ("gt.csv", FLOOR.replace("seat", "x"), "two columns named x"),
        ("gt.csv", "frame,id,x,y,w,h\n1,1,5,5,9,9\n", "holds boxes"),
        ("gt.csv", FLOOR + '4,1,1,,"open quote\n5,1,1\n', "not a table"),
        ("gt.csv", FLOOR + "x" * 200_000, "not a table"),
        ("gt.xml", "<Camera/>", "not PETS truth"),
        ("gt.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "not readable XML"),
        ("gt.xml", '<?xml version="1.0" encoding="utf-9"?><a/>', "not readable XML"),
        ("gt.xml", PETS.replace('"0"', '"-1"'), "number"),
        ("gt.json", COCO.replace('"image_id": 3', '"image_id": 4'), "image 4, which is not listed"),
        ("gt.xml", PETS.replace('"0"', f'"{"9" * 5000}"'), "frame 9{20}: number"),
        ("gt.json", "[" * 100_000, "Invalid JSON"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_faults_are_named(read, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(name, text)


@pytest.mark.parametrize(
    ("reader", "name", "text"),
    [
        (read_truth, "a.txt", MOT),
        (read_truth, "a.csv", FLOOR),
        (read_truth, "a.xml", PETS),
        (read_truth, "a.json", COCO),
        (read_results, "a.txt", MOT),
        (read_results, "a.csv", "frame,x1,y1,x2,y2,score,x,y,seat,track\n1,1,2,3,4,0.5,1,2,a,7\n"),
        (read_results, "a.json", '[{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 1, "track": 2}]'),
        (
            read_results,
            "a.jsonl",
            '{"frame":1,"size":[4,3],"people":[{"box":[1,2,3,4],"score":1,"track":2}]}',
        ),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:8]),
)
def test_a_mutated_file_is_read_or_refused_by_name(tmp_path, reader, name, text):
    pieces = [
        *"\0\n\r\t ,;\"'-.#<>[]{}:²٣",
        "",
        "1e999",
        "9" * 12,
        "9" * 30,
        "9" * 5000,
        "nan",
        "null",
        "\\ud800",
    ]
    rng, path = random.Random(0), tmp_path / name
    for _ in range(int(os.environ.get("TILEDET_FUZZ_ROUNDS", 200))):
        mutant = text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant))
            mutant = mutant[:at] + rng.choice(pieces) + mutant[at + rng.randint(0, 3) :]
        path.write_text(mutant, encoding="utf-8")
        try:
            reader(path)
        except InputError as error:
            assert str(error).startswith(str(path))
            assert len(str(error)) < 400 + len(str(path))


def test_the_cafes_people_become_floor_truth(tmp_path):
    (tmp_path / "people.csv").write_text(
        "frame,person,posture,x,y,head_z,seat,visible_cam0,visible_cam1\n"
        "0,1,sitting,1,2,1.2,A,1,0\n0,2,unclear,3,4,1.5,,1,1\n0,3,standing,5,6,1.6,,0,1\n"
    )
    write_floor_truth(tmp_path / "people.csv", "cam0", tmp_path / "cam0.csv")
    truth = read_truth(tmp_path / "cam0.csv")[1]
    assert (truth.ignore.tolist(), truth.postures.tolist()) == ([False, True, True], [1, -1, 0])


@pytest.mark.parametrize(
    ("name", "frames", "scored"),
    [("pets09-s2l1/gt.txt", 795, 4476), ("pets09-s2l2/gt.xml", 436, 10292), ("tud-campus/gt.txt", 71, 359)],
)
def test_real_files(data, name, frames, scored):
    truth = read_truth(data / name)
    assert list(truth) == list(range(1, frames + 1))
    assert sum((~people.ignore).sum() for people in truth.values()) == scored
