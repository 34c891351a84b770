"""The way back from a batch of floats to the container, and the dtypes, that the caller used.

A column that floats cannot hold (categories, text, dates, huge integers) is *pooled*: the batch has
positions in a pool of its values.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np

from maskcurve._types import Array, Bools, Floats, Ints


class Cast(NamedTuple):
    """A numeric column's dtype, and the frame's own if that can hold missing values."""

    dtype: np.dtype[Any]
    nullable: Any = None

    def holds(self, values: Floats) -> Bools:
        """For each column of values, whether the dtype has room for all of it."""
        if self.dtype.kind == "f":
            return np.ones(values.shape[1], dtype=bool)
        with np.errstate(invalid="ignore"):
            same = values.astype(self.dtype) == values
        fits: Bools = (same | (np.isnan(values) & (self.nullable is not None))).all(axis=0)
        return fits


@dataclass(frozen=True, eq=False)
class Form:
    """Plain floats. `casts` are the numeric columns whose dtype is not the batch's."""

    casts: dict[int, Cast] = field(default_factory=dict)
    pools: dict[int, Any] = field(default_factory=dict)
    row_shape: tuple[int, ...] = (-1,)

    def __call__(self, batch: Floats, rows: Ints | None = None) -> Any:
        """With `rows`, which says which rows of X these are, a frame gets their index."""
        return batch.reshape(len(batch), *self.row_shape)

    def widened(self, columns: list[int]) -> Self:
        """These columns stay floats, since their own dtype would cut a fill short."""
        dropped = set(columns)
        return replace(self, casts={j: c for j, c in self.casts.items() if j not in dropped})

    def pool_values(self, column: int) -> list[Any]:
        return list(self.pools[column])

    def with_more_in_pool(self, column: int, values: list[Any]) -> Self:
        more = np.empty(len(values), dtype=object)
        more[:] = values
        return replace(self, pools=self.pools | {column: np.append(self.pools[column], more)})


@dataclass(frozen=True, eq=False)
class ArrayForm(Form):
    """An array of one dtype, which `convert` may turn into a tensor or a sparse format."""

    dtype: np.dtype[Any] | None = None
    convert: Callable[[Any], Any] | None = None

    def __call__(self, batch: Floats, rows: Ints | None = None) -> Any:
        if self.dtype is None:
            array: Array = batch
        elif self.dtype.kind in "fiub":
            array = batch.astype(self.dtype)
        else:
            array = batch.astype(object)
            for j, cast in self.casts.items():
                array[:, j] = batch[:, j].astype(cast.dtype)
            for j, pool in self.pools.items():
                array[:, j] = pool[batch[:, j].astype(np.intp)]
            array = array if self.dtype == object else array.astype(self.dtype.kind)
        if len(self.row_shape) > 1:
            array = array.reshape(len(array), *self.row_shape)
        return array if self.convert is None else self.convert(array)

    def widened(self, columns: list[int]) -> Self:
        if columns and self.dtype is not None and self.dtype.kind in "iub":
            return replace(self, casts={}, dtype=None)
        return super().widened(columns)


@dataclass(frozen=True, eq=False)
class FrameForm(Form):
    """A frame of the library `backend`. Its pools are narwhals series.

    The `boxed` columns are pandas' object columns that hold numbers.
    """

    backend: str = "pandas"
    columns: Any = None
    index: Any = None
    boxed: tuple[int, ...] = ()

    def __call__(self, batch: Floats, rows: Ints | None = None) -> Any:
        frame = self._uniform(batch)
        frame = self._mixed(batch) if frame is None else frame
        if rows is not None and self.index is not None:
            frame.index = self.index[rows]
        return frame

    def _uniform(self, batch: Floats) -> Any:
        """Spectra have thousands of columns of one dtype, and cannot wait for each in turn."""
        kinds = set(self.casts.values())
        if self.pools or self.boxed or len(kinds) > 1 or 0 < len(self.casts) < batch.shape[1]:
            return None
        for cast in kinds:
            if cast.nullable is not None:
                return None
            batch = batch.astype(cast.dtype)
        if self.backend == "pandas":
            return import_module("pandas").DataFrame(batch, columns=self.columns, copy=False)
        import narwhals as nw

        return nw.from_numpy(batch, self.columns, backend=import_module(self.backend)).to_native()

    def _mixed(self, batch: Floats) -> Any:
        import narwhals as nw

        columns: list[Any] = list(batch.T)
        for j, (dtype, nullable) in self.casts.items():
            plain = nullable is None
            columns[j] = columns[j].astype(dtype) if plain else self.series(columns[j], nullable)
        for j in self.boxed:
            columns[j] = self.series(columns[j], np.dtype(object))
        for j, pool in self.pools.items():
            columns[j] = pool[columns[j].astype(np.intp)]
        columns = [
            nw.maybe_reset_index(each).to_native() if isinstance(each, nw.Series) else each
            for each in columns
        ]
        # pandas' labels may repeat, or be no text, which narwhals does not allow.
        names = map(str, range(len(columns))) if self.backend == "pandas" else self.columns
        named = dict(zip(names, columns, strict=True))
        frame = nw.from_dict(named, backend=import_module(self.backend)).to_native()
        if self.backend == "pandas":
            frame.columns = self.columns
        return frame

    def series(self, values: Any, dtype: Any) -> Any:
        """A narwhals series of a dtype that `own_dtype` gave."""
        import narwhals as nw

        library = import_module(self.backend)
        if self.backend == "pandas":
            return nw.from_native(library.Series(values).astype(dtype), series_only=True)
        series = nw.new_series("", values, backend=library)
        return (series.fill_nan(None) if series.dtype.is_float() else series).cast(dtype)

    def own_dtype(self, series: Any) -> Any:
        """narwhals has one name for several of pandas' dtypes, which models tell apart."""
        return series.to_native().dtype if self.backend == "pandas" else series.dtype

    def pool_values(self, column: int) -> list[Any]:
        return list(self.pools[column].to_list())

    def with_more_in_pool(self, column: int, values: list[Any]) -> Self:
        import narwhals as nw

        pool = self.pools[column]
        more = self.series(values, self.own_dtype(pool))
        if more.null_count() > values.count(None):
            raise ValueError("it is none of the column's categories")
        both = nw.concat([each.alias("pool").to_frame() for each in (pool, more)])
        return replace(self, pools=self.pools | {column: both["pool"]})
