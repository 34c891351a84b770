"""Any kind of model, as a function from a batch of floats to a matrix of numbers."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from maskcurve._core.rounding import FLOAT32_LIMIT
from maskcurve._estimators import checks_names, gives_frames, kind_of, kinds, steps_of
from maskcurve._inputs.options import listed
from maskcurve._inputs.table import Framing, Table
from maskcurve._types import Array, Floats, Name

METHODS = ("predict_proba", "decision_function", "predict")

#: Modules whose estimators do little work on a row. They are quickest on batches that fit in cache.
_LIGHT = (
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
#: Modules whose estimators only compare column names, and so give the same numbers on an array.
_BLIND_TO_NAMES = (
    *_LIGHT,
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.neighbors",
    "sklearn.svm",
    "sklearn.tree",
)
_WORK_IN_PLACE = kinds("sklearn", "CCA PLSCanonical PLSRegression StandardScaler")


class Codebook(dict[Any, int]):
    """Numbers for labels that are text. A label that is a number stands for itself."""

    def __missing__(self, label: Any) -> int:
        return self.setdefault(label, len(self))

    def encode(self, labels: Array) -> Array:
        if not is_text(labels):
            return labels.astype(np.float64) if labels.dtype == object else labels
        codes = np.fromiter(map(self.__getitem__, labels.ravel().tolist()), np.float64, labels.size)
        return codes.reshape(labels.shape)

    def decode(self, codes: Floats) -> Array:
        labels: Array = np.array(list(self))[codes.astype(np.intp)]
        return labels


def is_text(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "UST" or (kind == "O" and isinstance(values.flat[0], str | bytes))


@dataclass(frozen=True, eq=False)
class Predictor:
    """Calls a method of the last step, on what the earlier ones make of a batch.

    `hurry` says that the first step is of a known type, and that every batch is finite.
    """

    steps: Sequence[Any]
    codebook: Codebook
    how: str
    framing: Framing | None = None
    is_function: bool = False
    hurry: bool = False

    def __call__(self, method: str, batch: Floats) -> tuple[Array, np.dtype[Any]]:
        data = batch if self.framing is None else self.framing(batch)
        given = type(data).__name__
        try:
            for place, step in enumerate(self.steps):
                name = method if place == len(self.steps) - 1 else "transform"
                call = step if self.is_function else getattr(step, name)
                data = _hurried(step, call, data) if self.hurry and not place else call(data)
        except Exception as error:
            error.add_note(
                f"maskcurve gave the model shape {batch.shape} as {given}: rows of X "
                f"with some zones, or all, {self.how}. If the model takes X itself, it may balk at "
                'these (SNV fails on a flat row); try another fill, or engine="loop".'
            )
            raise
        values = _as_matrix(data, len(batch), "the model" if self.is_function else method)
        if is_text(values):
            return self.codebook.encode(values), np.dtype(str)
        if values.dtype == object:
            values = np.array(values.tolist())
        if values.dtype.kind not in "fiub":
            raise TypeError(f"the model must return real numbers or labels; got {values.dtype}")
        return values, values.dtype


def _hurried(step: Any, call: Callable[..., Any], batch: Floats) -> Any:
    """Spare a step two passes over a batch that is ours: its check for NaN, and its copy."""
    from sklearn import config_context

    with config_context(assume_finite=True):
        return call(batch, copy=False) if kind_of(step) in _WORK_IN_PLACE else call(batch)


def _as_matrix(answer: Any, n_rows: int, source: str) -> Array:
    if hasattr(answer, "detach"):  # A PyTorch tensor.
        answer = answer.detach().cpu()
    if source == "predict_proba" and isinstance(answer, list) and np.ndim(answer[0]) == 2:
        answer = np.hstack(answer)  # One matrix for each target.
    values = np.asarray(answer)
    squeezed = n_rows == 1 and values.ndim < 2
    if answer is None or not values.size or not (squeezed or values.shape[:1] == (n_rows,)):
        raise ValueError(
            f"{source} returned {'None' if answer is None else f'shape {values.shape}'} for "
            f"{n_rows} rows; it must return one row of outputs for each row of input"
        )
    return values.reshape(n_rows, -1)


class Model:
    """What a model can do, and how it likes its input. `how` says what is done to its rows."""

    def __init__(self, model: Any, table: Table, donor: Floats, how: str) -> None:
        self._how = how
        owner, name = getattr(model, "__self__", None), getattr(model, "__name__", "")
        if isinstance(model, type):
            raise TypeError(f"model is the class {name}; pass a fitted instance of it")
        bound = name in METHODS and hasattr(owner, "fit") and getattr(owner, name) == model
        self.estimator = owner if bound else model
        self.methods = (name,) if bound else tuple(m for m in METHODS if hasattr(model, m))
        self.is_function = not self.methods
        if self.is_function and not callable(model):
            raise TypeError(
                f"model must have a predict method or be a function; got {type(model).__name__}"
            )
        self.methods = self.methods or ("predict",)
        steps = steps_of(self.estimator)
        _check_fit(self.estimator, steps, table)
        classes = getattr(self.estimator, "classes_", None)
        self.several_targets = isinstance(classes, list) and np.ndim(classes[0]) == 1
        self.classes = None if classes is None or self.several_targets else np.asarray(classes)
        bases = {cls.__name__ for cls in type(self.estimator).__mro__}
        self._is_regressor = "RegressorMixin" in bases
        scores_classes = self.methods != ("predict",)
        self.is_classifier = classes is not None or scores_classes or "ClassifierMixin" in bases
        self.codebook = Codebook()
        if self.classes is not None:
            self.codebook.encode(self.classes)
        self.predict = self._predictor(steps, table, donor)
        light = all(type(step).__module__.startswith(_LIGHT) for step in steps)
        #: A streaming batch. Frames and ensembles pay a lot for each call, so theirs is large.
        self.stream_bytes = 2**22 if light and self.predict.framing is None else 3 * 2**23
        if self.is_function and self.predict.framing is None:
            self.stream_bytes = 2**23

    def gives_labels(self, dtype: np.dtype[Any]) -> bool:
        """Whether a predict that returned this dtype names classes."""
        if self.is_classifier or dtype.kind in "Ub":
            return True
        return dtype.kind in "iu" and not (self.is_function or self._is_regressor)

    def adapt(self, steps: list[Any]) -> Predictor:
        """A predict function, for arrays, of some of the model's own steps."""
        first = steps[0]
        if checks_names(first) and not _blind_to_names(first):
            return Predictor(steps, self.codebook, self._how, _named(first.feature_names_in_))
        return Predictor([_nameless(first), *steps[1:]], self.codebook, self._how)

    def _predictor(self, steps: list[Any], table: Table, donor: Floats) -> Predictor:
        names = getattr(self.estimator, "feature_names_in_", None)
        framing = table.framing
        labelled = _all_text(table.labels)
        if not table.coded:
            if all(map(_blind_to_names, steps)) and not any(map(checks_names, steps[1:])):
                # The names are checked already, and a frame of many columns is slow to validate.
                finite = all(
                    -FLOAT32_LIMIT < v.min() <= v.max() < FLOAT32_LIMIT
                    for v in (table.values, donor)
                )
                # A step that wraps another estimator may make NaN on the way, and must see it.
                plain = not hasattr(steps[0], "estimator") or hasattr(steps[0], "estimators_")
                return replace(self.adapt(steps), hurry=bool(finite and plain))
            if names is not None and not labelled:
                framing = _named(names)
            elif self.is_function or (names is None and _fitted_on_array(steps[0], labelled)):
                framing = None
        return Predictor([self.estimator], self.codebook, self._how, framing, self.is_function)


