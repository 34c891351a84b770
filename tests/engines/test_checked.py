"""A model-aware engine never gives a different answer."""

import tracemalloc

import numpy as np
import pytest
from chemotools.derivative import SavitzkyGolay
from chemotools.scatter import StandardNormalVariate
from helpers import classes_of, normal, spectra
from lightgbm import LGBMRegressor, early_stopping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn._loss import HuberLoss
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import maskcurve as mc
from maskcurve._engines.additive import build, linear
from maskcurve._engines.request import Request

X, Y = spectra(200, 40)
ZONES = mc.Zones.equal(40, 10)


def both(model, X=X, reference="stacked", **options):
    options = {"zones": ZONES, "null": 300, "rng": 0, **options}
    ours = mc.faithfulness(model, X, ZONES.names, **options)
    theirs = mc.faithfulness(model, X, ZONES.names, engine=reference, **options)
    assert_allclose(ours.null_aucs, theirs.null_aucs, rtol=1e-5)
    return ours.engine


def test_a_subclass_or_a_patched_model_keeps_its_own_predict():
    class Squared(LinearRegression):
        def predict(self, X):
            return super().predict(X) ** 2

    patched = LinearRegression().fit(X, Y)
    assert both(patched) == "additive"
    patched.predict = lambda X: X[:, 0]
    assert both(patched) == both(Squared().fit(X, Y)) == "stacked"


def test_a_misread_model_is_caught(monkeypatch):
    def misread(model, request):
        return linear.regressor(LinearRegression().fit(X, 1.001 * Y), request)

    monkeypatch.setitem(build.FORMS, "sklearn.LinearRegression", misread)
    assert both(LinearRegression().fit(X, Y)) == "stacked"


def test_a_batch_dependent_step_after_a_projection_is_caught():
    centre = FunctionTransformer(lambda X: X - X.min(axis=0))
    model = make_pipeline(PCA(3), centre, LinearRegression()).fit(X, Y)
    assert both(model, reference="loop", null=20) == "loop"


def test_the_estimator_after_a_projection_gets_one_narrow_batch():
    shapes = []
    note = FunctionTransformer(lambda X: shapes.append(X.shape) or X)
    model = make_pipeline(PCA(3), note, SVR()).fit(X, Y)
    shapes.clear()
    result = mc.faithfulness(model, X, ZONES.names, zones=ZONES, null=50, rng=0)
    assert result.engine == "additive"
    assert max(shapes) == ((result.n_variants - 1) * len(X), 3)


@pytest.mark.parametrize(
    "model",
    [
        SVR(kernel=lambda A, B: A @ B.T),
        GradientBoostingRegressor(n_estimators=5, init=LinearRegression()),
        HistGradientBoostingRegressor(max_iter=5, loss=HuberLoss()),
        RandomForestRegressor(5, categorical_features=[4]),
        XGBRegressor(n_estimators=5, missing=1.0),
        LGBMRegressor(n_estimators=5, verbose=-1, linear_tree=True),
        LGBMRegressor(n_estimators=5, verbose=-1, zero_as_missing=True),
        LGBMRegressor(
            n_estimators=5, verbose=-1, boosting_type="rf", subsample=0.5, subsample_freq=1
        ),
    ],
)
def test_unknown_settings_go_to_the_stacked_engine(model):
    whole = np.rint(3 * X)
    model.fit(whole, (Y - Y.min()) / np.ptp(Y))
    assert both(model, whole, fill="zero") == "stacked"


@pytest.mark.parametrize("settings", [{"rate_drop": 0.5}, {"objective": "reg:logistic"}])
def test_xgboost_with_dropout_or_a_link(settings):
    model = XGBRegressor(n_estimators=5, n_jobs=1, **settings).fit(X, (Y - Y.min()) / np.ptp(Y))
    assert both(model) == "trees"


def test_early_stopping():
    held_out = [(X[150:], Y[150:])]
    xgboost = XGBRegressor(n_estimators=200, early_stopping_rounds=5, n_jobs=1)
    xgboost.fit(X[:150], Y[:150], eval_set=held_out, verbose=False)
    lightgbm = LGBMRegressor(n_estimators=200, learning_rate=0.5, verbose=-1, n_jobs=1)
    stopping = [early_stopping(5, verbose=False)]
    lightgbm.fit(X[:150], Y[:150], eval_X=X[150:], eval_y=Y[150:], callbacks=stopping)
    assert xgboost.best_iteration + 1 < xgboost.get_booster().num_boosted_rounds()
    assert lightgbm.best_iteration_ < 200
    assert both(xgboost) == both(lightgbm) == "trees"


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(random_state=0),
        XGBRegressor(n_estimators=8, n_jobs=1),
        LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1),
        HistGradientBoostingRegressor(max_iter=8),
    ],
)
@pytest.mark.parametrize("nudge", [0, 1e-9, -1e-9])
def test_values_on_a_threshold_and_within_float32_of_it(model, nudge):
    even = 2 * np.rint(2 * X)
    on_thresholds = even + np.random.default_rng(0).integers(0, 2, X.shape) + nudge
    assert both(model.fit(even, Y), on_thresholds, fill=3 + nudge) == "trees"


