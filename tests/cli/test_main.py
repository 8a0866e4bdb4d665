import logging
from types import SimpleNamespace

import pytest

from tiledet.cli import main as cli
from tiledet.errors import InputError

URL = "rtsp://admin:hunter2@cam.example/live"
MISTYPED = [
    "rtsp:/admin:hunter2@cam.example/live",
    "rtsp//admin:hunter2@cam.example/live",
    "admin:hunter2@cam.example/live",
    "a:hunter2/x@cam.example",
    "cam.example/video?token=hunter2",
    "cam.example/user=admin_password=hunter2",
    "rtsp:/cam.example/hunter2",
    " rstp://admin:hunter2@cam.example/live",
    "'rtsp://admin:hunter2@cam.example/live'",
    "https://admin:hunter2",
    "admin:hunter2" + "x" * 300 + "@cam.example",
]


def failure(capfd, *words):
    """All that a command prints as it fails."""
    try:
        status = cli.main(words)
    except SystemExit as exit:
        status = exit.code
    assert status
    return "".join(capfd.readouterr())


@pytest.mark.parametrize("address", MISTYPED)
def test_a_mistyped_address_is_refused_without_its_password(capfd, address):
    (line,) = failure(capfd, "detect", "model", address, "-o", "out.txt").splitlines()
    assert "address" in line and "hunter2" not in line


@pytest.mark.parametrize("address", [URL, "rtsp://admin:hunter2\\'@cam.example", *MISTYPED])
def test_a_misplaced_address_is_never_printed_or_made_a_file(capfd, tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    for words in [
        [address],
        ["detect", address, "model", "-o", "out.txt"],
        ["detect", "model", "a.mp4", "-o", address],
        ["detect", "model", "a.mp4", f"-o{address}"],
        ["detect", "model", "a.mp4", "-o", "out.txt", address],
        ["detect", "model", "a.mp4", "-o", "out.txt", "--fps", address],
        ["detect", "model", "a.mp4", "-o", "out.txt", f"--fps={address}"],
        ["detect", "model", "a.mp4", "-o", "out.txt", f"--url={address}"],
        ["watch", address, "model"],
        ["watch", address],
        ["evaluate", address, address],
    ]:
        assert "hunter2" not in failure(capfd, *words), words
    assert not list(tmp_path.iterdir())


def test_a_password_that_the_shell_split_is_not_printed(capfd):
    words = ["detect", "model", "rtsp://admin:open", "sesame", "now@cam.example", "-o", "out.txt"]
    assert not {"open", "sesame", "now"} & set(failure(capfd, *words).replace("@", " ").split())


def test_a_missing_library_is_named(capfd, monkeypatch):
    monkeypatch.setattr(cli, "import_module", lambda name: __import__("not_installed"))
    assert "train needs not_installed, which is not installed" in failure(capfd, "train")


def test_a_password_that_a_command_lets_slip_is_left_out(capfd, monkeypatch):
    def run(args):
        logging.getLogger("tiledet.careless").warning("trying %s", URL)
        raise InputError(f"{URL}: failed")

    careless = SimpleNamespace(add_arguments=lambda parser: None, run=run)
    monkeypatch.setattr(cli, "import_module", lambda name: careless)
    assert failure(capfd, "serve").count("rtsp://...@cam.example/live") == 2
