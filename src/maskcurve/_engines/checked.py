"""A shortcut made into an engine that never gives a different answer from the model's."""

from dataclasses import dataclass

import numpy as np

from maskcurve._core.batch import Batch, Cells
from maskcurve._core.engine import Changes, Engine, Outputs, Traits
from maskcurve._engines.stacked import Stacked
from maskcurve._types import Bools


@dataclass(frozen=True, eq=False)
class Checked(Engine):
    """The model answers for every cell that the shortcut marks with NaN."""

    shortcut: Engine
    model: Stacked

    @property
    def traits(self) -> Traits:
        return self.shortcut.traits

    def outputs(self, batch: Batch, methods: tuple[str, ...]) -> Outputs:
        values = self.shortcut.outputs(batch, methods)
        if self.traits.defers and (left := unanswered(values)) is not None:
            ask_the_model(self, batch, values, left)
        return values

    def cells(self, cells: Cells, methods: tuple[str, ...]) -> Outputs:
        return self.model.cells(cells, methods)

    def changes(self, rows: range) -> list[Changes]:
        return self.shortcut.changes(rows)


def unanswered(values: Outputs) -> Bools | None:
    """The cells (V, rows) that have an output that is not finite; None if there are none."""
    finite = [np.isfinite(each) for each in values.values()]
    if all(each.all() for each in finite):
        return None
    left: Bools = ~np.concatenate(finite, axis=1).all(axis=1)
    return left


def ask_the_model(engine: Engine, batch: Batch, values: Outputs, which: Bools) -> None:
    """Put the model's own answers in those cells (V, rows) of the outputs."""
    variants, places = np.nonzero(which)
    if len(variants):
        theirs = engine.cells(Cells(batch, variants, batch.rows.start + places), tuple(values))
        for method, each in values.items():
            each[variants, :, places] = theirs[method].T
