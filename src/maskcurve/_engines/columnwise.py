"""Pipeline steps that treat each column alone. They commute with masking, so they run only once."""

from dataclasses import replace
from typing import Any

import numpy as np

from maskcurve._core.variants import Problem
from maskcurve._engines.shortcut import Request
from maskcurve._estimators import kind_of, kinds
from maskcurve._types import Ints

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


def apply_leading(steps: list[Any], request: Request) -> tuple[list[Any], Request]:
    """Run the leading column-wise steps on X and its donor. Returns the steps that remain."""
    for index, step in enumerate(steps[:-1]):
        problem = request.problem
        if kind_of(step) not in _CELLWISE | _SELECTORS or getattr(step, "add_indicator", False):
            return steps[index:], request
        kept, n_rows = selected(step), len(problem.X)
        both = np.concatenate([problem.X] if request.repeats else [problem.X, problem.donor])
        try:
            both = request.adapt([step])("transform", both)[0]
        except ValueError:  # For the model to raise, if the study comes to use that value.
            return steps[index:], request
        layout = problem.layout if kept is None else problem.layout.restricted(kept)
        if both.shape[1] != layout.n_columns or not layout.zoned.any():
            return steps[index:], request
        donor = both if request.repeats else both[n_rows:]
        request = replace(request, problem=Problem(both[:n_rows], donor, layout))
    return steps[-1:], request
