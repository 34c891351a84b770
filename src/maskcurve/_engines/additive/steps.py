"""Pipeline steps that fold into a form: scalers, selectors, projections and linear filters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from maskcurve._engines.additive.form import Affine, Form
from maskcurve._models.kinds import kind_of, kinds
from maskcurve._models.steps import is_selector, on_arrays
from maskcurve._types import Floats


def _diagonal(centre: Any, scale: Any, width: int) -> Affine:
    from scipy.sparse import diags_array

    slope = np.ones(width) / (1 if scale is None else scale)
    return Affine(diags_array(slope), -slope * (0 if centre is None else centre))


def _standard_scaler(step: Any) -> Affine:
    return _diagonal(step.mean_ if step.with_mean else None, step.scale_, step.n_features_in_)


def _robust_scaler(step: Any) -> Affine:
    return _diagonal(step.center_, step.scale_, step.n_features_in_)


def _pareto_scaler(step: Any) -> Affine:
    return _diagonal(step.mean_, step.scale_, step.n_features_in_)


def _min_max_scaler(step: Any) -> Affine | None:
    width = step.n_features_in_
    return None if step.clip else _diagonal(-step.min_ / step.scale_, 1 / step.scale_, width)


def _max_abs_scaler(step: Any) -> Affine | None:
    return None if step.clip else _diagonal(None, step.scale_, step.n_features_in_)


def _projection(matrix: Floats, centre: Any) -> Affine:
    matrix = matrix.astype(np.float64)
    return Affine(matrix, -(np.zeros(len(matrix)) + centre) @ matrix)


def _pca(step: Any) -> Affine:
    spread = np.sqrt(step.explained_variance_) if step.whiten else 1
    return _projection(step.components_.T / np.maximum(spread, np.finfo(float).eps), step.mean_)


def _truncated_svd(step: Any) -> Affine:
    return _projection(step.components_.T, 0)


def _pls_scores(step: Any) -> Affine:
    return _projection(step.x_rotations_ / step._x_std[:, None], step._x_mean)


def _filter(step: Any) -> Affine | None:
    """Read a linear filter's band off its responses to impulses that lie well apart."""
    from scipy.sparse import csr_array

    if getattr(step, "axis", 1) not in (1, -1):
        return None
    width = step.n_features_in_
    reach = len(step.kernel_) if hasattr(step, "kernel_") else step.window_length_
    span = min(2 * reach + 1, width)
    # The last few columns get impulses of their own, in case the filter wraps round.
    columns, whole = np.arange(width), width - width % span
    comb = np.where(columns < whole, columns % span, span + columns - whole)
    impulses = np.zeros((comb.max() + 1, width))
    impulses[comb, columns] = 1
    responses = on_arrays(step).transform(impulses)
    near = (columns[:, None] + np.arange(span) - reach) % width
    band = responses[comb[:, None], near].ravel(), near.ravel(), np.arange(width + 1) * span
    return Affine(csr_array(band, shape=(width, width)), np.zeros(width))


_FILTERS = "MeanFilter ModifiedSincFilter NorrisWilliams SavitzkyGolay SavitzkyGolayFilter"

_AFFINE: dict[str, Callable[[Any], Affine | None]] = {
    "sklearn.MaxAbsScaler": _max_abs_scaler,
    "sklearn.MinMaxScaler": _min_max_scaler,
    "sklearn.RobustScaler": _robust_scaler,
    "sklearn.StandardScaler": _standard_scaler,
    "chemotools.ParetoScaler": _pareto_scaler,
    "sklearn.IncrementalPCA": _pca,
    "sklearn.PCA": _pca,
    "sklearn.TruncatedSVD": _truncated_svd,
    **dict.fromkeys(kinds("sklearn", "CCA PLSCanonical PLSRegression"), _pls_scores),
    **dict.fromkeys(kinds("chemotools", _FILTERS), _filter),
}


def as_affine(step: Any) -> Affine | None:
    if is_selector(step):
        from scipy.sparse import csc_array

        kept = np.flatnonzero(step.get_support())
        ones = np.ones(len(kept)), kept, np.arange(len(kept) + 1)
        return Affine(csc_array(ones, shape=(step.n_features_in_, len(kept))), np.zeros(len(kept)))
    read = _AFFINE.get(kind_of(step))
    return read(step) if read else None


def after_affine(form: Form, affine: Affine) -> Form:
    """The form, which has no curvature, as a function of the map's input."""
    offset = affine.offset if form.origin is None else affine.offset - form.origin
    weights = np.asarray(affine.matrix @ form.weights)
    return replace(form, weights=weights, bias=form.bias + offset @ form.weights, origin=None)
