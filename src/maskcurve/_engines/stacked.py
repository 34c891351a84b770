"""The engine for every model: write the variants into one array and call the model on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from maskcurve._core.batch import UNMASKED, Batch, Cells, ZoneSets
from maskcurve._core.data import Data
from maskcurve._core.engine import Engine, Outputs, Traits
from maskcurve._core.sets import SetTable, tagged, tagged_bits, unpack, untagged
from maskcurve._core.spans import cut, even_spans, how_many, spans
from maskcurve._engines.writing import write_variants, written_cells
from maskcurve._models.caller import Caller
from maskcurve._types import Array, Floats, Ints


class NotFinite(ValueError):
    """The model gave NaN or infinity. The arguments are the masked zones' positions and the row."""


class _Buffers:
    """Stack memory that is reused from call to call, one piece for each thread that needs one."""

    def __init__(self) -> None:
        self._free: list[Floats] = []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Buffers, ()

    @contextmanager
    def lend(self, rows: int, like: Floats, keep: bool) -> Iterator[Floats]:
        try:
            buffer = self._free.pop()
        except IndexError:
            buffer = like[:0]
        if len(buffer) < rows:
            del buffer
            buffer = np.empty((rows, like.shape[1]), dtype=like.dtype)
        yield buffer
        if keep:
            self._free.append(buffer)


@dataclass(frozen=True, eq=False)
class Stacked(Engine):
    """A batch that fits ``traits.one_call`` takes one call, and any other calls of `call_rows`."""

    data: Data
    caller: Caller
    call_rows: int
    sized: Traits
    _buffers: _Buffers = field(default_factory=_Buffers, init=False, repr=False)

    @property
    def traits(self) -> Traits:
        return self.sized

    def outputs(self, batch: Batch, methods: tuple[str, ...], first: int = 0) -> Outputs:
        """With a `first` of `UNMASKED`, X itself goes on top of the stack."""
        numbers, rows = range(first, len(batch)), batch.rows
        if batch.per_row or self.data.sparse:
            return self._cell_by_cell(batch, numbers, methods)
        capacity = self._rows_in_a_call(batch.n_cells, len(numbers) * len(rows))
        values: Outputs = {}
        with self._buffers.lend(capacity, self.data.X, capacity <= self.call_rows) as buffer:
            for part in even_spans(rows, capacity):
                narrowed = batch if part == rows else batch.narrowed(part)
                for run in spans(numbers, how_many(capacity, len(part))):
                    stack = buffer[: len(run) * len(part)]
                    for method in methods:
                        write_variants(self.data, narrowed, run, stack)  # A model may overwrite it.
                        out = self.caller(method, stack)
                        if (bad := _first_bad_row(out)) is not None:
                            variant, row = run[bad // len(part)], part[bad % len(part)]
                            raise self._not_finite(Cells(batch, *np.array([[variant], [row]])))
                        if method not in values:
                            values[method] = np.empty((len(numbers), out.shape[1], len(rows)))
                        here = cut(run, first), slice(None), cut(part, rows.start)
                        values[method][here] = out.reshape(len(run), len(part), -1).swapaxes(1, 2)
        return values

    def _rows_in_a_call(self, n_cells: int, wanted: int) -> int:
        return wanted if n_cells <= self.traits.one_call else min(wanted, self.call_rows)

    def cells(self, cells: Cells, methods: tuple[str, ...], size: int = 0) -> Outputs:
        pieces: dict[str, list[Array]] = {method: [] for method in methods}
        for run in even_spans(range(len(cells.rows)), size or self.call_rows):
            part = cells.part(cut(run))
            for method in methods:
                values = self.caller(method, written_cells(self.data, part))
                if (bad := _first_bad_row(values)) is not None:
                    raise self._not_finite(part.part(slice(bad, bad + 1)))
                pieces[method].append(np.array(values.T, dtype=np.float64))
        return {method: np.hstack(each) for method, each in pieces.items()}

    def _cell_by_cell(self, batch: Batch, numbers: range, methods: tuple[str, ...]) -> Outputs:
        n_rows, n_zones = len(batch.rows), self.data.layout.n_zones
        places: Ints = np.tile(np.arange(n_rows), len(numbers))
        cells = Cells(batch, np.repeat(numbers, n_rows), batch.rows.start + places)
        back: Array | slice = slice(None)
        if batch.per_row:  # Rows with sets of their own meet the same ones again and again.
            table = SetTable(tagged_bits(n_zones, n_rows))
            back = table.add(tagged(cells.sets(n_zones), n_zones, places, n_rows))
            sets, places = untagged(table.sets, n_zones, n_rows)
            distinct = Batch(batch.rows, ZoneSets(sets[:, None]))
            cells = Cells(distinct, np.arange(len(sets)), batch.rows.start + places)
        size = self._rows_in_a_call(batch.n_cells, len(cells.rows))
        return {
            method: values[:, back].reshape(-1, len(numbers), n_rows).swapaxes(0, 1).copy()
            for method, values in self.cells(cells, methods, size).items()
        }

    def _not_finite(self, cell: Cells) -> NotFinite:
        n_zones = self.data.layout.n_zones
        return NotFinite(np.flatnonzero(unpack(cell.sets(n_zones), n_zones)), int(cell.rows[0]))


@dataclass(frozen=True, eq=False)
class Loop(Stacked):
    """The plain reference: the model's own call on one whole variant at a time."""

    def outputs(self, batch: Batch, methods: tuple[str, ...], first: int = 0) -> Outputs:
        every, inside = np.arange(len(self.data.rows)), cut(batch.rows)
        values: dict[str, list[Array]] = {method: [] for method in methods}
        shared = isinstance(batch.zones, ZoneSets) and not batch.per_row
        for number in range(first, len(batch)):
            variants = np.full(len(every), number if shared else UNMASKED)
            variants[inside] = number
            cells = Cells(batch, variants, every)
            for method in methods:
                out = self.caller(method, written_cells(self.data, cells), every)
                if (bad := _first_bad_row(out)) is not None:
                    raise self._not_finite(cells.part(slice(bad, bad + 1)))
                values[method].append(np.array(out[inside].T, dtype=np.float64))
        return {method: np.array(each, order="C") for method, each in values.items()}


def _first_bad_row(values: Array) -> int | None:
    finite = np.isfinite(values)
    return None if finite.all() else int(finite.all(axis=1).argmin())
