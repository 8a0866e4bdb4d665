"""Measure several cameras on one floor, for the table in docs/sites.md.

    python scripts/check_site.py DATA WORK [--only cafe street outage apart hall]

Exits with 1 if a figure misses its target.
"""

import csv
import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import footage
import hall
import mot_figures
import numpy as np
import torch
from footage import FOOTAGE
from mot_figures import Figure, mota_idf1

import tiledet
from tiledet.formats.frames import Frame, video_writer
from tiledet.scene.room import Line
from tiledet.service.aligning import align, watch_walks
from tiledet.service.site import CameraEntry, Site, save_alignment
from tiledet.service.station import Station
from tiledet.tracking.agreement import Agreement
from tiledet.tracking.fusion import Fusion, View

FPS = FOOTAGE["s2l1"].fps
LATE = 2  # s
INF = np.inf


@dataclass
class Trial:
    bench: footage.Bench
    compiled: bool
    hall_seconds: float

    def camera(self, name: str, **changes: object) -> dict[str, object]:
        model, source = changes.get("model") or self.bench.model(name), self.bench.source(name)
        return {
            "id": name,
            "model": model,
            "source": source,
            "fps": FOOTAGE[name].fps,
            "floor": "one",
        } | changes

    def site(self, *cameras: dict[str, object]) -> Site:
        path = self.bench.work / "site.yaml"
        path.write_text(json.dumps({"cameras": cameras}, default=lambda each: str(each.absolute()), indent=1))
        return tiledet.load_site(path)

    def play(self, site: Site, fps: float, count: int) -> tuple[list[tiledet.Detections], list[set[str]]]:
        """The people and the taken seats at each of `count` frames."""
        run = tiledet.SiteRun(site, compiled=self.compiled)
        floor, people, seats = run.floors["one"], [tiledet.Detections.nobody()] * count, [set()] * count
        for event in run.events():
            if event["event"] == "people" and (index := round(event["time"] * fps)) < count and floor.people:
                people[index] = floor.people
                seats[index] = {name for name, is_taken in floor.state()["seats"].items() if is_taken}
            elif event["event"] == "camera misaligned":
                print(event)
        return people, seats

    def street(self, *cameras: dict[str, object]) -> list[tiledet.Detections]:
        return self.play(self.site(*cameras), FPS, len(self.truth))[0]

    def recording(self, name: str, frames: Iterable[np.ndarray]) -> Path:
        if not (path := self.bench.work / f"{name}.mp4").exists():
            with video_writer(path, FPS, quality=15) as write:
                for frame in frames:
                    write(frame)
        return path

    @cached_property
    def truth(self) -> list[tiledet.Truth]:
        return self.bench.truth("s2l1")

    @cached_property
    def both_views(self) -> list[tiledet.Detections]:
        return self.street(self.camera("s2l1"), self.camera("view6"))


def cafe(trial: Trial) -> Iterator[Figure]:
    with (trial.bench.data / "cafe/people.csv").open() as file:
        rows = list(csv.DictReader(file))
    frames = [
        [row for row in rows if int(row["frame"]) == index] for index in range(int(rows[-1]["frame"]) + 1)
    ]
    truth = [
        tiledet.Truth.of(
            positions=[(float(row["x"]), float(row["y"])) for row in frame],
            ignore=[row["posture"] == "unclear" for row in frame],
        )
        for frame in frames
    ]
    figures = {}
    for names in (["cam0"], ["cam1"], ["cam0", "cam1"]):
        people, seats = trial.play(trial.site(*map(trial.camera, names)), FOOTAGE["cam0"].fps, len(frames))
        right = [
            taken == {row["seat"] for row in frame if row["seat"]}
            for taken, frame, true in zip(seats, frames, truth, strict=True)
            if not true.ignore.any()
        ]
        figures[" with ".join(names)] = tiledet.score_floor(people, truth).curve.at().f1, sum(right)
    (f1, seats), (f1_0, seats_0), (f1_1, seats_1) = figures.pop("cam0 with cam1"), *figures.values()
    yield f"cafe: F1; alone {f1_0:.3f} and {f1_1:.3f}", f1, max(0.98, f1_0, f1_1), INF
    yield f"cafe: frames of {len(right)} with every seat right; alone {seats_0} and {seats_1}", seats, 22, INF


