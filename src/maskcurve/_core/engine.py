"""What an engine is, and how work is cut into the batches that suit it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from maskcurve._core.batch import Batch, Cells
from maskcurve._core.pieces import Pieces
from maskcurve._core.spans import even_spans, how_many, spans
from maskcurve._types import Floats

#: For each method of the model, float64 values of shape (variants, outputs, rows).
type Outputs = dict[str, Floats]


@dataclass(frozen=True)
class Traits:
    """What a study needs to know of an engine.

    Attributes
    ----------
    name : str
    cells, rows : int
        The variants times rows, and the rows, that suit one batch.
    width : int
        How many outputs the model gives a row.
    one_call : int
        Up to this many cells are best asked for all at once.
    threaded : bool
        Whether it suits threads. Someone else's predict may hold the GIL, or not be safe.
    walks : bool
        Whether it takes paths. It then follows them faster than their distinct sets could be found.
    linear : tuple of str
        The methods for which it has `Engine.changes`.
    exact : bool
        Whether its outputs are the model's to the last bit, so that ties stay ties.
    defers : bool
        Whether it may leave cells to the model. It marks them with NaN.
    """

    name: str
    cells: int
    rows: int
    width: int
    one_call: int = 0
    threaded: bool = False
    walks: bool = False
    linear: tuple[str, ...] = ()
    exact: bool = False
    defers: bool = False


class Changes(NamedTuple):
    """What masking each piece adds to the outputs of some rows: (pieces, outputs, rows)."""

    rows: range
    pieces: Pieces
    values: Floats


class Engine(Protocol):
    """A way to get the model's outputs on variants."""

    @property
    def traits(self) -> Traits: ...

    def outputs(self, batch: Batch, methods: tuple[str, ...]) -> Outputs: ...

    def cells(self, cells: Cells, methods: tuple[str, ...]) -> Outputs:
        """The model's own answers (outputs, cells). A shortcut has none until it is checked."""
        raise TypeError(f"the {self.traits.name} engine cannot call the model")

    def changes(self, rows: range) -> list[Changes]:
        """For a linear model, on runs of these rows."""
        raise TypeError(f"the {self.traits.name} engine does not know the model to be linear")


def row_runs(traits: Traits, n_variants: int, rows: range, most: int) -> list[range]:
    """Runs of `most` rows at most. A `most` of zero asks for all rows at once."""
    if not most or (n_variants * len(rows) <= traits.one_call and len(rows) <= most):
        return [rows]
    return even_spans(rows, min(most, traits.rows))


def variant_runs(traits: Traits, count: int, rows: range, each: int = 1) -> Iterator[range]:
    """Runs of `count` things that come to `each` variants apiece, for batches on these rows."""
    cells = each * len(rows)
    size = count if count * cells <= traits.one_call else how_many(traits.cells, cells)
    return spans(range(count), max(1, size))


@dataclass
class Tally:
    """Calls of the user's model, and cells evaluated."""

    calls: int = 0
    cells: int = 0


_TALLY: ContextVar[Tally | None] = ContextVar("tally", default=None)


@contextmanager
def counting() -> Iterator[Tally]:
    """Count what this thread does in the block."""
    tally = Tally()
    with _TALLY.set(tally):
        yield tally


def count(calls: int = 0, cells: int = 0) -> None:
    if (tally := _TALLY.get()) is not None:
        tally.calls += calls
        tally.cells += cells
