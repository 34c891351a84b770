"""Options that have an entry for each row of X."""

from typing import Any

import numpy as np

from maskcurve._inputs.frames import is_pandas
from maskcurve._inputs.table import Table, as_numpy, is_missing
from maskcurve._types import Array, Ints


def check_index(index: Any, name: str, table: Table) -> None:
    """Rows pair up by position. Labels that pair them otherwise make that one of two readings."""
    own = table.index
    if index is None or own is None or len(index) != len(own) or index.equals(own):
        return
    if index.isin(own).all() and own.isin(index).all():
        raise ValueError(
            f"{name} has the index labels of X in another order. To pair rows by label pass "
            f"{name}.loc[X.index]; to pair them by position, {name}.to_numpy()"
        )


def per_row(data: Any, name: str, table: Table) -> Array:
    """An array (n, T) with one row for each of X, and nothing missing."""
    values, n_rows = as_numpy(data), table.n_rows
    if values.ndim not in (1, 2) or len(values) != n_rows or not values.size:
        raise ValueError(
            f"{name} needs one entry for each of X's {n_rows} rows; got shape {values.shape}"
        )
    check_index(data.index if is_pandas(data) else None, name, table)
    values = values.reshape(n_rows, -1)
    missing = np.ma.getmaskarray(data).reshape(values.shape) if np.ma.is_masked(data) else None
    if values.dtype == object:
        missing = np.reshape([is_missing(value) for value in values.flat], values.shape)
        if not missing.any() and not any(isinstance(v, str) for v in values.flat):
            values = np.array(values.tolist())
    elif values.dtype.kind == "f" and missing is None:
        missing = ~np.isfinite(values)
    if missing is not None and missing.any():
        row = int(missing.any(axis=1).argmax())
        raise ValueError(f"{name} is missing or infinite at row {row}; drop that row from X too")
    return values


def group_numbers(data: Any, name: str, table: Table) -> Ints:
    """Number the groups 0, 1, ... as they first appear. Several columns group jointly."""
    numbers: dict[tuple[Any, ...], int] = {}
    rows = per_row(data, name, table).tolist()
    return np.array([numbers.setdefault(tuple(row), len(numbers)) for row in rows], dtype=np.intp)


def read_units(groups: Any, table: Table) -> Ints:
    """The `groups` option: for each row of X, the number of the observation that it belongs to."""
    return np.arange(table.n_rows) if groups is None else group_numbers(groups, "groups", table)
