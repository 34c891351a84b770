"""Can this ranking be trusted?"""

from numpy.typing import ArrayLike

from maskcurve._evaluation.problem import Masks, Measure, Settings, read_problem
from maskcurve._inputs import options
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import zones_behind
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._results.faithfulness import Faithfulness
from maskcurve._studies.judging import judge, read_orders
from maskcurve._studies.masking import read_paths
from maskcurve._studies.parameters import documented
from maskcurve._types import (
    Area,
    Direction,
    EngineName,
    FillLike,
    MetricLike,
    ModelLike,
    Name,
    NullLike,
    RankingLike,
    Seed,
    Show,
    TableLike,
)


@documented
def faithfulness(
    model: ModelLike,
    X: TableLike,
    ranking: RankingLike,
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
    null: NullLike = 1000,
    rng: Seed = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> Faithfulness:
    """Mask zones in ranked order, and place the area under the curve among random rankings'.

    Parameters
    ----------

    Returns
    -------
    Faithfulness

    Notes
    -----
    Beyond its budget, a study keeps 8 bytes for each order of the null.

    References
    ----------
    The masking protocol is that of SMX (``spectral-model-explainer``), by Jose Vinicius Ribeiro.

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import faithfulness
    >>> X = np.ones((5, 4))
    >>> result = faithfulness(lambda X: X @ [4, -3, 2, 1], X, [0, 1, 2, 3], fill="zero")
    >>> result.curve, result.auc, result.level
    (array([ 4.,  7.,  9., 10.]), 23.0, 'Very High')
    """
    masks = Masks(zones_behind([ranking], zones), mask_after, fill, reference)
    settings = Settings(engine, max_batch_bytes, n_jobs, progress)
    problem = read_problem(model, X, masks, Measure([metric], y, sample_weight, output), settings)
    paths = read_paths(problem, direction, area)
    orders = read_orders(problem, {"ranking": ranking}, max_k, area)
    return judge(problem, paths, orders, null, options.seed(rng)).results[0]
