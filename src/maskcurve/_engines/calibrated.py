"""CalibratedClassifierCV: a shortcut for each fold's classifier, then the fold's calibrators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maskcurve._core.variants import Variants
from maskcurve._engines import heads
from maskcurve._engines.shortcut import Shortcut
from maskcurve._types import Floats


@dataclass(frozen=True, eq=False)
class Fold:
    shortcut: Shortcut
    scheme: str
    calibrators: list[Any]

    def probabilities(self, variants: Variants, whole: bool) -> Floats:
        (scores,) = self.shortcut(variants, whole).values()
        if self.scheme == "temperature":
            # Two classes are calibrated as the logits -d and d.
            beta = self.calibrators[0].beta_ * (2 if scores.shape[1] == 1 else 1)
            return heads.softmax(beta * scores)
        scores = scores[:, -len(self.calibrators) :]
        if self.scheme == "sigmoid":
            slope, offset = np.array(
                [[[each.a_], [each.b_]] for each in self.calibrators]
            ).swapaxes(0, 1)
            return heads.normalised(heads.logistic(-(slope * scores + offset)))
        shares = [self._isotonic(scores[:, c], each) for c, each in enumerate(self.calibrators)]
        return heads.normalised(np.stack(shares, axis=1))

    def _isotonic(self, scores: Floats, calibrator: Any) -> Floats:
        knots = calibrator.X_thresholds_
        shares: Floats = np.interp(scores, knots, calibrator.y_thresholds_)
        if not self.shortcut.keeps_ties:
            # Trees' scores land on knots, where rounding decides whether a share is exactly 0.
            close = 1e-12 * heads.size_of(knots)
            shares[knots.searchsorted(scores - close) != knots.searchsorted(scores + close)] = (
                np.nan
            )
        return shares


@dataclass(frozen=True, eq=False)
class Calibrated:
    folds: list[Fold]
    finish: dict[str, heads.Head]
    doubts = True
    keeps_ties = False

    @property
    def name(self) -> str:
        return self.folds[0].shortcut.name

    @property
    def threaded(self) -> bool:
        return all(fold.shortcut.threaded for fold in self.folds)

    def batch_size(self, total: int, workers: int) -> int:
        return min(fold.shortcut.batch_size(total, workers) for fold in self.folds)

    def __call__(self, variants: Variants, whole: bool) -> dict[str, Floats]:
        mean = self.folds[0].probabilities(variants, whole)
        for fold in self.folds[1:]:
            mean += fold.probabilities(variants, whole)
        mean /= len(self.folds)
        return {method: head(mean) for method, head in self.finish.items()}
