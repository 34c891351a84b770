"""A metric bound to a study: it turns outputs into scores, where higher is a larger effect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.batch import Batch, Cells
from maskcurve._core.rounding import DOUBLE, TIE_EPSILONS, Precision
from maskcurve._core.spans import cut
from maskcurve._metrics.close_calls import CloseCalls
from maskcurve._metrics.losses import ALL, Linearised, Loss, Opaque, Pointwise, Rows
from maskcurve._types import Bools, Floats, Ints

#: Brings the outputs (V, C, m) of some rows to the form that a loss reads.
type View = Callable[[Floats, Rows], Floats]


@dataclass(frozen=True)
class Pick:
    """The view that keeps one output or several, or with no `index` all of them."""

    index: int | range | None = None

    def __call__(self, outputs: Floats, rows: Rows = ALL) -> Floats:
        return outputs if self.index is None else outputs.take(np.ravel(self.index), axis=1)


@dataclass(frozen=True, eq=False)
class Unmasked:
    """A method's outputs (C, n) on X itself, the dtype that they came in, and their rounding."""

    method: str
    values: Floats
    dtype: np.dtype[Any]
    precision: Precision
    noise: Floats
    jitter: Floats

    @property
    def whole_numbers(self) -> bool:
        return bool((self.values == np.rint(self.values)).all())

    @property
    def like_probabilities(self) -> bool:
        return bool(self.values.min() >= -1e-6 and self.values.max() <= 1 + 1e-6)


class Rounding(NamedTuple):
    """How the rounding of the outputs, `noise` for each row, reaches a loss.

    `eps` is the loss's own. A `quadratic` loss is as much rougher as its errors are large.
    """

    noise: Floats | float
    eps: float = DOUBLE
    quadratic: bool = False

    def of(self, loss: Any, noise: Any) -> Any:
        return TIE_EPSILONS * (noise * (2 * loss**0.5 if self.quadratic else 1) + self.eps * loss)


