"""The built-in metrics. Each is made from its name, the target and the unmasked outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.rounding import DOUBLE, TIE_EPSILONS
from maskcurve._inputs.options import listed
from maskcurve._inputs.table import as_floats
from maskcurve._metrics import losses
from maskcurve._metrics.close_calls import CloseCalls, Closeness
from maskcurve._metrics.losses import (
    ABSOLUTE,
    ALL,
    DROP,
    SQUARED,
    UNEQUAL,
    Linearised,
    Pointwise,
    Rows,
)
from maskcurve._metrics.metric import Metric, Pick, Rounding, Unmasked, View
from maskcurve._metrics.target import Target
from maskcurve._models.adapter import UNSQUASHED
from maskcurve._models.kinds import derives_from
from maskcurve._models.model import is_text
from maskcurve._types import Bools, Floats

#: A y of more distinct fractions than this is continuous.
_MOST_LABELS = 20
#: An estimate of 0 or 1 seldom lies further below zero than this.
_LEAST_LOGIT = 1
_COUNTING = Rounding(DOUBLE)
#: Sums of many ranks round a few times more than a count does.
_RANKING = Rounding(8 * DOUBLE)


def _pointwise(gap: int, goal: Any, scale: Any, target: Target) -> Pointwise:
    goal = np.array(goal, dtype=np.float64, order="C")
    return Pointwise(gap, goal, np.full(goal.shape, scale, dtype=np.float64), target.weights)


def _rounding(seen: Unmasked, view: View, unit: Any = 1.0, quadratic: bool = False) -> Rounding:
    noise = (view(seen.noise[None], ALL)[0] / unit).mean(axis=0)
    return Rounding(noise, seen.precision.varying, quadratic)


def closeness(seen: Unmasked) -> Closeness:
    return Closeness.of(seen.values, seen.precision.varying)


def _require_numbers(name: str, seen: Unmasked) -> None:
    if seen.dtype.kind == "U":
        raise ValueError(
            f"metric {name!r} needs numbers, but the model predicts text labels; "
            "use 'label_flip', or 'accuracy' with y"
        )


def _require_scores(name: str, target: Target, seen: Unmasked, instead: str) -> None:
    if seen.method == "predict" and target.model.gives_labels(seen.dtype):
        raise ValueError(f"metric {name!r} needs class scores, not labels; use {instead!r}")


def _require_no_pairs(name: str, target: Target, seen: Unmasked) -> None:
    by_pairs = getattr(target.model.final, "decision_function_shape", "") == "ovo"
    if by_pairs and seen.method == "decision_function" and len(seen.values) > 1:
        raise ValueError(
            f"metric {name!r} needs one score for each class, but the model gives one for each "
            'pair; set its decision_function_shape to "ovr"'
        )


def shift(name: str, target: Target, seen: Unmasked) -> Metric:
    _require_numbers(name, seen)
    view = target.picked(len(seen.values))
    before = view(seen.values[None])[0]
    loss = _pointwise(ABSOLUTE, before, 1 / len(before), target)
    return Metric(name, seen, view, loss, _rounding(seen, view))


def step_shift(name: str, target: Target, seen: Unmasked) -> Metric:
    _require_scores(name, target, seen, "label_flip")
    return replace(shift(name, target, seen), stepwise=True)


def target_drop(name: str, target: Target, seen: Unmasked) -> Metric:
    _require_scores(name, target, seen, "label_flip")
    _require_no_pairs(name, target, seen)
    scores, classes = seen.values, target.model.classes
    if target.model.several_targets or (classes is not None and len(scores) > len(classes)):
        raise ValueError("metric 'target_drop' needs one score for each class of one target")
    index = target.output_index(len(scores))
    if len(scores) == 1 and seen.method == "decision_function":  # The second class's score.
        second = scores > 0 if index is None else index == 1
        scale = np.where(second, 1.0, -1.0)
    else:
        # The first of the classes that only rounding sets apart, so that all engines agree.
        top = scores >= scores.max(axis=0) - TIE_EPSILONS * DOUBLE * np.abs(scores).max(axis=0)
        scale = np.arange(len(scores))[:, None] == (top.argmax(axis=0) if index is None else index)
    rounding = Rounding(seen.noise.max(axis=0), seen.precision.varying)
    return Metric(name, seen, Pick(), _pointwise(DROP, scores, scale, target), rounding)


class _Labelling(NamedTuple):
    """How outputs become labels, and where that is a close call."""

    view: View = Pick()
    close_calls: CloseCalls | None = None

    @classmethod
    def top_class(cls, seen: Unmasked) -> _Labelling:
        return cls(_top_class, closeness(seen).top_two)

    @classmethod
    def nearest(cls, labels: Floats, name: str, seen: Unmasked) -> _Labelling:
        labels = np.unique(labels)
        if len(labels) > _MOST_LABELS and (labels != np.rint(labels)).any():
            raise ValueError(f"metric {name!r} needs class labels, but y is continuous; use 'mse'")
        thresholds = (labels[1:] + labels[:-1]) / 2
        view = partial(_nearest_label, labels=labels, thresholds=thresholds)
        close = partial(closeness(seen).on_thresholds, thresholds=thresholds)
        return cls(view, close if len(thresholds) else None)


def _top_class(scores: Floats, rows: Rows) -> Floats:
    return np.asarray(scores.argmax(axis=1, keepdims=True), np.float64)


def _nearest_label(outputs: Floats, rows: Rows, labels: Floats, thresholds: Floats) -> Floats:
    nearest: Floats = labels[np.searchsorted(thresholds, outputs)]
    return nearest


def _rounded(outputs: Floats, rows: Rows) -> Floats:
    return np.rint(outputs)


def label_flip(name: str, target: Target, seen: Unmasked) -> Metric:
    if target.model.gives_labels(seen.dtype):
        labelling = _Labelling()
    elif len(seen.values) > 1:
        labelling = _Labelling.top_class(seen)
    elif target.y is not None and not is_text(target.y):
        labelling = _Labelling.nearest(target.y.astype(np.float64), name, seen)
    elif seen.whole_numbers or seen.like_probabilities:
        labelling = _Labelling(_rounded, partial(_near_halves, closeness(seen)))
    else:
        raise ValueError(
            "metric 'label_flip' needs labels, but the model gives continuous numbers; pass y, "
            "so that they can be rounded to its labels, or use 'mean_abs_diff'"
        )
    return _mismatches(name, target, seen, labelling, labelling.view(seen.values[None], ALL)[0])


def _near_halves(close: Closeness, outputs: Floats, rows: Rows) -> Bools:
    return close.near(outputs, np.floor(outputs) + 0.5)[:, 0]


def accuracy(name: str, target: Target, seen: Unmasked) -> Metric:
    y, model, n_outputs = target.truth, target.model, len(seen.values)
    if not model.gives_labels(seen.dtype) and n_outputs > 1 and target.one_class_a_row:
        true: Any = target.memberships(seen.values, name).argmax(axis=0)[None]
        labelling = _Labelling.top_class(seen)
    else:
        if is_text(y) != (seen.dtype.kind == "U"):
            raise ValueError(
                f"metric 'accuracy' cannot compare y ({listed(np.unique(y), 3)}) with the model's "
                f"{'text labels' if seen.dtype.kind == 'U' else 'numbers'}; "
                "give both the same labels"
            )
        target.matched_truth(n_outputs)
        true, labelling = model.codebook.encode(y).T.astype(np.float64), _Labelling()
        if seen.dtype.kind == "f" and not model.is_classifier:
            labelling = _Labelling.nearest(true, name, seen)
            _require_no_logits(true, seen.values, target)
        elif model.classes is None:
            check_same_labels(target, seen)
    metric = _mismatches(name, target, seen, labelling, true)
    constant = np.nan
    if len(true) == 1 and target.output is None:
        constant = 1 - np.bincount(np.unique_inverse(true[0])[1], target.weights).max()
    return replace(metric, offset=1.0, sign=-1.0, constant_loss=constant)


def _require_no_logits(true: Floats, outputs: Floats, target: Target) -> None:
    """Numbers are rounded to the nearest label, which is wrong for the log-odds of 0 and 1."""
    if derives_from(target.model.final, "sklearn.RegressorMixin") or outputs.shape != true.shape:
        return
    between = true[(outputs > 0) & (outputs < 0.5)]  # The rows on which the two readings differ.
    reaches = outputs.min() < -_LEAST_LOGIT and np.isin(true, (0, 1)).all()
    if reaches and 2 * between.sum() >= len(between):
        raise ValueError(
            f"metric 'accuracy' rounds outputs to the labels 0 and 1, but these run from "
            f"{outputs.min():.3g} to {outputs.max():.3g}, like log-odds; wrap the model so that it "
            "returns probabilities or labels"
        )


def check_same_labels(target: Target, seen: Unmasked) -> None:
    """For a model with no `classes_`, whose labels may be spelled otherwise than those of y."""
    given = set(np.unique(target.model.codebook.encode(target.truth)).tolist())
    predicted = set(np.unique(seen.values).tolist())
    if given - predicted and predicted - given and len(given) == len(predicted) > 1:
        labels = np.array(sorted(predicted))
        labels = (
            target.model.codebook.decode(labels) if seen.dtype.kind == "U" else labels.astype(int)
        )
        raise ValueError(
            f"the model predicts the labels {listed(labels)}, but y holds "
            f"{listed(np.unique(target.truth))}; pass y in the model's terms"
        )


def _mismatches(
    name: str, target: Target, seen: Unmasked, labelling: _Labelling, true: Floats
) -> Metric:
    """The share of rows with any label other than `true` (T, n)."""
    view = labelling.view
    goal: Floats = np.zeros((1, target.n_rows))
    if len(true) == 1 and target.output is None:
        goal = true
    elif target.output is None or len(true) > 1:
        view = partial(_differs, as_labels=view, true=true, pick=target.picked(len(true)))
    else:
        label = target.model.codebook.encode(np.array([target.output]))[0]
        view = partial(_differs_in_class, as_labels=view, true=true == label, label=label)
    loss = _pointwise(UNEQUAL, goal, 1, target)
    return Metric(name, seen, view, loss, _COUNTING, close_calls=labelling.close_calls)


def _differs(outputs: Floats, rows: Rows, as_labels: View, true: Floats, pick: Pick) -> Floats:
    differs = pick(as_labels(outputs, rows) != true[:, rows])
    return np.asarray(differs.any(axis=1, keepdims=True), np.float64)


def _differs_in_class(
    outputs: Floats, rows: Rows, as_labels: View, true: Bools, label: float
) -> Floats:
    return np.asarray((as_labels(outputs, rows) == label) != true[:, rows], np.float64)


def _regression(name: str, target: Target, seen: Unmasked) -> tuple[Pick, Floats, Floats]:
    """The view, y (T, n), and the squared distance of each y from its mean."""
    _require_numbers(name, seen)
    y = as_floats(target.matched_truth(len(seen.values)), f"y, for metric {name!r},")
    y = np.array(y.T, dtype=np.float64, order="C")
    return target.picked(len(seen.values)), y, (y - (y @ target.weights)[:, None]) ** 2


def mse(name: str, target: Target, seen: Unmasked) -> Metric:
    view, y, spread = _regression(name, target, seen)
    loss, constant = _pointwise(SQUARED, y, 1 / len(y), target), (spread @ target.weights).mean()
    return Metric(name, seen, view, loss, _rounding(seen, view, 1, True), constant_loss=constant)


def mae(name: str, target: Target, seen: Unmasked) -> Metric:
    view, y, _ = _regression(name, target, seen)
    medians = [np.quantile(each, 0.5, weights=target.weights, method="inverted_cdf") for each in y]
    constant = (np.abs(y - np.c_[medians]) @ target.weights).mean()
    loss = _pointwise(ABSOLUTE, y, 1 / len(y), target)
    return Metric(name, seen, view, loss, _rounding(seen, view), constant_loss=constant)


def rmse(name: str, target: Target, seen: Unmasked) -> Metric:
    view, y, spread = _regression(name, target, seen)
    loss = Linearised(partial(losses.rmse_by_row, y=y, weights=target.weights), target.weights)
    constant = np.sqrt(spread @ target.weights).mean()
    return Metric(name, seen, view, loss, _rounding(seen, view), constant_loss=constant)


def r2(name: str, target: Target, seen: Unmasked) -> Metric:
    view, y, spread = _regression(name, target, seen)
    weights = target.weights
    if not np.ptp(y[:, weights > 0], axis=1).all():
        raise ValueError("metric 'r2' is undefined, since y is constant; use 'mse'")
    by_row = partial(losses.unexplained_by_row, y=y, spread=spread, weights=weights)
    rounding = _rounding(seen, view, np.sqrt(spread @ weights)[:, None], quadratic=True)
    return Metric(name, seen, view, Linearised(by_row, weights), rounding, 1, -1, constant_loss=1)


def _class_scores(name: str, target: Target, seen: Unmasked) -> tuple[Pick, Bools]:
    """Scores and memberships of every class, or of one alone where it stands for the contest."""
    _require_scores(name, target, seen, "accuracy")
    _require_no_pairs(name, target, seen)
    n_outputs = len(seen.values)
    members, index = target.memberships(seen.values, name), target.output_index(n_outputs)
    if n_outputs == 1:
        return Pick(), members[1:]
    return target.picked(n_outputs), members if index is None else members[[index]]


def _probabilities(name: str, target: Target, seen: Unmasked) -> tuple[Pick, Bools, Floats]:
    """The view, the memberships, and the classes' shares of the rows."""
    if not seen.like_probabilities:
        _require_scores(name, target, seen, "accuracy")
        raise ValueError(
            f"metric {name!r} needs probabilities, but the model's outputs run from "
            f"{seen.values.min():g} to {seen.values.max():g}"
        )
    view, members = _class_scores(name, target, seen)
    return view, members, members @ target.weights


