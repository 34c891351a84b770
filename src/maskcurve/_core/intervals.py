"""95% intervals over the choice of rows."""

import numpy as np

from maskcurve._core.losses import Opaque
from maskcurve._core.metric import Metric
from maskcurve._core.variants import spans
from maskcurve._types import Floats, Ints

_RESAMPLES = 2000
_MAX_FOLDS = 20


def t_quantile(n_units: int) -> float:
    """Student's multiplier for a mean of `n_units` values; NaN for a single one."""
    from scipy.special import stdtrit

    return float(stdtrit(n_units - 1, 0.975))


def unit_scores(
    metric: Metric, outputs: Floats, groups: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Scores (V, units) whose weighted mean is the score, and the units' weights.

    A unit is a group of rows. For an opaque loss it is a fold of groups, with its jackknife value.
    """
    loss, n_groups = metric.loss, int(groups.max()) + 1
    if not isinstance(loss, Opaque):
        weights = np.bincount(groups, loss.weights).astype(np.float64)
        sums = np.array([np.bincount(groups, v * loss.weights) for v in metric.row_scores(outputs)])
        return sums[:, weights > 0] / weights[weights > 0], weights[weights > 0]
    n_folds = min(n_groups, _MAX_FOLDS)
    fold_of = (rng.permutation(n_groups) % n_folds)[groups]
    scores = metric.scores(outputs)[:, None]
    viewed = np.concatenate([metric.unmasked, metric.view(outputs)])
    without = np.zeros((len(viewed), n_folds))
    for fold in range(n_folds if n_folds > 1 else 0):
        rows = np.flatnonzero(fold_of != fold)
        without[:, fold] = [loss.on_rows(variant[:, rows], rows) for variant in viewed]
    without = without[1:] - without[0]
    values = scores + (n_folds - 1) * (without.mean(axis=1, keepdims=True) - without)
    return values, np.full(n_folds, 1 / n_folds)


def bootstrap(values: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
    """Weighted means (L, resamples) of values (L, units), each resample shared by all L."""
    n_units = len(weights)
    weighted = np.vstack([weights, values * weights])
    sums = np.empty((len(weighted), _RESAMPLES))
    for block in spans(range(_RESAMPLES), max(1, 2**16 // n_units)):
        drawn = rng.integers(n_units, size=(len(block), n_units))
        sums[:, block.start : block.stop] = [row[drawn].sum(axis=1) for row in weighted]
    means: Floats = sums[1:] / sums[0]
    return means


def percentile_interval(resampled: Floats, n_units: int) -> tuple[float, float]:
    """The percentile interval, widened as Student's is, since it runs short on few units."""
    from scipy.special import ndtr

    if n_units < 2:
        return np.nan, np.nan
    tail = float(ndtr(-t_quantile(n_units) * np.sqrt(n_units / (n_units - 1))))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(low), float(high)
