"""Models and data that many tests use."""

import subprocess
import sys
import textwrap
import tracemalloc

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import maskcurve as mc

ABCD = {"a": [0], "b": [1], "c": [2], "d": [3]}


def model_a(X):
    return X @ np.array([4.0, 3.0, 2.0, 1.0])


def judge_a(ranking="abcd", model=model_a, X=None, **options):
    ranking = list(ranking) if isinstance(ranking, str) else ranking
    X = np.ones((3, 4)) if X is None else X
    return mc.faithfulness(model, X, ranking, **{"zones": ABCD, "fill": "zero", **options})


class Spy:
    """A function that keeps a copy of every batch."""

    def __init__(self, function=lambda X: np.sum(np.asarray(X), axis=1)):
        self.function, self.batches = function, []

    def __call__(self, X):
        self.batches.append(X.copy())
        return self.function(X)

    @property
    def stack(self):
        """The largest batch. Small ones try the model, before or after it."""
        return max(self.batches, key=len)

    @property
    def rows(self):
        return [len(batch) for batch in self.batches]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def spectra(n_rows, n_columns, seed=0):
    """Smooth peaks plus noise, and a target that three of the peaks set."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, n_columns)
    peaks = np.exp(-(((axis - np.linspace(0.1, 0.9, 6)[:, None]) / 0.06) ** 2))
    heights = rng.uniform(0.5, 1.5, (n_rows, 6))
    X = 0.2 + heights @ peaks + rng.normal(0, 0.03, (n_rows, n_columns))
    return X, heights @ [2, 0, -1, 0, 0.5, 0] + rng.normal(0, 0.1, n_rows)


def classes_of(y, n_classes):
    return np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)


@st.composite
def small_studies(draw, most_zones=5):
    """A nonlinear function of two outputs, X, a donor, and zones that may overlap."""
    n, p = draw(st.integers(1, 6)), draw(st.integers(1, 7))
    columns = st.lists(st.integers(0, p - 1), min_size=1, max_size=4, unique=True)
    zones = draw(st.lists(columns, min_size=1, max_size=most_zones))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    weights, donor = rng.normal(size=(p, 2)), rng.normal(size=draw(st.sampled_from([p, (n, p)])))
    named = {f"z{number}": zone for number, zone in enumerate(zones)}
    return (lambda X: np.sin(X @ weights)), rng.normal(size=(n, p)), donor, named


def run_python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done


def shuffles(n_rows, n_repeats=2):
    return [np.random.default_rng(seed).permutation(n_rows) for seed in range(n_repeats)]


def mixed_table(n_rows=400):
    """A frame of every kind of column, with missing values, and a target."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "holed": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "count": rng.poisson(3, n_rows),
            "kind": pd.Categorical(
                rng.choice(list("uvwxyz"), n_rows, p=[0.1, 0.4, 0.1, 0.2, 0.1, 0.1])
            ),
            "site": pd.Categorical(rng.choice([10, 30, 20, np.nan], n_rows)),
            "on": rng.random(n_rows) < 0.3,
        },
        index=np.arange(n_rows)[::-1] + 100,
    )
    y = frame.x + 2 * frame.kind.isin(["u", "x", "z"]) + (frame.site == 20) + frame.on
    return frame, (y + frame.holed.fillna(1) + frame["count"] / 3).to_numpy()


def peak_bytes(run):
    run()  # Compiles.
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
