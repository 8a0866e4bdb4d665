"""After training: make the tiles' scores comparable, and put the best threshold at 0.5."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from tiledet.evaluation.curve import Curve
from tiledet.scene.room import Room
from tiledet.synth.conditions import GRAINS, LOUDEST, Murk, Sensor
from tiledet.tiles.detector import TileDetector
from tiledet.tiles.quantised import as_floats
from tiledet.training.frames import Batch
from tiledet.training.targets import POSITIVE
from tiledet.training.tile_module import TileModule

PRIOR_COUNT = 100  # A median of fewer scores than this is mostly noise, and leans on a wider one.
MEDIAN_FRAMES = 150
CUT_SOFTNESS = 0.2  # in logits
QUIET = 0.2  # the most that the noise channel holds by day
NIGHTS, NIGHT_SCORE = 30, 0.3  # empty frames that are tried, and the score that they must stay under
MOST_CAUTION = 0.5  # in standardised scores: more would silence people too
WALKED_REACH = 1.0  # metres from a walked place at which doubt begins; it is whole at twice that


@torch.no_grad()
def standardise(module: TileModule, frames: Batch) -> None:
    """Store each tile's median score on its positives (Dibra, Algorithm 2)."""
    bank, scored = module.detector.bank, []
    for batch in frames.singly()[:MEDIAN_FRAMES]:
        frame, tiles = (batch.labels == POSITIVE).nonzero(as_tuple=True)
        scored.append((module.scores(module.features(batch), frame, tiles), tiles))
    scores, tiles = map(torch.cat, zip(*scored, strict=True))
    overall = scores.median().nan_to_num(1)
    by_family = pooled_medians(scores, bank.families[tiles], overall.expand(len(bank.pooled)))
    # Where people are mostly hidden the median is far under the margin, and would amplify noise.
    bank.medians.copy_(pooled_medians(scores, tiles, by_family[bank.families]).clamp(min=1))


def pooled_medians(scores: Tensor, groups: Tensor, priors: Tensor) -> Tensor:
    """(G,) each group's median of `scores`, drawn towards its entry in `priors` if it has few."""
    by_score = scores.argsort()
    ordered = torch.cat([scores[by_score][groups[by_score].argsort(stable=True)], scores.new_zeros(1)])
    counts = groups.bincount(minlength=len(priors))
    medians = ordered[counts.cumsum(0) - counts + counts // 2]
    return torch.lerp(priors, medians, counts / (counts + PRIOR_COUNT))


@torch.no_grad()
def centre_threshold(module: TileModule, frames: Batch, false_alarm_costs: Sequence[float]) -> float:
    """Move a score of 0.5 to the threshold that does best on `frames`, and return the AP.

    The costs are in misses, for each posture. Noisy frames are left out, for `quieten_nights`.
    """
    is_quiet = as_floats(frames.inputs[..., -1].flatten(1).amax(1)) < QUIET
    if module.detector.extractor.restoring and is_quiet.any():
        frames = frames.pick(is_quiet)
    results = [module.detect(batch) for batch in frames.singly()]
    # A box on the right person at the wrong depth is no false alarm. At eye level there are many.
    curve = module.curve(results, "visible")
    postures = module.detector.bank.postures[(frames.labels == POSITIVE).nonzero()[:, 1]]
    cost = torch.tensor(false_alarm_costs, dtype=torch.float)[postures].mean().item()
    module.detector.threshold.add_(best_logit(curve, cost) / module.detector.slope)
    return module.curve(results).ap


@torch.no_grad()
def quieten_nights(detector: TileDetector, view: np.ndarray, rng: np.random.Generator) -> None:
    """Raise the threshold with the noise, until nobody is found in the empty `view` by night.

    Training's frames are full of people, so a shape in the noise is often one. Real nights are mostly empty.
    """
    if not detector.extractor.restoring:
        return
    # Someone who is part of the view must not be silenced.
    allowed = detector.find(detector.background, detector.background)[1].max().clamp(min=NIGHT_SCORE)
    needed = []
    for _ in range(NIGHTS):
        left = rng.uniform(0.1, 0.4)
        noise, grain = left * rng.uniform(0.3, 0.8) * LOUDEST, int(rng.integers(len(GRAINS)))
        night = Sensor(
            sharpness=0, noise=noise, grey=rng.random() < 0.5, murk=Murk(left=(left, left)), grain=grain
        )
        cells = detector.extractor(torch.from_numpy(night.record(view, rng)))
        excess = detector.find(cells, detector.background)[1].max().logit(1e-4) - allowed.logit(1e-4)
        needed.append(float(excess / detector.slope / cells[0].max().clamp(min=QUIET)))
    detector.caution.fill_(np.clip(max(needed), 0, MOST_CAUTION))


@torch.no_grad()
def doubt_unwalked(detector: TileDetector, room: Room, doubt: float) -> None:
    """Lower by `doubt`, in logits, the tiles far from anywhere that people were seen.

    There a doubtful detection is more likely a shadow or a reflection. A clear one is not lost.
    """
    if not room.walked:
        return
    seen = KDTree([*room.walked, *(seat.position for seat in [*room.all_seats, *room.proposed_seats])])
    gaps = torch.from_numpy(seen.query(detector.layout["positions"])[0]).float() - detector.depths
    logits = (gaps / WALKED_REACH - 1).clamp(0, 1) * doubt
    detector.bank.bias.sub_(logits / detector.slope * detector.bank.medians)


def best_logit(curve: Curve, false_alarm_cost: float) -> float:
    """The logit of the score at which to cut, or 0 if no cut is worth more than reporting nobody."""
    merit = torch.from_numpy(curve.hits - false_alarm_cost * curve.false_alarms).float()
    if not len(merit) or merit.max() <= 0:
        return 0.0
    logits = torch.from_numpy(curve.thresholds).float().logit(1e-4)
    cuts = torch.linspace(logits[-1], logits[0], 400)
    # The merit is flat about its best, where a sharp cut would follow a few false alarms' luck.
    passed = torch.sigmoid((logits - cuts[:, None]) / CUT_SOFTNESS)
    return cuts[(passed @ merit.diff(prepend=torch.zeros(1))).argmax()].item()
