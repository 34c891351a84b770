"""Curves from paths, order by order. This suits orders that seldom pass through the same set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from maskcurve._core.batch import Batch, ZonePaths
from maskcurve._core.engine import Traits, row_runs, variant_runs
from maskcurve._core.paths import Paths
from maskcurve._core.spans import cut, how_many
from maskcurve._evaluation.problem import Problem
from maskcurve._evaluation.scorer import Scorer
from maskcurve._metrics.losses import Opaque
from maskcurve._metrics.metric import Metric
from maskcurve._types import Floats, Ints

#: The steps in a batch that needs no outputs, since the model is linear.
_LINEAR_STEPS = 2**16
#: What such a step takes, from its draw to its point of the curve.
_STEP_BYTES = 64
#: For an engine that does not walk, this many of its batches make one, so that sets can be shared.
_JOINED = 64

#: From the outputs (V, C, n) of a batch to a score (V, lots) for each lot of rows.
type ByLot = Callable[[Metric, Floats, Batch], Floats]


def runs_of_rows(problem: Problem, traits: Traits, count: int, depth: int) -> list[range]:
    """Short enough for the outputs of one order to fit a batch."""
    most = how_many(problem.budget.outputs, 8 * traits.width * (depth + 1)) * problem.by_rows
    return row_runs(traits, count * (depth + 1), problem.rows, most)


def orders_in_a_batch(problem: Problem, traits: Traits, count: int, depth: int, rows: range) -> int:
    size = len(next(variant_runs(traits, count, rows, depth + 1)))
    if traits.walks:
        return size
    cell_bytes = 8 * (traits.width * len(rows) + 4 + problem.n_zones // 16)
    joined = min(_JOINED * size, how_many(problem.budget.outputs, cell_bytes * (depth + 1)))
    # A batch that fitted one call would get one, and take the whole budget each time.
    return joined if joined * (depth + 1) * len(rows) > 2 * traits.one_call else size


def linear_orders_in_a_batch(problem: Problem, depth: int, rows: range) -> int:
    """Each batch reads all the zones' changes, which is as much work as an order for each row."""
    steps = max(_LINEAR_STEPS, problem.n_zones * len(rows))
    return how_many(min(steps, problem.budget.draws / _STEP_BYTES), depth)


def follows_changes(scorer: Scorer) -> bool:
    return scorer.metric.follows_changes and scorer.metric.method in scorer.engine.traits.linear


def batch_of(paths: Paths, orders: Ints, rows: range) -> Batch:
    """Orders (R, m, k), where m is 1 or the number of the rows."""
    return Batch(rows, paths.for_engines(orders))


def batch_of_ranking(paths: Paths, orders: Ints, rows: range) -> Batch:
    """On a run of the rows, for an order (1, k) that they share or one for each row (n, k)."""
    return batch_of(paths, orders[None, cut(rows)] if len(orders) > 1 else orders[None], rows)


def _orders_in(paths: Paths, batch: Batch) -> Ints:
    """The orders (R, m, k) that `batch_of` was given."""
    assert isinstance(batch.zones, ZonePaths)
    steps = batch.zones.array[..., batch.zones.shortest :]
    return steps[..., ::-1] if paths.inserts else steps


def _worth(paths: Paths, orders: Ints) -> Floats:
    """Shape (R or 1, m or 1, k)."""
    worth = paths.worth(orders.reshape(-1, orders.shape[2]))
    return worth.reshape(orders.shape) if paths.area == "width" else worth[None]


def row_areas(
    paths: Paths, metric: Metric, batch: Batch, outputs: Floats, by_lot: ByLot | None = None
) -> Floats | None:
    """Each order's area (R, m) for each row, or lot of rows; None if the metric has none."""
    orders, rows = _orders_in(paths, batch), cut(batch.rows)
    worth, shape = _worth(paths, orders), (len(orders), orders.shape[2] + 1)
    if metric.stepwise:
        rises = paths.as_masked(metric.row_steps(outputs.reshape(*shape, *outputs.shape[1:]), rows))
    else:
        if not isinstance(metric.loss, Opaque):
            scores = metric.row_scores(outputs, rows)
        elif by_lot is not None:
            scores, worth = by_lot(metric, outputs, batch), worth.mean(axis=1, keepdims=True)
        else:
            return None
        rises = np.diff(paths.curves_of_scores(scores.reshape(*shape, -1)), axis=1, prepend=0)
    areas: Floats = np.einsum("rkm,rmk->rm", rises, worth)
    return areas


class Walked(NamedTuple):
    """The part that a batch's rows have in its orders' areas (R,) and curves (R, k)."""

    areas: Floats
    curves: Floats
    row_areas: Floats | None = None


@dataclass(frozen=True, eq=False)
class Walk:
    """Reduces a batch of paths. With `each_row` it gives the rows' own areas too."""

    paths: Paths
    each_row: bool = False
    by_lot: ByLot | None = None

    def __call__(self, scorer: Scorer, batch: Batch) -> Walked:
        paths, metric, orders = self.paths, scorer.metric, _orders_in(self.paths, batch)
        own_widths, of_rows = batch.per_row and paths.area == "width", None
        if follows_changes(scorer) and not (self.each_row or batch.per_row):
            values = self._from_changes(scorer, batch)
        else:
            outputs = scorer.read(batch)
            values = self._from_outputs(metric, batch, outputs, len(orders))
            if self.each_row or own_widths:
                of_rows = row_areas(paths, metric, batch, outputs, self.by_lot)
        curves = (paths.curves_of_steps if metric.stepwise else paths.curves_of_scores)(values)
        if not own_widths:
            areas = paths.areas(orders[:, 0], curves)
        elif metric.by_rows and of_rows is not None:
            areas = of_rows @ metric.loss.weights[cut(batch.rows)]
        else:  # The metric has one curve for all rows, so that gets their mean widths.
            areas = (np.diff(curves, prepend=0) * _worth(paths, orders).mean(axis=1)).sum(axis=1)
        return Walked(areas, curves, of_rows if self.each_row else None)

    def _from_outputs(self, metric: Metric, batch: Batch, outputs: Floats, n_orders: int) -> Floats:
        if not metric.stepwise:
            return metric.scores(outputs, batch).reshape(n_orders, -1)
        before = np.arange(len(outputs)).reshape(n_orders, -1)[:, :-1].ravel()
        return metric.steps(outputs, before, before + 1, cut(batch.rows)).reshape(n_orders, -1)

    def _from_changes(self, scorer: Scorer, batch: Batch) -> Floats:
        assert isinstance(batch.zones, ZonePaths)
        parts = [
            scorer.metric.along(changes, pieces.along(batch.zones.array[:, 0]), cut(rows))
            for rows, pieces, changes in scorer.engine.changes(batch.rows)
        ]
        return reduce(np.add, parts)[:, batch.zones.shortest :]
