"""A metric bound to a study: it turns outputs into scores, where higher is a larger effect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve._core.losses import Loss, Opaque, Pointwise
from maskcurve._core.rounding import TIE_EPSILONS
from maskcurve._types import Floats, Ints

View = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Rounding:
    """How the rounding of the outputs reaches a loss that is linear or quadratic in them."""

    eps: float
    magnitude: float
    quadratic: bool = False

    def of(self, loss: float) -> float:
        reach = 2 * loss**0.5 * self.magnitude if self.quadratic else self.magnitude
        return TIE_EPSILONS * self.eps * (reach + loss)


@dataclass(frozen=True, eq=False)
class Metric:
    """`view` brings a method's outputs to the form that `loss` reads.

    The metric's usual value, as people quote it, is ``offset + sign * loss``.
    """

    name: str
    method: str
    view: View
    loss: Loss
    rounding: Rounding
    baseline: Floats
    offset: float = 0.0
    sign: float = 1.0

    @cached_property
    def unmasked(self) -> Floats:
        """The viewed baseline, as a stack of one."""
        return self.view(self.baseline[None])

    @cached_property
    def baseline_loss(self) -> float:
        return float(self.loss.total(self.unmasked)[0])

    @property
    def baseline_value(self) -> float:
        return self.offset + self.sign * self.baseline_loss

    @cached_property
    def _baseline_by_row(self) -> Floats:
        assert not isinstance(self.loss, Opaque)
        return self.loss.by_row(self.unmasked)

    def scores(self, outputs: Floats) -> Floats:
        """Shape (V,)."""
        viewed = self.view(outputs)
        if isinstance(self.loss, Opaque):  # Dear enough to be worth skipping where nothing moved.
            scores: Floats = np.zeros(len(viewed))
            moved = (viewed != self.unmasked).any(axis=(1, 2))
            scores[moved] = self.loss.total(viewed[moved]) - self.baseline_loss
        else:
            scores = self.loss.total(viewed) - self.baseline_loss
        return self.checked(scores)

    def row_scores(self, outputs: Floats, rows: Ints | None = None) -> Floats:
        """Shape (V, n), with the scores as weighted means. Only a pointwise loss takes `rows`."""
        loss, baseline = self.loss, self._baseline_by_row
        assert not isinstance(loss, Opaque)
        if rows is not None:
            assert isinstance(loss, Pointwise)
            loss, baseline = loss.take(rows), baseline[:, rows]
        scores = loss.by_row(self.view(outputs))
        scores -= baseline
        return scores

    def checked(self, scores: Floats) -> Floats:
        if not np.isfinite(scores).all():
            raise ValueError(
                f"metric {self.name!r} gave NaN or infinity on finite model outputs; "
                "rescale them or choose another metric"
            )
        return scores

    def tolerance(self, largest_score: float) -> float:
        """Scores up to this size that differ by no more than the result are ties."""
        return self.rounding.of(abs(self.baseline_loss) + abs(largest_score))
