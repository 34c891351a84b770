"""The faithfulness call of ``spectral-model-explainer`` (SMX), whose masking protocol this is."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from maskcurve._evaluation.problem import Masks, Measure, Settings, read_problem
from maskcurve._inputs import options
from maskcurve._inputs.null import MAX_NULL
from maskcurve._inputs.ranking import SMX_SCORE, SMX_ZONE, read_order
from maskcurve._inputs.zones import Zones
from maskcurve._studies.judging import judge
from maskcurve._studies.masking import read_paths
from maskcurve._types import ModelLike, TableLike

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["progressive_masking_faithfulness"]


def progressive_masking_faithfulness(
    estimator: ModelLike,
    X_eval: DataFrame,
    spectral_cuts: Iterable[Any],
    ranking_df: DataFrame,
    *,
    X_reference: TableLike | None = None,
    metric: str = "auto",
    masking_strategy: str = "zero",
    constant_value: float = 0.0,
    max_k: int | None = None,
    n_random_rankings: int = 100,
    random_state: int | None = 42,
) -> dict[str, Any]:
    """Take SMX's arguments, run its protocol, and return SMX's dict.

    With every zone ranked and masked, the null is SMX's own, draw for draw. Unlike SMX, a tie is
    not a win, the null shuffles all the zones, and an unknown zone is an error.

    Parameters
    ----------
    estimator : fitted model
    X_eval : frame
        Its column labels are the spectral axis. It is masked as it is, before any preprocessing.
    spectral_cuts : iterable
        As `Zones.from_cuts` takes them.
    ranking_df : frame
        With the columns "Zone" and "Local_Reaching_Centrality".
    X_reference : frame, optional
        Where a mean, median, min or max comes from. By default, `X_eval`.
    metric : str
        "auto" is the first of "probability_shift", "decision_function_shift" and "mean_abs_diff"
        that the model supports.
    masking_strategy : {"zero", "constant", "mean", "median", "min", "max"}
    constant_value : float
        The fill under "constant".
    max_k : int, optional
        How many zones to mask. By default, all that are ranked.
    n_random_rankings : int
    random_state : int or None

    Returns
    -------
    dict
        With SMX's keys.

    Examples
    --------
    >>> import pandas as pd
    >>> from maskcurve.smx import progressive_masking_faithfulness
    >>> X = pd.DataFrame([[1.0, 1.0]], columns=["1100", "1200"])
    >>> cuts = [("a", 1100, 1100), ("b", 1200, 1200)]
    >>> ranking = pd.DataFrame({"Zone": ["a", "b"], "Local_Reaching_Centrality": [0.9, 0.1]})
    >>> progressive_masking_faithfulness(lambda X: X @ [3, 1], X, cuts, ranking)["auc"]
    3.5
    """
    import pandas

    strategies = "zero", "constant", "mean", "median", "min", "max"
    options.choice("masking_strategy", masking_strategy, strategies)
    n_orders = options.count("n_random_rankings", n_random_rankings, 0, MAX_NULL)
    if not hasattr(X_eval, "columns"):
        raise TypeError("X_eval must be a frame whose column labels are the spectral axis")
    if not isinstance(ranking_df, pandas.DataFrame):
        raise TypeError(f"ranking_df must be a pandas DataFrame; got {type(ranking_df).__name__}")
    if missing := {SMX_ZONE, SMX_SCORE} - set(ranking_df.columns):
        raise ValueError(f"ranking_df lacks the column {options.listed(sorted(missing))}")
    zones = Zones.from_cuts(spectral_cuts, X_eval.columns)
    ranked = ranking_df.dropna(subset=[SMX_ZONE]).sort_values(SMX_SCORE, ascending=False)
    ranked = ranked.drop_duplicates(SMX_ZONE).reset_index(drop=True)
    read_order(dict(zip(ranked[SMX_ZONE], ranked[SMX_SCORE], strict=True)), zones, "ranking_df")
    names = ranked[SMX_ZONE].tolist()
    depth = len(names) if max_k is None else min(max(1, int(max_k)), len(names))

    # SMX shuffles the zones as they are ranked; the unranked ones follow them here.
    order = [zones.position(name) for name in dict.fromkeys([*names, *zones.names])]
    orders = np.tile(np.array(order, dtype=np.min_scalar_type(len(zones))), (n_orders, 1))
    options.generator(random_state).permuted(orders, axis=1, out=orders)
    fill = constant_value if masking_strategy == "constant" else masking_strategy
    shift = "decision_function_shift" if metric == "calibration_invariant" else metric
    masks, measure = (
        Masks(zones, None, fill, X_reference),
        Measure([shift], None, None, None, "shifts"),
    )
    settings = Settings("auto", options.DEFAULT_BUDGET, None, "auto")
    problem = read_problem(estimator, X_eval, masks, measure, settings)
    paths = read_paths(problem, "deletion", "trapezoid")
    (result,) = judge(problem, paths, [np.array([order[:depth]])], orders, 0).results

    curve = {
        "k": np.arange(1, depth + 1),
        "masked_zone": names[:depth],
        "masked_zones": [result.ranking[: k + 1] for k in range(depth)],
        "score": result.curve,
    }
    return {
        "curve_df": pandas.DataFrame(curve),
        "auc": result.auc,
        "auc_normalized": result.auc_normalized,
        "level": result.level,
        "metric": result.metric,
        "masking_strategy": masking_strategy,
        "n_masked_zones": depth,
        "ranking_df": ranked.head(depth),
        "null_auc_distribution": np.array(result.null_aucs),
        "null_auc_mean": result.null_mean if n_orders else None,
        "null_auc_std": result.null_std if n_orders else None,
        "null_percentile": result.percentile,
    }
