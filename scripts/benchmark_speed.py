"""Every interface's speed beside YOLOX-nano's on ONNX Runtime, taking turns in one run.

python scripts/benchmark_speed.py DATA WORK --yolox yolox_nano.onnx --cores 1
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import av
import cv2
import footage
import numpy as np
import onnxruntime
import peers
import torch

import tiledet
from tiledet.cli.settings import load_settings
from tiledet.deploy.model_file import save_model
from tiledet.formats.frames import open_source, write_image
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.tiles.pretrained import start_from_pretrained
from tiledet.training.tiles import untrained

TURN = 40  # frames
Run = Callable[[np.ndarray], object]


def race(title: str, frames: Sequence[np.ndarray], yolox: Run, runners: dict[str, Run]) -> None:
    """Print each runner's milliseconds from decoded frame to final boxes, and as shares of YOLOX-nano's."""
    runners = {"YOLOX-nano": yolox, **runners}
    times: dict[str, list[float]] = {name: [] for name in runners}
    for first in range(0, len(frames), TURN):
        # Whoever follows the other runtime is slower for it, so the order alternates.
        for name, run in [*runners.items()][:: -1 if first // TURN % 2 else 1]:
            time.sleep(0.15)  # Idle threads spin for a while, on the cores that the next runner needs.
            for frame in frames[first : first + TURN]:
                start = time.perf_counter()
                run(frame)
                times[name].append(1000 * (time.perf_counter() - start))
    peer = np.median(times["YOLOX-nano"])
    for name, each in times.items():
        figures = {
            "median": np.median(each[3:]),
            "mean": np.mean(each[3:]),
            "99%": np.percentile(each[3:], 99),
        }
        listed = ", ".join(f"{kind} {value:6.2f} ms = {value / peer:.2f}" for kind, value in figures.items())
        print(f"{title:<22}{name:<13}{listed}", flush=True)


def loaded(model: Path):
    detector = tiledet.load(model)
    if not detector.wait_for_compiler():
        sys.exit("the model could not be compiled")
    return detector


def streaming(detector, fps: float, track: bool = False) -> Run:
    stream, clock = detector.stream(track), iter(np.arange(10**6) / fps)
    return lambda frame: stream(frame, next(clock))


def streams(bench: footage.Bench, yolox: Run) -> None:
    for name in ("s2l1", "s2l2", "mall", "kitti", "cam0"):
        detector, frames, fps = loaded(bench.model(name)), list(bench.frames(name)), footage.FOOTAGE[name].fps
        frames = frames if len(frames) > 100 else (frames + frames[::-1]) * 2
        untracked = {"stream": streaming(detector, fps), "stills": detector} if name == "s2l1" else {}
        race(name, frames, yolox, {**untracked, "tracked": streaming(detector, fps, track=True)})

    detector, frames = loaded(bench.model("s2l1")), list(islice(bench.frames("s2l1"), TURN))
    noise = np.random.default_rng(0).normal(0, 3, (20, *detector.scene.background.shape))
    empty = list((detector.scene.background + noise).clip(0, 255).astype(np.uint8))
    race("empty, with noise", empty * 4, yolox, {"stream": streaming(detector, 7)})
    race("s2l1, 8 frames", frames, yolox, {"batch": lambda frame: detector.batch([frame] * 8)})
    for size in ((320, 240), (3840, 2880)):
        resized = [cv2.resize(frame, size) for frame in frames]
        race("s2l1 at {}x{}".format(*size), resized, yolox, {"stream": streaming(detector, 7)})


def exports(bench: footage.Bench, yolox: Run) -> None:
    for name in ("s2l1", "cam0"):
        model, options = bench.model(name), onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        for suffix in (".pt", ".onnx"):
            footage.run_command("export", model, "-o", model.with_suffix(suffix))
        script = torch.jit.load(model.with_suffix(".pt"))
        session = onnxruntime.InferenceSession(model.with_suffix(".onnx"), options)
        runners = {
            "uncompiled": tiledet.load(model, compiled=False),
            "TorchScript": lambda frame, script=script: script(torch.from_numpy(frame)),
            "ONNX": lambda frame, session=session: session.run(None, {"frame": frame}),
        }
        race(name, list(islice(bench.frames(name), 2 * TURN)), yolox, runners)


def commands(bench: footage.Bench, yolox: Run) -> None:
    model, video, output = bench.model("s2l1"), bench.source("s2l1"), bench.work / "found.jsonl"
    frames, site = list(bench.frames("s2l1")), bench.work / "site.yaml"
    write_image(bench.work / "frame.png", frames[0])
    loaded(model)
    peer = len(frames) * _seconds(partial(yolox, frames[0]))
    print(f"YOLOX-nano, {len(frames)} frames: {peer:.1f} s")
    print(f"tiledet --help: {footage.run_command('--help')[0]:.2f} s")
    seconds, _ = footage.run_command("detect", model, bench.work / "frame.png", "-o", output)
    print(f"detect, one image: {seconds:.1f} s")
    seconds, memory = footage.run_command("detect", model, video, "-o", output)
    print(f"detect, video: {seconds:.1f} s = {seconds / peer:.2f}, in {memory:.0f} MB")
    site.write_text(f"cameras: [{{id: a, model: '{model.absolute()}', source: '{video.absolute()}'}}]")
    print(f"watch, first event: {_first_line('watch', model, video):.1f} s")
    print(f"watch SITE, first event: {_first_line('watch', site):.1f} s", flush=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        usual, os.environ["TILEDET_CACHE"] = os.environ.get("TILEDET_CACHE", ""), cache
        seconds, _ = footage.run_command("detect", model, video, "-o", output)
        print(f"detect, video, with nothing compiled on the machine: {seconds:.1f} s = {seconds / peer:.2f}")
        footage.run_python("-c", "import sys, tiledet; tiledet.load(sys.argv[1]).wait_for_compiler()", model)
        os.environ["TILEDET_CACHE"] = usual


def large(bench: footage.Bench, yolox: Run) -> None:
    """A 4K file through `detect`, without the seconds that it takes to start, beside decoding alone."""
    model, clips = bench.model("s2l1"), {count: bench.work / f"4k-{count}.mp4" for count in (10, 160)}
    for count, clip in clips.items():
        if not clip.exists():
            encoding = f"-frames {count} -vf scale=3840:2880 -preset veryfast -pix_fmt yuv420p".split()
            subprocess.run(["ffmpeg", "-v", "error", "-i", bench.source("s2l1"), *encoding, clip], check=True)

    def to_planes(clip: Path) -> None:
        with av.open(clip) as container:
            container.streams.video[0].cctx.thread_type = "AUTO"
            sum(1 for _ in container.decode(video=0))

    loaded(model)
    runners = {
        "decoding to YUV": to_planes,
        "decoding to RGB": lambda clip: sum(1 for _ in open_source(clip)),
        "detect": lambda clip: footage.run_command("detect", model, clip, "-o", bench.work / "found.jsonl"),
    }
    for name, run in runners.items():
        short, long = (_seconds(partial(run, clip), repeats=2) for clip in clips.values())
        print(f"3840x2880, {name}: {1000 * (long - short) / np.ptp([*clips]):.1f} ms a frame", flush=True)


def scaling(bench: footage.Bench, yolox: Run) -> None:
    """Models of ever larger empty views, with the weights that ship."""
    for size, height, smallest in (((320, 240), 4, 0.2), ((1920, 1080), 12, 0.06), ((3840, 2160), 40, 0.035)):
        camera = Camera.mounted(size=size, position=(0, 0, height), heading_deg=0, tilt_deg=30, fov_deg=55)
        scene = Scene(camera, cv2.resize(next(bench.frames("s2l1")), size))
        words = [f"recipe.tiling.smallest={smallest}", "recipe.tiling.most_person_px=48"]
        recipe = load_settings("train", words)["recipe"]
        module = untrained(scene, tile_floor(scene, **recipe["tiling"]), recipe)
        start_from_pretrained(module)
        save_model(bench.work / "untrained.tiledet", module, scene)
        run = loaded(bench.work / "untrained.tiledet")
        race(f"{len(module.seats)} tiles, {size[1]}p", [scene.background] * 20, yolox, {"stills": run})


def _first_line(*words: object) -> float:
    """The seconds until a command prints."""
    start, command = time.perf_counter(), [sys.executable, "-m", "tiledet", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        seconds = time.perf_counter() - start
        process.kill()
    return seconds


def _seconds(step: Callable[[], object], repeats: int = 20) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    parts = {part.__name__: part for part in (streams, exports, commands, large, scaling)}
    parser = footage.parser(__doc__)
    parser.add_argument("--yolox", type=Path, metavar="ONNX", required=True)
    parser.add_argument("--cores", type=int, default=2, help="that each detector gets (default: %(default)s)")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    os.environ["OMP_NUM_THREADS"] = str(args.cores)  # for the commands
    torch.set_num_threads(args.cores)
    cv2.setNumThreads(args.cores)
    yolox = peers.YoloxNano(args.yolox, args.cores, min_score=0.3)
    for name in args.only:
        parts[name](footage.Bench(args.data, args.work), yolox)


if __name__ == "__main__":
    main()
