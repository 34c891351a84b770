"""Folds, replicates, p-values and conditional importance."""

import numpy as np
import oracle
import pandas as pd
import pytest
from chemotools.scatter import MultiplicativeScatterCorrection
from helpers import Spy, mixed_table, normal, shuffles, spectra
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import model_selection as ms
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import maskcurve as mc
from maskcurve._core import residuals
from maskcurve._core.layout import Groups

X, Y = spectra(24, 12)
ZONES = {"a": [0, 1, 2], "b": [2, 3, 4], "c": [5, 6, 7], "d": [10]}


def folds_of(model, rows, y, cv, **options):
    return ms.cross_validate(
        model,
        rows,
        y,
        cv=cv,
        scoring="neg_max_error",
        return_estimator=True,
        return_indices=True,
        **options,
    )


def pooled(folds, value):
    """Each row's mean of `value(model, test, train)` over the folds that test it, or NaN."""
    sums, counts = np.zeros(len(X)), np.zeros(len(X))
    for model, test, train in zip(
        folds["estimator"], folds["indices"]["test"], folds["indices"]["train"], strict=True
    ):
        sums[test] += value(model, test, train)
        counts[test] += 1
    return sums / np.where(counts, counts, np.nan)


@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(3),
        ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        ms.ShuffleSplit(3, test_size=0.3, random_state=0),
        ms.LeaveOneOut(),
    ],
)
@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (make_pipeline(MultiplicativeScatterCorrection(), Ridge(0.1)), "additive"),
        (make_pipeline(MultiplicativeScatterCorrection(), RandomForestRegressor(3)), "trees"),
        (make_pipeline(MultiplicativeScatterCorrection(), KNeighborsRegressor()), "stacked"),
    ],
)
def test_pooled_numbers_equal_a_loop_over_the_folds(cv, model, engine):
    folds, (order,) = folds_of(model, X, Y, cv), shuffles(24, 1)

    def worsening(zone):
        def value(model, test, train):
            rows = model[0].transform(X)
            variants = rows, oracle.masked(rows, rows[order], ZONES, zone)
            before, after = ((model[1].predict(each[test]) - Y[test]) ** 2 for each in variants)
            return after - before

        return np.nanmean(pooled(folds, value))

    def area(model, test, train):
        rows = model[0].transform(X)
        outputs = (
            oracle.Outputs(model[1].predict, rows[[i]], rows[train].mean(axis=0), ZONES)
            for i in test
        )
        return [oracle.area(each, ZONES, "cabd") for each in outputs]

    importance = mc.permutation_importance(folds, X, Y, zones=ZONES, permutations=[order])
    assert_allclose(importance.importances_mean, list(map(worsening, ZONES)), atol=1e-12)
    result, areas = mc.faithfulness(folds, X, list("cabd"), zones=ZONES), pooled(folds, area)
    assert_allclose(result.row_aucs, areas, atol=1e-12)
    assert result.auc == pytest.approx(np.nanmean(areas))
    assert result.null_aucs.max() == pytest.approx(mc.extremes(folds, X, zones=ZONES).best_auc)
    assert engine in result.engine
    assert result.masked_after == "multiplicativescattercorrection"


def test_every_study_takes_folds():
    folds = folds_of(Ridge(), X, Y, ms.ShuffleSplit(3, test_size=0.3, random_state=0))
    values = mc.shapley_values(folds, X)
    expected = pooled(folds, lambda m, test, train: m.predict(X[test]) - m.predict(X[train]).mean())
    assert_allclose(values.values.sum(axis=1), expected)
    each = mc.rank(values, per_row=True)
    assert mc.compare(folds, X, {"each": each, "all": values}).difference("each", "all").low > 0
    once = np.bincount(np.concatenate(folds["indices"]["test"]), minlength=24) == 1
    assert_allclose(mc.normalized_aopc(folds, X, each, metric="step_shift").per_row[once], 1)
    outputs = mc.MaskedModel(folds, X).outputs(np.zeros((1, 12), bool))
    assert_allclose(outputs[0], pooled(folds, lambda m, test, train: m.predict(X[test])))


