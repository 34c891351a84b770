"""Find the shortcut, if any, that a fitted model allows."""

from dataclasses import replace
from typing import Any

import numpy as np

from maskcurve._core.data import Data
from maskcurve._core.engine import Engine
from maskcurve._engines.additive.build import additive
from maskcurve._engines.calibrated import Calibrated, method_read_by
from maskcurve._engines.columnwise import densified, past_columnwise
from maskcurve._engines.request import Request
from maskcurve._engines.trees.engine import trees
from maskcurve._engines.trees.readers import READERS
from maskcurve._engines.trials import open_shortcut, streaming
from maskcurve._models.caller import plain_caller, quick_caller
from maskcurve._models.kinds import is_from, kind_of
from maskcurve._models.model import read_model


def shortcut_for(request: Request) -> Engine | None:
    """It is not checked yet, and reading an unusual model may raise anything."""
    model, table = request.model, request.table
    if model.adapter.takes != "own" or (model.classes is not None and len(model.classes) < 2):
        return None
    if len(table.row_shape) > 1 or getattr(table.form, "dtype", None) == np.float16:
        return None
    if table.sparse:
        return _on_dense(request)
    rest = past_columnwise(request)
    steps = [step for _, step in rest.model.steps]
    if len(steps) == 1 and kind_of(steps[0]) in READERS:
        found: Engine | None = trees(steps[0], rest)
    elif len(steps) == 1 and kind_of(steps[0]) == "sklearn.CalibratedClassifierCV":
        found = _calibrated(steps[0], rest)
    else:
        found = additive(steps, rest)
    # Scalers alone are not worth a second check; selectors, encoders and frames are.
    skipped = [step for _, step in model.steps[: len(model.steps) - len(steps)]]
    saves = rest.table.n_columns != table.n_columns or not all(map(_is_light, skipped))
    return streaming(rest) if found is None and saves else found


def _is_light(step: Any) -> bool:
    return is_from(step, ("sklearn.preprocessing._data", "chemotools."))


def _on_dense(request: Request) -> Engine | None:
    """A small sparse X is read as dense. The model still gets it sparse."""
    data: Any = request.data
    n_cells = (data.X.shape[0] + data.donor.shape[0]) * data.X.shape[1]
    # A stored zero would be lost, and to some models it is not the same as a missing one.
    if 8 * n_cells > request.budget.tables or not (data.X.data.all() and data.donor.data.all()):
        return None
    table = densified(request.table)
    donor = table.values if data.donor is data.X else data.donor.toarray()
    return shortcut_for(replace(request, table=table, data=Data(table.values, donor, data.layout)))


def _calibrated(estimator: Any, request: Request) -> Calibrated | None:
    folds, fitted = [], estimator.calibrated_classifiers_
    for each in fitted:
        model, method = read_model(each.estimator, request.model.codebook), method_read_by(each)
        budget = request.budget.shared_by(len(fitted))
        inner = replace(request, model=model, methods=(method,), budget=budget)
        shortcut = shortcut_for(inner)
        if shortcut is not None and each.method == "isotonic":
            # Its curve is mostly flat, and would hide wrong scores from the check that follows.
            caller = quick_caller(plain_caller(model, inner.table), inner.table, inner.data.donor)
            opened = open_shortcut(shortcut, inner, caller, None)
            shortcut = opened and opened.engine
        if shortcut is None or len(each.estimator.classes_) != len(estimator.classes_):
            return None
        folds.append((shortcut, method, each))
    return Calibrated(estimator, folds, request)
