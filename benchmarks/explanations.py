"""A ranking for each row beside Quantus, and Shapley values beside shap."""

from functools import partial

import numpy as np

import maskcurve as mc
from benchmarks.measure import duration, ratio, seconds, table, times
from benchmarks.workloads import Case, Size

ROWS, COLUMNS, DRAWS = 100, 40, 100


def each_row():
    import quantus
    import torch
    from torch import nn

    class Wrapped(nn.Module):
        """Quantus takes only networks."""

        def __init__(self, predict):
            super().__init__()
            self.predict = predict

        def forward(self, X):
            return torch.as_tensor(self.predict(X.double().numpy().reshape(len(X), -1)))

    layers = nn.Conv1d(1, 16, 5), nn.ReLU(), nn.Flatten(), nn.Linear(16 * (COLUMNS - 4), 2)
    network, rows = nn.Sequential(*layers, nn.Softmax(1)).eval(), []
    scores = np.random.default_rng(0).normal(size=(ROWS, COLUMNS))
    goals = {"logistic": 300, "forest": 300, "calibrated SVC": 300, "MLP": 50, "network": 1}
    for name, goal in goals.items():
        case = Case("MLP" if name == "network" else name, Size(ROWS, COLUMNS))
        model, X = (network, case.X[:, None]) if name == "network" else (case.model, case.X)
        flipping = quantus.PixelFlipping(
            perturb_baseline=0.0, normalise=False, disable_warnings=True
        )
        wrapped = network if name == "network" else Wrapped(model.predict_proba).eval()
        given = {
            "x_batch": case.X[:, None].astype("f4"),
            "y_batch": case.y,
            "a_batch": scores[:, None],
        }
        # It has no null, so each draw is one more call of the same cost.
        peer = (DRAWS + 1) * seconds(
            partial(flipping, model=wrapped, softmax=name == "network", channel_first=True, **given)
        )
        ranking = mc.rank(scores, absolute=False, per_row=True)
        ours = seconds(
            partial(mc.faithfulness, model, X, ranking, fill=0, metric="target_drop", null=DRAWS)
        )
        limit = ""
        if name == "network":
            alone = seconds(partial(torch.no_grad()(network), torch.zeros(2000, 1, COLUMNS))) / 2000
            limit = times(peer / (alone * (DRAWS + 1) * ROWS * COLUMNS))
        rows.append([name, duration(peer), duration(ours), ratio(peer / ours, goal), limit])
    return table(["model", "Quantus", "ours", "ratio", "limit"], rows)


def shapley():
    import shap

    rows = []
    for name in ("SVC", "forest"):
        for n_zones in (12, 14):
            case = Case(name, Size(50, n_zones))
            explainer = shap.ExactExplainer(case.predict, case.X.mean(axis=0, keepdims=True))
            peer = seconds(partial(explainer, case.X, silent=True), 0)
            ours = seconds(partial(mc.shapley_values, case.model, case.X))
            rows.append([name, n_zones, duration(peer), duration(ours), ratio(peer / ours, 30)])
    return table(["model", "zones", "`ExactExplainer`", "ours", "ratio"], rows)
