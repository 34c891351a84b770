"""Other people's metrics, on predictions that were made in a stack."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core.losses import Opaque
from maskcurve._core.metric import Rounding
from maskcurve._inputs.goal import Goal
from maskcurve._inputs.model import Model, is_text
from maskcurve._inputs.recipes import Recipe, Seen
from maskcurve._types import Array, Floats, Ints


class _Asked(Exception):
    """Carries the name of the method that a scorer called."""


class _Rows:
    """Stands for X, whose values a scorer does not get."""


class _Replay:
    """Stands for the model before a scorer, and answers with a prediction that is made already."""

    def __init__(self, model: Model, method: str = "", answer: Array | None = None) -> None:
        self._methods, self._method, self._answer = model.methods, method, answer
        if model.classes is not None:
            self.classes_ = model.classes

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "classifier" if "classes_" in vars(self) else "regressor"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))

    def __getattr__(self, name: str) -> Callable[[Any], Array]:
        if name not in vars(self).get("_methods", ()):
            raise AttributeError(f"the model has no {name} that a scorer can use here")

        def answer(X: Any) -> Array:
            if self._answer is None:
                raise _Asked(name)
            if name != self._method or not isinstance(X, _Rows):
                raise ValueError("a scorer may call one method of the model, on X as it is")
            return self._answer

        answer.__name__ = name
        return answer


def is_scorer(function: Any) -> bool:
    """A scorer takes (estimator, X, y), and a loss (y, predicted)."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return sum(p.default is p.empty for p in positional) >= 3


def _wants_scores(function: Any) -> bool:
    """Whether a loss says, in scikit-learn's words, that it reads class scores and not labels."""
    names = list(inspect.signature(function).parameters)
    return not {"y_score", "y_proba", "y_prob"}.isdisjoint(names[:2])


def method_of(function: Any, name: str, goal: Goal) -> str:
    """The model's method that a scorer or a loss reads."""
    parameters = inspect.signature(function).parameters.values()
    weighs = any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)
    if goal.sample_weight is not None and not weighs:
        raise TypeError(f"sample_weight is given, but metric {name!r} has no such parameter")
    if not is_scorer(function):
        return goal.model.methods[0 if _wants_scores(function) else -1]
    try:
        function(_Replay(goal.model), _Rows(), goal.targets)
    except _Asked as asked:
        return str(asked.args[0])
    except (AttributeError, TypeError) as error:
        raise ValueError(
            f"metric {name!r} must call one of the model's {', '.join(goal.model.methods)} on X as "
            f"it is, and not read X itself: {error}"
        ) from error
    raise ValueError(f"metric {name!r} never asks the model for a prediction")


@dataclass(frozen=True, eq=False)
class _Call:
    """`sign` times the function's value, on some rows."""

    function: Any
    scorer: bool
    goal: Goal
    seen: Seen
    y: Array
    sign: float

    def __call__(self, outputs: Floats, rows: Ints) -> float:
        predicted = outputs[0] if len(outputs) == 1 else outputs.T
        if self.seen.dtype.kind == "U":
            predicted = self.goal.model.codebook.decode(predicted)
        else:
            predicted = predicted.astype(self.seen.dtype)
        weights = self.goal.sample_weight
        options = {} if weights is None else {"sample_weight": weights[rows]}
        if self.scorer:
            model = _Replay(self.goal.model, self.seen.method, predicted)
            value = self.function(model, _Rows(), self.y[rows], **options)
        else:
            value = self.function(self.y[rows], predicted, **options)
        if np.size(value) != 1:
            raise ValueError(
                f"metric {self.seen.name!r} must return one number; got shape {np.shape(value)}"
            )
        return self.sign * float(np.ravel(value)[0])


def recipe(function: Any, goal: Goal, seen: Seen) -> Recipe:
    n_outputs, rows = len(seen.baseline), np.arange(goal.n_rows)
    if goal.output is not None and goal.model.classes is not None:
        raise ValueError(
            f"output cannot pick a class for metric {seen.name!r}; let the metric do so"
        )
    y = goal.targets if goal.output is None else goal.matched_targets(n_outputs)
    y, view, scorer = y[:, 0] if y.shape[1] == 1 else y, goal.picked(n_outputs), is_scorer(function)
    if n_outputs == 2 and y.ndim == 1 and not scorer and _wants_scores(function):
        view = partial(np.take, indices=[1], axis=1)
    call = _Call(function, scorer, goal, seen, y, -1.0 if scorer else 1.0)
    before = view(seen.baseline[None])[0]
    if not scorer and _rewards_fit(call, len(before)):
        call = replace(call, sign=-1.0)
    rounding = Rounding(seen.eps, 8 * abs(call(before, rows)))
    return Recipe(view, Opaque(call, goal.weights), rounding, 0.0, call.sign)


def _rewards_fit(call: _Call, n_outputs: int) -> bool:
    """Whether the function is a score, like ``f1_score``: higher for right answers than mixed."""
    goal, y = call.goal, call.y.reshape(len(call.y), -1)
    labels = call.seen.method == "predict" and goal.model.gives_labels(call.seen.dtype)
    if labels or (y.shape[1] == n_outputs and call.seen.method == "predict" and not is_text(y)):
        right = goal.model.codebook.encode(y).T.astype(np.float64)
    elif y.shape[1] == 1 and len(np.unique(y)) <= max(2, n_outputs):
        right = goal.memberships(n_outputs, call.seen.name)[-n_outputs:].astype(np.float64)
    else:  # Quantiles, say. There is no telling what right answers would be.
        return False
    if not call.seen.whole_numbers:
        right = 0.999 * right + 0.001 * right.mean()  # All but right: it may divide by the error.
    rng, rows = np.random.default_rng(0), np.arange(len(y))
    with np.errstate(all="ignore"):
        good = call(right, rows)
        poor = np.mean([call(right[:, rng.permutation(rows)], rows) for _ in range(3)])
    return bool(good > poor and not np.isclose(good, poor, atol=0))
