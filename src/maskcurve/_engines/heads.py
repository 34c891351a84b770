"""Heads: the last step from a model's raw scores (V, C, n) to what one of its methods returns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core.rounding import epsilon, slack
from maskcurve._engines.exponentials import exp_in_place, two_classes_by_score
from maskcurve._engines.request import Request
from maskcurve._jit import kernel
from maskcurve._types import Floats

#: A head leaves its input as it is, since several may read the same scores.
type Head = Callable[[Floats], Floats]


def identity(scores: Floats) -> Floats:
    return scores


def logistic(scores: Floats) -> Floats:
    """As SciPy's ``expit``, which takes one number at a time."""
    out = exp_in_place(np.negative(scores))
    out += 1
    return np.reciprocal(out, out=out)


def with_complement(positive: Floats) -> Floats:
    """Both classes' probabilities, from the second's."""
    out = np.empty((len(positive), 2, positive.shape[2]))
    np.subtract(1, positive, out=out[:, :1])
    out[:, 1:] = positive
    return out


def normalised(shares: Floats) -> Floats:
    """Probabilities from one share a class, or from the second of two. NaN where all are zero."""
    if shares.shape[1] == 1:
        return with_complement(shares)
    with np.errstate(invalid="ignore"):
        out: Floats = shares / shares.sum(axis=1, keepdims=True)
    return out


def one_against_rest(scores: Floats) -> Floats:
    return normalised(logistic(scores))


def softmax(scores: Floats) -> Floats:
    """A single score is the log-odds of the second of two classes."""
    if scores.shape[1] == 1:
        return two_classes_by_score(np.ascontiguousarray(scores))
    return normalised(exp_in_place(scores - scores.max(axis=1, keepdims=True)))


def centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)


def margin(request: Request) -> float:
    """Within this share of the scores' size, rounding may decide a label."""
    return slack(epsilon(request.data.X.dtype))


def labels(estimator: Any, request: Request, within: float | None = None) -> Head:
    """The class with the top score, or for one score the side of zero. NaN on a close call."""
    codes = np.array(
        request.model.codebook.encode(np.asarray(estimator.classes_)), dtype=np.float64
    )
    return partial(_labels, codes=codes, within=margin(request) if within is None else within)


def _labels(scores: Floats, codes: Floats, within: float) -> Floats:
    out = np.empty((len(scores), 1, scores.shape[2]))
    _pick(np.ascontiguousarray(scores), codes, within * size_of(scores), out)
    return out


def size_of(scores: Floats) -> float:
    return float(np.fmax.reduce(np.abs(scores), axis=None, initial=1.0))


@kernel
def _pick(scores: Floats, codes: Floats, close: float, out: Floats) -> None:
    n_variants, n_scores, n = scores.shape
    top, second = np.empty(n), np.empty(n)
    for v in range(n_variants):
        label = out[v, 0]
        for i in range(n):
            # A single score competes with the first class's zero.
            top[i], second[i], label[i] = (0.0 if n_scores == 1 else -np.inf), -np.inf, codes[0]
        for c in range(n_scores):
            code = codes[1 if n_scores == 1 else c]
            for i in range(n):
                score, best, held = scores[v, c, i], top[i], label[i]
                second[i] = max(second[i], min(score, best))
                label[i] = code if score > best else held
                top[i] = best if score <= best else score
        for i in range(n):
            label[i] = label[i] if top[i] - second[i] > close else np.nan


def chain(*heads: Head) -> Head:
    return partial(_chain, heads)


def _chain(heads: tuple[Head, ...], scores: Floats) -> Floats:
    for head in heads:
        scores = head(scores)
    return scores


def classifier(estimator: Any, request: Request, probabilities: Head | None) -> dict[str, Head]:
    """The heads of a classifier whose raw scores are its decision function."""
    heads: dict[str, Head] = {"decision_function": identity, "predict": labels(estimator, request)}
    return heads if probabilities is None else heads | {"predict_proba": probabilities}
