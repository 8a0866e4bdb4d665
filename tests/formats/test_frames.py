import re
import shutil
import struct
import subprocess
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from tiledet.errors import InputError
from tiledet.formats import images
from tiledet.formats.frames import open_source, read_image, video_writer, write_image
from tiledet.formats.source import READ_AHEAD


def picture(level=200):
    """Red at the top left and black elsewhere, so that turns and swapped channels show."""
    rgb = np.zeros((48, 64, 3), np.uint8)
    rgb[:16, :16, 0] = level
    return rgb


def make_video(path, count=10):
    with video_writer(path, 10) as write:
        for index in range(count):
            write(picture(100 + 5 * index))
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a b,c=${d}%03d.mp4", "cam:1.mp4", "カフェ.MP4"])
def test_video_round_trip_under_any_name(tmp_path, monkeypatch, caplog, name):
    monkeypatch.chdir(tmp_path)
    source = open_source(make_video(name))
    read = list(source)
    assert (source.length, source.fps, source.is_sequence, source.is_live) == (10, 10, True, False)
    assert [frame.number for frame in read] == list(range(1, 11))
    assert [frame.time for frame in read] == pytest.approx(np.arange(10) / 10)
    assert read[-1].image[8, 8] == pytest.approx([145, 0, 0], abs=8)
    assert len(list(source)) == 10
    assert not caplog.text


def test_a_phone_video_is_turned_upright(tmp_path):
    video = bytearray(make_video(tmp_path / "a.mp4").read_bytes())
    matrix = video.index(b"tkhd") + 44
    video[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "a.mp4").write_bytes(video)
    image = next(iter(open_source(tmp_path / "a.mp4"))).image
    assert np.abs(image.astype(int) - np.rot90(picture(100), -1)).mean() < 3


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_frame_rate_keeps_its_times(tmp_path, caplog, suffix):
    path = tmp_path / f"uneven{suffix}"
    gap = ["-vf", "select='lt(n,3)+gt(n,26)'", "-vsync", "vfr", "-c:v", "mpeg4"]
    subprocess.run(["ffmpeg", "-i", make_video(tmp_path / "a.mp4", 30), *gap, path], check=True)
    assert [frame.time for frame in open_source(path)] == pytest.approx([0, 0.1, 0.2, 2.7, 2.8, 2.9])
    assert "cut off" not in caplog.text


def test_a_cut_off_video_gives_its_start_and_says_so(tmp_path, caplog, capfd):
    path = tmp_path / "a.avi"
    with video_writer(path, 10) as write:
        for image in np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8):
            write(image)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    count = len(list(open_source(path)))
    assert 5 < count < 30
    assert f"ends after frame {count} of 40, so it may be cut off" in caplog.text
    assert "mpeg4" not in "".join(capfd.readouterr())


