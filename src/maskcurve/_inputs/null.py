"""The `null` option."""

from numbers import Number
from typing import Any

import numpy as np

from maskcurve._core import lattice
from maskcurve._core.orders import Orders, count_orders
from maskcurve._inputs import options

MAX_NULL = 10**8
#: An exact null of more orders than this is counted, not listed.
MAX_LISTED = 10**6


def read_relabellings(null: Any, n_zones: int, seed: int) -> Orders:
    """For rankings of each row, whose null takes whole orders and cannot be counted."""
    if isinstance(null, str) and count_orders(n_zones, n_zones, MAX_LISTED) > MAX_LISTED:
        options.choice("null", null, ("exact",))
        raise ValueError(
            f'null="exact" is out of reach for a ranking for each row of {n_zones} zones. '
            "Use 9 zones or fewer, or a sample such as null=1000"
        )
    if np.ndim(null) == 2 and np.shape(null)[1] < n_zones:
        raise ValueError(f"for a ranking for each row, null's orders must hold all {n_zones} zones")
    orders = read_null(null, n_zones, n_zones, seed)
    assert orders is not None
    return orders


def read_null(null: Any, n_zones: int, depth: int, seed: int) -> Orders | None:
    """The null's orders. None stands for every order, where they are too many to list."""
    every = count_orders(n_zones, depth, MAX_NULL)
    if isinstance(null, str):
        options.choice("null", null, ("exact",))
        if every <= MAX_LISTED:
            return Orders(n_zones, depth, every)
        if not lattice.countable(n_zones, depth):
            fit = max(k for k in range(1, 15) if k == 1 or _exact_is_possible(n_zones, k))
            raise ValueError(
                f'null="exact" is out of reach for {n_zones} zones with max_k={depth}. '
                f"Use max_k={fit} or less, 14 zones or fewer, or a sample such as null=100_000"
            )
        return None
    if null is None or isinstance(null, Number):
        count = options.count("null", null, 0, MAX_NULL)
        return (
            Orders(n_zones, depth, every) if count >= every else Orders(n_zones, depth, count, seed)
        )
    given = options.distinct_positions("null", null, n_zones, "(R, k)", "zones")
    if given.shape[1] < depth:
        raise ValueError(
            f"null's orders hold {given.shape[1]} zones, but the curve masks {depth}; "
            f"pass longer orders, or max_k={given.shape[1]}"
        )
    return Orders(n_zones, depth, len(given), given=given)


def _exact_is_possible(n_zones: int, depth: int) -> bool:
    listed = count_orders(n_zones, depth, MAX_LISTED) <= MAX_LISTED
    return listed or lattice.countable(n_zones, depth)
