"""Every model of the table, against the stacked engine."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import classes_of, spectra
from models import DEPRECATED, MODELS, TAKES_NAN
from numpy.testing import assert_allclose
from sklearn.base import clone

import maskcurve as mc
from maskcurve._engines.request import Request

WIDTH = 70
OVERLAPPING = {f"z{start}": range(start, min(start + 13, WIDTH - 2)) for start in range(0, 60, 9)}


@pytest.fixture(autouse=True)
def whatever_the_cost(monkeypatch):
    """These studies are too small for a shortcut to pay, and it is the shortcut under test."""
    monkeypatch.setattr(Request, "repays", lambda *costs: True)


@cache
def fitted(name, dtype=np.float64, holes=False, frame=False):
    model, task, _ = MODELS[name]
    X, y = spectra(110, WIDTH)
    if holes:
        X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    y = {"value": y + 2, "values": np.column_stack([y, y**2])}.get(task, y)
    if isinstance(task, int):
        y = classes_of(y, task)
        y = y if name.startswith("xgboost") else np.array(["x", "b", "m", "a"])[y]
    X = X.astype(dtype)
    X = pd.DataFrame(X).add_prefix("w") if frame else X
    # Some of the rows were trained on: they sit on thresholds and on support vectors.
    with warnings.catch_warnings():
        if name in DEPRECATED:
            warnings.simplefilter("ignore", FutureWarning)
        return clone(model).fit(X[:90], y[:90]), X[80:], y[80:]


def metrics_for(model):
    if not hasattr(model, "classes_"):
        return ["step_shift", "mean_abs_diff", "mse"]
    shifts = {"predict_proba": "probability_shift", "decision_function": "decision_function_shift"}
    return [
        "step_shift",
        "label_flip",
        *(name for method, name in shifts.items() if hasattr(model, method)),
    ]


def assert_same(name, study, values, float32=False):
    ours, stacked = study("auto"), study("stacked")
    assert (ours.engine, stacked.engine) == (MODELS[name][2], "stacked")
    close = 3e-4 if float32 else 1e-6 if name.startswith("xgboost") else 1e-9
    for value in values:
        expected = getattr(stacked, value)
        assert_allclose(getattr(ours, value), expected, atol=close * max(1, np.abs(expected).max()))


def check_faithfulness(name, model, X, y, zones, float32=False, **options):
    ranking = list(zones or mc.rank(X[:1] * 0))
    for metric in metrics_for(model):
        given = {"zones": zones, "metric": metric, "y": y, "null": 12, "rng": 0, **options}

        def study(engine, given=given):
            return mc.faithfulness(model, X, ranking, engine=engine, **given)

        assert_same(name, study, ["curve", "null_aucs"], float32)


def check_importance(name, model, X, y, zones, float32=False, **options):
    for metric in ["auto", "accuracy"] if hasattr(model, "classes_") else ["auto"]:
        given = {"zones": zones, "metric": metric, "n_repeats": 3, "rng": 0, **options}

        def study(engine, given=given):
            return mc.permutation_importance(model, X, y, engine=engine, **given)

        assert_same(name, study, ["importances", "baseline", "low"], float32)


@pytest.mark.parametrize("name", MODELS)
def test_overlapping_zones(name):
    check_faithfulness(name, *fitted(name), OVERLAPPING)
    check_importance(name, *fitted(name), OVERLAPPING)


@pytest.mark.parametrize("name", MODELS)
def test_a_fill_for_each_cell_inserted_in_little_memory(name):
    model, X, y = fitted(name)
    options = {"fill": X[::-1], "direction": "insertion", "max_batch_bytes": 200_000}
    check_faithfulness(name, model, X, y, OVERLAPPING, **options)
    check_importance(name, model, X, y, OVERLAPPING, max_batch_bytes=40_000)


@pytest.mark.parametrize("name", MODELS)
def test_more_than_64_zones(name):
    check_faithfulness(name, *fitted(name), None, null=2)
    check_importance(name, *fitted(name), None)


@pytest.mark.parametrize("name", MODELS)
def test_float32_frames(name):
    data = fitted(name, np.float32, frame=True)
    check_faithfulness(name, *data, OVERLAPPING, float32=True)
    check_importance(name, *data, OVERLAPPING, float32=True)


@pytest.mark.parametrize("name", TAKES_NAN)
@pytest.mark.parametrize("trained_with_nan", [True, False])
def test_missing_values(name, trained_with_nan):
    model, (_, X, y) = fitted(name, holes=trained_with_nan)[0], fitted(name, holes=True)
    check_faithfulness(name, model, X, y, OVERLAPPING)
    check_faithfulness(name, model, X, y, OVERLAPPING, fill=np.nan)
    check_importance(name, model, X, y, OVERLAPPING)


@pytest.mark.parametrize("name", ["pls", "mlp", "svc", "forest"])
def test_more_than_64_repeats(name):
    check_importance(name, *fitted(name), OVERLAPPING, n_repeats=70)


@pytest.mark.parametrize(
    "name", ["pls", "logistic, three", "svc", "forest", "filter, snv", "xgboost"]
)
def test_later_studies_use_the_engine(name):
    model, X, _ = fitted(name)
    ranking, options = list(OVERLAPPING), {"zones": OVERLAPPING}

    def aopc(engine):
        return mc.normalized_aopc(model, X, ranking, engine=engine, max_batch_bytes=1e5, **options)

    assert_same(name, aopc, ["aopc", "best", "worst"])
    assert_same(name, lambda engine: mc.extremes(model, X, engine=engine, **options), ["best_auc"])
