"""Awkward numbers, and models that misbehave."""

import os

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from helpers import classes_of, normal, shuffles
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model, metrics, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import maskcurve as mc
from maskcurve._engines import calibrated
from maskcurve._engines.request import Request

X, W = normal(150, 6), np.linspace(1, 0.1, 6)
Y = X @ W


@pytest.fixture(autouse=True, scope="module")
def whatever_the_cost():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Request, "repays", lambda *costs: True)
        yield


def same_as_the_loop(model, rows, y, engine, **options):
    ours, plain = (
        mc.permutation_importance(model, rows, y, rng=0, engine=e, **options)
        for e in ("auto", "loop")
    )
    assert ours.engine == engine
    assert_allclose(ours.importances, plain.importances, atol=1e-6)
    return ours


def test_a_large_row_sets_no_other_rows_precision():
    rows = X.astype("f4")
    model = linear_model.Ridge().fit(rows, Y)
    rows[0, 5] = 1e8
    result = mc.permutation_importance(
        model, rows, Y, sample_weight=np.arange(150) > 0, zones={0: 0}, rng=0
    )
    assert 1 < result.importances_mean[0] < 3
    assert (
        mc.faithfulness(model, rows, range(5), zones={z: z for z in range(5)}).level == "Very High"
    )


def test_float32_input_does_not_blunt_float64_outputs():
    rows = X.astype("f4")
    forest = ensemble.RandomForestRegressor(9, random_state=0).fit(rows, Y + 1e6)
    for model in (forest, lambda A: forest.predict(A)):
        assert mc.faithfulness(model, rows, range(6)).level == "Very High"


def test_a_no_data_code():
    rows = X[:40].copy()
    rows[13, 3] = 1e20
    same_as_the_loop(linear_model.LogisticRegression().fit(X, Y > 0), rows, Y[:40] > 0, "additive")


def test_a_regressors_tied_classes():
    y = classes_of(Y + normal(150, seed=1), 3)
    model = DecisionTreeRegressor(min_samples_leaf=3, random_state=0).fit(X, np.eye(3)[y])
    same_as_the_loop(model, X, y, "trees", metric="accuracy")


def test_float32_scores_on_isotonic_knots():
    model = CalibratedClassifierCV(
        XGBClassifier(n_estimators=30, n_jobs=1), method="isotonic", cv=2
    )
    rows = normal(600, 6, seed=3).astype("f4")
    same_as_the_loop(
        model.fit(X.astype("f4"), Y > 0), rows, rows @ W > 0, "trees", metric="log_loss"
    )


def test_wrong_scores_behind_a_flat_curve_are_caught(monkeypatch):
    model = CalibratedClassifierCV(svm.LinearSVC(), method="isotonic", cv=2).fit(X, X[:, 0] > 0)
    monkeypatch.setattr(
        calibrated.heads, "identity", lambda scores: scores * (1 + 1e-3 * (scores < 0))
    )
    same_as_the_loop(model, X, X[:, 0] > 0, "stacked")


def test_a_check_that_could_not_tell_does_not_pass():
    same_as_the_loop(linear_model.Lasso(99).fit(X, Y), X, Y, "stacked")


def test_a_random_model_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="other answers to the same rows"):
        mc.faithfulness(lambda A: (A * (rng.random(A.shape) > 0.2)) @ W, X, range(6))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            lambda A: np.ones((len(A), 2 if A[:, 0].any() else 1)),
            "2 outputs a row in one call and 1",
        ),
        (lambda A: A[:, 1] if A[:, 0].any() else np.full(len(A), "none"), "text in one call"),
    ],
)
def test_a_model_that_changes_its_answers_shape(model, message):
    with pytest.raises(ValueError, match=message):
        mc.faithfulness(model, X, range(6), fill=0, engine="loop")


def test_a_model_that_imputes_from_its_batch():
    rows = X + 5
    rows[::10, 0] = np.nan

    def model(A):
        return np.where(np.isnan(A), np.nanmean(A, axis=0), A) @ W

    zones = {z: [z] for z in range(6)}
    expected = oracle.curve(oracle.Outputs(model, rows, 0, zones), zones, range(6))
    assert_allclose(mc.faithfulness(model, rows, range(6), fill=0).curve, expected)


