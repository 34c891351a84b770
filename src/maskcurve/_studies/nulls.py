"""The areas of a null's orders: looked up, walked or counted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maskcurve import kernels
from maskcurve._core.batch import Batch
from maskcurve._core.lattice import Lattice, Rises
from maskcurve._core.orders import Orders, completed, count_orders
from maskcurve._core.paths import Paths
from maskcurve._core.spans import cut, spans
from maskcurve._core.verdict import Verdict
from maskcurve._evaluation.evaluator import Evaluator
from maskcurve._results.faithfulness import NullPicture
from maskcurve._studies import walking
from maskcurve._studies.masking import Masking, block_size
from maskcurve._types import Floats, Ints

#: Null curves kept for the band of a plot, and their points in all.
_PICTURED, _PICTURED_POINTS = 1000, 2**18
_GOLDEN = (5**0.5 - 1) / 2
_SUMMED_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Listed:
    """A null whose every area is known."""

    areas: Floats
    exact: bool
    picture: NullPicture

    def verdicts(self, areas: Floats, tolerances: Floats) -> list[Verdict]:
        tallies = (kernels.tally(a, self.areas, t) for a, t in zip(areas, tolerances, strict=True))
        return [Verdict(*each, len(self.areas), self.exact) for each in tallies]

    def moments(self) -> tuple[float, float]:
        """Mean and standard deviation, without a second array as large as the areas."""
        if not (count := len(self.areas)):
            return np.nan, np.nan
        mean = float(self.areas.sum()) / count
        runs = spans(range(count), _SUMMED_AT_ONCE)
        squares = sum(float(np.square(self.areas[cut(run)] - mean).sum()) for run in runs)
        return mean, (squares / count) ** 0.5


@dataclass(frozen=True, eq=False)
class Counted:
    """Every order, where they are too many to list."""

    lattice: Lattice
    rises: Rises
    areas = None

    def verdicts(self, areas: Floats, tolerances: Floats) -> list[Verdict]:
        count = count_orders(self.lattice.paths.layout.n_zones, self.lattice.depth, 2**62)
        tallies = self.lattice.tally(self.rises, areas, tolerances).tolist()
        return [Verdict(below, above, count, exact=True) for below, above in tallies]

    def moments(self) -> tuple[float, float]:
        return self.lattice.moments(self.rises)

    @property
    def picture(self) -> NullPicture:
        paths, count = self.lattice.paths, 5 * _PICTURED
        (sample,) = Orders(paths.layout.n_zones, self.lattice.depth, count, seed=0).blocks(count)
        curves = self.lattice.curves(sample, self.rises)
        return NullPicture.of(curves, paths.areas(sample, curves))


class _Collected:
    """Adds up the parts of a null's areas, and of a sample of its curves."""

    def __init__(self, null: Orders, depth: int) -> None:
        self._null, self._areas = null, np.zeros(null.count)
        most = max(40, min(_PICTURED, _PICTURED_POINTS // depth))
        self._pictured = np.arange(min(most, null.count))
        if null.count > most:  # At uneven steps, so as to follow no pattern in the null.
            steps = self._pictured + self._pictured * _GOLDEN % 1
            self._pictured = (steps * (null.count / most)).astype(np.intp)
        self._curves = np.zeros((len(self._pictured), depth))

    def add(self, first: int, areas: Floats, curves: Floats) -> None:
        self._areas[first : first + len(areas)] += areas
        shown = slice(*self._pictured.searchsorted((first, first + len(areas))))
        if shown.stop > shown.start:
            self._curves[shown] += curves[self._pictured[shown] - first]

    def listed(self) -> Listed:
        picture = NullPicture.of(self._curves, self._areas[self._pictured])
        return Listed(self._areas, self._null.enumerated, picture)


def looked_up(masking: Masking, null: Orders) -> Listed:
    collected = _Collected(null, null.depth)
    size = block_size(masking.known.evaluator.problem, null.depth)
    for number, orders in enumerate(null.blocks(size)):
        curves = masking.curves(orders)
        collected.add(number * size, masking.paths.areas(orders, curves), curves)
    return collected.listed()


def walked(evaluator: Evaluator, paths: Paths, null: Orders, own: Ints) -> Listed:
    """For a ranking (1, k), or for one for each row (n, k), whose zones each draw relabels."""
    problem, traits, depth = evaluator.problem, evaluator.traits, own.shape[1]
    # Relabelled so that the first row masks the drawn order itself. Rows that all have one ranking
    # then get the usual null.
    places = np.argsort(completed(own[:1], problem.n_zones)[0])[own] if len(own) > 1 else None
    linear = places is None and walking.follows_changes(evaluator.scorer)

    def batches() -> Iterator[tuple[int, Batch]]:
        for rows in walking.runs_of_rows(problem, traits, null.count, depth):
            size = walking.orders_in_a_batch(problem, traits, null.count, depth, rows)
            size = walking.linear_orders_in_a_batch(problem, depth, rows) if linear else size
            for number, drawn in enumerate(null.blocks(size)):
                orders = drawn[:, None] if places is None else drawn[:, places[cut(rows)]]
                yield number * size, walking.batch_of(paths, orders, rows)

    collected = _Collected(null, depth)
    if null.count:
        for first, each in evaluator.map(walking.Walk(paths), batches(), null.count * (depth + 1)):
            collected.add(first, each.areas, each.curves)
    return collected.listed()
