"""How much to give a model at a time, from what a small call of it takes."""

import threading
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maskcurve._core.budget import MIB, Budget
from maskcurve._core.data import Data
from maskcurve._core.engine import Traits
from maskcurve._core.sets import n_words
from maskcurve._core.spans import how_many
from maskcurve._engines.stacked import Stacked
from maskcurve._models.adapter import Adapter
from maskcurve._models.caller import Caller

#: Under "auto", a model that nothing is known of gets this many rows in one call.
ONE_CALL_ROWS = 65_536
#: Past that it streams this much input at a time.
_UNKNOWN_STREAM = 8 * MIB
#: Any model may copy its input this often. Such copies come on top of a stack that takes one call.
_COPIES = 3
#: What a call takes whatever its rows, which a small one must not be blamed for.
_OVERHEAD = 2**15
#: Past this, a model's temporaries only miss the cache.
_MOST_IN_A_CALL = 96 * MIB
_TRACING = threading.Lock()


class Appetite(NamedTuple):
    """The outputs that a model gives a row, and the bytes that it allocates for one."""

    width: int = 1
    row_bytes: int = 0


def allocated_by(call: Callable[[], object]) -> int:
    """The peak of what NumPy and Python allocate during the call."""
    with _TRACING:
        ours = not tracemalloc.is_tracing()
        if ours:
            tracemalloc.start()
        try:
            # Someone else's record of the peak must not be reset, so the level is raised to it.
            current, peak = tracemalloc.get_traced_memory()
            ballast = np.empty(peak - current, dtype=np.uint8)
            call()
            return max(0, tracemalloc.get_traced_memory()[1] - current - ballast.nbytes - _OVERHEAD)
        finally:
            if ours:
                tracemalloc.stop()


def sized(
    data: Data, caller: Caller, budget: Budget, appetite: Appetite, one_stack: bool | None
) -> Stacked:
    """`one_stack` asks for one call whenever the stack fits (True), never (False), or by model."""
    adapter, n_rows = caller.model.adapter, len(data.rows)
    row_bytes, output_bytes = data.row_bytes, 8 * appetite.width
    if data.sparse:  # Each cell's set is written out too.
        row_bytes += 8 * n_words(data.layout.n_zones)
    extra = max(0, appetite.row_bytes - _COPIES * row_bytes)
    one_call = how_many(budget.total, row_bytes + extra + 3 * output_bytes) - n_rows
    rows = min(
        how_many(min(budget.call, _MOST_IN_A_CALL), row_bytes + max(row_bytes, appetite.row_bytes)),
        _streamed_rows(adapter, row_bytes, appetite),
    )
    if one_stack is None:
        known = adapter.stream_bytes is not None
        # What the model allocates counts in full here, since no single call was asked for.
        fitting = how_many(budget.total, row_bytes + appetite.row_bytes + 3 * output_bytes)
        one_call = min(one_call, fitting - n_rows, rows if known else ONE_CALL_ROWS)
    cells = min(how_many(budget.outputs, output_bytes), max(rows, n_rows))
    one_call = 0 if one_stack is False else max(0, one_call)
    traits = Traits("stacked", cells, min(cells, n_rows), appetite.width, one_call, exact=True)
    return Stacked(data, caller, rows, traits)


def _streamed_rows(adapter: Adapter, row_bytes: int, appetite: Appetite) -> int:
    activations = appetite.row_bytes if adapter.allocates else 0
    return how_many(adapter.stream_bytes or _UNKNOWN_STREAM, row_bytes + activations)
