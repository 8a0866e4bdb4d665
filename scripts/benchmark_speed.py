"""Every interface's speed beside YOLOX-nano's on ONNX Runtime, taking turns in one run.

python scripts/benchmark_speed.py DATA WORK --yolox yolox_nano.onnx
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import footage
import numpy as np
import onnxruntime
import peers
import torch
from torch.utils.flop_counter import FlopCounterMode

import tiledet
from tiledet.cli.settings import load_settings
from tiledet.deploy.model_file import save_model
from tiledet.formats.frames import write_image
from tiledet.scene.camera import Camera
from tiledet.scene.scene import Scene
from tiledet.scene.tiling import tile_floor
from tiledet.training.tiles import untrained

TURN = 40  # frames
Run = Callable[[np.ndarray], object]


def race(title: str, frames: Sequence[np.ndarray], yolox: Run, runners: dict[str, Run]) -> dict[str, float]:
    """Print each runner's milliseconds from decoded frame to final boxes, and return their means."""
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
        median, slow = np.percentile(each[3:], [50, 99])
        print(
            f"{title:<22}{name:<13}median {median:6.2f} ms = {median / peer:5.2f}x, "
            f"99% {slow:6.2f} ms = {slow / peer:5.2f}x",
            flush=True,
        )
    return {name: float(np.mean(each[3:])) for name, each in times.items()}


def streaming(detector, fps: float) -> Run:
    stream, clock = detector.stream(), iter(np.arange(10**6) / fps)
    return lambda frame: stream(frame, next(clock))


def exported(model: Path) -> dict[str, Run]:
    for suffix in (".pt", ".onnx"):
        footage.run_command("export", model, "-o", model.with_suffix(suffix))
    script, session = (
        torch.jit.load(model.with_suffix(".pt")),
        onnxruntime.InferenceSession(model.with_suffix(".onnx")),
    )
    return {
        "TorchScript": lambda frame: script(torch.from_numpy(frame)),
        "ONNX": lambda frame: session.run(None, {"frame": frame}),
    }


def sequences(bench: footage.Bench, yolox: Run) -> None:
    for name in ("s2l1", "s2l2", "cam0"):
        detector, frames = tiledet.load(bench.model(name)), list(bench.frames(name))
        frames = frames if len(frames) > 100 else (frames + frames[::-1]) * 2
        race(
            name,
            frames,
            yolox,
            {"stream": streaming(detector, footage.FOOTAGE[name].fps), "stills": detector},
        )
        if name != "s2l2":
            eager = tiledet.load(bench.model(name), compiled=False)
            race(name, frames[:80], yolox, {"eager": eager, **exported(bench.model(name))})

    detector, frames = tiledet.load(bench.model("s2l1")), list(islice(bench.frames("s2l1"), 80))
    noise = np.random.default_rng(0).normal(0, 3, (20, *detector.scene.background.shape))
    empty = list((detector.scene.background + noise).clip(0, 255).astype(np.uint8))
    race("empty, with noise", empty * 8, yolox, {"stream": streaming(detector, 7)})
    for size in ((320, 240), (3840, 2880)):
        resized = [cv2.resize(frame, size) for frame in frames[:TURN]]
        race("s2l1 at {}x{}".format(*size), resized, yolox, {"stream": streaming(detector, 7)})


def commands(bench: footage.Bench) -> None:
    model, image, output = bench.model("s2l1"), bench.work / "frame.png", bench.work / "found.jsonl"
    write_image(image, next(bench.frames("s2l1")))
    print(f"tiledet --help: {footage.run_command('--help')[0]:.2f} s")
    print(f"detect, one image: {footage.run_command('detect', model, image, '-o', output)[0]:.2f} s")
    start_up, _ = footage.run_python("-c", "import sys, tiledet; tiledet.load(sys.argv[1]).stream()", model)
    _, torch_alone = footage.run_python("-c", "import torch")
    run, start = streaming(tiledet.load(model), 10), time.perf_counter()
    frames = list(bench.frames("s2l1"))
    for frame in frames:
        run(frame)
    parts = time.perf_counter() - start
    seconds, memory = footage.run_command("detect", model, bench.source("s2l1"), "-o", output)
    print(
        f"detect, video: {seconds - start_up:.2f} s after start-up = "
        f"{(seconds - start_up) / parts:.2f}x decoding plus detection"
    )
    _, cafe_memory = footage.run_command("detect", bench.model("cam0"), bench.source("cam0"), "-o", output)
    print(
        f"detect's memory above torch's: "
        f"s2l1 {memory - torch_alone:.0f} MB, cafe {cafe_memory - torch_alone:.0f} MB"
    )


