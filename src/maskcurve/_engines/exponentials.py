"""Exponentials that vectorise.

NumPy's own float64 ``exp`` takes one number at a time on processors without AVX-512. It would be
most of the time of a kernel machine, or of a logistic model's probabilities.
"""

import math

import numpy as np

from maskcurve._jit import fusing_kernel, inlined
from maskcurve._types import Floats

#: Beyond these the result leaves the normal numbers.
_LEAST, _MOST = -708.0, 709.0
#: Adding this rounds a number to a whole one, which then stands in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**52
_LOG2_E = 1 / math.log(2)
#: The log of 2 in two parts, the first so short that its whole multiples are exact.
_LOG_2_HIGH, _LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
#: Pairs of an even and an odd term of Taylor's series, highest first. They reach float64's
#: precision within half the log of 2.
_TERMS = tuple((1 / math.factorial(k), 1 / math.factorial(k + 1)) for k in range(12, 0, -2))


@inlined
def _exp(x: float) -> float:
    """As ``2**n * exp(rest)``, where the power of 2 is written straight into a float's exponent."""
    within = _LEAST if x < _LEAST else _MOST if x > _MOST else x
    rounded = np.float64(within * _LOG2_E + _ROUNDER)
    n = rounded - _ROUNDER
    rest, even, odd = within - n * _LOG_2_HIGH - n * _LOG_2_LOW, 0.0, 0.0
    square = rest * rest
    for even_term, odd_term in _TERMS:  # Two sums, so that neither waits for the other.
        even, odd = even * square + even_term, odd * square + odd_term
    series = 1 + (rest + square * (even + rest * odd))
    power = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
    return float(0.0 if x < _LEAST else np.inf if x > _MOST else series * power)


@fusing_kernel
def _exp_in_place(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = _exp(values[i])


def exp_in_place(values: Floats) -> Floats:
    values = np.ascontiguousarray(values)
    _exp_in_place(values.reshape(-1))
    return values


@fusing_kernel
def two_classes(odds: Floats) -> Floats:
    """Both classes' probabilities (V, 2, n), from the odds (V, 1, n) against the second."""
    out = np.empty((len(odds), 2, odds.shape[2]))
    for v in range(len(odds)):
        for i in range(odds.shape[2]):
            out[v, 1, i] = 1 / (1 + odds[v, 0, i])
        for i in range(odds.shape[2]):
            out[v, 0, i] = 1 - out[v, 1, i]
    return out


@fusing_kernel
def two_classes_by_score(scores: Floats) -> Floats:
    """The same from the log-odds of the second class, with no array on the way."""
    out = np.empty((len(scores), 2, scores.shape[2]))
    for v in range(len(scores)):
        for i in range(scores.shape[2]):
            out[v, 1, i] = 1 / (1 + _exp(-scores[v, 0, i]))
        for i in range(scores.shape[2]):
            out[v, 0, i] = 1 - out[v, 1, i]
    return out
