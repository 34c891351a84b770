"""Losses over a whole stack of outputs (V, C, n). Lower is better for all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskcurve._jit import inlined, kernel, summing_kernel
from maskcurve._types import Bools, Floats, Ints

ABSOLUTE, SQUARED, UNEQUAL, DROP = range(4)


@dataclass(frozen=True, eq=False)
class Pointwise:
    """A weighted mean over rows of ``sum(scale * gap(output, target))``, both shaped (C, n)."""

    gap: int
    target: Floats
    scale: Floats
    weights: Floats

    @cached_property
    def _cells(self) -> tuple[Floats, float]:
        """Weights and their divisor. Equal weights are ones, so whole numbers add exactly."""
        weights, size = self.weights / self.weights.max(), np.abs(self.scale).max()
        return (self.scale / size * weights).ravel(), float(weights.sum() / size)

    def total(self, outputs: Floats) -> Floats:
        out, (weights, divisor) = np.empty(len(outputs)), self._cells
        _totals(self.gap, outputs.reshape(len(outputs), -1), self.target.ravel(), weights, out)
        return out / divisor

    def by_row(self, outputs: Floats) -> Floats:
        out = np.empty((len(outputs), outputs.shape[2]))
        _by_row(self.gap, outputs, self.target, self.scale, out)
        return out

    def take(self, rows: Ints) -> "Pointwise":
        return replace(
            self,
            target=self.target.take(rows, axis=1),
            scale=self.scale.take(rows, axis=1),
            weights=self.weights[rows],
        )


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
    """Someone else's function: ``on_rows(outputs (C, m), rows (m,))``, one variant at a time."""

    on_rows: Callable[[Floats, Ints], float]
    weights: Floats

    def total(self, outputs: Floats) -> Floats:
        rows = np.arange(outputs.shape[2])
        return np.array([self.on_rows(variant, rows) for variant in outputs])


Loss = Pointwise | Linearised | Opaque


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


@kernel
def _by_row(gap: int, outputs: Floats, target: Floats, scale: Floats, out: Floats) -> None:
    for v in range(outputs.shape[0]):
        for i in range(outputs.shape[2]):
            out[v, i] = 0.0
        for c in range(outputs.shape[1]):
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
