"""Models and explanations of the heavy libraries, against their own calls."""

import catboost
import numpy as np
import oracle
import pandas as pd
import pytest
import quantus
import shap
import statsmodels.api as sm
import statsmodels.formula.api as smf
import torch
from captum.attr import IntegratedGradients
from helpers import classes_of, mixed_table, normal, shuffles
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.util import Surv
from torch import nn

import maskcurve as mc

FRAME, Y = mixed_table(200)
SHUFFLES = shuffles(200)


def assert_importances(model, frame, y, loss):
    result = mc.permutation_importance(model, frame, y, permutations=SHUFFLES)
    assert_allclose(result.importances, oracle.frame_importances(loss, frame, SHUFFLES), atol=1e-9)
    return result


def test_catboost_with_categories_and_its_columns_in_another_order():
    frame = FRAME.drop(columns="site")
    options = {"verbose": 0, "allow_writing_files": False, "cat_features": ["kind", "count"]}
    model, given = (
        catboost.CatBoostRegressor(20, **options).fit(frame, Y),
        frame.iloc[:, [1, 0, 2, 3, 4]],
    )
    assert_importances(model, given, Y, lambda each: np.mean((model.predict(each) - Y) ** 2))
    expected = oracle.steps(
        [model.predict(given), model.predict(given.assign(count=frame["count"].mode()[0]))]
    )
    assert_allclose(mc.faithfulness(model, given, ["count"]).curve, expected)
    y = classes_of(Y, 3)
    model = catboost.CatBoostClassifier(20, **options).fit(frame, y)
    assert mc.permutation_importance(model, given, y, metric="accuracy").baseline == pytest.approx(
        model.score(frame, y)
    )


def test_statsmodels():
    frame = FRAME[["x", "count", "kind"]]
    model = smf.ols("y ~ x + C(count) + kind", frame.assign(y=Y)).fit()
    assert_importances(model, frame, Y, lambda each: np.mean((model.predict(each) - Y) ** 2))
    variants = frame, frame.assign(count=frame["count"].mode()[0])
    assert_allclose(
        mc.faithfulness(model, frame, ["count"]).curve, oracle.steps(map(model.predict, variants))
    )
    numbers = sm.add_constant(frame[["x", "count"]])
    model = sm.Logit(Y > 2, numbers).fit(disp=0)
    assert_importances(
        model, numbers, Y > 2, lambda each: np.mean((model.predict(each) - (Y > 2)) ** 2)
    )
    with pytest.raises(ValueError, match="add_constant"):
        mc.permutation_importance(model, frame[["x", "count"]], Y > 2)


def test_a_survival_model():
    frame = FRAME[["x", "count", "on"]]
    y = Surv.from_arrays(normal(200) > -0.5, np.rint(9 * np.exp(normal(200, seed=5) - frame.x)) + 1)
    model = CoxPHSurvivalAnalysis().fit(frame, y)
    result = assert_importances(model, frame, y, lambda each: -model.score(each, y))
    assert (result.engine, result.select()) == ("additive", ["x"])
    assert result.baseline == pytest.approx(model.score(frame, y))


@pytest.mark.parametrize("wrap", [np.asarray, torch.as_tensor])
def test_a_network_as_it_is(wrap):
    torch.manual_seed(0)
    layers = nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.Dropout(), nn.Flatten(), nn.Linear(40, 3)
    network, X = nn.Sequential(*layers), normal(20, 2, 12)
    network[0].eval()
    zones = mc.Zones.equal(12, 4)
    result = mc.faithfulness(network, wrap(X), zones.names, zones=zones, fill=0)
    assert [part.training for part in network] == [False, True, True, True, True]
    assert not any(part._forward_hooks for part in network.modules())
    variants = torch.tensor(
        X * (np.arange(12) >= np.arange(0, 15, 3)[:, None])[:, None, None]
    ).float()
    assert_allclose(
        result.curve, oracle.steps(network.eval()(each).detach() for each in variants), rtol=1e-5
    )
    attributions = IntegratedGradients(network).attribute(variants[0], target=1)
    rankings = mc.rank(attributions, zones, per_row=True)
    assert mc.faithfulness(network, wrap(X), rankings, fill=0, output=1).level == "Very High"


