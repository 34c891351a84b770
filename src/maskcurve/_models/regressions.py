"""The adapter for the results of statsmodels."""

from functools import partial
from typing import Any

from maskcurve._inputs.table import Table
from maskcurve._models.adapter import Adapter, call_method
from maskcurve._models.boosters import check_order
from maskcurve._models.estimators import HEAVY_STREAM


def adapt(results: Any) -> Adapter:
    run, check = partial(call_method, results), partial(_check, results.model)
    return Adapter(("predict",), run, stream_bytes=HEAVY_STREAM, check=check)


def _check(model: Any, table: Table) -> None:
    if getattr(model, "exog", None) is None:
        raise TypeError(
            "model does not predict from rows of X; pass a function of X that returns its outputs"
        )
    if getattr(model, "formula", None) is not None:
        return
    width = model.exog.shape[1]
    if table.n_columns == width - 1 and model.k_constant:
        raise ValueError(
            f"X has {table.n_columns} columns, but model was fitted on {width}, with a constant; "
            "pass statsmodels.api.add_constant(X)"
        )
    check_order(list(model.exog_names[:width]), table)