@pytest.mark.parametrize("leaf", [1, 3])
def test_a_tied_vote_gets_the_models_own_label(leaf):
    forest = RandomForestClassifier(4, min_samples_leaf=leaf, random_state=0)
    forest.fit(X, classes_of(Y, 3))
    ours, theirs = (
        mc.faithfulness(forest, X, ZONES.names, zones=ZONES, metric="label_flip", rng=0, engine=e)
        for e in ("auto", "stacked")
    )
    assert ours.engine == "trees"
    assert_array_equal(ours.null_aucs, theirs.null_aucs)


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        DecisionTreeClassifier(max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=4, random_state=0),
        RandomForestClassifier(5, max_depth=3, random_state=0),
        RandomForestClassifier(5, random_state=0),
    ],
)
def test_rows_that_tie_still_tie_for_the_roc_area(model, monkeypatch):
    monkeypatch.setattr(Request, "repays", lambda *costs: True)
    binary = (normal(300, 4) > 0).astype(float)
    y = binary @ [2, 1, 1, 0] + normal(300, seed=1) > 2
    model.fit(binary, y)
    ours, theirs = (
        mc.permutation_importance(model, binary, y, metric="roc_auc", rng=0, engine=engine)
        for engine in ("auto", "stacked")
    )
    assert ours.engine == "stacked"  # With so many ties the model takes over.
    looped = mc.permutation_importance(model, binary, y, metric="roc_auc", rng=0, engine="loop")
    assert_allclose([ours.importances, theirs.importances], [looped.importances] * 2, atol=1e-12)


