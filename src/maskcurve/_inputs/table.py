"""X, in any container, as a matrix of floats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from maskcurve._inputs.forms import ArrayForm, Cast, Form
from maskcurve._inputs.frames import EXACT_INTEGERS, is_frame, read_frame
from maskcurve._inputs.options import listed
from maskcurve._types import Array, Floats, Ints, Name

_VALUES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is (n, p), dense or CSR, and `form` gives it back as it came."""

    values: Floats
    form: Form
    labels: list[Name] | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.form.row_shape if len(self.form.row_shape) > 1 else (self.n_columns,)

    @property
    def sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def index(self) -> Any:
        """The labels of a pandas frame's rows; None for any other container."""
        if getattr(self.form, "backend", "") != "pandas":
            return None
        index = getattr(self.form, "index", None)
        return import_module("pandas").RangeIndex(self.n_rows) if index is None else index

    def take(self, rows: Ints) -> Table:
        form: Any = self.form
        if getattr(form, "index", None) is not None:
            form = replace(form, index=form.index[rows])
        return Table(self.values[rows], form, self.labels)

    def with_rows(self, values: Floats) -> Table:
        """Other rows in the same form, but for the index, which names only our own."""
        form: Any = self.form
        form = replace(form, index=None) if hasattr(form, "index") else form
        return Table(values, form, self.labels)

    def column(self, j: int) -> list[Any]:
        """A column's own values, with None for a missing one."""
        values = self.values[:, j].tolist()
        if j in self.form.pools:
            pool = self.form.pool_values(j)
            values = [pool[int(position)] for position in values]
        return [None if is_missing(value) else value for value in values]

    def describe(self, column: int) -> str:
        return f"column {self.labels[column] if self.labels else int(column)!r}"

    def not_numbers(self, j: int, name: str) -> str:
        """Words for a pooled column, with the values that kept it from being numbers."""
        values = self.take(np.arange(min(self.n_rows, 10_000))).column(j)
        telling = [value for value in values if not reads_as_number(value)] or values
        return f"{self.describe(j)} of {name} is not numeric ({listed(telling, _VALUES_SHOWN)})"


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except TypeError, ValueError:
        return False
    return True


def is_tensor(data: Any) -> bool:
    return hasattr(data, "detach")


def read_table(data: Any, name: str = "X") -> Table:
    if hasattr(type(data), "collect"):
        raise TypeError(f"{name} is a lazy frame; pass {name}.collect()")
    if is_frame(data):
        shape = data.shape
    else:
        data = data if hasattr(data, "tocsr") or is_tensor(data) else _as_array(data, name)
        shape = tuple(data.shape)
    if len(shape) < 2:
        advice = f"; for one row pass {name}.reshape(1, -1)" if len(shape) == 1 else ""
        raise ValueError(f"{name} must be 2-D, rows by columns, or more; got shape {shape}{advice}")
    if not all(shape):
        raise ValueError(f"{name} needs one row and one column at least; got shape {shape}")
    if is_frame(data):
        return Table(*read_frame(data))
    if hasattr(data, "tocsr"):
        return _read_sparse(data, name)
    if is_tensor(data):
        table = _read_array(_numpy(data), name)
        assert isinstance(table.form, ArrayForm)
        return replace(table, form=replace(table.form, convert=_Tensors(data.dtype, data.device)))
    return _read_array(data, name)


def _as_array(data: Any, name: str) -> Array:
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must hold real numbers, in rows of one length: {error}") from None
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.array(data, dtype=object)  # NumPy would make text of the numbers too.
    return as_floats(data, name) if np.ma.is_masked(data) else array


def _numpy(tensor: Any) -> Array:
    tensor = tensor.detach().cpu()
    return np.asarray(tensor.float() if "bfloat" in str(getattr(tensor, "dtype", "")) else tensor)


def as_numpy(data: Any) -> Array:
    return _numpy(data) if is_tensor(data) else np.asarray(data)


def as_floats(data: Any, name: str) -> Floats:
    """Float32 if the data is float32 or narrower, else float64. Masked entries become NaN."""
    try:
        array = as_numpy(data)
        if array.dtype.kind in "cMm":
            raise TypeError(f"its dtype is {array.dtype}")
        narrow = array.dtype.kind == "f" and array.itemsize <= 4
        floats: Floats = array.astype(np.float32 if narrow else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, in rows of one length: {error}") from None
    return np.where(data.mask, np.nan, floats) if np.ma.is_masked(data) else floats


def _read_array(array: Array, name: str) -> Table:
    flat, dtype = array.reshape(len(array), -1), array.dtype.newbyteorder("=")
    form = ArrayForm(row_shape=array.shape[1:], dtype=dtype)
    huge = dtype.kind in "iu" and max(int(flat.max()), -int(flat.min())) >= EXACT_INTEGERS
    if huge:
        raise ValueError(
            f"{name} holds whole numbers past 2**53, which would be rounded; pass it as a frame"
        )
    if dtype.kind in "OUST":
        return _read_objects(flat, form)
    values = as_floats(flat, name)
    if values.dtype == dtype:
        return Table(values, replace(form, dtype=None))
    return Table(values, replace(form, casts=dict.fromkeys(range(flat.shape[1]), Cast(dtype))))


def _read_objects(array: Array, form: ArrayForm) -> Table:
    values = np.empty(array.shape)
    casts, pools = {}, {}
    for j, column in enumerate(array.astype(object).T):
        kinds = set(map(type, column))
        whole = all(issubclass(kind, Integral) for kind in kinds)
        if whole and np.abs(column).max() < EXACT_INTEGERS:
            values[:, j], casts[j] = column, Cast(np.dtype(bool if kinds == {bool} else np.int64))
        elif not whole and all(issubclass(kind, Real | None) for kind in kinds):
            values[:, j] = column
        else:
            values[:, j], pools[j] = np.arange(len(column)), column
    return Table(values, replace(form, casts=casts, pools=pools))


def _read_sparse(matrix: Any, name: str) -> Table:
    from scipy.sparse import csr_array

    if matrix.ndim != 2:
        raise ValueError(f"a sparse {name} must be 2-D; got shape {matrix.shape}")
    values = csr_array(matrix, copy=True)
    values.sum_duplicates()
    values.data = as_floats(values.data, name)
    # Rows come fastest from CSR, and every model that takes another format takes that too.
    form = ArrayForm(convert=type(matrix.tocsr()))
    if values.dtype != matrix.dtype:
        casts = dict.fromkeys(range(matrix.shape[1]), Cast(matrix.dtype))
        form = replace(form, casts=casts, dtype=matrix.dtype)
    return Table(values, form)


@dataclass(frozen=True)
class _Tensors:
    dtype: Any
    device: Any

    def __call__(self, array: Array) -> Any:
        tensor = import_module("torch").from_numpy(array)
        keeps = self.dtype.is_floating_point or not tensor.dtype.is_floating_point
        return tensor.to(self.device, self.dtype if keeps else None)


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
