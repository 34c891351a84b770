"""The scores of shuffled zones, and each unit's part in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from maskcurve._core.batch import UNMASKED, Batch
from maskcurve._core.budget import MIB
from maskcurve._core.engine import Traits, row_runs, variant_runs
from maskcurve._core.intervals import Errors, lots, share_out
from maskcurve._core.spans import cut, how_many
from maskcurve._evaluation.evaluator import Evaluator
from maskcurve._evaluation.opening import Workload, open_evaluator
from maskcurve._evaluation.problem import Problem
from maskcurve._evaluation.scorer import Scorer
from maskcurve._metrics.losses import Opaque
from maskcurve._metrics.metric import Metric
from maskcurve._types import Floats, Ints

#: Repeats in a batch at most, and the memory for those that are drawn at a time.
_MOST_REPEATS, _DRAWN_BYTES = 64, 128 * MIB
#: Someone else's metric has no value for one row, so its error comes from lots of rows. There are
#: no more lots than repeats, where that leaves enough, so that it costs less than the scores do.
_FEWEST_LOTS, _MOST_LOTS = 5, 8
#: A lot is scored as taker under this many repeats, and as giver under as many others.
_POOLED = 3
#: Across folds, a chance likeness of two rows counts twice: each is tested by a model that has
#: learned the other. For a zone with no effect that is all of the variance, which it doubles.
_CROSSED_VARIANCE = 2
#: Past this ratio, the unseen rows' variance is too small to be measured.
_MOST_MEMORISED = 100

#: The row permutations (R, rows of X) of a study, in runs of a given size.
type Drawn = Callable[[int], Iterator[tuple[range, Ints]]]
#: From a run of repeats and the rows of X that give (R, m) to a run of judged rows, to donor rows.
type DonorRows = Callable[[range, Ints, range], Ints]
#: The rows' changes (Z, R, m) under a metric; or its scores (Z, R) and the lots' parts.
type _Values = Floats | tuple[Floats, Floats]


def rows_of_X(repeats: range, givers: Ints, rows: range) -> Ints:
    """For a donor that is X itself."""
    return givers


class _Where(NamedTuple):
    """`givers` (R, n) are the units that give to each judged row."""

    zones: range
    repeats: range
    rows: range
    givers: Ints


class Shuffled(NamedTuple):
    """For each metric: the scores (zones, repeats), and the units' parts in their sum.

    `moves` (metrics, 2, zones, rows) sums `_moves` over the repeats. It has no rows unless the
    problem `_shares_noise`.
    """

    evaluator: Evaluator
    scores: list[Floats]
    parts: list[Floats]
    moves: Floats


def shuffle(
    problem: Problem, n_repeats: int, drawn: Drawn, units: Ints, donor_rows: DonorRows = rows_of_X
) -> Shuffled:
    """`units` numbers the unit of each row of X."""
    n_zones, n_units, takers = problem.n_zones, int(units.max()) + 1, units[problem.rows_of_X]
    plan = _Plan(problem, n_repeats, drawn, units, donor_rows)
    n_variants = n_zones * n_repeats
    evaluator = open_evaluator(problem, Workload(n_variants, lambda t: next(plan.batches(t))[1]))
    metrics, weights = evaluator.scorer.metrics, problem.target.weights
    n_lots = min(n_units, _MOST_LOTS, n_repeats if n_repeats >= _FEWEST_LOTS else _MOST_LOTS)
    opaque = [isinstance(metric.loss, Opaque) for metric in metrics]
    scores: list[Floats] = [np.zeros((n_zones, n_repeats)) for _ in metrics]
    parts: list[Floats] = [np.zeros((n_zones, n_lots if each else n_units)) for each in opaque]
    shared = _shares_noise(problem)
    moves = np.zeros((len(metrics), 2, n_zones, len(problem.rows) * shared))
    reduce = _Reduce(_Lots.of(plan, n_lots) if any(opaque) else None, shared)
    batches = plan.batches(evaluator.traits)
    for where, (values, moved) in evaluator.map(reduce, batches, n_variants):
        zones, repeats, rows = cut(where.zones), cut(where.repeats), cut(where.rows)
        if shared:
            moves[..., zones, rows] += moved
        last = where.zones.stop == n_zones and where.rows.stop == len(problem.rows)
        for metric, own, sums, shares in zip(metrics, values, scores, parts, strict=True):
            if isinstance(own, tuple):
                sums[zones, repeats] = own[0]
                shares[zones] += own[1] * n_repeats
                continue
            givers, part = np.ascontiguousarray(where.givers[:, rows]), np.zeros(own.shape[:2])
            share_out(own, weights[rows], takers[rows], givers, part, shares[zones])
            sums[zones, repeats] += metric.checked(part)
            if last:
                _centre(shares, sums[:, repeats], weights, takers, where.givers)
    return Shuffled(evaluator, scores, parts, moves)


def _shares_noise(problem: Problem) -> bool:
    """Whether the y that judges one fold has helped to fit another."""
    return problem.crossed and problem.target.y is not None


def _centre(parts: Floats, scores: Floats, weights: Floats, takers: Ints, givers: Ints) -> None:
    """Take from each unit's part what its weight alone would give it of these repeats' scores."""
    n_units = parts.shape[1]
    if (
        n_units == len(weights)
        and weights.min() == weights.max()
        and np.bincount(takers).max() == 1
    ):
        return  # That is the same for all.
    taking = np.bincount(takers, weights, n_units)
    for of_repeat, giving in zip(scores.T, givers, strict=True):
        parts -= np.outer(of_repeat, taking + np.bincount(giving, weights, n_units))


def errors_of(problem: Problem, found: Shuffled, metric: int) -> Errors:
    """Of each zone's mean score."""
    sizes, n_units = Errors.of_sums(found.parts[metric])
    n_repeats = found.scores[metric].shape[1]
    if _shares_noise(problem):
        memorised = _memorised(found.moves[metric], problem.target.weights, n_repeats)
        sizes *= np.sqrt(_CROSSED_VARIANCE * memorised)
    if n_repeats == 1:  # One shuffle that moved nothing is no proof that none would.
        sizes[sizes == 0] = np.nan
    return Errors(sizes / n_repeats, n_units)


