import re
import struct
import subprocess

import av
import cv2
import numpy as np
import pytest
import torch

from tiledet.detections import Detections
from tiledet.formats.frames import Frame, Offline, Online, open_source, read_image
from tiledet.formats.results import FrameResult
from tiledet.formats.timeline import Timeline

NOISE = "color=size=64x48:rate=30:duration=3,noise=alls=100:allf=t"


def first_image(path, **options):
    return next(iter(open_source(path, **options))).image.astype(int)


def outages(events):
    return [event for event in events if not isinstance(event, Frame)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.h264", ""),
        ("a.hevc", "-preset ultrafast"),
        ("a.avi", "-c:v libx264"),
        ("a.ts", "-c:v libx264"),
        ("wraps.ts", "-output_ts_offset 95440"),
        ("a.flv", "-c:v libx264"),
        ("longer_sound.mkv", "-map 0:v -filter_complex sine=duration=8"),
    ],
)
def test_whole_videos_keep_their_rate_and_raise_no_notice(ffmpeg, caplog, name, options):
    source = open_source(ffmpeg(name, options))
    assert source.fps == 10
    assert [frame.time for frame in source.events()] == pytest.approx(np.arange(60) / 10)
    assert not caplog.text


def test_pixels_are_opencvs(ffmpeg):
    path = ffmpeg("a.mp4")
    assert np.abs(first_image(path) - cv2.VideoCapture(path).read()[1][..., ::-1]).max() <= 1


def test_interlaced_video_shows_its_picture(ffmpeg):
    interlaced = ffmpeg("a.ts", "-vf setfield=tff -flags +ildct+ilme -c:v libx264")
    with av.open(interlaced) as container:
        assert next(container.decode(video=0)).interlaced_frame
    assert np.abs(first_image(interlaced) - first_image(ffmpeg("b.mp4"))).mean() < 3


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".h264", ".png", ".jpg"])
def test_pixels_are_made_square_by_the_tag_or_the_option(ffmpeg, suffix):
    square = read_image(ffmpeg("square.png", "-frames 1 -pix_fmt rgb24"))
    squeezed = "-frames 1 -pix_fmt yuvj444p -vf scale=110:120,setsar="
    tagged, untagged = ffmpeg(f"a{suffix}", squeezed + "16/11"), ffmpeg(f"b{suffix}", squeezed + "1")
    assert np.abs(first_image(tagged) - square).mean() < 6
    assert np.array_equal(first_image(untagged, pixel_aspect="16:11"), first_image(tagged))
    assert first_image(tagged, pixel_aspect=1).shape == first_image(untagged).shape == (120, 110, 3)


def test_a_containers_tag_overrides_the_codecs(ffmpeg):
    assert first_image(ffmpeg("b.mkv", "-c copy -aspect 16:9", ffmpeg("a.mp4"))).shape == (120, 213, 3)


def test_a_scenes_background_keeps_its_stored_pixels(ffmpeg):
    assert read_image(ffmpeg("a.png", "-frames 1 -vf setsar=2")).shape == (120, 160, 3)


