"""The `fill` option, as a donor of shape (1, p) or (n, p)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maskcurve._core.layout import Layout
from maskcurve._core.rounding import epsilon
from maskcurve._inputs.options import choice
from maskcurve._inputs.table import (
    Table,
    are_positions,
    as_floats,
    is_frame,
    library_of,
    positions_of,
    read_table,
)
from maskcurve._inputs.zones import Zones
from maskcurve._types import Floats, Ints

#: Each statistic, and its slower form that skips NaN.
_STATISTICS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "mean": (np.mean, np.nanmean),
    "median": (np.median, np.nanmedian),
    "min": (np.min, np.nanmin),
    "max": (np.max, np.nanmax),
}


def describe_fill(fill: Any) -> str:
    return repr(fill) if isinstance(fill, str | int | float) else "the given values"


def read_fill(fill: Any, reference: Any, table: Table, zones: Zones, layout: Layout) -> Floats:
    X, zoned = table.values, np.flatnonzero(layout.zoned)
    table.require_numbers(layout.zoned, "X", "convert it to numbers, or leave it out of the zones")
    if isinstance(fill, str):
        choice("fill", fill, ("zero", *_STATISTICS, "linear"))
        if fill == "linear":
            return _straight_lines(table, zones, layout)
        values = np.zeros(1) if fill == "zero" else _statistic(fill, reference, table, zoned)
    elif is_frame(fill) or library_of(fill) == "pandas":
        values = _zoned_columns(fill if is_frame(fill) else fill.to_frame().T, "fill", table, zoned)
    else:
        values = as_floats(fill, "fill")
        if fill is None or values.shape not in ((), X.shape[1:], (1, X.shape[1]), X.shape):
            raise ValueError(
                f"fill must be a name, a number, or an array of shape {X.shape[1:]} or {X.shape}; "
                f"got {'None' if fill is None else f'shape {values.shape}'}"
            )
        values = values[..., zoned] if values.ndim else values
    values = np.atleast_2d(values)
    if len(values) not in (1, len(X)):
        raise ValueError(
            f"fill has {len(values)} rows; it needs one, or one for each of X's {len(X)}"
        )
    donor = X[: len(values)].copy()  # Columns in no zone hold values that the model accepts.
    donor[:, zoned] = values
    return donor


def _zoned_columns(data: Any, name: str, table: Table, zoned: Ints) -> Floats:
    """The columns of other data that match X's zoned ones: by label if both have labels."""
    other = read_table(data, name)
    width, columns = other.values.shape[1], zoned
    ours, theirs = table.labels, other.labels
    if bool(ours) != bool(theirs) and are_positions(ours or theirs or []):
        ours = ours or list(range(table.values.shape[1]))
        theirs = theirs or (list(range(width)) if is_frame(data) else None)
    if ours and theirs and ours != theirs:
        columns = positions_of([ours[j] for j in zoned], theirs, name)
    elif width != table.values.shape[1]:
        raise ValueError(f"{name} has {width} columns, but X has {table.values.shape[1]}")
    if other.coded:
        other.require_numbers(np.isin(np.arange(width), columns), name, "convert it to numbers")
    return other.values[:, columns]


def _statistic(fill: str, reference: Any, table: Table, zoned: Ints) -> Floats:
    if reference is not None:
        source = _zoned_columns(reference, "reference", table, zoned)
    else:
        source = table.values if len(zoned) == table.values.shape[1] else table.values[:, zoned]
    # One layout and one dtype, so that the same numbers always give the same fill.
    source = np.ascontiguousarray(source, dtype=np.float64)
    plain, skipping_nan = _STATISTICS[fill]
    with np.errstate(invalid="ignore", over="ignore"):
        values: Floats = plain(source, axis=0)
        if np.isnan(values).any():
            again = np.isnan(values) & ~np.isnan(source).all(axis=0)
            values[again] = skipping_nan(source[:, again], axis=0)
    if not np.isfinite(values).all():
        column = table.describe(zoned[np.isfinite(values).argmin()])
        raise ValueError(
            f"fill={fill!r} has no finite value for {column} of "
            f"{'X' if reference is None else 'reference'}, which is all NaN or holds infinity; "
            "leave it out of the zones, or pass another fill or reference"
        )
    close = len(source) * epsilon() * np.abs(values)
    if reference is None and not any(
        (abs(rows - values) > close).any() or np.isnan(rows).any() for rows in (source[0], source)
    ):
        raise ValueError(
            f"fill={fill!r} changes nothing, since X has one row or only identical rows; "
            "pass reference= (the training data, say) or another fill"
        )
    return values


def _straight_lines(table: Table, zones: Zones, layout: Layout) -> Floats:
    """Each row's line across each run of a zone, along the axis if the zones have one."""
    X, axis = table.values, zones.axis
    place = np.arange(X.shape[1], dtype=np.float64) if axis is None else axis
    place[list(table.coded)] = np.nan
    along = np.argsort(place, kind="stable")[: np.count_nonzero(~np.isnan(place))]
    step_of = np.empty(X.shape[1], dtype=np.intp)
    step_of[along] = np.arange(len(along))
    left, right = np.arange(X.shape[1]), np.arange(X.shape[1])
    for zone in reversed(range(layout.n_zones)):  # So that the first zone owns a shared column.
        steps = np.sort(step_of[layout.zones.get(zone)])
        for run in np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1):
            anchors = [along[s] for s in (run[0] - 1, run[-1] + 1) if 0 <= s < len(along)]
            if not anchors:
                raise ValueError(
                    f'fill="linear" needs a column outside zone {zones.names[zone]!r} to anchor '
                    "its line, but the zone covers them all; use another fill"
                )
            left[along[run]], right[along[run]] = anchors[0], anchors[-1]
    span = place[right] - place[left]
    share = np.divide(place - place[left], span, out=np.zeros(len(span)), where=span > 0)
    with np.errstate(invalid="ignore"):
        lines: Floats = X[:, left] + share * (X[:, right] - X[:, left])
    return lines.astype(X.dtype)
