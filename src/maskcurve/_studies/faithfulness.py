"""Can this ranking be trusted?"""

from typing import Any

from maskcurve._inputs.null import read_null
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import read_depth, read_ranking, zones_behind
from maskcurve._results.faithfulness import Faithfulness
from maskcurve._studies.masking import Masking
from maskcurve._studies.null import judge
from maskcurve._studies.study import Fill, Measure, Running, Study


def faithfulness(
    model: Any,
    X: Any,
    ranking: Any,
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
    null: Any = 1000,
    rng: Any = None,
    engine: str = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> Faithfulness:
    """Mask zones in ranked order, and place the area under the curve among random rankings'.

    Parameters
    ----------
    model : estimator, object with ``predict``, or function of a 2-D array
    X : array, nested lists, or pandas or Polars frame of shape (n, p)
        It is never changed.
    ranking : zone names, mapping or Series of name to score, or importance result
        Most important first. It may hold only the top zones. Scores are signed, and equal ones keep
        zone order. For per-column scores, see `rank`.
    zones : Zones, mapping of name to columns, or None
        None makes each column a zone, or takes the zones of an importance result.
    fill : {"mean", "median", "min", "max", "zero", "linear"}, number, or array (p,) or (n, p)
        What a masked cell becomes.
    reference : array or frame, optional
        Where the mean, median, min or max comes from, skipping NaN. By default, X.
    metric : str, scorer or function ``f(y, predicted)``
        "auto" is the mean absolute change in ``predict_proba``, ``decision_function`` or
        ``predict``, whichever the model has first, or "label_flip" for labels alone. With `y` it
        is the rise in "mse", or for a classifier in "brier".
    y, sample_weight : shape (n,) or (n, targets), and (n,)
    output : class label or position of a target, optional
    max_k : int, optional
        How many zones to mask. By default, all that are ranked.
    direction : {"deletion", "insertion"}
        Mask the top zones, or start with all masked and restore the top zones.
    area : {"trapezoid", "mean", "width"}
        Over k at unit spacing; the mean of the points; or against the share of columns masked.
    null : int, "exact" or integers (R, k)
        A count of random orders of all the zones, up to 10**8; every order; or your own orders.
    rng : seed or Generator, optional
    engine : {"auto", "stacked", "loop"}
        "stacked" always uses the model's own predict, and "loop" calls it once a variant.
    max_batch_bytes : int or None
        A study whose variants fit takes one predict call. A larger one streams. Beyond that it
        keeps 8 bytes for each null order.
    n_jobs : int, optional
        Workers, as joblib counts them.
    progress : bool or "auto"

    Returns
    -------
    Faithfulness

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import faithfulness
    >>> X = np.ones((5, 4))
    >>> result = faithfulness(lambda X: X @ [4, 3, 2, 1], X, [0, 1, 2, 3], fill="zero")
    >>> result.curve, result.auc, result.level
    (array([ 4.,  7.,  9., 10.]), 23.0, 'Very High')
    """
    measure = Measure([metric], y, sample_weight, output)
    running = Running(engine, max_batch_bytes, n_jobs, progress)
    study = Study(model, X, zones_behind([ranking], zones), Fill(fill, reference), measure, running)
    masking = Masking(study, direction, area)
    order = read_ranking(ranking, study.zones)
    depth = read_depth(max_k, len(order), masking.n_zones, area)
    return judge(masking, order[None, :depth], read_null(null, masking.n_zones, depth, rng))[0]
