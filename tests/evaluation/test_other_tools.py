"""Our files in pycocotools and TrackEval, and their kinds of file in `tiledet evaluate`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tiledet.cli.main import main
from tiledet.detections import Detections
from tiledet.errors import InputError
from tiledet.evaluation.metrics import score_boxes
from tiledet.formats.coco import CocoIds
from tiledet.formats.results import FrameResult, read_results, results_writer
from tiledet.formats.truth import read_truth

SIZE = (640, 480)
FRAMES = 12
BOXES = np.array([[30, 300, 60, 380], [200, 60, 230, 140], [420, 200, 450, 280]])
IMAGE_IDS = {
    "from 0": list(range(FRAMES)),
    "backwards": list(range(FRAMES, 0, -1)),
    "arbitrary": [7919 * (index + 1) % 1009 for index in range(FRAMES)],
    "text": [f"id-{FRAMES - index}" for index in range(FRAMES)],
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def evaluate(capsys):
    """The command's figures, and what it said besides."""

    def evaluate(*words):
        capsys.readouterr()
        status = main(["evaluate", *words])
        out, err = capsys.readouterr()
        figures = dict(re.split(r"\s\s+", line)[:2] for line in out.splitlines())
        return (None if status else figures), err

    return evaluate


def walkers(index):
    return BOXES + np.array([14, 3, 14, 3]) * index


def xywh(box):
    return [float(value) for value in (*box[:2], *(box[2:] - box[:2]))]


def save_json(name, content):
    Path(name).write_text(json.dumps(content))


def save_coco_truth(ids, person=1, crowd=None, people=walkers):
    images = [
        {"id": each, "file_name": f"images/f{index}.jpg", "width": SIZE[0], "height": SIZE[1]}
        for index, each in enumerate(ids)
    ]
    boxes = [(each, box, 0) for index, each in enumerate(ids) for box in people(index)]
    boxes += [(each, np.array(crowd), 1) for each in ids if crowd]
    annotations = [
        {"id": number, "image_id": each, "category_id": person, "bbox": xywh(box), "area": 9, "iscrowd": many}
        for number, (each, box, many) in enumerate(boxes, 1)
    ]
    categories = [{"id": person, "name": "person"}, {"id": person + 1, "name": "bicycle"}]
    save_json("gt.json", {"images": images[::-1], "annotations": annotations, "categories": categories})


def standard_results(ids, person=1):
    people = [(each, person, box) for index, each in enumerate(ids) for box in walkers(index)]
    bicycle = (ids[0], person + 1, np.array([500, 400, 560, 440]))
    return [
        {"image_id": each, "category_id": kind, "bbox": xywh(box), "score": 0.9}
        for each, kind, box in [bicycle, *people]
    ]


def save_ours(name, zoom=(1, 1), tracked=False, ids=None):
    with results_writer(name, ids) as write:
        for index in range(FRAMES):
            boxes, positions = (
                torch.tensor(walkers(index) * np.tile(zoom, 2)).float(),
                torch.full((3, 2), 7.5),
            )
            tracks = torch.arange(3) if tracked else None
            people = Detections.of(boxes, torch.full((3,), 0.9), positions, tracks=tracks)
            write(
                FrameResult(
                    index + 1, 0.0, tuple(np.multiply(SIZE, zoom).round().astype(int).tolist()), people
                )
            )


