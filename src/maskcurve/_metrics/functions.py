"""Metric functions, ``f(y, predicted)``: what each reads, and whether more of it is better."""

import re
import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core.batch import Cells
from maskcurve._inputs.options import listed
from maskcurve._metrics import foreign
from maskcurve._metrics.builtin import check_same_labels, negated
from maskcurve._metrics.losses import ALL, Opaque
from maskcurve._metrics.metric import Metric, Pick, Unmasked, View
from maskcurve._metrics.target import Target
from maskcurve._models.model import is_text
from maskcurve._types import Array, Floats

#: The methods that a function may want, by a word in the name of its second parameter.
_READS = {
    "prob": ("predict_proba",),
    "decision": ("decision_function",),
    "score": ("predict_proba", "decision_function"),
}
_BE_EXPLICIT = "wrap it with sklearn.metrics.make_scorer"
_SHUFFLES = 6


def _of_sklearn(function: Any) -> str:
    """The name of the very function of scikit-learn that it is, or is a partial of."""
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", "")
    return name if getattr(sys.modules.get("sklearn.metrics"), name, None) is function else ""


def _parameters(function: Any) -> list[str]:
    return [*map(str.lower, foreign.parameters_of(function)), "", ""][:2]


def _wanted(function: Any) -> tuple[str, ...]:
    return next((_READS[word] for word in _READS if word in _parameters(function)[1]), ())


def method_of(function: Any, name: str, target: Target) -> str:
    foreign.check_takes_weights(function, name, target)
    model, wanted, (first, parameter) = target.model, _wanted(function), _parameters(function)
    if re.search("pred|hat|output", first) and re.search("true|target|label|actual", parameter):
        raise ValueError(
            f"metric {name!r} takes ({first}, {parameter}), but is called as f(y, predicted); "
            "wrap it in a function that swaps them"
        )
    if parameter == "y_score" and _of_sklearn(function) and len(np.unique(target.truth)) <= 2:
        wanted = wanted[::-1]  # As its scorers do: probabilities tie as they near 1.
    for method in wanted:
        if method in model.methods:
            return method
    if not model.methods or (wanted and (model.is_classifier or len(model.methods) > 1)):
        raise ValueError(
            f"metric {name!r} reads {' or '.join(wanted) or 'predict'}, which the model lacks; "
            "choose another metric"
        )
    return model.methods[-1]


@dataclass(frozen=True, eq=False)
class _Call:
    """`sign` times the function's value on some cells."""

    function: Any
    name: str
    target: Target
    seen: Unmasked
    y: Array
    sign: float = 1.0

    def __call__(self, outputs: Floats, cells: Cells) -> float:
        predicted = foreign.as_answered(outputs, self.target, self.seen)
        weights = foreign.weights_for(self.target, cells.rows)
        value = self.function(self.y[cells.rows], predicted, **weights)
        return self.sign * foreign.one_number(value, self.name)


def bind(function: Any, name: str, target: Target, seen: Unmasked) -> Metric:
    y, model = foreign.truth_for(name, target, seen), target.model
    assert y is not None
    view: View = target.picked(len(seen.values))
    if _wanted(function) and y.ndim == 1 and len(seen.values) <= 2:
        view = _positive_class(function, name, target, seen)
    elif seen.method == "predict" and model.gives_labels(seen.dtype) and model.classes is None:
        check_same_labels(target, seen)
    call, outputs = _Call(function, name, target, seen, y), view(seen.values[None], ALL)[0]
    if not np.isfinite(call(outputs, Cells.all_unmasked(target.n_rows))):
        raise ValueError(f"metric {name!r} gave NaN or infinity on X itself")
    known = _of_sklearn(function)
    rewards = known.endswith(("_score", "corrcoef")) if known else _rewards_fit(call, view, outputs)
    call = replace(call, sign=-1.0 if rewards else 1.0)
    return foreign.opaque_metric(name, target, seen, view, Opaque(call, target.weights), call.sign)


