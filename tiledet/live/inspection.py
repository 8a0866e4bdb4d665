"""Whether a camera's picture can be judged at all, and which part of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.errors import CameraMoved, Unreadable
from tiledet.live.coverage import Coverage
from tiledet.live.obstruction import Obstruction
from tiledet.live.pictures import size_of
from tiledet.live.shift import ShiftWatch, View
from tiledet.tiles.search import Light, TileSearch


@dataclass(frozen=True)
class InspectionSettings:
    thumbnail: tuple[int, int] = (32, 24)  # the size at which every frame is compared with the last inspected
    changed: float = 0.4  # in deviations of that picture's grey levels
    least_change: float = 2.0  # grey levels
    upset_share: float = 0.15  # of it that must have changed for the frame to be inspected out of turn
    covered_share: float = 0.9  # of the view, when the rest is not worth watching
    clearing: float = 1.25  # times as good as the model's limit, for an unreadable picture to count again


INSPECTION = InspectionSettings()


class Inspection:
    """Checks the whole picture: now and then, when much of it changes, and for as long as it is unsettled.

    Attributes:
        view: where the model's view lay in the last frame that was inspected.
        light: the darkness and fog of the last one that was readable.
    """

    def __init__(
        self, search: TileSearch, background: np.ndarray, settings: InspectionSettings = INSPECTION
    ) -> None:
        self.coverage, self.view = Coverage(search), View.stretched(search.size, search.size)
        self.light: Light | None = None
        self._search, self._settings = search, settings
        self._shift_watch, self._obstruction = ShiftWatch(background), Obstruction(search, background)
        self._thumbnail, self._least_change = np.zeros(settings.thumbnail[::-1], np.float32), 0.0
        self._empty_thumbnail = self._thumbnail_of(background)
        self._is_settled, self._was_usual, self._margin = False, False, 1.0

    def is_upset(self, frame: np.ndarray) -> bool:
        """Whether the last inspection may no longer hold for this frame."""
        if not self._is_settled or size_of(frame) != self.view.frame_size:
            return True
        thumbnail = self._thumbnail_of(frame)
        change = cv2.absdiff(thumbnail, self._thumbnail)
        if self._was_usual:  # Where people have walked off, the empty view shows again. That is no upset.
            change = cv2.min(change, cv2.absdiff(thumbnail, self._empty_thumbnail))
        return bool((change > self._least_change).mean() > self._settings.upset_share)

    def __call__(self, frame: np.ndarray, people: np.ndarray, time: float, step: float) -> np.ndarray:
        """The frame `prepared`, with `view` and `coverage` brought up to date; or else an error is raised.

        `people` (N, 4) are the boxes of those in the frame before, which came `step` seconds earlier.
        """
        settings, obstruction, self._thumbnail = self._settings, self._obstruction, self._thumbnail_of(frame)
        self._was_usual = False
        self._least_change = max(settings.changed * self._thumbnail.std(), settings.least_change)
        last, self.view, self._is_settled = self.view, self._shift_watch(frame), True
        if self.view.problem:
            raise CameraMoved(self.view.problem)

        image, patches = self.view.steady(frame), self._shift_watch.patches
        if not self.view.is_whole:  # What a crop or a drift leaves out is not blocked.
            patches = patches._replace(seen=patches.seen | ~self.view.shows(patches.seen.shape))
        obstruction.update(image, patches, people, time, step)
        image = obstruction.filled(image)
        margin, self._margin = self._margin, settings.clearing
        self.light = self._search.light(image, margin)
        if obstruction.mask is not None and obstruction.mask.mean() > settings.covered_share:
            raise Unreadable("the lens is covered")
        self._margin, self._is_settled = 1.0, obstruction.is_settled and self.view.motion is last.motion
        self._was_usual = self.view.is_whole and obstruction.mask is None and self.light.is_clear
        self.coverage.update(self.view, obstruction.mask)
        return image

    def prepared(self, frame: np.ndarray) -> np.ndarray:
        """A frame as the model expects it: steadied, and with the empty view where it is blocked."""
        return self._obstruction.filled(self.view.steady(frame))

    def _thumbnail_of(self, frame: np.ndarray) -> np.ndarray:
        width, height = self._settings.thumbnail
        samples = cv2.resize(frame, (4 * width, 4 * height), interpolation=cv2.INTER_NEAREST)[..., 1]
        return cv2.resize(samples.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
