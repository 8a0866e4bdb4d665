"""How many cameras `tiledet serve` carries on this machine, and how many YOLOX-nano could.

    python scripts/benchmark_cameras.py DATA WORK --yolox yolox_nano.onnx --cameras 24 32

Each camera is an RTSP connection on loopback to PETS09-S2L1, as H.264 at 10 frames a second, with a model
file of its own. Their server shares the cores. Needs mediamtx and ffmpeg.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from urllib.request import urlopen

import av
import footage
import peers
import psutil
from loopback_camera import LoopbackCamera, encode, free_port

import tiledet

FPS = 10
SETTLING, MEASURED = 5, 20  # s


def serve(model: Path, url: str, count: int, folder: Path) -> None:
    entries = [
        {"id": f"c{index}", "model": str(shutil.copy(model, folder / f"{index}.tiledet")), "source": url}
        for index in range(count)
    ]
    site, port, start = folder / f"{count}.yaml", free_port(), time.monotonic()
    site.write_text(json.dumps({"cameras": entries}))

    def frames(fate: str) -> list[int]:
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/api/state") as answer:
            return [tally[fate] for tally in json.load(answer)["frames"].values()]
        return [0]

    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "tiledet", "serve", site, "--port", str(port)]
        service = psutil.Popen(command, stdout=log, stderr=log)
    try:
        starts = []
        for have_started in (any, all):
            while not have_started(frames("judged")):
                if service.poll() is not None:
                    sys.exit((folder / "log").read_text())
                time.sleep(0.2)
            starts.append(time.monotonic() - start)
        time.sleep(SETTLING)
        service.cpu_percent()
        before = sum(frames("judged")), sum(frames("skipped"))
        time.sleep(MEASURED)
        judged, skipped = sum(frames("judged")) - before[0], sum(frames("skipped")) - before[1]
        print(
            f"{count} cameras: {judged / MEASURED:.0f} frames a second, "
            f"{skipped / (judged + skipped):.1%} skipped, "
            f"{service.cpu_percent() / 100:.2f} cores, {service.memory_info().rss / 1e9:.2f} GB; "
            f"the first ran after {starts[0]:.1f} s, and all after {starts[1]:.1f} s",
            flush=True,
        )
    finally:
        service.kill()


def yolox_cameras(weights: Path, clip: Path, frames: int = 200) -> float:
    """With a thread on each core that only decodes and detects, which is its best case."""
    detectors = [peers.YoloxNano(weights, threads=1, min_score=0.3) for _ in os.sched_getaffinity(0)]

    def play(detector: peers.YoloxNano) -> None:
        with av.open(clip) as container:
            container.streams.video[0].cctx.thread_count = 1
            for picture in islice(container.decode(video=0), frames):
                detector(picture.to_ndarray(format="rgb24"))

    start = time.perf_counter()
    with ThreadPoolExecutor(len(detectors)) as pool:
        list(pool.map(play, detectors))
    return len(detectors) * frames / (time.perf_counter() - start) / FPS


def main() -> None:
    parser = footage.parser(__doc__)
    parser.add_argument("--yolox", type=Path, metavar="ONNX", required=True)
    parser.add_argument("--cameras", type=int, nargs="+", default=[32])
    args = parser.parse_args()
    bench = footage.Bench(args.data, args.work)
    model = bench.model("s2l1")
    tiledet.load(model).wait_for_compiler()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        clip = encode(["-r", str(FPS), "-i", str(bench.source("s2l1"))], folder / "sent.mp4")
        print(f"YOLOX-nano: {yolox_cameras(args.yolox, clip):.1f} cameras", flush=True)
        camera = LoopbackCamera(folder)
        cleanup.callback(camera.stop)
        camera.start(clip)
        for count in args.cameras:
            serve(model, camera.url, count, folder)


if __name__ == "__main__":
    main()
