"""The result of `normalized_aopc`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from maskcurve._results.base import Result, frame, where
from maskcurve._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class NormalizedAOPC(Result):
    """Where a ranking lies between each row's worst order (0) and best (1).

    Attributes
    ----------
    mean : float
        Over the rows that have a value.
    per_row : shape (n,)
        NaN where a row's bounds coincide, or no fold tested it.
    exact : bool
        False if a search found the bounds.
    aopc, worst, best : shape (n,)
        Each row's mean drop under the ranking, and its bounds.
    masked_after : str or None
        The step of the pipeline that the masking followed; None for its input.
    metric, engine : str
    """

    mean: float
    per_row: Floats
    exact: bool
    aopc: Floats
    worst: Floats
    best: Floats
    metric: str
    masked_after: str | None
    engine: str

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each row of X."""
        return frame(
            {"normalized": self.per_row, "aopc": self.aopc, "worst": self.worst, "best": self.best}
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a histogram of the rows' values. Returns the Axes."""
        from maskcurve._plots.curves import draw_rows

        return draw_rows(ax, self.per_row, self.mean)

    def _report(self) -> Iterator[str]:
        how = "exact bounds" if self.exact else "bounds found by a search, not exact"
        yield f"Normalized AOPC: {self.mean:.3f} (0 is the worst order, 1 the best)"
        masked = where(self.masked_after)
        yield f"  Metric {self.metric} on {len(self.per_row):,} rows, masked {masked}; {how}."
        if n_flat := int((np.isnan(self.per_row) & ~np.isnan(self.aopc)).sum()):
            yield f"  Note: every order ties on {n_flat:,} of the rows, which are left out."
