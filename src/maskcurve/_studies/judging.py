"""Place rankings against a null of orders."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.batch import Batch
from maskcurve._core.engine import Traits
from maskcurve._core.lattice import Lattice
from maskcurve._core.orders import Orders, count_orders, count_sets
from maskcurve._core.paths import Paths
from maskcurve._core.sets import SetTable, n_words
from maskcurve._core.spans import cut, how_many, spans
from maskcurve._core.verdict import MIN_SAMPLE, Verdict
from maskcurve._evaluation.evaluator import Evaluator
from maskcurve._evaluation.opening import Workload, open_evaluator
from maskcurve._evaluation.problem import Problem
from maskcurve._inputs.null import read_null, read_relabellings
from maskcurve._inputs.ranking import FrozenRanking, read_depth, read_ranking
from maskcurve._results.faithfulness import Faithfulness, NullPicture, notes_on
from maskcurve._studies import nulls, walking
from maskcurve._studies.known import Known, capacity, first_batch, in_engine_order, new_table
from maskcurve._studies.masking import Masking, block_size
from maskcurve._types import Floats, Ints, Sets

#: Finding the distinct sets pays if they can be at most this share of the orders' steps.
_REPEATING = 0.75
#: Rows whose own areas are worked out at a time hold this many outputs.
_OUTPUTS_AT_ONCE = 2**18


def read_orders(problem: Problem, rankings: dict[str, Any], max_k: Any, area: str) -> list[Ints]:
    """For each ranking, the order (1, k) that all rows share, or one for each judged row (n, k)."""
    read = [
        read_ranking(each, problem.zones, problem.table, name) for name, each in rankings.items()
    ]
    depth = read_depth(max_k, min(each.shape[1] for each in read), problem.n_zones, area)
    cut_short = [each[problem.rows_of_X if len(each) > 1 else slice(None), :depth] for each in read]
    return [each[:1] if (each == each[0]).all() else each for each in cut_short]


class Judged(NamedTuple):
    """The results, and each ranking's area for each judged row or lot of rows, if it has one."""

    results: list[Faithfulness]
    row_areas: Floats | None


class _Found(NamedTuple):
    """Of the rankings, with the null that each is placed against."""

    curves: Floats
    areas: Floats
    row_areas: Floats | None
    nulls: list[nulls.Listed | nulls.Counted]


def judge(
    problem: Problem,
    paths: Paths,
    orders: list[Ints],
    null: Any,
    seed: int,
    by_lot: walking.ByLot | None = None,
) -> Judged:
    """`by_lot` stands in for the rows' own scores, under a metric that has none."""
    n_zones, depth = problem.n_zones, orders[0].shape[1]
    per_row = any(len(each) > 1 for each in orders)
    relabellings = read_relabellings(null, n_zones, seed) if per_row else None
    shared = read_null(null, n_zones, depth, seed)
    plan = _Plan(problem, paths, orders, shared, relabellings, by_lot)
    evaluator = open_evaluator(problem, Workload(plan.n_variants, plan.first_batch))
    found = plan.walk(evaluator) if plan.walks(evaluator.traits) else plan.look_up(evaluator)
    return Judged(list(_results(evaluator, paths, orders, found)), found.row_areas)


