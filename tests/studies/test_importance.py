import itertools

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from helpers import Spy, classes_of, normal, small_studies
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection, metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import maskcurve as mc

X = normal(60, 5)
Y = X @ [2, 1, 0.5, 0, 0] + normal(60, seed=1)
WEIGHTS = np.random.default_rng(2).uniform(0, 2, 60)


def first_column(X):
    return X[:, 0]


def sklearn_permutations(n_rows, n_repeats):
    """What scikit-learn does with random_state=0: each repeat shuffles the one before."""
    rng = np.random.RandomState(np.random.RandomState(0).randint(np.iinfo(np.int32).max + 1))
    shuffle, rows, every = np.arange(n_rows), np.arange(n_rows), []
    for _ in range(n_repeats):
        rng.shuffle(shuffle)
        rows = rows[shuffle]
        every.append(rows)
    return every


REGRESSION = {
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "rmse": "neg_root_mean_squared_error",
    "r2": "r2",
    "explained_variance": "explained_variance",
    metrics.median_absolute_error: "neg_median_absolute_error",
    metrics.explained_variance_score: "explained_variance",
}
CLASSIFICATION = {
    "accuracy": "accuracy",
    "log_loss": "neg_log_loss",
    "neg_log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
    "roc_auc": "roc_auc_ovr",
    "f1_macro": "f1_macro",
    "roc_auc_ovo_weighted": None,
    metrics.get_scorer("neg_log_loss"): "neg_log_loss",
    metrics.balanced_accuracy_score: "balanced_accuracy",
}
TASKS = {
    "regression": (Ridge(), Y, REGRESSION),
    "two targets": (Ridge(), np.column_stack([Y, 50 * X[:, 3] + Y**2]), REGRESSION),
    "binary": (LogisticRegression(), Y > 0, CLASSIFICATION | {"roc_auc": "roc_auc"}),
    "text": (LogisticRegression(), np.array(["z", "a", "m"])[classes_of(Y, 3)], CLASSIFICATION),
    "forest": (RandomForestClassifier(9, random_state=0), classes_of(Y, 3), CLASSIFICATION),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_equals_scikit_learn(task, weights):
    model, y, table = TASKS[task]
    model.fit(X[:40], y[:40])
    if weights is not None:
        table = {metric: scoring for metric, scoring in table.items() if scoring}
    scorings = {str(i): scoring or metric for i, (metric, scoring) in enumerate(table.items())}
    options = {"sample_weight": weights, "n_repeats": 3}
    expected = inspection.permutation_importance(
        model, X, y, scoring=scorings, random_state=0, **options
    )
    for engine in ("auto", "stacked"):
        found = mc.permutation_importance(
            model,
            X,
            y,
            metric=dict(zip(scorings, table, strict=True)),
            permutations=sklearn_permutations(60, 3),
            engine=engine,
            **options,
        )
        for key, scoring in scorings.items():
            assert_allclose(found[key].importances, expected[key].importances, rtol=0, atol=1e-9)
            assert_allclose(found[key].importances_std, expected[key].importances_std, atol=1e-9)
            baseline = metrics.get_scorer(scoring)(model, X, y, sample_weight=weights)
            is_loss = scoring.startswith("neg_") and "neg_" not in found[key].metric
            is_loss &= "make_scorer" not in found[key].metric
            assert found[key].baseline == pytest.approx(-baseline if is_loss else baseline)


@given(small_studies())
def test_zones_against_the_oracle(study):
    model, X, _, zones = study
    y, rng = normal(len(X), 2), np.random.default_rng(0)
    assume(len(X) > 1)
    permutations = [np.roll(np.arange(len(X)), 1), *(rng.permutation(len(X)) for _ in range(2))]
    expected = oracle.importances(
        model, lambda y, p: np.mean((y - p) ** 2), X, y, zones, permutations
    )
    for budget in (None, 300):
        options = {"zones": zones, "permutations": permutations, "max_batch_bytes": budget}
        assert_allclose(
            mc.permutation_importance(model, X, y, **options).importances, expected, atol=1e-12
        )


def test_model_b():
    rows = np.column_stack([np.arange(4), [5, 1, 9, 2]])
    every = list(itertools.permutations(range(4)))
    result = mc.permutation_importance(first_column, rows, np.arange(4), permutations=every)
    assert result.importances_mean.tolist() == [2.5, 0]
    assert (result.ranking, result.baseline, result.metric) == ((0, 1), 0, "mse")
    assert result.top_k(9) == [(0, 2.5, result.importances[0].std()), (1, 0, 0)]


def test_the_closed_form_of_a_linear_model():
    shifts = [np.roll(np.arange(60), shift) for shift in range(60)]  # Every pair of rows, once.
    model = LinearRegression().fit(X, Y)
    result = mc.permutation_importance(model, X, Y, permutations=shifts)
    assert_allclose(result.importances_mean, 2 * model.coef_**2 * X.var(axis=0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("engine", ["auto", "stacked"])
@pytest.mark.parametrize("metric", ["mse", "r2", "explained_variance"])
def test_an_unused_column_gets_exactly_zero_through_blas(dtype, engine, metric):
    rows = normal(37, 61).astype(dtype)
    y = rows[:, :30].sum(axis=1)
    model = Lasso(0.05).fit(rows, y)
    options = {"n_repeats": 2, "rng": 0, "engine": engine, "metric": metric}
    result = mc.permutation_importance(model, rows, y, **options)
    assert_array_equal(result.importances.any(axis=1), model.coef_ != 0)


def test_a_zone_is_shuffled_as_one():
    twins, zones = X[:, [0, 0]], {"both": [0, 1], "one": [0], "other": [1]}
    result = mc.permutation_importance(lambda X: X @ [1, -1], twins, np.zeros(60), zones=zones)
    assert result.importances_mean[0] == 0
    assert result.importances_mean[1:].min() > 0
    spy = Spy()
    mc.permutation_importance(spy, np.eye(3)[classes_of(Y, 3)], Y, zones={"kind": [0, 1, 2]})
    assert (np.concatenate(spy.batches).sum(axis=1) == 1).all()


@pytest.mark.parametrize("metric", ["mse", "r2", lambda y, p: np.mean((y - p) ** 2)])
def test_columns_do_not_broadcast(metric):
    def importances(model, y, **options):
        return mc.permutation_importance(model, X, y, metric=metric, rng=0, **options).importances

    expected = importances(first_column, Y)
    assert_array_equal(importances(first_column, Y[:, None]), expected)
    assert_array_equal(importances(lambda X: X[:, :1], pd.Series(Y)), expected)
    assert_array_equal(importances(lambda X: X[:, 1::-1], Y, output=1), expected)
    assert_array_equal(
        importances(lambda X: X[:, :2], np.column_stack([Y, -Y]), output=0), expected
    )


def test_weights_of_one_change_nothing():
    plain, weighted = (
        mc.permutation_importance(first_column, X, Y, rng=0, sample_weight=w)
        for w in (None, [1] * 60)
    )
    assert plain.to_dict() == weighted.to_dict()


def test_accuracy_rounds_to_the_nearest_label():
    y = np.where(X[:, 0] > 0, 1, -3)
    options = {"metric": "accuracy", "rng": 0}
    soft = mc.permutation_importance(lambda X: np.where(X[:, 0] > 0, 0.9, -1.2), X, y, **options)
    hard = mc.permutation_importance(lambda X: np.where(X[:, 0] > 0, 1, -3), X, y, **options)
    assert soft.baseline == pytest.approx(1)
    assert_array_equal(soft.importances, hard.importances)


def test_several_metrics_share_their_predictions():
    names, solo, together = ["mse", "mae", "r2", "neg_max_error"], Spy(), Spy()
    results = mc.permutation_importance(together, X, Y, metric=names, rng=0)
    for name in names:
        solo.batches.clear()
        alone = mc.permutation_importance(solo, X, Y, metric=name, rng=0)
        assert results[name].to_dict() == alone.to_dict()
    assert together.rows == solo.rows


def test_rows_stay_within_their_strata():
    batch = np.array(["b", "a", "c"])[np.arange(60) % 3]
    rows = np.column_stack([batch == "a", X[:, 0]])
    for budget in (None, 20_000):
        options = {"strata": batch, "rng": 0, "max_batch_bytes": budget}
        result = mc.permutation_importance(
            lambda X: X.sum(axis=1), rows, rows.sum(axis=1), **options
        )
        assert not result.importances[0].any()
        assert len(set(result.importances[1])) == 10


def test_one_repeat_claims_no_certainty():
    result = mc.permutation_importance(first_column, X, Y, n_repeats=1, rng=0)
    assert not result.importances_std.any()
    assert not (result.low == result.high).any()


@pytest.mark.parametrize("metric", ["mse", lambda y, p: np.median(np.abs(y - p))])
def test_the_budget_changes_neither_shuffles_nor_intervals(metric):
    whole, streamed = (
        mc.permutation_importance(
            first_column, X, Y, metric=metric, n_repeats=155, rng=0, max_batch_bytes=budget
        )
        for budget in (None, 30_000)
    )
    assert_allclose(streamed.importances, whole.importances)
    assert_allclose(streamed.low, whole.low)


@pytest.mark.parametrize("n_repeats", [1, 10])
@pytest.mark.parametrize(
    "metric", ["mse", "r2", "rmse", "roc_auc", lambda y, p: np.abs(y - p).mean()]
)
def test_the_interval_covers_the_truth(metric, n_repeats):
    def study(n_rows, seed, n_repeats):
        rows = normal(n_rows, 3, seed=seed)
        y = rows @ [1, 0.4, 1]
        options = {"metric": metric, "n_repeats": n_repeats, "rng": seed, "zones": {0: 0, 1: 1}}
        y = y > 0 if metric == "roc_auc" else y
        return mc.permutation_importance(lambda X: X @ [1, 0.4, 0], rows, y, **options)

    truth = study(200_000, 1000, 2).importances_mean
    results = [study(100, seed, n_repeats) for seed in range(200)]
    covered = np.mean([(r.low <= truth) & (truth <= r.high) for r in results], axis=0)
    assert covered.min() >= 0.91
    # It gets there without being vague: at most twice as wide as the estimates' true spread.
    spread = 1.96 * np.std([r.importances_mean for r in results], axis=0)
    assert (np.mean([r.high - r.importances_mean for r in results], axis=0) < 2 * spread).all()
    if n_repeats > 1:
        naive = [
            abs(r.importances_mean - truth) <= 1.96 * r.importances_std / 10**0.5 for r in results
        ]
        assert np.mean(naive) < 0.75


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_mixed_frames_reach_the_model_in_their_own_dtypes(library):
    kind = np.array(["u", "v", "w"])[classes_of(Y, 3)]
    columns = {"x": X[:, 0], "kind": kind, "site": kind[::-1], "n": np.arange(60), "on": Y > 1}
    columns["id"] = 2**60 + np.arange(60)
    if library == "pandas":
        frame = pd.DataFrame(columns, index=range(100, 160)).astype(
            {"kind": "category", "n": "Int32"}
        )
    else:
        frame = pl.DataFrame(columns).cast({"kind": pl.Categorical})
    seen = []
    encode = make_column_transformer(
        (OneHotEncoder(), ["kind", "site"]), ("passthrough", ["x", "n"])
    )
    note = FunctionTransformer(lambda X: seen.append((list(X.dtypes), set(X["id"]))) or X)
    model = make_pipeline(note, encode, Ridge()).fit(frame, Y)
    result = mc.permutation_importance(model, frame, Y, permutations=sklearn_permutations(60, 2))
    assert all(dtypes == list(frame.dtypes) and ids <= set(columns["id"]) for dtypes, ids in seen)
    plain = pd.DataFrame(columns)
    expected = inspection.permutation_importance(
        model.fit(plain, Y), plain, Y, scoring="neg_mean_squared_error", n_repeats=2, random_state=0
    )
    assert_allclose(result.importances, expected.importances, atol=1e-9)


def test_the_result_goes_straight_into_faithfulness():
    model, zones = Ridge().fit(X, Y), {"noise": [3, 4], "signal": [0, 1], "weak": [2]}
    importance = mc.permutation_importance(model, X, Y, zones=zones, rng=0)
    assert mc.faithfulness(model, X, importance).ranking == ("signal", "weak", "noise")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": Y[:-1]}, "each of X's 60 rows"),
        ({"y": None, "metric": "mse"}, "pass y"),
        ({"X": X[:1], "y": Y[:1]}, "one row"),
        ({"permutations": [range(60)]}, "leaves every row"),
        ({"y": np.where(Y > 4, np.nan, Y)}, "y is missing or infinite at row"),
        ({"y": pd.Series(["a", None] * 30)}, "y is missing or infinite at row 1"),
        ({"n_repeats": 0}, "n_repeats must be"),
        ({"permutations": [[0] * 60]}, "twice"),
        ({"permutations": [range(59)]}, r"shape \(n_repeats, 60\)"),
        ({"permutations": [range(60)], "strata": Y > 0}, "pass one of them"),
        ({"strata": range(60)}, "no row can move"),
        ({"strata": [1, 2]}, "strata needs one entry"),
        ({"sample_weight": -WEIGHTS}, "none negative"),
        ({"sample_weight": WEIGHTS, "metric": lambda y, p: 0}, "no such parameter"),
        ({"metric": []}, "metric is empty"),
        ({"metric": ["mse", "mse"]}, "repeats a name"),
        ({"metric": "neg_log_loss", "y": Y > 0, "output": -1}, "output must be the position"),
    ],
)
def test_bad_input_is_refused_before_the_model_runs(options, message):
    spy = Spy()
    with pytest.raises((TypeError, ValueError), match=message):
        mc.permutation_importance(spy, **{"X": X, "y": Y, **options})
    assert not spy.batches
