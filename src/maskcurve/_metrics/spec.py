"""The `metric` option: which method it reads, and how it binds to the unmasked outputs."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

from maskcurve._inputs.options import nearest
from maskcurve._metrics import functions, scorers
from maskcurve._metrics.builtin import BUILTINS, Make
from maskcurve._metrics.metric import Metric, Unmasked
from maskcurve._metrics.target import Target
from maskcurve._models.kinds import kind_of, owner_of

#: scikit-learn's scorers and functions that a built-in metric equals, and runs far faster than.
_NEGATED = {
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
#: What a model's own `score` is, by the class that defines it.
_OWN_SCORES = {
    "sklearn.RegressorMixin": "r2",
    "sklearn.ClassifierMixin": "accuracy",
    "sksurv.SurvivalAnalysisMixin": "concordance",
}
#: These are no means over rows, so every batch has to hold them all.
_OF_ALL_ROWS = ("rmse", "r2", "roc_auc", "concordance")
_SHIFTS = {"predict_proba": "probability_shift", "decision_function": "decision_function_shift"}

#: What "auto" means without y: summed steps, SMX's shifts, or a drop in a class's score.
type Default = Literal["steps", "shifts", "drop"]


class Spec(NamedTuple):
    """A metric that has not seen the model's outputs yet.

    It is `by_rows` if it is a mean over rows, `stepwise` if it may turn out to sum steps, and
    `opaque` if it is someone else's.
    """

    name: str
    method: str
    make: Make
    by_rows: bool = False
    stepwise: bool = False
    opaque: bool = False

    def bind(self, target: Target, unmasked: Unmasked) -> Metric:
        return self.make(self.name, target, unmasked)


def read_metric(metric: Any, target: Target, default: Default) -> Spec:
    if isinstance(metric, str):
        return _auto(target, default) if metric == "auto" else _named(metric, target)
    if not callable(metric):
        raise TypeError(
            f"metric must be a name, a scorer or a function f(y, predicted); got {metric!r}"
        )
    name = getattr(metric, "__name__", None) or repr(metric)
    if name in _FUNCTIONS and metric is getattr(sys.modules.get("sklearn.metrics"), name, None):
        return _builtin(name, _FUNCTIONS[name], target)
    if scorers.is_scorer(metric):
        return _scorer(name, metric, target)
    _require_y(name, target)
    return Spec(
        name,
        functions.method_of(metric, name, target),
        partial(functions.bind, metric),
        opaque=True,
    )


def _named(name: str, target: Target) -> Spec:
    if name == "score":
        return _own_score(target)
    if name in BUILTINS:
        return _builtin(name, name, target)
    if name in _NEGATED:
        spec = _builtin(name, _NEGATED[name], target)
        return spec._replace(make=partial(_negated, spec.make))
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        known = ["auto", "score", *BUILTINS, *get_scorer_names()]
        raise ValueError(f"metric {name!r} is unknown; {nearest(name, known)}")
    _require_y(name, target)
    return _scorer(name, get_scorer(name), target)


def _negated(make: Make, name: str, target: Target, seen: Unmasked) -> Metric:
    return replace(make(name, target, seen), sign=-1.0)


def _scorer(name: str, scorer: Any, target: Target) -> Spec:
    if kind_of(scorer) == "sklearn._Scorer":
        _require_y(name, target)
    return Spec(
        name, scorers.method_of(scorer, name, target), partial(scorers.bind, scorer), opaque=True
    )


def _own_score(target: Target) -> Spec:
    model = target.model
    if not hasattr(model.estimator, "score"):
        raise ValueError("metric 'score' needs a model with a score method; choose another metric")
    key = _OWN_SCORES.get(owner_of(model.final, "score"))
    if key and getattr(model.estimator, "scoring", None) is None:  # A search may have its own.
        return _builtin("score", key, target)
    return _scorer("score", scorers.own_score, target)


def _builtin(name: str, key: str, target: Target) -> Spec:
    builtin, model = BUILTINS[key], target.model
    if builtin.needs_y:
        _require_y(name, target)
        if target.has_records and key != "concordance":
            raise ValueError(
                f"metric {name!r} cannot read a structured y; "
                "use 'score', 'concordance' or a scorer"
            )
    methods = [method for method in builtin.methods if method in model.adapter.methods]
    if not methods:
        raise ValueError(
            f"metric {name!r} needs the model's {builtin.methods[0]}, but it has only "
            f"{', '.join(model.methods) or 'score'}; choose another metric"
        )
    two_classes = model.classes is not None and len(model.classes) == 2
    if key == "roc_auc" and two_classes and "decision_function" in methods:
        methods = ["decision_function"]  # As scikit-learn does: probabilities tie as they near 1.
    return Spec(name, methods[0], builtin.make, key not in _OF_ALL_ROWS, key == "step_shift")


def _require_y(name: str, target: Target) -> None:
    if target.y is None:
        raise ValueError(f"metric {name!r} measures the fit to y; pass y")


def _auto(target: Target, default: Default) -> Spec:
    model = target.model
    if not model.methods or (target.has_records and hasattr(model.estimator, "score")):
        return _own_score(target)
    if target.has_records:
        raise ValueError(
            "y is a structured array, and the model has no score method; name a metric, such as "
            "'concordance' if it predicts risks"
        )
    if target.y is None:
        shift = _SHIFTS.get(model.methods[0])
        name = shift and {"steps": "step_shift", "shifts": shift, "drop": "target_drop"}[default]
    elif "predict_proba" in model.methods and target.y.shape[1] == 1:
        name = "brier"
    elif "predict" not in model.methods:
        name = "roc_auc"
    else:
        name = "accuracy" if model.is_classifier else None
    if name is None:
        of_numbers = "step_shift" if default == "steps" else "mean_abs_diff"
        stepwise = target.y is None and default == "steps" and not model.is_classifier
        return Spec("auto", "predict", partial(_auto_from_outputs, of_numbers), True, stepwise)
    return _builtin(name, name, target)


def _auto_from_outputs(of_numbers: str, name: str, target: Target, seen: Unmasked) -> Metric:
    labels = target.model.gives_labels(seen.dtype)
    if target.y is None:
        name = "label_flip" if labels else of_numbers
    elif labels:
        name = "accuracy"
    elif len(seen.values) > 1 and target.y.shape[1] == 1 and target.output is None:  # Class scores.
        name = "brier" if seen.like_probabilities else "accuracy"
    else:
        name = "mse"
    return BUILTINS[name].make(name, target, seen)
