"""CLEAR MOT and identity figures by py-motmetrics, and crossings against the truth's."""

from collections.abc import Iterable, Sequence

import motmetrics
import numpy as np
from scipy.optimize import linear_sum_assignment

from tiledet.detections import Detections
from tiledet.formats.truth import Truth
from tiledet.live.lines import Crossings
from tiledet.scene.room import Line

Figure = tuple[str, float, float, float]  # what it is, its value, and the lowest and highest that pass


def accumulated(found: Sequence[Detections], truth: Sequence[Truth], distances: Iterable[np.ndarray]):
    """From each frame's (true, found) distances, NaN for no match. Finds on ignored people are dropped."""
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for people, true, table in zip(found, truth, distances, strict=True):
        rows, columns = linear_sum_assignment(np.nan_to_num(table, nan=1e3))
        counted = np.ones(len(people), bool)
        counted[columns[true.ignore[rows] & np.isfinite(table[rows, columns])]] = False
        accumulator.update(
            true.tracks[~true.ignore], people.tracks.numpy()[counted], table[~true.ignore][:, counted]
        )
    return accumulator


def on_floor(found: Sequence[Detections], truth: Sequence[Truth], radius: float = 1.0):
    gaps = (
        np.linalg.norm(true.positions[:, None] - people.positions.numpy(), axis=2)
        for people, true in zip(found, truth, strict=True)
    )
    return accumulated(found, truth, (np.where(each <= radius, each, np.nan) for each in gaps))


def mota_idf1(accumulator) -> tuple[float, float]:
    return tuple(motmetrics.metrics.create().compute(accumulator, metrics=["mota", "idf1"]).iloc[0])


def crossings(frames: Sequence[Detections | Truth], lines: Sequence[Line], fps: float) -> np.ndarray:
    """(L,) how often each line is crossed, either way."""
    places = [dict(zip(each.tracks.tolist(), each.positions.tolist(), strict=True)) for each in frames]
    return np.array(
        [
            sum(len([*line.update(at, index / fps)]) for index, at in enumerate(places))
            for line in map(Crossings, lines)
        ]
    )


def report(figures: Iterable[Figure]) -> int:
    """Print each with its target. Returns 1 if any is missed."""
    missed = False
    for name, value, lowest, highest in figures:
        is_met = lowest <= value <= highest
        target = f"at least {lowest:.3g}" if highest == np.inf else f"at most {highest:.3g}"
        print(f"{name:<70}{value:7.3f}  {target:<16}{'ok' if is_met else 'MISSED'}", flush=True)
        missed |= not is_met
    return int(missed)
