import io
import os
import sys
import time
from pathlib import Path

import dask
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import run_python, spectra
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR
from threadpoolctl import threadpool_info

import maskcurve as mc
from maskcurve._evaluation import progress

X, Y = spectra(40, 30)


def studies(model, **options):
    held = mc.faithfulness(model, X, range(30), null=100, rng=0, **options)
    options["max_batch_bytes"] = 2**20
    streamed = mc.faithfulness(model, X, range(30), null=400, rng=0, **options)
    importance = mc.permutation_importance(model, X, Y, rng=0, **options)
    return np.concatenate(
        [held.null_aucs, streamed.null_aucs, importance.importances.ravel(), importance.low]
    )


@pytest.mark.parametrize("model", [Ridge(), SVR(), RandomForestRegressor(5), KNeighborsRegressor()])
def test_two_workers_give_the_same_numbers(model):
    before = threadpool_info()
    assert_allclose(studies(model.fit(X, Y), n_jobs=2), studies(model), rtol=1e-10, atol=1e-14)
    assert threadpool_info() == before


def test_a_predict_that_is_unsafe_under_threads_gets_processes():
    class Buffered(Ridge):
        def predict(self, X):
            self.batch = X
            time.sleep(0.001)
            return super().predict(self.batch)

    model = make_pipeline(PCA(4), Buffered()).fit(X, Y)
    one, two = (mc.faithfulness(model, X, range(30), null=50, rng=0, n_jobs=n) for n in (1, 2))
    assert two.engine == "additive"
    assert_allclose(two.null_aucs, one.null_aucs)


def test_threads_share_out_a_forests_rows():
    rows, y = spectra(900, 30)
    forest = RandomForestRegressor(50, max_depth=4).fit(X, Y)
    one, two = (mc.permutation_importance(forest, rows, y, rng=0, n_jobs=n) for n in (1, 2))
    assert two.engine == "trees"
    assert one.to_dict() == two.to_dict()


def test_scikit_learns_settings_reach_the_workers():
    frame = pd.DataFrame(X[:, :3], columns=list("abc"))
    with config_context(transform_output="pandas"):
        picking = FunctionTransformer(lambda scaled: scaled[["a"]])
        model = make_pipeline(
            PCA(3), FunctionTransformer(lambda d: d.set_axis(list("abc"), axis=1)), picking, Ridge()
        )
        one, two = (
            mc.permutation_importance(
                model.fit(frame, Y), frame, Y, rng=0, n_jobs=n, engine="stacked"
            )
            for n in (1, 2)
        )
    assert_allclose(two.importances, one.importances)


def test_an_error_in_a_worker_names_the_zones():
    with pytest.raises(ValueError, match=r"with zones 0, 1, 2, .* masked with fill=0"):
        mc.faithfulness(
            lambda X: np.where(X.any(axis=1), 1, np.nan), X, range(30), fill=0, null=0, n_jobs=2
        )


def tracked_model(folder, fatal_call):
    """Leaves a file for each time it is unpickled, and can kill one worker mid-run."""

    class Tracked:
        def __init__(self):
            self.home, self.calls = os.getpid(), 0

        def __setstate__(self, state):
            vars(self).update(state)
            if os.getpid() != self.home:
                Path(folder, f"copy-{os.getpid()}-{time.monotonic_ns()}").touch()

        def predict(self, X):
            self.calls += os.getpid() != self.home
            if self.calls == fatal_call and not Path(folder, "killed").exists():
                Path(folder, "killed").touch()
                os._exit(1)
            return np.sin(X).sum(axis=1)

    return Tracked()


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Moving tasks and dropping spare copies, as Dask does at will, would spoil the count of copies.
    steady = {"work-stealing": False, "active-memory-manager.start": False}
    with (
        dask.config.set({f"distributed.scheduler.{key}": value for key, value in steady.items()}),
        LocalCluster(n_workers=2, silence_logs=50, **options) as cluster,
        Client(cluster),
    ):
        yield cluster


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
class TestOnADaskCluster:
    def test_the_model_reaches_each_worker_once(self, cluster, tmp_path):
        with joblib.parallel_config(backend="dask"):
            mc.faithfulness(tracked_model(tmp_path, -1), X, range(30), null=3000, rng=0)
        workers = [copy.name.split("-")[1] for copy in tmp_path.glob("copy-*")]
        assert len(workers) == len(set(workers)) == 2

    def test_a_lost_worker_changes_nothing(self, cluster, tmp_path):
        expected = studies(tracked_model(tmp_path, -1))
        with joblib.parallel_config(backend="dask"):
            found = studies(tracked_model(tmp_path, 4))
        assert (tmp_path / "killed").exists()
        assert_array_equal(found, expected)

    def test_any_worker_count_gives_the_same_numbers(self, cluster):
        model = SVR().fit(X, Y)
        for n_workers in (2, 3):
            cluster.scale(n_workers)
            cluster.wait_for_workers(n_workers)
            with joblib.parallel_config(backend="dask"):
                found = studies(model)
            assert_allclose(found, studies(model), rtol=1e-10, atol=1e-14)


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "show", "delay", "appears"),
    [
        (Terminal, "auto", 0, True),
        (Notebook, "auto", 0, True),
        (Terminal, "auto", 1e6, False),
        (Terminal, False, 0, False),
        (io.StringIO, "auto", 0, False),
        (io.StringIO, True, 1e6, True),
    ],
)
def test_the_bar_is_for_a_person_who_is_waiting(monkeypatch, stream, show, delay, appears):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    mc.faithfulness(np.sin, X, range(30), null=9, max_batch_bytes=10**5, progress=show)
    assert (" variants/s" in sys.stderr.getvalue()) is appears
    assert bool(sys.stderr.getvalue()) is appears


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_study_that_would_run_for_hours(n_jobs):
    done = run_python(f"""
        import _thread, threading, numpy as np, maskcurve as mc
        from sklearn.svm import SVR
        X = np.random.default_rng(0).normal(size=(300, 40))
        model = SVR().fit(X, X[:, 0])
        mc.faithfulness(model, X, range(40), null=9)
        threading.Timer(1, _thread.interrupt_main).start()
        try:
            mc.faithfulness(model, X, range(40), null=10**8, n_jobs={n_jobs})
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert done.stdout == "stopped\n"
