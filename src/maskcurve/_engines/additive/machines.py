"""Forms of kernel machines: one sum for each support vector, or training row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maskcurve._engines import heads
from maskcurve._engines.additive.form import Affine, Form
from maskcurve._engines.exponentials import exp_in_place
from maskcurve._engines.heads import Head
from maskcurve._engines.request import Request
from maskcurve._models.kinds import kind_of
from maskcurve._types import Floats

#: A distance is measured here as ``|x|² - 2 x·s + |s|²``. Past this size of ``gamma * |x|²`` that
#: is too coarse for a row that lies close to a support vector.
_PRECISE_EXPONENT = 1e4
#: A kernel value below the exponential of this is too small to matter.
_NEGLIGIBLE = -60
_REGRESSES: dict[str, Head] = {"predict": heads.identity}


def by_name(
    kernel: Any,
    gamma: float,
    degree: float,
    coef0: float,
    vectors: Floats,
    readout: Affine,
    request: Request,
) -> Form | None:
    """`readout` turns the kernel values of a row into its scores."""
    vectors = np.asarray(vectors, dtype=np.float64)
    if kernel == "linear":
        return Form(vectors.T @ readout.matrix, readout.offset, _REGRESSES)
    if kernel == "sigmoid" or (kernel in ("poly", "polynomial") and degree == int(degree)):
        bend = np.tanh if kernel == "sigmoid" else partial(_power, int(degree))
        bias = np.full(len(vectors), coef0)
        return Form(gamma * vectors.T, bias, _REGRESSES, heads.chain(bend, readout))
    return _radial(vectors, gamma, None, readout, request) if kernel == "rbf" else None


def _radial(
    vectors: Floats,
    gamma: float,
    scale: Floats | None,
    readout: Affine,
    request: Request,
    curve: Head | None = None,
) -> Form | None:
    """The sums are ``-gamma * distance²``, and `curve` is the kernel if that is not their exp."""
    origin, stretch = vectors.mean(axis=0), 1.0 if scale is None else scale
    weights = np.ascontiguousarray(((vectors - origin) * stretch).T)
    bias = -gamma * np.einsum("js,js->s", weights, weights)
    weights *= 2 * gamma
    X, donor = request.data.X, request.data.donor
    reach = stretch * np.maximum(
        np.maximum(X.max(axis=0), donor.max(axis=0)) - origin,
        origin - np.minimum(X.min(axis=0), donor.min(axis=0)),
    )
    curvature = np.full(len(vectors), -gamma)
    form = Form(weights, bias, _REGRESSES, readout, curvature, origin, scale)
    if max(gamma * (reach @ reach), -bias.min()) > _PRECISE_EXPONENT:
        body = heads.chain(_only_far_rows, readout)
        return None if curve else replace(form, body=body, defers=True)
    if curve:
        return replace(form, body=heads.chain(curve, readout))
    return replace(form, exponential=True, readout=readout)


def _power(degree: int, base: Floats) -> Floats:
    out = base.copy() if degree else np.ones_like(base)
    for _ in range(degree - 1):  # Far quicker than a general power.
        out *= base
    return out


def _only_far_rows(exponents: Floats) -> Floats:
    """Kernel values of 0 where they are too small to matter, and NaN elsewhere."""
    return np.where(exponents < _NEGLIGIBLE, 0.0, np.nan)


def _readout(coefficients: Floats, scale: Any = 1.0, offset: Any = 0.0) -> Affine:
    matrix = np.asarray(coefficients, np.float64).reshape(len(coefficients), -1) * scale
    return Affine(matrix, np.zeros(matrix.shape[1]) + offset)


def kernel_ridge(estimator: Any, request: Request) -> Form | None:
    rows = estimator.X_fit_
    if not isinstance(rows, np.ndarray):
        return None
    gamma = 1 / rows.shape[1] if estimator.gamma is None else estimator.gamma
    settings = gamma, estimator.degree, estimator.coef0
    return by_name(estimator.kernel, *settings, rows, _readout(estimator.dual_coef_), request)


def gaussian_process(estimator: Any, request: Request) -> Form | None:
    """Its mean, under one stationary kernel with any constants and white noise."""
    kernel, factor, constant = _one_kernel(estimator.kernel_)
    alpha, spread = estimator.alpha_, estimator._y_train_std
    offset = estimator._y_train_mean + constant * spread * alpha.sum(axis=0)
    readout, kind = _readout(alpha, factor * spread, offset), kind_of(kernel)
    rows = np.asarray(estimator.X_train_, dtype=np.float64)
    if kind == "sklearn.DotProduct":
        offset = readout.offset + kernel.sigma_0**2 * readout.matrix.sum(axis=0)
        return Form(rows.T @ readout.matrix, offset, _REGRESSES)
    if kind not in ("sklearn.RBF", "sklearn.Matern", "sklearn.RationalQuadratic"):
        return None
    scale, smoothness = np.ones(rows.shape[1]) / kernel.length_scale, getattr(kernel, "nu", np.inf)
    if kind == "sklearn.RationalQuadratic":
        curve = partial(_rational, kernel.alpha)
        return _radial(rows, 0.5 / kernel.alpha, scale, readout, request, curve)
    if smoothness == np.inf:
        return _radial(rows, 0.5, scale, readout, request)
    if smoothness not in (1.5, 2.5):  # At 0.5 it has a corner, where a rounded distance shows.
        return None
    return _radial(rows, 2 * smoothness, scale, readout, request, partial(_matern, smoothness))


def _one_kernel(kernel: Any) -> tuple[Any, float, float]:
    """Between two sets of rows it is ``factor * inner + constant``. The inner one may be None."""
    kind = kind_of(kernel)
    if kind in ("sklearn.ConstantKernel", "sklearn.WhiteKernel"):
        return None, 0.0, getattr(kernel, "constant_value", 0.0)
    if kind not in ("sklearn.Sum", "sklearn.Product"):
        return kernel, 1.0, 0.0
    plain, (inner, factor, constant) = sorted(
        (_one_kernel(kernel.k1), _one_kernel(kernel.k2)), key=lambda part: part[0] is not None
    )
    if plain[0] is not None:
        return kernel, 1.0, 0.0
    if kind == "sklearn.Sum":
        return inner, factor, constant + plain[2]
    return inner, factor * plain[2], constant * plain[2]


def _rational(alpha: float, sums: Floats) -> Floats:
    np.log1p(np.negative(sums, out=sums), out=sums)
    sums *= -alpha
    return exp_in_place(sums)


def _matern(smoothness: float, sums: Floats) -> Floats:
    squares = np.abs(sums, out=sums)
    distance = np.sqrt(squares)
    squares *= (smoothness == 2.5) / 3
    squares += distance
    squares += 1
    squares *= exp_in_place(np.negative(distance, out=distance))
    return squares


FORMS: dict[str, Callable[[Any, Request], Form | None]] = {
    "sklearn.KernelRidge": kernel_ridge,
    "sklearn.GaussianProcessRegressor": gaussian_process,
}
