"""Whether the camera still points where it did, and how to undo a small shift, turn or zoom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from tiledet.errors import CameraMoved
from tiledet.formats.images import has_same_aspect
from tiledet.live.landmarks import Fit, Landmarks, LandmarkSettings
from tiledet.live.likeness import Likeness, Patches
from tiledet.live.pictures import mapped, resized, scaling, size_of

__all__ = ["CameraMoved", "ShiftWatch", "View", "steadied"]

# Shares of the picture's diagonal, for a shift; and of its size, for a turn or a zoom:
MAX_DRIFT = 0.05
LEEWAY = 1.1  # so that a drift of just that much is followed, however it is measured
LEEWAY_BACK = 1.03  # so that a camera that sways about the limit does not flap
TREMBLE = 0.001  # Training covers this much, and resampling the frame for it would only blur.
REACH = 0.1  # of the search: the limit of a shift, and what those of a turn and a zoom add in a corner

FINE = LandmarkSettings()
COARSE = LandmarkSettings(area=FINE.area // 4, radius=7, near=3)  # Noise averages out, for the night.


@dataclass(frozen=True, eq=False)
class View:
    """Where the model's view lies in a camera's frames.

    Attributes:
        size, frame_size: the (width, height) of the model's pictures, and of the frames.
        framing: (3, 3) from the model's pixels to a frame's, were the camera unmoved.
        motion: (3, 3) the same, as the camera now points.
        problem: why the view is no longer this camera's, or None if it is.
    """

    size: tuple[int, int]
    frame_size: tuple[int, int]
    framing: np.ndarray
    motion: np.ndarray
    problem: str | None = None

    @classmethod
    def stretched(cls, size: tuple[int, int], frame_size: tuple[int, int]) -> "View":
        return cls(size, frame_size, scaling(size, frame_size), scaling(size, frame_size))

    @cached_property
    def is_whole(self) -> bool:
        """Whether a frame is the model's view from edge to edge, so that it only needs resizing."""
        return self.distance(scaling(self.size, self.frame_size)) <= TREMBLE

    @cached_property
    def _whole_pixels(self) -> list[int] | None:
        """The x and y of a plain shift that is as good as the motion, if there is one."""
        middle, shift = np.divide(self.size, 2), np.eye(3)
        shift[:2, 2] = np.rint(mapped(middle, self.motion) - middle)
        is_plain = self.size == self.frame_size and self.distance(shift) <= TREMBLE
        return shift[:2, 2].astype(int).tolist() if is_plain else None

    def distance(self, motion: np.ndarray) -> float:
        """How far another motion puts the corners, as a share of the diagonal."""
        corners = _corners(self.size)
        moved = mapped(corners, np.linalg.inv(motion) @ self.motion)
        return float(np.hypot(*(moved - corners).T).max() / np.hypot(*self.size))

    @property
    def drift(self) -> tuple[complex, complex]:
        """The shift of the view's middle, as x + iy in the model's pixels; and zoom + i * turn."""
        middle = np.divide(self.size, 2)
        around = middle + (_corners(self.size) - middle) / 4
        before, after = around @ (1, 1j), mapped(around, np.linalg.inv(self.framing) @ self.motion) @ (1, 1j)
        factor = np.mean((after - after.mean()) / (before - before.mean()))
        return after.mean() - before.mean(), complex(abs(factor) - 1, np.angle(factor))

    def steady(self, frame: np.ndarray) -> np.ndarray:
        """The frame as the model expects it. What it does not show is filled in from its edge."""
        if self.is_whole:
            return resized(frame, self.size)
        if self._whole_pixels is not None:  # A tenth of the time, and no blur.
            (x, y), reach = self._whole_pixels, max(map(abs, self._whole_pixels))
            padded = cv2.copyMakeBorder(frame, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
            return padded[reach + y :, reach + x :][: self.size[1], : self.size[0]].copy()
        zoom = np.hypot(*self.framing[:2, :2]).clip(1)
        small = tuple(np.rint(self.frame_size / zoom).astype(int).tolist())
        motion, flags = scaling(self.frame_size, small) @ self.motion, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            resized(frame, small), motion, self.size, None, flags, cv2.BORDER_REPLICATE
        )

    def shows(self, shape: tuple[int, ...]) -> np.ndarray:
        """Which cells of a (rows, columns) grid over the model's view have their middles in the frame."""
        middles = (np.indices(shape)[::-1].transpose(1, 2, 0) + 0.5) * np.divide(self.size, shape[::-1])
        x, y = mapped(middles, self.motion).transpose(2, 0, 1)
        return (x >= 0) & (x < self.frame_size[0]) & (y >= 0) & (y < self.frame_size[1])

    def in_frame(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 4) xyxy boxes, from the model's pixels to the frame's; not clipped."""
        if self.is_whole:
            return boxes * np.tile(np.divide(self.frame_size, self.size), 2)
        # The middles of its sides, as a turn would make a box through its corners grow.
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        sides = np.where(np.tile(np.eye(2, dtype=bool), (2, 1)), boxes[..., None], centres[:, None])
        return (mapped(sides - 0.5, self.motion) + 0.5)[:, range(4), [0, 1, 0, 1]]


class ShiftWatch:
    """Follows one camera's view from frame to frame.

    A frame too dark or blank to judge gets the last verdict. A background without landmarks accepts all.

    Attributes:
        patches: where the last frame was like the background.
    """

    def __init__(self, background: np.ndarray) -> None:
        self._background, self._size = background, size_of(background)
        self._fine = Landmarks(background, FINE)
        self._likeness = Likeness(self._fine.grey)
        self.patches: Patches = self._likeness(self._fine.grey)
        self._view = View.stretched(self._size, self._size)

    def __call__(self, frame: np.ndarray) -> View:
        """Judge an RGB uint8 frame, by what the frames before have shown too."""
        last = self._view
        if size_of(frame) != last.frame_size:
            last = View.stretched(self._size, size_of(frame))
        self._view, self.patches = self._judge(frame, last)
        return self._view

    def alone(self, frame: np.ndarray) -> View:
        """Judge a frame by itself."""
        return self._judge(frame, View.stretched(self._size, size_of(frame)))[0]

    @cached_property
    def _coarse(self) -> Landmarks:
        return Landmarks(self._background, COARSE)

    def _judge(self, frame: np.ndarray, last: View) -> tuple[View, Patches]:
        aligned = self._fine.aligned(frame, last.motion)
        fit = self._fine.follow(aligned, last.motion)
        view = fit and self._view_of(last.framing, fit, last)
        # After a zoom or a crop, the landmarks in the middle are still about where they were.
        if fit is None or (fit.support < 0.5 and self._would_change(last, fit)):
            view = self._seek(frame, last) or view
        if view is None:
            patches = self._likeness(aligned)
            is_lost = self._fine.are_enough and patches.show_another_view
            return replace(last, problem=self._why_lost(last.frame_size)) if is_lost else last, patches
        if view.distance(last.motion) > TREMBLE:
            patches = self._likeness(self._fine.aligned(frame, view.motion))
            if patches.show_another_view:  # A few landmarks can agree by chance.
                view = replace(last, problem=self._why_lost(last.frame_size))
            return view, patches
        return (last if view.problem == last.problem else view), self._likeness(aligned)

    def _would_change(self, last: View, fit: Fit) -> bool:
        is_guess = last is not self._view and not has_same_aspect(last.frame_size, self._size)
        return is_guess or last.problem is not None or last.distance(fit.motion) > TREMBLE

    def _seek(self, frame: np.ndarray, last: View) -> View | None:
        framings = _framings(self._size, last.frame_size)
        for landmarks in (self._fine, self._coarse):
            fits = [(framing, fit) for framing in framings if (fit := landmarks.seek(frame, framing, REACH))]
            if fits:
                return self._view_of(*max(fits, key=lambda pair: pair[1].support), last)
        return None

    def _view_of(self, framing: np.ndarray, fit: Fit, last: View) -> View:
        frame_size, leeway = last.frame_size, LEEWAY if last.problem is None else LEEWAY_BACK
        shift, deformation = View(self._size, frame_size, framing, fit.motion).drift
        limit, diagonal, problem = MAX_DRIFT * leeway, np.hypot(*self._size), None
        if abs(shift) > limit * diagonal:
            problem = (
                f"the camera has moved by {abs(shift):.0f} px; the limit is {MAX_DRIFT * diagonal:.0f} px"
            )
        elif max(abs(deformation.real), abs(deformation.imag)) > limit:
            problem = f"the camera has turned or zoomed by more than {MAX_DRIFT:.0%} of the picture"
        if problem and not has_same_aspect(frame_size, self._size):
            problem = self._why_lost(frame_size)
        return View(self._size, frame_size, framing, fit.motion, problem)

    def _why_lost(self, frame_size: tuple[int, int]) -> str:
        if has_same_aspect(frame_size, self._size):
            limit = MAX_DRIFT * np.hypot(*self._size)
            return f"the camera has moved by more than {limit:.0f} px, or this is another camera"
        frame, own = ("{}x{}".format(*size) for size in (frame_size, self._size))
        return f"a {frame} frame lacks the aspect of this camera's {own}, and does not show the same view"


def steadied(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Samples of one camera's footage, all of one size, as if it had held still in its most central view.

    Raises `CameraMoved` if a stream could not follow it from there. A frame or two in which the view
    cannot be found, as when someone walks up to the lens, are left as they are.
    """
    views = [*map(ShiftWatch(frames[len(frames) // 2]), frames)]
    corners = np.array([mapped(_corners(view.size), view.motion).ravel() for view in views])
    central = np.abs(corners - (corners.min(0) + corners.max(0)) / 2).max(1).argmin()
    views = [*map(ShiftWatch(frames[central]), frames)]
    problems = [view.problem for view in views if view.problem]
    if len(problems) > len(frames) // 20:
        raise CameraMoved(f"{problems[0]}; use a part of the footage in which it holds still")
    return [frame if view.problem else view.steady(frame) for frame, view in zip(frames, views, strict=True)]


def _framings(size: tuple[int, int], frame_size: tuple[int, int]) -> list[np.ndarray]:
    """How a substream may hold the view: stretched; or about its middle, cropped or with more around it."""
    stretched = scaling(size, frame_size)
    if has_same_aspect(size, frame_size):
        return [stretched]
    middle, frame_middle = (np.subtract(each, 1) / 2 for each in (size, frame_size))
    centred = [
        np.column_stack([zoom * np.eye(2), frame_middle - zoom * middle]) for zoom in stretched.diagonal()[:2]
    ]
    return [stretched, *(np.vstack([each, (0, 0, 1)]) for each in centred)]


def _corners(size: tuple[int, int]) -> np.ndarray:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float) * size
