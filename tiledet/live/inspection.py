"""Whether a camera's picture can be judged at all, and which part of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from tiledet.errors import CameraMoved, Unreadable
from tiledet.live.coverage import Coverage
from tiledet.live.held import Held
from tiledet.live.pictures import size_of
from tiledet.live.shift import ShiftWatch, View
from tiledet.tiles.search import TileSearch


@dataclass(frozen=True)
class InspectionSettings:
    glance: tuple[int, int] = (32, 24)  # the size at which every frame is compared with the last inspected
    changed: float = 0.4  # in deviations of that picture's grey levels
    least_change: float = 2.0  # grey levels
    upset_share: float = 0.15  # of it that must have changed for the frame to be inspected out of turn
    blocked_hold: float = 1.0  # s, which is less than a seat or a zone takes to be freed
    detailed_share: float = 0.3  # of a blocked part, from which it may be a crowd, or a lorry going by
    covered_share: float = 0.9  # of the view, when the rest is not worth watching
    clearing: float = 1.25  # times as good as the model's limit, for an unreadable picture to count again


INSPECTION = InspectionSettings()


class Inspection:
    """Looks at the whole picture: now and then, when much of it changes, and for as long as it is unsettled.

    Attributes:
        view: where the model's view lay in the last frame that was inspected.
    """

    def __init__(
        self, search: TileSearch, background: np.ndarray, settings: InspectionSettings = INSPECTION
    ) -> None:
        self.coverage, self.view = Coverage(search), View.stretched(search.size, search.size)
        self._search, self._settings, self._shift_watch = search, settings, ShiftWatch(background)
        self._background = background
        self._glance = np.zeros(settings.glance[::-1], np.float32)
        self._is_settled = self._was_unreadable = False
        self._is_blocked = Held()
        self._blocked: np.ndarray | None = None  # (rows, columns) of patches
        self._stand_in: tuple[np.ndarray, np.ndarray] | None = None  # the picture for that part, and its mask

    def is_upset(self, frame: np.ndarray) -> bool:
        """Whether the last inspection may no longer hold for this frame."""
        if not self._is_settled or size_of(frame) != self.view.frame_size:
            return True
        settings = self._settings
        changed = cv2.absdiff(self._glanced(frame), self._glance) > self._least_change
        return np.count_nonzero(changed) > settings.upset_share * changed.size

    def __call__(self, frame: np.ndarray, people: np.ndarray, time: float, step: float) -> np.ndarray:
        """The frame `prepared`, with `view` and `coverage` brought up to date; or else an error is raised.

        `people` (N, 4) are the boxes of those in the frame before, which came `step` seconds earlier.
        """
        settings, self._glance = self._settings, self._glanced(frame)
        self._least_change = max(settings.changed * self._glance.std(), settings.least_change)
        last, self.view = self.view, self._shift_watch(frame)
        self._is_settled = self.view.problem is not None or self.view.motion is last.motion
        if self.view.problem:
            raise CameraMoved(self.view.problem)

        image, was_blocked = self.view.steady(frame), self._blocked
        self._find_blocked(people, time, step)
        is_covered = self._blocked is not None and self._blocked.mean() > settings.covered_share
        self._stand_in = (
            None if self._blocked is None or is_covered else self._stand_in_for(self._blocked, image)
        )
        image = self._filled(image)
        reason = self._search.unreadable(image, settings.clearing if self._was_unreadable else 1.0)
        self._was_unreadable = reason is not None
        if reason or is_covered:
            raise Unreadable(reason or "the lens is covered")
        if self._blocked is not was_blocked or self.view is not last:
            self.coverage.update(self.view, self._blocked)
        return image

    def prepared(self, frame: np.ndarray) -> np.ndarray:
        """A frame as the model expects it: steadied, and with the empty view where it is blocked."""
        return self._filled(self.view.steady(frame))

    def _find_blocked(self, people: np.ndarray, time: float, step: float) -> None:
        settings, patches, is_blocked = self._settings, self._shift_watch.patches, self._is_blocked
        blocked = self._shift_watch.likeness.blocked(patches, people / np.tile(self.view.size, 2))
        is_plain = blocked.any() and patches.foreign[blocked].mean() < settings.detailed_share
        is_blocked.update(
            blocked.any(), time, step if step < np.inf else 0, 0 if is_plain else settings.blocked_hold
        )
        if not is_blocked.value:
            self._blocked = None
        elif blocked.any():
            # Those who have just vanished behind it still leave gaps in it.
            self._is_settled &= self._blocked is not None
            self._blocked = blocked
        self._is_settled &= not is_blocked.doubt and blocked.any() == is_blocked.value

    def _stand_in_for(self, blocked: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The empty view in the light of the rest. A cover would be read as dusk, and its edge as people."""
        mask = cv2.resize(
            cv2.dilate(blocked.view(np.uint8), None), self.view.size, interpolation=cv2.INTER_NEAREST
        )
        (mean, spread), (usual_mean, usual_spread) = (
            cv2.meanStdDev(each, mask=1 - mask) for each in (image, self._background)
        )
        gain = spread.mean() / max(usual_spread.mean(), 1e-3)
        return cv2.transform(self._background, np.hstack([gain * np.eye(3), mean - gain * usual_mean])), mask

    def _filled(self, image: np.ndarray) -> np.ndarray:
        return image if self._stand_in is None else cv2.copyTo(*self._stand_in, image.copy())

    def _glanced(self, frame: np.ndarray) -> np.ndarray:
        width, height = self._settings.glance
        samples = cv2.resize(frame, (4 * width, 4 * height), interpolation=cv2.INTER_NEAREST)[..., 1]
        return cv2.resize(samples.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
