"""Losses over a whole stack of outputs (V, C, n). Lower is better for all of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve._core.batch import Cells
from maskcurve._jit import inlined, kernel, summing_kernel
from maskcurve._types import Bools, Floats, Ints

ABSOLUTE, SQUARED, UNEQUAL, DROP = range(4)

type Rows = slice | Ints
ALL = slice(None)
#: Risks this close are tied, as in scikit-survival.
_TIED_RISK = 1e-8


@dataclass(frozen=True, eq=False)
class Pointwise:
    """A weighted mean over rows of ``sum(scale * gap(output, target))``, both shaped (C, n).

    Its methods take the outputs of some `rows`, and give those rows' part in the mean.
    """

    gap: int
    target: Floats
    scale: Floats
    weights: Floats

    @cached_property
    def _weighted(self) -> tuple[Floats, float]:
        """Each cell's weight, and their divisor. Equal weights are ones, which add exactly."""
        weights, size = self.weights / self.weights.max(), np.abs(self.scale).max()
        return self.scale / size * weights, float(weights.sum() / size)

    def _cells(self, rows: Rows) -> tuple[Floats, Floats]:
        return self.target[:, rows].ravel(), self._weighted[0][:, rows].ravel()

    def total(self, outputs: Floats, rows: Rows = ALL) -> Floats:
        out = np.empty(len(outputs))
        _totals(self.gap, _flat(outputs), *self._cells(rows), out)
        return out / self._weighted[1]

    def by_row(self, outputs: Floats, rows: Rows = ALL) -> Floats:
        out = np.empty((len(outputs), outputs.shape[2]))
        target, scale = (np.ascontiguousarray(each[:, rows]) for each in (self.target, self.scale))
        _by_row(self.gap, np.ascontiguousarray(outputs), target, scale, out)
        return out

    def between(self, outputs: Floats, before: Ints, after: Ints, rows: Rows) -> Floats:
        """The loss of each variant in `after`, with the one in `before` as its target."""
        out, weights = np.empty(len(before)), self._cells(rows)[1]
        _totals_between(self.gap, _flat(outputs), before, after, weights, out)
        return out / self._weighted[1]

    def along(self, start: Floats, changes: Floats, paths: Ints, rows: Rows) -> Floats:
        """The losses (R, L + 1) of outputs that take on ``changes[paths[r, j]]`` in turn."""
        assert self.gap != UNEQUAL  # A weight cannot go inside that gap.
        target, weights = self._cells(rows)
        weights = np.sqrt(weights) if self.gap == SQUARED else weights
        errors, out = (start.ravel() - target) * weights, np.empty((len(paths), paths.shape[1] + 1))
        _totals_along(self.gap, errors, _flat(changes) * weights, paths, out)
        out /= self._weighted[1]
        return out


def _flat(outputs: Floats) -> Floats:
    return np.ascontiguousarray(outputs).reshape(len(outputs), outputs.shape[1] * outputs.shape[2])


@dataclass(frozen=True, eq=False)
class Linearised:
    """A loss that is no mean over rows, given as the loss plus each row's first-order influence.

    The weighted mean of these values is the loss, and their spread gives its standard error.
    """

    by_row: Callable[[Floats], Floats]
    weights: Floats

    def total(self, outputs: Floats) -> Floats:
        total: Floats = np.einsum("vi,i->v", self.by_row(outputs), self.weights)
        return total


@dataclass(frozen=True, eq=False)
class Opaque:
    """Someone else's function of the outputs (C, M) of some cells.

    If it `reads_input`, it may change where the outputs do not.
    """

    on_cells: Callable[[Floats, Cells], float]
    weights: Floats
    reads_input: bool = False


type Loss = Pointwise | Linearised | Opaque


@inlined
def _gap(gap: int, output: float, target: float) -> float:
    change = target - output
    if gap == ABSOLUTE:
        return abs(change)
    if gap == SQUARED:
        return change * change
    if gap == UNEQUAL:
        return 1.0 if change != 0 else 0.0
    return change


@summing_kernel
def _totals(gap: int, outputs: Floats, target: Floats, weights: Floats, out: Floats) -> None:
    for v in range(len(outputs)):
        total = 0.0
        for i in range(len(target)):
            total += weights[i] * _gap(gap, outputs[v, i], target[i])
        out[v] = total


@summing_kernel
def _totals_between(
    gap: int, outputs: Floats, before: Ints, after: Ints, weights: Floats, out: Floats
) -> None:
    for e in range(len(before)):
        one, other, total = np.uint64(before[e]), np.uint64(after[e]), 0.0
        for i in range(len(weights)):
            total += weights[i] * _gap(gap, outputs[other, i], outputs[one, i])
        out[e] = total


@summing_kernel
def _totals_along(gap: int, start: Floats, changes: Floats, paths: Ints, out: Floats) -> None:
    errors = np.empty(len(start))
    for r in range(len(paths)):
        total = 0.0
        for i in range(len(start)):
            errors[i] = start[i]
            total += _gap(gap, start[i], 0.0)
        out[r, 0] = total
        for j in range(paths.shape[1]):
            change, total = np.uint64(paths[r, j]), 0.0
            for i in range(len(start)):
                error = errors[i] + changes[change, i]
                errors[i] = error
                total += _gap(gap, error, 0.0)
            out[r, j + 1] = total


