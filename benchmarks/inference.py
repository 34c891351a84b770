"""Intervals and p-values on a planted signal, and folds beside hidimstat."""

import io
from contextlib import redirect_stderr
from functools import partial

import numpy as np
from lightgbm import LGBMRegressor
from scipy.stats import spearmanr
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, RepeatedKFold, cross_validate
from sklearn.svm import SVR

import maskcurve as mc
from benchmarks.measure import against, duration, ratio, seconds, table
from benchmarks.workloads import MODELS, spectra

DRAWS = 600


def cross_validated(model, X, y, cv, groups=None):
    options = {"return_estimator": True, "return_indices": True, "scoring": lambda *_: 0}
    return cross_validate(model, X, y, cv=cv, groups=groups, **options)


def _specimens(rng, count, replicates):
    """Only the first of six columns has an effect."""
    groups, specimens = np.arange(count * replicates) // replicates, rng.normal(size=(count, 6))
    X = specimens[groups] + rng.normal(0, 0.2, (len(groups), 6))
    return X, (specimens[:, 0] + rng.normal(size=count))[groups], groups


def _chain(rng, n_rows, n_columns):
    """Neighbours are correlated at 0.85, and every fifth column has an effect."""
    lags = np.abs(np.subtract.outer(*[np.arange(n_columns)] * 2))
    X = rng.normal(size=(n_rows, n_columns)) @ np.linalg.cholesky(0.85**lags).T
    true = np.arange(2, n_columns, 5)
    return X, X[:, true] @ rng.choice([-1, 1], len(true)) + rng.normal(size=n_rows), set(true)


def calibration():
    rng, rows = np.random.default_rng(0), []
    for count, replicates in ((100, 1), (100, 3), (100, 10), (30, 3)):
        covered = []
        for _ in range(8 * DRAWS):
            X, y, groups = _specimens(rng, count, replicates)
            result = mc.permutation_importance(lambda A: A[:, 0], X, y, groups=groups, rng=rng)
            covered.append(result.low[0] <= 2 <= result.high[0])
        share, label = np.mean(covered), f"coverage, {count} specimens x {replicates}"
        rows.append([label, against(f"{share:.1%}", 0.92 <= share <= 0.98, "92 to 98%")])
    splits = {
        "ridge on held-out rows": (Ridge(), None),
        "ridge, 5 grouped folds": (Ridge(), GroupKFold(5)),
        "SVR, 5 grouped folds": (SVR(), GroupKFold(5)),
        "ridge, 5 folds 3 times": (Ridge(), RepeatedKFold(n_repeats=3, random_state=0)),
    }
    for label, (estimator, cv) in splits.items():
        alarms = []
        for _ in range(DRAWS):
            X, y, groups = _specimens(rng, 60, 1 if isinstance(cv, RepeatedKFold) else 3)
            if cv is None:
                model = estimator.fit(*_specimens(rng, 60, 3)[:2])
            else:
                model = cross_validated(estimator, X, y, cv, groups)
            result = mc.permutation_importance(model, X, y, groups=groups, rng=rng)
            alarms.append(result.p_values[1:] < 0.05)
        share = np.mean(alarms)
        rows.append([f"false alarms, {label}", against(f"{share:.1%}", share <= 0.07, "7%")])
    alarms, zones = [], mc.Zones.equal(1000, 5)
    for _ in range(DRAWS // 3):
        X = rng.normal(size=(150, 1000))
        y = X[:, :200].sum(axis=1) / 7 + rng.normal(size=150)
        folds = cross_validated(PLSRegression(3), X, y, 5)
        alarms.append(
            mc.permutation_importance(folds, X, y, zones=zones, rng=rng).p_values[1:] < 0.05
        )
    share, label = np.mean(alarms), "false alarms, PLS on 150 x 1,000, 5 folds"
    rows.append([label, against(f"{share:.1%}", share <= 0.07, "7%")])
    false, found = [], []
    for _ in range(DRAWS // 3):
        X, y, true = _chain(rng, 300, 50)
        folds = cross_validated(RidgeCV(), X, y, 5)
        chosen = set(mc.permutation_importance(folds, X, y, conditional=True, rng=rng).select(0.1))
        false.append(len(chosen - true) / max(1, len(chosen)))
        found.append(len(chosen & true) / len(true))
    false, found = np.mean(false), np.mean(found)
    rows.append(["conditional, `select(0.1)`: false", against(f"{false:.1%}", false <= 0.1, "10%")])
    rows.append(["the same: true columns found", against(f"{found:.1%}", found >= 0.9, "90%")])
    return table(["", "measured"], rows)


def folds():
    from hidimstat import CFICV, PFICV

    X, y, _ = _chain(np.random.default_rng(0), 500, 30)
    models = {
        "ridge": Ridge(),
        "forest": RandomForestRegressor(random_state=0),
        "LightGBM": LGBMRegressor(verbose=-1, n_jobs=1),
    }
    rows = []
    for name, model in models.items():
        fitted = cross_validated(model, X, y, KFold(5))
        for label, peer, goal in (("permutation", PFICV, 25), ("conditional", CFICV, 20)):

            def theirs(peer=peer, fitted=fitted):
                study = peer(estimators=fitted["estimator"], cv=KFold(5), n_permutations=10)
                with redirect_stderr(io.StringIO()):  # Its progress bars.
                    study.fit_importance(X, y)
                return study.importances_.mean(axis=1)

            ours = partial(
                mc.permutation_importance, fitted, X, y, conditional=label == "conditional"
            )
            slow, quick = seconds(theirs, 0), seconds(ours)
            agreement = spearmanr(theirs(), ours().importances_mean).statistic
            shown = duration(slow), duration(quick), ratio(slow / quick, goal), f"{agreement:.2f}"
            rows.append([name, label, *shown])
    X, y = spectra(80, 700, 0)
    fitted = cross_validated(MODELS["SNV, filter, PLS"](), X, y, LeaveOneOut())
    quick = seconds(partial(mc.permutation_importance, fitted, X, y, zones=mc.Zones.equal(700, 20)))
    rows.append(["SNV, filter, PLS", "80 spectra, left out in turn", "", duration(quick), "", ""])
    return table(["model", "importance", "hidimstat", "ours", "ratio", "rank correlation"], rows)