def test_a_damaged_stretch_does_not_end_a_video(tmp_path, caplog):
    video = bytearray(make_video(tmp_path / "a.mp4", 30).read_bytes())
    starts = [match.start() for match in re.finditer(b"\0\0\1\xb6", video)]  # of MPEG-4's pictures
    video[starts[5] : starts[8]] = bytes(starts[8] - starts[5])
    (tmp_path / "a.mp4").write_bytes(video)
    assert [frame.number for frame in open_source(tmp_path / "a.mp4")] == [*range(1, 6), *range(9, 31)]
    assert "damaged after frame 5; frames left out: 3" in caplog.text


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_frames_that_a_container_passes_over_are_reported(tmp_path, caplog, name):
    path = tmp_path / name
    with video_writer(path, 30) as write:
        for image in np.random.default_rng(0).integers(0, 255, (90, 48, 64, 3), np.uint8):
            write(image)
    assert len(list(open_source(path))) == 90 and not caplog.text
    video = np.fromfile(path, np.uint8)
    video[len(video) // 2 :][: len(video) // 30] = 0
    video.tofile(path)
    assert 70 < len(list(open_source(path))) < 90
    assert re.search(f"{name}: .*(damaged|missing)", caplog.text)


@pytest.mark.parametrize("name", ["a.mp4", "a.txt", "a.png", "a.jpg"])
@pytest.mark.parametrize("content", [b"", b"1,9,499,158,31.03,75.17\n" * 500])
def test_what_is_no_picture_is_refused_quietly(tmp_path, capfd, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        list(open_source(tmp_path / name))
    assert capfd.readouterr() == ("", "")


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture()).save(tmp_path / "a.jpg", exif=exif)
    assert np.abs(read_image(tmp_path / "a.jpg").astype(int) - np.rot90(picture(), -1)).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    ("stored", "rgb"),
    [([90], [90, 90, 90]), ([10, 20, 200], [200, 20, 10]), ([10, 20, 200, 255], [200, 20, 10])],
)
def test_grey_alpha_and_deep_images(tmp_path, suffix, bits, stored, rgb):
    path = tmp_path / f"a{suffix}"
    cv2.imwrite(str(path), np.tile(np.array(stored) * (2**bits // 255), (4, 6, 1)).astype(f"uint{bits}"))
    image = read_image(path)
    assert image.dtype == np.uint8
    assert np.array_equal(image, np.tile(rgb, (4, 6, 1)))


def test_a_folder_is_read_in_natural_order_without_its_strays(tmp_path, caplog):
    for number, name in [(10, "f10.PNG"), (2, "F2.png"), (1, "f1.bmp")]:
        write_image(tmp_path / name, picture(number))
    for stray in ["._f1.png", "Thumbs.db", "notes.txt", "f5.jpg"]:
        (tmp_path / stray).write_text("no picture")
    (tmp_path / "more.png").mkdir()
    read = [(frame.number, frame.time, frame.image[0, 0, 0]) for frame in open_source(tmp_path, fps=0.5)]
    assert read == [(1, 0, 1), (2, 2, 2), (4, 6, 10)]
    assert "f5.jpg: is damaged" in caplog.text


def test_missing_and_empty_sources(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        open_source(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="holds no images"):
        open_source(tmp_path)
    with pytest.raises(InputError, match="frame rate"):
        open_source(tmp_path, fps=0)


def test_the_size_limit(tmp_path, monkeypatch):
    (tmp_path / "huge.pgm").write_bytes(b"P5 90000 90000 255 ")  # refused by its header alone
    write_image(tmp_path / "a.png", picture())
    make_video(tmp_path / "a.mp4")
    monkeypatch.setattr(images, "MAX_PIXELS", 64 * 48 - 1)
    for name in ["huge.pgm", "a.png", "a.mp4"]:
        with pytest.raises(InputError, match="over the limit"):
            list(open_source(tmp_path / name))


def test_decoding_runs_on_its_own_thread_and_only_a_little_ahead(tmp_path, monkeypatch):
    for number in range(30):
        (tmp_path / f"{number}.png").touch()
    threads = []
    monkeypatch.setattr(images, "read_image", lambda path: threads.append(threading.current_thread()))
    reader = iter(open_source(tmp_path))
    next(reader)
    reader.close()
    assert 1 <= len(threads) <= 1 + READ_AHEAD
    threads[0].join(30)
    assert not threads[0].is_alive()


def test_an_interrupted_video_leaves_the_earlier_file(tmp_path):
    path = make_video(tmp_path / "a.mp4")
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), video_writer(path, 10) as write:
        write(picture())
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_video_that_does_not_fit_on_the_disk_is_not_kept(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(InputError, match="disk full"):
            make_video(tmp_path / "a.mp4", 30)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_damaged_images_never_crash(tmp_path):
    rng = np.random.default_rng(0)
    for suffix in [".png", ".jpg", ".bmp", ".tif", ".webp", ".ppm"]:
        write_image(path := tmp_path / f"a{suffix}", picture())
        whole = np.fromfile(path, np.uint8)
        for _ in range(40):
            damaged = whole.copy()
            damaged[rng.integers(min(len(whole), 150), size=2)] = rng.integers(256, size=2)
            damaged.tofile(path)
            try:
                assert read_image(path).shape[2] == 3
            except InputError as error:
                assert path.name in str(error)
