"""Errors over the choice of rows: 95% intervals and p-values.

A *unit* is what counts as one independent observation: a row, or a group of replicates.
"""

from typing import NamedTuple

import numpy as np

from maskcurve._core.spans import cut, how_many, spans
from maskcurve._jit import summing_kernel
from maskcurve._types import Floats, Ints

_RESAMPLES = 2000
#: More units than this are resampled in this many random lots, whose sums vary just as much.
_MOST_RESAMPLED = 2048
_DRAWN_AT_ONCE = 2**16


def t_quantile(n_units: int) -> float:
    """Student's multiplier for a mean of `n_units` values; NaN for a single one."""
    from scipy.special import stdtrit

    return float(stdtrit(n_units - 1, 0.975))


class Errors(NamedTuple):
    """Standard errors, and how many units they come from."""

    sizes: Floats
    n_units: int

    @classmethod
    def of_sums(cls, parts: Floats) -> Errors:
        """Of the sum of each row of independent parts, which it overwrites."""
        n_units = parts.shape[1]
        if n_units < 2:
            return cls(np.full(len(parts), np.nan), n_units)
        parts -= parts.mean(axis=1, keepdims=True)
        squares = np.einsum("zu,zu->z", parts, parts)
        return cls(np.sqrt(squares * n_units / (n_units - 1)), n_units)

    def margins(self) -> Floats:
        return t_quantile(self.n_units) * self.sizes

    def p_values(self, estimates: Floats) -> Floats:
        """One-sided, for a true value of zero or less. An estimate of exactly zero gets 1."""
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            values: Floats = stdtr(self.n_units - 1, -estimates / self.sizes)
        values[(estimates == 0) & (self.sizes == 0)] = 1
        return values


@summing_kernel
def share_out(
    changes: Floats, weights: Floats, takers: Ints, givers: Ints, scores: Floats, parts: Floats
) -> None:
    """Add the rows' changes (Z, R, m) to the scores (Z, R), and to the units' parts (Z, units).

    A unit has two parts in a score: it takes other rows' values, and gives its own away.
    """
    n_zones, n_repeats, n_rows = changes.shape
    taken = np.empty(n_rows)
    for z in range(n_zones):
        part = parts[z]
        taken[:] = 0.0
        for r in range(n_repeats):
            change, score = changes[z, r], 0.0
            for i in range(n_rows):
                change[i] *= weights[i]
                score += change[i]
                taken[i] += change[i]
            scores[z, r] += score
            for i in range(n_rows):
                part[np.uint64(givers[r, i])] += change[i]
        for i in range(n_rows):
            part[np.uint64(takers[i])] += taken[i]


def unit_means(values: Floats, weights: Floats, units: Ints) -> tuple[Floats, Floats]:
    """From values (L, n) to weighted means (L, units), and the units' weights."""
    totals = np.bincount(units, weights).astype(np.float64)
    sums = np.array([np.bincount(units, each * weights) for each in values])
    return sums[:, totals > 0] / totals[totals > 0], totals[totals > 0]


def lots(n_units: int, most: int, rng: np.random.Generator) -> Ints:
    """Deal units out at random, into `most` lots or one each."""
    return rng.permutation(n_units) % most


def bootstrap(values: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
    """Weighted means (L, resamples) of values (L, units), each resample shared by all L."""
    if len(weights) > _MOST_RESAMPLED:
        values, weights = unit_means(values, weights, lots(len(weights), _MOST_RESAMPLED, rng))
    n_units = len(weights)
    weighted = np.vstack([weights, values * weights])
    sums = np.empty((len(weighted), _RESAMPLES))
    for block in spans(range(_RESAMPLES), how_many(_DRAWN_AT_ONCE, n_units)):
        drawn = rng.integers(n_units, size=(len(block), n_units))
        sums[:, cut(block)] = [row[drawn].sum(axis=1) for row in weighted]
    means: Floats = sums[1:] / sums[0]
    return means


def percentile_interval(resampled: Floats, n_units: int) -> tuple[float, float]:
    """The percentile interval, widened as Student's is, since it runs short on few units."""
    from scipy.special import ndtr

    if n_units < 2:
        return np.nan, np.nan
    tail = float(ndtr(-t_quantile(n_units) * np.sqrt(n_units / (n_units - 1))))
    low, high = np.quantile(resampled, [tail, 1 - tail])
    return float(low), float(high)
