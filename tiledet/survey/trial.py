"""A new model tried on the footage that its scene came from, which has no labels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile

import numpy as np

from tiledet.deploy.detector import Detector
from tiledet.detections import STANDING, Detections
from tiledet.errors import CameraMoved, Unreadable
from tiledet.formats.frames import Frame, Source
from tiledet.live.pictures import size_of
from tiledet.scene.furniture import standable
from tiledet.scene.scene import Scene
from tiledet.survey.footage import with_progress
from tiledet.survey.placement import body_boxes
from tiledet.survey.sightings import Sightings, length_of
from tiledet.survey.surveyor import Survey
from tiledet.synth.furnishing import Furnishing

DOUBTFUL = (0.3, 0.7)  # the scores that might fall either side of the threshold
CLIP_SECONDS, CLIP_FRAMES, CLIP_FPS = 8, (40, 100), 12  # its length; the least and most frames; their most
MAP_SIDE = 240  # pixels
# What becomes of someone whose feet are at a pixel.
NO_FLOOR, COUNTED, TOO_SMALL, HIDDEN, OFF_LIMITS = range(5)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """Boxes are in the scene's pixels.

    Attributes:
        found: the model's detections in the survey's frames, the doubtful ones too.
        in_empty_view: those in the scene's background.
        unjudged: how many of the frames were too dark or unlike the view.
        least_length: in pixels, of the smallest standing person that the model looks for.
        reach: (h, w) over the picture, each `COUNTED`, `TOO_SMALL`, ...
    """

    found: Sightings
    in_empty_view: Sightings
    unjudged: int
    least_length: float
    reach: np.ndarray


def try_out(detector: Detector, survey: Survey) -> Trial:
    """`detector` must report down to the lower of the `DOUBTFUL` scores."""
    scene, frames = survey.scene, survey.seen.frames
    found = [_detected(detector, frame, scene) for frame in with_progress(frames, "Trying the model")]
    judged = [people for people in found if people is not None]
    in_empty_view = _detected(detector, Frame(0, 0, scene.background), scene)
    layout = {name: detector.module.layout[name].numpy() for name in ("positions", "postures")}  # type: ignore[index]
    places = layout["positions"][layout["postures"] == STANDING]
    least_length = float(np.nanmin(_lengths(scene, places), initial=max(scene.camera.size)))
    return Trial(
        found=Sightings.joined(judged),
        in_empty_view=in_empty_view or Sightings.joined([]),
        unjudged=len(found) - len(judged),
        least_length=least_length,
        reach=_reach(scene, least_length),
    )


def clip(detector: Detector, source: Source, survey: Survey) -> Iterator[tuple[Frame, Detections | None]]:
    """Some seconds around the busiest moment, with the people that a stream tracks in them."""
    stream = detector.stream(track=True)
    for frame in _clip_frames(source, survey):
        people = None
        with suppress(CameraMoved, Unreadable):
            people = stream(frame.image, frame.time)
        yield frame, people


def _clip_frames(source: Source, survey: Survey) -> Iterator[Frame]:
    if source.is_live:  # That moment has passed, but the survey has frames of it.
        frames = survey.seen.frames
        at = [frame.number for frame in frames].index(survey.busiest)
        return iter(frames[max(at - CLIP_FRAMES[0] // 2, 0) :][: CLIP_FRAMES[0]])
    stride = max(round(source.fps / CLIP_FPS), 1)
    span = stride * int(np.clip(CLIP_SECONDS * source.fps / stride, *CLIP_FRAMES))
    first = max(min(survey.busiest - span // 2, survey.seen.frames[-1].number - span), 0)
    from_first = dropwhile(lambda frame: frame.number < first, source)
    return islice(takewhile(lambda frame: frame.number <= first + span, from_first), 0, None, stride)


def _detected(detector: Detector, frame: Frame, scene: Scene) -> Sightings | None:
    try:
        people = detector(frame.image)
    except (CameraMoved, Unreadable):
        return None
    return Sightings.in_frame(frame, people, scene.camera.size)


def _lengths(scene: Scene, places: np.ndarray) -> np.ndarray:
    boxes = body_boxes(scene.camera, places, np.full(len(places), STANDING))
    return length_of(boxes[:, 2:] - boxes[:, :2])


def _reach(scene: Scene, least_length: float) -> np.ndarray:
    zoom = MAP_SIDE / max(scene.camera.size)
    camera = scene.camera.resized((round(scene.camera.size[0] * zoom), round(scene.camera.size[1] * zoom)))
    places = camera.to_floor(np.stack(np.meshgrid(*map(np.arange, camera.size)), -1)).reshape(-1, 2)
    is_floor = np.isfinite(places).all(1)
    places = places[is_floor]

    depth = Furnishing(scene, camera).depth
    spines = np.stack([np.insert(places, 2, z, axis=1) for z in np.linspace(0.2, 1.6, 8)])
    x, y = np.moveaxis(np.nan_to_num(camera.project(spines)).clip(0, np.subtract(size_of(depth), 1)), -1, 0)
    is_behind = depth[y.astype(int), x.astype(int)] < np.linalg.norm(spines - camera.centre, axis=-1)

    causes = [~standable(scene, places), _lengths(scene, places) < least_length, is_behind.mean(0) > 0.6]
    reach = np.full(len(is_floor), NO_FLOOR)
    reach[is_floor] = np.select(causes, [OFF_LIMITS, TOO_SMALL, HIDDEN], COUNTED)
    return reach.reshape(depth.shape)
