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
#: Of Taylor's series, highest power first. They reach float64's precision within half the log of 2.
_TERMS = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


@inlined
def _exp(x: float) -> float:
    """As ``2**n * exp(rest)``, where the power of 2 is written straight into a float's exponent."""
    within = _LEAST if x < _LEAST else _MOST if x > _MOST else x
    rounded = np.float64(within * _LOG2_E + _ROUNDER)
    n = rounded - _ROUNDER
    rest, series = within - n * _LOG_2_HIGH - n * _LOG_2_LOW, 0.0
    for term in _TERMS:
        series = series * rest + term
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
def two_classes(log_odds: Floats) -> Floats:
    """Both classes' probabilities (V, 2, n), from the log-odds (V, 1, n) of the second."""
    n_variants, _, n = log_odds.shape
    second, flat = np.empty(n_variants * n), log_odds.reshape(-1)
    for i in range(len(flat)):
        second[i] = 1 / (1 + _exp(-flat[i]))
    out = np.empty((n_variants, 2, n))
    for v in range(n_variants):
        own = second[v * n : (v + 1) * n]
        for i in range(n):
            out[v, 0, i], out[v, 1, i] = 1 - own[i], own[i]
    return out