@dataclass(frozen=True, eq=False)
class Metric:
    """A loss on a view of one method's outputs.

    Attributes
    ----------
    offset, sign : float
        The metric's usual value, as people quote it, is ``offset + sign * loss``.
    stepwise : bool
        Whether a curve sums the losses from each variant to the next.
    constant_loss : float
        What the best constant prediction would get; NaN where that has no meaning.
    close_calls : function, optional
        Finds the cells where rounding could decide the loss.
    """

    name: str
    unmasked: Unmasked
    view: View
    loss: Loss
    rounding: Rounding
    offset: float = 0.0
    sign: float = 1.0
    stepwise: bool = False
    constant_loss: float = np.nan
    close_calls: CloseCalls | None = None

    @property
    def method(self) -> str:
        return self.unmasked.method

    @property
    def by_rows(self) -> bool:
        """Whether it is a mean over rows, so that a batch need not hold them all."""
        return isinstance(self.loss, Pointwise)

    @property
    def follows_changes(self) -> bool:
        """Whether `along` can serve it."""
        return self.by_rows and isinstance(self.view, Pick) and self.close_calls is None

    @cached_property
    def viewed(self) -> Floats:
        """The unmasked outputs as the loss reads them, as a stack of one."""
        return self.view(self.unmasked.values[None], ALL)

    @cached_property
    def baseline_loss(self) -> float:
        if not isinstance(self.loss, Opaque):
            return float(self.loss.total(self.viewed)[0])
        return self.loss.on_cells(self.viewed[0], Cells.all_unmasked(self.viewed.shape[2]))

    @property
    def baseline_value(self) -> float:
        return self.offset + self.sign * self.baseline_loss

    @cached_property
    def _baseline_by_row(self) -> Floats:
        assert not isinstance(self.loss, Opaque)
        return self.loss.by_row(self.viewed)

    def on_cells(self, viewed: Floats, batch: Batch, variants: Ints | int, rows: Ints) -> float:
        """An opaque loss of some cells."""
        assert isinstance(self.loss, Opaque)
        return self.loss.on_cells(viewed, Cells(batch, np.broadcast_to(variants, rows.shape), rows))

    def moved(self, viewed: Floats) -> Bools:
        """Which variants an opaque loss, which is dear, has to be called on."""
        assert isinstance(self.loss, Opaque)
        moved: Bools = np.any(viewed != self.viewed, axis=(1, 2)) | self.loss.reads_input
        return moved

    def scores(self, outputs: Floats, batch: Batch) -> Floats:
        """Shape (V,): the part that the batch's rows have in the scores."""
        loss, rows = self.loss, cut(batch.rows)
        viewed = self.view(outputs, rows)
        scores: Floats
        if isinstance(loss, Pointwise):
            scores = loss.total(viewed, rows) - loss.total(self.viewed[..., rows], rows)
        elif isinstance(loss, Linearised):
            scores = loss.total(viewed) - self.baseline_loss
        else:
            scores, every = np.zeros(len(viewed)), np.arange(viewed.shape[2])
            for v in np.flatnonzero(self.moved(viewed)).tolist():
                scores[v] = self.on_cells(viewed[v], batch, v, every) - self.baseline_loss
        return self.checked(scores)

    def row_scores(self, outputs: Floats, rows: Rows) -> Floats:
        """Shape (V, m), with the scores as their weighted means."""
        loss, viewed = self.loss, self.view(outputs, rows)
        assert not isinstance(loss, Opaque)
        scores = loss.by_row(viewed, rows) if isinstance(loss, Pointwise) else loss.by_row(viewed)
        scores -= self._baseline_by_row[:, rows]
        return scores

    def steps(self, outputs: Floats, before: Ints, after: Ints, rows: Rows) -> Floats:
        """The part that these rows have in the step between each pair of variants."""
        assert isinstance(self.loss, Pointwise)
        return self.checked(self.loss.between(self.view(outputs, rows), before, after, rows))

    def row_steps(self, outputs: Floats, rows: Rows) -> Floats:
        """From outputs (R, k + 1, C, m) along paths, each row's steps (R, k, m)."""
        viewed = self.view(outputs.reshape(-1, *outputs.shape[2:]), rows)
        steps: Floats = np.abs(np.diff(viewed.reshape(len(outputs), -1, *viewed.shape[1:]), axis=1))
        return steps.mean(axis=2) if steps.shape[2] > 1 else steps[:, :, 0]

    def along(self, changes: Floats, pieces: Ints, rows: slice) -> Floats:
        """For a linear model, whose outputs take on ``changes[pieces[r, j]]`` in turn.

        It gives the steps (R, L) if it is stepwise, and else the scores (R, L + 1).
        """
        assert isinstance(self.loss, Pointwise)
        changes = self.view(changes, rows)
        if self.stepwise:  # A piece's step is the same wherever it comes.
            places = np.arange(len(changes))
            both = np.concatenate([changes, np.zeros_like(changes[:1])])
            steps = self.loss.between(both, np.full_like(places, len(places)), places, rows)
            return self.checked(steps).take(pieces)
        losses = self.loss.along(self.viewed[0, :, rows], changes, pieces, rows)
        losses -= losses[0, 0]
        self.checked(losses[:, -1])
        return losses

    def checked(self, scores: Floats) -> Floats:
        if not np.isfinite(scores).all():
            raise ValueError(
                f"metric {self.name!r} gave NaN or infinity on finite model outputs; "
                "rescale them or choose another metric"
            )
        return scores

    def tolerance(
        self, largest_score: float, weight: float = 1.0, row_areas: Floats | None = None
    ) -> float:
        """Areas of this total `weight`, under scores up to this size, tie within the result.

        Each row brings its own rounding, and never more than its own area.
        """
        loss = abs(self.baseline_loss) + abs(largest_score)
        own = weight * self.rounding.of(loss, 0.0)
        of_rows = weight * self.rounding.of(loss, self.rounding.noise) - own
        if row_areas is not None:
            of_rows = np.minimum(of_rows, np.abs(row_areas))
        return float(own + np.sum(of_rows * self.loss.weights))

    def row_tolerances(self, largest_scores: Floats) -> Floats:
        tolerances: Floats = self.rounding.of(largest_scores, self.rounding.noise)
        return tolerances
