import itertools
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest

from scripts.loopback_camera import IS_AVAILABLE, PASSWORD, LoopbackCamera, encode
from tiledet.errors import InputError
from tiledet.formats import camera_feed
from tiledet.formats.camera_feed import CameraFeed, Offline, Online
from tiledet.formats.frames import Frame, open_source, video_writer


@pytest.fixture
def camera(tmp_path):
    if not IS_AVAILABLE:
        pytest.skip("needs mediamtx and ffmpeg")
    server = LoopbackCamera(tmp_path)
    yield server
    server.stop()


def red_clip(folder, size="160x120"):
    return encode(["-f", "lavfi", "-i", f"color=red:size={size}:rate=25:duration=2"], folder / f"{size}.mp4")


def next_notice(events):
    """The next item that is not a frame, within ten seconds of frames."""
    return next(item for item in itertools.islice(events, 250) if not isinstance(item, Frame))


@contextmanager
def http_server(respond):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                respond(self)
            except ConnectionError:
                return

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}/video?token={PASSWORD}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("rtsp://admin:secret@cam.example:554/live", "rtsp://cam.example:554"),
        ("rtsp://admin:se@cret@cam.example/live", "rtsp://cam.example"),
        ("rtsp://admin:12/cret@cam.example/live", "rtsp://..."),
        ("rtsp://admin:se#cret@cam.example/live", "rtsp://..."),
        ("http://cam.example/video?password=se@cret", "http://..."),
        ("rtsp://cam.example/user=admin&password=secret", "rtsp://cam.example"),
        ("HTTPS://[::1]:8443?token=secret", "HTTPS://[::1]:8443"),
        ("0", "camera 0"),
    ],
)
def test_the_name_holds_no_secret(source, name):
    assert CameraFeed(source).name == name


def test_a_mistyped_scheme_is_refused_at_once():
    with pytest.raises(InputError, match=r"^rstp://cam\.example: is neither"):
        CameraFeed("rstp://admin:secret@cam.example/live")


def test_a_stopped_and_a_stalled_camera_are_reported_and_rejoined(camera, tmp_path, capfd):
    with closing(CameraFeed(camera.url, timeout=2).events()) as events:
        assert isinstance(next(events), Offline)
        camera.start(red_clip(tmp_path))
        assert isinstance(next(events), Online)
        first = next(events)
        assert first.image.shape == (120, 160, 3)
        assert first.image[60, 80] == pytest.approx([255, 0, 0], abs=5)

        camera.stop()
        assert next_notice(events).reason == "connection lost"
        camera.start(red_clip(tmp_path, "320x240"))
        assert isinstance(next(events), Online)
        second = next(events)
        assert second.image.shape == (240, 320, 3)
        assert second.number > first.number and second.time > first.time

        camera.stall()
        assert next_notice(events).reason == "no frame for 2 s"
        camera.resume()
        assert isinstance(next(events), Online)
        assert isinstance(next(events), Frame)
    pass
    assert capfd.readouterr() == ("", "")


def test_a_wrong_password_is_one_line_without_it(camera, tmp_path, capfd, monkeypatch):
    camera.start(red_clip(tmp_path))
    monkeypatch.setenv("OPENCV_FFMPEG_LOGLEVEL", "56")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_DEBUG)
    with pytest.raises(InputError, match=r"^rtsp://127\.0\.0\.1:\d+: no video") as error:
        next(iter(open_source(camera.url.replace(PASSWORD, "mistyped"))))
    assert "mistyped" not in str(error.value)
    assert capfd.readouterr() == ("", "")


def test_a_slow_reader_gets_the_newest_frame():
    sent = 0

    def motion_jpeg(request):
        nonlocal sent
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace;boundary=next")
        request.end_headers()
        for sent in range(250):
            jpeg = cv2.imencode(".jpg", np.full((48, 64, 3), sent, np.uint8))[1].tobytes()
            head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg + b"\r\n")
            time.sleep(0.02)

    with http_server(motion_jpeg) as url, closing(iter(CameraFeed(url))) as frames:
        first = next(frames)
        awaited = sent + 40
        while sent < awaited:
            time.sleep(0.05)
        later = next(frames)
    assert later.image.mean() > awaited - 15
    assert later.number - first.number > 25


def test_a_recording_behind_a_url_is_read_whole_and_ends(tmp_path):
    with video_writer(tmp_path / "clip.avi", 10) as write:
        for level in range(0, 200, 10):
            write(np.full((48, 64, 3), level, np.uint8))

    def whole_file(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write((tmp_path / "clip.avi").read_bytes())

    with http_server(whole_file) as url:
        source = open_source(url)
        frames = list(itertools.islice(source, 50))
        assert source.fps == 10
    assert [frame.number for frame in frames] == list(range(1, 21))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / 10)


def test_retries_slow_down(monkeypatch):
    monkeypatch.setattr(camera_feed, "FIRST_RETRY", 0.05)
    attempts = []

    def refuse(request):
        attempts.append(time.monotonic())
        request.send_error(503)

    with http_server(refuse) as url, closing(CameraFeed(url).events()) as events:
        assert isinstance(next(events), Offline)
        time.sleep(1.6)
    assert 2 <= len(attempts) <= 7  # at a steady rate there would be 32
