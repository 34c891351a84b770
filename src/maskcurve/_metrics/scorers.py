"""Scorers, ``f(estimator, X, y)``, which are answered with predictions that are made already."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from maskcurve._core.batch import Cells
from maskcurve._core.engine import count
from maskcurve._core.rounding import slack
from maskcurve._inputs.frames import is_pandas
from maskcurve._metrics import foreign
from maskcurve._metrics.losses import ALL, Opaque
from maskcurve._metrics.metric import Metric, Unmasked
from maskcurve._metrics.target import Target
from maskcurve._models.adapter import METHODS
from maskcurve._models.kinds import kind_of, owner_of
from maskcurve._models.model import Model
from maskcurve._types import Array, Floats, Ints

#: In place of a method's name, for a scorer that calls none of them on X as it is.
NO_METHOD = ""


class _Asked(BaseException):
    """Carries the name of the method that a scorer called."""


class _Unread:
    """Stands for X before a scorer that only hands it on."""


class _StandIn:
    """Stands for an estimator. It has the `answer` of one method on `X`, and passes on the rest."""

    def __init__(
        self, model: Model, estimator: Any, X: Any, method: str | None, answer: Array | None
    ) -> None:
        self._model, self._estimator, self._X = model, estimator, X
        self._method, self._answer = method, answer

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self._model.classes is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))

    def __getitem__(self, key: Any) -> Any:
        return self._estimator[key]

    def __getattr__(self, name: str) -> Any:
        model, estimator = vars(self).get("_model"), vars(self).get("_estimator")
        if model is None or (name in METHODS and name not in model.methods):
            raise AttributeError(f"the model has no {name} that a scorer can use here")
        # A mixin's score only calls predict. A search scores by its own `scoring`.
        mixed_in = name == "score" and owner_of(model.final, name).endswith("Mixin")
        if mixed_in and getattr(estimator, "scoring", None) is None:
            return type(model.final).score.__get__(self)
        if name not in METHODS:
            return getattr(estimator, name)

        def answer(X: Any, *args: Any, **options: Any) -> Any:
            if X is self._X and not args and not options:
                if self._method is None:
                    raise _Asked(name)
                if name == self._method:
                    return self._answer
            count(calls=1)
            if args or options or (model.adapter.takes == "own" and hasattr(estimator, name)):
                return getattr(estimator, name)(X, *args, **options)
            return model.adapter.call(name, X)

        answer.__name__ = name
        return answer


def is_scorer(function: Any) -> bool:
    """A scorer takes (estimator, X, y), and a metric function (y, predicted)."""
    parameters = foreign.parameters_of(function).values()
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    named = [p.name for p in positional[1:3]] == ["X", "y"]
    return named or sum(p.default is p.empty for p in positional) >= 3


def own_score(estimator: Any, X: Any, y: Any, **weights: Floats) -> Any:
    return estimator.score(X, **weights) if y is None else estimator.score(X, y, **weights)


def _only_predicts(scorer: Any) -> bool:
    return kind_of(scorer) == "sklearn._Scorer"


def _as_passed(y: Array | None, scorer: Any, target: Target, X: Any) -> Any:
    """A scorer of the user's own gets y in pandas if it came so, with the index of these rows."""
    if y is None or not target.y_is_pandas or _only_predicts(scorer):
        return y
    pandas, index = import_module("pandas"), X.index if is_pandas(X) else None
    if y.ndim == 1:
        return pandas.Series(y, index, name=target.y_names[0] if len(target.y_names) == 1 else None)
    own = target.model.output_names
    return pandas.DataFrame(y, index, own if set(own) == set(target.y_names) else target.y_names)


