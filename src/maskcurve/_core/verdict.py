"""From counts of null orders to a percentile, a p-value and a level."""

import math
from dataclasses import dataclass

LEVELS = (("Very High", 95), ("High", 80), ("Moderate", 60))
#: A smaller sample cannot tell the top 5% from the rest.
MIN_SAMPLE = 20
_Z = 1.959964


@dataclass(frozen=True)
class Verdict:
    """Of `count` null areas, `below` lose to the ranking and `above` beat it. The others tie."""

    below: int
    above: int
    count: int
    exact: bool

    @property
    def percentile(self) -> float:
        return 100 * self.below / self.count if self.count else math.nan

    @property
    def p_value(self) -> float:
        itself = 0 if self.exact else 1  # An enumeration already holds the ranking.
        return (self.count - self.below + itself) / (self.count + itself)

    @property
    def level(self) -> str:
        if not self.exact and self.count < MIN_SAMPLE:
            return "Undetermined"
        for level, floor in LEVELS:
            if 100 * self.below >= floor * self.count:
                return level
        return "Low" if self.above else "Undetermined"

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the percentile that every order would give."""
        if self.exact or not self.count:
            return self.percentile, self.percentile
        centre = self.below + _Z**2 / 2
        half = _Z * math.sqrt(self.below * (1 - self.below / self.count) + _Z**2 / 4)
        scale = 100 / (self.count + _Z**2)
        return max(0.0, (centre - half) * scale), min(100.0, (centre + half) * scale)
