"""Forms of linear models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core.engine import count
from maskcurve._engines import heads
from maskcurve._engines.additive.form import Form
from maskcurve._engines.exponentials import two_classes
from maskcurve._engines.heads import Head
from maskcurve._engines.request import Request
from maskcurve._models.kinds import kinds
from maskcurve._models.steps import on_arrays
from maskcurve._types import Floats


def _linear(estimator: Any, finish: dict[str, Head]) -> Form | None:
    if not isinstance(estimator.coef_, np.ndarray):  # Made sparse.
        return None
    weights = np.atleast_2d(estimator.coef_).T.astype(np.float64)
    return Form(weights, np.zeros(weights.shape[1]) + estimator.intercept_, finish)


def regressor(estimator: Any, request: Request) -> Form | None:
    return _linear(estimator, {"predict": heads.identity})


def log_link_regressor(estimator: Any, request: Request) -> Form | None:
    return _linear(estimator, {"predict": np.exp})


def pls(estimator: Any, request: Request) -> Form:
    parts = estimator.coef_.T, estimator.intercept_, estimator._x_mean
    weights, bias, origin = (np.array(part, dtype=np.float64) for part in parts)
    return Form(weights, bias, {"predict": heads.identity}, origin=origin)


def kernel_pls(estimator: Any, request: Request) -> Form:
    """It predicts ``(x - centre) @ coef_.T + intercept_``; its own answer at 0 gives the offset."""
    weights = np.atleast_2d(estimator.coef_).T.astype(np.float64)
    count(calls=1)
    at_zero = np.ravel(on_arrays(estimator).predict(np.zeros((1, len(weights)))))
    return Form(weights, at_zero, {"predict": heads.identity})


def cox(estimator: Any, request: Request) -> Form:
    return Form(
        estimator.coef_[:, None].astype(np.float64), np.zeros(1), {"predict": heads.identity}
    )


def classifier(estimator: Any, request: Request, probabilities: Head | None = None) -> Form | None:
    binarizer = getattr(estimator, "_label_binarizer", None)
    if binarizer is not None and binarizer.y_type_.startswith("multilabel"):
        return None
    form = _linear(estimator, heads.classifier(estimator, request, probabilities))
    only_probabilities = probabilities is not None and request.methods == ("predict_proba",)
    if form is None or form.weights.shape[1] > 1 or not only_probabilities:
        return form
    # Masking multiplies the odds of two classes, which spares each variant its exponentials.
    finish: dict[str, Head] = {"predict_proba": two_classes, "decision_function": _log_odds}
    return Form(-form.weights, -form.bias, finish, exponential=True)


def _log_odds(odds_against: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log(odds_against)


def sgd_classifier(estimator: Any, request: Request) -> Form | None:
    probabilities = heads.one_against_rest if estimator.loss == "log_loss" else None
    return classifier(estimator, request, probabilities)


_REGRESSORS = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet
    MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor
"""

FORMS: dict[str, Callable[[Any, Request], Form | None]] = {
    **dict.fromkeys(kinds("sklearn", _REGRESSORS), regressor),
    **dict.fromkeys(kinds("sklearn", "GammaRegressor PoissonRegressor"), log_link_regressor),
    **dict.fromkeys(kinds("sklearn", "CCA PLSCanonical PLSRegression"), pls),
    **dict.fromkeys(
        kinds("sklearn", "LinearSVC Perceptron RidgeClassifier RidgeClassifierCV"), classifier
    ),
    **dict.fromkeys(
        kinds("sklearn", "LinearDiscriminantAnalysis LogisticRegression LogisticRegressionCV"),
        partial(classifier, probabilities=heads.softmax),
    ),
    "sklearn.SGDClassifier": sgd_classifier,
    "chemotools.PLSRegression": kernel_pls,
    "sksurv.CoxPHSurvivalAnalysis": cox,
}