@pytest.mark.parametrize("model", [SVC(), GradientBoostingClassifier(max_depth=4, random_state=0)])
def test_a_few_tied_rows_go_to_the_model(model):
    rows = normal(300, 4)
    rows[:40] = rows[:40] > 0
    y = rows @ [2, 1, 1, 0] + normal(300, seed=1) > 1
    model.fit(rows, y)
    ours, theirs = (
        mc.permutation_importance(model, rows, y, metric="roc_auc", rng=0, engine=engine)
        for engine in ("auto", "stacked")
    )
    assert ours.engine != theirs.engine == "stacked"
    assert_allclose(ours.importances, theirs.importances, atol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("model", [LinearRegression(), GradientBoostingRegressor(n_estimators=3)])
def test_input_that_the_model_refuses_is_still_refused(model, bad):
    holed = X.copy()
    holed[77, 39] = bad
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        mc.faithfulness(model.fit(X, Y), holed, ZONES.names, zones=ZONES, fill="zero")


@pytest.mark.filterwarnings("ignore:Standard deviation is zero", "ignore:invalid value")
def test_snv_of_a_flat_row_fails_as_the_model_does():
    model = make_pipeline(StandardNormalVariate(), PLSRegression(3)).fit(X, Y)
    with pytest.raises(ValueError, match="NaN") as caught:
        both(model, fill="zero", mask_after=None)
    assert "another fill" in caught.value.__notes__[0]


def test_large_offsets_keep_their_digits():
    lifted = X + 1e4 * np.arange(len(X))[:, None]
    both(
        make_pipeline(StandardNormalVariate(), PLSRegression(3)).fit(lifted, Y),
        lifted,
        fill=lifted[:, ::-1],
        mask_after=None,
    )
    assert both(SVR().fit(X + 1e6, Y), X + 1e6) == "additive"


def test_a_deep_forest_is_not_read_for_a_tiny_study():
    forest = RandomForestRegressor(3, random_state=0).fit(normal(20_000, 4), normal(20_000, seed=1))
    assert mc.faithfulness(forest, normal(3, 4), range(4)).engine == "stacked"


@pytest.mark.parametrize("model", [LogisticRegression(), SVC(), RandomForestClassifier(10)])
def test_memory_keeps_to_the_budget(model):
    rows, y = spectra(2000, 40)
    model.fit(X, Y.mean() < Y)

    def studies(n):
        options = {"zones": ZONES, "max_batch_bytes": 2**22, "rng": 0}
        yield mc.faithfulness(model, rows[:n], ZONES.names, **options)
        yield mc.permutation_importance(model, rows[:n], y[:n] > y.mean(), n_repeats=40, **options)

    list(studies(100))  # Compiles.
    tracemalloc.start()
    engines = {result.engine for result in studies(2000)}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "stacked" not in engines
    assert peak < 2**22


def test_a_later_step_that_needs_a_frame_gets_one():
    by_name = XGBRegressor(n_estimators=5, n_jobs=1)
    assert (
        both(make_pipeline(PCA(3), by_name).set_output(transform="pandas").fit(X, Y)) == "additive"
    )


def test_thresholds_behind_a_fold_see_the_models_own_rounding():
    counts, forest = np.rint(2 * X), RandomForestClassifier(5, random_state=0)
    filtered = make_pipeline(SavitzkyGolay(5, 2, 1), SelectKBest(k=6), forest)
    assert both(filtered.fit(counts, Y > 1.5), counts, fill=0, mask_after=None) == "stacked"
    lifted = np.float32(X + 100)
    assert both(make_pipeline(PCA(3), forest).fit(lifted, Y > 1.5), lifted) == "stacked"


@pytest.mark.parametrize("seed", range(6))
def test_isotonic_knots_do_not_move_the_log_loss(seed):
    boosted = GradientBoostingClassifier(
        n_estimators=3, max_depth=2, max_features=8, random_state=seed
    )
    y = classes_of(Y, 3)
    model = CalibratedClassifierCV(boosted, method="isotonic", cv=2).fit(X[:60], y[:60])
    assert both(model, y=y, metric="log_loss") == "trees"


def test_a_fill_that_is_never_used_is_never_refused():
    model = make_pipeline(PowerTransformer("box-cox"), LinearRegression()).fit(X + 3, Y)
    fill = np.append([6, 6], np.zeros(38))
    zoned = mc.faithfulness(model, X + 3, [0, 1], zones={0: 0, 1: 1}, fill=fill)
    assert_allclose(mc.faithfulness(model, X + 3, [0, 1], fill=fill, null=0).curve, zoned.curve)


@pytest.mark.parametrize("model", [SVR(), RandomForestRegressor(5, random_state=0)])
def test_each_rows_own_search(model):
    wide, y = spectra(40, 200)
    zones = mc.Zones.equal(200, 17)
    ours, theirs = (
        mc.normalized_aopc(model.fit(wide, y), wide[:11], zones.names, zones=zones, engine=engine)
        for engine in ("auto", "stacked")
    )
    assert ours.engine != theirs.engine
    assert_allclose([ours.best, ours.worst], [theirs.best, theirs.worst], atol=1e-3)


def test_models_with_nothing_to_decide():
    assert both(RidgeClassifier().fit(X, np.zeros(200)), metric="label_flip") == "stacked"
    assert both(XGBRegressor(n_estimators=0).fit(X, Y)) == "stacked"


@pytest.mark.parametrize("n_rows", [3, 150])
def test_trees_of_many_leaves_are_sifted_and_walked_alike(n_rows, monkeypatch):
    monkeypatch.setattr(Request, "repays", lambda *costs: True)
    rows = normal(400, 6)
    y = np.column_stack([rows[:, 0] * rows[:, 1], rows[:, 2]])
    model, zones = RandomForestRegressor(4).fit(rows, y), {"a": [0, 3], "b": [1], "c": [2]}
    given = {"model": model, "X": rows[:n_rows], "y": y[:n_rows], "zones": zones, "rng": 0}
    expected = mc.permutation_importance(**given, engine="loop").importances
    for most in (0, np.inf):
        monkeypatch.setattr("maskcurve._engines.trees.engine._SIFTED_NODES", most)
        result = mc.permutation_importance(**given)
        assert result.engine == "trees"
        assert_allclose(result.importances, expected, atol=1e-12)


def test_a_unit_that_only_a_mask_turns_on_is_kept():
    rows = normal(30, 4) / 10 + [3, 3, 0, 0]
    model = MLPRegressor(hidden_layer_sizes=(3,), max_iter=1).fit(rows, rows[:, 2])
    # Always on, never on, and on only with the second column masked but not the first.
    model.coefs_[0] = np.array([[1, -1, 1], [1, -1, -1], [1, 0, 0], [0, 0, 0.0]])
    model.intercepts_[0] = np.array([0, -1, -2.0])
    ours, loop = (
        mc.faithfulness(model, rows, range(4), fill=0, engine=e) for e in ("auto", "loop")
    )
    assert ours.engine == "additive"
    assert_allclose(ours.null_aucs, loop.null_aucs)
