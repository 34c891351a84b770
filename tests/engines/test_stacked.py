import numpy as np
import oracle
import pytest
from helpers import ABCD, Spy, judge_a, model_a, normal, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maskcurve as mc

X = normal(20, 12)
W = np.arange(1.0, 13)


def study(model, X=X, **options):
    return mc.faithfulness(model, X, range(12), **{"null": 50, "rng": 0, **options})


def test_one_call_holds_each_distinct_variant_once():
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(12), (50, 1)), axis=1)
    distinct = {frozenset(order[:k]) for order in [*orders.tolist(), range(12)] for k in range(13)}
    spy = Spy()
    result = study(spy, null=orders)
    assert len(spy.stack) == len(distinct) * 20
    assert len(np.unique(spy.stack.reshape(len(distinct), -1), axis=0)) == len(distinct)
    assert min(spy.rows) <= 20
    assert (result.n_variants, result.n_calls, len(spy.rows)) == (len(distinct), 2, 2)


@pytest.mark.parametrize("direction", ["deletion", "insertion"])
@pytest.mark.parametrize(("max_k", "sets"), [(None, 4096), (6, 2510)])
def test_a_null_of_many_blocks_still_takes_one_call(direction, max_k, sets):
    spy = Spy()
    study(spy, X[:2], null=200_000, direction=direction, max_k=max_k)
    assert len(spy.stack) == 2 * (sets + (direction == "insertion" and max_k is not None))
    assert len(spy.rows) == 2


def test_importance_takes_one_call():
    spy = Spy()
    mc.permutation_importance(spy, X, X[:, 0], n_repeats=100)
    assert len(spy.stack) == (1 + 12 * 100) * 20
    assert len(spy.rows) == 2


@pytest.mark.parametrize("budget", [96, 500, X.nbytes, 50_000])
def test_streaming_keeps_to_the_budget_and_the_numbers(budget):
    spy = Spy(lambda X: np.sin(X @ W))
    streamed = study(spy, null=5, max_batch_bytes=budget)
    assert max(batch.nbytes for batch in spy.batches) <= budget
    assert streamed.n_calls == len(spy.batches) > 2
    assert_allclose(streamed.null_aucs, study(spy, null=5, max_batch_bytes=None).null_aucs)


def test_the_loop_engine_calls_once_a_variant():
    spy = Spy(model_a)
    result = judge_a(model=spy, engine="loop")
    assert (spy.rows, result.engine, result.auc) == ([3] * 16, "loop", 23)


def test_memory_does_not_grow_with_the_null():
    wide = normal(4, 40)
    small, large = (
        peak_bytes(
            lambda n=n: mc.faithfulness(
                lambda X: np.sin(X).sum(axis=1), wide, range(40), null=n, max_batch_bytes=2**22
            )
        )
        for n in (2_000, 20_000)
    )
    assert large < 2**22
    assert large - small < 2 * 8 * 20_000


@pytest.mark.parametrize(("n_rows", "n_repeats"), [(500, 10), (500, 1000), (5000, 10)])
def test_importance_keeps_to_the_budget(n_rows, n_repeats):
    rows, options = normal(n_rows, 12), {"n_repeats": n_repeats, "max_batch_bytes": 2**21}
    peak = peak_bytes(
        lambda: mc.permutation_importance(lambda X: X @ W, rows, rows[:, 0], **options)
    )
    assert peak < 2**21


@pytest.mark.parametrize("fill", ["zero", "mean", "max"])
@pytest.mark.parametrize("data", [X, np.abs(X) + 1])
@pytest.mark.parametrize("budget", [None, 3000])
@pytest.mark.parametrize(
    "model",
    [
        lambda X: (X - X.mean(axis=0)) @ W,
        lambda X: (X - X.min(axis=0)) @ W,
        lambda X: (X - X.min()) @ W,
        lambda X: X @ W / (1 + X.max() ** 2),
        lambda X: X @ W - (X @ W).min(),
    ],
)
def test_a_model_that_looks_across_its_batch(model, budget, data, fill):
    result = study(model, data, fill=fill, null=5, max_batch_bytes=budget, metric="mean_abs_diff")
    donor = {"zero": 0, "mean": data.mean(axis=0), "max": data.max(axis=0)}[fill]
    zones = {z: [z] for z in range(12)}
    expected = oracle.curve(
        lambda top: oracle.shift(model, data, donor, zones, top), zones, range(12)
    )
    assert_allclose(result.curve, expected, atol=1e-12)


def test_a_model_that_writes_into_its_input_or_returns_a_view():
    def vandal(X):
        out = X @ W
        X[:] = -1
        return out

    before = X.copy()
    in_place, copying = (make_pipeline(StandardScaler(copy=c), Ridge()) for c in (False, True))
    pairs = [
        (vandal, lambda X: X @ W),
        (lambda X: X[:, 3], lambda X: X[:, 3].copy()),
        (in_place.fit(X.copy(), X @ W), copying.fit(X, X @ W)),
    ]
    for model, plain in pairs:
        for options in [{}, {"engine": "stacked"}, {"max_batch_bytes": 20_000}]:
            assert_allclose(study(model, **options).null_aucs, study(plain).null_aucs)
    assert_array_equal(X, before)


def test_any_memory_layout_gives_the_same_numbers(tmp_path):
    np.save(tmp_path / "X.npy", X)
    frozen = X.copy()
    frozen.flags.writeable = False
    layouts = [
        frozen,
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(">f8"),
        X.tolist(),
    ]
    for layout in layouts:
        assert_array_equal(study(np.sin, layout).null_aucs, study(np.sin).null_aucs)


def test_a_model_that_raises_halfway_leaves_the_data_alone():
    def fragile(batch):
        batch[:] = 0
        if len(spy.batches) > 3:
            raise RuntimeError("broken")
        return batch[:, 0]

    spy, data = Spy(fragile), X.copy()
    with pytest.raises(RuntimeError, match="broken"):
        study(spy, data, max_batch_bytes=20_000)
    assert_array_equal(data, X)


def test_a_masked_infinity_is_replaced():
    spy = Spy(lambda X: X[:, 0])
    mc.faithfulness(spy, [[5, np.inf, 7]], [1], fill="zero", null=0)
    assert_array_equal(spy.batches[0], [[5, np.inf, 7], [5, 0, 7]])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_output_that_is_not_finite_names_the_zones_and_the_fill(bad):
    with pytest.raises(ValueError, match="zones 'a', 'b' masked with fill='zero'"):
        judge_a(model=lambda X: np.where(X[:, :2].any(axis=1), 1, bad))
    with pytest.raises(ValueError, match="row 0 of X itself"):
        judge_a(model=lambda X: X[:, 0] + bad)
    with pytest.raises(ValueError, match="zone 'a' shuffled"):
        rows = np.arange(5.0).repeat(4).reshape(5, 4)
        model = Spy(lambda X: np.where(X[:, 0] == X[:, 1], 1, bad))
        mc.permutation_importance(model, rows, rows[:, 0], zones=ABCD, rng=0)


@pytest.mark.parametrize("seed", range(20))
def test_labels_that_are_a_little_random(seed):
    rng, rows = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(300, 4))
    with pytest.raises(ValueError, match="other answers to the same rows"):
        mc.permutation_importance(lambda A: A[:, 0] + rng.normal(0, 0.1, len(A)) > 0, rows, rng=0)
