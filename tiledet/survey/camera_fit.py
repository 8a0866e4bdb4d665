"""A camera from the people and the edges in its picture, and how sure its metres are.

How people's size changes over the picture gives the horizon and the camera's height. The focal length comes
from what else is true only under the right one: people and walls are upright, walls meet at right angles, and
a walker is as quick towards the camera as across it. What the footage leaves open, the prior on real cameras
fills, and its breadth then shows in the stated error.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares
from scipy.special import softmax

from tiledet.scene.camera import Camera
from tiledet.survey.evidence import Evidence
from tiledet.survey.placement import STATURE_SPREAD, feet_offsets, place
from tiledet.survey.rig import LOWER, SPREADS, UPPER, Guess, Rig

# A fit begins from each of these half widths, in focal lengths, since several may explain the edges.
HALF_WIDTHS, FISHEYE_HALF_WIDTHS = (0.13, 0.22, 0.33, 0.45, 0.6, 0.8, 1.05), (1.1, 1.55)
TILTS = np.radians([-5, 2, 6, 12, 20, 30, 42, 55, 70, 90])
YAWS = np.radians(np.arange(0, 90, 1.5))
SLACK = 2.5  # for the edges, until the camera is nearly right
FINALISTS, SAME_LENS, HOPELESS = 4, 0.08, 12  # a count, a share of the focal length, and log odds
SAMPLES = 100
OVERCONFIDENCE = (
    2.5  # The cues share errors that the fit knows nothing of, so its variance is this much more.
)
BOX_BIAS = 0.03  # the share by which all of a camera's boxes may be too large or small
CONFIDENCE = 0.9
STEEP_DEG = 75  # Past this tilt, heading and roll are all but one thing.


@dataclass(frozen=True)
class CameraFit:
    """`samples` are other cameras, drawn by how well they explain the footage.

    Nine in ten distances between people are expected to be within the share `distance_error` of the truth.
    """

    camera: Camera
    samples: list[Camera]
    distance_error: float


def fit_camera(
    evidence: Evidence, rig: Rig, height: float | None = None, tilt_deg: float | None = None
) -> CameraFit:
    """Fit whichever of the lens, the height and the tilt is not given. The camera looks along +Y."""
    rig = replace(rig, quarter_turns=_quarter_turns(evidence))
    lenses = [(rig, Guess().log_half_width)]
    if not rig.lens:
        lenses = [(rig, np.log(each)) for each in HALF_WIDTHS]
        lenses += [(replace(rig, fisheye=True), np.log(each)) for each in FISHEYE_HALF_WIDTHS]
    fits = [_Fit(evidence, rig, log_half_width, height, tilt_deg) for rig, log_half_width in lenses]
    fits = _finalists(fits)
    for fit in fits:
        fit.refine(fit.rig.unknowns, SLACK)
        fit.refine(fit.rig.unknowns, 1)

    rng = np.random.default_rng(0)
    best = min(fits, key=lambda fit: fit.cost)
    chances = softmax([-fit.cost / OVERCONFIDENCE for fit in fits])
    samples = [fits[index].sample(rng) for index in rng.choice(len(fits), SAMPLES, p=chances)]
    camera = best.rig.camera(best.guess)
    if camera.tilt_deg < STEEP_DEG:
        camera = camera.placed(
            position=camera.centre, heading_deg=90, tilt_deg=camera.tilt_deg, roll_deg=camera.roll_deg
        )
    scale_spread = 0 if height else _scale_spread(evidence)
    return CameraFit(camera, samples, _distance_error(evidence, camera, samples, scale_spread, rng))


class _Fit:
    """The best camera near one lens. It begins with a search of the poses, which `refine` takes further."""

    def __init__(
        self,
        evidence: Evidence,
        rig: Rig,
        log_half_width: float,
        height: float | None,
        tilt_deg: float | None,
    ) -> None:
        self.evidence, self.rig, self.height, self.tilt_deg = evidence, rig, height, tilt_deg
        tilts = TILTS if tilt_deg is None else np.radians([tilt_deg])
        poses = product(tilts, {0.0, _usual_bank(evidence, rig)})
        guesses = [Guess(tilt=tilt, bank=bank, log_half_width=log_half_width) for tilt, bank in poses]
        _, self.guess = min(map(self._standing, guesses))
        self.refine(3, None)
        costs = np.square(evidence.edges.misfit(rig.camera(self.guess), YAWS, SLACK)).sum(1)
        self.guess = self.guess._replace(yaw=YAWS[costs.argmin()])
        self.refine(min(5, rig.unknowns), SLACK)

    def refine(self, count: int, slack: float | None) -> None:
        """Improve the guess's first `count` numbers. Without a `slack`, only people's bodies are heeded."""
        rest, scales = self.guess[count:], np.minimum(SPREADS, 0.3)[:count]
        result = least_squares(
            lambda values: self._misfit(Guess(*values, *rest), slack),
            np.clip(self.guess, LOWER, UPPER)[:count],
            bounds=(LOWER[:count], UPPER[:count]),
            x_scale=scales,
            ftol=1e-3,
            max_nfev=15,
        )
        self.guess, self.cost, self._jacobian = Guess(*result.x, *rest), result.cost, result.jac

    def sample(self, rng: np.random.Generator) -> Camera:
        """A camera from Laplace's approximation of the posterior."""
        count = self._jacobian.shape[1]
        # Far out in its tail the prior is flat, but the answer is still no vaguer than a few of its spreads.
        precision = self._jacobian.T @ self._jacobian + np.diag(np.square(1 / 3 / np.array(SPREADS[:count])))
        values = rng.multivariate_normal(
            self.guess[:count], OVERCONFIDENCE * np.linalg.inv(precision), method="cholesky"
        )
        return self.rig.camera(Guess(*np.clip([*values, *self.guess[count:]], LOWER, UPPER)))

    def _standing(self, guess: Guess) -> tuple[float, Guess]:
        """The guess at the height that puts the median person on the floor, after its cost."""
        evidence = self.evidence
        offsets = feet_offsets(self.rig.camera(guess), evidence.people, evidence.mean_height)
        drop = np.quantile(
            np.nan_to_num(-offsets[:, 2]), 0.5, weights=evidence.weights, method="inverted_cdf"
        )
        guess = guess._replace(log_height=np.log(self.height or max(drop, 0.3)))
        return np.square(self._misfit(guess, None)).sum(), guess

    def _misfit(self, guess: Guess, slack: float | None) -> np.ndarray:
        camera, evidence = self.rig.camera(guess), self.evidence
        if slack:
            seen = evidence.misfit(camera, guess.yaw, slack)
        else:
            seen = evidence.bodies_misfit(camera, place(camera, evidence.people, evidence.mean_height))
        given = [
            0 if self.height is None else np.log(camera.centre[2] / self.height) / 0.002,
            0 if self.tilt_deg is None else (camera.tilt_deg - self.tilt_deg) / 0.02,
        ]
        return np.concatenate([seen, self.rig.rarity(guess), given])


