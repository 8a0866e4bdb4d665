"""All that footage says about its camera, and how far a camera is from explaining it."""

import numpy as np

from tiledet.detections import STANDING
from tiledet.scene.camera import Camera
from tiledet.survey.cues import robust, sceptical
from tiledet.survey.edges import Edges
from tiledet.survey.footage import evenly
from tiledet.survey.placement import Placement, place
from tiledet.survey.sightings import Sightings, novelty

MAX_SIGHTINGS, MAX_STRIDES = 200, 100
# Each kind of cue has errors that no amount of it averages out, so it is worth at most so many observations.
SIZES_WORTH, LEANS_WORTH, ELEVATIONS_WORTH, STRIDES_WORTH = 60, 4, 3, 40
LEAN_SPREAD = 0.1  # radians
# On real people, the finder's elevations move by only a share of the truth's distance from the usual one.
USUAL_ELEVATION, ELEVATION_SPREAD, ELEVATION_GAIN = 20, 10, 0.5  # degrees, degrees, and that share
BRISK, HASTE_WORTH = 1.7, 3  # metres a second, and observations
SPEED_SPREAD = 0.2  # between walkers, as a share
# In standard errors. A box that is far too small is mostly a part of someone, and says less against a camera.
WORST_SIZES = (-4, 8)
STAYER_TRUST = 0.2  # Whoever stays put may be a sitter whom the finder took for standing.
SHORT_STRIDE, LONG_STRIDE = 0.3, 1.5  # in a person's lengths: less may be the tremble of a box


class Evidence:
    """Sightings of people who average `mean_height`, and the empty view's edges."""

    def __init__(self, people: Sightings, edges: Edges, mean_height: float) -> None:
        self.edges, self.mean_height = edges, mean_height
        first, last = _strides(people)
        self.durations = people.times[last] - people.times[first]
        self.stride_weights = _capped(novelty(people[first]), STRIDES_WORTH)
        sample = evenly(len(people), MAX_SIGHTINGS)
        rows, inverse = np.unique(np.concatenate([first, last, sample]), return_inverse=True)
        self.people = people[rows]
        self.first, self.last, _ = np.split(inverse, [len(first), 2 * len(first)])
        # A head, a leg or a bag that is taken for a person is smaller than its owner, so size earns trust.
        trust = (people.trust * np.sqrt(people.lengths) * np.where(_stay_put(people), STAYER_TRUST, 1))[rows]
        self.weights = _capped(novelty(self.people) * trust / trust.max(), SIZES_WORTH)

    def misfit(self, camera: Camera, yaw: float, slack: float = 1) -> np.ndarray:
        """Residuals of all the cues. With more `slack`, edges draw the camera from further off."""
        placed = place(camera, self.people, self.mean_height)
        return np.concatenate(
            [
                self.bodies_misfit(camera, placed),
                self._strides_misfit(placed),
                self.edges.misfit(camera, yaw, slack),
            ]
        )

    def bodies_misfit(self, camera: Camera, placed: Placement) -> np.ndarray:
        """Residuals of people's sizes, leans, and the angles from which they are seen."""
        people, sines = self.people, -placed.sights[:, 2]
        upward = camera.project(camera.centre + placed.sights + [0, 0, 1e-3])
        upward -= camera.project(camera.centre + placed.sights)
        leans = np.angle(upward @ [1j, -1] * np.exp(-1j * np.radians(people.leans)))
        # Seen from straight above, a person has no up.
        leans *= np.sqrt(1 - sines**2) / LEAN_SPREAD
        readings = USUAL_ELEVATION + ELEVATION_GAIN * (np.degrees(np.arcsin(sines)) - USUAL_ELEVATION)
        elevations = (readings - people.elevations) / ELEVATION_SPREAD
        return np.concatenate(
            [
                robust(placed.errors.clip(*WORST_SIZES), self.weights),
                robust(leans, _capped(self.weights * np.isfinite(people.leans), LEANS_WORTH)),
                robust(elevations, _capped(self.weights * np.isfinite(people.elevations), ELEVATIONS_WORTH)),
            ]
        )

    def _strides_misfit(self, placed: Placement) -> np.ndarray:
        """Residuals of each stride's speed against the usual one, and of that one if it is too quick.

        A slow pace says nothing, as people dawdle and a folder of images has no frame rate.
        """
        starts, ends = placed.places[self.first], placed.places[self.last]
        steps, away = (ends - starts) @ [1, 1j], (starts + ends) / 2 @ [1, 1j]
        # At eye level a distance is far less sure than a bearing, which blurs and lengthens a stride.
        blur = 2 * (placed.range_spreads[self.first] * np.abs(away)) ** 2
        share = blur / (np.abs(steps) ** 2 + blur)
        speeds = np.log(np.abs(steps) / self.durations + 1e-9) - share / 2
        spreads = np.sqrt(SPEED_SPREAD**2 + share)
        known = np.isfinite(speeds)
        if not known.any():
            return np.append(sceptical(speeds, self.stride_weights), 0)
        # Unlike the median, this mean of those near it is smooth in the camera.
        usual = np.median(speeds[known])
        for _ in range(5):
            pull = self.stride_weights / (spreads**2 + (speeds - usual) ** 2)
            usual = np.average(speeds[known], weights=pull[known])
        haste = np.maximum(usual - np.log(BRISK), 0) / SPEED_SPREAD
        return np.append(
            sceptical((speeds - usual) / spreads, self.stride_weights),
            robust(haste, min(self.stride_weights.sum(), HASTE_WORTH)),
        )


def _strides(people: Sightings) -> tuple[np.ndarray, np.ndarray]:
    """The first and last sightings of stretches in which someone goes straight ahead at an even pace."""
    strides = []
    for track in np.unique(people.tracks):
        rows = np.flatnonzero((people.tracks == track) & (people.postures == STANDING))
        for start in range(0, len(rows) - 2, 3):
            stretch = people[rows[start:]]
            # A change of size shows a step towards the camera, as a shift shows one across.
            path = np.column_stack([stretch.centres / stretch.lengths[0], 2 * np.log(stretch.lengths)])
            travels = np.linalg.norm(path - path[0], axis=1)
            end = max(2, int(np.append(travels[:-1] > LONG_STRIDE, True).argmax()))
            progress = (stretch.times - stretch.times[0]) / (stretch.times[end] - stretch.times[0])
            wander = np.linalg.norm(path - path[0] - np.outer(progress, path[end] - path[0]), axis=1)[:end]
            if travels[end] > SHORT_STRIDE and wander.max() < 0.1 + 0.12 * travels[end]:
                strides.append(rows[[start, start + end]])
    first, last = np.reshape(strides, (-1, 2)).astype(int)[evenly(len(strides), MAX_STRIDES)].T
    return first, last


def _stay_put(people: Sightings) -> np.ndarray:
    """bool (N,): whether each is of a track that goes nowhere."""
    stays = np.zeros(len(people), bool)
    for track in np.unique(people.tracks):
        own = people[rows := np.flatnonzero(people.tracks == track)]
        stays[rows] = len(own) > 2 and own.centres.std(0).max() < SHORT_STRIDE / 4 * own.lengths.mean()
    return stays


def _capped(weights: np.ndarray, worth: float) -> np.ndarray:
    return weights * worth / max(weights.sum(), worth)
