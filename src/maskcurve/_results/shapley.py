"""The result of `shapley_values`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from maskcurve._inputs.options import count
from maskcurve._inputs.ranking import FrozenRanking, best_first
from maskcurve._inputs.zones import Zones
from maskcurve._results.base import NOT_JSON, Result, frame, table, where
from maskcurve._types import Floats, Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_PRINTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class ShapleyValues(Result):
    """Each zone's part in each row's score, against the fill.

    It serves as a ranking, and ``rank(result, per_row=True)`` gives each row's.

    Attributes
    ----------
    names : tuple
        The zones, in the order of the arrays.
    values, standard_errors : shape (n, K), or (n, K, C) for a score of several outputs
        The errors are those of sampling the orders, and zero if `exact`. Both are NaN for a row
        that no fold tested.
    mean_absolute : shape (K,)
        Over the rows and outputs.
    ranking : tuple
        The names, by that.
    exact : bool
    score : str
        What the values are of: "decision_function", "logits", "predict_proba" or "predict".
    masked_after : str or None
        The step of the pipeline that the masking followed; None for its input.
    engine : str
    zones : Zones
    """

    names: tuple[Name, ...]
    values: Floats
    standard_errors: Floats
    mean_absolute: Floats
    ranking: tuple[Name, ...]
    exact: bool
    score: str
    masked_after: str | None
    engine: str
    zones: Zones = field(metadata=NOT_JSON)
    row_labels: Any = field(metadata=NOT_JSON)

    @classmethod
    def of(cls, zones: Zones, values: Floats, errors: Floats, how: dict[str, Any]) -> ShapleyValues:
        """From arrays (n, K, C)."""
        sizes = np.nanmean(np.abs(values), axis=(0, 2))
        ranking = FrozenRanking.in_order(best_first(sizes), zones)
        if values.shape[2] == 1:
            values, errors = values[..., 0], errors[..., 0]
        return cls(zones.names, values, errors, sizes, ranking, zones=zones, **how)

    def _summary(self) -> dict[str, Floats]:
        """Best first."""
        order, others = best_first(self.mean_absolute), (0, 2)[: self.values.ndim - 1]
        return {
            "mean_absolute": self.mean_absolute[order],
            "least": np.nanmin(self.values, axis=others)[order],
            "greatest": np.nanmax(self.values, axis=others)[order],
            "standard_error": np.nanmean(self.standard_errors, axis=others)[order],
        }

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each zone, best first. Its error is a typical row's."""
        return frame({"zone": list(self.ranking)} | self._summary())

    def plot(self, ax: Axes | None = None, *, top_k: int = 25) -> Axes:
        """Draw each row's value for the top zones, over their mean size. Returns the Axes."""
        from maskcurve._plots.importance import draw_shapley

        return draw_shapley(ax, self, best_first(self.mean_absolute)[: count("top_k", top_k, 1)])

    def _report(self) -> Iterator[str]:
        n_rows = np.isfinite(self.values.reshape(len(self.values), -1)[:, 0]).sum()
        yield (
            f"Shapley values ({'exact' if self.exact else 'sampled'}) of {self.score} on "
            f"{n_rows:,} rows, masked {where(self.masked_after)}, "
            f"on the {self.engine} engine"
        )
        columns = list(self._summary().values())[: 3 if self.exact else 4]
        header = ["zone", "mean size", "least", "greatest", "standard error"][: 1 + len(columns)]
        shown = enumerate(self.ranking[:_PRINTED])
        yield from table(header, ([name, *(f"{c[z]:.4g}" for c in columns)] for z, name in shown))
        if len(self.names) > _PRINTED:
            yield f"  ... and {len(self.names) - _PRINTED:,} more; see to_frame()"
