"""X as a matrix of floats, and the way back to a frame for a model that needs one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from maskcurve._inputs.options import listed
from maskcurve._types import Array, Bools, Floats, Ints, Name


@dataclass(frozen=True, eq=False)
class Framing:
    """How to make a frame of a batch.

    `dtypes` are those of numeric columns that differ from the batch's. `coded` are the columns that
    floats cannot hold; the batch has row numbers into them. In the Polars columns `nulls`, NaN
    stands for null.
    """

    library: str
    columns: Any
    dtypes: dict[int, Any] = field(default_factory=dict)
    coded: dict[int, Any] = field(default_factory=dict)
    nulls: tuple[int, ...] = ()

    def filled(self, columns: Bools) -> "Framing":
        """These columns will get a fill, so whole-number dtypes would cut it short."""
        kept = {
            j: dtype
            for j, dtype in self.dtypes.items()
            if not columns[j] or str(dtype).lower().startswith("float")
        }
        return replace(self, dtypes=kept)

    def __call__(self, batch: Floats) -> Any:
        library = import_module(self.library)
        return (self._pandas if self.library == "pandas" else self._polars)(library, batch)

    def _pandas(self, pandas: Any, batch: Floats) -> Any:
        frame = pandas.DataFrame(batch, columns=self.columns, copy=False)
        if len(self.dtypes) == batch.shape[1] and len(set(self.dtypes.values())) == 1:
            return frame.astype(self.dtypes[0])
        if not (self.dtypes or self.coded):
            return frame
        columns = dict(enumerate(batch.T))
        for j, dtype in self.dtypes.items():
            native = isinstance(dtype, np.dtype)
            columns[j] = (
                batch[:, j].astype(dtype) if native else pandas.Series(batch[:, j]).astype(dtype)
            )
        for j, column in self.coded.items():
            columns[j] = column.take(batch[:, j].astype(np.intp)).reset_index(drop=True)
        return pandas.DataFrame(columns).set_axis(self.columns, axis=1)

    def _polars(self, polars: Any, batch: Floats) -> Any:
        frame = polars.from_numpy(batch, schema=self.columns, orient="row")
        if self.nulls:
            frame = frame.with_columns(polars.nth(self.nulls).fill_nan(None))
        casts = [polars.nth(j).cast(dtype) for j, dtype in self.dtypes.items()]
        taken = [column.gather(batch[:, j].astype(np.intp)) for j, column in self.coded.items()]
        return frame.with_columns(casts + taken) if casts or taken else frame


@dataclass(frozen=True, eq=False)
class Table:
    values: Floats
    labels: list[Name] | None = None
    framing: Framing | None = None

    @property
    def coded(self) -> dict[int, Any]:
        return self.framing.coded if self.framing else {}

    def describe(self, column: int) -> str:
        return f"column {self.labels[column] if self.labels else int(column)!r}"

    def require_numbers(self, columns: Bools, name: str, advice: str) -> None:
        for j, column in self.coded.items():
            if columns[j]:
                raise ValueError(
                    f"{self.describe(j)} of {name} is not numeric (dtype {column.dtype}, holding "
                    f"{listed(_telling_values(column), 3)}); {advice}"
                )


def _telling_values(column: Any) -> list[Any]:
    """The values that are no numbers, if there are any."""
    values = list(column.head(10_000))
    return [value for value in values if not _reads_as_number(value)] or values


def _reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def library_of(data: Any) -> str:
    """The package that defines a frame's or a series' type, or the type that it derives from."""
    packages = {cls.__module__.partition(".")[0] for cls in type(data).__mro__}
    return next((name for name in ("pandas", "polars") if name in packages), "")


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and bool(library_of(data))


def read_table(data: Any, name: str = "X") -> Table:
    if hasattr(data, "tocsr"):
        raise TypeError(f"{name} is sparse, and masking makes it dense; pass {name}.toarray()")
    if hasattr(type(data), "collect"):
        raise TypeError(f"{name} is a lazy frame; pass {name}.collect()")
    if is_frame(data):
        table = _read_pandas(data) if library_of(data) == "pandas" else _read_polars(data)
    else:
        table = Table(as_floats(data, name))
    shape = table.values.shape
    if len(shape) != 2:
        advice = f"; for one row pass {name}.reshape(1, -1)" if len(shape) == 1 else ""
        raise ValueError(f"{name} must be 2-D, rows by columns; got shape {shape}{advice}")
    if not all(shape):
        raise ValueError(f"{name} needs one row and one column at least; got shape {shape}")
    return table


def as_floats(data: Any, name: str) -> Floats:
    """Float32 if the data is float32 or narrower, else float64. Masked entries become NaN."""
    try:
        array = np.asarray(data)
        if array.dtype.kind in "cMm":
            raise TypeError(f"its dtype is {array.dtype}")
        narrow = array.dtype.kind == "f" and array.itemsize <= 4
        floats: Floats = array.astype(np.float32 if narrow else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, in rows of one length: {error}") from None
    return np.where(data.mask, np.nan, floats) if np.ma.is_masked(data) else floats


def _read_pandas(frame: Any) -> Table:
    given, dtypes = frame, frame.dtypes.tolist()
    own_dtypes = dtypes
    if np.dtype(object) in set(dtypes):
        frame = frame.infer_objects()
        dtypes = frame.dtypes.tolist()
    numeric = {each: each.kind in "fiub" and each.name != "category" for each in set(dtypes)}
    narrow = all(each.kind == "f" and each.itemsize <= 4 for each in numeric)
    dtype = np.dtype(np.float32 if narrow else np.float64)
    is_numeric = np.array([numeric[each] for each in dtypes], dtype=bool)
    part = frame if is_numeric.all() else frame.iloc[:, is_numeric]
    values = part.to_numpy(dtype=dtype, **({} if set(numeric) == {dtype} else {"na_value": np.nan}))
    uniform = set(own_dtypes) == {dtype}
    others = {} if uniform else {j: d for j, d in enumerate(own_dtypes) if d != dtype}
    # The default 0, 1, 2, ... are positions, not labels.
    unnamed = frame.columns.equals(import_module("pandas").RangeIndex(frame.shape[1]))
    values, framing = _coded(values, is_numeric, Framing("pandas", frame.columns, others))
    framing.coded.update({j: given.iloc[:, j] for j in framing.coded})
    return Table(values, None if unnamed else frame.columns.tolist(), framing)


def _read_polars(frame: Any) -> Table:
    polars, dtypes, labels = import_module("polars"), frame.dtypes, frame.columns
    kinds = set(map(type, dtypes))  # Far quicker to compare than the dtypes themselves.
    dtype = polars.Float32 if kinds == {polars.Float32} else polars.Float64
    is_numeric, others, part = np.ones(len(dtypes), dtype=bool), {}, frame
    if kinds != {dtype}:
        is_numeric = np.array(
            [each.is_numeric() or each == polars.Boolean for each in dtypes], bool
        )
        others = {j: each for j, each in enumerate(dtypes) if each != dtype}
        part = frame[:, np.flatnonzero(is_numeric).tolist()].cast(dtype)
    values = part.to_numpy() if part.width else np.empty((frame.height, 0))
    holed = np.flatnonzero(is_numeric)[np.isnan(values).any(axis=0)].tolist()
    nulls = tuple(j for j in holed if frame.to_series(j).null_count())
    values, framing = _coded(values, is_numeric, Framing("polars", labels, others, nulls=nulls))
    framing.coded.update({j: frame.to_series(j) for j in framing.coded})
    return Table(values, labels, framing)


def _coded(numbers: Floats, is_numeric: Bools, framing: Framing) -> tuple[Floats, Framing]:
    """Give row numbers to the columns that floats cannot hold, and list those in `coded`."""
    if not framing.dtypes:
        return numbers, framing
    values = np.zeros((len(numbers), len(is_numeric)), dtype=numbers.dtype)
    values[:, is_numeric] = numbers
    huge = np.fmax.reduce(np.abs(values), axis=0, initial=0) >= 2**53
    coded = [
        j
        for j, dtype in framing.dtypes.items()
        if not is_numeric[j] or (huge[j] and "float" not in str(dtype).lower())
    ]
    values[:, coded] = np.arange(len(values))[:, None]
    dtypes = {j: framing.dtypes[j] for j in framing.dtypes.keys() - set(coded)}
    return values, replace(framing, dtypes=dtypes, coded=dict.fromkeys(coded))


def are_positions(labels: Sequence[Name]) -> bool:
    """Whether the labels are 0, 1, 2, ... in some order, as pandas leaves them after a sort."""
    return all(type(label) is int for label in labels) and set(labels) == set(range(len(labels)))


def positions_of(wanted: Sequence[Name], labels: Sequence[Name], owner: str) -> Ints:
    """Where each wanted label is among `owner`'s labels."""
    if list(wanted) == list(labels):
        return np.arange(len(labels))
    position: dict[Name, int] = {}
    for j, label in enumerate(labels):
        position[label] = -1 if label in position else j
    if missing := [label for label in wanted if label not in position]:
        raise ValueError(f"{owner} lacks the column {listed(missing)}")
    if twice := [label for label in dict.fromkeys(wanted) if position[label] < 0]:
        raise ValueError(f"{owner} has the column {listed(twice)} twice; give each its own label")
    return np.array([position[label] for label in wanted], dtype=np.intp)


