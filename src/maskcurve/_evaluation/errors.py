"""Words for what went wrong inside the model."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from maskcurve._engines.stacked import NotFinite
from maskcurve._evaluation.parts import Part
from maskcurve._evaluation.problem import Problem
from maskcurve._inputs.options import listed
from maskcurve._inputs.table import Table, reads_as_number
from maskcurve._models.caller import ModelFailed
from maskcurve._types import Ints

_ZONES_NAMED = 12


@contextmanager
def explained(problem: Problem) -> Iterator[None]:
    """The model's own exceptions come out as they were, with a note where one applies."""
    try:
        yield
    except NotFinite as fault:
        raise ValueError(_not_finite(problem, *fault.args)) from None
    except ModelFailed as failure:
        error, method, n_rows = failure.args
        if note := _note(problem, error, method, n_rows):
            error.add_note(note)
        raise error from error.__cause__


def _not_finite(problem: Problem, masked: Ints, judged: int) -> str:
    table, row = problem.table, problem.rows_of_X[judged]
    fault = f"the model gave NaN or infinity for row {row} of X"
    if len(masked):
        names = listed((problem.zones.names[zone] for zone in masked), _ZONES_NAMED)
        return (
            f"{fault} with zone{'s' * (len(masked) > 1)} {names} {problem.how}; "
            "keep its input in the range that it accepts"
        )
    holes = np.flatnonzero([] if table.sparse else ~np.isfinite(table.values[row]))
    if not len(holes):
        return f"{fault} itself"
    column = table.describe(holes[0])
    return f"{fault} itself, which is empty or infinite at {column}; drop or impute that row"


def _note(problem: Problem, error: Exception, method: str, n_rows: int) -> str:
    if isinstance(error, MemoryError):
        return f"maskcurve gave the model {n_rows:,} rows at once; lower max_batch_bytes."
    if not all(_takes(part, method, len(part.rows)) for part in problem.parts):
        return _nearly_numbers(problem.table)
    if not _takes(problem.parts[0], method, n_rows):
        return (
            f"The model takes X itself, but not {n_rows:,} of its rows at once; "
            'pass engine="loop", or lower max_batch_bytes.'
        )
    advice = "shuffle within strata" if problem.shuffles else "try another fill"
    return f"The model takes X itself, but not with some zones {problem.how}; {advice}."


def _takes(part: Part, method: str, n_rows: int) -> bool:
    """Whether the model takes this many unmasked rows."""
    rows = np.arange(n_rows) % len(part.rows)
    try:
        part.caller()(method, part.data.X[rows], rows if n_rows == len(part.rows) else None)
    except ModelFailed:
        return False
    return True


def _nearly_numbers(table: Table) -> str:
    """A column that a stray cell, or a decimal comma, has turned into text."""
    for j in table.form.pools:
        texts = [value for value in table.column(j) if isinstance(value, str)]
        if texts and np.mean([reads_as_number(text.replace(",", ".")) for text in texts]) >= 0.5:
            return f"{table.not_numbers(j, 'X')}; convert it to numbers if that is what it holds."
    return ""
