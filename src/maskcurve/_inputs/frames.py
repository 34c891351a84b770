"""Reading pandas, Polars and Arrow frames."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from maskcurve._inputs.forms import Cast, FrameForm
from maskcurve._types import Floats, Name

#: Past this, float64 skips whole numbers.
EXACT_INTEGERS = 2**53


def is_frame(data: Any) -> bool:
    if not hasattr(type(data), "columns"):
        return False
    import narwhals as nw

    return nw.dependencies.is_into_dataframe(data)


def is_pandas(data: Any) -> bool:
    """Whether it is a frame or a Series of pandas, and so has an index."""
    return any(cls.__module__.partition(".")[0] == "pandas" for cls in type(data).__mro__) and (
        hasattr(data, "iloc")
    )


def read_frame(native: Any) -> tuple[Floats, FrameForm, list[Name] | None]:
    """The values, the way back, and the labels."""
    import narwhals as nw

    if is_pandas(native):
        unlabelled = import_module("pandas").RangeIndex
        index = None if native.index.equals(unlabelled(len(native))) else native.index
        form = FrameForm(columns=native.columns, index=index)
        # The default 0, 1, 2, ... are positions, not labels.
        unnamed = native.columns.equals(unlabelled(native.shape[1]))
        labels = None if unnamed else native.columns.tolist()
        dtypes = set(native.dtypes.tolist())
        plain = len(dtypes) == 1 and all(isinstance(each, np.dtype) for each in dtypes)
    else:
        frame = nw.from_native(native, eager_only=True)
        labels = list(frame.columns)
        form = FrameForm(backend=frame.implementation.value, columns=labels)
        plain = form.backend == "polars" and len(set(map(type, native.dtypes))) == 1
        plain = plain and native.dtypes[0].is_float()
    if plain:  # Spectra have thousands of such columns, and cannot wait for each in turn.
        array = native.to_numpy()
        if array.dtype in (np.float32, np.float64):
            if form.backend == "pandas" or not np.isnan(array).any():
                return array, form, labels
        elif array.dtype.kind in "iub" and np.abs(array).max(initial=0) < EXACT_INTEGERS:
            casts = dict.fromkeys(range(array.shape[1]), Cast(array.dtype))
            return array.astype(np.float64), replace(form, casts=casts), labels
    return *_read_columns(native, form), labels


def _read_columns(native: Any, form: FrameForm) -> tuple[Floats, FrameForm]:
    import narwhals as nw

    if form.backend == "pandas":
        own = [nw.from_native(column, series_only=True) for _, column in native.items()]
        inferred = list(map(_inferred, own))
    else:
        own = inferred = list(nw.from_native(native, eager_only=True).iter_columns())
    values = np.empty((len(own), native.shape[0]))
    casts, pools = {}, {}
    for j, series in enumerate(inferred):
        # Whole numbers with gaps among them would come back as floats.
        mixed = series is not own[j] and series.dtype.is_float() and _only_integers(own[j])
        if mixed or (numbers := _as_numbers(series, form)) is None:
            values[j], pools[j] = np.arange(len(series)), own[j]
        else:
            values[j], casts[j] = numbers
    # As NumPy and scikit-learn join them: float32 has room for small integers.
    narrow = casts and not pools and np.result_type(*{c.dtype for c in casts.values()}) == "f4"
    if narrow and form.backend == "pandas":
        narrow = all(c.nullable is None or c.dtype.kind == "f" for c in casts.values())
    dtype = np.dtype(np.float32 if narrow else np.float64)
    boxed = tuple(j for j in casts if inferred[j] is not own[j])
    casts = {
        j: cast for j, cast in casts.items() if cast.nullable is not None or cast.dtype != dtype
    }
    return values.T.astype(dtype, order="C"), replace(form, casts=casts, pools=pools, boxed=boxed)


def _inferred(series: Any) -> Any:
    """A pandas column of objects with the dtype of what it holds, if that has one."""
    import narwhals as nw

    column = series.to_native()
    if column.dtype != object:
        return series
    return nw.from_native(column.infer_objects(), series_only=True)


def _only_integers(series: Any) -> bool:
    return set(map(type, series.drop_nulls().to_list())) == {int}


def _as_numbers(series: Any, form: FrameForm) -> tuple[Floats, Cast] | None:
    """None for a column that floats cannot hold."""
    kind, own = series.dtype, form.own_dtype(series)
    name = str(kind).lower().replace("boolean", "bool")
    if str(own).startswith("Sparse[") and own.subtype.kind in "fiub":  # narwhals has no such dtype.
        name = own.subtype.name
    elif not (kind.is_numeric() or kind.is_boolean()):
        return None
    dtype = np.dtype(name if name in np.sctypeDict else np.float64)
    if form.backend == "pandas":
        values = series.to_native().to_numpy(np.float64, na_value=np.nan)
        cast = Cast(dtype, None if isinstance(own, np.dtype) else own)
    else:
        import narwhals as nw

        values, n_nulls = series.cast(nw.Float64).to_numpy(), series.null_count()
        if 0 < n_nulls < np.isnan(values).sum():  # Null and NaN differ here, and both are present.
            return None
        cast = Cast(dtype, own if n_nulls or not kind.is_float() else None)
    huge = dtype.kind != "f" and np.fmax.reduce(np.abs(values), initial=0) >= EXACT_INTEGERS
    return None if huge else (values, cast)