def street(trial: Trial) -> Iterator[Figure]:
    alone = trial.street(trial.camera("s2l1"))
    ours, one = (mota_idf1(mot_figures.on_floor(each, trial.truth)) for each in (trial.both_views, alone))
    for name, both, first in zip(("MOTA", "IDF1"), ours, one, strict=True):
        yield f"S2L1 with view 6: {name}; view 1 alone {first:.3f}", both, max(0.95, first), INF

    lines = random_lines(trial.truth, 40)
    true, *counts = (
        mot_figures.crossings(each, lines, FPS) for each in (trial.truth, trial.both_views, alone)
    )
    total, total_alone = (abs(each.sum() / true.sum() - 1) for each in counts)
    single, single_alone = (np.abs(each - true).sum() / true.sum() for each in counts)
    yield f"40 lines, {true.sum()} crossings: error of the total; alone {total_alone:.3f}", total, 0, 0.03
    yield f"40 lines: summed error of single lines; alone {single_alone:.3f}", single, 0, 0.1


def random_lines(truth: Sequence[tiledet.Truth], count: int) -> list[Line]:
    """Of 1 and 3 m in turn, each square across one second of someone's walk."""
    places = [dict(zip(each.tracks.tolist(), each.positions @ (1, 1j), strict=True)) for each in truth]
    steps = [
        (place, after[person] - place)
        for before, after in zip(places, places[FPS:], strict=False)
        for person, place in before.items()
        if abs(after.get(person, place) - place) > 0.5
    ]
    lines = []
    for number, index in enumerate(np.random.default_rng(0).choice(len(steps), count)):
        place, step = steps[index]
        ends = place + step / 2 + 1j * np.sign(step) * (1, 3)[number % 2] * np.array([-0.5, 0.5])
        lines.append(
            Line(id=str(number), start=(ends[0].real, ends[0].imag), end=(ends[1].real, ends[1].imag))
        )
    return lines


