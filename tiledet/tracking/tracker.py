"""Identities over time: a Kalman filter for each person, matched to each frame's detections."""

from dataclasses import dataclass, fields

import numpy as np
import torch

from tiledet.detections import DEFAULT_MIN_SCORE, SITTING, STANDING, UNKNOWN, Detections
from tiledet.scene.scene import PERSON_HEIGHT

# A person is six numbers: floor x and y in metres, then the box's centre x, centre y, width and height
# in pixels. Each is filtered on its own. Noise is in metres, and a person's height converts it to pixels.
FLOOR, BOX, CENTRE, HEIGHT = slice(0, 2), slice(2, 6), slice(2, 4), 5
IN_PIXELS = np.arange(6) >= BOX.start
NOISE = np.array([0.4, 0.4, 0.1, 0.1, 0.2, 0.15])  # m; one camera judges depth less well than bearing
SPEED = np.array([0.9, 0.9, 0.9, 0.4, 0.1, 0.15])  # m/s, the spread among people on their feet
SITTING_SPEED = 0.3  # as a share of that
STEADINESS = 5.0  # s for which people keep a velocity
GATE = 35.0  # the squared distance, in standard deviations, past which it is someone else
FLOOR_SAY = 6.0  # the most that each floor axis adds to it: at eye level, a box's jitter is metres of depth

# Scores that continue a track, start one, and earn it an id. Someone on their feet is clearly seen at some
# moment. A half-hidden sitter may never be, so needs only the detector's threshold for either.
WEAK_SCORE, START_SCORE, STRONG_SCORE = 0.1, 0.7, 0.85
HIDING = (0.3, 0.8)  # the shares of a box behind someone else at which it is in view, and hidden
NEWCOMER_DOUBT = 0.25  # the share of its score that a detection lacks until it has lasted
FADE_IN_VIEW, FADE_HIDDEN = 0.8, 2.0  # s in which belief falls to the detector's score
SITTING_PATIENCE = 3  # times as long, for someone who is unlikely to have left
CONFIRMATION = 0.4  # s that a person must be seen for, counting from the frame before
MEMORY = 3.0  # s for which an unseen person keeps their id; never less than one missed frame


@dataclass
class _Tracks:
    """N tracks as arrays."""

    mean: np.ndarray  # (N, 2, 6) value and velocity
    covariance: np.ndarray  # (N, 3, 6) value's variance, covariance, velocity's variance
    belief: np.ndarray  # (N,) 0..1
    hidden: np.ndarray  # (N,) 0..1, how far the place is taken up by someone who is seen
    best: np.ndarray  # (N,) the highest score so far
    seen_for: np.ndarray  # (N,) s
    unseen_for: np.ndarray  # (N,) s
    labels: np.ndarray  # (N, 2) the last posture and seat
    source: np.ndarray  # (N,) the latest frame's detection, or -1
    ids: np.ndarray  # (N,) 0 until first reported

    def keep(self, rows: np.ndarray) -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name)[rows])

    def extend(self, other: "_Tracks") -> None:
        for field in fields(self):
            setattr(self, field.name, np.concatenate([getattr(self, field.name), getattr(other, field.name)]))


