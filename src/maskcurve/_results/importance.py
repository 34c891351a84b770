"""The result of `permutation_importance`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from maskcurve._core.intervals import Errors
from maskcurve._inputs.options import count
from maskcurve._inputs.ranking import FrozenRanking, Ranking, best_first
from maskcurve._inputs.zones import Zones
from maskcurve._metrics.metric import Metric
from maskcurve._results.base import NOT_JSON, Result, frame, interval, table, where
from maskcurve._types import Bools, Floats, Ints, Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_PRINTED = 15
#: The false discovery rate at which reports, frames and plots mark zones.
FDR = 0.05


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
    p_values : shape (zones,)
        One-sided, for "shuffling this zone does not worsen the fit", from the same standard error
        as the interval. NaN without y.
    n_units : int
        The rows, groups or lots of them that the interval and the p-values count.
    baseline : float
        The metric on the untouched data.
    notes : tuple of str
        What limits the result.
    conditional : bool
    ranking : tuple
        The names, best first.
    masked_after : str or None
        The step of the pipeline that the shuffling followed; None for its input.
    metric, engine : str
    n_calls : int
        Calls of the model, checks included.
    zones : Zones
    """

    names: tuple[Name, ...]
    importances: Floats
    importances_mean: Floats
    importances_std: Floats
    low: Floats
    high: Floats
    p_values: Floats
    n_units: int
    baseline: float
    notes: tuple[str, ...]
    ranking: tuple[Name, ...]
    metric: str
    conditional: bool
    masked_after: str | None
    engine: str
    n_calls: int
    has_y: bool = field(metadata=NOT_JSON)
    zones: Zones = field(metadata=NOT_JSON)
    mean_spectrum: Floats | None = field(metadata=NOT_JSON)

    @classmethod
    def of(
        cls,
        zones: Zones,
        scores: Floats,
        errors: Errors,
        metric: Metric,
        has_y: bool,
        how: dict[str, Any],
    ) -> Importance:
        mean, margins = scores.mean(axis=1), errors.margins()
        return cls(
            names=zones.names,
            importances=scores,
            importances_mean=mean,
            importances_std=scores.std(axis=1),
            low=mean - margins,
            high=mean + margins,
            p_values=errors.p_values(mean) if has_y else np.full(len(mean), np.nan),
            n_units=errors.n_units,
            baseline=metric.baseline_value,
            notes=tuple(_notes_on(metric)),
            ranking=FrozenRanking.in_order(best_first(mean), zones),
            metric=metric.name,
            has_y=has_y,
            zones=zones,
            **how,
        )

    def select(self, fdr: float = FDR) -> list[Name]:
        """The zones that pass Benjamini and Hochberg's control of false discoveries, best first.

        Parameters
        ----------
        fdr : float
            The share of the selected zones that may be false, on average.
        """
        if isinstance(fdr, bool) or not isinstance(fdr, Real) or not 0 < float(fdr) < 1:
            raise ValueError(f"fdr must be a share between 0 and 1, such as 0.05; got {fdr!r}")
        if np.isnan(self.p_values).all():
            why = "they need more rows, groups or repeats" if self.has_y else "pass y"
            raise ValueError(f"this study has no p-values to select by; {why}")
        passed = self._passed(fdr)
        names = [name for name in self.ranking if passed[self.zones.position(name)]]
        return Ranking.of(names, self.zones)

    def _passed(self, fdr: float = FDR) -> Bools:
        from scipy.stats import false_discovery_control

        passed: Bools = false_discovery_control(np.nan_to_num(self.p_values, nan=1)) <= fdr
        return passed

    def _top(self, k: int) -> Ints:
        return np.array([self.zones.position(name) for name in self.ranking[:k]], dtype=np.intp)

    def top_k(self, k: int) -> list[tuple[Name, float, float]]:
        """``(name, mean, std)`` of the best k zones, or of all if there are fewer."""
        return [
            (self.names[z], float(self.importances_mean[z]), float(self.importances_std[z]))
            for z in self._top(count("k", k, 0))
        ]

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each zone, best first. "selected" is ``select(0.05)``."""
        top = self._top(len(self.names))
        values = self.importances_mean, self.importances_std, self.low, self.high, self.p_values
        names = "mean", "std", "low", "high", "p_value", "selected"
        columns = zip(names, (*values, self._passed()), strict=True)
        return frame({"zone": list(self.ranking)} | {name: each[top] for name, each in columns})

    def plot(self, ax: Axes | None = None, *, top_k: int = 25) -> Axes:
        """Draw sorted bars with their intervals, and return their Axes.

        In a new figure, zones that have an axis are also drawn over the mean spectrum.
        """
        from maskcurve._plots.importance import draw_importance

        return draw_importance(ax, self, self._top(count("top_k", top_k, 1)), self._passed())

    def plot_spectrum(self, ax: Axes | None = None) -> Axes:
        """Draw the zones' importances and intervals over the mean spectrum. Returns the Axes."""
        from maskcurve._plots.spectrum import draw_spectrum

        if self.mean_spectrum is None:
            raise ValueError(
                "these zones have no axis; make them with Zones.from_cuts, equal or from_peaks"
            )
        return draw_spectrum(ax, self, self._passed())

    @property
    def effect_in_words(self) -> str:
        return f"{self.metric} worse by" if self.has_y else f"output moves by ({self.metric})"

    def _report(self) -> Iterator[str]:
        yield from (f"Note: {note}" for note in self.notes)
        kind = "Conditional permutation" if self.conditional else "Permutation"
        baseline = f" (baseline {self.baseline:.4g})" if self.has_y else ""
        yield (
            f"{kind} importance: {self.metric}{baseline}, shuffled {where(self.masked_after)}, "
            f"{self.importances.shape[1]:,} repeats on the {self.engine} engine"
        )
        passed, rows = self._passed(), []
        for z, (name, mean, std) in zip(self._top(_PRINTED), self.top_k(_PRINTED), strict=True):
            tested = [f"{self.p_values[z]:.2g}", "*" * int(passed[z])] * self.has_y
            rows.append(
                [name, f"{mean:.4g}", f"{std:.2g}", interval(self.low[z], self.high[z]), *tested]
            )
        header = ["zone", "worse by" if self.has_y else "moves by", "std", "95% interval"]
        yield from map(str.rstrip, table(header + ["p", ""] * self.has_y, rows))
        if len(self.names) > _PRINTED:
            yield f"  ... and {len(self.names) - _PRINTED:,} more; see to_frame()"
        if self.has_y:
            rate = f"a false discovery rate of {FDR:.0%}"
            yield f"  * {passed.sum():,} selected at {rate}. The p-values are one-sided."


def _notes_on(metric: Metric) -> Iterator[str]:
    if metric.baseline_loss >= metric.constant_loss - metric.tolerance(0):
        constant = metric.offset + metric.sign * metric.constant_loss
        yield (
            f"on these rows the model fits no better than a constant ({metric.name} "
            f"{metric.baseline_value:.4g} against {constant:.4g}), so its ranking means little."
        )