def _moves(metric: Metric, outputs: Floats, batch: Batch) -> Floats:
    """The changes in each row's output, and their squares, summed over repeats: (2, zones, rows).

    Several outputs are mixed into one, with weights under which probabilities do not cancel.
    """
    mix = np.cos(np.arange(outputs.shape[1]))
    changes = np.einsum("c,vcm->vm", mix, outputs - metric.unmasked.values[:, cut(batch.rows)])
    changes = changes.reshape(len(batch.zones), -1, len(batch.rows))
    return np.array([changes.sum(axis=1), np.einsum("zrm,zrm->zm", changes, changes)])


def _memorised(moves: Floats, weights: Floats, n_repeats: int) -> Floats | float:
    """How many times more the outputs vary with the donors' values than with the rows' own.

    Most donors are a fold's training rows. A model with more columns than rows has learned their
    noise, so their values worsen its fit even in a zone with no effect.
    """
    if n_repeats == 1:
        return 1.0
    squares, of_means = moves[1] @ weights, moves[0] ** 2 @ weights / n_repeats
    of_donors = (squares - of_means) * n_repeats / (n_repeats - 1)
    of_own = np.maximum(squares - of_donors, of_donors / _MOST_MEMORISED)
    ratios: Floats = np.divide(of_donors, of_own, out=np.ones_like(of_own), where=of_own > 0)
    return ratios.clip(1)


