"""Against spectral-model-explainer itself, as a black box."""

import numpy as np
import pandas as pd
import pytest
import smx as peer
from helpers import classes_of, spectra
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import maskcurve as mc
from maskcurve.smx import progressive_masking_faithfulness as ours

VALUES, Y = spectra(60, 40)
X = pd.DataFrame(VALUES, columns=[str(1100.0 + 2 * j) for j in range(40)])
CUTS = [
    ("a", 1100, 1112),
    (1124, 1112),
    ("c", 1126, 1134, "g"),
    {"name": "d", "start": 1136, "end": 1150},
    ("e", 1152, 1160, "g"),
    ("f", 1162, 1200),
]
RANKING = pd.DataFrame(
    {
        "Zone": ["d", "a", None, "g", "1124-1112", "a", "f"],
        "Local_Reaching_Centrality": [0.5, 0.2, 0.99, 0.4, 0.7, 0.9, 0.1],
        "Node": list("tuvwxyz"),
    }
)
MODELS = {
    "pls": PLSRegression(3).fit(X, Y),
    "logistic": LogisticRegression().fit(X, classes_of(Y, 3)),
    "svc": SVC().fit(X, classes_of(Y, 2)),
    "forest": RandomForestClassifier(7, random_state=0).fit(X, classes_of(Y, 2)),
}


@pytest.mark.parametrize(
    ("model", "strategy"),
    list(
        zip(
            [*MODELS, "pls", "pls"],
            ["zero", "constant", "mean", "median", "min", "max"],
            strict=True,
        )
    ),
)
def test_the_same_dict(model, strategy):
    options = {"masking_strategy": strategy, "constant_value": 0.4, "n_random_rankings": 25}
    arguments = MODELS[model], X[:20], CUTS, RANKING
    found = ours(*arguments, X_reference=X[20:], **options)
    expected = peer.progressive_masking_faithfulness(*arguments, X_reference=X[20:], **options)
    assert list(found) == list(expected)
    for key in ("curve_df", "ranking_df"):
        pd.testing.assert_frame_equal(found[key], expected[key], rtol=1e-9)
    for key in ("auc", "auc_normalized", "null_auc_distribution", "null_auc_mean", "null_auc_std"):
        assert_allclose(found[key], expected[key], rtol=1e-9)
    for key in ("metric", "masking_strategy", "n_masked_zones"):
        assert found[key] == expected[key]
    wins = expected["null_auc_distribution"] < expected["auc"] - 1e-12
    assert found["null_percentile"] == pytest.approx(100 * wins.mean())


@pytest.mark.parametrize("options", [{}, {"n_random_rankings": 0}, {"max_k": 1}])
def test_its_plot_takes_our_dict(options):
    result = ours(MODELS["pls"], X, CUTS, RANKING, **options)
    figure = peer.plot_faithfulness_curve(result, show_percentile=True)
    assert any(np.array_equal(trace.y, result["curve_df"]["score"]) for trace in figure.data)


def test_where_it_is_wrong_we_are_right():
    constant = ours(lambda X: np.ones(len(X)), X, CUTS, RANKING)
    none = ours(MODELS["pls"], X, CUTS, RANKING, n_random_rankings=0)
    assert constant["level"] == none["level"] == "Undetermined"
    assert none["null_auc_mean"] is none["null_auc_std"] is None
    top = ours(MODELS["pls"], X, CUTS, RANKING, max_k=-3)
    assert (top["n_masked_zones"], len(set(top["null_auc_distribution"]))) == (1, 5)
    assert ours(MODELS["pls"], X, CUTS, RANKING, max_k=99)["n_masked_zones"] == 5
    with pytest.raises(ValueError, match="ranking_df: no zone is named 'ff'; did you mean 'f'"):
        ours(MODELS["pls"], X, CUTS, RANKING.replace({"f": "ff"}), max_k=2)
    with pytest.raises(ValueError, match="lacks the column 'Zone'"):
        ours(MODELS["pls"], X, CUTS, RANKING.drop(columns="Zone"))


@pytest.mark.parametrize("model", [*MODELS.values(), SVC().fit(X, classes_of(Y, 3))])
def test_normalized_aopc(model):
    cuts = [(f"z{z}", 1100 + 8 * z, 1108 + 8 * z) for z in range(9)]
    names = [f"z{z}" for z in (1, 4, 0, 3, 8, 2, 5, 7, 6)]
    ranking = pd.DataFrame({"Zone": names, "Local_Reaching_Centrality": range(9, 0, -1)})
    expected = peer.normalized_progressive_masking_faithfulness(
        model, X[:6], cuts, ranking, n_random_rankings=0
    )
    found = mc.normalized_aopc(
        model, X[:6], names, zones=mc.Zones.from_cuts(cuts, X.columns), fill="zero"
    )
    assert_allclose(found.per_row, expected["per_sample"]["naopc"], atol=1e-9)
    assert found.mean == pytest.approx(expected["naopc"])