def test_a_phone_video_is_turned_upright(ffmpeg):
    path = ffmpeg("a.mp4", "-vf setsar=3/2")
    stored, video = first_image(path), bytearray(path.read_bytes())
    matrix = video.index(b"tkhd") + 44
    video[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(video)
    assert np.array_equal(first_image(path), np.rot90(stored, -1))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_frame_rate_keeps_its_times(ffmpeg, caplog, suffix):
    path = ffmpeg(f"uneven{suffix}", "-vf select='lt(n,3)+between(n,27,29)' -vsync vfr")
    assert [frame.time for frame in open_source(path).events()] == pytest.approx([0, 0.1, 0.2, 2.7, 2.8, 2.9])
    assert "cut off" not in caplog.text


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_gap_is_an_outage(ffmpeg, suffix):
    path = ffmpeg(f"a{suffix}", "-vf setpts='PTS+gte(N,30)*3600/TB' -vsync passthrough")
    source = open_source(path)
    events = list(source.events())
    assert (
        events[30:32] == outages(events) == [Offline(2.9, "the recording has a gap of 3600 s"), Online(3603)]
    )
    assert (events[32].number, events[32].time, source.fps) == (31, 3603, 10)
    assert not outages(open_source(path, fps=10).events())


def test_a_time_lapse_has_no_gaps(ffmpeg):
    events = open_source(ffmpeg("a.mp4", picture="testsrc=size=64x48:rate=1/60:duration=300")).events()
    assert [frame.time for frame in events] == [0, 60, 120, 180, 240]


def test_a_clock_that_steps_back_is_an_outage_and_time_goes_on(ffmpeg, tmp_path):
    parts = [ffmpeg(f"{start}.ts", f"-c:v libx264 -output_ts_offset {start}") for start in (2000, 1006)]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    events = list(open_source(tmp_path / "a.ts").events())
    assert outages(events) == [Offline(5.9, "the recording's clock steps back 1000 s"), Online(6)]
    assert [each.time for each in events if isinstance(each, Frame)] == pytest.approx(np.arange(120) / 10)


def test_times_rise_whatever_the_stamps():
    rng = np.random.default_rng(0)
    stamps = np.cumsum(rng.choice([0.04, 0.04, 0.04, 0, -0.08, 0.2, -500, 500], 2000))
    timeline, times = Timeline(25), []
    for stamp in stamps:
        timeline.advance(None if rng.random() < 0.1 else stamp)
        times.append(timeline.time)
    assert times[0] == 0 and (np.diff(times) > 0).all()


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4"])
def test_a_cut_off_video_gives_its_start_and_says_so(ffmpeg, caplog, capfd, name):
    path = ffmpeg(name, "-c:v mpeg4 -q 2 -movflags faststart", NOISE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    count = len(list(open_source(path)))
    assert 35 < count < 50
    assert f"ends after frame {count} of 90, so it may be cut off" in caplog.text
    assert "mpeg4" not in "".join(capfd.readouterr())


def test_a_damaged_stretch_of_any_length_does_not_end_a_video(ffmpeg, caplog):
    path = ffmpeg("a.mp4", "-c:v mpeg4", "testsrc=size=64x48:rate=100:duration=4")
    video = bytearray(path.read_bytes())
    starts = [match.start() for match in re.finditer(b"\0\0\1\xb6", video)]  # of MPEG-4's pictures
    video[starts[5] : starts[305]] = bytes(starts[305] - starts[5])
    path.write_bytes(video)
    assert [frame.number for frame in open_source(path)] == [*range(1, 6), *range(306, 401)]
    assert "damaged after frame 5; frames left out: 300" in caplog.text


def test_frames_that_the_decoder_drops_without_a_word_are_reported(ffmpeg, caplog):
    path = ffmpeg("a.ts", "-c:v libx264 -g 20 -sc_threshold 0")
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    video = path.read_bytes()
    path.write_bytes(video[: starts[0]] + video[starts[1] :])  # without its first key frame
    assert len(list(open_source(path))) == 40
    assert "frames left out: 19" in caplog.text


def test_a_video_that_was_trimmed_between_key_frames_is_not_damaged(ffmpeg, tmp_path, caplog):
    trim = ["-ss", "1.5", "-t", "3", "-i", ffmpeg("a.mp4"), "-c", "copy", tmp_path / "b.mp4"]
    subprocess.run(["ffmpeg", "-v", "error", *trim], check=True)
    frames = list(open_source(tmp_path / "b.mp4"))
    assert frames[0].time == 0 and 30 <= frames[-1].number == len(frames) < 35
    assert not caplog.text


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.ts"])
def test_frames_that_a_container_passes_over_are_reported(ffmpeg, caplog, name):
    path = ffmpeg(name, "-c:v mpeg4 -q 2", NOISE.replace("64x48", "256x192"))
    assert len(list(open_source(path))) == 90 and not caplog.text
    video = np.fromfile(path, np.uint8)
    video[len(video) // 2 :][: len(video) // 20] = 0
    video.tofile(path)
    assert 70 < len(list(open_source(path))) < 90
    assert re.search(f"{name}: .*(damaged|missing)", caplog.text)


@pytest.mark.parametrize("rotation", [0, 90])
def test_video_is_shrunk_to_a_useful_size_of_its_own_aspect_only(ffmpeg, tmp_path, rotation):
    clip = ffmpeg("a.mp4", "-crf 10", "smptebars=size=640x480:duration=0.2")
    with av.open(clip) as given, av.open(path := tmp_path / "b.mp4", "w") as written:
        stream = written.add_stream_from_template(given.streams.video[0])
        stream.set_display_rotation(rotation)
        for packet in given.demux():
            if packet.size:
                packet.stream = stream
                written.mux(packet)
    source = open_source(path)
    whole = next(iter(source))
    assert whole.size == ((480, 640) if rotation else (640, 480)) and whole.source_size is None
    source.useful_size = small = whole.size[0] // 4, whole.size[1] // 4
    shrunk = next(iter(source))
    assert cv2.absdiff(shrunk.image, cv2.resize(whole.image, small, interpolation=cv2.INTER_AREA)).mean() < 4
    result = FrameResult.of(shrunk, Detections.of(torch.tensor([[1.0, 2, 3, 4]]), torch.ones(1)))
    assert (result.size, result.people.boxes.tolist()) == (whole.size, [[4, 8, 12, 16]])
    for source.useful_size in (100, 100), (2 * whole.size[0], 2 * whole.size[1]):
        assert next(iter(source)).size == whole.size
