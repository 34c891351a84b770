import math

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import Spy, judge_a, normal, small_studies
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import maskcurve as mc
from maskcurve._inputs import null as null_option
from maskcurve._studies import judging

DIRECTIONS = st.sampled_from(["deletion", "insertion"])
AREAS = st.sampled_from(["trapezoid", "mean", "width"])


def test_model_a():
    best, worst = judge_a("abcd"), judge_a("dcba")
    assert (best.curve.tolist(), best.auc, best.auc_normalized) == ([4, 7, 9, 10], 23, 5.75)
    assert (worst.curve.tolist(), worst.auc) == ([1, 3, 6, 10], 14.5)
    assert (best.null_mean, best.p_value, best.level) == (18.75, 1 / 24, "Very High")
    assert (best.null_std, worst.level) == (pytest.approx(np.std(best.null_aucs)), "Low")
    mean = judge_a(area="mean")
    assert mean.auc == mean.auc_normalized == 7.5


@pytest.mark.parametrize(
    ("ranking", "max_k", "level", "p_value"),
    [("dabc", 1, "Low", 1), ("cd", None, "Low", 11 / 12), ("bacd", 2, "Moderate", 3 / 12)],
)
def test_the_null_shuffles_all_the_zones(ranking, max_k, level, p_value):
    result = judge_a(ranking, max_k=max_k)
    assert (result.level, result.p_value) == (level, p_value)


@given(small_studies(), DIRECTIONS, AREAS, st.data())
def test_every_order_against_the_oracle(study, direction, area, data):
    model, X, donor, zones = study
    ranking = data.draw(st.permutations(list(zones)))
    depth = len(zones) if area == "width" else data.draw(st.integers(1, len(zones)))
    options = {"zones": zones, "fill": donor, "direction": direction, "area": area, "max_k": depth}
    budget = data.draw(st.sampled_from([None, 1000]))

    def score(chosen):
        return oracle.shift(model, X, donor, zones, chosen)

    options["metric"] = data.draw(st.sampled_from(["step_shift", "mean_abs_diff"]))
    if options["metric"] == "step_shift":
        score = oracle.Outputs(model, X, donor, zones)
    every = oracle.every_area(score, zones, depth, direction, area)
    own, areas = every[tuple(ranking[:depth])], np.array(list(every.values()))
    listed = mc.faithfulness(model, X, ranking, max_batch_bytes=budget, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(null_option, "MAX_LISTED", 0)
        counted = mc.faithfulness(model, X, ranking, null="exact", **options)
    assert_allclose(
        listed.curve, oracle.curve(score, zones, ranking[:depth], direction), atol=1e-12
    )
    assert_allclose(np.sort(listed.null_aucs), np.sort(areas), atol=1e-12)
    assert counted.null_aucs is None
    for result in (listed, counted):
        expected = own, areas.mean(), areas.std(), np.mean(areas >= own - 1e-12)
        found = result.auc, result.null_mean, result.null_std, result.p_value
        assert_allclose(found, expected, atol=1e-12)
    assert counted.level == listed.level
    extremes = mc.extremes(model, X, **options)
    found = every[extremes.best], extremes.best_auc, every[extremes.worst], extremes.worst_auc
    assert_allclose(found, np.repeat([areas.max(), areas.min()], 2), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "zones"),
    [
        (lambda X: np.full(len(X), 7.0), None),
        (lambda X: np.zeros(len(X)), None),
        (lambda X: X[:, 5], {z: [z] for z in range(5)}),
        (lambda X: X.sum(axis=1), {0: range(6)}),
        (lambda X: X @ [9, 1, 0, 0, 0, 0], {0: [0], 1: [1]}),
    ],
)
def test_what_cannot_be_told_is_undetermined(model, zones):
    result = mc.faithfulness(
        model, normal(9, 6), list(zones or range(6)), zones=zones, fill=3, rng=0
    )
    assert result.level == "Undetermined"
    assert "cap" in str(result)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("engine", ["auto", "stacked"])
@pytest.mark.parametrize("null", [500, "exact"])
def test_areas_that_differ_only_by_rounding_tie(dtype, engine, null):
    weights = np.random.default_rng(0).dirichlet(np.ones(30), 10).ravel()  # Each zone's sum is 1.
    model = LinearRegression().fit(np.eye(300), weights)
    model.coef_, model.intercept_ = weights.astype(dtype), dtype(-10)
    zones, X = mc.Zones.equal(300, 10), np.full((3, 300), 1, dtype)
    result = mc.faithfulness(model, X, zones.names, zones=zones, fill=0, null=null, engine=engine)
    assert (result.level, result.percentile, result.p_value) == ("Undetermined", 0, 1)