def _all_text(labels: list[Name] | None) -> bool:
    return labels is not None and all(issubclass(kind, str) for kind in set(map(type, labels)))


def _fitted_on_array(step: Any, labelled: bool) -> bool:
    # scikit-learn records only names that are text, and a function may pick columns by any label.
    may_pick = kind_of(step) == "sklearn.FunctionTransformer" and not labelled
    return hasattr(step, "n_features_in_") and not may_pick


def _blind_to_names(step: Any) -> bool:
    known = kind_of(step) and type(step).__module__.startswith(_BLIND_TO_NAMES)
    return bool(known) and not gives_frames(step)


def _nameless(step: Any) -> Any:
    if checks_names(step):
        step = copy.copy(step)
        del step.feature_names_in_
    return step


def _named(names: Any) -> Framing:
    return Framing("pandas" if find_spec("pandas") else "polars", list(names))


def _check_fit(estimator: Any, steps: list[Any], table: Table) -> None:
    first, last = steps[0], steps[-1]
    if kind_of(last).startswith("sklearn."):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(last, msg="model (%(name)s) is not fitted; call its fit method first")
    width, labels = table.values.shape[1], table.labels
    names = getattr(estimator, "feature_names_in_", None)
    if kind_of(first) == "sklearn.ColumnTransformer" and labels:
        return  # It picks its columns by name, wherever they are.
    if kind_of(first).startswith("sklearn.") and getattr(first, "n_features_in_", width) != width:
        extra = [label for label in labels or () if names is not None and label not in names]
        hint = f"; it has not seen {listed(extra)}" if extra else ""
        raise ValueError(
            f"X has {width} columns, but model was fitted on {first.n_features_in_}{hint}"
        )
    if checks_names(first) and labels and labels != first.feature_names_in_.tolist():
        pairs = zip(labels, first.feature_names_in_.tolist(), strict=False)
        differing = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
        if differing and _all_text(labels):
            raise ValueError(
                f"X has column {differing[0][0]!r} where model was fitted with {differing[0][1]!r};"
                " pass the same columns in the same order: X[model.feature_names_in_]"
            )
