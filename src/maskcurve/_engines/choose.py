"""Find the shortcut, if any, that a fitted model allows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maskcurve._core.rounding import FLOAT32_LIMIT
from maskcurve._core.variants import Variants
from maskcurve._engines import heads
from maskcurve._engines.additive.build import additive
from maskcurve._engines.calibrated import Calibrated, Fold
from maskcurve._engines.columnwise import apply_leading
from maskcurve._engines.shortcut import Request, Shortcut
from maskcurve._engines.stacked import Stacked
from maskcurve._engines.trees.engine import Trees
from maskcurve._engines.trees.readers import READERS
from maskcurve._estimators import checks_names, gives_frames, kind_of, steps_of
from maskcurve._types import Floats


def shortcut_for(estimator: Any, request: Request) -> Shortcut | None:
    steps, width = steps_of(estimator), request.problem.X.shape[1]
    # A model that wants another width, or names between its steps, is left to say so itself.
    if getattr(steps[0], "n_features_in_", None) != width:
        return None
    if any(map(checks_names, steps[1:])) or any(map(gives_frames, steps[:-1])):
        return None
    if hasattr(steps[-1], "classes_") and len(steps[-1].classes_) < 2:
        return None
    steps, request = apply_leading(steps, request)
    kind = kind_of(steps[0])
    if len(steps) == 1 and kind in READERS:
        return _trees(steps[0], request)
    if len(steps) == 1 and kind == "sklearn.CalibratedClassifierCV":
        return _calibrated(steps[0], request)
    if (shortcut := additive(steps, request)) is not None:
        return shortcut
    if request.problem.X.shape[1] == width:
        return None
    rest = Stacked(request.problem, request.adapt(steps), request.methods, request.budget, 2**24)
    return _Narrowed(rest)


def _trees(estimator: Any, request: Request) -> Trees | None:
    from sklearn.utils import get_tags

    # What the model would refuse must reach it.
    for values in (request.problem.X, request.problem.donor):
        if (
            max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None))
            > FLOAT32_LIMIT
        ):
            return None
        if np.isnan(values).any() and not get_tags(estimator).input_tags.allow_nan:
            return None
    forest = READERS[kind_of(estimator)](estimator, request)
    if forest is None or not set(request.methods) <= forest.heads.keys():
        return None
    return Trees(forest, request)


def _calibrated(estimator: Any, request: Request) -> Calibrated | None:
    finish = {"predict_proba": heads.identity, "predict": heads.labels(estimator, request)}
    fitted, folds = estimator.calibrated_classifiers_, []
    for each in fitted:
        decides = hasattr(each.estimator, "decision_function")
        known = each.method in ("sigmoid", "isotonic") or (each.method == "temperature" and decides)
        if not known or not np.array_equal(each.estimator.classes_, estimator.classes_):
            return None
        methods = ("decision_function" if decides else "predict_proba",)
        share = replace(request, methods=methods, budget=request.budget / len(fitted))
        if (shortcut := shortcut_for(each.estimator, share)) is None:
            return None
        folds.append(Fold(shortcut, each.method, each.calibrators))
    return Calibrated(folds, {method: finish[method] for method in request.methods})


@dataclass(frozen=True, eq=False)
class _Narrowed:
    """The rest of a pipeline, stacked on the columns that its selectors keep."""

    rest: Stacked
    name = "additive"
    doubts = False
    keeps_ties = True
    threaded = False

    def batch_size(self, total: int, workers: int) -> int:
        return self.rest.batch_size(total, workers)

    def __call__(self, variants: Variants, whole: bool) -> dict[str, Floats]:
        return self.rest.outputs(variants, whole).values
