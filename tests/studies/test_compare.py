import numpy as np
import pytest
from helpers import Spy, normal
from numpy.testing import assert_allclose

import maskcurve as mc

W = np.array([3, 2, 1.5, 1, 0.5, 0.2])
RANKINGS = {"good": range(6), "fair": [1, 0, 3, 2, 5, 4], "poor": [5, 4, 3, 2, 1, 0]}


def linear(X):
    return X @ W


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"null": "exact", "direction": "insertion", "area": "width"},
        {"max_k": 3, "max_batch_bytes": 9000, "direction": "insertion"},
        {"metric": "r2", "y": normal(20), "sample_weight": np.arange(20)},
    ],
)
def test_each_result_is_that_of_faithfulness(options):
    X, options = normal(20, 6), {"null": 100, "rng": 0, **options}
    comparison = mc.compare(linear, X, RANKINGS, **options)
    for label, ranking in RANKINGS.items():
        alone = mc.faithfulness(linear, X, ranking, **options)
        assert_allclose(comparison[label].curve, alone.curve)
        assert_allclose(comparison[label].null_aucs, alone.null_aucs)
        assert comparison[label].p_value == alone.p_value
    areas = [comparison[label].auc for label in comparison]
    assert_allclose(comparison.resampled_aucs.mean(axis=1), areas, rtol=0.05, atol=0.02)
    gap, back = comparison.difference("good", "poor"), comparison.difference("poor", "good")
    assert gap.low < gap.estimate == areas[0] - areas[2] < gap.high
    assert_allclose(back, [-gap.estimate, -gap.high, -gap.low])
    assert comparison.difference("good", "good") == (0, 0, 0)


def test_all_rankings_share_one_call():
    spy = Spy(linear)
    comparison = mc.compare(spy, normal(20, 6), RANKINGS)
    assert (len(spy.stack), len(spy.rows)) == (64 * 20, 2)
    with pytest.raises(KeyError, match="did you mean 'good'"):
        comparison["god"]


def coverage(make_rows, **options):
    def gap(rows, seed, **extra):
        rankings = {"a": [0, 1, 2], "b": [1, 2, 0]}
        given = {"y": linear(rows), **options} if "metric" in options else options
        result = mc.compare(linear, rows, rankings, fill=0, null=0, rng=seed, **given | extra)
        return result.difference("a", "b")

    truth = gap(normal(40_000, 6), 0, groups=np.arange(40_000) % 50).estimate
    gaps = [gap(make_rows(seed), seed) for seed in range(200)]
    return np.mean([each.low <= truth <= each.high for each in gaps])


@pytest.mark.parametrize(
    "options", [{}, {"metric": "rmse"}, {"metric": lambda y, p: np.abs(y - p).mean()}]
)
def test_the_interval_covers_the_truth(options):
    assert 0.91 <= coverage(lambda seed: normal(60, 6, seed=seed + 1), **options) <= 0.99


def test_replicates_need_their_groups():
    def replicated(seed):
        return normal(20, 6, seed=seed + 1).repeat(5, axis=0)

    assert coverage(replicated, groups=np.arange(100) // 5) >= 0.91
    assert coverage(replicated) < 0.75


def test_one_group_gives_no_interval():
    gap = mc.compare(linear, normal(5, 6), RANKINGS, groups=["s"] * 5).difference("good", "poor")
    assert np.isnan([gap.low, gap.high]).all()


def test_a_bad_ranking_is_named():
    with pytest.raises(ValueError, match=r"rankings\['b'\]: no zone is named 9"):
        mc.compare(linear, normal(5, 6), {"a": [0], "b": [9]})
    with pytest.raises(TypeError, match="mapping of label to ranking"):
        mc.compare(linear, normal(5, 6), [[0], [1]])
