from urllib.parse import unquote, urlsplit

import pytest

from tiledet.errors import InputError
from tiledet.formats.address import hide_passwords, looks_like_address, stream_url
from tiledet.formats.camera_feed import CameraFeed


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("rtsp://admin:secret@cam.example:554/live", "rtsp://cam.example:554"),
        (" rtsp://admin:secret@cam.example/live\n", "rtsp://cam.example"),
        ("rtsp://admin:se@cret@cam.example/live", "rtsp://cam.example"),
        ("rtsp://admin:12/cret@cam.example/live", "rtsp://..."),
        ("rtsp://admin:se#cret@cam.example/live", "rtsp://cam.example"),
        ("http://cam.example/video?password=se@cret", "http://..."),
        ("rtsp://cam.example/user=admin&password=secret", "rtsp://cam.example"),
        ("HTTPS://[::1]:8443?token=secret", "https://[::1]:8443"),
        ("0", "camera 0"),
    ],
)
def test_the_name_holds_no_secret(source, name):
    assert CameraFeed(source).name == name


@pytest.mark.parametrize("password", ["a#b", "12#3", "a@b#c", "a/b?c", "a b", "a:b", "[a]", "é+&"])
def test_a_password_may_be_typed_as_it_is_or_encoded(password):
    url = stream_url(f"rtsp://me@example.org:{password}@cam.example:554/live?a=1")
    parts = urlsplit(url)
    assert (unquote(parts.username), unquote(parts.password)) == ("me@example.org", password)
    assert url.endswith("@cam.example:554/live?a=1")
    assert stream_url(url) == url


@pytest.mark.parametrize("url", ["http://cam.example:80/a?b=c@d", "http://[::1]/a@b", "udp://@:1234"])
def test_an_address_without_a_login_is_left_alone(url):
    assert stream_url(url) == url


def test_a_mistyped_scheme_is_refused_at_once():
    with pytest.raises(InputError, match=r"^rstp://cam\.example: .* must start with rtsp://"):
        CameraFeed("rstp://admin:secret@cam.example/live")


@pytest.mark.parametrize(
    "text", ["cam:1.mp4", r"C:\me@home\a.mp4", "a@2x.png", "tcp/a.mp4", "trainer.max_epochs=2"]
)
def test_a_files_name_is_no_address(text):
    assert not looks_like_address(text)
    assert hide_passwords(text) == text
