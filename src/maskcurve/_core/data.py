"""The arrays that variants are made of."""

from dataclasses import dataclass

import numpy as np

from maskcurve._core.layout import Layout
from maskcurve._core.spans import cut
from maskcurve._types import Array, Floats


@dataclass(frozen=True, eq=False)
class Data:
    """X (n, p), the donor whose values masked cells take, and the zones.

    A fill is a donor of one row, or of one for each row of X. For shuffles the donor has any number
    of rows, and each batch says who takes from which. X and the donor may both be CSR matrices.
    """

    X: Floats
    donor: Floats
    layout: Layout

    def __post_init__(self) -> None:
        if self.sparse:
            return
        # Read-only views keep the caller's data safe, and give each kernel a single signature.
        X = read_only(np.ascontiguousarray(self.X))
        donor = X if self.donor is self.X else read_only(np.ascontiguousarray(self.donor))
        object.__setattr__(self, "X", X)
        object.__setattr__(self, "donor", donor)

    def __reduce__(self) -> tuple[type, tuple[Floats, Floats, Layout]]:
        return Data, (self.X, self.donor, self.layout)

    @property
    def sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def rows(self) -> range:
        return range(self.X.shape[0])

    @property
    def row_bytes(self) -> int:
        """About what a row of a variant takes."""
        if not self.sparse:
            return int(self.X.shape[1]) * self.X.itemsize
        # A sparse matrix's size counts its stored cells, each of which has a value and a column.
        return 8 + sum(16 * each.size // each.shape[0] for each in (self.X, self.donor))

    def fill_of(self, rows: range) -> Floats:
        return self.donor if len(self.donor) == 1 else self.donor[cut(rows)]


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
