"""Videos that browsers play: H.264 in 4:2:0, in an MP4 with its index first."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from tiledet.errors import InputError
from tiledet.formats.atomic import atomic_path

TICKS = 90_000  # a second, which all the usual frame rates divide
QUALITY = 23  # x264's constant rate factor: 6 more halves the size


class VideoWriter:
    """Call it with each RGB frame. The first sets the size."""

    def __init__(self, container: OutputContainer, fps: float, quality: int) -> None:
        self.count = 0
        self._container, self._fps, self._tick = container, fps, -1
        self._reformatter = VideoReformatter()
        rate = Fraction(max(fps, 0.001)).limit_denominator(1001)
        options = {"crf": str(quality), "preset": "veryfast", "bf": "0"}
        self._stream = container.add_stream("libx264", rate, options)
        codec = self._stream.cctx
        codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, TICKS)
        # Players guess the colours of an untagged video from its size.
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.IEC61966_2_1

    def __call__(self, rgb: np.ndarray, time: float | None = None) -> None:
        """Show the frame from `time` (s) on, or by default at the steady rate."""
        codec = self._stream.cctx
        if self.count == 0:
            codec.height, codec.width = (side + side % 2 for side in rgb.shape[:2])  # 4:2:0 needs them even
        picture = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(rgb, "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        self._tick = max(round((self.count / self._fps if time is None else time) * TICKS), self._tick + 1)
        picture.pts, picture.time_base, picture.duration = (
            self._tick,
            codec.time_base,
            round(TICKS / self._fps),
        )
        self._container.mux(self._stream.encode(picture))
        self.count += 1

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))


@contextmanager
def video_writer(path: Path | str, fps: float, quality: int = QUALITY) -> Iterator[VideoWriter]:
    """Yield a function that appends a frame. The file takes its name only when it is whole."""
    with atomic_path(Path(path)) as scratch:
        scratch.touch()  # a folder that refuses it says so now, not after the first frame
        options = {"movflags": "+faststart"}
        with av.open(scratch, "w", "mp4", container_options=options) as container:
            writer = VideoWriter(container, fps, quality)
            yield writer
            if writer.count == 0:
                raise InputError(f"{path}: there is no frame to write")
            writer.finish()
