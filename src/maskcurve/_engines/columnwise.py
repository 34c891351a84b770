"""Pipeline steps that treat each column alone. They commute with masking, so they run only once."""

from dataclasses import replace
from typing import Any

import numpy as np

from maskcurve._core.data import Data
from maskcurve._engines.request import Request
from maskcurve._inputs.table import Table
from maskcurve._models.caller import transformed
from maskcurve._models.steps import Flow, flow_of

#: X and the donor may always grow by this much, and by more if the budget has room.
_GROWTH = 2


def past_columnwise(request: Request) -> Request:
    """The same request, of the steps that are left once the leading column-wise ones have run."""
    model, data = request.model, request.data
    flow, n_steps = Flow(np.arange(request.table.n_columns)), 0
    if data.sparse or len(request.table.row_shape) > 1:
        return request
    for _, step in model.steps[:-1]:
        later = flow_of(step, len(flow.sources), None if n_steps else request.table.labels)
        if later is None or later.mixes:
            break
        flow, n_steps = flow.then(later), n_steps + 1
    rows = data.X if data.donor is data.X else np.concatenate([data.X, data.donor])
    fits = 8 * len(rows) * len(flow.sources) <= max(request.budget.tables, _GROWTH * rows.nbytes)
    if not (n_steps and fits and data.layout.zoned[flow.sources].any()):
        return request
    table = transformed(model.steps[:n_steps], request.table.with_rows(rows))
    assert table.n_columns == len(flow.sources)
    if table.sparse:
        table = densified(table)
    values, n_rows = table.values, len(data.X)
    X = values if data.donor is data.X else values[:n_rows]
    same = np.array_equal(flow.sources, np.arange(data.layout.n_columns))
    layout = data.layout if same else data.layout.followed(flow.sources)
    moved = Data(X, X if data.donor is data.X else values[n_rows:], layout)
    return replace(request, model=model.after(n_steps), table=replace(table, values=X), data=moved)


def densified(table: Table) -> Table:
    """Dense values, which the model is still given as the sparse matrix that it expects."""
    matrix: Any = table.values
    return replace(table, values=matrix.toarray())


def made_sparse(table: Table) -> bool:
    """Whether the model gets a sparse matrix, whose zeros some models take for missing."""
    return hasattr(getattr(table.form, "convert", None), "tocsr")
