"""CalibratedClassifierCV: a shortcut for each fold's classifier, then the fold's calibrators."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from maskcurve._core.batch import Batch
from maskcurve._core.engine import Engine, Outputs, Traits
from maskcurve._core.rounding import epsilon
from maskcurve._engines import heads
from maskcurve._engines.request import Request
from maskcurve._types import Bools, Floats

#: A score is on a knot within this many of its dtype's epsilons, times the knots' size.
_ON_A_KNOT = 64


class _Asked(Exception):
    """Carries the name of the method that a calibrator called."""


class _Scores:
    """Stands for a classifier whose scores are worked out already: it takes them as its X.

    The calibrating is then scikit-learn's own code, whichever scores a release applies it to.
    """

    def __init__(self, classifier: Any, asking: bool = False) -> None:
        self.classes_, self._classifier, self._asking = classifier.classes_, classifier, asking

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type="classifier", target_tags=TargetTags(required=True))

    def __getattr__(self, name: str) -> Any:
        if name not in ("predict_proba", "decision_function") or not hasattr(
            self._classifier, name
        ):
            raise AttributeError(name)

        def answer(scores: Floats) -> Floats:
            if self._asking:
                raise _Asked(name)
            return scores[:, 0] if scores.shape[1] == 1 else scores

        answer.__name__ = name
        return answer


def _on_scores(calibrated: Any, asking: bool = False) -> Any:
    standing_in = copy.copy(calibrated)
    standing_in.estimator = _Scores(calibrated.estimator, asking)
    return standing_in


def method_read_by(calibrated: Any) -> str:
    """Which of its classifier's methods a fold calibrates."""
    try:
        _on_scores(calibrated, asking=True).predict_proba(np.zeros((1, 1)))
    except _Asked as asked:
        return str(asked.args[0])
    raise LookupError("the calibrator asks its classifier for no scores")


class Calibrated(Engine):
    """Each fold is a shortcut, the method that it gives, and the calibrators that read that."""

    def __init__(
        self, estimator: Any, folds: list[tuple[Engine, str, Any]], request: Request
    ) -> None:
        self._folds = [(shortcut, method, _on_scores(each)) for shortcut, method, each in folds]
        # The model calibrates its scores in the dtype that they come in.
        narrow = request.data.X.dtype == np.float32
        self._eps = epsilon(np.dtype(np.float32 if narrow else np.float64))
        self._heads = {"predict_proba": heads.identity, "predict": heads.labels(estimator, request)}
        each = [shortcut.traits for shortcut, _, _ in folds]
        self._traits = replace(
            each[0],
            cells=min(traits.cells for traits in each),
            rows=min(traits.rows for traits in each),
            width=len(estimator.classes_),
            threaded=all(traits.threaded for traits in each),
            walks=all(traits.walks for traits in each),
            linear=(),
            exact=False,
            defers=True,
        )

    @property
    def traits(self) -> Traits:
        return self._traits

    def outputs(self, batch: Batch, methods: tuple[str, ...]) -> Outputs:
        mean = self._probabilities(batch, *self._folds[0])
        for fold in self._folds[1:]:
            mean += self._probabilities(batch, *fold)
        mean /= len(self._folds)
        by_variant = mean.reshape(len(batch), len(batch.rows), -1).swapaxes(1, 2).copy()
        return {method: self._heads[method](by_variant) for method in methods}

    def _probabilities(self, batch: Batch, shortcut: Engine, method: str, fold: Any) -> Floats:
        scores = shortcut.outputs(batch, (method,))[method]
        scores = scores.swapaxes(1, 2).reshape(batch.n_cells, -1)
        unsure = np.zeros(0, dtype=np.intp)
        if shortcut.traits.defers or not shortcut.traits.exact:
            doubtful = np.isnan(scores)
            if not shortcut.traits.exact:
                doubtful |= self._on_an_edge(scores, method, fold)
            unsure = np.flatnonzero(doubtful) // scores.shape[1]
            scores[unsure] = 1 / scores.shape[1]
        probabilities: Floats = fold.predict_proba(scores)
        probabilities[unsure] = np.nan
        return probabilities

    def _on_an_edge(self, scores: Floats, method: str, fold: Any) -> Bools | bool:
        """Where the last digits of a score decide its probability."""
        if fold.method != "isotonic":
            # Probabilities are calibrated as logits, which have no digits left at either end.
            return method == "predict_proba" and np.minimum(scores, 1 - scores) < self._eps**0.5
        # Trees' scores land on knots, where rounding decides whether a share is exactly 0.
        on_knots = np.zeros(scores.shape, dtype=bool)
        for c, calibrator in enumerate(fold.calibrators, scores.shape[1] - len(fold.calibrators)):
            knots, column = calibrator.X_thresholds_, scores[:, c]
            close = max(1e-12, _ON_A_KNOT * epsilon(knots.dtype)) * heads.size_of(knots)
            on_knots[:, c] = knots.searchsorted(column - close) != knots.searchsorted(
                column + close
            )
        return on_knots