def test_small_real_differences_do_not_tie():
    assert judge_a(model=lambda X: 1e-20 * (X @ [4, 3, 2, 1])).p_value == 1 / 24
    assert judge_a(model=lambda X: 1e9 + X @ [4, 3, 2, 1]).p_value == 1 / 24


def test_small_samples():
    none, few = judge_a(null=0), judge_a(null=19, rng=0)
    assert none.level == few.level == "Undetermined"
    assert math.isnan(none.percentile)
    assert none.null_aucs.shape == (0,)
    assert few.p_value == (1 + np.sum(few.null_aucs >= 23)) / 20


def test_your_own_orders_count_as_a_sample():
    result = judge_a(null=[[3, 2, 1, 0]] * 29 + [[0, 1, 2, 3]])
    assert result.null_aucs.tolist() == [14.5] * 29 + [23]
    assert (result.p_value, result.exact) == (2 / 31, False)
    low, high = result.percentile_interval
    assert_allclose([low, result.percentile, high], [83.33, 96.667, 99.41], atol=0.01)


@pytest.mark.parametrize(
    ("wins", "level"),
    [
        (59, "Low"),
        (60, "Moderate"),
        (79, "Moderate"),
        (80, "High"),
        (94, "High"),
        (95, "Very High"),
    ],
)
def test_levels(wins, level):
    assert (
        judge_a("bacd", null=[[3, 2, 1, 0]] * wins + [[0, 1, 2, 3]] * (100 - wins)).level == level
    )


@pytest.mark.parametrize("n_zones", [2, 3, 4, 8])
def test_random_rankings_are_seldom_very_high(n_zones):
    rng, X = np.random.default_rng(0), normal(5, n_zones)
    results = [
        mc.faithfulness(np.sin, X, rng.permutation(n_zones), null=200, rng=rng) for _ in range(400)
    ]
    assert np.mean([result.level == "Very High" for result in results]) < 0.075


def test_random_orders_are_uniform():
    weights = 10.0 ** np.arange(8)
    areas = np.concatenate(
        [
            mc.faithfulness(
                lambda X: X @ weights,
                np.ones((1, 8)),
                [0, 1],
                fill=0,
                area="mean",
                null=55,
                rng=seed,
            ).null_aucs
            for seed in range(200)
        ]
    )
    counts = np.unique(areas, return_counts=True)[1]
    assert len(counts) == 56
    assert np.sum((counts - counts.mean()) ** 2 / counts.mean()) < 93  # Chi-squared's 99.9% point.


def test_width_credits_effect_for_each_column():
    zones = {"w": range(40), "x": range(40, 70), "y": range(70, 90), "z": range(90, 100)}
    options = {"model": lambda X: X @ np.full(100, 0.1), "X": np.ones((1, 100)), "zones": zones}
    assert judge_a("wxyz", **options).p_value == 1 / 24
    assert judge_a("wxyz", area="width", **options).level == "Undetermined"


def test_the_report_says_when_the_curve_falls():
    assert "cancel" in str(judge_a(model=lambda X: X @ [4, -3, 2, 1], metric="mean_abs_diff"))
    assert judge_a(model=lambda X: X @ [4, -3, 2, 1]).notes == ()


@pytest.mark.parametrize("n_zones", [65, 300, 5000])
def test_many_zones(n_zones):
    weights = np.arange(n_zones, 0.0, -1)
    model = LinearRegression().fit(np.eye(2, n_zones), [0, 1])
    model.coef_ = weights
    for each in (model, lambda X: X @ weights):
        result = mc.faithfulness(each, np.ones((1, n_zones)), range(n_zones), fill=0, null=2, rng=0)
        assert_allclose(result.curve, weights.cumsum())
        assert result.percentile == 100


@pytest.mark.parametrize("options", [{}, {"direction": "insertion", "area": "width"}])
def test_a_null_that_streams_gives_the_same_areas(monkeypatch, options):
    def study():
        return mc.faithfulness(
            np.sin, normal(3, 30), range(30), null=6000, rng=0, engine="stacked", **options
        )

    held = study()
    monkeypatch.setattr(judging, "capacity", lambda problem, traits: 0)
    streamed = study()
    assert streamed.n_calls > held.n_calls
    assert streamed.n_variants > held.n_variants
    assert_allclose(streamed.null_aucs, held.null_aucs)
    assert_allclose(streamed.picture.band, held.picture.band)


