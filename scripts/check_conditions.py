"""Measure streams by night, in bad weather and with a faulty camera, for the table in docs/conditions.md.

    python scripts/check_conditions.py DATA WORK [--only night frozen] [--frames 200]

Prints a row of Markdown for each figure, and exits with 1 if one misses its target. Needs `ffmpeg`.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice, repeat
from typing import NamedTuple

import conditions
import cv2
import footage
import numpy as np
import torch
from conditions import WEATHER, Condition, Frames, exposed
from footage import FOOTAGE

import tiledet
from tiledet.detections import DEFAULT_MIN_SCORE, Detections
from tiledet.formats.frames import Frame
from tiledet.live.lookout import Lookout
from tiledet.synth.restaurant import write_restaurant

SCENES = [*FOOTAGE, "restaurant"]
INDOORS = ["one-by-one", "corridor", "hall", "workshop", "sofa"]
PHANTOMS = 0.02  # people a frame, in a view without any
TRAFFIC_CAMERA = ["--tilt", 10, "--camera-height", 8, "--fov", 50]


class Row(NamedTuple):
    condition: str
    measured: str
    target: str
    is_met: bool


@dataclass
class Run:
    """What a stream made of some frames: nobody where it was blind, and the camera's events."""

    found: list[Detections]
    news: list[tiledet.Event]
    lookout: Lookout

    @property
    def counts(self) -> np.ndarray:
        return np.array([len(people.at_least(DEFAULT_MIN_SCORE)) for people in self.found])

    def __str__(self) -> str:
        told = [f"`{each['event']}` at {each['time']:.1f} s" for each in self.news]
        return ", ".join(told[:3]) + f" and {len(told) - 3} more" * (len(told) > 3) or "no alarm"

    def says(self, *events: str) -> bool:
        return [each["event"] for each in self.news] == [f"camera {each}" for each in events]


@dataclass(frozen=True)
class Trial:
    bench: footage.Bench
    limit: int | None
    seed: int
    compiled: bool
    sequences: tuple[str, ...]

    def rng(self, *more: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *more])

    @cache  # noqa: B019
    def detector(self, name: str) -> tiledet.Detector:
        scene = self.bench.work / name
        if not scene.with_suffix(".tiledet").exists():
            if name == "restaurant":
                write_restaurant(scene)
            elif name == "traffic":
                footage.run_command("init", self.bench.source(name), *TRAFFIC_CAMERA, "-o", scene)
            else:
                scene = self.bench.scene(name)
        return tiledet.load(self.bench.trained(name, scene, ()), min_score=0.02, compiled=self.compiled)

    def frames(self, name: str, count: int | None = None) -> Frames:
        return islice(self.bench.frames(name), count or self.limit)

    def empty(self, name: str, count: int) -> Frames:
        return repeat(self.detector(name).scene.background, count)

    def play(self, name: str, frames: Frames, fps: float | None = None, track: bool = False) -> Run:
        run = Run([], [], Lookout(self.detector(name).stream(track)))
        for index, image in enumerate(frames):
            people, news = run.lookout.take(Frame(index + 1, index / (fps or FOOTAGE[name].fps), image))
            run.found.append(Detections.nobody() if people is None else people)
            run.news += news
        return run

    def score(self, name: str, found: list[Detections], step: int = 1) -> float:
        return self.bench.score(name, found, slice(0, step * len(found), step)).headline

    @cache  # noqa: B019
    def under(self, name: str, weather: str) -> Run:
        return self.play(name, WEATHER[weather](self.frames(name), self.rng()))

    def interrupted(self, condition: Condition, before: int = 21, during: int = 35, after: int = 21) -> Run:
        """S2L1, with a condition from 3 s to 8 s."""
        frames = list(self.frames("s2l1", before + during + after))
        changed = condition(frames[before : before + during], self.rng())
        return self.play("s2l1", chain(frames[:before], changed, frames[before + during :]))

    def chosen(self, names) -> list[str]:
        return [name for name in names if name in self.sequences]