@kernel
def _by_row(gap: int, outputs: Floats, target: Floats, scale: Floats, out: Floats) -> None:
    for v in range(outputs.shape[0]):
        for i in range(outputs.shape[2]):
            out[v, i] = scale[0, i] * _gap(gap, outputs[v, 0, i], target[0, i])
        for c in range(1, outputs.shape[1]):
            for i in range(outputs.shape[2]):
                out[v, i] += scale[c, i] * _gap(gap, outputs[v, c, i], target[c, i])


def _squared_errors(outputs: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    errors = outputs - y
    errors *= errors
    return errors, np.einsum("vci,i->vc", errors, weights)[..., None]


def _over_targets(values: Floats) -> Floats:
    mean: Floats = values[:, 0] if values.shape[1] == 1 else values.mean(axis=1)
    return mean


def rmse_by_row(outputs: Floats, y: Floats, weights: Floats) -> Floats:
    errors, mean = _squared_errors(outputs, y, weights)
    root = np.sqrt(mean)
    errors *= 0.5 / np.where(root > 0, root, 1)
    errors += root / 2
    return _over_targets(errors)


def unexplained_by_row(outputs: Floats, y: Floats, spread: Floats, weights: Floats) -> Floats:
    """One less R squared. `spread` is the squared distance of each y from its mean."""
    errors, mean = _squared_errors(outputs, y, weights)
    variance = (spread @ weights)[:, None]
    errors += mean * (1 - spread / variance)
    errors /= variance
    return _over_targets(errors)


def misordered_by_row(outputs: Floats, positive: Bools, weights: Floats) -> Floats:
    """One less the ROC area, averaged over the classes (C, n), each against the rest."""
    out = np.zeros((len(outputs), outputs.shape[2]))
    _misordered(outputs, np.argsort(outputs, axis=2), positive, weights, out)
    return out


@kernel
def _misordered(
    outputs: Floats, order: Ints, positive: Bools, weights: Floats, out: Floats
) -> None:
    n_variants, n_classes, n = outputs.shape
    wrong = np.empty(n)  # The share of the other class that each row is on the wrong side of.
    for c in range(n_classes):
        positives = negatives = 0.0
        for i in range(n):
            positives += weights[i] * positive[c, i]
            negatives += weights[i] * (not positive[c, i])
        for v in range(n_variants):
            scores, rising = outputs[v, c], order[v, c]
            positives_below = negatives_below = loss = 0.0
            start = 0
            while start < n:
                stop, tied_positives, tied_negatives = start, 0.0, 0.0
                while stop == start or (stop < n and scores[rising[stop]] == scores[rising[start]]):
                    i = rising[stop]
                    tied_positives += weights[i] * positive[c, i]
                    tied_negatives += weights[i] * (not positive[c, i])
                    stop += 1
                if_positive = 1 - (negatives_below + tied_negatives / 2) / negatives
                if_negative = (positives_below + tied_positives / 2) / positives
                for j in range(start, stop):
                    wrong[rising[j]] = if_positive if positive[c, rising[j]] else if_negative
                loss += tied_positives * if_positive / positives
                positives_below += tied_positives
                negatives_below += tied_negatives
                start = stop
            for i in range(n):
                share = positives if positive[c, i] else negatives
                out[v, i] += (loss + (wrong[i] - loss) / share) / n_classes


def discordant_by_row(outputs: Floats, events: Bools, times: Floats, weights: Floats) -> Floats:
    """One less Harrell's concordance of risks (V, 1, n) with survival times."""
    # An event can be compared with every row that outlasts it, or is censored at its very time.
    order = np.lexsort((~events, times))
    keys = 2 * np.unique(times, return_inverse=True)[1][order] + ~events[order]
    later = np.where(events[order], np.searchsorted(keys, keys, side="right"), len(keys))
    ordered = np.empty((len(outputs), len(order)))
    _discordant(outputs[:, 0].take(order, axis=1), later, weights[order], ordered)
    return ordered.take(np.argsort(order), axis=1)


@summing_kernel
def _discordant(risks: Floats, later: Ints, weights: Floats, out: Floats) -> None:
    """Row i is compared with the rows from ``later[i]`` on."""
    n = len(later)
    partners = np.zeros(n)  # The weight of the rows that each is compared with.
    for i in range(n):
        partners[i] += weights[later[i] :].sum()
        partners[later[i] :] += weights[i]
    pairs = (weights * partners).sum()
    for v in range(len(risks)):
        wrong = np.zeros(n)
        for i in range(n):
            others, shares, theirs = risks[v, later[i] :], weights[later[i] :], wrong[later[i] :]
            risk, weight, own = risks[v, i], weights[i], 0.0
            for j in range(len(others)):
                gap = others[j] - risk
                miss = 1.0 if gap > _TIED_RISK else 0.5 if gap >= -_TIED_RISK else 0.0
                own += shares[j] * miss
                theirs[j] += weight * miss
            wrong[i] += own
        loss = (weights * wrong).sum() / pairs
        for i in range(n):
            out[v, i] = loss + 2 * (wrong[i] - loss * partners[i]) / pairs
