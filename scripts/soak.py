"""Run `tiledet watch` on an RTSP camera on loopback that is cut off and frozen, and follow its memory.

    python scripts/soak.py MODEL VIDEO

VIDEO is footage from the model's camera. Needs mediamtx and ffmpeg. Exits with 1 unless every fault is
reported, none is invented, the password stays hidden, and memory ends within 5% of its early value.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import psutil
from loopback_camera import PASSWORD, LoopbackCamera, encode

PATIENCE = 300  # s without the awaited event; the first frame may wait for the model to be compiled


class Watcher:
    """A `tiledet watch` process, and a count of its events by kind."""

    def __init__(self, *arguments: str | Path) -> None:
        command = [Path(sys.executable).with_name("tiledet"), "watch", *arguments]
        self.process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.counts: Counter[str] = Counter()
        threading.Thread(target=self._read, daemon=True).start()

    def wait_for(self, kind: str, count: int) -> None:
        seen, deadline = self.counts[kind], time.monotonic() + PATIENCE
        while self.counts[kind] < count:
            if self.counts[kind] > seen:
                seen, deadline = self.counts[kind], time.monotonic() + PATIENCE
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"no {kind!r} event number {seen + 1} came: {dict(self.counts)}")
            time.sleep(0.05)

    def megabytes(self) -> float:
        """Without the libraries' pages, which the system may take back and so hide a leak."""
        memory = self.process.memory_info()
        return (memory.rss - memory.shared) / 1e6

    def _read(self) -> None:
        for line in self.process.stdout:
            self.counts["leak"] += PASSWORD in line
            if line.startswith("{"):
                self.counts[json.loads(line)["event"]] += 1
            else:
                print(line, end="", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=100_000, help="to be detected, not just received")
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--fps", type=int, default=100, help="the rate at which the camera sends")
    args = parser.parse_args()

    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        clip = encode(["-r", str(args.fps), "-i", str(args.video.absolute())], folder / "clip.mp4")
        camera = LoopbackCamera(folder)
        cleanup.callback(camera.stop)
        camera.start(clip)
        watcher = Watcher(args.model, camera.url, "--summary", folder / "summary")
        cleanup.callback(watcher.process.wait)
        cleanup.callback(watcher.process.terminate)

        early = args.frames // 20
        watcher.wait_for("people", early)
        baseline, outages_before = watcher.megabytes(), watcher.counts["camera offline"]
        print(f"frame {early}: {baseline:.0f} MB", flush=True)
        kinds: list[tuple[Callable[[], None], Callable[[], None]]] = [
            (camera.stop, lambda: camera.start(clip)),
            (camera.stall, camera.resume),
        ]
        for fault in range(1, args.faults + 1):
            watcher.wait_for("people", early + (args.frames - early) * fault // (args.faults + 1))
            offline, online = watcher.counts["camera offline"], watcher.counts["camera online"]
            fail, repair = kinds[fault % 2]
            start = time.monotonic()
            fail()
            watcher.wait_for("camera offline", offline + 1)
            noticed = time.monotonic()
            repair()
            watcher.wait_for("camera online", online + 1)
            print(
                f"frame {watcher.counts['people']}: {fail.__name__} reported in {noticed - start:.1f} s,"
                f" back in {time.monotonic() - noticed:.1f} s, {watcher.megabytes():.0f} MB",
                flush=True,
            )
        watcher.wait_for("people", args.frames)
        final, counts = watcher.megabytes(), watcher.counts.copy()

    outages, growth = counts["camera offline"] - outages_before, final / baseline - 1
    print(f"frame {args.frames}: {final:.0f} MB ({growth:+.1%}); {outages} outages for {args.faults} faults")
    print(
        f"{counts['camera moved']} false reports of a moved camera; {counts['leak']} lines with the password"
    )
    return int(growth > 0.05 or outages != args.faults or counts["camera moved"] + counts["leak"] > 0)


if __name__ == "__main__":
    sys.exit(main())
