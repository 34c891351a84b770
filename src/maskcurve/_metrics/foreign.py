"""What other people's scorers and metric functions have in common."""

import inspect
import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core.batch import Cells
from maskcurve._metrics.builtin import closeness
from maskcurve._metrics.losses import ALL, Opaque
from maskcurve._metrics.metric import Metric, Rounding, Unmasked, View
from maskcurve._metrics.target import Target
from maskcurve._models.model import is_text
from maskcurve._types import Array, Floats, Ints

#: Warning filters are global, and two threads that restore them out of turn would lose them.
_FILTERS = threading.RLock()


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    if isinstance(function, partial):  # It may be dressed up as its function, with other defaults.
        function = partial(function.func, *function.args, **function.keywords)
    return dict(inspect.signature(function).parameters)


def check_takes_weights(function: Any, name: str, target: Target) -> None:
    parameters = parameters_of(function).values()
    weighs = any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)
    if target.sample_weight is not None and not weighs:
        raise TypeError(
            f"the rows have weights, from sample_weight or from test sets that overlap, but metric "
            f"{name!r} has no such parameter"
        )


def weights_for(target: Target, rows: Ints) -> dict[str, Floats]:
    return {} if target.sample_weight is None else {"sample_weight": target.sample_weight[rows]}


def truth_for(name: str, target: Target, seen: Unmasked) -> Array | None:
    """y as a metric expects it: flat if it is one column."""
    if target.output is not None and target.model.classes is not None:
        raise ValueError(f"output cannot pick a class for metric {name!r}; let the metric do so")
    if target.y is None:
        return None
    y = (
        target.truth_as_predicted
        if target.output is None
        else target.matched_truth(len(seen.values))
    )
    return y[:, 0] if y.shape[1] == 1 else y


def as_answered(outputs: Floats, target: Target, seen: Unmasked) -> Array:
    """Outputs (C, M) in the shape and the dtype that the model gave them."""
    predicted = outputs[0] if len(outputs) == 1 else outputs.T
    if seen.dtype.kind == "U":
        return target.model.codebook.decode(predicted)
    return predicted.astype(seen.dtype)


def one_number(value: Any, name: str) -> float:
    if np.size(value) != 1:
        raise ValueError(f"metric {name!r} must return one number; got shape {np.shape(value)}")
    return float(np.ravel(value)[0])


def opaque_metric(
    name: str, target: Target, seen: Unmasked, view: View, loss: Opaque, sign: float
) -> Metric:
    """`sign` turns the loss back into the value that people quote."""
    labels = seen.method == "predict" and target.model.gives_labels(seen.dtype)
    close = None if labels or not seen.method else closeness(seen).any_kind
    # Nothing is known of its arithmetic, so it is allowed a few times the outputs' rounding.
    rounding = Rounding(0.0, 8 * seen.precision.varying)
    constant = np.nan
    if not loss.reads_input:
        constant = _constant_loss(loss.on_cells, view(seen.values[None], ALL)[0], target, seen)
    return Metric(name, seen, view, loss, rounding, 0.0, sign, False, constant, close)


def _constant_loss(
    loss: Callable[[Floats, Cells], float], outputs: Floats, target: Target, seen: Unmasked
) -> float:
    """Of the commonest label, of the mean of y, or of the model's own mean scores."""
    y, model = target.y, target.model
    constant = outputs @ target.weights
    if seen.method == "predict" and y is not None and y.shape[1] == len(outputs):
        if model.gives_labels(seen.dtype):
            labels, counts = np.unique(model.codebook.encode(y), return_counts=True)
            constant = np.full(len(outputs), labels[counts.argmax()], dtype=np.float64)
        elif not (is_text(y) or target.has_records):
            constant = np.asarray(target.weights @ y, dtype=np.float64)
    return quietly(loss, np.repeat(constant[:, None], target.n_rows, axis=1))


def quietly(loss: Callable[[Floats, Cells], float], outputs: Floats) -> float:
    """The loss of made-up outputs, or NaN. Its complaints about them are not the user's concern."""
    with _FILTERS, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return loss(outputs, Cells.all_unmasked(outputs.shape[1]))
        except Exception:
            return np.nan