def _positive_class(function: Any, name: str, target: Target, seen: Unmasked) -> View:
    """Of two classes, a function of scores takes only those of the one that it calls positive."""
    classes = np.unique(target.truth) if target.model.classes is None else target.model.classes
    second = Pick(1 if len(seen.values) == 2 else None)
    if len(classes) != 2 or (target.model.classes is None and len(seen.values) == 1):
        return Pick() if len(seen.values) == 1 else second
    parameter = foreign.parameters_of(function).get("pos_label")
    if parameter is not None and parameter.default not in (None, parameter.empty):
        if parameter.default != classes[0]:
            return second
        return Pick(0) if len(seen.values) == 2 else negated
    if not _of_sklearn(function) and classes.tolist() not in ([0, 1], [-1, 1]):
        raise ValueError(
            f"metric {name!r} takes the scores of one class, and does not say which of "
            f"{listed(classes)}; give it a parameter pos_label with that class as its default, or "
            f"{_BE_EXPLICIT}"
        )
    return second


def _rewards_fit(call: _Call, view: View, outputs: Floats) -> bool:
    """Whether the function is a score: higher for right answers than for the same in a muddle."""
    right = _right_answers(call, view, len(outputs))
    verdict = 0.0 if right is None else _lead_over_shuffles(call, right)
    if right is not None and np.isfinite(verdict) and not np.ptp(right, axis=1).any():
        return False  # y is constant, so that any loss is least there.
    if right is not None and verdict and not np.isnan(verdict):
        # A function of ranks alone cannot show that y is what a right answer looks like: for a
        # concordance index, high risks go with short times. There the model has to agree.
        shifted, plain = (foreign.quietly(call, each) for each in (right + np.ptp(right), right))
        of_ranks = np.isclose(shifted, plain) and not call.seen.whole_numbers
        if not (of_ranks and _lead_over_shuffles(call, outputs) * np.sign(verdict) < -1):
            return verdict > 0
    raise ValueError(
        f"it is not clear whether a higher value of metric {call.name!r} is better or worse; "
        f"{_BE_EXPLICIT}(metric, greater_is_better=...)"
    )


def _right_answers(call: _Call, view: View, n_outputs: int) -> Floats | None:
    """What a perfect model would give, as the function is given it."""
    target, seen, y = call.target, call.seen, call.y.reshape(len(call.y), -1)
    if target.has_records:
        return None
    labels = seen.method == "predict" and target.model.gives_labels(seen.dtype)
    few = y.shape[1] == 1 and len(np.unique(y)) <= max(2, len(seen.values))
    if labels or (
        seen.method == "predict" and not is_text(y) and (y.shape[1] == n_outputs or not few)
    ):
        if y.shape[1] not in (1, n_outputs):
            return None
        encoded = target.model.codebook.encode(y).T.astype(np.float64)
        right = np.array(np.broadcast_to(encoded, (n_outputs, len(y))))
        if y.shape[1] < n_outputs:  # Quantiles, or the ends of an interval: a hair apart.
            return right + np.linspace(-1, 1, n_outputs)[:, None] * 1e-3 * right.std()
    elif few:
        members = target.memberships(seen.values, call.name)[-len(seen.values) :]
        right = view(members[None].astype(np.float64), ALL)[0]
    else:
        return None
    # All but right, since the function may divide by the error.
    return right if seen.whole_numbers else 0.999 * right + 0.001 * right.mean()


def _lead_over_shuffles(call: _Call, outputs: Floats) -> float:
    """By how many standard deviations the function is higher on outputs than on their shuffles."""
    rng, own = np.random.default_rng(0), foreign.quietly(call, outputs)
    shuffles = [rng.permutation(outputs, axis=1) for _ in range(_SHUFFLES)]
    shuffles.append(np.roll(outputs, 1, axis=1))  # Of very few rows, the others may move none.
    others = np.array([foreign.quietly(call, each) for each in shuffles])
    with np.errstate(all="ignore"):
        same = np.isclose(own, others.mean(), atol=0)
        return 0.0 if same else float((own - others.mean()) / others.std())
