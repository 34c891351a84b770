"""A ranking for each row, each row's area, and Shapley values."""

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import normal, small_studies
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVR

import maskcurve as mc

X = normal(14, 9)
Y = X[:, 0] * X[:, 3] + X[:, 5]
ZONES = {"a": [0, 1], "b": [1, 2, 3], "c": [4], "d": [5, 6], "e": [6, 7]}
MODELS = {
    "additive": [Ridge(), SVR(), MLPRegressor(hidden_layer_sizes=(6,), max_iter=9)],
    "trees": [RandomForestRegressor(5)],
}
ENGINES = [(engine, model.fit(X, Y)) for engine, models in MODELS.items() for model in models]


def row_area(predict, row, metric, ranking, direction, area):
    score = oracle.Outputs(predict, row[None], 0.5, ZONES)
    if metric != "step_shift":
        score = lambda top: oracle.shift(predict, row[None], 0.5, ZONES, top)  # noqa: E731
    return oracle.area(score, ZONES, ranking, direction, area)


@pytest.mark.parametrize(
    ("engine", "model"), [*ENGINES, ("stacked", ENGINES[1][1]), ("loop", ENGINES[0][1])]
)
@pytest.mark.parametrize("metric", ["step_shift", "mean_abs_diff"])
@pytest.mark.parametrize(
    ("direction", "area", "depth"), [("deletion", "width", 5), ("insertion", "trapezoid", 3)]
)
def test_each_row_masks_its_own_order(engine, model, metric, direction, area, depth):
    rankings, draw = mc.rank(normal(14, 9, seed=1), ZONES, per_row=True), [3, 0, 4, 2, 1]
    options = {"metric": metric, "direction": direction, "area": area, "max_k": depth, "fill": 0.5}
    options["engine"] = engine if engine in ("stacked", "loop") else "auto"
    result = mc.faithfulness(model, X, rankings, null=[draw], **options)
    relabelled = dict(zip(rankings[0], np.array(list(ZONES))[draw], strict=True))
    own, null = (
        [
            row_area(model.predict, row, metric, list(map(name, each))[:depth], direction, area)
            for row, each in zip(X, rankings, strict=True)
        ]
        for name in (str, relabelled.get)
    )
    assert (result.engine, result.per_row) == (engine, True)
    assert_allclose(result.row_aucs, own, atol=1e-12)
    assert_allclose([result.auc, *result.null_aucs], [np.mean(own), np.mean(null)])
    shared = mc.faithfulness(model, X, rankings[0], **options)
    own = [row_area(model.predict, row, metric, rankings[0][:depth], direction, area) for row in X]
    assert_allclose(shared.row_aucs, own, atol=1e-12)


@pytest.mark.parametrize("common", [0, 1, 1e9])
def test_a_random_explanation_is_very_high_one_time_in_twenty(common):
    rng, model = np.random.default_rng(0), ENGINES[0][1]
    scores = rng.normal(size=(400, 14, 9)) + common * rng.normal(size=(400, 1, 9))
    levels = [
        mc.faithfulness(model, X, mc.rank(s, per_row=True), null=99, rng=rng).level for s in scores
    ]
    assert 0.02 < levels.count("Very High") / 400 < 0.085


@pytest.mark.parametrize("metric", ["auto", "step_shift"])
@pytest.mark.parametrize("width", [6, 18])
def test_a_rows_own_effects_are_its_best_order(metric, width):
    rows = np.abs(normal(5, width))
    result = mc.normalized_aopc(
        lambda A: A.sum(axis=1), rows, mc.rank(rows, per_row=True), fill=0, metric=metric
    )
    assert_allclose(result.per_row, 1)
    assert_allclose(result.worst, np.sort(rows).cumsum(axis=1).mean(axis=1))


def test_rankings_of_both_kinds_are_compared():
    model = ENGINES[1][1]
    values = mc.shapley_values(model, X, zones=ZONES)
    rankings = {
        "each": mc.rank(values, per_row=True),
        "all": values,
        "random": mc.rank(X[::-1], ZONES, per_row=True),
    }
    comparison = mc.compare(model, X, rankings, rng=0)
    for label, ranking in rankings.items():
        assert_allclose(comparison[label].null_aucs, mc.faithfulness(model, X, ranking).null_aucs)
    assert comparison.difference("each", "random").low > 0


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (np.ones(9), {}, "axis of rows"),
        (np.where(np.arange(14)[:, None] == 4, np.nan, X), {}, "row 4, column 0"),
        (X[:9], {}, "each of 9 rows, but X has 14"),
        (X[:, :4], {}, "4 columns, but X has 9"),
        (np.dstack([X, -X]), {"absolute": False}, "axis of 2 classes"),
    ],
)
def test_bad_scores(scores, options, message):
    with pytest.raises(ValueError, match=message):
        mc.faithfulness(np.sin, X, mc.rank(scores, per_row=True, **options))


@given(small_studies(most_zones=4), st.sampled_from([None, 1000]))
def test_shapley_values_against_the_oracle(study, budget):
    model, rows, donor, zones = study
    result = mc.shapley_values(model, rows, zones=zones, fill=donor, max_batch_bytes=budget)
    assert_allclose(result.values, oracle.shapley(model, rows, donor, zones), atol=1e-12)
    assert result.exact
    assert not result.standard_errors.any()


@pytest.mark.parametrize(("engine", "model"), ENGINES)
def test_shapley_values_on_each_engine(engine, model):
    result = mc.shapley_values(model, X, zones=ZONES)
    assert result.engine == engine
    assert_allclose(
        result.values, oracle.shapley(model.predict, X, X.mean(axis=0), ZONES), atol=1e-12
    )


def test_a_linear_models_values_are_exact_for_any_number_of_zones():
    rows = normal(20, 90)
    model = LogisticRegression().fit(rows, rows[:, 0] > 0)
    result = mc.shapley_values(model, rows)
    assert result.exact
    assert_allclose(result.values, (rows - rows.mean(axis=0)) * model.coef_)


def test_sampled_values_lie_within_their_errors():
    rows = normal(30, 18)
    result = mc.shapley_values(lambda A: A[:, :3].prod(axis=1) + A[:, 3], rows, fill=0, rng=0)
    assert not result.exact
    assert_allclose(result.values.sum(axis=1), rows[:, :3].prod(axis=1) + rows[:, 3])
    misses = np.abs(result.values[:, :3] - rows[:, :3].prod(axis=1, keepdims=True) / 3)
    assert (misses < 3 * result.standard_errors[:, :3]).all()
    assert (misses > 0.05 * result.standard_errors[:, :3]).any()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"engine": "loop"}, {"metric": "label_flip"}])
def test_the_outputs_of_an_mlp_are_its_logits(n_classes, options):
    model = MLPClassifier((4,), max_iter=9).fit(X, np.arange(14) % n_classes)
    logs = np.log(model.predict_proba(oracle.masked(X, 0, ZONES, "b")))
    logits = logs[:, 1] - logs[:, 0] if n_classes == 2 else logs - logs.mean(axis=1, keepdims=True)
    masked = mc.MaskedModel(model, X, zones=ZONES, fill=0, **options)
    assert_allclose(masked.outputs(np.eye(5, dtype=bool))[1], logits)


def test_shapley_rankings_know_their_rows():
    frame = pd.DataFrame(X, index=np.arange(14) * 3)
    ranking = mc.rank(mc.shapley_values(ENGINES[0][1], frame), per_row=True)
    with pytest.raises(ValueError, match="in another order"):
        mc.faithfulness(ENGINES[0][1], frame[::-1], ranking)
