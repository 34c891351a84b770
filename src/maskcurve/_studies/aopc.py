"""Each row's mean drop, scaled between that row's worst and best order."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from maskcurve._core import lattice
from maskcurve._core.batch import Batch, ZoneSets
from maskcurve._core.budget import MIB
from maskcurve._core.paths import Paths
from maskcurve._core.search import Search
from maskcurve._core.sets import n_words
from maskcurve._core.spans import cut, even_spans, how_many
from maskcurve._evaluation.evaluator import Evaluator
from maskcurve._evaluation.opening import Workload, open_evaluator
from maskcurve._evaluation.problem import Masks, Measure, Problem, Settings, read_problem
from maskcurve._evaluation.scorer import Scorer
from maskcurve._inputs import options
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import zones_behind
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._results.aopc import NormalizedAOPC
from maskcurve._studies import walking
from maskcurve._studies.judging import read_orders
from maskcurve._studies.known import in_engine_order, new_table, open_known
from maskcurve._studies.parameters import documented
from maskcurve._types import (
    EngineName,
    FillLike,
    Floats,
    Ints,
    ModelLike,
    Name,
    RankingLike,
    Sets,
    Show,
    TableLike,
)

_MAX_SETS = 2**16
#: The sets of one round of a search, for a run of rows; and the heights of a lattice on one.
_SEARCH_BYTES, _LATTICE_BYTES = 2 * MIB, 64 * MIB
#: About how many sets a search evaluates for each zone.
_SEARCHED = 64
_SHIFTS = "step_shift", "probability_shift", "decision_function_shift", "mean_abs_diff"


@documented
def normalized_aopc(
    model: ModelLike,
    X: TableLike,
    ranking: RankingLike,
    *,
    zones: ZonesLike = None,
    mask_after: str | None = "auto",
    fill: FillLike = "mean",
    reference: TableLike | None = None,
    metric: str = "auto",
    sample_weight: ArrayLike | None = None,
    output: Name | None = None,
    max_k: int | None = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> NormalizedAOPC:
    """For each row, the ranking's mean drop on a scale from the worst order (0) to the best (1).

    Parameters
    ----------
    metric : str
        "auto" is "target_drop" for a classifier with scores, "label_flip" for one without, and
        "mean_abs_diff" for anything else. Any metric that needs no y can be named.

    Returns
    -------
    NormalizedAOPC

    Notes
    -----
    The bounds are exact while there are 2**16 sets of zones at most: up to 16 zones, or more with a
    small `max_k`. Beyond that a search finds each row's bounds, and ``exact`` is False.

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import normalized_aopc
    >>> X = np.array([[3.0, 2.0, 1.0], [1.0, 2.0, 3.0]])
    >>> normalized_aopc(lambda X: X.sum(axis=1), X, [0, 1, 2], fill="zero").per_row
    array([1., 0.])
    """
    options.choice("metric", metric, ("auto", "target_drop", "label_flip", *_SHIFTS))
    masks = Masks(zones_behind([ranking], zones), mask_after, fill, reference)
    measure = Measure([metric], None, sample_weight, output, "drop")
    problem = read_problem(
        model, X, masks, measure, Settings(engine, max_batch_bytes, n_jobs, progress)
    )
    (orders,) = read_orders(problem, {"ranking": ranking}, max_k, "mean")
    paths = Paths(problem.layout, "deletion", "mean")

    exact = lattice.fits(problem.n_zones, orders.shape[1], _MAX_SETS)
    evaluator, found = (_exact_bounds if exact else _searched_bounds)(problem, paths, orders)

    aopc, low, high = problem.for_rows_of_X(found.T).T
    low, high = np.minimum(low, aopc), np.maximum(high, aopc)  # The ranking is an order too.
    tolerances = evaluator.metric.row_tolerances(np.abs(found).max(axis=0))
    apart = high - low > problem.for_rows_of_X(tolerances)
    per_row = np.divide(aopc - low, high - low, out=np.full(len(aopc), np.nan), where=apart)
    weights = np.bincount(problem.rows_of_X, problem.target.weights, len(aopc))[apart]
    mean = float(np.average(per_row[apart], weights=weights)) if weights.any() else np.nan
    how = evaluator.metric.name, problem.masked_after, evaluator.traits.name
    return NormalizedAOPC(mean, per_row, exact, aopc, low, high, *how)


def _exact_bounds(problem: Problem, paths: Paths, orders: Ints) -> tuple[Evaluator, Floats]:
    """Each row's mean under the ranking, under its worst order and under its best: (3, n)."""
    every, table = lattice.Lattice(paths, orders.shape[1]), new_table(problem.n_zones)
    table.add(in_engine_order(every.chosen, problem.n_zones))
    known = open_known(problem, table, len(table), len(table))
    metric, found, n_sets = known.evaluator.metric, np.empty((3, len(problem.rows))), len(table)
    own_sets = paths.sets(orders).reshape(-1, n_words(problem.n_zones))
    for rows, outputs, places in known.runs(np.concatenate([every.chosen, own_sets])):
        own = np.broadcast_to(
            places[n_sets:].reshape(len(orders), -1).T, (orders.shape[1] + 1, len(problem.rows))
        )
        for run in even_spans(
            rows, how_many(min(problem.budget.call / 2, _LATTICE_BYTES), 8 * outputs[:, :, 0].size)
        ):
            here, inside = cut(run), outputs[..., cut(run, rows.start)]
            along = np.take_along_axis(inside, own[:, None, here], axis=0)
            batch = walking.batch_of_ranking(paths, orders, run)
            found[0, here] = walking.row_areas(paths, metric, batch, along)
            if metric.stepwise:
                values = metric.view(inside[places[:n_sets]], here)
            else:
                values = metric.row_scores(inside, here)[places[:n_sets]].reshape(n_sets, 1, -1)
            found[1:, here] = every.row_bounds(values, metric.stepwise)
    return known.evaluator, found