def per_row(data: Any, name: str, n_rows: int) -> Array:
    """An array (n, T) with one row for each of X, and nothing missing."""
    values = np.asarray(data)
    if values.ndim not in (1, 2) or len(values) != n_rows or not values.size:
        raise ValueError(
            f"{name} needs one entry for each of X's {n_rows} rows; got shape {values.shape}"
        )
    values = values.reshape(n_rows, -1)
    missing = np.zeros(values.shape, dtype=bool)
    if values.dtype == object:
        absent = [v is None or str(v) == "<NA>" or v != v for v in values.flat]
        missing = np.reshape(absent, values.shape)
        if not missing.any() and not any(isinstance(v, str) for v in values.flat):
            values = np.array(values.tolist())
    elif values.dtype.kind == "f":
        missing = ~np.isfinite(values)
    if missing.any():
        row = int(missing.any(axis=1).argmax())
        raise ValueError(f"{name} is missing or infinite at row {row}; drop that row from X too")
    return values


def group_numbers(data: Any, name: str, n_rows: int) -> Ints:
    """Number the groups 0, 1, ... as they first appear. Several columns group jointly."""
    numbers: dict[tuple[Any, ...], int] = {}
    rows = per_row(data, name, n_rows).tolist()
    return np.array([numbers.setdefault(tuple(row), len(numbers)) for row in rows], dtype=np.intp)
