"""Is one ranking better than another?"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maskcurve._core.batch import UNMASKED, Batch
from maskcurve._core.intervals import bootstrap, lots, unit_means
from maskcurve._evaluation.problem import Masks, Measure, Settings, read_problem
from maskcurve._inputs import options
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import zones_behind
from maskcurve._inputs.rows import read_units
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._metrics.losses import ALL
from maskcurve._metrics.metric import Metric
from maskcurve._results.comparison import Comparison
from maskcurve._studies.judging import judge, read_orders
from maskcurve._studies.masking import read_paths
from maskcurve._studies.parameters import documented
from maskcurve._types import (
    Area,
    Direction,
    EngineName,
    FillLike,
    Floats,
    Ints,
    MetricLike,
    ModelLike,
    Name,
    NullLike,
    RankingLike,
    Seed,
    Show,
    TableLike,
)

#: Someone else's metric has no value for one row, and is jackknifed over this many lots of them.
_MOST_LOTS = 20


@documented
def compare(
    model: ModelLike,
    X: TableLike,
    rankings: Mapping[Any, RankingLike],
    *,
    groups: ArrayLike | None = None,
    zones: ZonesLike = None,
    mask_after: str | None = "auto",
    fill: FillLike = "mean",
    reference: TableLike | None = None,
    metric: MetricLike = "auto",
    y: TableLike | None = None,
    sample_weight: ArrayLike | None = None,
    output: Name | None = None,
    max_k: int | None = None,
    direction: Direction = "deletion",
    area: Area = "trapezoid",
    null: NullLike = 1000,
    rng: Seed = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> Comparison:
    """Judge several rankings on one null and one set of predictions, and bootstrap their gaps.

    Parameters
    ----------
    rankings : mapping of label to ranking
        Each as `faithfulness` takes it. All are cut to the length of the shortest, or to `max_k`.

    Returns
    -------
    Comparison

    Notes
    -----
    The model, the fill and the rankings are held fixed, and the rows or groups are resampled.

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import compare
    >>> rankings = {"good": [0, 1, 2, 3], "poor": [3, 2, 1, 0]}
    >>> result = compare(lambda X: X @ [4, 3, 2, 1], np.ones((4, 4)), rankings, fill="zero")
    >>> result.difference("good", "poor").estimate
    8.5
    """
    if not isinstance(rankings, Mapping) or not rankings:
        raise TypeError("rankings must be a mapping of label to ranking, with one ranking at least")
    masks = Masks(zones_behind(rankings.values(), zones), mask_after, fill, reference)
    settings = Settings(engine, max_batch_bytes, n_jobs, progress)
    problem = read_problem(model, X, masks, Measure([metric], y, sample_weight, output), settings)
    paths = read_paths(problem, direction, area)
    named = {f"rankings[{label!r}]": each for label, each in rankings.items()}
    orders = read_orders(problem, named, max_k, area)
    units = read_units(groups, problem.table)[problem.rows_of_X]
    generator = options.generator(rng)
    seed = options.seed(generator)

    lot_of = None
    if problem.specs[0].opaque:
        units = np.unique_inverse(units).inverse_indices
        lot_of = lots(int(units.max()) + 1, _MOST_LOTS, generator)[units]
    results, areas = judge(problem, paths, orders, null, seed, partial(_jackknife, lot_of))

    assert areas is not None
    if lot_of is None:
        areas, weights = unit_means(areas, problem.target.weights, units)
    else:
        weights = np.full(areas.shape[1], 1 / areas.shape[1])
    resampled = bootstrap(areas, weights, generator)
    return Comparison(tuple(rankings), tuple(results), resampled, len(weights))


def _jackknife(lot_of: Ints | None, metric: Metric, outputs: Floats, batch: Batch) -> Floats:
    """Values (V, lots of rows) whose mean is the score, and whose spread gives its error."""
    assert lot_of is not None
    n_lots, viewed = int(lot_of.max()) + 1, metric.view(outputs, ALL)
    without = np.zeros((len(viewed), n_lots))
    for lot in range(n_lots if n_lots > 1 else 0):
        rows = np.flatnonzero(lot_of != lot)
        before = metric.on_cells(metric.viewed[0][:, rows], batch, UNMASKED, rows)
        for v in np.flatnonzero(metric.moved(viewed)).tolist():
            without[v, lot] = metric.on_cells(viewed[v][:, rows], batch, v, rows) - before
    lead = without.mean(axis=1, keepdims=True) - without
    values: Floats = metric.scores(outputs, batch)[:, None] + (n_lots - 1) * lead
    return values