@dataclass(frozen=True, eq=False)
class _Plan:
    problem: Problem
    n_repeats: int
    drawn: Drawn
    units: Ints
    donor_rows: DonorRows
    _only_draw: list[tuple[range, Ints, Ints]] = field(default_factory=list)

    def draws(self, size: int) -> Iterator[tuple[range, Ints, Ints]]:
        """Repeats, with the row of X that gives to each judged row, and that row's unit."""
        if size >= self.n_repeats and self._only_draw:
            yield from self._only_draw
            return
        rows, n_rows = self.problem.rows_of_X, len(self.units)
        every = len(rows) == n_rows and np.array_equal(rows, np.arange(n_rows))
        grouped = not np.array_equal(self.units, np.arange(n_rows))
        for repeats, permutations in self.drawn(size):
            givers = permutations if every else permutations.take(rows, axis=1)
            draw = repeats, givers, self.units[givers] if grouped else givers
            if size >= self.n_repeats:
                self._only_draw.append(draw)
            yield draw

    def batches(self, traits: Traits) -> Iterator[tuple[_Where, Batch]]:
        problem, n_variants = self.problem, self.problem.n_zones * self.n_repeats
        runs = row_runs(traits, n_variants, problem.rows, len(problem.rows) * problem.by_rows)
        size = self.n_repeats
        if n_variants * len(problem.rows) > traits.one_call:
            affordable = how_many(min(problem.budget.draws, _DRAWN_BYTES), 8 * len(self.units))
            in_a_batch = how_many(problem.budget.outputs, 8 * traits.width * len(runs[0]))
            size = min(_MOST_REPEATS, affordable, in_a_batch)
            size = size if problem.by_rows else max(size, 2 * _POOLED)
        for repeats, givers, units in self.draws(size):
            for rows in runs:
                donors = np.ascontiguousarray(self.donor_rows(repeats, givers[:, cut(rows)], rows))
                for zones in variant_runs(traits, problem.n_zones, rows, len(repeats)):
                    yield _Where(zones, repeats, rows, units), Batch(rows, zones, donors)


@dataclass(frozen=True, eq=False)
class _Lots:
    """For each lot of units, the repeats and rows of the cells that it takes or gives in.

    They are cells of the study's first repeats, which have these `donors`.
    """

    cells: list[tuple[Ints, Ints]]
    donors: Ints
    _before: dict[tuple[int, int], float] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: _Plan, n_lots: int) -> _Lots:
        repeats, givers, units = next(plan.draws(2 * _POOLED))
        lot_of = lots(int(plan.units.max()) + 1, n_lots, np.random.default_rng(0))
        pooled = max(1, min(_POOLED, len(repeats) // 2))
        used = np.arange(2 * pooled) % len(repeats)
        takers = np.tile(plan.units[plan.problem.rows_of_X], (pooled, 1))
        owners = lot_of[np.vstack([takers, units[used[pooled:]]])]
        cells = [np.nonzero(owners == lot) for lot in range(n_lots)]
        donors = plan.donor_rows(repeats, givers, plan.problem.rows)
        return cls([(used[turns], rows) for turns, rows in cells], donors)

    def parts(self, number: int, metric: Metric, batch: Batch, outputs: Floats) -> Floats:
        """Each lot's part (zones, lots) in a mean score; zeros for a batch of later repeats."""
        assert batch.donors is not None
        n_zones, n_repeats = len(batch.zones), len(batch.donors)
        parts = np.zeros((n_zones, len(self.cells)))
        if not np.array_equal(batch.donors[: len(self.donors)], self.donors):
            return parts
        viewed = metric.view(outputs, cut(batch.rows))
        moved = np.flatnonzero(metric.moved(viewed).reshape(n_zones, -1).any(axis=1))
        for lot, (repeats, rows) in enumerate(self.cells if len(moved) else ()):
            on_lot = partial(metric.on_cells, batch=batch, rows=rows)
            try:
                if (number, lot) not in self._before:
                    self._before[number, lot] = on_lot(metric.viewed[0][:, rows], variants=UNMASKED)
                for z in moved:
                    variants = z * n_repeats + repeats
                    after = on_lot(viewed[variants, :, rows].T, variants=variants)
                    parts[z, lot] = after - self._before[number, lot]
            except Exception:  # Undefined on so few rows, for want of a class say: no interval.
                parts[moved, lot] = np.nan
        return parts * (2 / len(self.cells))


@dataclass(frozen=True, eq=False)
class _Reduce:
    lots: _Lots | None
    with_moves: bool

    def __call__(self, scorer: Scorer, batch: Batch) -> tuple[list[_Values], list[Floats]]:
        outputs, n_zones = scorer.outputs(batch), len(batch.zones)
        values: list[_Values] = []
        moves = [_moves(m, outputs[m.method], batch) for m in scorer.metrics if self.with_moves]
        for number, metric in enumerate(scorer.metrics):
            own = outputs[metric.method]
            if isinstance(metric.loss, Opaque):
                assert self.lots is not None
                scores = metric.scores(own, batch).reshape(n_zones, -1)
                values.append((scores, self.lots.parts(number, metric, batch, own)))
            else:
                changes = metric.row_scores(own, cut(batch.rows))
                values.append(changes.reshape(n_zones, -1, len(batch.rows)))
        return values, moves
