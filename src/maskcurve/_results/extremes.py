"""The result of `extremes`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from maskcurve._results.base import Result, frame, some, where
from maskcurve._types import Floats, Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Extremes(Result):
    """The rankings with the largest and the smallest area.

    Attributes
    ----------
    best, worst : tuple
    best_auc, worst_auc : float
    exact : bool
        False if a search found them, so that more extreme ones may exist.
    best_curve, worst_curve : shape (k,)
    masked_after : str or None
        The step of the pipeline that the masking followed; None for its input.
    metric, direction, engine : str
    """

    best: tuple[Name, ...]
    worst: tuple[Name, ...]
    best_auc: float
    worst_auc: float
    exact: bool
    best_curve: Floats
    worst_curve: Floats
    metric: str
    direction: str
    masked_after: str | None
    engine: str

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each k."""
        best = {"best": list(self.best), "best_score": self.best_curve}
        worst = {"worst": list(self.worst), "worst_score": self.worst_curve}
        return frame({"k": np.arange(1, len(self.best) + 1)} | best | worst)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw both curves. Returns the Axes."""
        from maskcurve._plots.curves import draw_curves

        found = "" if self.exact else " found"
        curves = [(f"best{found}", self.best_curve), (f"worst{found}", self.worst_curve)]
        return draw_curves(ax, curves, self.metric, self.direction)

    def _report(self) -> Iterator[str]:
        how = "exact" if self.exact else "found by a search, not exact"
        masked = where(self.masked_after)
        yield f"Extreme rankings ({how}): {self.metric}, {self.direction}, masked {masked}"
        yield f"  Best, area {self.best_auc:.4g}: {some(self.best)}."
        yield f"  Worst, area {self.worst_auc:.4g}: {some(self.worst)}."
