"""The best and the worst ranking that there could be."""

import numpy as np
from numpy.typing import ArrayLike

from maskcurve._core import lattice
from maskcurve._core.search import Search
from maskcurve._evaluation.problem import Masks, Measure, Settings, read_problem
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import FrozenRanking, read_depth
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._results.extremes import Extremes
from maskcurve._studies.known import in_engine_order, new_table, open_known
from maskcurve._studies.masking import Masking, read_paths
from maskcurve._studies.parameters import documented
from maskcurve._types import (
    Area,
    Direction,
    EngineName,
    FillLike,
    MetricLike,
    ModelLike,
    Name,
    Show,
    TableLike,
)

#: About how many sets a search evaluates for each zone.
_SEARCHED = 32


@documented
def extremes(
    model: ModelLike,
    X: TableLike,
    *,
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
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> Extremes:
    """The rankings with the largest and the smallest area.

    Parameters
    ----------

    Returns
    -------
    Extremes

    Notes
    -----
    They are exact while there are 2**20 sets of zones at most, each of which is evaluated: up to 20
    zones, or more with a small `max_k`. Beyond that a search finds them, and ``exact`` is False.

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import extremes
    >>> result = extremes(lambda X: X @ [2, 4, 1, 3], np.ones((1, 4)), fill="zero")
    >>> result.best, result.best_auc, result.worst_auc, result.exact
    ((1, 3, 0, 2), 23.0, 14.5, True)
    """
    masks = Masks(zones, mask_after, fill, reference)
    settings = Settings(engine, max_batch_bytes, n_jobs, progress)
    problem = read_problem(model, X, masks, Measure([metric], y, sample_weight, output), settings)
    paths, n_zones = read_paths(problem, direction, area), problem.n_zones
    depth, table = read_depth(max_k, n_zones, n_zones, area), new_table(n_zones)
    if exact := lattice.fits(n_zones, depth):
        every = lattice.Lattice(paths, depth)
        table.add(in_engine_order(paths.masked(every.chosen), n_zones))
        masking = Masking(open_known(problem, table, 1, len(table)), paths)
        rises = masking.rises_in(every)
        orders = every.extreme_orders(rises)
        stepwise = masking.known.evaluator.metric.stepwise
        curves = every.curves(orders, rises) if stepwise else masking.curves(orders)
    else:
        masking = Masking(open_known(problem, table, 1, _SEARCHED * n_zones), paths)
        search = Search(paths, depth, 1, masking.rises)
        orders = np.concatenate([search.run(sign)[0] for sign in (1, -1)])
        curves = masking.curves(orders)
    best, worst = (FrozenRanking.in_order(order, problem.zones) for order in orders)
    best_auc, worst_auc = paths.areas(orders, curves).tolist()
    evaluator = masking.known.evaluator
    how = evaluator.metric.name, direction, problem.masked_after, evaluator.traits.name
    return Extremes(best, worst, best_auc, worst_auc, exact, curves[0], curves[1], *how)
