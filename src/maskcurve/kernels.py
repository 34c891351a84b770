"""Numba kernels for masks, the stack, the area and the percentile.

Each can be called from Python or from inside your own ``@njit`` function. They allocate nothing,
write into the ``out`` that you pass, hold no GIL, and raise ``ValueError`` on shapes, positions or
dtypes that do not fit.

Examples
--------
>>> import numpy as np
>>> from maskcurve import kernels
>>> masks = np.empty((1, 3, 3), dtype=bool)
>>> kernels.prefix_masks(np.array([[2, 0, 1]]), masks)
>>> batch = np.empty((3, 3))
>>> kernels.stack(np.array([[1.0, 2.0, 3.0]]), np.zeros(3), masks[0], batch)
>>> batch
array([[1., 2., 0.],
       [0., 2., 0.],
       [0., 0., 0.]])
"""

import numpy as np

from maskcurve._jit import kernel
from maskcurve._types import Bools, Floats, Ints

__all__ = ["auc", "column_masks", "percentile", "prefix_masks", "stack", "tally"]


@kernel
def _holds_floats(out: Floats) -> bool:
    """Asked of the dtype in a way that runs both compiled and not."""
    return bool(out.dtype.type(0.5) == 0.5)


@kernel
def prefix_masks(orders: Ints, out: Bools) -> None:
    """Mark the first 1, 2, ..., k zones of each order.

    Parameters
    ----------
    orders : integers, shape (R, k)
        Zone positions, first masked first.
    out : booleans, shape (R, k, K)
        ``out[r, j, z]`` becomes whether zone z is among ``orders[r, :j + 1]``.
    """
    n_orders, depth, n_zones = out.shape
    if orders.shape[0] != n_orders or orders.shape[1] != depth:
        raise ValueError("out must have shape (R, k, K) for orders of shape (R, k)")
    for r in range(n_orders):
        for j in range(depth):
            if not 0 <= orders[r, j] < n_zones:
                raise ValueError("orders holds a position outside 0..K-1")
            if j > 0 and out[r, j - 1, orders[r, j]]:
                raise ValueError("an order holds a position twice")
            for z in range(n_zones):
                out[r, j, z] = j > 0 and out[r, j - 1, z]
            out[r, j, orders[r, j]] = True


@kernel
def column_masks(masks: Bools, starts: Ints, columns: Ints, out: Bools) -> None:
    """Turn masks of zones into masks of columns. A column is masked once any of its zones is.

    Parameters
    ----------
    masks : booleans, shape (V, K)
    starts, columns : integers, shapes (K + 1,) and (starts[K],)
        Zone z holds ``columns[starts[z]:starts[z + 1]]``, as `Zones.to_arrays` gives them.
    out : booleans, shape (V, p)
    """
    n_variants, n_zones = masks.shape
    if out.shape[0] != n_variants or len(starts) != n_zones + 1:
        raise ValueError("masks of shape (V, K) need K + 1 starts and an out of shape (V, p)")
    for z in range(n_zones):
        if not 0 <= starts[z] <= starts[z + 1] <= len(columns):
            raise ValueError("starts must rise, and hold no position outside columns")
    for column in columns:
        if not 0 <= column < out.shape[1]:
            raise ValueError("columns holds a position outside 0..p-1")
    for v in range(n_variants):
        for column in range(out.shape[1]):
            out[v, column] = False
        for z in range(n_zones):
            if masks[v, z]:
                for j in range(starts[z], starts[z + 1]):
                    out[v, columns[j]] = True


@kernel
def stack(X: Floats, donor: Floats, masks: Bools, out: Floats) -> None:
    """Write ``where(mask, donor, X)`` for each mask, one variant below the other.

    Parameters
    ----------
    X : shape (n, p)
    donor : shape (p,), (1, p) or (n, p)
    masks : booleans, shape (V, p)
    out : floats, shape (V * n, p)
        Variant v takes rows ``v * n`` to ``(v + 1) * n``.
    """
    n, p = X.shape
    donors = np.atleast_2d(donor)
    if donors.shape[1] != p or (len(donors) != 1 and len(donors) != n):
        raise ValueError("donor must have shape (p,), (1, p) or (n, p) for X of shape (n, p)")
    if masks.shape[1] != p or out.shape[0] != len(masks) * n or out.shape[1] != p:
        raise ValueError("X of shape (n, p) needs masks of shape (V, p) and out of (V * n, p)")
    if not _holds_floats(out):
        raise ValueError("out must hold floats")
    for v in range(len(masks)):
        mask = masks[v]
        for i in range(n):
            own, given, row = X[i], donors[i if len(donors) > 1 else 0], out[v * n + i]
            for j in range(p):
                # Loading both first lets the choice compile to a vector blend.
                kept, taken = own[j], given[j]
                row[j] = taken if mask[j] else kept


@kernel
def auc(curves: Floats, out: Floats) -> None:
    """Trapezoid under each curve at unit spacing. A curve of one point has that point as its area.

    Parameters
    ----------
    curves : shape (R, k)
    out : floats, shape (R,)
    """
    n_curves, depth = curves.shape
    if depth == 0 or len(out) != n_curves:
        raise ValueError("curves must have shape (R, k) with k > 0, and out shape (R,)")
    if not _holds_floats(out):
        raise ValueError("out must hold floats")
    for r in range(n_curves):
        area = 0.5 * curves[r, 0] + 0.5 * curves[r, depth - 1]
        for j in range(1, depth - 1):
            area += curves[r, j]
        out[r] = area


@kernel
def tally(area: float, null: Floats, tolerance: float = 0.0) -> tuple[int, int]:
    """Count the null areas below and above `area`. Those within `tolerance` of it are neither."""
    if not (np.isfinite(area) and 0 <= tolerance < np.inf):
        raise ValueError("area must be finite, and tolerance finite and not negative")
    below = above = missing = 0
    for i in range(len(null)):
        below += int(null[i] < area - tolerance)
        above += int(null[i] > area + tolerance)
        missing += int(null[i] != null[i])
    if missing:
        raise ValueError("null holds NaN")
    return below, above


@kernel
def percentile(area: float, null: Floats, tolerance: float = 0.0) -> float:
    """100 times the share of null areas that `area` beats by more than `tolerance`; NaN if none."""
    below, _ = tally(area, null, tolerance)
    return 100.0 * below / len(null) if len(null) else np.nan