class Tracker:
    """Follows people on the floor and in the image, at any frame rate. Boxes alone will do.

    Give it detections down to `WEAK_SCORE`. Those under `START_SCORE` only continue a track.
    Nobody is reported whose score is under `min_score`.
    """

    def __init__(self, min_score: float = 0.0) -> None:
        from scipy.optimize import linear_sum_assignment  # slow to import, and only tracking needs it

        self._assign, self._min_score = linear_sum_assignment, min_score
        self._tracks = _start(
            np.zeros((0, 6)), np.zeros(0), np.zeros((0, 2), np.int64), np.zeros(0, int), 0.0
        )
        self._time = -np.inf
        self._size: tuple[int, int] | None = None
        self._last_id = 0

    def __call__(self, people: Detections, time: float, size: tuple[int, int] | None = None) -> Detections:
        """The people believed present at `time` (s), each with a score of 0.5 or more and an id from 1.

        Someone briefly missed is given where their motion predicts. Pass the frame's `size` (w, h) so
        that such boxes are clipped, people who walk out of the picture go at once, and the size may change.
        """
        self._update(people, time, size)
        tracks = self._tracks
        rows = np.flatnonzero((tracks.belief >= max(DEFAULT_MIN_SCORE, self._min_score)) & (tracks.ids > 0))
        return self._detections(
            tracks.mean[rows, 0], tracks.belief[rows], tracks.labels[rows], tracks.ids[rows], people
        )

    def steadied(self, people: Detections, time: float, size: tuple[int, int] | None = None) -> Detections:
        """In place of a call: every track and every other detection, best first and without ids.

        Each is scored by what earlier frames say too. A newcomer starts lower, and someone missed fades out.
        """
        step, (seen, scores, labels) = self._update(people, time, size)
        tracks = self._tracks
        is_seen = tracks.source >= 0
        is_other = np.ones(len(scores), bool)
        is_other[tracks.source[is_seen]] = False
        values, now = tracks.mean[:, 0].copy(), np.zeros(len(is_seen))
        values[is_seen] = (values[is_seen] + seen[tracks.source[is_seen]]) / 2
        now[is_seen] = scores[tracks.source[is_seen]]
        ages = np.maximum(np.concatenate([tracks.seen_for, 0 * scores[is_other]]), min(step, MEMORY))
        # This frame counts for half, for less where someone may be hidden, and for more after a long gap.
        trust = 1 - (0.5 + 0.3 * tracks.hidden) * np.exp(-step / MEMORY)
        scores = np.concatenate([tracks.belief + trust * (now - tracks.belief), scores[is_other]])
        scores *= 1 - NEWCOMER_DOUBT * np.exp(-ages / CONFIRMATION)
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= self._min_score)]
        values, labels = (
            np.concatenate([values, seen[is_other]]),
            np.concatenate([tracks.labels, labels[is_other]]),
        )
        return self._detections(
            values[order], scores[order], labels[order], np.full(len(order), UNKNOWN), people
        )

    def _update(
        self, people: Detections, time: float, size: tuple[int, int] | None
    ) -> tuple[float, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Returns the seconds since the last frame, and the people's six numbers, scores and labels."""
        # Stepping back in time is a new recording, so like a long gap it leaves no track alive.
        step = min(time - self._time, 1e3) if time >= self._time else 1e3
        tracks = self._tracks
        if size and self._size and size != self._size:
            tracks.mean[..., BOX] *= size[0] / self._size[0]
            tracks.covariance[..., BOX] *= (size[0] / self._size[0]) ** 2
        self._time, self._size = time, size
        if step > 2 * MEMORY:
            tracks.keep(np.zeros(0, int))

        boxes, scores = people.boxes.numpy(force=True), people.scores.numpy(force=True)
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        seen = np.concatenate([people.positions.numpy(force=True), centres, sizes], 1, dtype=float)
        labels = np.array([people.postures.numpy(force=True), people.seats.numpy(force=True)]).T

        if not len(scores) and not len(tracks.ids):
            return step, (seen, scores, labels)

        self._predict(step)
        usable = np.flatnonzero(scores >= WEAK_SCORE)
        rows, columns = self._match(seen[usable], scores[usable], labels[usable], step)
        columns = usable[columns]
        tracks.source[:], tracks.source[rows] = -1, columns
        self._correct(rows, seen[columns])
        tracks.labels[rows] = labels[columns]
        tracks.seen_for[rows] += step
        tracks.unseen_for += step
        tracks.unseen_for[rows] = 0
        self._weigh(rows, scores[columns], boxes[scores >= DEFAULT_MIN_SCORE], step)

        lifetime = np.interp(tracks.seen_for, (0, CONFIRMATION), (CONFIRMATION, max(MEMORY, 1.5 * step)))
        is_alive = tracks.unseen_for <= lifetime
        if not is_alive.all():
            tracks.keep(is_alive)
        is_new = scores >= np.where(labels[:, 0] == SITTING, DEFAULT_MIN_SCORE, START_SCORE)
        is_new[columns] = False
        if is_new.any():
            tracks.extend(_start(seen[is_new], scores[is_new], labels[is_new], np.flatnonzero(is_new), step))
        is_confirmed = (tracks.belief >= DEFAULT_MIN_SCORE) & (tracks.seen_for >= CONFIRMATION)
        is_confirmed &= (tracks.best >= STRONG_SCORE) | (tracks.labels[:, 0] == SITTING)
        for row in np.flatnonzero(is_confirmed & (tracks.ids == 0)):
            self._last_id += 1
            tracks.ids[row] = self._last_id
        return step, (seen, scores, labels)

    def _predict(self, step: float) -> None:
        """Velocity is an Ornstein-Uhlenbeck process, whose step is exact at any frame rate."""
        tracks = self._tracks
        kept = np.exp(-step / STEADINESS)
        reach = STEADINESS * (1 - kept)
        drift = STEADINESS * (2 * step - reach * (3 - kept))
        motion = np.array([[1, reach], [0, kept]])
        spreading = np.array([[1, 2 * reach, reach**2], [0, kept, reach * kept], [0, 0, kept**2]])
        added = np.array([[drift], [reach * (1 - kept)], [1 - kept**2]])
        speed = _speed(tracks.mean[:, 0], tracks.labels)
        tracks.mean = motion @ tracks.mean
        tracks.covariance = spreading @ tracks.covariance + added * speed[:, None] ** 2

    def _match(
        self, seen: np.ndarray, scores: np.ndarray, labels: np.ndarray, step: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest pairs, as indices of tracks and of detections. Those who rose become less certain."""
        tracks = self._tracks
        expected = tracks.mean[:, 0]
        units = _units(expected)
        noise = (NOISE * units) ** 2
        # A sitter who has got up since the last frame may have gone as far as any walker.
        has_risen = (tracks.labels[:, :1] == SITTING) & (labels[:, 0] == STANDING)
        walked = has_risen[..., None] * ((step * SPEED * units) ** 2)[:, None]
        variance = (tracks.covariance[:, 0] + noise)[:, None] + walked
        errors = np.fmax((seen - expected[:, None]) ** 2, 0)  # An unknown position is no error.
        errors[..., FLOOR] = np.minimum(errors[..., FLOOR], FLOOR_SAY * variance[..., FLOOR])
        distance = (errors / variance).sum(2)
        # Student's t, as people do start and turn abruptly; a vague track explains any detection less well.
        cost = 6 * np.log1p(distance / 6) + 0.5 * np.log(variance / noise[:, None])[..., CENTRE].sum(2)
        cost += (tracks.labels[:, None] != labels).sum(2) + 2 * (tracks.ids == 0)[:, None]
        cost += 4 * (1 - scores) + 3 * (1 - tracks.belief[:, None])
        # A weak detection must be just where the person is expected, however vague the track has become.
        is_close = np.where(scores >= START_SCORE, distance, 2 * (errors / noise[:, None]).sum(2)) < GATE
        rows, columns = self._assign(np.where(is_close, cost, 25.0))
        is_pair = is_close[rows, columns]
        rows, columns = rows[is_pair], columns[is_pair]
        tracks.covariance[rows, 0] += walked[rows, columns]
        return rows, columns

    def _correct(self, rows: np.ndarray, seen: np.ndarray) -> None:
        mean, covariance = self._tracks.mean[rows], self._tracks.covariance[rows]
        gain = covariance[:, :2] / (covariance[:, 0] + (NOISE * _units(mean[:, 0])) ** 2)[:, None]
        self._tracks.mean[rows] = mean + gain * (seen - mean[:, 0])[:, None]
        self._tracks.covariance[rows] = covariance - gain[:, [0, 0, 1]] * covariance[:, [0, 1, 1]]

    def _weigh(self, rows: np.ndarray, scores: np.ndarray, in_view: np.ndarray, step: float) -> None:
        """Move belief towards the scores. A miss says little about someone who is hidden or sitting."""
        tracks = self._tracks
        score = np.zeros(len(tracks.ids))
        score[rows] = scores
        boxes = _boxes(tracks.mean[:, 0])
        is_nearer = in_view[:, 3] > (boxes[:, 3] - 0.1 * tracks.mean[:, 0, HEIGHT])[:, None]
        tracks.hidden = np.interp((_cover(boxes, in_view) * is_nearer).max(1, initial=0), HIDING, (0, 1))
        fade = FADE_IN_VIEW + tracks.hidden * (FADE_HIDDEN - FADE_IN_VIEW)
        fade[tracks.labels[:, 0] == SITTING] *= SITTING_PATIENCE
        if self._size:
            in_picture = _cover(boxes, np.array([[0, 0, *self._size]]))[:, 0]
            fade[in_picture < 0.9] = 1e-3
            tracks.unseen_for[(in_picture == 0) & (score == 0)] = np.inf  # lest a newcomer inherit the id
        # A glimpse is not carried for long.
        fade = np.minimum(fade, tracks.seen_for * (MEMORY / CONFIRMATION) + 1e-3)
        faded = score + (tracks.belief - score) * np.exp(-step / fade)
        tracks.belief, tracks.best = np.maximum(score, faded), np.maximum(score, tracks.best)

    def _detections(
        self, values: np.ndarray, scores: np.ndarray, labels: np.ndarray, ids: np.ndarray, like: Detections
    ) -> Detections:
        values = values.astype(np.float32)
        boxes = _boxes(values).clip(0, np.array(self._size * 2, np.float32) if self._size else None)
        columns = boxes, scores.astype(np.float32), values[:, FLOOR], labels[:, 0], labels[:, 1], ids
        return Detections.of(*map(torch.from_numpy, columns), seat_ids=like.seat_ids)


def _start(
    seen: np.ndarray, scores: np.ndarray, labels: np.ndarray, source: np.ndarray, step: float
) -> _Tracks:
    still, count = np.zeros_like(seen), len(seen)
    return _Tracks(
        mean=np.stack([seen, still], 1),
        covariance=np.stack([(NOISE * _units(seen)) ** 2, still, _speed(seen, labels) ** 2], 1),
        belief=scores.astype(float),
        hidden=np.zeros(count),
        best=scores.astype(float),
        # One doubtful sighting proves nothing, however long the frame stands for.
        seen_for=min(step, MEMORY) * (scores >= STRONG_SCORE),
        unseen_for=np.zeros(count),
        labels=labels,
        source=source,
        ids=np.zeros(count, np.int64),
    )


def _units(values: np.ndarray) -> np.ndarray:
    """(N, 6) what one metre is in each of the six numbers."""
    return np.where(IN_PIXELS, np.maximum(values[:, HEIGHT, None], 1) / PERSON_HEIGHT, 1)


def _speed(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return SPEED * _units(values) * np.where(labels[:, :1] == SITTING, SITTING_SPEED, 1)


def _boxes(values: np.ndarray) -> np.ndarray:
    half = np.maximum(values[:, 4:], 1) / 2
    return np.concatenate([values[:, CENTRE] - half, values[:, CENTRE] + half], 1)


def _cover(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, M) the share of each box that lies in each of the others."""
    shared = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    return np.maximum(shared, 0).prod(2) / (boxes[:, 2:] - boxes[:, :2]).prod(1, keepdims=True)