def brier(name: str, target: Target, seen: Unmasked) -> Metric:
    view, members, shares = _probabilities(name, target, seen)
    scale, eps = 0.5 if len(members) == 2 else 1, seen.precision.varying
    loss, constant = _pointwise(SQUARED, members, scale, target), scale * shares @ (1 - shares)
    return Metric(name, seen, view, loss, Rounding(eps, eps, True), constant_loss=float(constant))


def log_loss(name: str, target: Target, seen: Unmasked) -> Metric:
    view, members, shares = _probabilities(name, target, seen)
    likely = partial(_likelihoods, view=view, members=members)
    logs = partial(_logs, likely=likely, eps=seen.precision.output)
    loss, eps = _pointwise(DROP, np.zeros((1, target.n_rows)), 1, target), seen.precision.varying
    shares = np.append(shares, 1 - shares) if len(shares) == 1 else shares
    constant = float(-shares[shares > 0] @ np.log(shares[shares > 0]))
    # The log of a probability this small is decided by its last digits.
    close = partial(_unlikely, likely=likely, least=eps**0.5)
    return Metric(
        name, seen, logs, loss, Rounding(eps, eps), constant_loss=constant, close_calls=close
    )


def _likelihoods(outputs: Floats, rows: Rows, view: View, members: Bools) -> Floats:
    outputs, members = view(outputs, rows), members[:, rows]
    if len(members) == 1:
        return np.where(members, outputs, 1 - outputs)
    likely: Floats = np.einsum("vci,ci->vi", outputs, members.astype(np.float64))[:, None]
    return likely


