"""A camera's alignment and time offset, from the people whom it and others see.

Nobody knows who is who, so two guessed pairs of sightings give a guess at the alignment, and all the other
sightings vote on it (RANSAC), at each time offset in turn. The best guesses are then refined.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tiledet.errors import InputError
from tiledet.tracking.alignment import Alignment, fit_alignment

TICK = 0.02  # s between the times at which the others' people are looked up
COARSE = 0.5  # s between the offsets that are searched
FINE_STEPS = 12  # of two ticks, to either side of the best of them
OTHER_TIME = 2.0  # s between two offsets that are not the same answer
LONGEST_GAP = 2.5  # s between two sightings of a person, across which their way is taken to be straight
STRIDE, PAUSE = 0.5, 10.0  # m that a person must move, or s that they must stay, to count again
VOTERS, REFINERS = 80, 1000  # sightings that judge a guess, and that refine one
GUESSES = 40  # at each offset, for each person whom the others see at a time
FINALISTS = 16
SCALES = (0.5, 2.0)  # by which a camera that was set up from its video alone can be off
BASELINE = 1.5  # m between the two sightings of a guess
NEAR = 1.0  # m within which two sightings may be one person's
LEAST_MATCHES = 15
LEAST_SHARE = 0.5  # of the sightings on floor where the others ever see anyone, that must be matched
MOST_PLACES = 5000  # that stand for that floor
LEAD = 1.4  # times the votes of any other answer, that the best must have
TIME_LEAD = 1.1  # and of other offsets, which people who sit vote for alike


@dataclass
class Walks:
    """K sightings of tracked people, in time order."""

    times: np.ndarray  # (K,) s
    places: np.ndarray  # (K,) metres, x + iy
    ids: np.ndarray  # (K,)

    def __getitem__(self, rows: np.ndarray) -> "Walks":
        return Walks(self.times[rows], self.places[rows], self.ids[rows])

    def __add__(self, other: "Walks") -> "Walks":
        return Walks(*map(np.append, vars(self).values(), vars(other).values()))


class Registration(NamedTuple):
    alignment: Alignment
    time_offset: float | None  # s to add to the camera's times; None if nobody moved enough to tell
    error: float  # m between the two sides' places for one person, at the median
    matches: int  # that were made, each a stride apart


class _Guess(NamedTuple):
    votes: float
    factor: complex
    shift: complex
    offset: float


def register(own: Walks, others: Walks, max_offset: float, around: float = 0.0) -> Registration:
    """Bring a camera's `own` walks onto the `others`, with an offset within `max_offset` s of `around`."""
    own, random = _strides(own), np.random.default_rng(0)
    if min(len(own.ids), len(others.ids)) < LEAST_MATCHES:
        raise InputError("too few people were seen")
    table, steps = _Timetable(others), int(max_offset / COARSE)
    voters, refiners = (
        own[np.sort(random.permutation(len(own.ids))[:count])] for count in (VOTERS, REFINERS)
    )
    offsets = around + COARSE * np.arange(-steps, steps + 1)
    guesses = sorted(
        (guess for each in offsets for guess in _guesses(own, voters, table, each, random)), key=_rank
    )
    # Those at quite other offsets are surely wrong if the best is right, and show what chance alone achieves.
    outsiders = [guess for guess in guesses if abs(guess.offset - guesses[0].offset) > 2 * OTHER_TIME]
    finalists = sorted(
        (_refined(each, refiners, table) for each in guesses[:FINALISTS] + outsiders[:FINALISTS]), key=_rank
    )
    if not finalists:
        raise InputError("nobody was seen by it and by another camera at the same time")

    nearby = finalists[0].offset + 2 * TICK * np.arange(-FINE_STEPS, FINE_STEPS + 1)
    best = min((_refined(finalists[0]._replace(offset=each), refiners, table) for each in nearby), key=_rank)
    placed = best.factor * refiners.places + best.shift
    errors = np.abs(table.nearest(refiners.times + best.offset, placed) - placed)
    errors = errors[errors < NEAR]
    on_shared_floor = (np.abs(placed[:, None] - _strides(others).places[:MOST_PLACES]).min(1) < NEAR).sum()
    is_rivalled = any(
        np.median(np.abs(rival.factor * refiners.places + rival.shift - placed)) > 2 * NEAR
        for rival in finalists
        if best.votes < LEAD * rival.votes
    )
    if len(errors) < max(LEAST_MATCHES, LEAST_SHARE * on_shared_floor) or is_rivalled:
        raise InputError("the people whom it sees match those of no other camera, or do so in several ways")
    earlier, later, as_given = (
        _refined(best._replace(offset=each), refiners, table).votes
        for each in (best.offset - OTHER_TIME, best.offset + OTHER_TIME, around)
    )
    is_timed = best.votes > TIME_LEAD * min(max(earlier, later), as_given)
    alignment = Alignment.of(best.factor, best.shift)
    return Registration(alignment, best.offset if is_timed else None, float(np.median(errors)), len(errors))