@dataclass(frozen=True, eq=False)
class _Plan:
    """A `null` of None is every order, counted. Rankings for each row take the `relabellings`."""

    problem: Problem
    paths: Paths
    orders: list[Ints]
    null: Orders | None
    relabellings: Orders | None
    by_lot: walking.ByLot | None

    @property
    def depth(self) -> int:
        return int(self.orders[0].shape[1])

    @cached_property
    def n_variants(self) -> int:
        """At most."""
        n_zones, n_rankings = self.problem.n_zones, len(self.orders)
        if self.relabellings is not None:
            return n_rankings * (self.relabellings.count + 1) * self.depth
        return count_sets(
            n_zones, self.depth, 2**30 if self.null is None else self.null.count + n_rankings
        )

    def walks(self, traits: Traits) -> bool:
        if self.null is None or self.relabellings is not None:
            return self.null is not None
        spec, n_steps = self.problem.specs[0], (self.null.count + len(self.orders)) * self.depth
        quicker = self.n_variants > _REPEATING * n_steps or (
            spec.stepwise and spec.method in traits.linear
        )
        return (traits.walks and quicker) or self.n_variants > capacity(self.problem, traits)

    def first_batch(self, traits: Traits) -> Batch:
        if self.walks(traits):
            return next(self._own_batches(traits))[1]
        return first_batch(self.problem, *self._table, traits)

    def _own_batches(self, traits: Traits) -> Iterator[tuple[tuple[int, range], Batch]]:
        for number, own in enumerate(self.orders):
            for rows in walking.runs_of_rows(self.problem, traits, 1, self.depth):
                yield (number, rows), walking.batch_of_ranking(self.paths, own, rows)

    def walk(self, evaluator: Evaluator) -> _Found:
        n_rankings, depth = len(self.orders), self.depth
        curves, areas = np.zeros((n_rankings, depth)), np.zeros(n_rankings)
        of_rows: list[list[Floats]] = [[] for _ in self.orders]
        walk, batches = (
            walking.Walk(self.paths, True, self.by_lot),
            self._own_batches(evaluator.traits),
        )
        for (number, _), each in evaluator.map(walk, batches, n_rankings * (depth + 1)):
            curves[number] += each.curves[0]
            areas[number] += each.areas[0]
            of_rows[number] += [] if each.row_areas is None else [each.row_areas[0]]
        placed: dict[int, nulls.Listed] = {}
        keys = [number if len(own) > 1 else -1 for number, own in enumerate(self.orders)]
        for key, own in zip(keys, self.orders, strict=True):
            null = self.null if key < 0 else self.relabellings
            assert null is not None
            placed[key] = placed.get(key) or nulls.walked(evaluator, self.paths, null, own)
        row_areas = np.array(list(map(np.concatenate, of_rows))) if of_rows[0] else None
        return _Found(curves, areas, row_areas, [placed[key] for key in keys])

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice(self.paths, self.depth)

    @cached_property
    def _own_sets(self) -> Sets:
        return self.paths.sets(np.concatenate(self.orders)).reshape(
            -1, n_words(self.problem.n_zones)
        )

    @cached_property
    def _table(self) -> tuple[SetTable, int]:
        """Every set of the study, and how many of them, the first, are the rankings' own."""
        n_zones, null = self.problem.n_zones, self.null
        table = new_table(n_zones)
        table.add(self._own_sets)
        n_own = len(table)
        if null is None:
            sets = self.paths.masked(self._lattice.chosen)
        else:
            # A large null soon holds every set that there is, and the rest need not be looked at.
            met, every = SetTable(n_zones), count_sets(n_zones, self.depth, self.n_variants + 1) + 1
            for orders in null.blocks(block_size(self.problem, self.depth)):
                met.add(self.paths.sets(orders).reshape(-1, n_words(n_zones)))
                if len(met) >= every:
                    break
            sets = met.sets
        table.add(in_engine_order(sets, n_zones))
        return table, n_own

    def look_up(self, evaluator: Evaluator) -> _Found:
        paths, metric, orders = self.paths, evaluator.metric, np.concatenate(self.orders)
        masking = Masking(Known(evaluator, self._table[0]), paths)
        of_rows: list[Floats | None] = []

        def read_rows(rows: range, outputs: Floats, places: Ints) -> None:
            room = min(self.problem.budget.outputs / 8, _OUTPUTS_AT_ONCE)
            size = how_many(room, len(places) * outputs.shape[1]) if metric.by_rows else len(rows)
            for run in spans(rows, size):
                batch, own = (
                    walking.batch_of(paths, orders[:, None], run),
                    outputs[..., cut(run, rows.start)],
                )
                of_rows.append(walking.row_areas(paths, metric, batch, own[places], self.by_lot))

        wanted = (self._own_sets, read_rows) if metric.by_rows or self.by_lot else (None, None)
        null: nulls.Listed | nulls.Counted
        if self.null is None:
            null = nulls.Counted(self._lattice, masking.rises_in(self._lattice, *wanted))
            curves = (
                self._lattice.curves(orders, null.rises)
                if metric.stepwise
                else masking.curves(orders)
            )
        else:
            if metric.stepwise and not masking.known.has_room_for(len(masking.known.table)):
                # Outputs pass by only once, so every step must be asked for beforehand.
                masking.expect(orders)
                for block in self.null.blocks(block_size(self.problem, self.depth)):
                    masking.expect(block)
            masking.measure_expected(*wanted)
            curves, null = masking.curves(orders), nulls.looked_up(masking, self.null)
        known = [each for each in of_rows if each is not None]
        row_areas = np.hstack(known) if known else None
        return _Found(curves, paths.areas(orders, curves), row_areas, [null] * len(orders))


def _results(
    evaluator: Evaluator, paths: Paths, orders: list[Ints], found: _Found
) -> Iterator[Faithfulness]:
    problem, metric, depth = evaluator.problem, evaluator.metric, orders[0].shape[1]
    of_rows = found.row_areas if metric.by_rows else None
    # Each step brings its own rounding to a sum of steps.
    weight = float((paths.worth(orders[0][:1]) if metric.stepwise else paths.weights(depth)).sum())
    tolerances = np.array(
        [
            metric.tolerance(
                np.abs(curve).max(), weight, None if of_rows is None else of_rows[number]
            )
            for number, curve in enumerate(found.curves)
        ]
    )
    summaries: dict[int, tuple[Verdict, Floats | None, float, float, NullPicture]] = {}
    for null in dict.fromkeys(found.nulls):
        against = [number for number, each in enumerate(found.nulls) if each is null]
        verdicts = null.verdicts(found.areas[against], tolerances[against])
        shared = null.areas, *null.moments(), null.picture
        summaries |= {
            number: (verdict, *shared) for number, verdict in zip(against, verdicts, strict=True)
        }
    for number, own in enumerate(orders):
        verdict, null_areas, mean, std, picture = summaries[number]
        curve, area = found.curves[number], float(found.areas[number])
        n_orders = count_orders(
            problem.n_zones, depth if len(own) == 1 else problem.n_zones, MIN_SAMPLE
        )
        yield Faithfulness(
            ranking=FrozenRanking.in_order(own[0, : depth * (len(own) == 1)], problem.zones),
            per_row=len(own) > 1,
            curve=curve,
            auc=area,
            auc_normalized=area / depth if paths.area == "trapezoid" else area,
            row_aucs=None if of_rows is None else problem.for_rows_of_X(of_rows[number]),
            null_aucs=null_areas,
            null_mean=mean,
            null_std=std,
            percentile=verdict.percentile,
            percentile_interval=verdict.interval,
            p_value=verdict.p_value,
            level=verdict.level,
            n_null=verdict.count,
            exact=verdict.exact,
            notes=tuple(
                notes_on(verdict, n_orders, curve, tolerances[number] / weight, metric.name)
            ),
            metric=metric.name,
            direction=paths.direction,
            area=paths.area,
            masked_after=problem.masked_after,
            engine=evaluator.traits.name,
            n_variants=evaluator.n_variants,
            n_calls=evaluator.n_calls,
            picture=picture,
        )
