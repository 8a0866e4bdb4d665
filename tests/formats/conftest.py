import shutil
import subprocess

import pytest


@pytest.fixture
def ffmpeg(tmp_path):
    """Makes a clip with the real tool: by default 6 s of its 160x120 test picture, at 10 frames a second."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")

    def make(name, options="", picture="testsrc=size=160x120:rate=10:duration=6"):
        source = ["-f", "lavfi", "-i", picture] if isinstance(picture, str) else ["-i", picture]
        command = ["ffmpeg", "-v", "error", "-nostdin", *source, "-pix_fmt", "yuv420p", *options.split()]
        subprocess.run([*command, tmp_path / name], check=True, capture_output=True)
        return tmp_path / name

    return make
