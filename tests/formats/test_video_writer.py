import base64
import shutil

import numpy as np
import pytest
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from tiledet.errors import InputError
from tiledet.formats.frames import video_writer

PLAY_TO_THE_END = """
const done = arguments[1], video = document.createElement("video");
video.muted = true;
video.src = "data:video/mp4;base64," + arguments[0];
video.onerror = () => done(video.error.message);
video.onended = () => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(video, 0, 0, 1, 1);
  done([video.videoWidth, video.videoHeight, video.duration, ...pen.getImageData(0, 0, 1, 1).data]);
};
video.play();
"""


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium")
def test_a_browser_plays_the_video_in_its_colours(tmp_path):
    with video_writer(tmp_path / "a.mp4", 10) as write:
        for colour in [(0, 0, 0)] * 4 + [(200, 120, 30)]:
            write(np.full((49, 65, 3), colour, np.uint8))
    video = (tmp_path / "a.mp4").read_bytes()
    assert video.index(b"moov") < video.index(b"mdat")  # so it plays while it loads

    options = ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(argument)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")  # offline
    with Chrome(options, ChromeService(shutil.which("chromedriver"))) as browser:
        played = browser.execute_async_script(PLAY_TO_THE_END, base64.b64encode(video).decode())
    assert played[:3] == [66, 50, 0.5]
    assert played[3:6] == pytest.approx([200, 120, 30], abs=4)


def test_a_video_without_frames_is_not_written(tmp_path):
    with pytest.raises(InputError, match="no frame"), video_writer(tmp_path / "a.mp4", 10):
        pass
    assert not list(tmp_path.iterdir())
