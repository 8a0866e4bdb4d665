import cv2
import numpy as np
import pytest
from PIL import Image

from tiledet.errors import InputError
from tiledet.formats import images
from tiledet.formats.frames import open_source, read_image, video_writer, write_image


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


@pytest.mark.parametrize("name", ["a.mp4", "a b,c=${d}%03d.mp4", "cam:1.mp4", "カフェ.MP4", "caf\udce9.mp4"])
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


@pytest.mark.parametrize("aspect", ["0", "1:0", "-1", "nan", "wide", "16:9:1", 731])
def test_a_pixel_aspect_must_be_a_credible_ratio(tmp_path, aspect):
    with pytest.raises(InputError, match="such as 12:11"):
        open_source(tmp_path, pixel_aspect=aspect)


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
        with pytest.raises(OSError, match=r"too large: .*a\.mp4"):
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