class _Timetable:
    """Who was where at any time, in as many slots as the most people at once. An empty slot is far away."""

    def __init__(self, walks: Walks) -> None:
        self._start = walks.times.min() - TICK
        ticks = self._start + TICK * np.arange(round(np.ptp(walks.times) / TICK) + 3)
        counts, entries = np.zeros(len(ticks), int), []
        for person in np.unique(walks.ids):
            walk = walks[np.flatnonzero(walks.ids == person)]
            rows = np.arange(*np.searchsorted(ticks, [walk.times[0] - TICK / 2, walk.times[-1] + TICK / 2]))
            gaps = np.diff(walk.times, prepend=walk.times[0], append=walk.times[-1])
            rows = rows[gaps[np.searchsorted(walk.times, ticks[rows])] <= LONGEST_GAP]
            entries.append((rows, counts[rows], np.interp(ticks[rows], walk.times, walk.places), person))
            counts[rows] += 1
        self.counts = counts
        self.places = np.full((len(ticks), max(counts.max(), 1)), 1e6, np.complex64)
        self.ids = np.full(self.places.shape, -1)
        for rows, slots, places, person in entries:
            self.places[rows, slots], self.ids[rows, slots] = places, person

    def rows(self, times: np.ndarray) -> np.ndarray:
        """The first row and the last are empty, and stand for all the times before and after."""
        return np.rint((times - self._start) / TICK).astype(int).clip(0, len(self.ids) - 1)

    def nearest(self, times: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(K,) where the person was who is nearest to each of `places` (K,), at its time."""
        there = self.places[self.rows(times)]
        return there[np.arange(len(there)), np.abs(there - places[:, None]).argmin(1)]


def _strides(walks: Walks) -> Walks:
    """Without the sightings that add nothing new, so that a sitter does not outvote those who walk."""
    latest: dict[int, tuple[float, complex]] = {}
    rows = []
    for row, (time, place, person) in enumerate(
        zip(*(each.tolist() for each in vars(walks).values()), strict=True)
    ):
        before, there = latest.get(person, (-np.inf, place))
        if time - before >= PAUSE or abs(place - there) >= STRIDE:
            latest[person] = time, place
            rows.append(row)
    return walks[np.array(rows, int)]


def _guesses(
    own: Walks, voters: Walks, table: _Timetable, offset: float, random: np.random.Generator
) -> list[_Guess]:
    """The best two guesses at one offset."""
    count = int(GUESSES * max(table.counts.mean(), 3))
    first, second = ours = random.integers(len(own.ids), size=(2, count))
    # Half the guesses follow one person on both sides. The rest serve where tracks are short, or people sit.
    by_person = np.argsort(own.ids, kind="stable")
    begin, end = (
        np.searchsorted(own.ids[by_person], own.ids[first[::2]], side) for side in ("left", "right")
    )
    second[::2] = by_person[random.integers(begin, end)]
    rows = table.rows(own.times[ours] + offset)
    slots = (random.random(rows.shape) * table.counts[rows]).astype(int)
    slots[1, ::2] = (table.ids[rows[1, ::2]] == table.ids[rows[0, ::2], slots[0, ::2], None]).argmax(1)

    source, target = own.places[ours], table.places[rows, slots]
    span, factors = source[1] - source[0], (target[1] - target[0]) / (source[1] - source[0] + 1e-9)
    is_sound = (np.abs(span) > BASELINE) & (SCALES[0] < np.abs(factors)) & (np.abs(factors) < SCALES[1])
    factors, shifts = factors[is_sound], (target[0] - factors * source[0])[is_sound]
    placed = (factors[:, None] * voters.places + shifts[:, None]).astype(np.complex64)
    votes = _votes(np.abs(placed[..., None] - table.places[table.rows(voters.times + offset)]).min(2))
    return [_Guess(votes[best], factors[best], shifts[best], offset) for best in np.argsort(-votes)[:2]]


def _refined(guess: _Guess, own: Walks, table: _Timetable) -> _Guess:
    """Fit to whoever is nearest, and again, within an ever smaller reach."""
    _, factor, shift, offset = guess
    times = own.times + offset
    for reach in NEAR * np.array([1.5, 1.5, 1.2, 1, 1, 1]):
        placed = factor * own.places + shift
        found = table.nearest(times, placed)
        is_near = np.abs(found - placed) < reach
        try:
            fit, _ = fit_alignment(
                *(each[is_near, None].astype(complex).view(float) for each in (own.places, found))
            )
        except InputError:
            break
        if SCALES[0] < fit.scale < SCALES[1]:
            factor, shift = fit.factor, complex(*fit.shift)
    placed = factor * own.places + shift
    return _Guess(float(_votes(np.abs(table.nearest(times, placed) - placed))), factor, shift, offset)


def _votes(errors: np.ndarray) -> np.ndarray:
    """(...) for distances (..., K): each gives 1 if it is nil, and nothing from `NEAR` on."""
    return np.square(np.maximum(1 - np.square(errors / NEAR), 0)).sum(-1)


def _rank(guess: _Guess) -> float:
    return -guess.votes
