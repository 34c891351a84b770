import numpy as np
import oracle
import pytest
from helpers import small_studies
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import maskcurve as mc
from maskcurve import kernels
from maskcurve._core.sets import SetTable, pack, unpack
from maskcurve._engines.exponentials import exp_in_place


@njit
def stack_in_user_code(order, starts, columns, X, donor, out):
    masks = np.empty((1, len(order), len(starts) - 1), dtype=np.bool_)
    kernels.prefix_masks(order.reshape(1, -1), masks)
    by_column = np.empty((len(order), X.shape[1]), dtype=np.bool_)
    kernels.column_masks(masks[0], starts, columns, by_column)
    kernels.stack(X, donor, by_column, out)


@given(small_studies())
def test_the_stack_inside_a_users_kernel(study):
    model, X, donor, zones = study
    names, out = list(zones)[::-1], np.empty((len(zones) * len(X), X.shape[1]))
    arrays = mc.MaskedModel(model, X, zones=zones, fill=0).zones.to_arrays()
    stack_in_user_code(np.arange(len(zones))[::-1].copy(), *arrays, X, donor, out)
    expected = [oracle.masked(X, donor, zones, names[: k + 1]) for k in range(len(names))]
    assert_array_equal(out, np.concatenate(expected))


@njit
def place_in_user_code(curves, areas):
    kernels.auc(curves, areas)
    return kernels.percentile(areas[0], areas[1:]), kernels.percentile(areas[0], areas[1:], 9.0)


def test_area_and_percentile_inside_a_users_kernel():
    curves, areas = np.array([[4.0, 7, 9, 10], [1, 3, 6, 10], [4, 7, 9, 10]]), np.empty(3)
    assert place_in_user_code(curves, areas) == (50, 0)
    assert_allclose(areas, [23, 14.5, 23])
    kernels.auc(curves[:, :1], areas)
    assert_allclose(areas, [4, 1, 4])
    assert np.isnan(kernels.percentile(1.0, np.empty(0)))


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (kernels.prefix_masks, (np.array([[2]]), np.empty((1, 1, 2), bool))),
        (kernels.prefix_masks, (np.array([[0, 1]]), np.empty((1, 1, 2), bool))),
        (
            kernels.column_masks,
            (np.ones((1, 1), bool), np.arange(2), np.array([5]), np.empty((1, 2), bool)),
        ),
        (
            kernels.column_masks,
            (np.ones((1, 1), bool), np.array([0, 3]), np.array([0]), np.empty((1, 2), bool)),
        ),
        (
            kernels.stack,
            (np.ones((3, 2)), np.ones((2, 2)), np.ones((1, 2), bool), np.empty((3, 2))),
        ),
        (
            kernels.stack,
            (np.ones((3, 2)), np.ones((1, 2)), np.ones((2, 2), bool), np.empty((3, 2))),
        ),
        (kernels.auc, (np.ones((3, 2)), np.empty(2))),
    ],
)
def test_nothing_is_written_out_of_bounds(kernel, arguments):
    with pytest.raises(ValueError, match=r"shape|outside"):
        kernel(*arguments)


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        (kernels.auc, (np.ones((1, 2)), np.empty(1, int)), "floats"),
        (
            kernels.stack,
            (np.ones((1, 1)), np.ones(1), np.ones((1, 1), bool), np.empty((1, 1), int)),
            "floats",
        ),
        (kernels.percentile, (1.0, np.array([0, np.nan])), "NaN"),
        (kernels.percentile, (np.nan, np.zeros(2)), "finite"),
        (kernels.tally, (1.0, np.zeros(2), -1.0), "negative"),
        (kernels.prefix_masks, (np.array([[1, 1]]), np.empty((1, 2, 2), bool)), "twice"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(kernel, arguments, message):
    with pytest.raises(ValueError, match=message):
        kernel(*arguments)


@given(st.integers(1, 200), st.lists(st.integers(0, 40), min_size=1, max_size=5))
def test_the_table_holds_each_set_once(n_zones, batch_sizes):
    rng, table, seen = np.random.default_rng(n_zones), SetTable(n_zones), set()
    for size in batch_sizes:
        masks = rng.random((size, n_zones)) < 1.5 / n_zones
        rows = table.add(pack(masks))
        seen |= set(map(bytes, masks))
        assert_array_equal(unpack(table.sets[rows], n_zones), masks)
        assert len(table) == len(seen)


def test_the_exponential_is_numpys_to_rounding():
    values = np.append(
        np.linspace(-708, 709, 2001), [0, 1e-300, np.nan, 710, np.inf, -800, -np.inf]
    )
    with np.errstate(over="ignore", invalid="ignore"):
        assert_allclose(exp_in_place(values.copy()), np.exp(values), rtol=4e-16)
