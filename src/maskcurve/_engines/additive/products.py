"""An RBF kernel is a product of one factor for each zone, so variants need no exponentials."""

import numpy as np

from maskcurve._core.batch import Batch
from maskcurve._core.data import Data
from maskcurve._core.spans import cut, even_spans, how_many
from maskcurve._engines.additive.form import Form
from maskcurve._engines.exponentials import exp_in_place
from maskcurve._jit import summing_kernel
from maskcurve._types import Floats, Ints

#: Support vectors are taken a few at a time, so that all the donors' factors stay in cache.
_FACTOR_BYTES, _FEWEST_VECTORS = 2**19, 32


def shuffled_changes(form: Form, data: Data, batch: Batch, room: float) -> Floats:
    """What a batch of shuffles adds to the scores: shape (zones, repeats, C, rows).

    `data` is measured as the form's distances are. Each donor's factor is worked out once, and
    serves every repeat.
    """
    assert form.readout is not None and form.curvature is not None
    assert isinstance(batch.zones, range) and batch.donors is not None
    own, gamma, readout = data.X[cut(batch.rows)], -form.curvature[0], form.readout.matrix
    lengths, zones = np.einsum("ij,ij->i", own, own)[:, None], data.layout.zones
    changes = np.zeros((len(batch.zones), len(batch.donors), readout.shape[1], len(own)))
    vector_bytes = 8 * len(data.donor)
    size = max(_FEWEST_VECTORS, how_many(_FACTOR_BYTES, vector_bytes))
    for block in even_spans(range(len(readout)), min(size, how_many(room / 4, vector_bytes))):
        weights, shares = form.weights[:, cut(block)], readout[cut(block)].T.copy()
        whole = own @ weights + form.bias[cut(block)] - gamma * lengths
        vectors = weights / (2 * gamma)
        given, rest = np.empty((len(data.donor), len(block))), np.empty_like(whole)
        kept = given[cut(batch.rows)] if data.donor is data.X else np.empty_like(whole)
        for columns, out in zip(map(zones.get, batch.zones), changes, strict=True):
            _exponents(data.donor, columns, vectors, gamma, given)
            if data.donor is not data.X:
                _exponents(own, columns, vectors, gamma, kept)
            exp_in_place(np.subtract(whole, kept, out=rest))
            for factors in (given,) if data.donor is data.X else (given, kept):
                exp_in_place(factors)
            _add_swaps(rest, kept, given, batch.donors, shares, out)
    return changes


@summing_kernel
def _exponents(rows: Floats, columns: Ints, vectors: Floats, gamma: float, out: Floats) -> None:
    """``-gamma`` times each row's squared distance from each vector (p, H), in `columns`."""
    for i in range(len(rows)):
        for h in range(out.shape[1]):
            out[i, h] = 0.0
        for j in range(len(columns)):
            column = np.uint64(columns[j])
            value = rows[i, column]
            for h in range(out.shape[1]):
                out[i, h] -= gamma * (value - vectors[column, h]) ** 2


@summing_kernel
def _add_swaps(
    rest: Floats, kept: Floats, given: Floats, donors: Ints, readout: Floats, out: Floats
) -> None:
    """Add to `out` (R, C, m) what it does to swap a row's `kept` factors for its donor's."""
    weighted = np.empty(rest.shape[1])
    for i in range(len(rest)):
        for c in range(len(readout)):
            for h in range(len(weighted)):
                weighted[h] = rest[i, h] * readout[c, h]
            for r in range(len(donors)):
                donor, change = np.uint64(donors[r, i]), 0.0
                for h in range(len(weighted)):
                    change += weighted[h] * (given[donor, h] - kept[i, h])
                out[r, c, i] += change


@summing_kernel
def scores_along(
    base: Floats, factors: Floats, pieces: Ints, shortest: int, readout: Floats, out: Floats
) -> None:
    """Scores (m, variants, C) along paths of pieces (R, 1 or m, L).

    It takes a row at a time, whose factors (pieces, H) then stay in cache for all the paths.
    """
    n_paths, m, length = pieces.shape
    n_scores, size = readout.shape
    values, totals, n_prefixes = np.empty(size), np.empty(length + 2), length + 1 - shortest
    for i in range(len(base)):
        own = factors[i].copy()  # Numba aligns its arrays to vectors, and NumPy does not.
        for r in range(n_paths):
            for c in range(n_scores):
                total = 0.0
                for h in range(size):
                    values[h] = base[i, h] * readout[c, h]
                    total += values[h]
                totals[0], path = total, pieces[r, i % m]
                # Two steps to a pass, since loads and stores set the pace. An odd last is spare.
                for j in range(0, length, 2):
                    one, two = np.uint64(path[j]), np.uint64(path[min(j + 1, length - 1)])
                    first = second = 0.0
                    for h in range(size):
                        value = values[h] * own[one, h]
                        values[h] = later = value * own[two, h]
                        first += value
                        second += later
                    totals[j + 1], totals[j + 2] = first, second
                for j in range(n_prefixes):
                    out[i, r * n_prefixes + j, c] = totals[shortest + j]