def save_mot_truth(name="gt.txt", others=(), people=walkers):
    """`others` are (box, class, flag) in each frame."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    rows = [
        [index + 1, who, *xywh(np.array(box)), flag, kind, 1]
        for index in range(FRAMES)
        for who, (box, kind, flag) in enumerate([*((box, 1, 1) for box in people(index)), *others], 1)
    ]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def cocoeval(results, person=1):
    truth = COCO("gt.json")
    run = COCOeval(truth, truth.loadRes(results), "bbox")
    run.params.iouThrs, run.params.catIds = np.array([0.5]), [person]
    run.params.areaRng, run.params.areaRngLbl, run.params.maxDets = [[0, 1e10]], ["all"], [100]
    run.evaluate()
    run.accumulate()
    return run


def clear_mot(results, truth):
    trackeval = pytest.importorskip("trackeval")
    Path("ours").mkdir()
    Path("ours/walk.txt").write_text(Path(results).read_text())
    places = {"GT_FOLDER": ".", "GT_LOC_FORMAT": truth, "TRACKERS_FOLDER": ".", "TRACKER_SUB_FOLDER": ""}
    dataset = trackeval.datasets.MotChallenge2DBox(
        places | {"TRACKERS_TO_EVAL": ["ours"], "SEQ_INFO": {"walk": FRAMES}, "SKIP_SPLIT_FOL": True}
    )
    sequence = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    return trackeval.metrics.CLEAR().eval_sequence(sequence)


@pytest.mark.parametrize(
    ("ids", "person"), [*zip(IMAGE_IDS.values(), [0, 1, 5, 1], strict=True)], ids=IMAGE_IDS
)
def test_perfect_coco_results_are_perfect_in_both_tools(evaluate, ids, person):
    save_coco_truth(ids, person)
    save_json("theirs.json", standard_results(ids, person))
    save_ours("carried.json", ids=CocoIds.of("gt.json"))
    save_ours("plain.json")
    for name in ("theirs.json", "carried.json"):
        assert cocoeval(name, person).eval["precision"].mean() == pytest.approx(1)
    for name in ("theirs.json", "carried.json", "plain.json"):
        assert evaluate(name, "gt.json")[0]["MODA"] == "1.000"
    assert [frame.number for frame in read_results("carried.json")] == list(range(1, FRAMES + 1))


def test_a_folders_images_get_their_ids_by_name(evaluate):
    save_coco_truth([30, 20, 10])
    ids = CocoIds.of("gt.json", [Path(name) for name in ("a.png", "f2.png", "f0.JPG")])
    assert ids.images == [None, 10, 30]
    with pytest.raises(InputError, match=r"gt\.json: lists none of the source's images"):
        CocoIds.of("gt.json", [Path("a.png")])
    with pytest.raises(InputError, match=r"gt\.json: lists 3 images, and the source has more"):
        save_ours("a.json", ids=CocoIds.of("gt.json", [Path("video.mp4")]))
    with pytest.raises(InputError, match=r"a\.csv: only COCO results"):
        save_ours("a.csv", ids=ids)


@pytest.mark.parametrize(
    ("ids", "person", "cause"),
    [
        ([99], 1, "image 99, which is not listed in gt.json"),
        ([1], 2, "person is category 1, and it has only [2, 3]"),
    ],
)
def test_coco_results_for_another_truth_are_refused(evaluate, ids, person, cause):
    save_coco_truth([1, 2])
    save_json("theirs.json", standard_results(ids, person))
    figures, said = evaluate("theirs.json", "gt.json")
    assert figures is None and cause in said


def test_coco_results_may_count_from_zero_beside_other_truth(evaluate):
    save_mot_truth()
    save_json("theirs.json", standard_results(IMAGE_IDS["from 0"], person=0))
    figures, said = evaluate("theirs.json", "gt.txt")
    assert figures["MODA"] == "1.000" and "image 0 as frame 1, category 0 as person" in said
    save_json("theirs.json", standard_results(IMAGE_IDS["text"]))
    assert "not frame numbers" in evaluate("theirs.json", "gt.txt")[1]


@pytest.mark.parametrize("seed", range(3))
def test_every_match_is_pycocotools_with_crowds_too(seed):
    rng, ids = np.random.default_rng(seed), IMAGE_IDS["arbitrary"]
    save_coco_truth(ids, crowd=[180, 40, 420, 300])
    half_inside = np.array([400, 50, 440, 130])
    results = [
        {"image_id": each, "category_id": 1, "bbox": xywh(box), "score": round(rng.random(), 6)}
        for index, each in enumerate(ids)
        for box in [
            half_inside,
            *(walkers(index).repeat(3, 0) + np.tile(rng.normal(0, 7, (9, 2)), 2)).clip(0),
        ]
    ]
    save_json("theirs.json", results)
    run = cocoeval("theirs.json")
    scores, matches, ignored = (
        np.concatenate([np.ravel(image[key]) for image in run.evalImgs])
        for key in ("dtScores", "dtMatches", "dtIgnore")
    )
    found = [frame.people for frame in read_results("theirs.json", "gt.json")]
    curve = score_boxes(found, list(read_truth("gt.json").values())).curve
    assert ignored.sum() > 2 * FRAMES
    assert curve.hits.tolist() == np.cumsum(matches[~ignored][np.argsort(-scores[~ignored])] > 0).tolist()
    assert curve.ap == pytest.approx(run.eval["precision"].mean(), abs=0.01)


def test_trackeval_reads_our_tracks():
    save_mot_truth()
    save_ours("tracks.txt", tracked=True)
    assert clear_mot("tracks.txt", "gt.txt")["MOTA"] == 1


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("kind", range(2, 14))
def test_mot16s_classes_count_as_in_trackeval(kind, flag):
    found_box, missed_box = [560, 10, 600, 90], [560, 300, 600, 380]
    save_mot_truth(others=[(found_box, kind, flag), (missed_box, kind, flag)])
    save_ours("tracks.txt", tracked=True)
    with Path("tracks.txt").open("a") as file:
        print("1,9,560,10,40,80,0.9,-1,-1,-1", file=file)
    found = [frame.people for frame in read_results("tracks.txt")]
    ours = score_boxes(found, list(read_truth("gt.txt").values())).curve.at()
    assert (ours.hits, ours.misses) == (3 * FRAMES, 0)
    assert ours.false_alarms == clear_mot("tracks.txt", "gt.txt")["CLR_FP"]


@pytest.mark.parametrize("zoom", [(0.5, 0.5), (3, 2.25), (1.1, 1)])
def test_another_frame_size_is_converted_or_pointed_out(evaluate, zoom):
    save_coco_truth(IMAGE_IDS["arbitrary"])
    save_mot_truth()
    save_mot_truth("walk/gt/gt.txt")
    Path("walk/seqinfo.ini").write_text("[Sequence]\nname=walk\nimWidth=640\nimHeight=480\n")
    save_ours("found.jsonl", zoom)
    save_ours("found.txt", zoom)
    for words in (["gt.json"], ["walk/gt/gt.txt"], ["gt.txt", "--truth-size", "640x480"]):
        figures, said = evaluate("found.jsonl", *words)
        assert figures["AP, unscaled"] == "1.000" and "to the truth's 640x480" in said
    hint = f"{1 / zoom[0]:.2f} times as wide and {1 / zoom[1]:.2f} times as high"
    assert hint in evaluate("found.jsonl", "gt.txt")[1]
    assert hint in evaluate("found.txt", "gt.json")[1]
    assert "states no frame size" in evaluate("found.txt", "gt.txt", "--truth-size", "640x480")[1]


def test_unrelated_files_get_a_warning_and_fitting_ones_none(evaluate):
    save_mot_truth()
    save_ours("found.jsonl")
    assert "frame" not in evaluate("found.jsonl", "gt.txt")[1]
    Path("other.txt").write_text("".join(f"{frame},-1,600,5,20,40,0.9\n" for frame in range(1, FRAMES)))
    assert "Next to nothing matches" in evaluate("other.txt", "gt.txt")[1]


def test_what_detect_writes_goes_into_both_tools():
    released = Path(__file__).parents[1] / "deploy/released/tiles-2"
    boxes = np.array(json.loads(released.with_suffix(".json").read_text())["boxes"])
    Path("frames").mkdir()
    for index in range(FRAMES):
        Path(f"frames/f{index}.png").write_bytes(released.with_suffix(".png").read_bytes())
    save_coco_truth(IMAGE_IDS["arbitrary"], person=0, people=lambda index: boxes)
    save_mot_truth(people=lambda index: boxes)
    detect = ["detect", str(released.with_suffix(".tiledet")), "frames", "--eager", "-o"]
    assert main([*detect, "found.json", "--stills", "--coco-ids", "gt.json"]) == 0
    assert cocoeval("found.json", person=0).eval["precision"].mean() == pytest.approx(1)
    assert main([*detect, "tracks.txt", "--track"]) == 0
    assert clear_mot("tracks.txt", "gt.txt")["MOTA"] > 0.7
