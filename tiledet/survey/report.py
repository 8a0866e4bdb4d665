"""report.html: one file that shows someone without labels what a new model does."""

import base64
import shlex
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from tiledet.deploy.detector import load
from tiledet.detections import DEFAULT_MIN_SCORE, POSTURES, Detections
from tiledet.draw.film import Annotator
from tiledet.draw.survey import describe, draw_crop, draw_reach, draw_survey
from tiledet.formats.atomic import atomic_path
from tiledet.formats.frames import Frame, Source, video_writer
from tiledet.scene.scene import Scene
from tiledet.survey import trial as trials
from tiledet.survey.footage import evenly, scaled
from tiledet.survey.sightings import Sightings, novelty
from tiledet.survey.surveyor import Survey
from tiledet.survey.verdict import Verdict, judge

SHEET = 20  # crops of each kind
CLIP_HEIGHT, CLIP_QUALITY, SLOWEST_FPS = 480, 28, 4
REACHES = {
    trials.TOO_SMALL: ("too small to count", (239, 68, 68)),
    trials.HIDDEN: ("mostly hidden", (168, 85, 247)),
    trials.OFF_LIMITS: ("off the scene's floor", (100, 116, 139)),
}


def write_report(path: Path, model: Path, source: Source, survey: Survey) -> Verdict:
    # Compiling would take longer than these few frames do without.
    trial = trials.try_out(load(model, min_score=trials.DOUBTFUL[0], compiled=False), survey)
    verdict = judge(survey, trial, shlex.quote(str(path.parent)))
    scene, found = survey.scene, trial.found
    is_sure = found.scores >= trials.DOUBTFUL[1]
    floor = max((trial.reach != trials.NO_FLOOR).sum(), 1)
    templates = Environment(
        loader=PackageLoader("tiledet.survey"), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(
        name=path.absolute().parent.name,
        source=source.name,
        verdict=verdict,
        camera=describe(scene.camera),
        room=scene.room,
        person_height=survey.person_height,
        threshold=DEFAULT_MIN_SCORE,
        doubtful=trials.DOUBTFUL,
        overlay=_jpeg(draw_survey(scene, *survey.showcase(), height=survey.person_height)),
        sure_sheet=_sheet(survey, found[is_sure]),
        doubtful_sheet=_sheet(survey, found[~is_sure]),
        reach=_jpeg(draw_reach(scene, trial.reach, {kind: colour for kind, (_, colour) in REACHES.items()})),
        legend=[
            (text, colour, (trial.reach == kind).sum() / floor) for kind, (text, colour) in REACHES.items()
        ],
        clip=_mp4(scene, trials.clip(load(model, compiled=False), source, survey)),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return verdict


def _sheet(survey: Survey, found: Sightings) -> list[dict[str, object]]:
    """A fair sample from best to worst, but that what stays in one place does not fill it."""
    found = found[np.argsort(-found.scores)[evenly(len(found), 50 * SHEET)]]
    worth = novelty(found).cumsum()
    chosen = np.unique(np.searchsorted(worth, np.linspace(0, worth.max(initial=0), SHEET)))[: len(found)]
    return [
        {
            "picture": _jpeg(
                draw_crop(survey.seen.picture(found.numbers[row]), found.boxes[row], found.postures[row])
            ),
            "score": found.scores[row],
            "posture": POSTURES[found.postures[row]],
            "frame": found.numbers[row],
        }
        for row in chosen
    ]


def _jpeg(image: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return _address("image/jpeg", encoded.tobytes())


def _mp4(scene: Scene, frames: Iterable[tuple[Frame, Detections | None]]) -> str:
    annotate, played, before = Annotator(scene), 0.0, None
    with TemporaryDirectory() as folder:
        with video_writer(file := Path(folder, "clip.mp4"), trials.CLIP_FPS, CLIP_QUALITY) as write:
            for frame, people in frames:
                size = round(frame.size[0] * CLIP_HEIGHT / frame.size[1]), CLIP_HEIGHT
                if people is not None:
                    people.boxes.mul_(CLIP_HEIGHT / frame.size[1])
                played += 0 if before is None else min(frame.time - before, 1 / SLOWEST_FPS)
                write(annotate(scaled(frame.image, size), people, frame.time), played)
                before = frame.time
        return _address("video/mp4", file.read_bytes())


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