def _logs(outputs: Floats, rows: Rows, likely: View, eps: float) -> Floats:
    values = likely(outputs, rows)
    logs: Floats = np.log(values.clip(eps, 1 - eps, out=values), out=values)
    return logs


def _unlikely(outputs: Floats, rows: Rows, likely: View, least: float) -> Bools:
    return likely(outputs, rows)[:, 0] < least


def roc_auc(name: str, target: Target, seen: Unmasked) -> Metric:
    view, members = _class_scores(name, target, seen)
    if len(members) == 2:
        view, members = Pick(1), members[1:]
    weights = target.weights
    if not ((members @ weights > 0) & (~members @ weights > 0)).all():
        raise ValueError("metric 'roc_auc' is undefined unless y has rows of every class")
    by_row = partial(losses.misordered_by_row, positive=members.copy(), weights=weights)
    loss, close = Linearised(by_row, weights), closeness(seen).tied_rows
    return Metric(name, seen, view, loss, _RANKING, 1, -1, constant_loss=0.5, close_calls=close)


def concordance(name: str, target: Target, seen: Unmasked) -> Metric:
    records = target.truth[:, 0]
    fields = records.dtype.names or ()
    if len(fields) != 2 or records.dtype[0].kind != "b" or len(seen.values) != 1:
        raise ValueError(
            "metric 'concordance' needs one risk a row, and y as a structured array of whether "
            "the event happened and when"
        )
    events, times = records[fields[0]].copy(), records[fields[1]].astype(np.float64)
    if not (events.any() and np.isfinite(times).all()):
        raise ValueError("metric 'concordance' needs an event in y, and no missing time")
    by_row = partial(losses.discordant_by_row, events=events, times=times, weights=target.weights)
    # Some of scikit-survival's models predict times, and not risks.
    view = Pick() if getattr(target.model.final, "_predict_risk_score", True) else negated
    return Metric(
        name, seen, view, Linearised(by_row, target.weights), _RANKING, 1, -1, constant_loss=0.5
    )


