"""Which features matter?"""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from maskcurve._core.shuffles import Permutations
from maskcurve._evaluation.problem import Masks, Measure, Problem, Settings, read_problem
from maskcurve._inputs import options
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.rows import group_numbers, read_units
from maskcurve._inputs.table import Table
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._results.importance import Importance
from maskcurve._studies.conditional import shuffle_conditionally
from maskcurve._studies.parameters import documented
from maskcurve._studies.shuffling import errors_of, shuffle
from maskcurve._types import (
    EngineName,
    Floats,
    MetricLike,
    ModelLike,
    Name,
    Seed,
    Show,
    TableLike,
)

MAX_REPEATS = 10**6

type Several = list[Any] | tuple[MetricLike, ...] | Mapping[Any, MetricLike]


@overload
def permutation_importance(
    model: ModelLike,
    X: TableLike,
    y: TableLike | None = None,
    *,
    zones: ZonesLike = None,
    mask_after: str | None = "auto",
    metric: MetricLike = "auto",
    n_repeats: int = 10,
    permutations: ArrayLike | None = None,
    strata: TableLike | None = None,
    groups: ArrayLike | None = None,
    conditional: bool = False,
    sample_weight: ArrayLike | None = None,
    output: Name | None = None,
    rng: Seed = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> Importance: ...
@overload
def permutation_importance(
    model: ModelLike,
    X: TableLike,
    y: TableLike | None = None,
    *,
    zones: ZonesLike = None,
    mask_after: str | None = "auto",
    metric: Several,
    n_repeats: int = 10,
    permutations: ArrayLike | None = None,
    strata: TableLike | None = None,
    groups: ArrayLike | None = None,
    conditional: bool = False,
    sample_weight: ArrayLike | None = None,
    output: Name | None = None,
    rng: Seed = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> dict[Name, Importance]: ...
@documented
def permutation_importance(
    model: ModelLike,
    X: TableLike,
    y: TableLike | None = None,
    *,
    zones: ZonesLike = None,
    mask_after: str | None = "auto",
    metric: MetricLike | Several = "auto",
    n_repeats: int = 10,
    permutations: ArrayLike | None = None,
    strata: TableLike | None = None,
    groups: ArrayLike | None = None,
    conditional: bool = False,
    sample_weight: ArrayLike | None = None,
    output: Name | None = None,
    rng: Seed = None,
    engine: EngineName = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: Show = "auto",
) -> Importance | dict[Name, Importance]:
    """Shuffle each zone across the rows, and measure how much worse the model fits.

    Parameters
    ----------
    y : shape (n,) or (n, targets), or a structured array, optional
        Without it, importance is how far the model's score moves.
    zones : Zones, mapping of name to columns, or None
        None makes each column a zone.
    mask_after : "auto", the name of a pipeline's step, or None
        "auto" shuffles after the spectral preprocessing, which then runs once. None shuffles the
        input.
    metric : str, scorer, function ``f(y, predicted)``, or a list or dict of them
        "auto" is "mse"; for a classifier "brier", or "accuracy" if it has no probabilities; and for
        a structured `y` the model's own "score". Several metrics share one set of predictions.
    n_repeats : int
        Row permutations, up to 10**6. All zones share each one.
    permutations : integers (n_repeats, n), optional
        Your own: row i takes its values from row ``permutations[r, i]``.
    strata : shape (n,), optional
        Rows are shuffled only among those of the same stratum.
    conditional : bool
        Credit a zone only with what the other columns do not hold: it keeps its ridge prediction
        from them, and takes another row's residual.

    Returns
    -------
    Importance, or for several metrics a dict of them by name

    Notes
    -----
    Beyond its budget, a study keeps one number for each zone and repeat, and at most one for each
    zone and row; with folds, three.

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import permutation_importance
    >>> X = np.array([[0.0, 5.0], [1.0, 6.0], [2.0, 7.0], [3.0, 8.0]])
    >>> result = permutation_importance(lambda X: X[:, 0], X, X[:, 0], permutations=[[3, 2, 1, 0]])
    >>> result.top_k(2)
    [(0, 5.0, 0.0), (1, 0.0, 0.0)]
    """
    given: Any = metric
    several = isinstance(metric, list | tuple | Mapping)
    metrics = list(given.values() if isinstance(given, Mapping) else given) if several else [metric]
    if not metrics:
        raise ValueError("metric is empty; name one at least")
    if conditional not in (True, False):
        raise TypeError(f"conditional must be True or False; got {conditional!r}")
    masks = Masks(zones, mask_after, shuffles=True)
    settings = Settings(engine, max_batch_bytes, n_jobs, progress)
    problem = read_problem(model, X, masks, Measure(metrics, y, sample_weight, output), settings)
    keys = list(metric) if isinstance(metric, Mapping) else [spec.name for spec in problem.specs]
    if len(set(keys)) < len(keys):
        raise ValueError(
            f"metric repeats a name ({options.listed(keys)}); pass a dict of name to metric"
        )
    shuffles = _read_permutations(problem, n_repeats, permutations, strata, rng)
    units = read_units(groups, problem.table)

    if conditional:
        found = shuffle_conditionally(problem, shuffles, units)
    else:
        found = shuffle(problem, shuffles.count, shuffles.blocks, units)
    evaluator, scores = found.evaluator, found.scores

    spectrum = None if problem.zones.axis is None else _mean_row(problem.table)
    how = {
        "conditional": bool(conditional),
        "masked_after": problem.masked_after,
        "engine": evaluator.traits.name,
        "n_calls": evaluator.n_calls,
        "mean_spectrum": spectrum,
    }
    errors = [errors_of(problem, found, number) for number in range(len(scores))]
    results = [
        Importance.of(problem.zones, *each, y is not None, how)
        for each in zip(scores, errors, evaluator.scorer.metrics, strict=True)
    ]
    return dict(zip(keys, results, strict=True)) if several else results[0]


def _mean_row(table: Table) -> Floats:
    with np.errstate(invalid="ignore"):
        mean = np.ravel(table.values.mean(axis=0, dtype=np.float64))
        if not (table.sparse or np.isfinite(mean).all()):
            finite = np.isfinite(table.values)
            mean = table.values.sum(axis=0, where=finite) / finite.sum(axis=0)
    return mean


def _read_permutations(
    problem: Problem, n_repeats: Any, given: Any, strata: Any, rng: Any
) -> Permutations:
    count, seed = options.count("n_repeats", n_repeats, 1, MAX_REPEATS), options.seed(rng)
    n_rows = problem.table.n_rows
    if n_rows < 2:
        raise ValueError("X has one row, which cannot be shuffled; importance needs two at least")
    if given is None:
        groups = None if strata is None else group_numbers(strata, "strata", problem.table)
        judged = problem.rows_of_X[problem.target.weights > 0]
        if groups is not None and np.bincount(groups)[groups[judged]].max() == 1:
            raise ValueError("strata gives every row a stratum of its own, so no row can move")
        return Permutations(count, n_rows, seed, groups)
    if strata is not None:
        raise ValueError(
            "permutations fixes the shuffles, so strata cannot apply; pass one of them"
        )
    given = options.distinct_positions("permutations", given, n_rows, "(n_repeats, n)", "rows")
    if given.shape[1] != n_rows or not len(given):
        raise ValueError(f"permutations must have shape (n_repeats, {n_rows}); got {given.shape}")
    if (given == np.arange(n_rows)).all():
        raise ValueError("permutations leaves every row where it is, so nothing is shuffled")
    return Permutations(len(given), n_rows, given=given)
