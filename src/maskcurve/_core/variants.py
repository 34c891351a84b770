"""The one primitive: the model's outputs on ``where(column is masked, donor, X)``."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from maskcurve._core.layout import Layout
from maskcurve._core.sets import sets_of
from maskcurve._types import Array, Floats, Ints, Sets

#: (method, batch) -> numbers of shape (rows, C), and the dtype that the model gave them in.
Predict: TypeAlias = Callable[[str, Floats], tuple[Array, np.dtype[Any]]]


@dataclass(frozen=True, eq=False)
class Problem:
    """X (n, p), its donor (1, p) or (n, p), and the zones. For shuffles the donor is X."""

    X: Floats
    donor: Floats
    layout: Layout

    def __post_init__(self) -> None:
        # Read-only views keep the caller's data safe, and give each kernel a single signature.
        X = read_only(np.ascontiguousarray(self.X))
        donor = X if self.donor is self.X else read_only(np.ascontiguousarray(self.donor))
        object.__setattr__(self, "X", X)
        object.__setattr__(self, "donor", donor)

    def __reduce__(self) -> tuple[type, tuple[Floats, Floats, Layout]]:
        return Problem, (self.X, self.donor, self.layout)

    def donor_of(self, rows: range) -> Floats:
        return self.donor if len(self.donor) == 1 else self.donor[rows.start : rows.stop]


@dataclass(frozen=True, eq=False)
class Masked:
    """One variant for each set of zones, on a run of rows.

    The outputs of the first `keep` variants are wanted as they are, beside their scores.
    """

    sets: Sets
    rows: range
    keep: int = 0

    def __len__(self) -> int:
        return len(self.sets)

    def sets_at(self, variants: Ints, n_zones: int) -> Sets:
        return self.sets[variants]

    def donor_rows(self, variants: Ints, rows: Ints) -> Ints:
        return rows


@dataclass(frozen=True, eq=False)
class Shuffled:
    """Each zone alone under each row permutation: variant ``z * R + r`` is zone z, repeat r."""

    zones: range
    repeats: range
    permutations: Ints

    def __len__(self) -> int:
        return len(self.zones) * len(self.repeats)

    @property
    def rows(self) -> range:
        return range(self.permutations.shape[1])

    def sets_at(self, variants: Ints, n_zones: int) -> Sets:
        return sets_of(self.zones.start + variants[:, None] // len(self.repeats), n_zones)

    def donor_rows(self, variants: Ints, rows: Ints) -> Ints:
        return self.permutations[variants % len(self.repeats), rows]


Variants: TypeAlias = Masked | Shuffled


class Outputs(NamedTuple):
    """For each method, float64 values (variants, C, rows); and the model calls that they took."""

    values: dict[str, Floats]
    calls: int


class Opening(NamedTuple):
    """What an engine's first batch shows: the unmasked outputs (C, n) and the model's dtypes.

    It is `sound` if the engine passed its check against the model.
    """

    baseline: dict[str, Floats]
    dtypes: dict[str, np.dtype[Any]]
    outputs: Outputs
    sound: bool


class Engine(Protocol):
    """A way to get outputs. `whole` says that the batch is all there is, so one call may do."""

    @property
    def name(self) -> str: ...

    @property
    def threaded(self) -> bool:
        """Whether it suits threads. Someone else's predict may hold the GIL, or not be safe."""

    def batch_size(self, total: int, workers: int) -> int:
        """How many of `total` variants to ask for at a time."""

    def open(self, variants: Variants, whole: bool) -> Opening:
        """Evaluate a first batch and check it against the model."""

    def outputs(self, variants: Variants, whole: bool = False) -> Outputs: ...

    def rowwise(self, sets: Sets, rows: range) -> dict[str, Floats]:
        """Outputs (1, C, rows * m) where each row has its own m sets, shape (rows, m, words)."""


def by_row_groups(engine: Engine, sets: Sets, rows: range, size: int) -> dict[str, Floats]:
    """`Engine.rowwise` by way of `outputs`: a few rows get all their sets, and keep their own."""
    pieces: dict[str, list[Floats]] = {}
    for run in spans(range(len(rows)), size):
        variants = Masked(
            sets[run.start : run.stop].reshape(-1, sets.shape[2]), rows[run.start : run.stop]
        )
        for method, values in engine.outputs(variants).values.items():
            own = np.einsum("imci->cim", values.reshape(len(run), sets.shape[1], -1, len(run)))
            pieces.setdefault(method, []).append(own.reshape(len(own), -1))
    return {method: np.hstack(each)[None] for method, each in pieces.items()}


class NotFinite(ValueError):
    """The model gave NaN or infinity. The arguments are the masked zones' positions and the row."""


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def spans(whole: range, size: int, first: int = 0) -> Iterator[range]:
    """Cut a range into runs of `size` at most, after a first run of `first` if that is given."""
    if first:
        yield whole[:first]
    for start in range(first, len(whole), size):
        yield whole[start : start + size]


def even_spans(whole: range, most: int) -> list[range]:
    """Cut a range into as few runs of `most` at most as can be, all about as long."""
    return list(spans(whole, math.ceil(len(whole) / math.ceil(len(whole) / most))))