def scaling(bench: footage.Bench, yolox: Run) -> None:
    """Untrained models of ever larger views. A still's time does not depend on the weights."""
    for size, height, smallest in (((320, 240), 4, 0.2), ((1920, 1080), 12, 0.06), ((3840, 2160), 40, 0.02)):
        camera = Camera.mounted(size=size, position=(0, 0, height), heading_deg=0, tilt_deg=30, fov_deg=55)
        scene = Scene(camera, np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8))
        recipe = load_settings("train", [f"recipe.tiling.smallest={smallest}"])["recipe"]
        torch.manual_seed(0)
        module = untrained(scene, tile_floor(scene, **recipe["tiling"]), recipe)
        save_model(bench.work / "untrained.tiledet", module, scene)
        run = tiledet.load(bench.work / "untrained.tiledet")
        race(f"{len(module.seats)} tiles, {size[1]}p", [scene.background] * 20, yolox, {"stills": run})


def stages(bench: footage.Bench) -> None:
    """What a whole S2L1 frame needs, and the least time that this machine could take for it."""
    module = tiledet.load(bench.model("s2l1"), compiled=False).module
    frame = torch.from_numpy(next(bench.frames("s2l1")))
    square, block = torch.rand(1024, 1024), torch.rand(2**20)
    flops, bandwidth = (
        2 * 1024**3 / _seconds(partial(torch.mm, square, square)),
        2**23 / _seconds(block.clone),
    )
    print(f"This machine: {flops / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.0f} GB/s")
    cells = module.extractor(frame)
    inputs = module.inputs(cells, module.background)[None]
    features, tables = module.layer(inputs), [*module.extractor.strip.buffers()]
    for name, step, touched in (
        ("strip and HOG", partial(module.extractor, frame), [frame, *tables, cells]),
        ("comparison", partial(module.inputs, cells, module.background), [cells, cells, inputs]),
        (
            "learned layer",
            partial(module.layer, inputs),
            [inputs, *[features] * (2 * len(module.layer.stages) - 1)],
        ),
        (
            "heads, selection",
            partial(module.decode, features, module.corners, module.threshold),
            [features, *module.bank.parameters()],
        ),
    ):
        with FlopCounterMode(display=False) as counter:
            step()
        operations, size = counter.get_total_flops(), sum(each.nbytes for each in touched)
        floor = 1000 * max(operations / flops, size / bandwidth)
        print(
            f"{name:<18}{operations / 1e6:5.0f} MFLOP {size / 1e6:5.1f} MB  "
            f"floor {floor:.2f} ms, eager {1000 * _seconds(step):.2f} ms"
        )


def _seconds(step: Callable[[], object]) -> float:
    times = []
    for _ in range(20):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    parts = ["sequences", "commands", "stages", "scaling"]
    parser = footage.parser(__doc__)
    parser.add_argument("--yolox", type=Path, metavar="ONNX", required=True)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    bench, yolox = footage.Bench(args.data, args.work), peers.YoloxNano(args.yolox, min_score=0.3)
    runs = [
        partial(sequences, bench, yolox),
        partial(commands, bench),
        partial(stages, bench),
        partial(scaling, bench, yolox),
    ]
    for name, run in zip(parts, runs, strict=True):
        if name in args.only:
            run()


if __name__ == "__main__":
    main()
