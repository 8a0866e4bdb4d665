"""A recording's time stamps, made into times that start at 0 and only rise."""

from collections import deque
from statistics import median_low

GAP_SECONDS, GAP_FRAMES = 5.0, 10  # a pause is an outage if it is longer than both
REORDERED = 8  # frames: a stamp that goes back less far is only out of order
RECENT_STEPS = 9  # frames, whose median spacing is the usual one


class Timeline:
    """`period` (s) is where the stamps wrap round to 0, if they do."""

    def __init__(self, fps: float, period: float | None = None) -> None:
        self.time = 0.0
        self._period = period
        self._steps = deque([1 / fps], maxlen=RECENT_STEPS)
        self._stamp: float | None = None  # the previous frame's
        self._due = 0.0  # its time by the stamps alone, which `time` is ahead of while they are out of order

    @property
    def usual_step(self) -> float:
        return median_low(self._steps)

    def advance(self, stamp: float | None) -> str | None:
        """Move `time` to the next frame's. If an outage lies before that frame, say what it was."""
        if self._stamp is None:
            self._stamp = stamp or 0.0
            return None
        usual, outage = self.usual_step, None
        step = usual if stamp is None else stamp - self._stamp
        self._stamp += step
        if self._period:
            step = (step + self._period / 2) % self._period - self._period / 2
        if step < -REORDERED * usual:
            outage, step = f"the recording's clock steps back {-step:.0f} s", usual
        elif step > 0:
            if step > max(GAP_SECONDS, GAP_FRAMES * usual):
                outage = f"the recording has a gap of {step:.0f} s"
            self._steps.append(step)
        self._due += step
        self.time = round(self._due if self._due > self.time + 1e-6 else self.time + usual, 6)
        return outage