def _searched_bounds(problem: Problem, paths: Paths, orders: Ints) -> tuple[Evaluator, Floats]:
    n_zones, found = problem.n_zones, np.empty((3, len(problem.rows)))
    evaluator = open_evaluator(problem, Workload(_SEARCHED * n_zones))
    traits, row_bytes = evaluator.traits, n_zones * (32 + 8 * n_words(n_zones))
    size = how_many(min(problem.budget.draws, _SEARCH_BYTES), row_bytes)
    if traits.name == "loop":  # It calls the model on all the rows anyway.
        size = len(problem.rows)
    else:
        size = min(size, traits.rows, how_many(traits.cells, _SEARCHED * n_zones // 16))
    runs = even_spans(problem.rows, size)
    batches = ((rows, walking.batch_of_ranking(paths, orders, rows)) for rows in runs)
    for rows, values in evaluator.map(partial(_search, paths), batches, orders.shape[1] + 1):
        found[:, cut(rows)] = values
    return evaluator, found


def _search(paths: Paths, scorer: Scorer, batch: Batch) -> Floats:
    """For the batch of the ranking on a run of rows."""
    own = walking.row_areas(paths, scorer.metric, batch, scorer.read(batch))
    assert own is not None
    search = Search(paths, len(batch) - 1, len(batch.rows), partial(_rises, scorer, batch.rows))
    return np.vstack([own, *(search.run(sign)[1] for sign in (-1, 1))])


def _rises(scorer: Scorer, rows: range, sets: Sets, before: Ints, after: Ints) -> Floats:
    """Each row's own, for its own sets (rows, m, words)."""
    metric = scorer.metric
    outputs = scorer.read(Batch(rows, ZoneSets(np.ascontiguousarray(sets.swapaxes(0, 1)))))
    if metric.stepwise:
        return metric.row_steps(outputs[np.column_stack([before, after])], cut(rows))[:, 0].T
    scores = metric.row_scores(outputs, cut(rows))
    return (scores[after] - scores[before]).T
