"""Mixed tables, sparse matrices and boosters, against the model's own calls on edited data."""

import datetime as dt

import lightgbm
import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
import xgboost
from helpers import Spy, mixed_table, normal, shuffles
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import maskcurve as mc
from maskcurve._engines.request import Request

FRAME, Y = mixed_table()
SHUFFLES = shuffles(len(Y))


@pytest.fixture(autouse=True)
def whatever_the_cost(monkeypatch):
    monkeypatch.setattr(Request, "repays", lambda *costs: True)


def encoded(encoder, final, **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler(with_mean=False))
    blocks = (
        (numbers, ["holed", "x"]),
        (encoder, ["kind", "site", "count"]),
        ("passthrough", ["on"]),
    )
    return make_pipeline(make_column_transformer(*blocks, **options), final)


ONE_HOT = pre.OneHotEncoder(handle_unknown="ignore")
FEW = {"n_estimators": 9, "n_jobs": 1}
LGBM = lightgbm.LGBMRegressor(verbose=-1, min_data_per_group=5, **FEW)
MODELS = {
    "one-hot": (encoded(ONE_HOT, Ridge()), "additive"),
    "frames": (
        encoded(pre.OneHotEncoder(sparse_output=False), Ridge()).set_output(transform="pandas"),
        "additive",
    ),
    "target": (encoded(pre.TargetEncoder(), Ridge()), "additive"),
    "ordinal": (encoded(pre.OrdinalEncoder(), RandomForestRegressor(5)), "trees"),
    "sparse, xgboost": (encoded(ONE_HOT, xgboost.XGBRegressor(**FEW), sparse_threshold=1), "trees"),
    "neighbours": (encoded(ONE_HOT, KNeighborsRegressor(weights="distance")), "stacked"),
    "xgboost": (xgboost.XGBRegressor(max_cat_to_onehot=4, **FEW), "trees"),
    "lightgbm": (LGBM, "trees"),
    "histogram": (HistGradientBoostingRegressor(max_iter=9), "trees"),
}


def check(model, predict, engine, frame=FRAME, as_category=("kind", "site")):
    importance = mc.permutation_importance(model, frame, Y, permutations=SHUFFLES)
    expected = oracle.frame_importances(
        lambda each: np.mean((predict(each) - Y) ** 2), frame, SHUFFLES
    )
    assert_allclose(importance.importances, expected, atol=1e-5)
    result, variants = mc.faithfulness(model, frame, list(frame.columns), rng=0), [frame]
    for name, column in frame.items():
        fill = column.mode()[0] if name in as_category else column.mean()
        filled = pd.Series(fill, frame.index, column.dtype if name in as_category else float)
        variants.append(variants[-1].assign(**{name: filled}))
    assert_allclose(result.curve, oracle.steps(map(predict, variants)), atol=1e-5)
    assert importance.engine == result.engine == engine


@pytest.mark.parametrize("name", MODELS)
def test_a_mixed_table(name):
    model, engine = MODELS[name]
    frame = (
        FRAME.astype({"site": "Int64"}).astype({"site": "category"}) if name == "xgboost" else FRAME
    )
    model = clone(model).fit(frame[::2], Y[::2]) if name != "frames" else clone(model).fit(frame, Y)
    if name == "ordinal":
        model.fit(frame, Y)
    check(model, model.predict, engine, frame, ("kind", "site", "count" * hasattr(model, "steps")))


def test_categories_in_another_order_than_at_fitting():
    model = clone(LGBM).fit(FRAME, Y)
    check(
        model,
        model.predict,
        "trees",
        FRAME.assign(kind=FRAME.kind.cat.reorder_categories(list("zyxwvu"))),
    )


def test_native_boosters():
    frame = FRAME.astype({"site": float})
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(frame, Y, enable_categorical=True), 9)
    check(
        booster,
        lambda each: booster.predict(xgboost.DMatrix(each, enable_categorical=True)),
        "trees",
        frame,
        ["kind"],
    )
    booster = lightgbm.train(
        {"verbose": -1}, lightgbm.Dataset(frame, Y, categorical_feature=["kind", "count"]), 9
    )
    check(booster, booster.predict, "trees", frame, ["kind", "count"])
    with pytest.raises(ValueError, match="another order"):
        mc.permutation_importance(booster, frame.iloc[:, ::-1], Y)