def test_bad_folds():
    folds = folds_of(Ridge(), X, Y, 3)
    for model, rows, message in [
        (ms.cross_validate(Ridge(), X, Y), X, "return_estimator=True"),
        ({"estimator": folds["estimator"]}, X, "return_indices=True"),
        (folds, X[:20], "cut from 24"),
        (folds, np.vstack([X, X]), "cut from 24"),
        (
            folds_of(LogisticRegression(), X, np.arange(24) // 8, ms.KFold(3)),
            X,
            "different classes",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            mc.extremes(model, rows)


@pytest.mark.parametrize("replicates", [1, 3, 10])
def test_the_interval_counts_specimens(replicates):
    rng, covered, alarms = np.random.default_rng(0), [], []
    groups = np.arange(60 * replicates) // replicates
    for _ in range(300):
        specimens = rng.normal(size=(60, 2))
        rows = specimens[groups] + rng.normal(0, 0.1, (len(groups), 2))
        y = (specimens[:, 0] + rng.normal(0, 0.5, 60))[groups]
        result = mc.permutation_importance(lambda A: A @ [1, 0.3], rows, y, groups=groups, rng=rng)
        covered.append(result.low[0] <= 2 <= result.high[0])
        alarms.append(result.p_values[1] < 0.05)
    assert 0.9 < np.mean(covered) < 0.99
    assert np.mean(alarms) < 0.085


def test_few_false_alarms_across_folds_of_a_flexible_model():
    """Without a correction for their shared rows, this would be 9%."""
    rng, groups, alarms = np.random.default_rng(0), np.arange(120) // 3, []
    for _ in range(100):
        specimens = rng.normal(size=(40, 6))
        rows = specimens[groups] + rng.normal(0, 0.2, (120, 6))
        y = (specimens[:, 0] + rng.normal(size=40))[groups]
        folds = folds_of(SVR(), rows, y, ms.GroupKFold(5), groups=groups)
        alarms.append(mc.permutation_importance(folds, rows, y, groups=groups, rng=rng).p_values)
    assert np.mean(np.array(alarms)[:, 1:] < 0.05) < 0.05
    assert np.mean(np.array(alarms)[:, 0] < 0.05) > 0.5


@pytest.mark.parametrize("cv", [5, ms.LeaveOneOut()])
def test_few_false_alarms_across_folds_with_more_columns_than_rows(cv):
    """The models have learned their donors' noise. Uncorrected, a quarter or more would pass."""
    rng, zones, alarms = np.random.default_rng(0), mc.Zones.equal(900, 3), []
    for _ in range(10):
        rows, y = rng.normal(size=(30, 900)), rng.normal(size=30)
        folds = folds_of(Ridge(), rows, y, cv)
        alarms.append(mc.permutation_importance(folds, rows, y, zones=zones, rng=rng).p_values)
    assert np.mean(np.array(alarms) < 0.05) < 0.07


def test_replicates_do_not_predict_each_other():
    groups, specimens = np.arange(120) // 2, normal(60, 100)
    rows, weights = specimens[groups] + normal(120, 100, seed=1) / 20, np.arange(100) < 10
    given = {"y": rows @ weights, "zones": mc.Zones.equal(100, 10), "groups": groups, "rng": 0}
    plain, conditional = (
        mc.permutation_importance(lambda A: A @ weights, rows, **given, conditional=c)
        for c in (False, True)
    )
    assert_allclose(conditional.importances_mean, plain.importances_mean, rtol=0.15)


def test_a_single_split_has_the_errors_of_held_out_rows():
    rows, y = normal(40, 3), normal(40, seed=1)
    train, test = np.arange(20), np.arange(20, 40)
    folds, within = folds_of(Ridge(), rows, y, [(train, test)]), normal(5, 20).argsort()
    permutations = np.hstack([within, within + 20])
    pooled = mc.permutation_importance(folds, rows, y, permutations=permutations)
    alone = mc.permutation_importance(folds["estimator"][0], rows[20:], y[20:], permutations=within)
    assert_allclose(pooled.importances, alone.importances)
    assert_allclose(pooled.high - pooled.low, alone.high - alone.low, rtol=0.1)


def test_selection_is_benjamini_and_hochbergs():
    rows = normal(200, 8)
    y = rows @ [1, 0, 0.5, 0, 0, 2, 0, 0] + normal(200, seed=1)
    result = mc.permutation_importance(folds_of(Ridge(), rows, y, 5), rows, y, rng=0)
    errors = (result.high - result.importances_mean) / stats.t.ppf(0.975, 199)
    assert_allclose(result.p_values, stats.t.sf(result.importances_mean / errors, 199))
    assert result.select() == result.to_frame().query("selected").zone.tolist() == [5, 0, 2]
    assert "3 selected" in str(result)
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.select(5)


@pytest.mark.parametrize("n_columns", [6, 40])
@pytest.mark.parametrize("units", [np.arange(15), np.arange(15) ** 2 % 7 % 4])
def test_residuals_are_those_of_ridge_without_the_unit(n_columns, units, monkeypatch):
    monkeypatch.setattr(residuals, "_PENALTIES", (0.1,))
    rows, zones = (
        normal(15, n_columns).cumsum(axis=1),
        Groups(np.array([0, 1, 4, 4 + n_columns // 2]), np.r_[5, 0, 1, 5, : n_columns // 2]),
    )
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    expected = [
        rows[:, own]
        - ms.cross_val_predict(
            Ridge(1.5), np.delete(scaled, own, axis=1), rows[:, own], cv=ms.PredefinedSplit(units)
        ).reshape(15, -1)
        for own in map(zones.get, range(3))
    ]
    assert_allclose(residuals.residuals(rows, zones, units), np.hstack(expected), atol=1e-9)


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(3)])
def test_conditional_importance_on_every_engine_and_budget(model):
    folds, options = folds_of(model, X, Y, 2), {"zones": ZONES, "conditional": True, "rng": 0}
    fast, small, plain = (
        mc.permutation_importance(folds, X, Y, **options, **more)
        for more in ({}, {"max_batch_bytes": 30_000}, {"engine": "loop"})
    )
    assert fast.engine in ("additive", "trees")
    assert_allclose([fast.low, small.low], [plain.low] * 2, atol=1e-12)


def test_a_copy_of_a_column_gets_no_conditional_credit():
    rows = normal(300, 3)
    rows[:, 1] = rows[:, 0] + 0.02 * rows[:, 1]
    result = mc.permutation_importance(
        lambda A: A.sum(axis=1), rows, rows.sum(axis=1), conditional=True, rng=0
    )
    assert_allclose(result.importances_mean, [0, 0, 2], atol=0.3)
    assert result.importances_mean[:2].max() < 0.01


def test_categories_predict_but_are_not_predicted():
    frame, _ = mixed_table()
    frame = pd.DataFrame({"kind": frame.kind, "x": frame.kind.cat.codes + 0.01 * frame.x})
    result = mc.permutation_importance(
        lambda each: each.x, frame, frame.x, zones={"x": "x"}, conditional=True
    )
    assert result.importances_mean[0] < 0.001
    with pytest.raises(ValueError, match="column 'kind' holds categories"):
        mc.permutation_importance(Spy(), frame, frame.x, conditional=True)
