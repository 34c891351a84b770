"""Importance on mixed tables beside scikit-learn, and of a network beside Captum."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from xgboost import XGBClassifier

import maskcurve as mc
from benchmarks.measure import against, duration, ratio, seconds, table, times

NUMBERS, CATEGORIES = [f"x{j}" for j in range(8)], [f"c{j}" for j in range(5)]


def mixed_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, len(NUMBERS))), columns=NUMBERS)
    y = frame.x0 + frame.x1 * frame.x2 + rng.normal(size=n_rows)
    for name, n_levels in zip(CATEGORIES, (2, 4, 7, 12, 25), strict=True):
        codes = rng.integers(n_levels, size=n_rows)
        frame[name] = pd.Categorical.from_codes(codes, [f"level {c}" for c in range(n_levels)])
        y += np.sin(codes) / 2
    return frame.assign(x3=frame.x3.mask(rng.random(n_rows) < 0.1)), y.to_numpy()


def one_hot(final, *more):
    numbers = make_pipeline(SimpleImputer(), StandardScaler(), *more)
    blocks = (numbers, NUMBERS), (OneHotEncoder(sparse_output=False), CATEGORIES)
    return make_pipeline(make_column_transformer(*blocks), final)


def _cases():
    """A label, a model, its kind of target, the scoring, and the goal."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    brier, mse = "neg_brier_score", "neg_mean_squared_error"
    process = GaussianProcessRegressor(RBF(5), alpha=1, optimizer=None)
    return [
        ("one-hot, logistic", one_hot(LogisticRegression()), "class", brier, 50),
        ("one-hot, forest", one_hot(RandomForestClassifier(random_state=0)), "class", brier, 10),
        ("LightGBM with categories", LGBMClassifier(verbose=-1, n_jobs=1), "class", brier, 10),
        ("XGBoost with categories", XGBClassifier(n_jobs=1), "class", brier, 10),
        (
            "histogram boosting with categories",
            HistGradientBoostingClassifier(),
            "class",
            brier,
            10,
        ),
        ("one-hot, `KernelRidge`", one_hot(KernelRidge(kernel="rbf")), "value", mse, 10),
        ("one-hot, Gaussian process", one_hot(process), "value", mse, 10),
        ("one-hot, naive Bayes", one_hot(GaussianNB()), "class", brier, 2),
        ("one-hot, neighbours", one_hot(KNeighborsClassifier()), "class", brier, 2),
        (
            "polynomial block, logistic",
            one_hot(LogisticRegression(), PolynomialFeatures()),
            "class",
            brier,
            2,
        ),
        ("one-hot, Cox", one_hot(CoxPHSurvivalAnalysis(alpha=1)), "survival", None, 1),
        (
            "one-hot, logistic, an F1 scorer",
            one_hot(LogisticRegression()),
            "class",
            make_scorer(f1_score),
            1,
        ),
    ]


def _target(kind, y):
    if kind == "survival":
        return np.rec.fromarrays([np.arange(len(y)) % 4 > 0, np.exp(-y)], names="event,time")
    return y > 0 if kind == "class" else y


def mixed():
    (train, fit), (X, y), rows = mixed_table(1000, 0), mixed_table(3000, 1), []
    for label, model, kind, scoring, goal in _cases():
        model.fit(train, _target(kind, fit))
        given = model, X, _target(kind, y)
        # It spends the same on every repeat, so two stand for ten.
        peer = 5 * seconds(partial(permutation_importance, *given, scoring=scoring, n_repeats=2), 0)
        study = partial(mc.permutation_importance, *given, metric=scoring or "auto")
        engine, ours = study().engine, seconds(study)
        rows.append([label, engine, duration(peer), duration(ours), ratio(peer / ours, goal)])
    return table(["model", "engine", "scikit-learn", "ours", "ratio"], rows)


def _network_study(who):
    """Prints its seconds, and the process's peak memory."""
    import resource

    import torch
    from captum.attr import FeaturePermutation
    from torch import nn

    layers = nn.Conv1d(1, 16, 9), nn.ReLU(), nn.MaxPool1d(4), nn.Conv1d(16, 32, 9), nn.ReLU()
    net = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(4), nn.Flatten(), nn.Linear(128, 1)).eval()
    X, y, zones = torch.randn(200, 1, 1000), torch.randn(200, 1), mc.Zones.equal(1000, 20)
    peer = FeaturePermutation(lambda rows: (net(rows) - y).square().mean())
    mask = (torch.arange(1000) // 50)[None, None]
    runs = {
        "ours": lambda: mc.permutation_importance(net, X, y, zones=zones),
        "Captum": lambda: [peer.attribute(X, feature_mask=mask) for _ in range(10)],
    }
    if who == "network":  # On ready-made rows, at the best of several batch sizes.
        with torch.no_grad():
            calls = (
                partial(lambda n: [net(part) for part in X.split(n)], n) for n in (25, 50, 100)
            )
            took = 201 * min(map(seconds, calls))
    else:
        took = seconds(runs[who], 1)
    print(took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def network():
    found = {}
    for who in ("ours", "Captum", "network"):
        code = f"from benchmarks.tables import _network_study as study; study({who!r})"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
        found[who] = list(map(float, done.stdout.split()))
    (ours, our_peak), (peer, peak), (limit, _) = found.values()
    memory = against(f"{our_peak - peak:+.0f} MiB", our_peak - peak < 95, "100 MB")
    row = [duration(peer), duration(ours), ratio(peer / ours, 1), times(peer / limit), memory]
    return table(["Captum", "ours", "ratio", "limit", "our peak less its"], [row])
