"""Whether to trust a new model, as far as footage without labels can tell, and what to do next."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.survey.sightings import CERTAIN, novelty
from tiledet.survey.surveyor import Survey
from tiledet.survey.trial import DOUBTFUL, Trial

SAME_PERSON = 0.3  # IoU
MARK_CAMERA = "Mark some heads and feet in `tiledet edit {folder}`, then run `tiledet setup` again."


class Grade(IntEnum):
    GOOD = 0
    DOUBTFUL = 1
    BAD = 2


@dataclass(frozen=True)
class Check:
    """`remedy` is the next step if the grade is not good. Words between backticks are to be typed."""

    question: str
    answer: str
    grade: Grade
    remedy: str


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    next_step: str
    checks: list[Check]


def judge(survey: Survey, trial: Trial, folder: str) -> Verdict:
    """`folder` is the scene's, as it is to be typed."""
    checks = [_enough(survey), _sizes(survey), _found(survey, trial), _sure(trial), _calm(survey, trial)]
    checks += [_large(survey, trial), _legible(survey, trial)]
    worst = max(checks, key=lambda check: check.grade)
    headline = {
        Grade.GOOD: "The model looks sound.",
        Grade.DOUBTFUL: "The model works, but check it before you rely on it.",
        Grade.BAD: "Do not rely on this model yet.",
    }[worst.grade]
    step = f"{worst.answer} {worst.remedy}"
    if worst.grade == Grade.GOOD:
        step = "Draw any seats, zones and lines in `tiledet edit {folder}`, or start at once with "
        step += "`tiledet watch {folder}/model.tiledet SOURCE`."
    checks = [Check(c.question, c.answer, c.grade, c.remedy.replace("{folder}", folder)) for c in checks]
    return Verdict(worst.grade, headline, step.replace("{folder}", folder), checks)


def _graded(value: float, good: float, bad: float) -> Grade:
    """For a value of which more is better."""
    return Grade.GOOD if value >= good else Grade.DOUBTFUL if value >= bad else Grade.BAD


def _enough(survey: Survey) -> Check:
    people = survey.people
    return Check(
        "Were there enough people to judge by?",
        f"People were seen {len(people)} times in {len(survey.seen.frames)} frames.",
        min(_graded(novelty(people).sum(), 5, 0), Grade.DOUBTFUL),
        "Run `tiledet setup` on footage in which people go to more places, into a new folder.",
    )


def _sizes(survey: Survey) -> Check:
    question = "Does the camera give people their size?"
    if survey.disagreements:
        return Check(question, " ".join(survey.disagreements), Grade.BAD, "Correct it, or leave it out.")
    if not len(survey.people):
        return Check(question, "Nobody was seen to stand on its floor.", Grade.DOUBTFUL, MARK_CAMERA)
    answer = f"{survey.agreement:.0%} of the people seen are the size that it expects there."
    return Check(question, answer, _graded(survey.agreement, 0.7, 0.45), MARK_CAMERA)


def _found(survey: Survey, trial: Trial) -> Check:
    question = "Does the model find the obvious people?"
    obvious = survey.people[survey.people.scores >= CERTAIN]
    if not len(obvious):
        return Check(question, "There were none.", Grade.DOUBTFUL, "Play the clip, and see who is missed.")
    found = trial.found[trial.found.scores >= DEFAULT_MIN_SCORE]
    boxes = obvious.boxes.clip(0, survey.scene.camera.size * 2)
    overlaps = [
        found[found.numbers == number].ious(boxes[obvious.numbers == number]).max(1, initial=0)
        for number in np.unique(obvious.numbers)
    ]
    share = float(np.mean(np.concatenate(overlaps) > SAME_PERSON))
    return Check(
        question,
        f"It finds {share:.0%} of those whom the search without a camera was sure of.",
        _graded(share, 0.85, 0.6),
        "Play the clip. If those missed are behind furniture, draw it in `tiledet edit {folder}`, then run "
        "`tiledet setup` again.",
    )


def _sure(trial: Trial) -> Check:
    share = (trial.found.scores < DOUBTFUL[1]).sum() / max(len(trial.found), 1)
    return Check(
        "Is it sure of what it finds?",
        f"{share:.0%} of its {len(trial.found)} detections are doubtful.",
        _graded(-share, -0.35, -0.65),
        "Look at the doubtful detections. If most are people, lower `--min-score`; if few are, raise it.",
    )


def _calm(survey: Survey, trial: Trial) -> Check:
    found = trial.in_empty_view[trial.in_empty_view.scores >= DEFAULT_MIN_SCORE]
    count = (found.ious(np.reshape(survey.scene.room.unsure, (-1, 4))) <= SAME_PERSON).all(0).sum()
    return Check(
        "Is the empty view empty to it?",
        f"It finds {count or 'nobody'} there, other than in the boxes marked unsure.",
        min(_graded(-count, 0, -np.inf), Grade.DOUBTFUL),
        "If someone is left in the empty view, give a picture without them as `--background`.",
    )


def _large(survey: Survey, trial: Trial) -> Check:
    # A sitter's box is smaller than that of someone who stands in the same place.
    share = (survey.people.lengths < 0.75 * trial.least_length).sum() / max(len(survey.people), 1)
    return Check(
        "Are people large enough?",
        f"It looks for people from {trial.least_length:.0f} px; {share:.0%} of those seen were smaller.",
        _graded(-share, -0.1, -0.5),
        "Run `tiledet setup` again with `recipe.tiling.smallest=0.04`, or use a stream with more pixels.",
    )


def _legible(survey: Survey, trial: Trial) -> Check:
    share = trial.unjudged / len(survey.seen.frames)
    return Check(
        "Is the picture clear enough?",
        f"{share:.0%} of the frames were too dark, noisy or washed out to judge.",
        _graded(-share, -0.05, -0.5),
        "Add light, or use footage from a brighter hour.",
    )
