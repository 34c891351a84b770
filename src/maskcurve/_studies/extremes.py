"""The best and the worst ranking that there could be."""

from typing import Any

import numpy as np

from maskcurve._core import lattice
from maskcurve._core.search import Search
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import read_depth
from maskcurve._results.extremes import Extremes
from maskcurve._studies.masking import Masking
from maskcurve._studies.study import Fill, Measure, Running, Study


def extremes(
    model: Any,
    X: Any,
    *,
    zones: Any = None,
    fill: Any = "mean",
    reference: Any = None,
    metric: Any = "auto",
    y: Any = None,
    sample_weight: Any = None,
    output: Any = None,
    max_k: int | None = None,
    direction: str = "deletion",
    area: str = "trapezoid",
    engine: str = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> Extremes:
    """The rankings with the largest and the smallest area.

    They are exact while there are 2**20 sets of zones at most, each of which is evaluated: up to 20
    zones, or more with a small `max_k`. Beyond that a search finds them, and ``exact`` is False.
    The parameters are those of `faithfulness`.

    Returns
    -------
    Extremes

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import extremes
    >>> result = extremes(lambda X: X @ [2, 4, 1, 3], np.ones((1, 4)), fill="zero")
    >>> result.best, result.best_auc, result.worst_auc, result.exact
    ((1, 3, 0, 2), 23.0, 14.5, True)
    """
    measure = Measure([metric], y, sample_weight, output)
    running = Running(engine, max_batch_bytes, n_jobs, progress)
    study = Study(model, X, zones, Fill(fill, reference), measure, running)
    masking = Masking(study, direction, area)
    n_zones = masking.n_zones
    depth = read_depth(max_k, n_zones, n_zones, area)
    if exact := lattice.fits(n_zones, depth):
        every = lattice.Lattice(masking.paths, depth)
        points = masking.points(every.chosen)
        orders = np.array([every.best_order(points), every.best_order(-points)])
    else:
        study.expected = 32 * n_zones
        search = Search(masking.paths, depth, 1, masking.points)
        orders = np.concatenate([search.run(sign)[0] for sign in (1, -1)])
    curves = masking.curves(orders)
    best, worst = (tuple(study.zones.names[zone] for zone in order) for order in orders.tolist())
    best_auc, worst_auc = masking.paths.areas(orders, curves).tolist()
    how = study.metric.name, direction, study.scorer.engine.name
    return Extremes(best, worst, best_auc, worst_auc, exact, curves[0], curves[1], *how)
