"""`extremes` and `normalized_aopc`."""

import numpy as np
import oracle
import pytest
from helpers import normal, small_studies
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

import maskcurve as mc
from maskcurve._core import lattice


class Classifier:
    def __init__(self, scores):
        self.predict_proba = lambda X: softmax(scores(X), axis=1)


@given(small_studies(most_zones=4), st.data())
def test_aopc_against_the_oracle(study, data):
    scores, X, donor, zones = study
    model, depth = Classifier(scores), data.draw(st.integers(1, len(zones)))
    ranking, budget = list(zones)[:depth], data.draw(st.sampled_from([None, 2000]))
    result = mc.normalized_aopc(model, X, ranking, zones=zones, fill=donor, max_batch_bytes=budget)
    for i in range(len(X)):

        def score(chosen, i=i):
            return oracle.drop(model.predict_proba, X, donor, zones, chosen)[i]

        every = oracle.every_area(score, zones, depth, kind="mean")
        low, high = min(every.values()), max(every.values())
        expected = (every[tuple(ranking)] - low) / (high - low) if high - low > 1e-13 else np.nan
        assert result.per_row[i] == pytest.approx(expected, abs=1e-8, nan_ok=True)
    assert result.exact


@pytest.mark.parametrize("null", [50, "exact"])
def test_target_drop_is_signed(null):
    X, zones = normal(8, 4), {z: [z] for z in range(4)}
    model = Classifier(lambda X: X @ normal(4, 3, seed=1))
    every = oracle.every_area(
        lambda c: oracle.drop(model.predict_proba, X, 0, zones, c).mean(), zones, 4
    )
    result = mc.faithfulness(model, X, range(4), fill=0, metric="target_drop", null=null)
    assert_allclose(np.sort(result.null_aucs), sorted(every.values()))
    assert mc.extremes(model, X, fill=0, metric="target_drop").worst == min(every, key=every.get)


@pytest.mark.parametrize(("n_zones", "exact"), [(16, True), (17, False), (70, False)])
def test_aopc_of_an_additive_model(n_zones, exact):
    X = np.abs(normal(4, n_zones))
    result = mc.normalized_aopc(lambda X: X.sum(axis=1), X, np.argsort(-X[0]), fill=0)
    assert result.exact is exact
    assert_allclose(result.worst, np.sort(X).cumsum(axis=1).mean(axis=1))
    assert_allclose(result.best, np.sort(X)[:, ::-1].cumsum(axis=1).mean(axis=1))
    assert result.per_row[0] == pytest.approx(1)


def redundant_pair(X):
    return 50 * np.maximum(X[:, 0], X[:, 1]) + X[:, 2:] @ np.linspace(0.1, 0.2, X.shape[1] - 2)


@pytest.mark.parametrize("engine", ["auto", "loop"])
def test_a_redundant_pair_stays_within_bounds(engine):
    result = mc.normalized_aopc(redundant_pair, np.ones((2, 18)), range(18), fill=0, engine=engine)
    assert not result.exact
    assert "not exact" in str(result)
    assert ((result.per_row > 0.9) & (result.per_row < 1)).all()


@pytest.mark.parametrize(("n_zones", "exact"), [(20, True), (21, False), (200, False)])
def test_extremes_find_a_redundant_pair(n_zones, exact):
    result = mc.extremes(redundant_pair, np.ones((1, n_zones)), fill=0)
    assert result.exact is exact
    assert set(result.best[:2]) == {0, 1}
    assert result.best[2:] == tuple(range(n_zones - 1, 1, -1))
    assert result.worst[-1] in (0, 1)


@pytest.mark.parametrize("direction", ["deletion", "insertion"])
@pytest.mark.parametrize("options", [{}, {"area": "width"}, {"max_k": 4}])
@pytest.mark.parametrize(("metric", "gap"), [("mean_abs_diff", 0.05), ("step_shift", 0.12)])
def test_the_search_comes_close_to_the_exact_extremes(monkeypatch, direction, options, metric, gap):
    options = {"metric": metric, **options}
    X, weights = normal(30, 24), normal(24, 3, seed=1)
    zones = {z: range(2 * z, 2 * z + 1 + z % 3) for z in range(11)}

    def study():
        return mc.extremes(
            lambda X: np.tanh(X @ weights / 4), X, zones=zones, direction=direction, **options
        )

    exact = study()
    monkeypatch.setattr(lattice, "fits", lambda *sizes: False)
    found, span = study(), exact.best_auc - exact.worst_auc
    assert -1e-12 <= exact.best_auc - found.best_auc < gap * span
    assert -1e-12 <= found.worst_auc - exact.worst_auc < gap * span