@pytest.mark.parametrize("library", [pd, pl])
def test_every_kind_of_column_is_filled_in_its_own_dtype(library):
    days = [dt.datetime(2020, 1, day) for day in (1, 2, 9, 4)]
    columns = {"text": ["b", "a", "b", None], "day": days, "n": [1, None, 5, 3], "on": [True] * 4}
    frame = library.DataFrame(columns)
    frame = frame.astype({"n": "Int64"}) if library is pd else frame
    seen = []

    def last_row(**options):
        model = lambda each: seen.append(each) or np.zeros(len(each))  # noqa: E731
        mc.MaskedModel(model, frame, engine="loop", **options).scores(np.ones((1, 4), bool))
        assert list(seen[-1].dtypes) == list(frame.dtypes)
        return [seen[-1][name][3] for name in columns]

    assert last_row() == ["b", dt.datetime(2020, 1, 4), 3, True]
    given = {"text": "new", "day": days[2], "n": 7, "on": False}
    assert last_row(fill=pd.Series(given)) == last_row(fill=given) == list(given.values())
    with pytest.raises(ValueError, match="column 'text' of X is not numeric"):
        last_row(fill="zero")


def test_a_fill_that_is_no_category_is_refused():
    with pytest.raises(ValueError, match="gives 'q' to column 'kind'"):
        mc.MaskedModel(Spy(), FRAME, zones={"kind": "kind"}, fill={"kind": "q"})


def test_whole_numbers_that_the_model_reads_as_text():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (99, 2)), columns=["a", "b"])
    as_text = pre.FunctionTransformer(lambda each: each.astype(str))
    model = make_pipeline(as_text, ONE_HOT, Ridge()).fit(frame, frame.a % 2)
    for fill, value in ((3, 3), ("mean", frame.a.mode()[0])):
        expected = oracle.steps([model.predict(frame), model.predict(frame.assign(a=value))])
        assert_allclose(mc.faithfulness(model, frame, ["a"], fill=fill).curve, expected)
    with pytest.raises(ValueError, match="reads column 'a' as whole numbers"):
        mc.faithfulness(model, frame, ["a"], fill=0.5)


def test_a_function_gets_what_it_can_read():
    frame, table = pd.DataFrame(normal(9, 2), columns=["a", "b"]), np.array([5.0, 1, 9])
    by_name = mc.faithfulness(lambda each: each["b"] * 2, frame, ["b", "a"])
    assert_allclose(by_name.curve, mc.faithfulness(lambda A: A[:, 1] * 2, frame, ["b", "a"]).curve)
    assert mc.faithfulness(lambda A: table[A[:, 0]], np.array([[1], [1], [2]]), [0]).auc == 8 / 3


def test_a_model_that_reads_the_index():
    frame = pd.DataFrame(normal(30, 2), columns=["a", "b"], index=np.arange(30) + 50)
    result = mc.faithfulness(lambda each: each.a * each.index, frame, ["a"], fill=0)
    assert (result.engine, result.auc) == (
        "loop",
        pytest.approx((frame.a.abs() * frame.index).mean()),
    )


@pytest.mark.parametrize("engine", ["auto", "stacked", "loop"])
@pytest.mark.parametrize("model", [xgboost.XGBRegressor(**FEW), Ridge()])
def test_sparse_stays_sparse(model, engine):
    dense = normal(200, 6) * (normal(200, 6, seed=1) > 0)
    y, zones, permutations = (
        dense @ np.arange(6.0),
        {"a": [0, 5], "b": [1, 2], "c": [2, 4]},
        shuffles(200),
    )
    model.fit(sparse.csr_array(dense), y)

    def predict(rows):
        return model.predict(sparse.csr_array(rows))

    X, options = sparse.csc_matrix(dense), {"zones": zones, "engine": engine}
    expected = oracle.importances(
        predict, lambda a, b: np.mean((a - b) ** 2), dense, y, zones, permutations
    )
    found = mc.permutation_importance(model, X, y, permutations=permutations, **options)
    assert_allclose(found.importances, expected, rtol=1e-5)
    assert found.engine == engine or found.engine in ("additive", "trees")
    for fill, donor in (("zero", 0), ("mean", dense.mean(axis=0))):
        expected = oracle.curve(oracle.Outputs(predict, dense, donor, zones), zones, list(zones))
        assert_allclose(
            mc.faithfulness(model, X, list(zones), fill=fill, **options).curve, expected, rtol=1e-5
        )


def test_rows_of_several_channels():
    X, weights = normal(12, 3, 8), normal(3, 8, seed=1)
    cells = np.arange(24).reshape(3, 8)

    def model(rows):
        return np.tanh(rows * weights).sum(axis=(1, 2))

    for zones, columns in [
        (mc.Zones.equal(8, 2), [cells[:, :4], cells[:, 4:]]),
        (
            {"first": 0, "place": np.s_[:, 2], "high": weights > 1},
            [cells[0], cells[:, 2], cells[weights > 1]],
        ),
    ]:
        flat = dict(enumerate(each.ravel() for each in columns))
        outputs = oracle.Outputs(
            lambda A: model(A.reshape(-1, 3, 8)), X.reshape(12, -1), X.mean(axis=0).ravel(), flat
        )
        assert_allclose(
            mc.faithfulness(model, X, list(zones), zones=zones).curve,
            oracle.curve(outputs, flat, list(flat)),
        )
    assert len(mc.permutation_importance(model, X).names) == 24


