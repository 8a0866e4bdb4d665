import csv
import json
import tracemalloc

import pytest
import torch

from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.formats.results import RESULT_SUFFIXES, FrameResult, as_json, read_results, results_writer


def sample(seat="T5b"):
    people = Detections.of(
        torch.tensor([[10, 20.5, 30, 80], [1, 2, 3, 4]]),
        torch.tensor([0.97, 0.25]),
        torch.tensor([[1.7, -3.3], [torch.nan, torch.nan]]),
        torch.tensor([1, -1]),
        torch.tensor([1, -1]),
        torch.tensor([0, -1]),
        seat_ids=("other", seat),
    )
    return [FrameResult(1, 0.0, (640, 480), people), FrameResult(2, 0.5, (640, 480), Detections.nobody())]


def save(path, results):
    with results_writer(path) as write:
        for result in results:
            write(result)
    return path


def test_jsonl_is_the_documented_line(tmp_path):
    first, second = map(json.loads, save(tmp_path / "a.jsonl", sample()).read_text().splitlines())
    sitter = {"posture": "sitting", "position": [1.7, -3.3], "seat": "T5b", "track": 0}
    assert first["people"] == [
        {"box": [10, 20.5, 30, 80], "score": 0.97, **sitter},
        {"box": [1, 2, 3, 4], "score": 0.25, **dict.fromkeys(sitter)},
    ]
    assert second == {"frame": 2, "time": 0.5, "size": [640, 480], "people": []}


def test_mot_and_coco_give_corner_and_extent(tmp_path):
    assert save(tmp_path / "a.txt", sample()).read_text().splitlines() == [
        "1,0,10.0,20.5,20.0,59.5,0.97,-1,-1,-1",
        "1,-1,1.0,2.0,2.0,2.0,0.25,-1,-1,-1",
    ]
    entry = json.loads(save(tmp_path / "a.json", sample()).read_text())[0]
    assert (entry["image_id"], entry["category_id"], entry["bbox"]) == (1, 1, [10, 20.5, 20, 59.5])


def test_mot_without_tracks_keeps_the_position(tmp_path):
    people = Detections.of(torch.tensor([[1.0, 2, 3, 4]]), torch.tensor([0.5]), torch.tensor([[1.7, -3.3]]))
    path = save(tmp_path / "a.txt", [FrameResult(1, 0.0, None, people)])
    assert path.read_text() == "1,-1,1.0,2.0,2.0,2.0,0.5,1.7,-3.3,0\n"


@pytest.mark.parametrize("suffix", RESULT_SUFFIXES)
@pytest.mark.parametrize("seat", ["T5b", "=1+1", "'=x", "'tis", 'a,"b"\nc', "창가\u2028", "007"])
def test_round_trip(tmp_path, suffix, seat):
    expected = as_json(sample(seat.strip())[0])
    if suffix == ".txt":
        expected["people"][0] |= {"posture": None, "seat": None, "position": None}
    if suffix in (".txt", ".json"):
        expected |= {"time": None, "size": None}
    assert as_json(read_results(save(tmp_path / f"a{suffix}", sample(seat.strip())))[0]) == expected


@pytest.mark.parametrize("suffix", RESULT_SUFFIXES)
def test_finding_nobody_is_a_valid_result(tmp_path, suffix):
    read = read_results(save(tmp_path / f"a{suffix}", sample()[1:]))
    assert [len(result.people) for result in read] == ([0] if suffix == ".jsonl" else [])


@pytest.mark.parametrize("seat", ["=SUM(A1)", "+1", "-1", "@a", "\t=1"])
def test_a_seat_is_never_a_formula(tmp_path, seat):
    with save(tmp_path / "a.csv", sample(seat)).open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["seat"] == f"'{seat}"


@pytest.mark.parametrize("suffix", RESULT_SUFFIXES)
def test_writing_keeps_no_frames_in_memory(tmp_path, suffix):
    def peak(frames):
        tracemalloc.start()
        save(tmp_path / f"a{suffix}", (result for _ in range(frames)))
        bytes_at_peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return bytes_at_peak

    result = sample()[0]
    assert peak(200) + 30_000 > peak(1000)


def test_a_failure_leaves_the_earlier_file(tmp_path):
    path = save(tmp_path / "a.jsonl", sample())
    with pytest.raises(KeyboardInterrupt), results_writer(path) as write:
        write(sample()[0])
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert len(read_results(path)) == 2


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "", "must end in .jsonl"),
        ("a.jsonl", '{"frame": 1, "people": []}\n{"frame": 2, "peo', "line 2: Invalid JSON"),
        ("a.jsonl", '{"frame": 1, "people": []}\n' * 2, "frame 1 twice"),
        ("a.jsonl", '{"frame": 1, "people": [{"box": [5, 5, 2, 9], "score": 1}]}', "end before it starts"),
        ("a.json", '[{"image_id": 1, "bbox": [1, 2, 3, 4]}]', "score"),
        ("a.txt", "1,-1,1,2,3,4,nan", "line 1: confidence"),
        ("a.txt", "1,-1,1,2,3,4,0.1\n2,-1,1,2,3,4", "line 2: has 6 cells"),
    ],
)
def test_faults_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_results(tmp_path / name)
