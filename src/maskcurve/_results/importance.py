"""The result of `permutation_importance`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maskcurve._core.metric import Metric
from maskcurve._inputs.options import count
from maskcurve._inputs.ranking import best_first
from maskcurve._inputs.zones import Zones
from maskcurve._results.base import NOT_JSON, Result, frame, interval, table
from maskcurve._types import Floats, Ints, Name

_PRINTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Result):
    """How much worse the model fits with each zone shuffled.

    Attributes
    ----------
    names : tuple
        The zones, in the order of the arrays.
    importances : shape (zones, repeats)
    importances_mean, importances_std : shape (zones,)
        Over the repeats. The std (``ddof=0``) is no measure of how sure the mean is.
    low, high : shape (zones,)
        A 95% interval for the mean, which covers the choice of rows and of shuffles.
    baseline : float
        The metric on the untouched data.
    ranking : tuple
        The names, best first.
    metric, engine : str
    zones : Zones
    """

    names: tuple[Name, ...]
    importances: Floats
    importances_mean: Floats
    importances_std: Floats
    low: Floats
    high: Floats
    baseline: float
    ranking: tuple[Name, ...]
    metric: str
    engine: str
    zones: Zones = field(metadata=NOT_JSON)
    mean_spectrum: Floats | None = field(metadata=NOT_JSON)

    @classmethod
    def of(
        cls,
        zones: Zones,
        scores: Floats,
        margin: Floats,
        metric: Metric,
        engine: str,
        spectrum: Floats | None,
    ) -> "Importance":
        mean = scores.mean(axis=1)
        ranking = tuple(best_first(zones.names, mean))
        summary = mean, scores.std(axis=1), mean - margin, mean + margin
        about = metric.baseline_value, ranking, metric.name, engine
        return cls(zones.names, scores, *summary, *about, zones, spectrum)

    def _top(self, k: int) -> Ints:
        return np.array([self.zones.position(name) for name in self.ranking[:k]], dtype=np.intp)

    def top_k(self, k: int) -> list[tuple[Name, float, float]]:
        """``(name, mean, std)`` of the best k zones, or of all if there are fewer."""
        return [
            (self.names[z], float(self.importances_mean[z]), float(self.importances_std[z]))
            for z in self._top(count("k", k, 0))
        ]

    def to_frame(self) -> Any:
        """A pandas frame with a row for each zone, best first."""
        top = self._top(len(self.names))
        values = self.importances_mean, self.importances_std, self.low, self.high
        columns = zip(("mean", "std", "low", "high"), values, strict=True)
        return frame({"zone": list(self.ranking)} | {name: each[top] for name, each in columns})

    def plot(self, ax: Any = None, *, top_k: int = 25) -> Any:
        """Draw sorted bars with their intervals, and return their Axes.

        In a new figure, zones that have an axis are also shaded over the mean spectrum.
        """
        from maskcurve._plots.importance import draw_importance

        return draw_importance(ax, self, self._top(count("top_k", top_k, 1)))

    def plot_spectrum(self, ax: Any = None) -> Any:
        """Shade the zones by importance over the mean spectrum. Returns the Axes."""
        from maskcurve._plots.importance import draw_spectrum

        if self.mean_spectrum is None:
            raise ValueError(
                "these zones have no axis; make them with Zones.from_cuts or Zones.equal"
            )
        return draw_spectrum(ax, self)

    def _report(self) -> Iterator[str]:
        yield (
            f"Permutation importance: {self.metric} (baseline {self.baseline:.4g}), "
            f"{self.importances.shape[1]:,} repeats on the {self.engine} engine"
        )
        rows = [
            (name, f"{mean:.4g}", f"{std:.2g}", interval(self.low[z], self.high[z]))
            for z, (name, mean, std) in zip(self._top(_PRINTED), self.top_k(_PRINTED), strict=True)
        ]
        yield from table(("zone", "worse by", "std", "95% interval"), rows)
        if len(self.names) > _PRINTED:
            yield f"  ... and {len(self.names) - _PRINTED:,} more; see to_frame()"
