"""The small end, every way in, and shapes and models beyond the named workloads."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor

import maskcurve as mc
from benchmarks.inference import cross_validated
from benchmarks.measure import against, duration, ratio, seconds, table
from benchmarks.workloads import MODELS, Case, Size, spectra

FIRST_RESULT = """
import numpy as np, maskcurve as mc
X = np.random.default_rng(0).normal(size=(20, 10))
mc.faithfulness(lambda X: X @ np.arange(10.0), X, range(10), null=100)
"""
COMPILING = """
import time, warnings
warnings.simplefilter("ignore")
from benchmarks.workloads import Case, Size
case, start = Case({name!r}, Size(50, 60, 8, 100)), time.perf_counter()
case.faithfulness(), case.importance()
print(time.perf_counter() - start)
"""


def _process(code, cache):
    start, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, check=True
    )
    return float(done.stdout or time.perf_counter() - start)


def small():
    X, weights = spectra(20, 10, 0)[0], np.arange(10.0)
    call = seconds(lambda: mc.faithfulness(lambda X: X @ weights, X, range(10), null=100))
    masked, masks = mc.MaskedModel(lambda X: X @ weights, X), np.eye(10, dtype=bool)[:1]
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (_process(FIRST_RESULT, cache) for _ in range(4))
    rows = [
        ["`faithfulness` of a NumPy function", against(duration(call), call < 1e-3, "1 ms")],
        [
            "a new process to that result, cache warm",
            against(duration(min(warm)), min(warm) < 1.5, "1.5 s"),
        ],
        ["the same, cache cold", against(duration(cold), cold < 10, "10 s")],
        [
            "`MaskedModel.scores` of one known mask",
            duration(seconds(partial(masked.scores, masks))),
        ],
    ]
    for name in ("PLS", "SVC", "forest"):
        with tempfile.TemporaryDirectory() as cache:
            took = _process(COMPILING.format(name=name), cache)
        rows.append([f"compiling faithfulness and importance, {name}", duration(took)])
    return table(["20 x 10, 100 orders", "time"], rows)


def _ways_in(case):
    pipeline, X = case.model, case.X
    labels = [str(j) for j in range(X.shape[1])]
    frame, estimator = pd.DataFrame(X, columns=labels), clone(pipeline[-1]).fit(X, case.y)
    named, weights = clone(pipeline).fit(frame, case.y), estimator.coef_[0]
    return {
        "function": (lambda X: X @ weights, X),
        "estimator": (estimator, X),
        "pipeline": (pipeline, X),
        "float32": (pipeline, X.astype(np.float32)),
        "pandas": (named, frame),
        "Polars": (named, pl.from_numpy(X, labels)),
        "5 folds": (cross_validated(pipeline, X, case.y, 5), X),
    }


def interfaces():
    sizes = {
        "20 x 40, 5 zones": Size(20, 40, 5, 50),
        "80 x 700, 9 zones, 300 orders": Size(80, 700, 9, 300),
        "10x rows": Size(800, 700, 9, 300),
        "10x columns": Size(80, 7000, 9, 300),
        "10x zones": Size(80, 700, 90, 300),
        "10x orders": Size(80, 700, 9, 3000),
    }
    rows = {}
    for size in sizes.values():
        case = Case("logistic", size)
        names, y, zones = case.zones.names, case.y, {"zones": case.zones}
        null = {"null": size.orders, **zones}
        orders = np.argsort(np.random.default_rng(0).random((size.orders, size.zones)))
        calls = {
            "faithfulness": partial(mc.faithfulness, ranking=names, **null),
            "importance": partial(mc.permutation_importance, y=y, **zones),
            "compare": partial(mc.compare, rankings={"a": names, "b": names[::-1]}, **null),
            "conditional": partial(mc.permutation_importance, y=y, conditional=True, **zones),
            "each row": partial(
                mc.faithfulness, ranking=mc.rank(case.X, case.zones, per_row=True), **null
            ),
            "Shapley values": partial(mc.shapley_values, **zones),
            "extremes": partial(mc.extremes, **zones),
            "normalized AOPC": partial(mc.normalized_aopc, ranking=names, **zones),
            "MaskedModel": lambda m, X, z=zones, o=orders: mc.MaskedModel(m, X, **z).auc(o),
        }
        ways = _ways_in(case)
        for call, run in calls.items():
            for way, arguments in ways.items():
                rows.setdefault((call, way), []).append(seconds(partial(run, *arguments), 0.1))
        adapter = partial(mc.smx.progressive_masking_faithfulness, n_random_rankings=size.orders)
        others = {
            ("SMX adapter", "pandas"): partial(adapter, *ways["pandas"], case.cuts, case.ranking),
            ("Zones.from_cuts", "text labels"): partial(
                mc.Zones.from_cuts, case.cuts, ways["pandas"][1].columns
            ),
            ("Zones.from_peaks", "array"): partial(mc.Zones.from_peaks, case.X),
            ("Zones.from_correlation", "with an axis"): partial(
                mc.Zones.from_correlation, case.X, size.zones, range(size.columns)
            ),
            ("rank", "matrix"): partial(mc.rank, case.X, case.zones),
        }
        for key, run in others.items():
            rows.setdefault(key, []).append(seconds(run, 0.1))
    return table(
        ["call", "way in", *sizes], [[*key, *map(duration, row)] for key, row in rows.items()]
    )


def _gain(study):
    """Stacked over auto. Where auto is the stacked engine, that shows what choosing costs."""
    runs = partial(study, engine="stacked"), study
    turns = [[seconds(run, 0.03) for run in runs]]
    while np.sum(turns) < 1 and len(turns) < 5:  # In turns, so that drift hits both alike.
        turns.append([seconds(run, 0.03) for run in runs])
    gain = np.divide(*np.min(turns, axis=0))
    shown = ratio(gain) + ("*" if study().engine == "stacked" else "")
    return shown if gain >= 1 / 1.1 else against(shown, False, "0.91x")


def models():
    shapes = {
        "5 x 12, 3 zones": (Size(5, 12, 3, 6), "faithfulness"),
        "20 x 30, 8 zones": (Size(20, 30, 8, 100), "faithfulness"),
        "30 x 2,500, 25 zones": (Size(30, 2500, 25, 30), "faithfulness"),
        "1,500 x 60, 7 zones": (Size(1500, 60, 7, 500), "faithfulness"),
        "importance, 20 x 12": (Size(20, 12), "importance"),
        "importance, 300 x 80": (Size(300, 80), "importance"),
        "importance, 150 x 900, 6 zones": (Size(150, 900, 6), "importance"),
    }
    rows = [
        [name, *(_gain(getattr(Case(name, size), call)) for size, call in shapes.values())]
        for name in MODELS
    ]
    rows.append(["forest of 500,000 nodes"])
    for size, call in shapes.values():
        case = Case("PLS", size)
        X, y = spectra(20_000, size.columns, 2)
        case.model = RandomForestRegressor(20, max_features=2, random_state=0).fit(X, y)
        rows[-1].append(_gain(getattr(case, call)))
    return table(["model", *shapes], rows)
