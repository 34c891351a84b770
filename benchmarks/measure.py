"""Clocks, the peers, and tables."""

import time
import tracemalloc
from functools import cache

import numpy as np
import smx
from sklearn.inspection import permutation_importance

from benchmarks.workloads import Case


def seconds(run, spend=0.5):
    """The best of as many runs as fit `spend`, after one that warms up unless it is slow."""
    times = []
    while len(times) < 2 or sum(times[1:]) < spend:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        if times[0] > 4:
            break
    return min(times)


def peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@cache
def smx_seconds_an_order(name, size):
    """It spends the same on the ranking and on each random order, so three stand for any number."""
    case = Case(name, size, frame=True)
    arguments = case.model, case.X, case.cuts, case.ranking
    options = {"masking_strategy": "mean", "n_random_rankings": 2}
    return seconds(lambda: smx.progressive_masking_faithfulness(*arguments, **options), 0) / 3


@cache
def sklearn_seconds(name, size):
    case = Case(name, size)
    scoring = "neg_brier_score" if hasattr(case.model, "classes_") else "neg_mean_squared_error"
    scoring = "accuracy" if name == "SVC" else scoring
    options = {"scoring": scoring, "n_repeats": 10}
    return seconds(lambda: permutation_importance(case.model, case.X, case.y, **options), 0)


def predict_seconds(name, size, n_variants):
    """The limit: the model alone on ready-made variants, at the best of three batch sizes."""
    case, rates = Case(name, size), []
    for megabytes in (2, 8, 30):
        rows = np.arange(megabytes * 2**20 // case.X[0].nbytes) % len(case.X)
        batch = case.X[rows]
        rates.append(seconds(lambda batch=batch: case.predict(batch), 0.2) / len(rows))
    return min(rates) * n_variants * len(case.X)


def duration(value):
    return f"{value:.3g} s" if value >= 0.9995 else f"{1000 * value:.3g} ms"


def megabytes(value):
    return f"{value / 2**20:,.0f} MiB"


def times(value):
    return f"{float(f'{value:.3g}'):,.0f}x" if value >= 10 else f"{value:.2f}x"


def against(shown, met, target):
    return f"{shown} ({target})" if met else f"**{shown} (missed: {target})**"


def ratio(value, floor=None):
    return times(value) if floor is None else against(times(value), value >= floor, f"{floor:,}x")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
