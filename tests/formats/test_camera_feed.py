import base64
import itertools
import queue
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from scripts.loopback_camera import IS_AVAILABLE, PASSWORD, LoopbackCamera, encode
from tiledet.errors import InputError
from tiledet.formats import camera_feed
from tiledet.formats.camera_feed import CameraFeed, Offline, Online
from tiledet.formats.certificates import Trust
from tiledet.formats.frames import Frame, open_source

pytestmark = pytest.mark.filterwarnings("ignore::av.error.UnusedOptionWarning")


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
def http_server(respond, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                respond(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls, tls.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http{'s' if tls else ''}://admin:{PASSWORD}@127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()


def send(request, body, length=None):
    request.send_response(200)
    if length:
        request.send_header("Content-Length", length)
    request.end_headers()
    request.wfile.write(body)


def jpeg(level=100):
    return cv2.imencode(".jpg", np.full((48, 64, 3), level, np.uint8))[1].tobytes()


def send_motion_jpeg(request, levels, fps):
    request.send_response(200)
    request.send_header("Content-Type", "multipart/x-mixed-replace;boundary=next")
    request.end_headers()
    start = time.monotonic()
    for count, picture in enumerate(map(jpeg, levels), 1):
        head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n"
        request.wfile.write(head.encode() + picture + b"\r\n")
        time.sleep(max(0, start + count / fps - time.monotonic()))


def certificate(path, options=""):
    """A camera's own: it signs it itself."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=IPC {options}"
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    return path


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
    assert capfd.readouterr() == ("", "")


def test_a_wrong_password_is_one_line_without_it(camera, tmp_path, capfd):
    camera.start(red_clip(tmp_path))
    with pytest.raises(InputError, match=r"^rtsp://127\.0\.0\.1:\d+: .*refuses the user name") as error:
        next(iter(open_source(camera.url.replace(PASSWORD, "mistyped"))))
    assert "mistyped" not in str(error.value) and error.value.__context__ is None
    assert capfd.readouterr() == ("", "")


def test_a_password_with_a_hash_reaches_the_camera():
    def guarded(request):
        if request.headers["Authorization"] == "Basic " + base64.b64encode(b"admin:a#b/c@d").decode():
            send(request, jpeg())
            return
        request.send_response(401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.end_headers()

    with http_server(guarded) as url:
        assert next(iter(open_source(url.replace(PASSWORD, "a#b/c@d")))).size == (64, 48)


def test_a_key_frame_may_take_longer_than_the_timeout(ffmpeg):
    clip = ffmpeg("a.ts", "-c:v libx264 -tune zerolatency -g 50 -sc_threshold 0 -vf setsar=3/2")
    stream = clip.read_bytes()
    with av.open(clip) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]

    def join_after_a_key_frame(request):
        send(request, stream[: starts[0]])
        for start, end in itertools.pairwise(starts[1:]):
            request.wfile.write(stream[start:end])
            time.sleep(0.1)

    with http_server(join_after_a_key_frame) as url, CameraFeed(url, timeout=4).events() as events:
        online, frame = next(events), next(events)
    assert isinstance(online, Online) and online.time > 4
    assert np.abs(frame.image.astype(int) - list(open_source(clip))[48 + frame.number + 1].image).mean() < 1


def test_a_slow_reader_gets_the_newest_frame():
    sent = []
    levels = (sent.append(level) or level for level in range(250))
    with (
        http_server(lambda request: send_motion_jpeg(request, levels, 50)) as url,
        closing(iter(CameraFeed(url))) as frames,
    ):
        first = next(frames)
        awaited = len(sent) + 40
        while len(sent) < awaited:
            time.sleep(0.05)
        later = next(frames)
    assert later.image.mean() > awaited - 15
    assert later.number - first.number > 25


def test_motion_jpeg_has_its_own_rate():
    with http_server(lambda request: send_motion_jpeg(request, range(250), 5)) as url:
        assert open_source(url).fps == pytest.approx(5, rel=0.3)


@pytest.mark.parametrize(("ending", "is_sized"), [("", True), (".jpg", False), ("?file=%25d.jpg", True)])
def test_a_url_of_one_picture_is_polled(ending, is_sized):
    levels = itertools.count(0, 10)

    def snapshot(request):
        picture = jpeg(next(levels) % 250)
        send(request, picture, is_sized and len(picture))

    with http_server(snapshot) as url, open_source(url + ending, fps=20).events() as events:
        online, *frames = itertools.islice(events, 5)
    assert isinstance(online, Online)
    assert [frame.image.mean() for frame in frames] == [10 * (frame.number - 1) for frame in frames]
    assert frames[-1].time >= 3 / 20


@pytest.mark.parametrize(
    ("name", "is_sized"), [("a.avi", False), ("a.mkv", True), ("a.h264", True), ("a.mp4", True)]
)
def test_a_recording_behind_a_url_is_read_whole_and_ends(ffmpeg, caplog, name, is_sized):
    clip = ffmpeg(name, "-c:v libx264 -movflags faststart").read_bytes()
    with http_server(lambda request: send(request, clip, is_sized and len(clip))) as url:
        source = open_source(url)
        frames = list(itertools.islice(source, 100))
        assert source.fps == 10
    assert [frame.number for frame in frames] == list(range(1, 61))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 10)
    assert not caplog.text


def test_a_recording_that_stalls_is_an_outage_and_is_taken_up_again(ffmpeg):
    clip, stalls, over = ffmpeg("a.avi").read_bytes(), [True], threading.Event()

    def stall_once(request):
        send(request, clip[: len(clip) // 2] if stalls else clip, len(clip))
        if stalls and stalls.pop():
            over.wait(60)

    with http_server(stall_once) as url:
        events = list(CameraFeed(url, timeout=1).events())
        over.set()
    _, offline, online = (event for event in events if not isinstance(event, Frame))
    assert offline.reason == "no frame for 1 s"
    assert 1 < offline.time == pytest.approx(online.time - 0.1)
    assert [event.number for event in events if isinstance(event, Frame)] == list(range(1, 61))


def test_a_recording_that_keeps_breaking_off_is_an_error(ffmpeg, monkeypatch):
    monkeypatch.setattr(camera_feed, "FIRST_RETRY", 0.01)
    clip = ffmpeg("a.avi").read_bytes()
    with (
        http_server(lambda request: send(request, clip[: len(clip) // 2], len(clip))) as url,
        pytest.raises(InputError, match="breaks off after frame"),
    ):
        list(open_source(url))


def test_a_certificate_must_be_vouched_for_or_the_cameras_own(tmp_path, monkeypatch):
    own, other = (certificate(tmp_path / f"{name}.pem") for name in ("own", "other"))
    named = certificate(tmp_path / "named.pem", "-addext subjectAltName=IP:127.0.0.1")
    requests = []

    def snapshot(request):
        requests.append(request.path)
        send(request, jpeg(), len(jpeg()))

    with http_server(snapshot, tls=own) as url:
        for trust in (None, other):
            with pytest.raises(InputError, match=r"certificate is not trusted .*--trust"):
                next(iter(open_source(url, trust=trust)))
        assert not requests
        assert next(iter(open_source(url, trust=own))).size == (64, 48)
        with pytest.raises(InputError, match=r"own\.key: holds no certificate"):
            open_source(url, trust=own.with_suffix(".key"))
    monkeypatch.setenv("SSL_CERT_FILE", str(named))  # as if it were one of the machine's authorities
    with http_server(snapshot, tls=named) as url:
        assert next(iter(open_source(url))).size == (64, 48)


@pytest.mark.parametrize("flags", ["independent_segments", "single_file"])
def test_the_trust_holds_for_the_parts_of_a_playlist(ffmpeg, tmp_path, flags):
    own = certificate(tmp_path / "own.pem")
    ffmpeg("a.m3u8", f"-g 20 -hls_playlist_type vod -hls_flags {flags}")
    logins = set()

    def part(request):
        logins.add(base64.b64decode(request.headers["Authorization"].split()[1]).decode())
        body = (tmp_path / request.path.rpartition("/")[2]).read_bytes()
        start, end = map(int, request.headers.get("Range", f"bytes=0-{len(body)}")[6:].split("-"))
        send(request, body[start : end + 1])

    with http_server(part, tls=own) as url:
        times = [frame.time for frame in open_source(f"{url}/a.m3u8", trust=own)]
    assert times == pytest.approx(np.arange(60) / 10)
    assert logins == {f"admin:{PASSWORD}"}


def test_ffmpeg_checks_the_certificate_too(tmp_path, monkeypatch):
    """Whoever lets the trial handshake through gains nothing."""
    own, other = (certificate(tmp_path / f"{name}.pem") for name in ("own", "other"))
    with http_server(lambda request: send(request, jpeg()), tls=own) as url:
        options = Trust(own).options(url, 30)
    monkeypatch.setattr(Trust, "options", lambda *_: options)
    with (
        http_server(lambda request: send(request, jpeg()), tls=other) as url,
        CameraFeed(url).events() as events,
    ):
        assert isinstance(next(events), Offline)


def test_a_local_camera_gives_rgb_until_it_is_unplugged(monkeypatch):
    pictures = queue.Queue()
    device = SimpleNamespace(read=lambda: (True, pictures.get()), release=lambda: None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: device)
    pictures.put(np.full((4, 4, 3), (255, 0, 0), np.uint8))
    with open_source("0", pixel_aspect=2).events() as events:
        assert isinstance(next(events), Online)
        assert np.array_equal(next(events).image, np.full((4, 8, 3), (0, 0, 255)))
        pictures.put(None)
        assert next(events).reason == "connection lost"
    pictures.put(None)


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