def test_the_axes_of_an_explanation():
    frame = pd.DataFrame(normal(60, 3), columns=list("abc"))
    for n_classes in (2, 3):
        model = RandomForestClassifier(9, random_state=0).fit(
            frame, classes_of(frame.c + frame.a / 2, n_classes)
        )
        explanation = shap.TreeExplainer(model)(frame)
        assert (
            mc.rank(explanation.abs.mean(0))
            == mc.rank(explanation)
            == mc.rank(explanation[:, :, 0])
            == list("cab")
        )
        assert mc.rank(explanation[5]) == mc.rank(explanation, per_row=True)[5]


def test_shapley_values_equal_those_of_shap():
    X = normal(12, 7)
    model = SVC().fit(X, X[:, 0] > X[:, 1] ** 2)
    theirs = shap.ExactExplainer(model.decision_function, X.mean(axis=0, keepdims=True))(X)
    assert_allclose(mc.shapley_values(model, X).values, theirs.values, atol=1e-10)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_curves_equal_the_pixel_flipping_of_quantus():
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Flatten(), nn.Linear(8, 5), nn.Tanh(), nn.Linear(5, 3), nn.Softmax(1)
    ).eval()
    X, scores = normal(9, 1, 8).astype("f4"), normal(9, 1, 8, seed=1)
    best, classes = network(torch.tensor(X)).detach().max(dim=1)
    flipping = quantus.PixelFlipping(perturb_baseline=0.0, normalise=False, disable_warnings=True)
    theirs = flipping(
        model=network,
        x_batch=X,
        y_batch=classes.numpy(),
        a_batch=scores,
        softmax=True,
        channel_first=True,
    )
    rankings = mc.rank(scores[:, 0], absolute=False, per_row=True)
    ours = mc.faithfulness(network, X, rankings, fill=0, metric="target_drop")
    assert_allclose(ours.curve, (best.numpy()[:, None] - theirs).mean(axis=0), atol=1e-6)


def test_catboosts_base_class():
    options = {"loss_function": "Logloss", "iterations": 9, "allow_writing_files": False}
    rows = normal(200, 3)
    model = catboost.CatBoost(options).fit(rows, 1 * (rows[:, 0] > 0), verbose=0)
    expected = oracle.steps(map(model.predict, (rows, rows * [0, 1, 1])))
    assert_allclose(mc.faithfulness(model, rows, [0], fill=0).curve, expected)


def test_a_survival_model_that_predicts_times():
    rows = normal(200, 2)
    y = Surv.from_arrays(normal(200, seed=1) > -0.5, np.exp(rows[:, 0]))
    model = IPCRidge().fit(rows, y)
    assert mc.permutation_importance(model, rows, y).baseline == pytest.approx(model.score(rows, y))


def test_networks_with_a_predict_of_their_own():
    class Method(nn.Sequential):
        def predict(self, rows):
            return self(rows)

    class Layer(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.predict = inner

        def forward(self, rows):
            return self.predict(2 * rows)

    rows, norm = torch.tensor(normal(50, 3) + 5), nn.BatchNorm1d(3).double()
    scale, ranking = (1 + norm.eps) ** -0.5, [0]
    for network, factor in ((Method(norm), 1), (Layer(norm), 2)):
        curve = mc.faithfulness(network, rows, ranking, fill=0).curve
        assert_allclose(curve, [factor * scale * rows[:, 0].mean().item() / 3])
        assert norm.training and not norm.running_mean.any()


def test_only_whole_numbers_are_embedded():
    class Mixed(nn.Embedding):
        def forward(self, rows):
            return super().forward(rows[:, 0].long()) + rows[:, 1:]

    frame = pd.DataFrame({"k": np.arange(40) % 3, "x": normal(40)})
    curve = mc.faithfulness(Mixed(3, 1), frame, ["x"]).curve
    assert_allclose(curve, [(frame.x - frame.x.mean()).abs().mean()], rtol=1e-5)
    codes = nn.Sequential(nn.Embedding(3, 1), nn.Flatten())
    assert mc.permutation_importance(codes, frame[["k"]]).importances_mean > 0