def phantoms(condition: str, run: Run) -> Row:
    count = run.counts.mean()
    return Row(
        condition, f"{count:.3f} people a frame, {run}", f"under {PHANTOMS}", count < PHANTOMS and run.says()
    )


def dark(trial: Trial) -> Iterator[Row]:
    count, detector = min(trial.limit or 200, 200), trial.detector("s2l1")
    for gain, noise in ((0.3, 8), (0.15, 5)):
        name = f"the empty view at gain {gain}, noise {noise}"
        yield phantoms(
            name, trial.play("s2l1", exposed(gain, noise)(trial.empty("s2l1", count), trial.rng()))
        )
        frames = map(torch.from_numpy, exposed(gain, noise)(trial.empty("s2l1", count // 2), trial.rng()))
        mean = np.mean([len(detector.module(frame)[0]) for frame in frames])
        yield Row(
            "the same, frame by frame, as exported", f"{mean:.3f}", f"under {PHANTOMS}", mean < PHANTOMS
        )
    dusk = exposed(lambda index: 0.15 ** (index / count), 5)(trial.empty("s2l1", count), trial.rng())
    yield phantoms("the empty view in a slow dusk, to gain 0.15", trial.play("s2l1", dusk, fps=0.5))


def seats(trial: Trial) -> Iterator[Row]:
    for name in trial.chosen(["restaurant", "cam0"]):
        detector, frames = trial.detector(name), exposed(0.3, 8)(trial.empty(name, 75), trial.rng())
        feed = (Frame(index + 1, index / 5, image) for index, image in enumerate(frames))
        events = [*tiledet.watch(detector.stream(track=True), feed, tiledet.Occupancy(detector.scene.room))]
        taken = sum(bool(each.get("taken")) for each in events)
        seconds = sum(each["event"] == "people" for each in events) / 5
        condition = f"an empty room ({name}) at gain 0.3, noise 8"
        yield Row(condition, f"{taken} seats taken in {seconds:.0f} s", "none", not taken and seconds == 15)


def weather(name: str, target: float | None = None) -> Callable[[Trial], Iterator[Row]]:
    def rows(trial: Trial) -> Iterator[Row]:
        run = trial.under("s2l1", name)
        ap, least = trial.score("s2l1", run.found), target or WEATHER_AP
        yield Row(name, f"AP {ap:.3f}, {run}", f"{least}", ap >= least and run.says())

    return rows


def indoors(trial: Trial) -> Iterator[Row]:
    for name in trial.chosen(INDOORS):
        day, night = (trial.score(name, trial.under(name, light).found) for light in ("daylight", "night"))
        measured = f"F1 {night:.2f} against {day:.2f}, {trial.under(name, 'night')}"
        yield Row(f"{name} by night", measured, "within 0.07", night >= day - 0.07)


def blind(trial: Trial) -> Iterator[Row]:
    for name, condition in {
        "gain 0.02, noise 5": exposed(0.02, 5),
        "fog of 1% to 2%": conditions.fog(0.01, 0.02),
    }.items():
        run = trial.interrupted(condition)
        yield Row(f"{name}, from 3 s to 8 s", str(run), "offline, then online", run.says("offline", "online"))
    night = exposed(lambda index: 0.02 ** (1 - abs(index / 100 - 1)), 5)
    run = trial.play("s2l1", night(trial.empty("s2l1", 200), trial.rng()), fps=0.5)
    is_met = run.says("offline", "online") and run.counts.mean() < PHANTOMS
    yield Row(
        "dusk to gain 0.02, and dawn", f"{run}; {run.counts.mean():.3f} people a frame", "once each", is_met
    )


def traffic(trial: Trial) -> Iterator[Row]:
    yield phantoms(
        "a road full of cars, in `watch`", trial.play("traffic", trial.frames("traffic"), track=True)
    )
    yield phantoms("the same, in a stream without tracks", trial.under("traffic", "daylight"))


def things(trial: Trial) -> Iterator[Row]:
    scene, places = trial.detector("s2l1").scene, trial.detector("s2l1").sightings().coverage.places

    def with_parasols(rng: np.random.Generator) -> np.ndarray:
        view = scene.background
        for place in rng.choice(places, 5):
            view = conditions.with_parasol(view, scene.camera, place, rng)
        return view

    kinds = {
        "patterns of shadows": lambda rng: conditions.with_shadows(scene.background, rng),
        "sets of 5 furled parasols": with_parasols,
    }
    for name, make in kinds.items():
        views = (chain(trial.empty("s2l1", 3), repeat(make(trial.rng(index)), 60)) for index in range(6))
        runs = [trial.play("s2l1", exposed()(view, trial.rng()), fps=0.2) for view in views]
        first, last = sum(run.counts.max() for run in runs), sum(run.counts[-1] for run in runs)
        is_met = not last and all(run.says() for run in runs)
        yield Row(f"6 {name}", f"{first} people at most, {last} after 5 minutes", "none", is_met)


def stayers(trial: Trial) -> Iterator[Row]:
    stays = {"s2l1": (150, 20, "stand"), "cam0": (20, 60, "sit"), "cam1": (20, 60, "sit")}
    for name in trial.chosen(stays):
        index, minutes, doing = stays[name]
        *walk, last = trial.frames(name, index)
        walk = walk[-10:]
        run = trial.play(
            name, chain(walk, exposed()(repeat(last, 120), trial.rng())), 120 / minutes / 60, True
        )
        before, after = (np.median(counts) for counts in (run.counts[len(walk) :][:7], run.counts[-7:]))
        measured = f"{after:.0f} of {before:.0f} stay, {run}"
        yield Row(
            f"people who {doing} for {minutes} minutes ({name})",
            measured,
            "all",
            after >= before > 0 and run.says(),
        )


def frozen(trial: Trial) -> Iterator[Row]:
    *walk, last = trial.frames("s2l1", 22)
    encodings = {
        "": WEATHER["daylight"],
        ", encoded again": conditions.encoded("-g", "14", fps=7),
        ", encoded again at a fixed bit rate": conditions.encoded(
            "-g", "28", "-b:v", "500k", "-maxrate", "500k", "-bufsize", "1M", fps=7
        ),
    }
    for name, encoding in encodings.items():
        run = trial.play("s2l1", encoding(chain(walk, repeat(last, 7 * 35)), trial.rng()))
        is_met = run.says("offline") and run.news[0]["time"] <= 33
        yield Row(f"frozen from 3 s{name}", str(run), "offline within 30 s", is_met)
    quiet = conditions.encoded("-crf", "30", fps=2)(
        exposed()(trial.empty("s2l1", 120), trial.rng()), trial.rng()
    )
    yield phantoms("a quiet view whose codec repeats frames", trial.play("s2l1", quiet, fps=2))


def blocked(trial: Trial) -> Iterator[Row]:
    faults = {
        "a third covered, dark": conditions.covered(1 / 3, "right"),
        "half covered, by cloth": conditions.covered(1 / 2, "bottom", "cloth"),
        "three quarters covered, bright": conditions.covered(3 / 4, "left", "bright"),
        "the lower half smeared": conditions.smeared,
    }
    for name, fault in faults.items():
        run = trial.interrupted(fault)
        yield Row(
            f"{name}, from 3 s to 8 s", str(run), "blocked, then restored", run.says("blocked", "restored")
        )


def snowed_in(trial: Trial) -> Iterator[Row]:
    frames = conditions.with_lying_snow(trial.detector("s2l1").scene.background, trial.frames("s2l1"))
    run = trial.play("s2l1", exposed()(frames, trial.rng()))
    ap, is_seen = trial.score("s2l1", run.found), run.says() or run.says("blocked", "restored")
    yield Row("snow that lies on all the ground", f"AP {ap:.3f}, {run}", "not blocked for good", is_seen)


def knocked(trial: Trial) -> Iterator[Row]:
    frames = (
        conditions.moved(each, shift=(60, 30)) if index >= 21 else each
        for index, each in enumerate(trial.frames("s2l1", 56))
    )
    run = trial.play("s2l1", exposed(0.15, 5)(frames, trial.rng()))
    yield Row("knocked 67 px at 3 s, at gain 0.15", str(run), "moved", run.says("moved"))


def drift(trial: Trial) -> Iterator[Row]:
    count = min(trial.limit or 150, 150)
    still = trial.under("s2l1", "daylight").found[:count]
    moves = {
        "shifted 5%": {"shift": (38, 29)},
        "turned 2.9 degrees": {"degrees": 2.9},
        "zoomed 5%": {"zoom": 1.05},
    }
    for name, how in moves.items():
        run = trial.play("s2l1", (conditions.moved(frame, **how) for frame in trial.frames("s2l1", count)))
        pairs = ((a.at_least(0.8), b.at_least(0.02)) for a, b in zip(still, run.found, strict=True))
        errors = torch.cat([torch.cdist(a.positions, b.positions).amin(1) for a, b in pairs if len(b)])
        measured = f"positions move by a median {errors.median():.2f} m, {run}"
        yield Row(name, measured, "0.1 m", errors.median() <= 0.1 and run.says())


def substream(trial: Trial) -> Iterator[Row]:
    for size in ((704, 576), (640, 360)):
        run = trial.play(
            "s2l1", (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in trial.frames("s2l1"))
        )
        scale = torch.tensor([768 / size[0], 576 / size[1]] * 2)
        ap = trial.score("s2l1", [replace(people, boxes=people.boxes * scale) for people in run.found])
        yield Row(
            "a {}x{} substream".format(*size),
            f"AP {ap:.3f}, {run}",
            f"{WEATHER_AP}",
            ap >= WEATHER_AP and run.says(),
        )


def rates(trial: Trial) -> Iterator[Row]:
    for name in trial.chosen(["mall", "s2l1", "stadtmitte"]):
        singly, fps = [*map(trial.detector(name), trial.frames(name))], FOOTAGE[name].fps
        for step, stated in ((1, 1), (1, 2), (1, 0.5), (round(2 * fps), 1)):
            frames = islice(trial.frames(name), 0, None, step)
            run = (
                trial.under(name, "daylight")
                if step == stated == 1
                else trial.play(name, frames, fps / step * stated)
            )
            stream, single = trial.score(name, run.found, step), trial.score(name, singly[::step], step)
            condition = f"{name} at {fps / step:g} frames a second" + f", stated as {fps * stated:g}" * (
                stated != 1
            )
            yield Row(
                condition,
                f"AP {stream:.3f} against {single:.3f} frame by frame",
                "no worse",
                stream >= single,
            )


def clean(trial: Trial) -> Iterator[Row]:
    for name in trial.chosen(FOOTAGE):
        run = trial.under(name, "daylight")
        yield Row(f"{name}, as it is", str(run), "no alarm", run.says())


WEATHER_AP = 0.9
CHECKS = {
    **{name: weather(name, {"night": 0.88, "fog": 0.85}.get(name)) for name in WEATHER},
    **{
        check.__name__: check
        for check in (
            dark,
            seats,
            indoors,
            blind,
            traffic,
            things,
            stayers,
            frozen,
            blocked,
            snowed_in,
            knocked,
            drift,
            substream,
            rates,
            clean,
        )
    },
}


def main() -> int:
    parser = footage.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=[*CHECKS], help="the rows to run")
    parser.add_argument(
        "--on", nargs="+", choices=SCENES, default=SCENES, help="for rows of several sequences"
    )
    parser.add_argument("--frames", type=int, help="only this many of each sequence, for a trial")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eager", action="store_true", help="do not compile the models")
    args = parser.parse_args()
    trial = Trial(footage.Bench(args.data, args.work), args.frames, args.seed, not args.eager, tuple(args.on))
    missed = False
    for condition, measured, target, is_met in chain.from_iterable(CHECKS[name](trial) for name in args.only):
        print(f"| {condition} | {measured} | {target}{'' if is_met else ': **missed**'} |", flush=True)
        missed |= not is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
