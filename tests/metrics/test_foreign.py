"""Other people's metrics: what each reads, and which way it points, is known or refused."""

import functools

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import classes_of, normal, shuffles
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

import maskcurve as mc

X = normal(90, 3)
Y = X @ [2, 1, 0] + normal(90, seed=1)
EACH, SHUFFLES = {z: [z] for z in range(3)}, shuffles(90)
importance = functools.partial(mc.permutation_importance, permutations=SHUFFLES)


@pytest.mark.parametrize("positive", [1, 2])
def test_the_positive_class(positive):
    y = 1 + (Y > 0)
    model = LogisticRegression().fit(X, y)
    metric = functools.partial(metrics.average_precision_score, pos_label=positive)
    result = importance(model, X, y, metric=metric if positive == 2 else metric.func)
    assert result.baseline == pytest.approx(metric(y, model.predict_proba(X)[:, positive - 1]))
    assert result.importances[0].min() > 0
    with pytest.raises(ValueError, match="pos_label"):
        importance(model, X, y, metric=lambda y, y_score: metric(y, y_score))


def test_the_hinge_loss_reads_decisions():
    model = LogisticRegression().fit(X, Y > 0)
    expected = metrics.hinge_loss(Y > 0, model.decision_function(X))
    assert importance(model, X, Y > 0, metric=metrics.hinge_loss).baseline == expected


def test_a_wrapper_is_not_taken_for_what_it_wraps():
    mse = metrics.mean_squared_error
    first = functools.update_wrapper(functools.partial(mse, multioutput=[1, 0]), mse)
    result = importance(lambda A: A[:, :2], X, X[:, :2], metric=first)
    assert result.importances.any(axis=1).tolist() == [True, False, False]


def test_a_direction_is_found_or_refused():
    def covered(y, ends):
        return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))

    def concordance(times, risks):
        return np.mean((times[:, None] < times) == (risks[:, None] > risks))

    assert (
        importance(lambda A: 2 * A[:, :1] + [-2, 2], X, Y, metric=covered).importances[0].min() > 0
    )
    with pytest.raises(ValueError, match="make_scorer"):
        importance(lambda A: -A[:, 0], X, Y, metric=concordance)


def test_the_order_of_dummies():
    names = np.array(["veal", "beef", "pork"])
    y = names[classes_of(X[:, 0], 3)]
    in_order, otherwise = (
        PLSRegression(2).fit(X, 1.0 * (y[:, None] == c)) for c in (np.sort(names), names)
    )
    assert importance(in_order, X, y, metric="accuracy").baseline > 0.6
    with pytest.raises(ValueError, match="another order"):
        importance(otherwise, X, y, metric="accuracy")


def test_outlier_labels():
    rows, odd = X + [8, 0, 0] * (np.arange(90) < 9)[:, None], np.arange(90) < 9
    model = IsolationForest(n_estimators=30, random_state=0).fit(rows)
    assert importance(model, rows, np.where(odd, -1, 1), metric="roc_auc").ranking[0] == 0
    for each in (model, type("Labels", (), {"predict": model.predict})()):
        with pytest.raises(ValueError, match="y holds 0, 1"):
            importance(each, rows, 1 * odd)


class OwnScore(Ridge):
    def score(self, X, y):
        return -np.abs(self.predict(X) - y).max() - X[0, 2]


@pytest.mark.parametrize(
    "scorer",
    [
        lambda model, X, y: -np.average(np.abs(model.predict(X) - y), weights=np.exp(X[:, 2])),
        lambda model, X, y: model.score(X, y),
        lambda model, X, y: -np.abs(model.predict(X + 1) - y).mean() + model.coef_[0],
        lambda model, X, y: -np.abs(model.predict(X) - y).mean() * isinstance(model, Ridge),
        "score",
    ],
)
@pytest.mark.parametrize("kind", [Ridge, OwnScore])
def test_scorers_that_read_x_or_call_the_model(scorer, kind):
    model = kind().fit(X, Y)
    score = kind.score if scorer == "score" else scorer
    expected = oracle.importances(
        lambda A: A, lambda y, A: -score(model, A, y), X, Y, EACH, SHUFFLES
    )
    assert_allclose(importance(model, X, Y, metric=scorer).importances, expected, atol=1e-12)


def test_a_scorers_interval_costs_less_than_its_scores():
    sizes = []

    def scorer(model, X, y):
        sizes.append(len(y))
        return -np.abs(model.predict(X) - y).mean()

    rows = normal(90, 30)
    mc.permutation_importance(Ridge().fit(rows, Y), rows, Y, metric=scorer)
    assert len(sizes) < 2 * 30 * 10
    assert sum(sizes) < 2 * 30 * 10 * 90


def test_a_model_that_fits_no_better_than_a_constant_says_so_first():
    for metric in ("mse", "mae", "r2", metrics.median_absolute_error):
        assert str(importance(lambda A: -A[:, 0], X, Y, metric=metric)).startswith("Note: on these")
        assert importance(lambda A: A[:, 0], X, Y, metric=metric).notes == ()


def test_an_index_in_another_order_is_refused():
    frame, y = pd.DataFrame(X), pd.Series(Y)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        importance(Ridge().fit(X, Y), frame, y.sort_values())


def test_parameter_names_say_what_a_function_reads():
    model = LogisticRegression().fit(X, Y > 0)

    def loss(y, y_pred_proba):
        return metrics.log_loss(y, y_pred_proba)

    result = importance(model, X, Y > 0, metric=loss)
    assert result.baseline == pytest.approx(metrics.log_loss(Y > 0, model.predict_proba(X)))
    with pytest.raises(ValueError, match="swaps them"):
        importance(model, X, Y > 0, metric=lambda y_pred, y_true: np.mean(y_pred > y_true))


def test_a_scorer_gets_pandas_with_its_index():
    frame = pd.DataFrame(X, np.arange(90) + 1000, list("abc"))
    y, model = pd.Series(Y, frame.index), Ridge().fit(frame, Y)

    def scorer(model, X, y):
        assert y.index.equals(X.index) and X.index.min() >= 1000
        return -(y - model.predict(X)).abs().mean()

    result = importance(model, frame, y, metric=scorer)
    assert_allclose(result.importances, importance(model, frame, y, metric="mae").importances)
    assert np.isfinite(result.low).all()


def test_a_scorer_matches_targets_by_name():
    y = pd.DataFrame({"q": X[:, 1], "p": X[:, 0]})

    def model(rows):
        return pd.DataFrame(rows[:, :2], columns=["p", "q"])

    assert importance(model, X, y, metric="neg_median_absolute_error").baseline == 0


def test_scores_that_are_not_what_a_metric_reads():
    with pytest.raises(ValueError, match="like log-odds"):
        importance(lambda A: A @ [2, 1, 0], X, X @ [2, 1, 0] > 0, metric="accuracy")
    y = classes_of(Y, 3)
    with pytest.raises(ValueError, match="one for each pair"):
        importance(SVC(decision_function_shape="ovo").fit(X, y), X, y, metric="roc_auc")
