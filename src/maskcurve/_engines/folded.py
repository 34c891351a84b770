"""One engine for each fold, side by side: the rows of a batch run through the folds' test sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise

import numpy as np

from maskcurve._core.batch import UNMASKED, Batch, Cells
from maskcurve._core.budget import Budget
from maskcurve._core.engine import Changes, Engine, Outputs, Traits
from maskcurve._core.spans import how_many
from maskcurve._engines.stacked import Loop, NotFinite
from maskcurve._types import Ints


def split_cells(cells: Cells, sizes: list[int]) -> Iterator[tuple[int, Ints, Cells]]:
    """For each fold that has some of the cells: its number, which they are, and those cells."""
    batch, starts = cells.batch, [0, *accumulate(sizes)]
    folds = np.searchsorted(starts, cells.rows, side="right") - 1
    for fold in np.unique(folds).tolist():
        which, start = np.flatnonzero(folds == fold), starts[fold]
        own = _overlap(batch.rows, range(start, starts[fold + 1]))
        variants = cells.variants[which]
        narrowed = batch.narrowed(own, start) if (variants != UNMASKED).any() else batch
        yield fold, which, Cells(narrowed, variants, cells.rows[which] - start)


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


@dataclass(frozen=True, eq=False)
class Folded(Engine):
    engines: list[Engine]
    sizes: list[int]
    budget: Budget

    @cached_property
    def traits(self) -> Traits:
        each = [engine.traits for engine in self.engines]
        room = how_many(self.budget.outputs, 8 * each[0].width)
        whole = all(traits.rows >= size for traits, size in zip(each, self.sizes, strict=True))
        return Traits(
            " and ".join(dict.fromkeys(traits.name for traits in each)),
            cells=min(room, len(each) * min(traits.cells for traits in each)),
            rows=sum(self.sizes) if whole else min(traits.rows for traits in each),
            width=each[0].width,
            one_call=min(room, len(each) * min(traits.one_call for traits in each)),
            threaded=all(traits.threaded for traits in each),
            walks=all(traits.walks for traits in each),
            linear=tuple(set.intersection(*(set(traits.linear) for traits in each))),
            # A model that looks across its batch cannot be asked about single cells.
            exact=all(t.exact for t in each) or any(isinstance(e, Loop) for e in self.engines),
        )

    def _each(self, rows: range) -> Iterator[tuple[Engine, range, int]]:
        bounds = pairwise([0, *accumulate(self.sizes)])
        for engine, (start, stop) in zip(self.engines, bounds, strict=True):
            if own := _overlap(rows, range(start, stop)):
                yield engine, own, start

    def outputs(self, batch: Batch, methods: tuple[str, ...]) -> Outputs:
        parts = []
        for engine, own, start in self._each(batch.rows):
            try:
                parts.append(engine.outputs(batch.narrowed(own, start), methods))
            except NotFinite as error:
                raise NotFinite(error.args[0], start + error.args[1]) from None
        return {method: np.concatenate([part[method] for part in parts], 2) for method in methods}

    def cells(self, cells: Cells, methods: tuple[str, ...]) -> Outputs:
        values: Outputs = {}
        for fold, which, own in split_cells(cells, self.sizes):
            for method, each in self.engines[fold].cells(own, methods).items():
                values.setdefault(method, np.empty((len(each), len(cells.rows))))[:, which] = each
        return values

    def changes(self, rows: range) -> list[Changes]:
        parts = [
            each
            for engine, own, start in self._each(rows)
            for each in engine.changes(range(own.start - start, own.stop - start))
        ]
        # Folds whose selectors kept other columns may have other pieces. The rest go together.
        joined, start = [], rows.start
        for _, alike in groupby(parts, lambda part: part.pieces.neighbours.tobytes()):
            first, *others = alike
            values = np.concatenate([part.values for part in (first, *others)], axis=2)
            joined.append(Changes(range(start, start + values.shape[2]), first.pieces, values))
            start += values.shape[2]
        return joined
