"""A library that others embed."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import normal, run_python
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import maskcurve as mc

PACKAGE = Path(mc.__file__).parent
STUDIES = """
    import numpy as np, maskcurve as mc
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.svm import SVR
    X = np.random.default_rng(0).normal(size=(40, 9))
    models = [np.sin, SVR().fit(X, X[:, 0]), RandomForestRegressor(5).fit(X, X[:, 0])]
    def studies(n_jobs=None):
        nulls = [mc.faithfulness(m, X, range(9), rng=0).to_dict() for m in models]
        shuffled = mc.permutation_importance(models[2], X, X[:, 0], rng=0, n_jobs=n_jobs)
        function = mc.faithfulness(np.sin, X, range(9), rng=0, n_jobs=n_jobs)
        return nulls, shuffled.to_dict(), function.to_dict()
"""


def test_threads_get_the_same_numbers():
    X = normal(40, 9)
    models = [
        lambda X: X[:, 0] * X[:, 1],
        SVR().fit(X, X[:, 0]),
        DecisionTreeRegressor().fit(X, X[:, 0]),  # A forest's own predict is unsafe in threads.
    ]
    shared = mc.MaskedModel(models[0], X)

    def work(number):
        model, orders = models[number % 3], normal(20, 9, seed=number).argsort()
        importance = mc.permutation_importance(model, X, X[:, 0], rng=number)
        faithful = mc.faithfulness(model, X, importance, rng=number)
        # Other threads' memory counts as the model's, and may cut a batch into more calls.
        results = [each.to_dict() | {"n_calls": None} for each in (importance, faithful)]
        return results, shared.auc(orders).tolist()

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(work, range(24)))
    shared = mc.MaskedModel(models[0], X)
    assert together == [work(number) for number in range(24)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_use_gets_the_same_numbers():
    done = run_python(f"""{STUDIES}
    import multiprocessing, sys
    before = studies(n_jobs=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(studies(n_jobs=2) != before)
    )
    child.start()
    child.join()
    print(child.exitcode)
    """)
    assert done.stdout == "0\n"


def test_no_global_state_changes():
    done = run_python(f"""{STUDIES}
    import os, random, signal, threading, warnings, numba, sklearn, threadpoolctl
    def state():
        return (
            str(np.random.get_state()), random.getstate(), np.geterr(), np.get_printoptions(),
            dict(os.environ), list(warnings.filters), signal.getsignal(signal.SIGINT),
            sklearn.get_config(), threadpoolctl.threadpool_info(), numba.config.NUMBA_NUM_THREADS,
        )
    numba.njit(lambda: 0)()  # Numba sets itself up on first use.
    before = state()
    studies()
    print(threading.active_count())
    studies(n_jobs=2)
    print([(a, b) for a, b in zip(before, state()) if a != b])
    """)
    assert (done.stdout, done.stderr) == ("1\n[]\n", "")


def test_the_import_and_a_first_study_are_light():
    done = run_python("""
        import sys, maskcurve as mc
        mc.faithfulness(lambda X: X.sum(axis=1), [[1, 2], [3, 5]], [0, 1])
        print({"sklearn", "pandas", "polars", "matplotlib", "joblib", "tqdm"} & set(sys.modules))
    """)
    assert done.stdout == "set()\n"
    assert (PACKAGE / "py.typed").exists()


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # A file in the place of each folder stops even the superuser.
    copy = shutil.copytree(
        PACKAGE, tmp_path / "maskcurve", ignore=shutil.ignore_patterns("__pycache__")
    )
    for init in list(copy.rglob("__init__.py")):
        init.with_name("__pycache__").touch()
    nowhere = str(copy / "py.typed" / "nowhere")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    code = """
        import maskcurve as mc
        print(mc.__file__, mc.faithfulness(lambda X: X @ [3, 1], [[1, 1]], [0, 1], fill=0).auc)
    """
    done = run_python(code, cwd=tmp_path, env=os.environ | places)
    assert done.stdout.split() == [str(copy / "__init__.py"), "3.5"]
    assert not list(tmp_path.rglob("*.nbi"))
