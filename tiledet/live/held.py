"""A state that does not flicker."""

from dataclasses import dataclass


@dataclass
class Held:
    """A yes or no that changes only once it has been wrong for `hold` seconds more than right."""

    value: bool = False
    since: float = 0.0  # when the present value was first seen
    confirmed: float = 0.0  # when it was last seen beyond doubt
    doubt: float = 0.0  # s
    doubted: float = 0.0  # when the doubt began

    def update(self, seen: bool, time: float, step: float, hold: float) -> bool:
        """Take in a frame, which stands for the `step` seconds before it. True if the value changed."""
        if seen == self.value:
            self.doubt = max(self.doubt - step, 0)
            if not self.doubt:
                self.confirmed = time
            return False
        if not self.doubt:
            self.doubted = time
        self.doubt += step
        if self.doubt < hold - 1e-6:
            return False
        self.value, self.since, self.confirmed, self.doubt = seen, self.doubted, time, 0
        return True
