"""Which features matter?"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from maskcurve._core.intervals import t_quantile
from maskcurve._core.shuffles import POOLED, Permutations, Shares, shuffle_scores, standard_error
from maskcurve._core.variants import Shuffled, spans
from maskcurve._inputs import options
from maskcurve._inputs.table import group_numbers
from maskcurve._results.importance import Importance
from maskcurve._studies.study import Measure, Running, Study
from maskcurve._types import Floats

MAX_REPEATS = 10**6


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    zones: Any = None,
    metric: Any = "auto",
    n_repeats: int = 10,
    permutations: Any = None,
    strata: Any = None,
    sample_weight: Any = None,
    output: Any = None,
    rng: Any = None,
    engine: str = "auto",
    max_batch_bytes: float | None = options.DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> Any:
    """Shuffle each zone across the rows, and measure how much worse the model fits.

    Parameters
    ----------
    y : shape (n,) or (n, targets)
    metric : str, scorer, function ``f(y, predicted)``, or a list or dict of them
        "auto" is "mse"; for a classifier "brier", or "accuracy" if it has no probabilities.
        Several metrics share one set of predictions.
    n_repeats : int
        Row permutations, up to 10**6. All zones share each one.
    permutations : integers (n_repeats, n), optional
        Your own: row i takes its values from row ``permutations[r, i]``.
    strata : shape (n,), optional
        Rows are shuffled only among those of the same stratum.

    The other parameters are those of `faithfulness`. Beyond its batches, a study keeps one number
    for each zone and repeat, and at most one for each zone and row.

    Returns
    -------
    Importance, or for several metrics a dict of them by name

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import permutation_importance
    >>> X = np.array([[0.0, 5.0], [1.0, 6.0], [2.0, 7.0], [3.0, 8.0]])
    >>> result = permutation_importance(lambda X: X[:, 0], X, X[:, 0], permutations=[[3, 2, 1, 0]])
    >>> result.top_k(2)
    [(0, 5.0, 0.0), (1, 0.0, 0.0)]
    """
    if y is None:
        raise ValueError("y is None; importance measures the fit to y, so pass the true values")
    several = isinstance(metric, list | tuple | Mapping)
    metrics = (
        list(metric.values() if isinstance(metric, Mapping) else metric) if several else [metric]
    )
    if not metrics:
        raise ValueError("metric is empty; name one at least")
    measure = Measure(metrics, y, sample_weight, output)
    study = Study(
        model, X, zones, None, measure, Running(engine, max_batch_bytes, n_jobs, progress)
    )
    keys = list(metric) if isinstance(metric, Mapping) else [plan.name for plan in study.plans]
    if len(set(keys)) < len(keys):
        raise ValueError(
            f"metric repeats a name ({options.listed(keys)}); pass a dict of name to metric"
        )
    shuffles = _read_permutations(len(study.rows), n_repeats, permutations, strata, rng)

    importances, margins = _evaluate(study, shuffles)

    axis, spectrum = study.zones.axis, None
    if axis is not None:
        finite = np.isfinite(study.problem.X)
        with np.errstate(invalid="ignore"):
            spectrum = study.problem.X.sum(axis=0, where=finite) / finite.sum(axis=0)
    results = [
        Importance.of(study.zones, scores, margin, bound, study.scorer.engine.name, spectrum)
        for scores, margin, bound in zip(importances, margins, study.scorer.metrics, strict=True)
    ]
    return dict(zip(keys, results, strict=True)) if several else results[0]


def _read_permutations(
    n_rows: int, n_repeats: Any, given: Any, strata: Any, rng: Any
) -> Permutations:
    count, seed = options.count("n_repeats", n_repeats, 1, MAX_REPEATS), options.seed(rng)
    if given is None:
        groups = None if strata is None else group_numbers(strata, "strata", n_rows)
        if groups is not None and n_rows > 1 and groups.max() == n_rows - 1:
            raise ValueError("strata gives every row a stratum of its own, so no row can move")
        return Permutations(count, n_rows, seed, groups)
    if strata is not None:
        raise ValueError(
            "permutations fixes the shuffles, so strata cannot apply; pass one of them"
        )
    given = options.distinct_positions("permutations", given, n_rows, "(n_repeats, n)", "rows")
    if given.shape[1] != n_rows or not len(given):
        raise ValueError(f"permutations must have shape (n_repeats, {n_rows}); got {given.shape}")
    return Permutations(len(given), n_rows, given=given)


def _evaluate(study: Study, shuffles: Permutations) -> tuple[Floats, Floats]:
    """For each metric, the scores (zones, repeats) and the half-width of each zone's interval."""
    n_zones, n_repeats, n_metrics = study.layout.n_zones, shuffles.count, len(study.plans)
    study.repeats = n_repeats
    importances, margins = np.empty((n_metrics, n_zones, n_repeats)), np.empty((n_metrics, n_zones))
    earlier: dict[tuple[int, int], Floats] = {}

    def batches(first: int, size: int) -> Iterator[Shuffled]:
        n_rows, least = len(study.rows), POOLED if any(plan.opaque for plan in study.plans) else 1
        step = max(
            least, int(min(64, study.budget / (400 * n_rows), 2**20 / n_rows)) // least * least
        )
        step = n_repeats if size >= n_zones * n_repeats else min(step, n_repeats)
        # A zone's repeats follow each other as far as they can be drawn ahead, so that few zones
        # wait with a part for each row.
        ahead = step * max(1, int(min(study.budget / 8, 2**26) / (8 * n_rows * step)))
        for drawn, block in shuffles.blocks(ahead):
            for zones in spans(range(n_zones), max(1, size // step), max(1, first // step)):
                for run in spans(range(len(drawn)), step):
                    here = slice(run.start, run.stop)
                    yield Shuffled(zones, drawn[here], block[here])

    def collect(batch: tuple[range, range, list[Shares]]) -> None:
        zones, repeats, shares = batch
        here = slice(zones.start, zones.stop)
        for m, (scores, parts) in enumerate(shares):
            importances[m, here, repeats.start : repeats.stop] = scores
            if repeats.start:
                parts = parts + earlier.pop((m, zones.start))
            if repeats.stop < n_repeats:
                earlier[m, zones.start] = parts
            else:
                margins[m, here] = t_quantile(parts.shape[1]) * standard_error(parts, n_repeats)

    study.evaluate(shuffle_scores, batches, n_zones * n_repeats, collect)
    if n_repeats == 1:  # One shuffle that moved nothing is no proof that none would.
        margins[margins == 0] = np.nan
    return importances, margins
