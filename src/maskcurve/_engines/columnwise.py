"""Pipeline steps that treat each column alone. They commute with masking, so they run only once."""

from dataclasses import replace
from typing import Any

import numpy as np

from maskcurve._core.variants import Predict, Problem, spans
from maskcurve._engines.shortcut import Request
from maskcurve._estimators import kind_of, kinds
from maskcurve._types import Floats, Ints

_SELECTORS = {
    *kinds(
        "sklearn",
        """GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe
        SelectKBest SelectPercentile SequentialFeatureSelector VarianceThreshold""",
    ),
    *kinds("chemotools", "IndexSelector RangeCut SRSelector VIPSelector"),
}
_CELLWISE = {
    *kinds(
        "sklearn",
        """Binarizer MaxAbsScaler MinMaxScaler PowerTransformer QuantileTransformer RobustScaler
        SimpleImputer StandardScaler""",
    ),
    "chemotools.ParetoScaler",
}


def selected(step: Any) -> Ints | None:
    """The columns that a selector keeps; None for any other step."""
    return np.flatnonzero(step.get_support()) if kind_of(step) in _SELECTORS else None


def _transformed(predict: Predict, parts: list[Floats], budget: float) -> Floats:
    """The parts' rows end to end, through a step that may write into them, a batch at a time."""
    rows = np.concatenate(parts)
    out = rows
    for run in spans(range(len(rows)), max(1, int(min(budget / 16, 2**23)) // rows[0].nbytes)):
        batch = predict("transform", rows[run.start : run.stop])[0]
        if not run.start and (batch.shape[1], batch.dtype) != (rows.shape[1], rows.dtype):
            out = np.empty((len(rows), batch.shape[1]), dtype=batch.dtype)
        out[run.start : run.stop] = batch
    return out


def apply_leading(steps: list[Any], request: Request) -> tuple[list[Any], Request]:
    """Run the leading column-wise steps on X and its donor. Returns the steps that remain."""
    for index, step in enumerate(steps[:-1]):
        problem = request.problem
        if kind_of(step) not in _CELLWISE | _SELECTORS or getattr(step, "add_indicator", False):
            return steps[index:], request
        kept, predict = selected(step), request.adapt([step])
        layout = problem.layout if kept is None else problem.layout.restricted(kept)
        parts = [problem.X] if request.repeats else [problem.X, problem.donor]
        try:
            both = _transformed(predict, parts, request.budget)
        except ValueError:  # For the model to raise, if the study comes to use that value.
            return steps[index:], request
        if both.shape[1] != layout.n_columns or not layout.zoned.any():
            return steps[index:], request
        donor = both if request.repeats else both[len(problem.X) :]
        X = both if request.repeats else both[: len(problem.X)]
        request = replace(request, problem=Problem(X, donor, layout))
    return steps[-1:], request
