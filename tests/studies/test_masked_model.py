import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
from helpers import ABCD, Spy, model_a, normal
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVR

import maskcurve as mc


def test_scores_curves_and_areas():
    spy = Spy(model_a)
    masked = mc.MaskedModel(spy, np.ones((2, 4)), zones=ABCD, fill="zero")
    assert masked.scores(np.eye(4, dtype=bool)).tolist() == [4, 3, 2, 1]
    assert masked.scores(np.zeros((1, 4), bool)).tolist() == [0]
    assert masked.scores(np.zeros((0, 4), bool)).shape == (0,)
    assert masked.curves([[0, 1, 2, 3], [3, 2, 1, 0]]).tolist() == [[4, 7, 9, 10], [1, 3, 6, 10]]
    calls = len(spy.batches)
    assert masked.auc([[0, 1], [3, 2]]).tolist() == [5.5, 2]
    assert masked.n_calls == len(spy.batches) == calls
    assert (masked.n_variants, masked.engine, masked.metric) == (10, "stacked", "step_shift")


@pytest.mark.parametrize("budget", [None, 10_000])
def test_many_zones_against_the_oracle(budget):
    X, zones = normal(5, 70), {z: [z] for z in range(70)}
    model, masks = SVR().fit(X, X[:, 0]), normal(30, 70) > 0
    masked = mc.MaskedModel(model, X, fill=1, max_batch_bytes=budget)
    assert masked.engine == "additive"
    masked.auc(np.argsort(normal(150, 70)))  # Overflows a small table.
    expected = [oracle.shift(model.predict, X, 1, zones, np.flatnonzero(mask)) for mask in masks]
    assert_allclose(masked.scores(masks[:9]), expected[:9])
    assert_allclose(pickle.loads(pickle.dumps(masked)).scores(masks), expected)


@pytest.mark.parametrize("wrap", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_it_keeps_its_own_copy_of_the_data(wrap):
    X = np.ones((2, 4))
    masked = mc.MaskedModel(model_a, wrap(X), fill="zero")
    X[:] = 9
    assert masked.auc([[0, 1, 2, 3]]) == 23


@pytest.mark.parametrize(("metric", "budget"), [("mean_abs_diff", 1e4), ("step_shift", 1e5)])
def test_scored_sets_survive_an_interrupt(metric, budget):
    def interrupted(X):
        if len(spy.batches) == 8:
            raise KeyboardInterrupt
        return np.sin(X).sum(axis=1)

    spy, X, orders = Spy(interrupted), normal(10, 8), np.argsort(normal(99, 8))
    masked = mc.MaskedModel(spy, X, metric=metric, max_batch_bytes=budget)
    with pytest.raises(KeyboardInterrupt):
        masked.auc(orders)
    assert masked.n_variants > 10
    whole = mc.MaskedModel(lambda X: np.sin(X).sum(axis=1), X, metric=metric)
    assert_array_equal(masked.auc(orders), whole.auc(orders))
    assert masked.n_variants == whole.n_variants


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("scores", [[0, 1, 2, 3]], "masks must be booleans"),
        ("scores", [True] * 4, r"shape \(V, 4\)"),
        ("curves", [[0, 0]], "twice"),
        ("auc", [[0, -1]], "outside 0..3"),
        ("auc", [0, 1], r"shape \(R, k\)"),
    ],
)
def test_bad_input(method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(mc.MaskedModel(model_a, normal(3, 4)), method)(argument)


def test_asking_for_the_engine_checks_it_on_masked_rows():
    X = np.abs(normal(20, 6))
    X /= X.max(axis=1, keepdims=True)
    assert mc.MaskedModel(lambda X: X[:, 5] / X.max(axis=1).mean(), X, fill=0).engine == "loop"
