"""Forms of libsvm's machines."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from maskcurve._engines import heads
from maskcurve._engines.additive.coupling import couple
from maskcurve._engines.additive.form import Affine, Form
from maskcurve._engines.additive.machines import by_name
from maskcurve._engines.heads import Head
from maskcurve._engines.request import Request
from maskcurve._models.kinds import kinds
from maskcurve._types import Floats

#: Every pair of classes gets a weight for every support vector, which libsvm itself does without.
_MOST_CLASSES = 24


def support_vector_machine(estimator: Any, request: Request) -> Form | None:
    vectors, n_classes = estimator.support_vectors_, len(getattr(estimator, "classes_", ()))
    if not isinstance(vectors, np.ndarray) or not len(vectors) or n_classes > _MOST_CLASSES:
        return None
    if 8 * len(vectors) * n_classes**2 > request.budget.reading:
        return None
    dual, intercept = _pairwise_coefficients(estimator)
    settings = float(estimator._gamma), estimator.degree, float(estimator.coef0)
    form = by_name(estimator.kernel, *settings, vectors, Affine(dual.T, intercept), request)
    if form is None:
        return None
    defers, widest = form.defers or n_classes > 2, n_classes**2
    return replace(form, heads=_heads(estimator, request), defers=defers, widest=widest)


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
