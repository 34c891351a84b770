"""Class probabilities from pairwise ones, as libsvm gets them."""

import numpy as np

from maskcurve._jit import kernel
from maskcurve._types import Floats

_LANES = 256


@kernel
def couple(wins: Floats, out: Floats) -> None:
    """From the chance (pairs, M) that the first of each pair wins, to probabilities p (k, M).

    It minimises ``p' Q p`` a coordinate at a time. libsvm stops well short of the minimum, so its
    start and its stopping rule are part of the answer. Many rows step together, which vectorises;
    a row that has stopped takes steps of zero.
    """
    k, n_cells = out.shape
    Q, slope, p = np.empty((k, k, _LANES)), np.empty((k, _LANES)), np.empty((k, _LANES))
    value, going, step = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    for start in range(0, n_cells, _LANES):
        n, pair = min(_LANES, n_cells - start), 0
        for a in range(k):
            for i in range(n):
                p[a, i], Q[a, a, i] = 1 / k, 0.0
        for a in range(k):
            for b in range(a + 1, k):
                win = wins[pair, start : start + n]
                pair += 1
                for i in range(n):
                    Q[a, a, i] += (1 - win[i]) ** 2
                    Q[b, b, i] += win[i] ** 2
                    Q[a, b, i] = Q[b, a, i] = win[i] * (win[i] - 1)
        for _ in range(max(100, k)):
            _slopes(Q, p, n, slope, value)
            n_going = 0
            for i in range(n):
                going[i] = 0.0
            for a in range(k):
                for i in range(n):
                    far = abs(slope[a, i] - value[i]) >= 0.005 / k
                    going[i] = max(going[i], 1.0 * far)
                    n_going += far
            if not n_going:
                break
            for a in range(k):
                if a:
                    _slopes(Q, p, n, slope, value)
                for i in range(n):
                    move = going[i] * (value[i] - slope[a, i]) / Q[a, a, i]
                    p[a, i] += move
                    step[i] = 1 / (1 + move)
                for b in range(k):
                    for i in range(n):
                        p[b, i] *= step[i]
        for a in range(k):
            cells = out[a, start : start + n]
            for i in range(n):
                cells[i] = p[a, i] + 0.0 * Q[a, a, i]  # A row in doubt stays NaN.


@kernel
def _slopes(Q: Floats, p: Floats, n: int, slope: Floats, value: Floats) -> None:
    """``Q p`` and ``p' Q p`` for each row."""
    for i in range(n):
        value[i] = 0.0
    for a in range(len(p)):
        for i in range(n):
            slope[a, i] = Q[a, 0, i] * p[0, i]
        for b in range(1, len(p)):
            for i in range(n):
                slope[a, i] += Q[a, b, i] * p[b, i]
        for i in range(n):
            value[i] += p[a, i] * slope[a, i]
