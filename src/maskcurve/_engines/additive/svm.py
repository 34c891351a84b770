"""Forms of libsvm's machines: one sum for each support vector."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from maskcurve._engines import heads
from maskcurve._engines.additive.coupling import couple
from maskcurve._engines.additive.form import Form
from maskcurve._engines.heads import Head
from maskcurve._engines.shortcut import Request
from maskcurve._estimators import kinds
from maskcurve._types import Floats

#: libsvm measures a distance by differences, and we by ``|x|² - 2 x·s + |s|²``. Past this size of
#: ``gamma * |x|²`` ours is too coarse for a row that lies close to a support vector.
_PRECISE_EXPONENT = 1e4


def support_vector_machine(estimator: Any, request: Request) -> Form | None:
    vectors = estimator.support_vectors_
    if not isinstance(vectors, np.ndarray) or not len(vectors):
        return None
    dual, intercept = _pairwise_coefficients(estimator)
    finish = _heads(estimator, request)
    doubts = hasattr(estimator, "classes_") and len(estimator.classes_) > 2
    gamma = float(estimator._gamma)
    if estimator.kernel == "linear":
        return Form(vectors.T @ dual.T, intercept, finish, doubts=doubts, cost=0.2 * len(vectors))
    combine = partial(_combine, dual=dual, intercept=intercept[:, None])
    if estimator.kernel in ("poly", "sigmoid"):
        bend = np.tanh if estimator.kernel == "sigmoid" else partial(_power, estimator.degree)
        bias = np.full(len(vectors), float(estimator.coef0))
        body = heads.chain(bend, combine)
        return Form(gamma * vectors.T, bias, finish, body, doubts=doubts, cost=0.2)
    if estimator.kernel != "rbf":
        return None
    origin = vectors.mean(axis=0)
    weights = np.subtract(vectors.T, origin[:, None], order="C")
    bias = -gamma * np.einsum("js,js->s", weights, weights)
    weights *= 2 * gamma
    X, donor = request.problem.X, request.problem.donor
    reach = np.maximum(
        np.maximum(X.max(axis=0), donor.max(axis=0)) - origin,
        origin - np.minimum(X.min(axis=0), donor.min(axis=0)),
    )
    coarse = max(gamma * (reach @ reach), -bias.min()) > _PRECISE_EXPONENT
    return Form(
        weights,
        bias,
        finish,
        heads.chain(_doubt_near_rows, combine) if coarse else combine,
        curvature=np.full(len(vectors), -gamma),
        origin=origin,
        exponential=not coarse,
        doubts=doubts or coarse,
        cost=0.2,
    )


def _pairwise_coefficients(estimator: Any) -> tuple[Floats, Floats]:
    """The weight (pairs, S) of each support vector in each decision, and the intercepts."""
    dual, intercept = np.array(estimator.dual_coef_), np.array(estimator.intercept_)
    if len(dual) == 1:
        return dual, intercept
    owner = np.repeat(np.arange(len(dual) + 1), estimator.n_support_)
    pairs = combinations(range(len(dual) + 1), 2)
    return np.array(
        [dual[j - 1] * (owner == i) + dual[i] * (owner == j) for i, j in pairs]
    ), intercept


def _combine(kernel_values: Floats, dual: Floats, intercept: Floats) -> Floats:
    decisions = dual @ kernel_values
    decisions += intercept
    return decisions


def _power(degree: int, base: Floats) -> Floats:
    out = base.copy() if degree else np.ones_like(base)
    for _ in range(degree - 1):  # Far quicker than a general power.
        out *= base
    return out


def _doubt_near_rows(exponents: Floats) -> Floats:
    """Kernel values of 0 where they are too small to matter, and NaN elsewhere."""
    return np.where(exponents < -60, 0.0, np.nan)


def _heads(estimator: Any, request: Request) -> dict[str, Head]:
    if not hasattr(estimator, "classes_"):
        return {"predict": heads.identity}
    n_classes = len(estimator.classes_)
    probabilities = None
    if hasattr(estimator, "predict_proba"):
        # scikit-learn turns the sign of a two-class decision; Platt's scaling is of libsvm's own.
        slope = estimator._probA[:, None] * (-1 if n_classes == 2 else 1)
        offset = estimator._probB[:, None]
        probabilities = partial(_probabilities, slope=slope, offset=offset, n_classes=n_classes)
    finish = heads.classifier(estimator, request, probabilities)
    if n_classes == 2:
        return finish
    pairs = np.array(list(combinations(range(n_classes), 2)))
    sides = np.eye(n_classes)[:, pairs[:, 0]] - np.eye(n_classes)[:, pairs[:, 1]]
    votes = partial(_votes, sides=sides, within=heads.margin(request))
    ranks = partial(_votes_and_confidence, votes=votes, sides=sides)
    # A tied vote goes to the first class, unless the confidences are to break it.
    first_wins = partial(np.subtract, np.arange(n_classes)[:, None] / (2 * n_classes))
    contest = ranks if estimator.break_ties else heads.chain(votes, first_wins, np.negative)
    finish["predict"] = heads.chain(contest, finish["predict"])
    if estimator.decision_function_shape == "ovr":
        finish["decision_function"] = ranks
    return finish


def _votes(decisions: Floats, sides: Floats, within: float) -> Floats:
    """The pairs that each class wins. NaN where a pair is too close to call."""
    signs = np.sign(decisions)
    signs[np.abs(decisions) <= within * heads.size_of(decisions)] = np.nan
    votes: Floats = (sides @ signs + len(sides) - 1) / 2
    return votes


def _votes_and_confidence(decisions: Floats, votes: Head, sides: Floats) -> Floats:
    confidence = sides @ decisions
    ranks: Floats = votes(decisions) + confidence / (3 * (np.abs(confidence) + 1))
    return ranks


def _probabilities(decisions: Floats, slope: Floats, offset: Floats, n_classes: int) -> Floats:
    wins = heads.logistic(decisions * -slope - offset).clip(1e-7, 1 - 1e-7)
    n_variants, n_pairs, n_rows = wins.shape
    out = np.empty((n_classes, n_variants * n_rows))
    couple(np.ascontiguousarray(wins.transpose(1, 0, 2).reshape(n_pairs, -1)), out)
    return out.reshape(n_classes, n_variants, n_rows).transpose(1, 0, 2)


FORMS: dict[str, Callable[[Any, Request], Form | None]] = dict.fromkeys(
    kinds("sklearn", "NuSVC NuSVR SVC SVR"), support_vector_machine
)
