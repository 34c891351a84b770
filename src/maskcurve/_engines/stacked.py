"""The engine for every model: write the variants into one array and call the model on it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maskcurve import kernels
from maskcurve._core.rounding import agree, epsilon
from maskcurve._core.sets import no_zones, unpack
from maskcurve._core.variants import (
    Masked,
    NotFinite,
    Opening,
    Outputs,
    Predict,
    Problem,
    Variants,
    by_row_groups,
    even_spans,
    spans,
)
from maskcurve._jit import kernel
from maskcurve._types import Bools, Floats, Ints, Sets

#: A parallel study is cut into this many batches at least, whatever the number of workers.
_PARALLEL_BATCHES = 32
_PROBE_ROWS = 8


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
class Stacked:
    """Named "loop", it gives the model one whole variant a call."""

    problem: Problem
    predict: Predict
    methods: tuple[str, ...]
    budget: float
    stream_bytes: int
    name: str = "stacked"
    _buffers: _Buffers = field(default_factory=_Buffers, init=False, repr=False)
    threaded = False

    @property
    def _stream_rows(self) -> int:
        # Most models copy their input at least once, and that has to fit the budget too.
        return max(1, int(min(self.stream_bytes, self.budget / 4)) // int(self.problem.X[0].nbytes))

    @property
    def most_in_one_call(self) -> float:
        """How many variants, beside the unmasked one, fit the budget."""
        return self.budget / self.problem.X.nbytes - 1

    def batch_size(self, total: int, workers: int) -> int:
        if self.name == "loop":
            return 1
        if workers == 1 and total <= self.most_in_one_call:
            return total
        size = max(1, self._stream_rows // len(self.problem.X))
        return size if workers == 1 else min(size, math.ceil(total / _PARALLEL_BATCHES))

    def open(self, variants: Variants, whole: bool) -> Opening:
        (values, calls), dtypes = self._evaluate(variants, -1, whole)
        sound, probes = True, 0
        if self.name != "loop":
            sound, probes = self._probe(variants, values, dtypes)
        baseline = {method: each[0].copy() for method, each in values.items()}
        masked = {method: each[1:] for method, each in values.items()}
        return Opening(baseline, dtypes, Outputs(masked, calls + probes), sound)

    def outputs(self, variants: Variants, whole: bool = False) -> Outputs:
        return self._evaluate(variants, 0, whole)[0]

    def rowwise(self, sets: Sets, rows: range) -> dict[str, Floats]:
        if self.name == "loop":
            return by_row_groups(self, sets, rows, 1)
        cells = np.repeat(np.arange(rows.start, rows.stop), sets.shape[1])
        variants = Masked(sets.reshape(len(cells), -1), rows)
        return self.cells(variants, np.arange(len(cells)), cells)[0].values

    def cells(
        self, variants: Variants, which: Ints, rows: Ints, finite: bool = True
    ) -> tuple[Outputs, dict[str, np.dtype[Any]]]:
        """Outputs (1, C, M) of row ``rows[m]`` of variant ``which[m]``; -1 is the unmasked one."""
        X, donor, n_zones = self.problem.X, self.problem.donor, self.problem.layout.n_zones
        pieces: dict[str, list[Floats]] = {method: [] for method in self.methods}
        dtypes = {}
        parts = even_spans(range(len(rows)), max(1, self._stream_rows // 2))
        for part in parts:
            v, i = which[part.start : part.stop], rows[part.start : part.stop]
            sets = variants.sets_at(v, n_zones) * (v >= 0)[:, None]
            masks = self._column_masks(sets)
            given = donor if len(donor) == 1 else donor[variants.donor_rows(v, i)]
            for method in self.methods:
                batch = X[i]
                np.copyto(batch, given, where=masks)
                values, dtypes[method] = self.predict(method, batch)
                if finite and (bad := _first_bad_row(values)) is not None:
                    raise NotFinite(np.flatnonzero(unpack(sets[[bad]], n_zones)), i[bad])
                pieces[method].append(np.array(values.T, dtype=np.float64, order="C"))
        values_of = {method: np.hstack(each)[None] for method, each in pieces.items()}
        return Outputs(values_of, len(parts) * len(self.methods)), dtypes

    def _evaluate(
        self, variants: Variants, first: int, whole: bool
    ) -> tuple[Outputs, dict[str, np.dtype[Any]]]:
        """Variants from number `first` on, where -1 is the unmasked one."""
        X, numbers = self.problem.X, range(first, len(variants))
        rows = range(len(X)) if self.name == "loop" else variants.rows
        single = whole and self.name != "loop" and len(variants) <= self.most_in_one_call
        capacity = len(X) if self.name == "loop" else self._stream_rows
        if single or capacity > len(numbers) * len(rows):
            capacity = len(numbers) * len(rows)
        row_runs = even_spans(rows, capacity)
        values: dict[str, Floats] = {}
        dtypes, calls = {}, 0
        with self._buffers.lend(capacity, X, keep=capacity <= self._stream_rows) as buffer:
            for run in spans(numbers, max(1, capacity // len(rows))):
                for part in row_runs:
                    batch = buffer[: len(run) * len(part)]
                    for method in self.methods:
                        self._write(variants, run, part, batch)  # Anew: a model may overwrite it.
                        out, dtypes[method] = self.predict(method, batch)
                        calls += 1
                        if (bad := _first_bad_row(out)) is not None:
                            raise self._not_finite(variants, run[bad // len(part)], part, bad)
                        if method not in values:
                            values[method] = np.empty((len(numbers), out.shape[1], len(rows)))
                        values[method][
                            run.start - first : run.stop - first,
                            :,
                            part.start - rows.start : part.stop - rows.start,
                        ] = out.reshape(len(run), len(part), -1).transpose(0, 2, 1)
        if rows != variants.rows:
            values = {m: v.take(variants.rows, axis=2) for m, v in values.items()}
        return Outputs(values, calls), dtypes

    def _not_finite(self, variants: Variants, number: int, rows: range, bad: int) -> NotFinite:
        n_zones = self.problem.layout.n_zones
        sets = no_zones(n_zones) if number < 0 else variants.sets_at(np.array([number]), n_zones)
        return NotFinite(np.flatnonzero(unpack(sets, n_zones)), rows[bad % len(rows)])

    def _column_masks(self, sets: Sets) -> Bools:
        layout = self.problem.layout
        masks = np.empty((len(sets), layout.n_columns), dtype=bool)
        kernels.column_masks(unpack(sets, layout.n_zones), *layout.zones, masks)
        return masks

    def _write(self, variants: Variants, numbers: range, rows: range, out: Floats) -> None:
        X = self.problem.X
        if numbers.start < 0:
            out[: len(rows)] = X[rows.start : rows.stop]
            numbers, out = numbers[1:], out[len(rows) :]
        if isinstance(variants, Masked):
            masks = self._column_masks(variants.sets[numbers.start : numbers.stop])
            kernels.stack(X[rows.start : rows.stop], self.problem.donor_of(rows), masks, out)
            return
        starts, columns = self.problem.layout.zones
        starts = starts[variants.zones.start :]
        stacks = out.reshape(len(numbers), len(rows), X.shape[1])
        _stack_shuffled(
            X, variants.permutations, starts, columns, numbers.start, rows.start, stacks
        )

    def _probe(
        self, variants: Variants, values: dict[str, Floats], dtypes: dict[str, np.dtype[Any]]
    ) -> tuple[bool, int]:
        """Whether a few rows alone get the answers that they got in the stack; and the calls.

        A model that looks across its batch (for a mean, a minimum) fails this if the probe's
        statistics differ from the stack's. So the probe has middling rows, not the extreme ones. It
        has them masked and unmasked; but only unmasked if the fill is what sets an extreme.
        """
        rows = variants.rows
        X = self.problem.X[rows.start : rows.stop]
        by_output = np.argsort(values[self.methods[0]][0, 0])
        extreme = (by_output == X.argmin() // X.shape[1]) | (by_output == X.argmax() // X.shape[1])
        middling = by_output if extreme.all() else by_output[~extreme]
        count = min(len(middling), max(2, min(_PROBE_ROWS, len(middling) // 4)))
        kept = middling[(len(middling) - count) // 2 :][:count]
        which = np.array([-1, len(variants) - 1])
        if isinstance(variants, Masked):
            which[1] = np.bitwise_count(variants.sets).sum(axis=1).argmax()
            donor = self.problem.donor_of(rows)
            below, above = donor.min(axis=0) < X.min(axis=0), donor.max(axis=0) > X.max(axis=0)
            if (below | above)[self.problem.layout.zoned].any():
                which = which[:1]
        which, kept = np.repeat(which, count), np.tile(kept, len(which))
        with np.errstate(all="ignore"):  # Such a model may divide by so few rows' spread.
            alone, calls = self.cells(variants, which, rows.start + kept, finite=False)[0]
        eps = epsilon(X.dtype, *dtypes.values())
        same = (agree(v[which + 1, :, kept].T, alone[m][0], v[0], eps) for m, v in values.items())
        return all(same), calls


def _first_bad_row(values: Floats) -> int | None:
    finite = np.isfinite(values)
    return None if finite.all() else int(finite.all(axis=1).argmin())


@kernel
def _stack_shuffled(
    X: Floats,
    permutations: Ints,
    starts: Ints,
    columns: Ints,
    first_variant: int,
    first_row: int,
    out: Floats,
) -> None:
    n_variants, n_rows, p = out.shape
    step = max(1, 2048 // p)  # Rows to copy at a time, so that they are patched while in cache.
    for v in range(n_variants):
        zone, repeat = divmod(first_variant + v, len(permutations))
        for start in range(0, n_rows, step):
            stop = min(start + step, n_rows)
            source = X[first_row + start : first_row + stop].ravel()
            target = out[v, start:stop].ravel()
            for j in range(len(source)):
                target[j] = source[j]
            for i in range(start, stop):
                donor = permutations[repeat, first_row + i]
                for j in range(starts[zone], starts[zone + 1]):
                    out[v, i, columns[j]] = X[donor, columns[j]]