def method_of(scorer: Any, name: str, target: Target) -> str:
    """The first method that a scorer calls on X."""
    foreign.check_takes_weights(scorer, name, target)
    model, y = target.model, target.y
    rows: Ints
    if _only_predicts(scorer):
        estimator, X, rows = model.estimator, _Unread(), np.arange(target.n_rows)
    else:
        estimator, X, rows = next(target.inputs.of(Cells.all_unmasked(target.n_rows)))
    y = None if y is None else y[rows, 0] if y.shape[1] == 1 else y[rows]
    try:
        scorer(_StandIn(model, estimator, X, None, None), X, _as_passed(y, scorer, target, X))
    except _Asked as asked:
        return str(asked.args[0])
    except Exception as error:  # It may want the estimator itself, and is then given that.
        if _only_predicts(scorer):
            raise ValueError(
                f"metric {name!r} cannot read this model, which has only "
                f"{', '.join(model.methods)}; pass a function f(y, predicted) as the metric"
            ) from error
    return NO_METHOD


@dataclass(frozen=True, eq=False)
class _Call:
    """The negated score of some cells.

    With `reads_input` the scorer gets the variant's own rows, and with `stands_in` the predictions.
    """

    scorer: Any
    name: str
    target: Target
    seen: Unmasked
    y: Array | None
    reads_input: bool = False
    stands_in: bool = True

    def __call__(self, outputs: Floats, cells: Cells) -> float:
        if self.reads_input:
            return self.over(self.target.inputs.of(cells), outputs, cells)
        everything = self.target.model.estimator, _Unread(), np.arange(len(cells.rows))
        return self.over([everything], outputs, cells)

    def over(self, parts: Any, outputs: Floats, cells: Cells) -> float:
        """Folds are scored each by its own estimator, and count by their rows."""
        scores, weights = [], []
        for estimator, X, which in parts:
            rows = cells.rows[which]
            if self.stands_in:
                answer = foreign.as_answered(outputs[:, which], self.target, self.seen)
                estimator = _StandIn(self.target.model, estimator, X, self.seen.method, answer)
            y = _as_passed(None if self.y is None else self.y[rows], self.scorer, self.target, X)
            value = self.scorer(estimator, X, y, **foreign.weights_for(self.target, rows))
            count(calls=not self.stands_in)
            scores.append(foreign.one_number(value, self.name))
            weights.append(self.target.weights[rows].sum())
        return -float(scores[0] if len(scores) == 1 else np.average(scores, weights=weights))


def bind(scorer: Any, name: str, target: Target, seen: Unmasked) -> Metric:
    view = target.picked(len(seen.values))
    call = _Call(scorer, name, target, seen, foreign.truth_for(name, target, seen))
    if not _only_predicts(scorer):
        call = _cheapest(call, view(seen.values[None], ALL)[0])
    loss = Opaque(call, target.weights, call.reads_input)
    return foreign.opaque_metric(name, target, seen, view, loss, -1.0)


def _cheapest(call: _Call, outputs: Floats) -> _Call:
    """The quickest way to call a scorer that gives what it gives on the real estimator and X."""
    target, cells = call.target, Cells.all_unmasked(call.target.n_rows)
    informed = replace(call, reads_input=True)
    direct = replace(informed, stands_in=False)
    has_method = call.seen.method != NO_METHOD
    # A function or a network has no methods for a scorer to call, but for its stand-in's.
    real = (
        direct
        if all(hasattr(target.model.estimator, m) for m in target.model.methods)
        else informed
    )
    if target.output is not None:
        real = informed

    def agrees(value: float) -> bool:
        return bool(np.isclose(value, expected, rtol=slack(call.seen.precision.varying), atol=0))

    expected = real.over(target.inputs.as_given(), outputs, cells)
    # Blind to X, it can score the rows of all folds together, so it is compared fold by fold.
    unread = [(estimator, _Unread(), rows) for estimator, _, rows in target.inputs.as_given()]
    if has_method and agrees(foreign.quietly(lambda o, c: call.over(unread, o, c), outputs)):
        return call
    for candidate in (informed, real) if has_method else (real,):
        if agrees(foreign.quietly(candidate, outputs)):
            return candidate
    if not np.isfinite(expected):
        raise ValueError(f"metric {call.name!r} gave NaN or infinity on X itself")
    raise ValueError(
        f"metric {call.name!r} gives another value on the same rows: it is random, or it reads X "
        "and gets that after the model's preprocessing. For the latter, pass mask_after=None"
    )
