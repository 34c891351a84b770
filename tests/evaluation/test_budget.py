"""The budget counts what the model allocates and returns, and what an engine reads."""

import numpy as np
import pytest
from helpers import normal, peak_bytes
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC

import maskcurve as mc

X, BUDGET = normal(200, 12), 2**24
WIDE = normal(12, 1500, seed=1)
HUNGRY = {
    "kernel": lambda: KernelRidge(kernel="laplacian").fit(normal(600, 12), normal(600)),
    "pipeline": lambda: make_pipeline(PolynomialFeatures(3), Ridge()).fit(X, X[:, 0]),
    "after a projection": lambda: make_pipeline(PCA(6), PolynomialFeatures(5), Ridge()).fit(
        X, X[:, 0]
    ),
    "network": lambda: lambda A: np.tanh(A @ WIDE).sum(axis=1),
    "layers": lambda: MLPRegressor(hidden_layer_sizes=(4, 1500), max_iter=1).fit(X, X[:, 0]),
    "outputs": lambda: lambda A: A @ WIDE[:, :300],
}


@pytest.mark.parametrize("metric", ["step_shift", "mean_abs_diff"])
@pytest.mark.parametrize("name", HUNGRY)
def test_a_hungry_model_keeps_to_the_budget(name, metric):
    model, options = HUNGRY[name](), {"null": 12, "rng": 0, "metric": metric}

    def study(**more):
        return mc.faithfulness(model, X, range(12), **options, **more)

    assert peak_bytes(lambda: study(max_batch_bytes=BUDGET)) < BUDGET
    assert_allclose(study(max_batch_bytes=BUDGET).null_aucs, study(engine="loop").null_aucs)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_an_engine_whose_tables_would_not_fit_is_left_out():
    rows, classes = normal(600, 12), np.arange(600) % 100
    model = SVC().fit(rows, classes)

    def study():
        return mc.permutation_importance(
            model, rows[:50], classes[:50], n_repeats=1, max_batch_bytes=BUDGET
        )

    assert peak_bytes(study) < BUDGET
    assert study().engine == "stacked"


def test_calls_after_a_projection_are_counted():
    class Counting(Ridge):
        calls = 0

        def predict(self, X):
            Counting.calls += 1
            return super().predict(X)

    model = make_pipeline(PCA(3), Counting()).fit(X, X[:, 0])
    result = mc.faithfulness(model, X, range(12), max_batch_bytes=2**20)
    assert (result.engine, result.n_calls) == ("additive", Counting.calls)


def test_a_model_that_lacks_what_a_reader_expects_is_stacked():
    model = Ridge().fit(X, X[:, 0])
    model.coef_ = model.coef_.view(type("Odd", (np.ndarray,), {"astype": None}))
    assert mc.faithfulness(model, X, range(12), null=9).engine == "stacked"
