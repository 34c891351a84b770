"""The built-in metrics. Each becomes a loss once the model's unmasked outputs are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core import losses
from maskcurve._core.losses import ABSOLUTE, DROP, SQUARED, UNEQUAL, Linearised, Loss, Pointwise
from maskcurve._core.metric import Rounding, View
from maskcurve._core.rounding import DOUBLE, TIE_EPSILONS, epsilon
from maskcurve._inputs.goal import Goal, unchanged
from maskcurve._inputs.model import is_text
from maskcurve._inputs.options import listed
from maskcurve._inputs.table import as_floats
from maskcurve._types import Bools, Floats


@dataclass(frozen=True, eq=False)
class Seen:
    """The unmasked outputs (C, n) of a metric's method, their dtype, and the study's epsilon."""

    name: str
    method: str
    baseline: Floats
    dtype: np.dtype[Any]
    eps: float

    def rounding(self, view: View, unit: Any = 1.0, quadratic: bool = False) -> Rounding:
        return Rounding(self.eps, float(np.abs(view(self.baseline[None]) / unit).mean()), quadratic)

    @property
    def whole_numbers(self) -> bool:
        return bool((self.baseline == np.rint(self.baseline)).all())

    @property
    def like_probabilities(self) -> bool:
        return bool(self.baseline.min() >= -1e-6 and self.baseline.max() <= 1 + 1e-6)

    def require_numbers(self) -> None:
        if self.dtype.kind == "U":
            raise ValueError(
                f"metric {self.name!r} needs numbers, but the model predicts text labels; "
                "use 'label_flip', or 'accuracy' with y"
            )


class Recipe(NamedTuple):
    view: View
    loss: Loss
    rounding: Rounding
    offset: float = 0.0
    sign: float = 1.0


_COUNTING = Rounding(DOUBLE, 1.0)


def _pointwise(gap: int, target: Any, scale: Any, goal: Goal) -> Pointwise:
    target = np.array(target, dtype=np.float64, order="C")
    return Pointwise(gap, target, np.full(target.shape, scale, dtype=np.float64), goal.weights)


def shift(goal: Goal, seen: Seen) -> Recipe:
    seen.require_numbers()
    view = goal.picked(len(seen.baseline))
    before = view(seen.baseline[None])[0]
    return Recipe(view, _pointwise(ABSOLUTE, before, 1 / len(before), goal), seen.rounding(view))


def target_drop(goal: Goal, seen: Seen) -> Recipe:
    if seen.method == "predict" and goal.model.gives_labels(seen.dtype):
        raise ValueError("metric 'target_drop' needs class scores, not labels; use 'label_flip'")
    scores, classes = seen.baseline, goal.model.classes
    if goal.model.several_targets or (classes is not None and len(scores) > len(classes)):
        raise ValueError("metric 'target_drop' needs one score for each class of one target")
    index = goal.output_index(len(scores))
    if len(scores) == 1 and seen.method == "decision_function":  # The second class's score.
        second = scores > 0 if index is None else index == 1
        scale = np.where(second, 1.0, -1.0)
    else:
        # The first of the classes that only rounding sets apart, so that all engines agree.
        top = scores >= scores.max(axis=0) - TIE_EPSILONS * DOUBLE * np.abs(scores).max(axis=0)
        scale = np.arange(len(scores))[:, None] == (top.argmax(axis=0) if index is None else index)
    rounding = Rounding(seen.eps, float(np.abs(scores).max(axis=0).mean()))
    return Recipe(unchanged, _pointwise(DROP, scores, scale, goal), rounding)


def label_flip(goal: Goal, seen: Seen) -> Recipe:
    if goal.model.gives_labels(seen.dtype):
        as_labels: View = unchanged
    elif len(seen.baseline) > 1:
        as_labels = _top_class
    elif goal.y is not None and not is_text(goal.y):
        as_labels = _rounding_to(goal.y.astype(np.float64), seen)
    elif seen.whole_numbers or seen.like_probabilities:
        as_labels = np.rint
    else:
        raise ValueError(
            "metric 'label_flip' needs labels, but the model gives continuous numbers; pass y, "
            "so that they can be rounded to its labels, or use 'mean_abs_diff'"
        )
    return _mismatches(goal, as_labels, as_labels(seen.baseline[None])[0])


def _rounding_to(y: Floats, seen: Seen) -> View:
    labels = np.unique(y)
    if len(labels) > 20 and (labels != np.rint(labels)).any():
        raise ValueError(f"metric {seen.name!r} needs class labels, but y is continuous; use 'mse'")
    return partial(_nearest_label, labels=labels)


def accuracy(goal: Goal, seen: Seen) -> Recipe:
    y, encode, n_outputs = goal.targets, goal.model.codebook.encode, len(seen.baseline)
    if not goal.model.gives_labels(seen.dtype) and n_outputs > 1 and goal.one_class_a_row:
        true = goal.memberships(n_outputs, seen.name).argmax(axis=0)[None]
        recipe = _mismatches(goal, _top_class, true)
        return recipe._replace(offset=1.0, sign=-1.0)
    if is_text(y) != (seen.dtype.kind == "U"):
        raise ValueError(
            f"metric 'accuracy' cannot compare y ({listed(np.unique(y), 3)}) with the model's "
            f"{'text labels' if seen.dtype.kind == 'U' else 'numbers'}; give both the same labels"
        )
    goal.matched_targets(n_outputs)
    true = encode(y).T.astype(np.float64)
    as_labels: View = unchanged
    if seen.dtype.kind == "f" and not goal.model.is_classifier:
        as_labels = _rounding_to(true, seen)
    return _mismatches(goal, as_labels, true)._replace(offset=1.0, sign=-1.0)


def _top_class(scores: Floats) -> Floats:
    return np.asarray(scores.argmax(axis=1, keepdims=True), np.float64)


def _nearest_label(outputs: Floats, labels: Floats) -> Floats:
    nearest: Floats = labels[np.searchsorted((labels[1:] + labels[:-1]) / 2, outputs)]
    return nearest


def _mismatches(goal: Goal, as_labels: View, true: Any) -> Recipe:
    """The share of rows with any label other than `true` (T, n)."""
    if len(true) == 1 and goal.output is None:
        return Recipe(as_labels, _pointwise(UNEQUAL, true, 1, goal), _COUNTING)
    if goal.output is None or len(true) > 1:
        view = partial(_differs, as_labels=as_labels, true=true, pick=goal.picked(len(true)))
    else:
        label = goal.model.codebook.encode(np.array([goal.output]))[0]
        view = partial(_differs_in_class, as_labels=as_labels, true=true == label, label=label)
    return Recipe(view, _pointwise(UNEQUAL, np.zeros((1, goal.n_rows)), 1, goal), _COUNTING)


def _differs(outputs: Floats, as_labels: View, true: Floats, pick: View) -> Floats:
    return np.asarray(pick(as_labels(outputs) != true).any(axis=1, keepdims=True), np.float64)


def _differs_in_class(outputs: Floats, as_labels: View, true: Bools, label: float) -> Floats:
    return np.asarray((as_labels(outputs) == label) != true, np.float64)


def _regression(goal: Goal, seen: Seen) -> tuple[View, Floats]:
    seen.require_numbers()
    y = as_floats(goal.matched_targets(len(seen.baseline)), f"y, for metric {seen.name!r},")
    return goal.picked(len(seen.baseline)), np.array(y.T, dtype=np.float64, order="C")


def mean_error(goal: Goal, seen: Seen, gap: int) -> Recipe:
    view, y = _regression(goal, seen)
    rounding = seen.rounding(view, quadratic=gap == SQUARED)
    return Recipe(view, _pointwise(gap, y, 1 / len(y), goal), rounding)


def rmse(goal: Goal, seen: Seen) -> Recipe:
    view, y = _regression(goal, seen)
    by_row = partial(losses.rmse_by_row, y=y, weights=goal.weights)
    return Recipe(view, Linearised(by_row, goal.weights), seen.rounding(view))


def r2(goal: Goal, seen: Seen) -> Recipe:
    view, y = _regression(goal, seen)
    if not np.ptp(y[:, goal.weights > 0], axis=1).all():
        raise ValueError("metric 'r2' is undefined, since y is constant; use 'mse'")
    spread = (y - (y @ goal.weights)[:, None]) ** 2
    by_row = partial(losses.unexplained_by_row, y=y, spread=spread, weights=goal.weights)
    rounding = seen.rounding(view, np.sqrt(spread @ goal.weights)[:, None], quadratic=True)
    return Recipe(view, Linearised(by_row, goal.weights), rounding, 1.0, -1.0)


def _class_scores(goal: Goal, seen: Seen) -> tuple[View, Bools]:
    """Scores and memberships of every class, or of one alone where it stands for the contest."""
    if seen.method == "predict" and goal.model.gives_labels(seen.dtype):
        raise ValueError(f"metric {seen.name!r} needs class scores, not labels; use 'accuracy'")
    n_outputs = len(seen.baseline)
    members, index = goal.memberships(n_outputs, seen.name), goal.output_index(n_outputs)
    if n_outputs == 1:
        return unchanged, members[1:]
    return goal.picked(n_outputs), members if index is None else members[[index]]


def _probabilities(goal: Goal, seen: Seen) -> tuple[View, Bools]:
    view, members = _class_scores(goal, seen)
    if not seen.like_probabilities:
        raise ValueError(
            f"metric {seen.name!r} needs probabilities, but the model's outputs run from "
            f"{seen.baseline.min():g} to {seen.baseline.max():g}"
        )
    return view, members


def brier(goal: Goal, seen: Seen) -> Recipe:
    view, members = _probabilities(goal, seen)
    loss = _pointwise(SQUARED, members, 0.5 if len(members) == 2 else 1, goal)
    return Recipe(view, loss, Rounding(seen.eps, 1.0, quadratic=True))


def log_loss(goal: Goal, seen: Seen) -> Recipe:
    view, members = _probabilities(goal, seen)
    logs = partial(_log_likelihoods, view=view, members=members, eps=epsilon(seen.dtype))
    loss = _pointwise(DROP, np.zeros((1, goal.n_rows)), 1, goal)
    return Recipe(logs, loss, Rounding(seen.eps, 1.0))


def _log_likelihoods(outputs: Floats, view: View, members: Bools, eps: float) -> Floats:
    outputs = view(outputs)
    if len(members) == 1:
        likely = np.where(members, outputs, 1 - outputs)
    else:
        likely = np.einsum("vci,ci->vi", outputs, members.astype(np.float64))[:, None]
    logs: Floats = np.log(likely.clip(eps, 1 - eps, out=likely), out=likely)
    return logs


def roc_auc(goal: Goal, seen: Seen) -> Recipe:
    view, members = _class_scores(goal, seen)
    if len(members) == 2:
        view, members = partial(np.take, indices=[1], axis=1), members[1:]
    if not ((members @ goal.weights > 0) & (~members @ goal.weights > 0)).all():
        raise ValueError("metric 'roc_auc' is undefined unless y has rows of every class")
    by_row = partial(losses.misordered_by_row, positive=members.copy(), weights=goal.weights)
    return Recipe(view, Linearised(by_row, goal.weights), Rounding(DOUBLE, 8.0), 1.0, -1.0)


class Builtin(NamedTuple):
    """The metric reads the first of `methods` that the model has."""

    make: Callable[[Goal, Seen], Recipe]
    methods: tuple[str, ...]
    needs_y: bool = True


_SCORES = ("predict_proba", "decision_function", "predict")
_PROBABILITIES = ("predict_proba", "predict")

BUILTINS = {
    "probability_shift": Builtin(shift, ("predict_proba",), False),
    "decision_function_shift": Builtin(shift, ("decision_function",), False),
    "mean_abs_diff": Builtin(shift, _SCORES[::-1], False),
    "label_flip": Builtin(label_flip, ("predict",), False),
    "target_drop": Builtin(target_drop, _SCORES, False),
    "mse": Builtin(partial(mean_error, gap=SQUARED), ("predict",)),
    "mae": Builtin(partial(mean_error, gap=ABSOLUTE), ("predict",)),
    "rmse": Builtin(rmse, ("predict",)),
    "r2": Builtin(r2, ("predict",)),
    "accuracy": Builtin(accuracy, ("predict",)),
    "log_loss": Builtin(log_loss, _PROBABILITIES),
    "brier": Builtin(brier, _PROBABILITIES),
    "roc_auc": Builtin(roc_auc, _SCORES),
}
