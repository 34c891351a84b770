"""Curves from a table of distinct sets. This suits orders that pass through the same ones."""

from collections.abc import Callable
from functools import partial

import numpy as np

from maskcurve._core.budget import MIB
from maskcurve._core.lattice import Lattice, Rises
from maskcurve._core.paths import AREAS, DIRECTIONS, Paths
from maskcurve._core.sets import SetTable, n_words, sets_of, tagged, tagged_bits, untagged
from maskcurve._core.spans import cut, how_many
from maskcurve._evaluation.problem import Problem
from maskcurve._inputs.options import choice
from maskcurve._studies.known import Known
from maskcurve._types import Floats, Ints, Sets

#: The orders whose sets are looked up at a time take this much at most.
_BLOCK_BYTES = 2 * MIB

#: Is shown a run of rows, outputs on them, and where among those are the sets that it asked for.
type Reader = Callable[[range, Floats, Ints], None]


def read_paths(problem: Problem, direction: str, area: str) -> Paths:
    checked = choice("direction", direction, DIRECTIONS), choice("area", area, AREAS)
    return Paths(problem.layout, *checked)


def block_size(problem: Problem, depth: int) -> int:
    """How many orders to hold the sets of at a time."""
    step_bytes = 48 + 16 * n_words(problem.n_zones)
    return how_many(min(problem.budget.draws, _BLOCK_BYTES), depth * step_bytes)


class Masking:
    """A stepwise metric also has a table of *edges*: a masked set, with the zone that came last."""

    def __init__(self, known: Known, paths: Paths) -> None:
        self.known, self.paths, self._n_zones = known, paths, paths.layout.n_zones
        self._metric = known.evaluator.metric
        self._forget_edges()

    def _forget_edges(self) -> None:
        self._edges, self._n_measured = SetTable(tagged_bits(self._n_zones, self._n_zones)), 0

    def expect(self, orders: Ints) -> Ints:
        """Have the steps of these orders measured together with the next that are asked for."""
        sets = self.paths.sets(orders)[:, 1:].reshape(orders.size, -1)
        last = self.paths.as_masked(orders).ravel()
        return self._edges.add(tagged(sets, self._n_zones, last, self._n_zones))

    def curves(self, orders: Ints) -> Floats:
        """Shape (R, k)."""
        if not self._metric.stepwise:
            scores = self.known.scores(self.paths.sets(orders).reshape(-1, n_words(self._n_zones)))
            return self.paths.curves_of_scores(scores.reshape(len(orders), -1))
        known = self.known
        crowded = (
            len(self._edges) * SetTable.bytes_per_set(self._n_zones)
            > known.evaluator.problem.budget.sets
        )
        if crowded and known.has_room_for(len(known.table)):  # Steps are cheap to measure again.
            self._forget_edges()
        places = self.expect(orders)
        self.measure_expected()
        return self.paths.curves_of_steps(self._edges.scores[places].reshape(orders.shape))

    def measure_expected(self, also: Sets | None = None, reader: Reader | None = None) -> None:
        """`reader` is shown the outputs of the sets `also`, which are evaluated with the rest."""
        after, last = untagged(self._edges.sets[self._n_measured :], self._n_zones, self._n_zones)
        also = after[:0] if also is None else also
        if not (len(after) or len(also)):
            return
        sets = np.concatenate([also, after ^ sets_of(last[:, None], self._n_zones), after])
        steps = np.zeros(len(after))
        for rows, outputs, places in self.known.runs(sets):
            if len(after):
                starts, ends = places[len(also) :].reshape(2, -1)
                steps += self._metric.steps(outputs, starts, ends, cut(rows))
            if reader is not None:
                reader(rows, outputs, places[: len(also)])
        self._edges.scores[self._n_measured :], self._n_measured = steps, len(self._edges)

    def rises(self, chosen: Sets, before: Ints, after: Ints) -> Floats:
        """For one search: how far the curve rises between pairs of the sets (1, m, words)."""
        sets = self.paths.masked(chosen[0])
        if not self._metric.stepwise:
            scores = self.known.scores(sets) * (-1 if self.paths.inserts else 1)
            return (scores[after] - scores[before])[None]
        steps = np.zeros((1, len(before)))
        for rows, outputs, places in self.known.runs(sets):
            steps += self._metric.steps(outputs, places[before], places[after], cut(rows))
        return steps

    def rises_in(
        self, lattice: Lattice, also: Sets | None = None, reader: Reader | None = None
    ) -> Rises:
        """Of every edge. `also` and `reader` are as for `measure_expected`."""
        sets = self.paths.masked(lattice.chosen)
        if not self._metric.stepwise:
            self.measure_expected(also, reader)
            return partial(
                _differences, lattice, self.known.scores(sets) * (-1 if self.paths.inserts else 1)
            )
        steps = [np.zeros(level.parents.shape) for level in lattice.levels]
        for rows, outputs, places in self.known.runs(
            sets if also is None else np.concatenate([sets, also])
        ):
            for k, sums in enumerate(steps):
                before, after = (
                    places[each].ravel() for each in np.broadcast_arrays(*lattice.edges(k))
                )
                sums += self._metric.steps(outputs, before, after, cut(rows)).reshape(sums.shape)
            if reader is not None:
                reader(rows, outputs, places[len(sets) :])
        return steps.__getitem__


def _differences(lattice: Lattice, heights: Floats, k: int) -> Floats:
    before, after = lattice.edges(k)
    return heights[after] - heights[before]
