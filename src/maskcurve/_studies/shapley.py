"""Each zone's Shapley value, for each row."""

from collections.abc import Iterator
from functools import partial
from math import comb

import numpy as np

from maskcurve._core.batch import Batch, ZonePaths, ZoneSets
from maskcurve._core.engine import Traits, row_runs, variant_runs
from maskcurve._core.orders import Orders
from maskcurve._core.sets import unpack
from maskcurve._core.spans import cut
from maskcurve._evaluation.opening import Workload, open_evaluator
from maskcurve._evaluation.problem import Masks, Measure, Problem, Settings, read_problem
from maskcurve._evaluation.scorer import Scorer
from maskcurve._inputs import options
from maskcurve._inputs.null import MAX_NULL
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._results.shapley import ShapleyValues
from maskcurve._studies import walking
from maskcurve._studies.parameters import documented
from maskcurve._types import (
    EngineName,
    FillLike,
    Floats,
    ModelLike,
    Name,
    Seed,
    Show,
    TableLike,
)

#: Up to this many zones every set is evaluated.
MAX_EXACT = 16

type _Batches = Iterator[tuple[range, Batch]]


@documented
def shapley_values(
    model: ModelLike,
    X: TableLike,
    *,
    zones: ZonesLike = None,
    mask_after: str | None = "auto",
    fill: FillLike = "mean",
    reference: TableLike | None = None,
    output: Name | None = None,
    n_orders: int = 256,
    rng: Seed = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> ShapleyValues:
    """How much of each row's score, against the fill, each zone accounts for.

    The score is the one that "step_shift" reads: ``decision_function``, an MLP's logits,
    ``predict_proba`` or ``predict``, whichever the model has first.

    Parameters
    ----------
    zones : Zones, mapping of name to columns, or None
        None makes each column a zone.
    n_orders : int
        Past 16 zones, the random orders to average over: half of them, and their reverses.

    Returns
    -------
    ShapleyValues

    Notes
    -----
    A row's values add up to its score less its score with every zone masked. They are exact up to
    16 zones, and for a linear model with any number.

    Examples
    --------
    >>> from maskcurve import shapley_values
    >>> shapley_values(lambda X: X[:, 0] * X[:, 1] + X[:, 2], [[2.0, 3.0, 1.0]], fill=0).values
    array([[3., 3., 1.]])
    """
    masks = Masks(zones, mask_after, fill, reference)
    settings = Settings(engine, max_batch_bytes, n_jobs, progress)
    problem = read_problem(model, X, masks, Measure(["step_shift"], None, None, output), settings)
    n_pairs = (options.count("n_orders", n_orders, 4, MAX_NULL) + 1) // 2
    n_zones = problem.n_zones
    drawn = Orders(n_zones, n_zones, n_pairs, options.seed(rng))
    every_set = n_zones <= MAX_EXACT
    n_variants = 2**n_zones - 1 if every_set else 2 * n_pairs * (n_zones + 1)

    def batches(traits: Traits) -> _Batches:
        if problem.methods[0] in traits.linear:
            return _one_path(problem, traits)
        return _lattice(problem, traits) if every_set else _pairs(problem, traits, drawn)

    evaluator = open_evaluator(problem, Workload(n_variants, lambda t: next(batches(t))[1]))
    linear = problem.methods[0] in evaluator.traits.linear
    reduce = _of_pieces if linear else partial(_of_sets, n_zones) if every_set else _of_pairs
    exact, shape = linear or every_set, (n_zones, *evaluator.metric.viewed.shape[1:])
    sums = np.zeros((1 if exact else 2, *shape))
    for rows, part in evaluator.map(
        reduce, batches(evaluator.traits), n_zones + 1 if linear else n_variants
    ):
        sums[..., cut(rows)] += part

    values, variances = sums[0], np.zeros(shape)
    if not exact:
        values = sums[0] / n_pairs
        variances = np.maximum(sums[1] / n_pairs - values**2, 0) / (n_pairs - 1)
    values = problem.for_rows_of_X(np.moveaxis(values, -1, 0))
    errors = np.sqrt(problem.for_rows_of_X(np.moveaxis(variances, -1, 0)))
    how = {
        "exact": exact,
        "score": problem.methods[0],
        "masked_after": problem.masked_after,
        "engine": evaluator.traits.name,
        "row_labels": problem.table.index,
    }
    return ShapleyValues.of(problem.zones, values, errors, how)


def _one_path(problem: Problem, traits: Traits) -> _Batches:
    """A linear model's values need no variants. These only check its engine."""
    for rows in walking.runs_of_rows(problem, traits, 1, problem.n_zones):
        yield rows, Batch(rows, ZonePaths(np.arange(problem.n_zones)[None, None]))


def _of_pieces(scorer: Scorer, batch: Batch) -> Floats:
    parts = []
    for rows, pieces, changes in scorer.engine.changes(batch.rows):
        weighted = scorer.metric.view(changes, cut(rows)) * -pieces.chances()[:, None, None]
        parts.append(np.add.reduceat(weighted, pieces.starts[:-1]))
    return np.concatenate(parts, axis=2)


def _lattice(problem: Problem, traits: Traits) -> _Batches:
    sets = np.arange(1, 2**problem.n_zones, dtype=np.uint64)[:, None]
    for rows in row_runs(traits, len(sets), problem.rows, len(problem.rows)):
        for run in variant_runs(traits, len(sets), rows):
            yield rows, Batch.of_sets(sets[cut(run)], rows)


def _of_sets(n_zones: int, scorer: Scorer, batch: Batch) -> Floats:
    """A set's output counts for each zone that it leaves, and against each that it masks."""
    assert isinstance(batch.zones, ZoneSets)
    metric, rows = scorer.metric, cut(batch.rows)
    masked = unpack(batch.zones.array[:, 0], n_zones).T
    # The chance that a random order masks a given zone straight after a given set of each size.
    chance = np.array([1 / (n_zones * comb(n_zones - 1, size)) for size in range(n_zones)] + [0])
    sizes = masked.sum(axis=0)
    weights = np.where(masked, -chance[sizes - 1], chance[sizes])
    return np.tensordot(
        weights, metric.view(scorer.read(batch), rows) - metric.viewed[..., rows], 1
    )


def _pairs(problem: Problem, traits: Traits, drawn: Orders) -> _Batches:
    count, n_zones = 2 * drawn.count, problem.n_zones
    for rows in walking.runs_of_rows(problem, traits, count, n_zones):
        size = walking.orders_in_a_batch(problem, traits, count, n_zones, rows)
        for orders in drawn.blocks(max(1, size // 2)):
            yield rows, Batch(rows, ZonePaths(np.concatenate([orders, orders[:, ::-1]])[:, None]))


def _of_pairs(scorer: Scorer, batch: Batch) -> Floats:
    """The sum of the pairs' estimates, and of their squares."""
    assert isinstance(batch.zones, ZonePaths)
    orders = batch.zones.array[:, 0]
    outputs = scorer.metric.view(scorer.read(batch), cut(batch.rows))
    drops = -np.diff(outputs.reshape(len(orders), -1, *outputs.shape[1:]), axis=1)
    by_zone = drops[np.arange(len(orders))[:, None], np.argsort(orders)]
    pairs = by_zone.reshape(2, -1, *by_zone.shape[1:]).mean(axis=0)
    return np.array([pairs.sum(axis=0), np.square(pairs).sum(axis=0)])