def _finalists(fits: list[_Fit]) -> list[_Fit]:
    """The best few of those that have not run into a better one."""
    kept: list[_Fit] = []
    for fit in sorted(fits, key=lambda each: each.cost):
        if all(abs(fit.guess.log_half_width - other.guess.log_half_width) > SAME_LENS for other in kept):
            kept.append(fit)
    return [fit for fit in kept[:FINALISTS] if fit.cost < kept[0].cost + HOPELESS]


def _mean_lean(evidence: Evidence) -> complex:
    """The mean of people's up directions, as 1 for upright. It is near 0 under an overhead camera."""
    ups = np.nan_to_num(np.exp(1j * np.radians(evidence.people.leans)))
    return complex(np.average(ups, weights=evidence.weights))


def _quarter_turns(evidence: Evidence) -> int:
    return round(-np.angle(_mean_lean(evidence)) / (np.pi / 2))


def _usual_bank(evidence: Evidence, rig: Rig) -> float:
    """The bank that people's leans suggest, to the nearest fifth of a radian."""
    return round(5 * (-np.angle(_mean_lean(evidence)) - rig.quarter_turns * np.pi / 2)) / 5


def _scale_spread(evidence: Evidence) -> float:
    """How far off the scale may be. However many sightings there are, they may all be of the same few."""
    fewest_people = np.unique(evidence.people.numbers, return_counts=True)[1].max()
    return float(np.hypot(BOX_BIAS, STATURE_SPREAD / np.sqrt(fewest_people)))


def _distance_error(
    evidence: Evidence, camera: Camera, samples: list[Camera], scale_spread: float, rng: np.random.Generator
) -> float:
    """The share that `CONFIDENCE` of the distances between people stay within, over all the samples."""
    people, mean_height = evidence.people, evidence.mean_height
    places = np.nan_to_num(place(camera, people, mean_height).places)
    starts = rng.choice(places, 200, p=evidence.weights / evidence.weights.sum())
    # Whoever was seen kept to some path, and tomorrow's people will not.
    ends = rng.permutation(starts) + rng.normal(0, 1, starts.shape)
    pixels = camera.project(np.pad([starts, ends], ((0, 0), (0, 0), (0, 1))))
    is_seen = np.isfinite(pixels).all((0, 2))

    def distances(other: Camera) -> np.ndarray:
        return np.linalg.norm(np.subtract(*other.to_floor(pixels[:, is_seen])), axis=1)

    scales = rng.lognormal(0, scale_spread, (len(samples), 1))
    errors = np.abs(distances(camera) / (scales * [distances(other) for other in samples]) - 1)
    return float(np.quantile(np.nan_to_num(errors, nan=1), CONFIDENCE))
