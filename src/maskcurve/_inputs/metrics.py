"""The `metric` option: which method it reads, and how it binds to the unmasked outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core.metric import Metric
from maskcurve._core.rounding import epsilon
from maskcurve._core.variants import Opening
from maskcurve._inputs import foreign
from maskcurve._inputs.goal import Goal
from maskcurve._inputs.options import nearest
from maskcurve._inputs.recipes import BUILTINS, Recipe, Seen

#: scikit-learn's scorers and functions that a built-in metric equals, and runs far faster than.
_SCORERS = {
    "neg_mean_squared_error": "mse",
    "neg_mean_absolute_error": "mae",
    "neg_root_mean_squared_error": "rmse",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
}
_FUNCTIONS = {
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
    "root_mean_squared_error": "rmse",
    "r2_score": "r2",
    "accuracy_score": "accuracy",
    "log_loss": "log_loss",
    "brier_score_loss": "brier",
    "roc_auc_score": "roc_auc",
}
_SHIFTS = {"predict_proba": "probability_shift", "decision_function": "decision_function_shift"}


@dataclass(frozen=True, eq=False)
class MetricPlan:
    """With no `make`, the metric is "auto" and the outputs will decide it.

    `ordered` says that it may compare one row's output with another's, and `opaque` that it
    is someone else's function.
    """

    name: str
    method: str
    goal: Goal
    make: Callable[[Goal, Seen], Recipe] | None
    ordered: bool = False
    opaque: bool = False

    def bind(self, opening: Opening, x_dtype: np.dtype[Any]) -> Metric:
        baseline, dtype = opening.baseline[self.method], opening.dtypes[self.method]
        seen = Seen(self.name, self.method, baseline, dtype, epsilon(x_dtype, dtype))
        name = self.name if self.make else _auto_from_outputs(self.goal, seen)
        seen = replace(seen, name=name)
        view, loss, rounding, offset, sign = (self.make or BUILTINS[name].make)(self.goal, seen)
        sign = -sign if name in _SCORERS else sign
        return Metric(name, self.method, view, loss, rounding, baseline, offset, sign)


def read_metric(metric: Any, goal: Goal) -> MetricPlan:
    if isinstance(metric, str):
        name = _auto(goal) if metric == "auto" else metric
        if name is None:
            return MetricPlan("auto", "predict", goal, None)
        if name in BUILTINS or name in _SCORERS:
            return _builtin(name, _SCORERS.get(name, name), goal)
        from sklearn.metrics import get_scorer, get_scorer_names

        if name not in get_scorer_names():
            known = ["auto", *BUILTINS, *get_scorer_names()]
            raise ValueError(f"metric {name!r} is unknown; {nearest(name, known)}")
        metric = get_scorer(name)
    elif callable(metric):
        name = getattr(metric, "__name__", None) or repr(metric)
        if name in _FUNCTIONS and metric.__module__.startswith("sklearn."):
            return _builtin(name, _FUNCTIONS[name], goal)
    else:
        raise TypeError(
            f"metric must be a name, a scorer or a function f(y, predicted); got {metric!r}"
        )
    _require_y(name, goal)
    method = foreign.method_of(metric, name, goal)
    ordered = method != "predict" or not goal.model.is_classifier
    return MetricPlan(name, method, goal, partial(foreign.recipe, metric), ordered, opaque=True)


def _builtin(name: str, key: str, goal: Goal) -> MetricPlan:
    builtin, model = BUILTINS[key], goal.model
    if builtin.needs_y:
        _require_y(name, goal)
    methods = [method for method in builtin.methods if method in model.methods]
    if not methods:
        raise ValueError(
            f"metric {name!r} needs the model's {builtin.methods[0]}, but it has only "
            f"{', '.join(model.methods)}; choose another metric"
        )
    two_classes = model.classes is not None and len(model.classes) == 2
    if key == "roc_auc" and two_classes and "decision_function" in methods:
        methods = ["decision_function"]  # As scikit-learn does: probabilities tie as they near 1.
    return MetricPlan(name, methods[0], goal, builtin.make, ordered=key == "roc_auc")


def _require_y(name: str, goal: Goal) -> None:
    if goal.y is None:
        raise ValueError(f"metric {name!r} measures the fit to y; pass y")


def _auto(goal: Goal) -> str | None:
    model = goal.model
    if goal.y is None:
        return _SHIFTS.get(model.methods[0])
    if "predict_proba" in model.methods and goal.y.shape[1] == 1:
        return "brier"
    if "predict" not in model.methods:
        return "roc_auc"
    return "accuracy" if model.is_classifier else None


def _auto_from_outputs(goal: Goal, seen: Seen) -> str:
    labels = goal.model.gives_labels(seen.dtype)
    if goal.y is None:
        return "label_flip" if labels else "mean_abs_diff"
    if labels:
        return "accuracy"
    if len(seen.baseline) > 1 and goal.y.shape[1] == 1 and goal.output is None:  # Class scores.
        return "brier" if seen.like_probabilities else "accuracy"
    return "mse"