def negated(outputs: Floats, rows: Rows) -> Floats:
    return -outputs


type Make = Callable[[str, Target, Unmasked], Metric]


class Builtin(NamedTuple):
    """The metric reads the first of `methods` that the model has."""

    make: Make
    methods: tuple[str, ...]
    needs_y: bool = True


_SCORES = ("predict_proba", "decision_function", "predict")
_PROBABILITIES = ("predict_proba", "predict")

BUILTINS = {
    "step_shift": Builtin(step_shift, UNSQUASHED, False),
    "probability_shift": Builtin(shift, ("predict_proba",), False),
    "decision_function_shift": Builtin(shift, ("decision_function",), False),
    "mean_abs_diff": Builtin(shift, _SCORES[::-1], False),
    "label_flip": Builtin(label_flip, ("predict",), False),
    "target_drop": Builtin(target_drop, _SCORES, False),
    "mse": Builtin(mse, ("predict",)),
    "mae": Builtin(mae, ("predict",)),
    "rmse": Builtin(rmse, ("predict",)),
    "r2": Builtin(r2, ("predict",)),
    "accuracy": Builtin(accuracy, ("predict",)),
    "log_loss": Builtin(log_loss, _PROBABILITIES),
    "brier": Builtin(brier, _PROBABILITIES),
    "roc_auc": Builtin(roc_auc, _SCORES),
    "concordance": Builtin(concordance, ("predict",)),
}