def test_importance_without_y():
    X = normal(80, 3)
    model, permutations = IsolationForest(n_estimators=9, random_state=0).fit(X), shuffles(80)
    before, zones = model.decision_function(X), {z: [z] for z in range(3)}
    expected = oracle.importances(
        model.decision_function, lambda a, b: np.abs(a - b).mean(), X, before, zones, permutations
    )
    result = mc.permutation_importance(model, X, permutations=permutations)
    assert_allclose(result.importances, expected)
    with pytest.raises(ValueError, match="pass y"):
        result.select()


def test_an_output_by_name():
    X, y = normal(30, 3), pd.DataFrame(normal(30, 2, seed=1), columns=["fat", "water"])
    named, placed = (
        mc.permutation_importance(Ridge().fit(X, y), X, y, output=o, rng=0) for o in ("water", 1)
    )
    assert_allclose(named.importances, placed.importances)
    with pytest.raises(ValueError, match="did you mean 'water'"):
        mc.permutation_importance(Ridge().fit(X, y), X, y, output="Water")


def assert_first_step(model, frame, edited, **options):
    """`edited` has the first column masked."""
    predict = getattr(model, "predict", model)
    result = mc.faithfulness(model, frame, frame.columns[:1], **options)
    assert_allclose(result.curve, oracle.steps([predict(frame), predict(edited)]))


@pytest.mark.parametrize("wrap", [TransformedTargetRegressor, lambda m: VotingRegressor([("", m)])])
def test_categories_inside_a_wrapper(wrap):
    frame = FRAME[["count", "x"]]
    blocks = make_column_transformer((pre.OneHotEncoder(handle_unknown="ignore"), ["count"]))
    model = wrap(make_pipeline(blocks, Ridge())).fit(frame, Y)
    assert_first_step(model, frame, frame.assign(count=frame["count"].mode()[0]))


def test_a_function_keeps_its_frame_where_there_are_gaps():
    frame = pd.DataFrame(normal(60, 3), columns=list("abc"))
    assert_first_step(lambda d: d.sum(axis=1), frame, frame.assign(a=np.nan), fill=np.nan)
    frame.iloc[50, 1] = np.nan
    assert_first_step(lambda d: d.sum(axis=1), frame, frame.assign(a=0), fill=0)


def test_a_model_that_imputes_text_from_its_batch():
    frame = pd.DataFrame({"s": np.resize([*"wwwwuv", None], 140)})

    def model(d):
        return 1.0 * (d.s.fillna(d.s.mode()[0]) == "w")

    assert_first_step(model, frame, frame.assign(s="u"), fill={"s": "u"})


def test_a_model_that_fails_without_the_index():
    frame = pd.DataFrame(normal(300, 8), pd.date_range("2020", periods=300), list("abcdefgh"))
    assert_first_step(lambda d: d.a * d.index.day_of_week, frame, frame.assign(a=0), fill=0)


def test_unusual_columns_of_pandas():
    thin = pd.DataFrame({"a": normal(40).clip(0)}).astype(pd.SparseDtype(float, 0))
    assert_first_step(lambda d: d.a.to_numpy(), thin, thin.assign(a=thin.a.mean()))
    boxed = pd.DataFrame({"a": pd.Series([None, 1, 1, 2] * 9, dtype=object)})
    assert_first_step(lambda d: 1.0 * (d.a.map(str) == "1"), boxed, boxed.assign(a=1))
    with pytest.raises(TypeError, match="make its cells tuples"):
        mc.faithfulness(lambda d: d.a.map(len), pd.DataFrame({"a": [[1], [1, 2]]}), ["a"])


def test_a_sparse_mean_skips_nan():
    rows = sparse.csr_array([[np.nan, 1], [3, 1], [0, 0]])
    result = mc.faithfulness(lambda A: np.nan_to_num(A.toarray()[:, 0]), rows, [0])
    assert_allclose(result.curve, [1.5])


def test_one_target_of_several():
    rows, y = normal(100, 3), pd.DataFrame(normal(100, 3)[:, :2] > 0, columns=[2020, 2021])
    model = RandomForestClassifier(5, random_state=0).fit(rows, y)
    variants = rows, rows * [1, 0, 1]
    expected = oracle.steps([model.predict_proba(each)[1] for each in variants])
    assert_allclose(mc.faithfulness(model, rows, [1], fill=0, output=1).curve, expected)
    by_name = mc.permutation_importance(Ridge().fit(rows, y), rows, y, output=2021, rng=0)
    assert by_name.ranking[0] == 1


def test_a_small_effect_on_a_large_coarse_output():
    def model(rows):
        return (rows @ [1, 0.1] + 1e6).astype(np.float32)

    rows = normal(200, 2)
    expected = oracle.steps([model(rows), model(rows * [1, 0])])
    assert_allclose(mc.faithfulness(model, rows, [1], fill=0).curve, expected, rtol=1e-6)
