"""Fold as much of a pipeline as is known into one form."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maskcurve._core.data import Data
from maskcurve._core.layout import Groups, Layout
from maskcurve._core.rounding import epsilon
from maskcurve._core.spans import cut, even_spans
from maskcurve._engines.additive import linear, machines, perceptrons, svm
from maskcurve._engines.additive.engine import Additive
from maskcurve._engines.additive.form import Affine, Form
from maskcurve._engines.additive.steps import after_affine, as_affine
from maskcurve._engines.request import Request
from maskcurve._engines.stacked import Stacked
from maskcurve._engines.trials import streaming
from maskcurve._models.caller import transformed
from maskcurve._models.kinds import kind_of
from maskcurve._types import Floats

FORMS = linear.FORMS | machines.FORMS | perceptrons.FORMS | svm.FORMS
#: Rows that tell how rough a projection is, and what the steps after it are given.
_SAMPLE = 32
#: A later threshold would see rounding that is this share of a projection's spread.
_ROUGH = 1e-5


def additive(steps: list[Any], request: Request) -> Additive | None:
    """`steps` ends with the estimator."""
    data, maps = request.data, _leading_maps(steps)
    rest = steps[len(maps) :]
    read = FORMS.get(kind_of(rest[0])) if len(rest) == 1 else None
    if not (read or maps) or request.table.form.pools:
        return None
    # A sum cannot take NaN or infinity back out, and the model may want to refuse them.
    if not (np.isfinite(data.X).all() and (data.donor is data.X or np.isfinite(data.donor).all())):
        return None
    # A distance is a sum over the columns that the estimator sees, and over no earlier ones.
    by_distance = getattr(rest[0], "kernel", "linear") not in ("linear", "poly", "sigmoid")
    form = read(rest[0], request) if read and not (maps and by_distance) else None
    model = None
    if form is None or not set(request.methods) <= form.heads.keys():
        # Filters put whole-number data exactly on thresholds, where rounding decides. Dense maps
        # do not.
        if not any(each.dense for each in maps) or len(maps[-1].offset) > data.X.shape[1] / 2:
            return None
        model, width = _rest_of(request, len(maps)), len(maps[-1].offset)
        finish = {method: _Predict(model, method) for method in request.model.adapter.methods}
        form = Form(np.eye(width), np.zeros(width), {**finish}, defers=True)
    for affine in reversed(maps):
        form = after_affine(form, affine)
    if len(form.weights) != data.X.shape[1] or (model and _model_loses_digits(form, data.X)):
        return None
    form = replace(form, weights=np.ascontiguousarray(form.weights))
    return Additive(perceptrons.without_dead_units(form, request), request, model)


def _leading_maps(steps: list[Any]) -> list[Affine]:
    maps = []
    for step in steps[:-1]:
        if (affine := as_affine(step)) is None:
            break
        maps.append(affine)
    return maps


def _model_loses_digits(form: Form, X: Floats) -> bool:
    """Whether the model's own projection is so rough that a later threshold would see it.

    That happens in float32, for data that lies far from zero.
    """
    sums = X[:: 1 + len(X) // _SAMPLE] @ form.weights
    return bool(epsilon(X.dtype) * np.abs(sums).max() > _ROUGH * sums.std(axis=0).mean() > 0)


def _rest_of(request: Request, n_steps: int) -> Stacked:
    """The steps after a projection, with what a sample of its output shows about calling them."""
    sample = request.table.take(np.arange(min(_SAMPLE, len(request.data.X))))
    table = transformed(request.model.steps[:n_steps], sample)
    layout = Layout(Groups(np.arange(2), np.arange(1)), table.n_columns)
    data = Data(table.values, table.values, layout)
    return streaming(replace(request, model=request.model.after(n_steps), table=table, data=data))


@dataclass(frozen=True)
class _Predict:
    """The head that hands the sums to the rest of the pipeline, as its narrow batch."""

    rest: Stacked
    method: str

    def __call__(self, sums: Floats) -> Floats:
        n_variants, width, n_rows = sums.shape
        rows = np.array(sums.swapaxes(1, 2), self.rest.data.X.dtype, order="C").reshape(-1, width)
        deferred = ~np.isfinite(rows[:, 0])
        rows[deferred] = 0
        runs = even_spans(range(len(rows)), max(self.rest.call_rows, self.rest.traits.one_call))
        answers = [self.rest.caller(self.method, rows[cut(run)]) for run in runs]
        values = np.concatenate(answers, dtype=np.float64)
        values[deferred] = np.nan
        return values.reshape(n_variants, n_rows, -1).swapaxes(1, 2)
