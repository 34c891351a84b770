"""Forms of multi-layer perceptrons. The sums are the first layer, and the body is the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maskcurve._core.spans import even_spans, how_many
from maskcurve._engines import heads
from maskcurve._engines.additive.form import Form
from maskcurve._engines.additive.tables import Tables
from maskcurve._engines.heads import Head
from maskcurve._engines.request import Request
from maskcurve._jit import kernel
from maskcurve._models.adapter import LOGITS
from maskcurve._models.kinds import kinds
from maskcurve._types import Floats

_CURVES: dict[str, Head] = {"logistic": heads.logistic, "tanh": np.tanh}
#: Looking for dead units takes about as long as this many variants for each column of X.
_SEARCH_COST = 0.2


@kernel
def _shift_and_floor(sums: Floats, bias: Floats, floor: float) -> None:
    for v in range(sums.shape[0]):
        for h in range(sums.shape[1]):
            shift = bias[h]
            for i in range(sums.shape[2]):
                value = sums[v, h, i] + shift
                sums[v, h, i] = floor if value < floor else value


@dataclass(frozen=True, eq=False)
class _LaterLayers:
    """Every layer's bias, and the weights (outputs, inputs) of all but the first."""

    activation: str
    biases: list[Floats]
    weights: list[Floats]

    def __call__(self, sums: Floats) -> Floats:
        for bias, weights in zip(self.biases, self.weights, strict=False):
            _shift_and_floor(sums, bias, 0.0 if self.activation == "relu" else -np.inf)
            sums = weights @ _CURVES.get(self.activation, heads.identity)(sums)
        sums += self.biases[-1][:, None]
        return sums


def perceptron_network(estimator: Any, request: Request) -> Form | None:
    finish: dict[str, Head]
    if estimator.out_activation_ in ("identity", "exp"):
        finish = {"predict": np.exp if estimator.out_activation_ == "exp" else heads.identity}
    elif estimator.out_activation_ == "softmax" or estimator.n_outputs_ == 1:
        finish = heads.classifier(estimator, request, heads.softmax)
        finish[LOGITS] = heads.identity if estimator.n_outputs_ == 1 else heads.centred
    else:  # Multilabel.
        return None
    first, *later = [np.asarray(weights, dtype=np.float64) for weights in estimator.coefs_]
    biases: list[Floats] = [np.array(bias, dtype=np.float64) for bias in estimator.intercepts_]
    body = _LaterLayers(estimator.activation, biases, [np.ascontiguousarray(w.T) for w in later])
    return Form(first, np.zeros(first.shape[1]), finish, body, widest=max(map(len, biases)))


def without_dead_units(form: Form, request: Request) -> Form:
    """Leave out the first layer's ReLU units that no mask turns on, for any row.

    On spectra that are not centred, that is often half of them. Other forms stay as they are.
    """
    body, data = form.body, request.data
    if not (isinstance(body, _LaterLayers) and body.activation == "relu" and body.weights):
        return form
    if request.shuffles or request.variants < _SEARCH_COST * len(form.weights):
        return form
    tables, alive = Tables(form, data, room=0), np.zeros(len(form.bias), dtype=bool)
    row_bytes = 16 * (len(alive) * len(data.layout.atoms.columns.sizes) + len(form.weights))
    for tile in even_spans(data.rows, how_many(request.budget.outputs, row_bytes)):
        base, terms, _ = tables.of_atoms(tile)
        highest = (base + np.maximum(terms, 0).sum(axis=0)).reshape(len(alive), -1)
        alive |= highest.max(axis=1) + body.biases[0] > 0
        if alive.all():
            break
    if alive.all() or not alive.any() or len(tables.wild_rows()):
        return form
    biases = [body.biases[0][alive], *body.biases[1:]]
    weights = [body.weights[0].compress(alive, axis=1), *body.weights[1:]]
    return replace(
        form,
        weights=form.weights.compress(alive, axis=1),
        bias=form.bias[alive],
        body=replace(body, biases=biases, weights=weights),
        widest=max(map(len, biases)),
    )


FORMS: dict[str, Callable[[Any, Request], Form | None]] = dict.fromkeys(
    kinds("sklearn", "MLPClassifier MLPRegressor"), perceptron_network
)
