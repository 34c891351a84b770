"""Beside version 0.1.0 on the same libraries, and at ten times the size."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial

import numpy as np
from chemotools.baseline import ArPls
from chemotools.scatter import MultiplicativeScatterCorrection
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

import maskcurve as mc
from benchmarks.measure import against, duration, ratio, seconds, table, times
from benchmarks.workloads import SIZES, Case, Size, spectra

RELEASE = "d699ee9"
#: Orders to time, and how many times faster than 0.1.0 is the goal.
LARGE = {
    "PLS": (10**6, 4),
    "logistic": (10**5, 2.5),
    "SVC": (10**4, 4),
    "forest": (3 * 10**4, 2),
    "MLP": (10**4, 1.5),
}


@contextmanager
def _release():
    """Gives a function that evaluates an expression of this module's names under 0.1.0."""
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.run(["git", "archive", RELEASE, "src"], capture_output=True, check=True)
        subprocess.run(["tar", "-xC", folder], input=source.stdout, check=True)

        def run(expression):
            command = [
                sys.executable,
                "-Wignore",
                "-c",
                f"from benchmarks.growth import *; print({expression})",
            ]
            environment = os.environ | {"PYTHONPATH": f"{folder}/src"}
            return float(
                subprocess.run(command, env=environment, capture_output=True, check=True).stdout
            )

        yield run


def a_million_orders(name, named=True):
    case = Case(name, Size(100, 1000, 40, LARGE[name][0]))
    study = partial(case.faithfulness, metric=case.shift if named else "auto")
    study(null=1000)  # Compiles.
    return seconds(study, 0) * 10**6 / case.size.orders


def large_nulls():
    rows = []
    with _release() as in_release:
        for name, (_, goal) in LARGE.items():
            before = in_release(f"a_million_orders({name!r})")
            now = [a_million_orders(name, named) for named in (True, False)]
            gains = [ratio(before / each, goal) for each in now]
            rows.append([name, *map(duration, (before, *now)), *gains])
    return table(
        ["model", "0.1.0", "named shift", "default", "ratio, named", "ratio, default"], rows
    )


def usual(name, size):
    case = Case(name, size)
    study = partial(case.faithfulness, metric=case.shift) if case.zones else case.importance
    study()
    return seconds(study)


def usual_sizes():
    """Our time over that of 0.1.0."""
    rows = []
    with _release() as in_release:
        for name in LARGE:
            rows.append([name])
            for size in SIZES:
                now = usual(name, size)
                cost = now / in_release(f"usual({name!r}, {size!r})")
                shown = f"{times(cost)}, {duration(now)}"
                rows[-1].append(shown if cost <= 1.2 else against(shown, False, "1.2x"))
    return table(["model", *SIZES], rows)


STEPS = {"MSC": MultiplicativeScatterCorrection, "ArPLS": ArPls}


def behind(step, null, alone=False):
    X, y = spectra(100, 1000, 0)
    model, zones = (
        make_pipeline(STEPS[step](), PLSRegression(5)).fit(X, y),
        mc.Zones.equal(1000, 20),
    )
    study = partial(mc.faithfulness, model, X, zones.names, zones=zones, null=null, rng=0)
    return seconds(partial(model[0].transform, X) if alone else study, 0)


def preprocessing():
    rows = []
    with _release() as in_release:
        for step, null in (("MSC", 19), ("ArPLS", 0)):
            # It pays for each distinct variant, and 1,000 orders of 20 zones have some 16,000.
            before = in_release(f"behind({step!r}, {null})") * 16_000 / (20 * (null + 1))
            now, limit = behind(step, 1000), behind(step, 0, alone=True)
            gains = ratio(before / now, 1000), times(before / limit)
            rows.append([step, duration(before), duration(now), *gains])
    return table(["PLS behind", "0.1.0, scaled", "now", "ratio", "limit"], rows)


def _calls(n_rows, n_columns, n_zones, n_classes=0, null=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.arange(n_rows) % n_classes if n_classes else X[:, 0]
    model = (LogisticRegression(max_iter=5) if n_classes else Ridge()).fit(X[:2000], y[:2000])
    zones = mc.Zones.equal(n_columns, n_zones) if n_zones else None
    names = zones.names if zones else range(n_columns)
    given = {"model": model, "X": X, "zones": zones}
    return {
        "faithfulness": partial(mc.faithfulness, **given, ranking=names, null=null),
        "importance": partial(mc.permutation_importance, **given, y=y),
        "compare": partial(mc.compare, **given, rankings={0: names, 1: names[::-1]}, null=null),
        "Shapley values": partial(mc.shapley_values, **given),
    }


def tenfold():
    pairs = {
        "10^5 to 10^6 rows": ((10**5, 20, 0), (10**6, 20, 0)),
        "2,000 to 20,000 columns, a zone each": ((100, 2000, 0), (100, 20_000, 0)),
        "2,000 to 20,000 columns, 20 zones": ((100, 2000, 20), (100, 20_000, 20)),
        "20 to 200 zones": ((100, 2000, 20), (100, 2000, 200)),
        "5 to 50 classes": ((200, 200, 20, 5), (200, 200, 20, 50)),
        "10^5 to 10^6 orders": ((100, 200, 40, 0, 10**5), (100, 200, 40, 0, 10**6)),
    }
    rows = []
    for label, sizes in pairs.items():
        small, large = (
            {name: seconds(run, 0.1) for name, run in _calls(*size).items()} for size in sizes
        )
        rows.append([label])
        for name in small:
            growth = large[name] / small[name]
            shown = f"{times(growth)} to {duration(large[name])}"
            rows[-1].append(shown if growth <= 13 else against(shown, False, "about 10x"))
    return table(["ten times the size", *small], rows)
