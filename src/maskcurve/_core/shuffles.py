"""Row permutations, and the importances and standard errors that come of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from maskcurve._core.losses import Opaque
from maskcurve._core.metric import Metric
from maskcurve._core.scorer import Scorer
from maskcurve._core.variants import Outputs, Shuffled, spans
from maskcurve._jit import summing_kernel
from maskcurve._types import Floats, Ints

#: An opaque loss has no value for a single row, so its error comes from this many folds of rows.
_FOLDS = 8
#: Repeats that a fold pools. It is fixed, so that no interval depends on the size of a batch.
POOLED = 10


@dataclass(frozen=True, eq=False)
class Permutations:
    """The `given` permutations, or random ones from `seed` that stay within `strata`."""

    count: int
    n_rows: int
    seed: int = 0
    strata: Ints | None = None
    given: Ints | None = None

    def blocks(self, size: int) -> Iterator[tuple[range, Ints]]:
        rng = np.random.default_rng(self.seed)
        for repeats in spans(range(self.count), size):
            if self.given is not None:
                block = np.array(self.given[repeats.start : repeats.stop], np.intp, order="C")
            else:
                block = np.tile(np.arange(self.n_rows), (len(repeats), 1))
                rng.permuted(block, axis=1, out=block)
            if self.strata is not None:
                grouped = np.argsort(self.strata[block], axis=1, kind="stable")
                places = np.argsort(self.strata, kind="stable")
                block[:, places] = np.take_along_axis(block, grouped, axis=1)
            yield repeats, block


class Shares(NamedTuple):
    """One metric's scores (zones, repeats), and each row's or fold's summed part in them."""

    scores: Floats
    parts: Floats


def shuffle_scores(
    scorer: Scorer, variants: Shuffled, outputs: Outputs
) -> tuple[range, range, list[Shares]]:
    """The batch's zones and repeats, and the shares of each metric."""
    return (
        variants.zones,
        variants.repeats,
        [
            (_by_fold if isinstance(metric.loss, Opaque) else _by_row)(
                metric, variants, outputs.values[metric.method]
            )
            for metric in scorer.metrics
        ],
    )


def standard_error(parts: Floats, n_repeats: int) -> Floats:
    """Of each zone's mean score, from its parts summed over all repeats."""
    n_parts = parts.shape[1]
    if n_parts < 2:
        return np.full(len(parts), np.nan)
    error: Floats = np.sqrt(parts.var(axis=1, ddof=1) * n_parts) / n_repeats
    return error


def _by_row(metric: Metric, variants: Shuffled, outputs: Floats) -> Shares:
    n_zones, (n_repeats, n_rows) = len(variants.zones), variants.permutations.shape
    changes = metric.row_scores(outputs).reshape(n_zones, n_repeats, n_rows)
    shares = Shares(np.empty((n_zones, n_repeats)), np.zeros((n_zones, n_rows)))
    _share_out(changes, variants.permutations, metric.loss.weights, *shares)
    metric.checked(shares.scores)
    return shares


@summing_kernel
def _share_out(
    changes: Floats, permutations: Ints, weights: Floats, scores: Floats, parts: Floats
) -> None:
    """A row has two parts in a score: it takes another row's values, and gives its own away."""
    n_zones, n_repeats, n_rows = changes.shape
    for z in range(n_zones):
        part = parts[z]
        for r in range(n_repeats):
            change, donors = changes[z, r], permutations[r]
            score = 0.0
            for i in range(n_rows):
                score += weights[i] * change[i]
            scores[z, r] = score
            for i in range(n_rows):
                change[i] = weights[i] * (change[i] - score)
                part[i] += change[i]
            for i in range(n_rows):
                part[np.uint64(donors[i])] += change[i]


def _by_fold(metric: Metric, variants: Shuffled, outputs: Floats) -> Shares:
    """Score the cells that each fold takes part in, as taker or giver, pooled over repeats."""
    assert isinstance(metric.loss, Opaque)
    n_zones, (n_repeats, n_rows) = len(variants.zones), variants.permutations.shape
    scores = metric.scores(outputs).reshape(n_zones, n_repeats)
    viewed = metric.view(outputs).reshape(n_zones, n_repeats, -1, n_rows)
    moved = np.flatnonzero((viewed != metric.unmasked).any(axis=(1, 2, 3)))
    n_folds = min(_FOLDS, n_rows)
    fold_of = np.random.default_rng(0).permutation(n_rows) % n_folds
    parts = np.zeros((n_zones, n_folds))
    for pool, fold in product(spans(range(n_repeats), POOLED), range(n_folds if len(moved) else 0)):
        donors = variants.permutations[pool.start : pool.stop]
        _, repeats, rows = np.nonzero(np.broadcast_arrays(fold_of == fold, fold_of[donors] == fold))
        try:
            before = metric.loss.on_rows(metric.unmasked[0][:, rows], rows)
            for z in moved:
                after = metric.loss.on_rows(viewed[z, pool.start + repeats, :, rows].T, rows)
                parts[z, fold] += len(pool) * (after - before)
        except ValueError:  # Undefined on so few rows, for want of a class say: no interval.
            parts[moved, fold] = np.nan
    return Shares(scores, parts * (2 / n_folds))
