"""Cells where rounding could decide a metric: at a tie, or on a threshold.

An engine that adds up in another order than the model does cannot tell which way those fall.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maskcurve._core.rounding import DOUBLE
from maskcurve._metrics.losses import Rows
from maskcurve._types import Bools, Floats

#: From outputs (V, C, m) of some rows, to booleans (V, m).
type CloseCalls = Callable[[Floats, Rows], Bools]

#: Someone else's metric may have a threshold, and people choose round ones.
_ROUND = 0.01


class Closeness(NamedTuple):
    """Outputs are close within this `share` of their size, or of the `typical` size."""

    share: float
    typical: float

    @classmethod
    def of(cls, baseline: Floats, eps: float) -> Closeness:
        return cls(max(1024 * DOUBLE, 32 * eps), float(np.median(np.abs(baseline))))

    def near(self, values: Floats, others: Floats) -> Bools:
        return np.abs(values - others) <= self.share * np.maximum(np.abs(values), self.typical)

    def top_two(self, outputs: Floats, rows: Rows) -> Bools:
        close: Bools = self.near(outputs, outputs.max(axis=1, keepdims=True)).sum(axis=1) > 1
        return close

    def on_thresholds(self, outputs: Floats, rows: Rows, thresholds: Floats) -> Bools:
        middles = (thresholds[1:] + thresholds[:-1]) / 2
        close: Bools = np.any(self.near(outputs, thresholds[middles.searchsorted(outputs)]), axis=1)
        return close

    def tied_rows(self, outputs: Floats, rows: Rows) -> Bools:
        close, rising = np.zeros(outputs.shape, dtype=bool), np.sort(outputs)
        tied = self.near(rising[..., 1:], rising[..., :-1])
        for v, c in zip(*np.nonzero(tied.any(axis=2)), strict=True):
            order = np.argsort(outputs[v, c])
            close[v, c, order[1:][tied[v, c]]] = close[v, c, order[:-1][tied[v, c]]] = True
        found: Bools = np.any(close, axis=1)
        return found

    def any_kind(self, outputs: Floats, rows: Rows) -> Bools:
        rounded = self.near(outputs, np.rint(outputs / _ROUND) * _ROUND)
        close: Bools = np.any(rounded, axis=1) | self.tied_rows(outputs, rows)
        return close | self.top_two(outputs, rows) if outputs.shape[1] > 1 else close
