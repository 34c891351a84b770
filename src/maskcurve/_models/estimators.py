"""The adapter for scikit-learn's estimators, and for any other object with their methods."""

import copy
from functools import partial
from typing import Any, Literal

from maskcurve._core.budget import MIB
from maskcurve._inputs.options import listed
from maskcurve._inputs.table import Table
from maskcurve._models.adapter import LOGITS, METHODS, Adapter
from maskcurve._models.kinds import checks_names, derives_from, is_from, kind_of, owner_of
from maskcurve._models.steps import steps_of
from maskcurve._types import Floats, Name

#: Modules whose estimators do little work on a row. They are quickest on batches that fit in cache.
LIGHT = (
    "sklearn.cross_decomposition",
    "sklearn.decomposition",
    "sklearn.discriminant_analysis",
    "sklearn.feature_selection",
    "sklearn.linear_model",
    "sklearn.naive_bayes",
    "sklearn.neural_network",
    "sklearn.preprocessing._data",
    "chemotools.",
)
LIGHT_STREAM = 4 * MIB
#: Frames and ensembles pay a lot for each call, so theirs are large.
HEAVY_STREAM = 24 * MIB
_KNOWN = ("sklearn.", "chemotools.", "xgboost.", "lightgbm.", "catboost.", "sksurv.")


def adapt(model: Any) -> Adapter:
    methods = tuple(method for method in METHODS if hasattr(model, method))
    steps = [step for _, step in steps_of(model)]
    gives: Literal["labels", "numbers", "unknown"] = "unknown"
    if derives_from(steps[-1], "sklearn.RegressorMixin"):
        gives = "numbers"
    elif derives_from(steps[-1], "sklearn.ClassifierMixin") or set(methods) - {"predict"}:
        gives = "labels"
    if owner_of(steps[-1], "predict_proba") == "sklearn.MLPClassifier":
        methods = (*methods, LOGITS)
    stream = None
    # What a FunctionTransformer holds is the user's own, but the estimator sets the pace.
    if is_from(steps[-1], _KNOWN):
        stream = LIGHT_STREAM if all(is_from(step, LIGHT) for step in steps) else HEAVY_STREAM
    check = partial(_check_fit, model, steps)
    return Adapter(methods, partial(call, model), gives, stream_bytes=stream, check=check)


def call(model: Any, method: str, data: Any) -> Any:
    if method != LOGITS:
        return getattr(model, method)(data)
    *leading, (_, network) = steps_of(model)
    for _, step in leading:
        data = step.transform(data)
    return _logits(network, data)


def _logits(network: Any, data: Any) -> Floats:
    """From the network without its last activation, since its probabilities round to 0 and 1."""
    bare = copy.copy(network)
    bare.out_activation_ = "identity"
    scores: Floats = bare.predict_proba(data)
    if network.out_activation_ == "softmax":
        return scores - scores.mean(axis=1, keepdims=True)
    return scores[:, -network.n_outputs_ :]


def all_text(labels: list[Name] | None) -> bool:
    return labels is not None and all(issubclass(kind, str) for kind in set(map(type, labels)))


def _check_fit(model: Any, steps: list[Any], table: Table) -> None:
    first, last = steps[0], steps[-1]
    if kind_of(last).startswith("sklearn."):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(last, msg="model (%(name)s) is not fitted; call its fit method first")
    width, labels = table.row_shape[0], table.labels
    names = getattr(model, "feature_names_in_", None)
    if kind_of(first) == "sklearn.ColumnTransformer" and labels:
        return  # It picks its columns by name, wherever they are.
    if kind_of(first).startswith("sklearn.") and getattr(first, "n_features_in_", width) != width:
        extra = [label for label in labels or () if names is not None and label not in names]
        hint = f"; it has not seen {listed(extra)}" if extra else ""
        raise ValueError(
            f"X has {width} columns, but model was fitted on {first.n_features_in_}{hint}"
        )
    if checks_names(first) and labels and labels != list(first.feature_names_in_):
        pairs = zip(labels, list(first.feature_names_in_), strict=False)
        differing = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
        if differing and all_text(labels):
            raise ValueError(
                f"X has column {differing[0][0]!r} where model was fitted with {differing[0][1]!r};"
                " pass the same columns in the same order: X[model.feature_names_in_]"
            )
