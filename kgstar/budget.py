"""A limit on a command's time, which its steps share out."""

import math
import time

from kgstar.errors import KgstarError


class Budget:
    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not seconds > 0:
            raise KgstarError(f"The time budget must be above 0 seconds, not {seconds}.")
        self.seconds = seconds or math.inf
        self.hurried = False  # whether some step so far has done less for lack of time
        self.foreseen = 0.0  # seconds that the last steps are expected to need
        self._end = time.monotonic() + self.seconds

    def deadline(self, share: float) -> float:
        """When a step that may take this share of the remaining time has to end."""
        now = time.monotonic()
        return now + share * max(self._end - now, 0)

    def spare_share(self, least: float, most: float) -> float:
        """The share of the remaining time that the last steps will not need. With nothing foreseen, the `least`."""
        left = self._end - time.monotonic()
        return min(max(1 - self.foreseen / left, least), most) if self.foreseen and left > 0 else least

    def overdue(self, deadline: float) -> bool:
        """Ask only where the answer cuts the work short."""
        late = time.monotonic() > deadline
        self.hurried |= late
        return late