def outage(trial: Trial) -> Iterator[Figure]:
    """Each unbroken stay in view 6 counts, from a second before view 1 goes black to a second after."""
    off = range(len(trial.truth) // 3, 2 * len(trial.truth) // 3)
    frames = (frame * (index not in off) for index, frame in enumerate(trial.bench.frames("s2l1")))
    found = trial.street(
        trial.camera("s2l1", source=trial.recording("s2l1-off", frames)), trial.camera("view6")
    )
    events = mot_figures.on_floor(found, trial.truth).mot_events.reset_index()
    matches = events[events.Type.isin(["MATCH", "SWITCH"])].groupby("FrameId")
    ids = {frame: dict(zip(rows.OId, rows.HId, strict=True)) for frame, rows in matches}
    in_view, stays, changes, at_switches = trial.bench.truth("view6"), {}, 0, 0
    for index in range(off.start - FPS, off.stop + FPS):
        stays = {who: stays.get(who) for who in in_view[index].tracks[~in_view[index].ignore].tolist()}
        for who, track in ids.get(index, {}).items():
            if who in stays:
                has_changed = stays[who] not in (None, track)
                changes += has_changed
                at_switches += has_changed and min(abs(index - off.start), abs(index - off.stop)) <= FPS
                stays[who] = track
    yield f"view 1 off: id changes in view 6; {at_switches} as it goes off or on", changes, 0, 1


def apart(trial: Trial) -> Iterator[Figure]:
    bench = trial.bench
    if not (model := bench.work / "view6-alone/model.tiledet").exists():
        footage.run_command("setup", bench.source("view6"), "--fps", FPS, "-o", model.parent)
    late = trial.recording("view6-late", islice(bench.frames("view6"), LATE * FPS, None))
    site = trial.site(trial.camera("s2l1"), trial.camera("view6", model=model, source=late))
    ((_, found),) = align(site.cameras, watch_walks(site.cameras, 180, trial.compiled), 30)
    if isinstance(found, Exception):
        raise found
    save_alignment(site.path, "view6", found.alignment, found.time_offset)

    # Against the true calibration, at the pixels of the feet of all the people whom view 6 shows.
    places = np.concatenate([each.positions[~each.ignore] for each in bench.truth("view6")])
    true, own = (tiledet.load(each, compiled=False).scene.camera for each in (bench.model("view6"), model))
    feet = true.project(np.insert(places, 2, 0, axis=1))
    errors = np.linalg.norm(found.alignment(own.to_floor(feet)) - places, axis=1)
    yield (
        f"view 6 set up apart: median error, m; `align` says {found.error:.2f}",
        np.nanmedian(errors),
        0,
        0.4,
    )
    yield "view 6 set up apart: error of the time offset, s", abs(found.time_offset - LATE), 0, 0.2
    people, _ = trial.play(tiledet.load_site(site.path), FPS, len(trial.truth))
    mota, usual = (
        mota_idf1(mot_figures.on_floor(each, trial.truth))[0] for each in (people, trial.both_views)
    )
    yield f"view 6 set up apart: MOTA {mota:.3f}, a loss of", usual - mota, -INF, 0.02


def hall_views(trial: Trial) -> Iterator[tuple[list[View], tiledet.Truth, float]]:
    """Each moment's views and truth, and the CPU seconds that detection took."""
    model = trial.bench.model("s2l1")
    detector = tiledet.load(model, compiled=trial.compiled)
    detector.wait_for_compiler()
    scene = detector.scene
    entries = [
        CameraEntry(id="hall", model=model, source="", floor="hall", alignment=each)
        for each in hall.ring(scene, 8)
    ]
    studio, stations = hall.Studio(scene), [Station.loaded(entry, trial.compiled) for entry in entries]
    for station in stations:  # The hall is empty when the cameras come on.
        station.take(Frame(1, -10.0, scene.background))
    walks = islice(hall.walks(100, FPS, np.random.default_rng(0)), round(trial.hall_seconds * FPS))
    for index, (places, headings) in enumerate(walks):
        frames = [
            Frame(index + 2, index / FPS, studio(entry.alignment, places, headings)) for entry in entries
        ]
        start = time.process_time()
        reports = [station.take(frame) for station, frame in zip(stations, frames, strict=True)]
        seconds = time.process_time() - start
        views = [
            View(
                camera,
                each.station.scene.camera.centre,
                each.station.shows,
                each.time,
                each.people,
                each.frame.image,
            )
            for camera, each in enumerate(reports)
            if each.people is not None
        ]
        yield (
            views,
            tiledet.Truth.of(positions=np.column_stack([places.real, places.imag]), tracks=range(100)),
            seconds,
        )


def crowd(trial: Trial) -> Iterator[Figure]:
    fusion, agreement, found, truth, times, seen = Fusion(8), Agreement(8), [], [], [], []
    for views, true, detecting in hall_views(trial):
        start = time.process_time()
        agreement(views, fusion.delays.seconds)
        found.append(fusion([view for view in views if view.camera not in agreement.excluded], views[0].time))
        times.append((detecting, time.process_time() - start))
        truth.append(true)
        seen += [len(view.people.at_least(0.5)) for view in views]
    mota, idf1 = mota_idf1(mot_figures.on_floor(found, truth))
    yield f"hall: MOTA; IDF1 {idf1:.3f}, and a camera finds {np.mean(seen):.0f} people", mota, 0.95, INF
    detecting, fusing = 1000 * np.mean(times[FPS:], axis=0)
    yield (
        f"hall: fusion's {fusing:.1f} ms as a share of detection's {detecting:.0f}",
        fusing / detecting,
        0,
        0.1,
    )


CHECKS = {"cafe": cafe, "street": street, "outage": outage, "apart": apart, "hall": crowd}


def main() -> int:
    parser = footage.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--hall-seconds", type=float, default=12)
    parser.add_argument("--eager", action="store_true", help="skip compiling, which flatters fusion's share")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    trial = Trial(footage.Bench(args.data, args.work), not args.eager, args.hall_seconds)
    return mot_figures.report(chain.from_iterable(CHECKS[name](trial) for name in args.only))


if __name__ == "__main__":
    sys.exit(main())
