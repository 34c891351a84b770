"""The `fill` option, as a donor of one row or of one for each row of X."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.layout import Layout
from maskcurve._core.rounding import DOUBLE
from maskcurve._inputs.forms import Cast, FrameForm
from maskcurve._inputs.frames import is_frame, is_pandas
from maskcurve._inputs.lines import straight_lines
from maskcurve._inputs.options import choice, listed
from maskcurve._inputs.rows import check_index
from maskcurve._inputs.table import Table, are_positions, as_numpy, positions_of, read_table
from maskcurve._inputs.zones import Zones, layout_of
from maskcurve._types import Bools, Floats, Ints, Name

#: Each statistic, and its slower form that skips NaN.
_STATISTICS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "mean": (np.mean, np.nanmean),
    "median": (np.median, np.nanmedian),
    "min": (np.min, np.nanmin),
    "max": (np.max, np.nanmax),
}


class Matched(NamedTuple):
    """Other data, and where it has each column of X: -1 for one that it lacks."""

    table: Table
    places: Ints

    @classmethod
    def alike(cls, table: Table) -> Matched:
        return cls(table, np.arange(table.n_columns))


class Fill(NamedTuple):
    """A name or a number, with the rows that a statistic comes from; or given values."""

    kind: str | float | Matched
    reference: Matched | None = None

    def __str__(self) -> str:
        return "the given values" if isinstance(self.kind, Matched) else repr(self.kind)

    @property
    def has_gaps(self) -> bool:
        if isinstance(self.kind, Matched):
            return not self.kind.table.sparse and bool(np.isnan(self.kind.table.values).any())
        return self.kind != self.kind

    @property
    def is_statistic(self) -> bool:
        return isinstance(self.kind, str) and self.kind in _STATISTICS


class Filled(NamedTuple):
    """X in a form that can hold the donor, and the columns that became floats for that."""

    table: Table
    donor: Floats
    widened: list[int]


def read_fill(fill: Any, reference: Any, table: Table, layout: Layout) -> Fill:
    if isinstance(fill, str):
        named = Fill(choice("fill", fill, ("zero", *_STATISTICS, "linear")))
        if reference is None or not named.is_statistic:
            return named
        other = read_table(reference, "reference")
        return Fill(fill, _matched(other, is_frame(reference), "reference", table, layout))
    if is_pandas(fill) and fill.ndim == 1:
        other = read_table(fill.to_frame().T, "fill")
    elif isinstance(fill, Mapping):
        other = replace(read_table([list(fill.values())], "fill"), labels=list(fill))
    elif is_frame(fill) or hasattr(fill, "tocsr"):
        other = read_table(fill, "fill")
        check_index(other.index, "fill", table)
    else:
        shape, row = as_numpy(fill).shape, table.row_shape
        if fill is None or shape not in ((), row, (1, *row), (table.n_rows, *row)):
            raise ValueError(
                f"fill must be a name, a number, or an array of shape {row} or "
                f"{(table.n_rows, *row)}; got {'None' if fill is None else f'shape {shape}'}"
            )
        if not shape:
            return Fill(float(fill))
        if shape == row:
            fill = [fill] if isinstance(fill, list | tuple) else as_numpy(fill)[None]
        other = read_table(fill, "fill")
    if other.n_rows not in (1, table.n_rows):
        raise ValueError(
            f"fill has {other.n_rows} rows; it needs one, or one for each of X's {table.n_rows}"
        )
    return Fill(_matched(other, is_frame(fill) or is_pandas(fill), "fill", table, layout))


def _matched(other: Table, framed: bool, name: str, table: Table, layout: Layout) -> Matched:
    """By label if both have labels."""
    ours: list[Name] | None = table.labels
    theirs = other.labels
    if bool(ours) != bool(theirs) and are_positions(ours or theirs or []):
        ours = ours or list(range(table.n_columns))
        theirs = theirs or (list(range(other.n_columns)) if framed else None)
    if ours and theirs and ours != theirs:
        known = set(theirs)
        wanted = [j for j, label in enumerate(ours) if layout.zoned[j] or label in known]
        places = np.full(table.n_columns, -1)
        places[wanted] = positions_of([ours[j] for j in wanted], theirs, name)
        return Matched(other, places)
    if other.row_shape != table.row_shape:
        sizes = [" x ".join(map(str, each.row_shape)) for each in (other, table)]
        raise ValueError(f"{name} has {sizes[0]} columns, but X has {sizes[1]}")
    return Matched.alike(other)


def filled(fill: Fill, table: Table, zones: Zones, codes: Bools) -> Filled:
    """`codes` marks the numeric columns that the model reads as categories."""
    layout = layout_of(zones)
    pooled = [j for j in table.form.pools if layout.zoned[j]]
    numeric = layout.zoned.copy()
    numeric[pooled] = False
    columns = np.flatnonzero(numeric)
    if isinstance(fill.kind, Matched):
        return copied(fill.kind, "fill", table, layout.zoned)
    source = fill.reference or Matched.alike(table)
    if fill.kind == "linear":
        if pooled or table.sparse:
            fault = table.not_numbers(pooled[0], "X") if pooled else "X is sparse"
            raise ValueError(f'fill="linear" needs a spectrum, but {fault}; use another fill')
        values = straight_lines(table, zones)[:, columns]
    elif fill.is_statistic:
        name = "reference" if fill.reference else "X"
        values = _statistic(str(fill.kind), source, name, table, columns, codes)
        if not (fill.reference or pooled or table.sparse):
            _require_change(str(fill.kind), table.values, columns, values)
    else:
        values = np.full((1, len(columns)), 0.0 if fill.kind == "zero" else fill.kind)
    labels = {j: [_one_label(fill, source, table, j)] for j in pooled}
    return _donor(table, columns, values, labels, "fill")


def copied(given: Matched, name: str, table: Table, wanted: Bools) -> Filled:
    """The wanted columns of other data, in the terms of X."""
    pooled = [j for j in table.form.pools if wanted[j]]
    columns = np.flatnonzero(wanted & ~np.isin(np.arange(len(wanted)), pooled))
    labels = {j: given.table.column(given.places[j]) for j in pooled}
    return _donor(table, columns, _numbers(given, name, columns), labels, name)


def _numbers(source: Matched, name: str, columns: Ints) -> Floats:
    places, values = source.places[columns], source.table.values
    for j in source.table.form.pools:
        if j in places:
            raise ValueError(f"{source.table.not_numbers(j, name)}; convert it to numbers, as in X")
    return values if np.array_equal(places, np.arange(values.shape[1])) else values[:, places]


def _statistic(
    fill: str, source: Matched, name: str, table: Table, columns: Ints, codes: Bools
) -> Floats:
    rows = _numbers(source, name, columns)
    if source.table.sparse:
        values = _sparse_statistic(fill, rows)
    else:
        # One layout and one dtype, so that the same numbers always give the same fill.
        rows = np.ascontiguousarray(rows, dtype=np.float64)
        plain, skipping_nan = _STATISTICS[fill]
        with np.errstate(invalid="ignore", over="ignore"):
            values = plain(rows, axis=0)
            if np.isnan(values).any():
                again = np.isnan(values) & ~np.isnan(rows).all(axis=0)
                values[again] = skipping_nan(rows[:, again], axis=0)
    if not np.isfinite(values).all():
        raise _no_value(fill, table.describe(columns[np.isfinite(values).argmin()]), name)
    for j in np.flatnonzero(codes[columns] & (fill in ("mean", "median"))):
        column = rows[:, [j]].toarray() if source.table.sparse else rows[:, j]  # type: ignore[attr-defined]
        values[j] = _commonest(column[~np.isnan(column)].tolist())
    return values[None]


def _sparse_statistic(fill: str, rows: Any) -> Floats:
    from sklearn.utils.sparsefuncs import csc_median_axis_0, mean_variance_axis

    if fill == "median":
        return np.asarray(csc_median_axis_0(rows.tocsc()), np.float64)
    if fill == "mean":
        return np.asarray(mean_variance_axis(rows.astype(np.float64), 0)[0])  # It skips NaN.
    return np.ravel(getattr(rows.astype(np.float64), f"nan{fill}")(axis=0).toarray())


def _no_value(fill: str, column: str, name: str) -> ValueError:
    return ValueError(
        f"fill={fill!r} has no finite value for {column} of {name}, which is all missing or holds "
        "infinity; leave it out of the zones, or pass another fill or reference"
    )


def _commonest(values: list[Any]) -> Any:
    """Of several that are as common, the least, so that the order of the rows does not matter."""
    counts = Counter(values)
    most = max(counts.values())
    tied = [value for value, count in counts.items() if count == most]
    return min(tied, key=lambda value: (type(value).__name__, value))


def _require_change(fill: str, X: Floats, columns: Ints, values: Floats) -> None:
    close = len(X) * DOUBLE * np.abs(values)
    for rows in (X[:1], X):  # The first row nearly always settles it.
        if not (np.abs(rows[:, columns] - values) <= close).all():
            return
    if len(columns):
        raise ValueError(
            f"fill={fill!r} changes nothing, since X has one row or only identical rows; "
            "pass reference= (the training data, say) or another fill"
        )


def _one_label(fill: Fill, source: Matched, table: Table, j: int) -> Any:
    """The fill of a pooled column."""
    if not fill.is_statistic:
        value = 0 if fill.kind == "zero" else fill.kind
        if value != value:
            return None
        if value in table.column(j):
            return value
    else:
        name, form = str(fill.kind), table.form
        values = [each for each in source.table.column(source.places[j]) if each is not None]
        if not values:
            raise _no_value(name, table.describe(j), "reference" if fill.reference else "X")
        if isinstance(form, FrameForm):
            kind = form.pools[j].dtype
            if kind.is_temporal() or kind.is_numeric():
                series = form.series(values, form.own_dtype(form.pools[j]))
                return getattr(series.to_native(), name)()
        if not isinstance(values[0], Hashable):
            raise TypeError(
                f"{table.not_numbers(j, 'X')}, and has no commonest value; make its cells tuples "
                "or text, or leave it out of the zones"
            )
        if name in ("mean", "median"):
            return _commonest(values)
    raise ValueError(
        f"{table.not_numbers(j, 'X')}, so fill={fill} cannot apply to it; "
        'use "mean" for its commonest value, or pass a Series with a fill for each column'
    )


def _donor(
    table: Table, columns: Ints, values: Any, labels: dict[int, list[Any]], name: str
) -> Filled:
    """From the values of the numeric `columns`, and the labels of pooled ones."""
    form, n_rows = table.form, values.shape[0]
    stored = values if isinstance(values, np.ndarray) else values.data[:, None]
    by_cast: dict[Cast, list[int]] = defaultdict(list)
    for place, j in enumerate(columns.tolist() if form.casts else ()):
        if j in form.casts:
            by_cast[form.casts[j]].append(place)
    widened: list[int] = []
    for cast, places in by_cast.items():
        if stored is not values:
            widened += [] if cast.holds(stored).all() else columns[places].tolist()
        elif cast.dtype.kind == "f":  # The fill is what the column can hold of it.
            values = stored = values.astype(np.float64)
            values[:, places] = values[:, places].astype(cast.dtype)
        else:
            widened += columns[places][~cast.holds(values[:, places])].tolist()
    form = form.widened(widened)
    if table.sparse:
        from scipy.sparse import csr_array

        given = csr_array(values, dtype=table.values.dtype)
        parts = given.data, columns[given.indices], given.indptr
        donor = csr_array(parts, shape=(n_rows, table.n_columns)).sorted_indices()
        return Filled(replace(table, form=form), donor, widened)
    # Columns that get no fill hold values that the model accepts.
    donor = table.values[np.arange(n_rows) % table.n_rows]
    where = slice(None) if len(columns) == table.n_columns else columns
    donor[:, where] = values if stored is values else values.toarray()
    for j, column in labels.items():
        pool = form.pool_values(j)
        position = {value: at for at, value in enumerate(pool)}
        if new := [value for value in dict.fromkeys(column) if value not in position]:
            try:
                form = form.with_more_in_pool(j, new)
            except Exception as error:  # Each library has its own for a value that does not fit.
                raise ValueError(
                    f"{name} gives {listed(new, 3)} to {table.describe(j)}, which cannot hold "
                    f"that: {error}"
                ) from error
            position |= {value: len(pool) + at for at, value in enumerate(new)}
        donor[:, j] = [position[value] for value in column]
    return Filled(replace(table, form=form), donor, widened)