@pytest.mark.parametrize(
    ("refuses", "note"),
    [
        (lambda A: not A.all(), "try another fill"),
        (lambda A: len(A) > 5000, 'engine="loop"'),
        (len, ""),
    ],
)
def test_the_note_on_a_models_exception_fits_the_failure(refuses, note):
    def model(A):
        if refuses(A):
            raise KeyError("no")
        return A @ W

    with pytest.raises(KeyError) as caught:
        mc.faithfulness(model, X, range(6), fill=0)
    notes = getattr(caught.value, "__notes__", [])
    assert [note in each for each in notes] == [True] * bool(note)


DRAWN_MODELS = [
    linear_model.Ridge(),
    PLSRegression(2),
    svm.SVR(),
    MLPRegressor(hidden_layer_sizes=(5,), max_iter=9, random_state=0),
    ensemble.RandomForestRegressor(4, random_state=0),
    linear_model.LogisticRegression(),
    ensemble.RandomForestClassifier(4, min_samples_leaf=2, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=4),
    CalibratedClassifierCV(svm.SVC(), cv=2),
]
LOSSES = {
    "mae": ("predict", metrics.mean_absolute_error),
    "rmse": ("predict", metrics.root_mean_squared_error),
    "accuracy": ("predict", metrics.zero_one_loss),
    "log_loss": ("predict_proba", metrics.log_loss),
    "brier": ("predict_proba", metrics.brier_score_loss),
}


@settings(max_examples=int(os.environ.get("MASKCURVE_EXAMPLES", "60")))
@given(st.data())
def test_any_study_equals_a_plain_loop(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    rng = np.random.default_rng(data.draw(st.integers(0, 9999)))
    dtypes = [pick("f8", "f4", "i2", "i8") for _ in range(4)]
    columns = {
        name: rng.normal(0, 4, 40).astype(dtype) for name, dtype in zip("abcd", dtypes, strict=True)
    }
    model, container = clone(pick(*DRAWN_MODELS)), pick(pd.DataFrame, pl.DataFrame, np.column_stack)
    y = columns["a"] - 0.5 * columns["c"] + rng.normal(size=40)
    y = classes_of(y, pick(2, 3)) if is_classifier(model) else y

    def wrap(columns):
        return container(list(columns.values()) if container is np.column_stack else columns)

    if holes := dtypes[1][0] == "f" and pick(False, True):
        columns["b"][::7] = np.nan
    if holes or pick(False, True):
        model = make_pipeline(SimpleImputer(), StandardScaler(), model)
    model.fit(wrap(columns), y)
    if dtypes[3][0] == "f":
        columns["d"][3] = pick(0, -9999, 1e12)
    rows, zones = wrap(columns), {"ab": [0, 1], "bc": [1, 2], "d": [3]}
    metric = pick("accuracy", "log_loss", "brier") if is_classifier(model) else pick("mae", "rmse")
    method, loss = LOSSES[metric]

    def loss_with(new):
        return loss(y, getattr(model, method)(wrap(columns | new)))

    options = {"zones": zones, "metric": metric, "max_batch_bytes": pick(2**30, 20_000)}
    if pick("importance", "faithfulness") == "importance":
        found = mc.permutation_importance(
            model, rows, y, permutations=shuffles(40), **options
        ).importances
        edits = [
            {"abcd"[j]: columns["abcd"[j]][order] for j in zone}
            for zone in zones.values()
            for order in shuffles(40)
        ]
    else:
        found = mc.faithfulness(
            model, rows, list(zones), y=y, fill=2, null=pick(0, 6), **options
        ).curve
        edits = [
            {name: np.full_like(columns[name], 2) for name in top} for top in ("ab", "abc", "abcd")
        ]
    losses, before = np.array(list(map(loss_with, edits))), loss_with({})
    close = 1e-3 if "f4" in dtypes else 1e-8
    assert_allclose(found.ravel(), losses - before, rtol=close, atol=close * max(1, before))
