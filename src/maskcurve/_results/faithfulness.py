"""The result of `faithfulness`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from maskcurve._core.verdict import MIN_SAMPLE, Verdict
from maskcurve._results.base import NOT_JSON, Result, frame, some, where
from maskcurve._types import Floats, Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_DISTANCES = "probability_shift", "decision_function_shift", "mean_abs_diff"


class NullPicture(NamedTuple):
    """From a sample of the null: its curves' 5th, 50th and 95th percentiles (3, k), and areas."""

    band: Floats
    areas: Floats

    @classmethod
    def of(cls, curves: Floats, areas: Floats) -> NullPicture:
        if not len(curves):
            return cls(np.full((3, curves.shape[1]), np.nan), areas)
        places = [round(share * (len(curves) - 1)) for share in (0.05, 0.5, 0.95)]
        return cls(np.sort(curves, axis=0)[places], areas)


@dataclass(frozen=True, eq=False, repr=False)
class Faithfulness(Result):
    """How a ranking's masking curve compares with those of random rankings.

    Attributes
    ----------
    ranking : tuple
        The zones that were masked, first to last. Empty if `per_row`.
    per_row : bool
        Whether the rows had rankings of their own, and not all the same.
    curve : shape (k,)
        ``curve[j]`` is the score with the top ``j + 1`` zones masked, or restored.
    auc, auc_normalized : float
        The area, and for the trapezoid the area over k.
    row_aucs : shape (n,), or None for a metric that has no value for a single row
        Each row's own area. Their weighted mean is `auc`. NaN for a row that no fold tested.
    null_aucs : shape (R,), or None for an exact null of more than a million orders
    null_mean, null_std : float
    percentile : float
        100 times the share of the null that the ranking beats. A tie is not a win.
    percentile_interval : (float, float)
        Its 95% Monte Carlo interval.
    p_value : float
    level : {"Very High", "High", "Moderate", "Low", "Undetermined"}
    n_null, exact : int, bool
        The orders in the null, and whether they are all that there are.
    notes : tuple of str
        What limits the verdict.
    masked_after : str or None
        The step of the pipeline that the masking followed; None for its input.
    metric, direction, area, engine : str
    n_variants, n_calls : int
        Variants evaluated, the unmasked one included, and calls of the model, checks included.
    """

    ranking: tuple[Name, ...]
    per_row: bool
    curve: Floats
    auc: float
    auc_normalized: float
    row_aucs: Floats | None
    null_aucs: Floats | None
    null_mean: float
    null_std: float
    percentile: float
    percentile_interval: tuple[float, float]
    p_value: float
    level: str
    n_null: int
    exact: bool
    notes: tuple[str, ...]
    metric: str
    direction: str
    area: str
    masked_after: str | None
    engine: str
    n_variants: int
    n_calls: int
    picture: NullPicture = field(metadata=NOT_JSON)

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each k: the zone, the score and the null's band."""
        band = dict(zip(("null_5", "null_50", "null_95"), self.picture.band, strict=True))
        steps = np.arange(1, len(self.curve) + 1)
        return frame({"k": steps, "zone": list(self.ranking) or None, "score": self.curve, **band})

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Axes:
        """Draw the curve over the null's band, beside the null's histogram. Returns the Axes."""
        from maskcurve._plots.curves import draw_faithfulness

        areas = self.picture.areas if self.null_aucs is None else self.null_aucs
        return draw_faithfulness(ax, self, areas)

    @property
    def null_in_words(self) -> str:
        return f"all {self.n_null:,} orders" if self.exact else f"{self.n_null:,} sampled orders"

    def _report(self) -> Iterator[str]:
        yield f"Faithfulness: {self.level}"
        if self.n_null:
            low, high = self.percentile_interval
            spread = (
                "" if self.exact else f"95% Monte Carlo interval {share(low)} to {share(high)}, "
            )
            yield (
                f"  Beats {share(self.percentile)}% of {self.null_in_words} "
                f"({spread}p = {self.p_value:.3g})."
            )
        against = f", against {self.null_mean:.4g} (sd {self.null_std:.2g}) at random"
        yield f"  Area {self.auc:.4g}{against if self.n_null else ''}."
        yield f"  Ranking: {'each row has its own' if self.per_row else some(self.ranking)}."
        yield (
            f"  Metric {self.metric}, {self.direction}, {self.area} area, "
            f"masked {where(self.masked_after)}."
        )
        yield f"  {self.n_variants:,} variants on the {self.engine} engine."
        yield from (f"  Note: {note}" for note in self.notes)


def share(percent: float) -> str:
    """Rounded down, so that it never shows a level or a 100 that was not reached."""
    return "nan" if math.isnan(percent) else f"{math.floor(percent * 100 + 1e-9) / 100:g}"


def notes_on(
    verdict: Verdict, n_orders: int, curve: Floats, noise: float, metric: str
) -> Iterator[str]:
    """`n_orders` is how many orders there are. `noise` is the rounding of a point."""
    if not verdict.exact and verdict.count < MIN_SAMPLE:
        yield f"a verdict needs {MIN_SAMPLE} random orders or more; raise null."
    elif n_orders < 20:
        yield f"so few zones cap the percentile: the best order gets {100 - 100 / n_orders:.0f}."
    elif verdict.percentile < 95 and not verdict.above:
        yield "no null order beats this ranking, but ties cap its percentile below 95."
    drops = np.maximum.accumulate(curve) - curve
    if metric in _DISTANCES and drops.max() > noise + 0.01 * np.abs(curve).max():
        yield (
            f"the curve falls (most by k = {drops.argmax() + 1}), so some zones' effects cancel; "
            f"{metric} then undersells a true ranking, and step_shift does not."
        )
