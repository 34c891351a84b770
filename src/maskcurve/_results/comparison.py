"""The result of `compare`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from maskcurve._core.intervals import percentile_interval
from maskcurve._inputs.options import nearest
from maskcurve._results.base import Result, as_json, frame, interval, one_line, table, where
from maskcurve._results.faithfulness import Faithfulness, share
from maskcurve._types import Floats, Name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class Difference(NamedTuple):
    """One area less another, with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Several rankings on one null. ``comparison[label]`` is that ranking's `Faithfulness`.

    Attributes
    ----------
    labels : tuple
    results : tuple of Faithfulness
    resampled_aucs : shape (rankings, 2000)
        Each ranking's area on the same bootstrap resamples.
    n_units : int
        How many rows, or groups of rows, were resampled.
    """

    labels: tuple[Name, ...]
    results: tuple[Faithfulness, ...]
    resampled_aucs: Floats
    n_units: int

    def _index(self, label: Name) -> int:
        if label not in self.labels:
            raise KeyError(f"no ranking is labelled {label!r}; {nearest(label, self.labels)}")
        return self.labels.index(label)

    def __getitem__(self, label: Name) -> Faithfulness:
        return self.results[self._index(label)]

    def __iter__(self) -> Iterator[Name]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def masked_after(self) -> str | None:
        """The step of the pipeline that the masking followed; None for its input."""
        return self.results[0].masked_after

    def difference(self, a: Name, b: Name) -> Difference:
        """The area of `a` less that of `b`, with a paired 95% bootstrap interval."""
        gaps = self.resampled_aucs[self._index(a)] - self.resampled_aucs[self._index(b)]
        return Difference(self[a].auc - self[b].auc, *percentile_interval(gaps, self.n_units))

    def to_dict(self) -> dict[str, Any]:
        """Each ranking's result and each pair's difference, as plain JSON."""
        keys = "a", "b", *Difference._fields
        pairs = [(a, b, *self.difference(a, b)) for a, b in combinations(self.labels, 2)]
        return {
            "labels": as_json(self.labels),
            "results": [result.to_dict() for result in self.results],
            "differences": [dict(zip(keys, as_json(pair), strict=True)) for pair in pairs],
        }

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each ranking."""
        names = "auc", "auc_normalized", "percentile", "p_value", "level"
        columns = {name: [getattr(result, name) for result in self.results] for name in names}
        return frame({"ranking": list(self.labels)} | columns)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw every curve over the null's band. Returns the Axes."""
        from maskcurve._plots.curves import draw_curves

        curves = [(f"{label}: {self[label].level}", self[label].curve) for label in self.labels]
        first = self.results[0]
        return draw_curves(ax, curves, first.metric, first.direction, first.picture.band)

    def _report(self) -> Iterator[str]:
        first, best_first = self.results[0], sorted(self.labels, key=lambda label: -self[label].auc)
        yield (
            f"Rankings compared on {first.null_in_words}: {first.metric}, {first.direction}, "
            f"masked {where(first.masked_after)}"
        )
        rows = [
            (label, f"{r.auc:.4g}", share(r.percentile), f"{r.p_value:.3g}", r.level)
            for label, r in ((label, self[label]) for label in best_first)
        ]
        yield from table(("ranking", "area", "percentile", "p", "level"), rows)
        pairs = combinations(best_first, 2) if len(self) <= 5 else pairwise(best_first)
        gaps = [(f"{one_line(a)} - {one_line(b)}", self.difference(a, b)) for a, b in pairs]
        if gaps:
            yield ""
            cells = [
                (name, f"{gap.estimate:.4g}", interval(gap.low, gap.high)) for name, gap in gaps
            ]
            yield from table(("difference", "area", "95% interval"), cells)