def test_the_exact_null_of_ten_zones_equals_brute_force():
    X, ranking = np.rint(2 * normal(3, 10)), [4, 1, 7, 3, 9, 0, 2, 8, 6, 5]  # Whole numbers tie.
    counted, listed = (
        mc.faithfulness(
            lambda X: X.sum(axis=1), X, ranking, fill=0, null=null, metric="mean_abs_diff"
        )
        for null in ("exact", 10**7)
    )
    assert (counted.null_aucs, len(listed.null_aucs)) == (None, math.factorial(10))
    assert counted.p_value == listed.p_value == np.mean(listed.null_aucs >= listed.auc - 1e-9)
    assert_allclose([counted.null_mean, counted.null_std], [listed.null_mean, listed.null_std])


@pytest.mark.parametrize(("n_zones", "max_k"), [(14, 14), (40, 4), (120, 3)])
def test_the_best_of_a_huge_exact_null_stands_alone(n_zones, max_k):
    weights = 0.5 ** np.arange(n_zones)
    options = {"fill": 0, "max_k": max_k, "area": "mean", "null": "exact"}
    result = mc.faithfulness(
        lambda X: X @ weights, np.ones((1, n_zones)), range(n_zones), **options
    )
    assert result.p_value == 1 / math.perm(n_zones, max_k)
    assert result.null_mean == pytest.approx(weights.mean() * (max_k + 1) / 2)


def test_a_seed_or_generator_fixes_the_null():
    def null(rng):
        return mc.faithfulness(np.sin, normal(3, 9), range(9), null=50, rng=rng).null_aucs

    generator = np.random.default_rng(3)
    assert_array_equal(null(3), null(generator))
    assert not np.array_equal(null(3), null(generator))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranking": ["a", "B"]}, "ranking: no zone is named 'B'; did you mean 'b'"),
        ({"ranking": "aba"}, "zone 'a' twice"),
        ({"ranking": []}, "ranking is empty"),
        ({"ranking": {"a": 1, "b": np.nan}}, "NaN; see zone 'b'"),
        ({"ranking": {"a", "b"}}, "ranking must be a list"),
        ({"ranking": np.array([0.4, 0.3, 0.2, 0.1])}, r"maskcurve\.rank"),
        ({"ranking": np.array([3.0, 2.0, 1.0, 0.0]), "zones": None}, r"maskcurve\.rank"),
        ({"ranking": [40, 30, 20, 10], "zones": None}, r"maskcurve\.rank"),
        ({"ranking": np.ones((3, 4))}, r"maskcurve\.rank"),
        ({"ranking": pd.DataFrame({"zone": ["a"]})}, "ranking must be a list"),
        ({"max_k": 0}, "max_k must be 1 or more"),
        ({"max_k": 5}, "only 4 zones are ranked"),
        ({"max_k": 1.5}, "max_k must be a whole number"),
        ({"ranking": "ab", "area": "width"}, "needs every zone ranked"),
        ({"null": 10**8 + 1}, "null must be from 0 to 100,000,000"),
        ({"null": -1}, "null must be from"),
        ({"null": True}, "null must be a whole number"),
        ({"null": "all"}, "null must be one of 'exact'"),
        ({"null": [[0, 1, 2, 2]]}, r"null\[0\] holds a position twice"),
        ({"null": [[0, 1, 2, 4]]}, "outside 0..3"),
        ({"null": [[0, 1]]}, "max_k=2"),
        ({"null": [["a", "b", "c", "d"]]}, "integer array"),
        (
            {"null": "exact", "X": np.ones((1, 15)), "zones": None, "ranking": range(15)},
            "Use max_k=",
        ),
        ({"direction": "up"}, "direction must be one of"),
        ({"area": "sum"}, "area must be one of"),
        ({"engine": "fast"}, "engine must be one of"),
        ({"metric": "probability_shift"}, "needs the model's predict_proba"),
        ({"metric": "mse"}, "pass y"),
        ({"metric": "msee"}, "did you mean 'mse'"),
        ({"metric": ["mse"]}, "metric must be a name"),
        ({"max_batch_bytes": 8}, "must hold one row"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"progress": "yes"}, "progress must be"),
        ({"rng": "seed"}, "rng must be"),
        ({"X": np.ones((1, 4)), "fill": "mean"}, "pass reference="),
        ({"X": np.full((7, 4), 0.1), "fill": "mean"}, "pass reference="),
    ],
)
def test_bad_input_is_refused_before_the_model_runs(options, message):
    spy = Spy()
    with pytest.raises((TypeError, ValueError), match=message):
        judge_a(model=spy, **options)
    assert not spy.batches
