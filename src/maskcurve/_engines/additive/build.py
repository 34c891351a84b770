"""Fold as much of a pipeline as is known into one form."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from maskcurve._core.rounding import epsilon
from maskcurve._core.variants import Predict
from maskcurve._engines.additive import linear, svm
from maskcurve._engines.additive.engine import Additive, worthwhile
from maskcurve._engines.additive.form import Affine, Form
from maskcurve._engines.additive.steps import SNV, after_affine, after_snv, as_affine
from maskcurve._engines.heads import Head
from maskcurve._engines.shortcut import Request
from maskcurve._estimators import kind_of
from maskcurve._types import Floats

FORMS = linear.FORMS | svm.FORMS
#: Cells in a study below which SNV behind a filter takes longer to set up than it saves.
_TINY = 100_000


def additive(steps: list[Any], request: Request) -> Additive | None:
    """`steps` ends with the estimator."""
    problem = request.problem
    if request.variants * problem.X.size < _TINY and SNV in map(kind_of, steps[1:]):
        return None
    before, maps = None, _leading_maps(steps, request)
    rest = steps[len(maps) :]
    banded = not any(each.dense for each in maps)
    if standardises := len(rest) > 1 and kind_of(rest[0]) == SNV and banded:
        before = reduce(Affine.then, maps) if maps else None
        maps = _leading_maps(rest[1:], request)
        rest = rest[1 + len(maps) :]
    read = FORMS.get(kind_of(rest[0])) if len(rest) == 1 else None
    if not (read or maps):
        return None
    # A sum cannot take NaN or infinity back out, and the model may want to refuse them.
    if not (np.isfinite(problem.X).all() and np.isfinite(problem.donor).all()):
        return None
    folds = bool(maps) or standardises
    # A distance is a sum over the columns that the estimator sees, and over no earlier ones.
    by_distance = getattr(rest[0], "kernel", None) == "rbf"
    form = read(rest[0], request) if read and not (folds and by_distance) else None
    at_once = form is None or not set(request.methods) <= form.heads.keys()
    if form is None or at_once:
        # Filters put whole-number data exactly on thresholds, where rounding decides. Dense maps
        # do not.
        if not any(each.dense for each in maps) or len(maps[-1].offset) > problem.X.shape[1] / 2:
            return None
        form = _handed_on(rest, len(maps[-1].offset), request, exact=not standardises)
    for affine in reversed(maps):
        form = after_affine(form, affine)
    if at_once and not standardises and _model_loses_digits(form, problem.X):
        return None
    if standardises:
        form = after_snv(form, before, problem.X)
    form = replace(form, weights=np.ascontiguousarray(form.weights))
    return Additive(form, request, at_once) if worthwhile(form, request) else None


def _leading_maps(steps: list[Any], request: Request) -> list[Affine]:
    maps = []
    for step in steps[:-1]:
        if (affine := as_affine(step, request)) is None:
            break
        maps.append(affine)
    return maps


def _model_loses_digits(form: Form, X: Floats) -> bool:
    """Whether the model's own projection is so rough that a later threshold would see it.

    That happens in float32, for data that lies far from zero.
    """
    sums = X[:: 1 + len(X) // 32] @ form.weights
    return bool(epsilon(X.dtype) * np.abs(sums).max() > 1e-5 * sums.std(axis=0).mean() > 0)


def _handed_on(rest: list[Any], width: int, request: Request, exact: bool) -> Form:
    """A form whose sums are the narrow batch that the rest of the pipeline predicts on."""
    predict, dtype = request.adapt(rest), request.problem.X.dtype if exact else np.float64
    finish: dict[str, Head] = {m: partial(_call, predict, m, dtype) for m in request.methods}
    return Form(np.eye(width), np.zeros(width), finish, doubts=True)


def _call(predict: Predict, method: str, dtype: Any, sums: Floats) -> Floats:
    n_variants, width, n_rows = sums.shape
    batch = np.array(sums.transpose(0, 2, 1), dtype=dtype, order="C").reshape(-1, width)
    doubtful = np.isnan(batch[:, 0])
    batch[doubtful] = 0
    values = np.array(predict(method, batch)[0], dtype=np.float64)
    values[doubtful] = np.nan
    return values.reshape(n_variants, n_rows, -1).transpose(0, 2, 1)
