"""A real network camera on 127.0.0.1 for the tests and the soak: ffmpeg publishing to MediaMTX."""

import json
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

PASSWORD = "hunter2secret"
IS_AVAILABLE = all(map(shutil.which, ["mediamtx", "ffmpeg"]))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def encode(arguments: list[str], clip: Path) -> Path:
    """Encode what ffmpeg's `arguments` describe as cameras do: H.264, no B-frames, frequent key frames."""
    codec = ["-c:v", "libx264", "-preset", "ultrafast", "-g", "10", "-pix_fmt", "yuv420p", "-an"]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *arguments, *codec, clip], check=True)
    return clip


class LoopbackCamera:
    """Plays a clip in a loop, at its own rate, as RTSP behind a password."""

    def __init__(self, folder: Path) -> None:
        self._port = free_port()
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/view"
        self._processes: list[subprocess.Popen] = []
        self._settings = folder / "mediamtx.yml"
        user = {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "publish"}, {"action": "read"}]}
        settings = {
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            "readTimeout": "60s",
            "writeTimeout": "60s",
            "logLevel": "error",
            "authInternalUsers": [user],
            "paths": {"view": {}},
        }
        self._settings.write_text(json.dumps(settings))

    def start(self, clip: Path) -> None:
        self._run("mediamtx", self._settings)
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self._port)) == 0:
                    break
            time.sleep(0.05)
        else:
            raise TimeoutError("MediaMTX did not start")
        play = ["-v", "error", "-re", "-stream_loop", "-1", "-i", clip, "-c", "copy"]
        self._run("ffmpeg", *play, "-f", "rtsp", "-rtsp_transport", "tcp", self.url)

    def stop(self) -> None:
        """Cut the power."""
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    def stall(self) -> None:
        """Freeze the server, which leaves its connections open and silent."""
        self._processes[0].send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._processes[0].send_signal(signal.SIGCONT)

    def _run(self, *command: str | Path) -> None:
        quiet = subprocess.DEVNULL
        self._processes.append(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))
