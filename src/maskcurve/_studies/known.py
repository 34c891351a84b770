"""The distinct sets that a study has met, each evaluated once."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from maskcurve._core.batch import Batch
from maskcurve._core.budget import Budget
from maskcurve._core.engine import Traits, row_runs, variant_runs
from maskcurve._core.sets import SetTable, n_words, no_zones
from maskcurve._core.spans import cut, how_many
from maskcurve._evaluation.evaluator import Evaluator
from maskcurve._evaluation.opening import Workload, open_evaluator
from maskcurve._evaluation.problem import Problem
from maskcurve._evaluation.scorer import Scorer
from maskcurve._types import Floats, Ints, Sets

#: Up to this many zones the table may hold every set, whatever the budget: 40 MB at most.
ALL_SETS_UP_TO = 20
#: Past that it may always hold this many.
_FEWEST_SETS = 2**13


def capacity(problem: Problem, traits: Traits) -> float:
    """How many sets a table may hold: as many as fit the budget, or one call of the model."""
    n_zones = problem.n_zones
    affordable = min(problem.budget.sets, Budget(2**30).sets) / SetTable.bytes_per_set(n_zones)
    one_call = min(traits.one_call / len(problem.rows), 2**23 / n_words(n_zones))
    return max(affordable, one_call, 2**n_zones if n_zones <= ALL_SETS_UP_TO else _FEWEST_SETS)


def new_table(n_zones: int) -> SetTable:
    """Its first set is the empty one, whose score is zero."""
    table = SetTable(n_zones)
    table.add(no_zones(n_zones))
    table.scores[0] = 0.0
    return table


def in_engine_order(sets: Sets, n_zones: int) -> Sets:
    """Where most sets are wanted, in numeric order each is one zone more than a recent one."""
    dense = n_zones < 32 and 4 * len(sets) > 2**n_zones
    return np.sort(sets, axis=0) if dense else sets


class Run(NamedTuple):
    """The outputs (any, C, m) of a run of rows. The sets asked for are at `places` among them."""

    rows: range
    outputs: Floats
    places: Ints


def _batches(
    problem: Problem, traits: Traits, sets: Sets, n_held: int
) -> Iterator[tuple[tuple[range, range], Batch]]:
    """By runs of rows, short enough for the outputs of `n_held` sets to be held through each."""
    most = how_many(problem.budget.kept, 8 * traits.width * n_held) * problem.by_rows
    for rows in row_runs(traits, len(sets), problem.rows, most):
        # One call may take the whole budget, which it does not have while a run is held.
        paced = traits if rows == problem.rows else replace(traits, one_call=0)
        for run in variant_runs(paced, len(sets), rows):
            yield (rows, run), Batch.of_sets(sets[cut(run)], rows)


def open_known(problem: Problem, table: SetTable, n_held: int, n_variants: float) -> Known:
    """From a table of the first sets, of which `n_held` will be asked for their outputs."""
    first = partial(first_batch, problem, table, n_held)
    return Known(
        open_evaluator(problem, Workload(n_variants, first if len(table) > 1 else None)), table
    )


def first_batch(problem: Problem, table: SetTable, n_held: int, traits: Traits) -> Batch:
    n_held = len(table) if problem.specs[0].stepwise else n_held
    return next(_batches(problem, traits, table.sets[1:], n_held - 1))[1]


def _scores_and_outputs(holds: bool, scorer: Scorer, batch: Batch) -> tuple[Floats, Floats | None]:
    outputs = scorer.read(batch)
    return scorer.metric.scores(outputs, batch), outputs if holds else None


def _distinct(places: Ints) -> Ints:
    return np.flatnonzero(np.bincount(places, minlength=1))


class Known:
    """Every set's score, and those outputs that were asked for, for as long as they fit.

    Any request also evaluates all the other sets that wait in the table, in the same batches.
    """

    def __init__(self, evaluator: Evaluator, table: SetTable) -> None:
        self.evaluator, self.table, self._n_scored = evaluator, table, 1
        self._forget_outputs()

    def _forget_outputs(self) -> None:
        self._outputs, self._n_outputs = self.evaluator.metric.unmasked.values[None], 1
        self._slots = np.zeros(1, dtype=np.intp)  # Where each set's outputs are, or -1.

    def has_room_for(self, n_sets: int) -> bool:
        """Whether the outputs of so many sets can be kept for all the rows."""
        return (n_sets - 1) * int(self._outputs[0].nbytes) <= self.evaluator.problem.budget.kept

    def scores(self, sets: Sets) -> Floats:
        places = self.table.add(sets)
        if self._n_scored < len(self.table):
            for _ in self._runs(places[:0]):
                pass
        return self.table.scores[places]

    def runs(self, sets: Sets) -> Iterator[Run]:
        """The sets' outputs, by runs of rows."""
        return self._runs(self.table.add(sets))

    def _runs(self, wanted: Ints) -> Iterator[Run]:
        table, problem = self.table, self.evaluator.problem
        if len(self._slots) < len(table):
            self._slots = np.append(self._slots, np.full(max(len(table), len(self._slots)), -1))
        waiting = self._n_scored + np.flatnonzero(np.isnan(table.scores[self._n_scored :]))
        # Any set's outputs may be wanted for a step later on.
        for_steps = self.evaluator.metric.stepwise and self.has_room_for(len(table))
        held = _distinct(
            np.append(wanted[self._slots[wanted] < 0], waiting[: len(waiting) * for_steps])
        )
        if not self.has_room_for(self._n_outputs + len(held)):
            self._forget_outputs()
            self._slots = np.append(0, np.full(len(table), -1))
            held = _distinct(wanted[wanted > 0])
        keeps = self.has_room_for(self._n_outputs + len(held))
        also_held = np.zeros(len(table) - self._n_scored, dtype=bool)
        also_held[held[held >= self._n_scored] - self._n_scored] = True
        order = np.append(held, waiting[~also_held[waiting - self._n_scored]])
        if keeps:
            self._make_room(len(held))
            for _ in self._sweep(order, len(held), keeps):
                pass
            yield Run(problem.rows, self._outputs[: self._n_outputs], self._slots[wanted])
        else:
            places = np.searchsorted(np.append(0, held), wanted)
            yield from (
                Run(rows, out, places) for rows, out in self._sweep(order, len(held), keeps)
            )

    def _make_room(self, more: int) -> None:
        if (needed := self._n_outputs + more) > len(self._outputs):
            doubled = 2 * self._n_outputs if self.has_room_for(2 * self._n_outputs) else 0
            grown = np.empty((max(needed, doubled), *self._outputs.shape[1:]))
            grown[: self._n_outputs] = self._outputs[: self._n_outputs]
            self._outputs = grown

    def _sweep(self, order: Ints, n_held: int, keeps: bool) -> Iterator[tuple[range, Floats]]:
        """Score the table's sets `order`, and hold the outputs of the first `n_held`.

        A set counts as known as soon as its last rows are in, so that it outlives a Ctrl-C.
        """
        evaluator, table = self.evaluator, self.table
        if not len(order):
            self._n_scored = len(table)
            return
        n_rows, baseline, start = len(evaluator.problem.rows), self._outputs[0], self._n_outputs
        sums, held, memory = np.zeros(len(order)), self._outputs, np.empty(0)
        batches = _batches(evaluator.problem, evaluator.traits, table.sets[order], n_held)
        reduce = partial(_scores_and_outputs, n_held > 0)
        for (rows, run), (scores, outputs) in evaluator.map(reduce, batches, len(order)):
            if keeps:
                held = self._outputs[..., cut(rows)]
            elif not run.start:
                shape = 1 + n_held, len(baseline), len(rows)
                if not rows.start:  # The first run is the longest.
                    memory = np.empty(math.prod(shape))
                held = memory[: math.prod(shape)].reshape(shape)
                held[0] = baseline[:, cut(rows)]
            sums[cut(run)] += scores
            own = range(run.start, min(run.stop, n_held))
            if own and outputs is not None:
                held[start + own.start : start + own.stop] = outputs[: len(own)]
            if rows.stop == n_rows:
                table.scores[order[cut(run)]] = sums[cut(run)]
                if keeps and own:
                    self._n_outputs = start + own.stop
                    self._slots[order[cut(own)]] = np.arange(start + own.start, start + own.stop)
            if run.stop == len(order):
                if rows.stop == n_rows:
                    self._n_scored = len(table)
                yield rows, held
