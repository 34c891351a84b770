"""A form's unmasked sums, and what masking adds to them, for a tile of rows at a time."""

from typing import NamedTuple

import numpy as np

from maskcurve._core.data import Data
from maskcurve._core.layout import Groups
from maskcurve._core.pieces import pieces_of
from maskcurve._core.spans import cut
from maskcurve._engines.additive.form import Form
from maskcurve._engines.additive.sums import add_columns, column_changes, row_sizes
from maskcurve._engines.exponentials import exp_in_place
from maskcurve._types import Floats, Ints

#: Exponents that add up to less than this can be multiplied as factors without leaving float64.
_SAFE_EXPONENT = 600
#: Groups of this many columns, with this many sums, are worth a matrix product each.
_WIDE, _MANY_SUMS = 3, 8
#: A donor up to this size is copied column by column, which is how it is read.
_TRANSPOSED_BYTES = 2**23
#: A row this many times larger than small ones cannot have its terms taken back out.
_WILD = 1e5


class Table(NamedTuple):
    """A tile's unmasked state (H * m), and the term or factor of each atom or piece."""

    base: Floats
    terms: Floats
    multiply: bool


class Tables:
    """It keeps what fits `room` bytes, and otherwise the last that was asked for."""

    def __init__(self, form: Form, data: Data, room: float) -> None:
        self._form, self._room = form, room
        if form.curvature is not None:  # Distances are measured from the origin, and in scale.
            origin = 0.0 if form.origin is None else form.origin
            scale = 1.0 if form.scale is None else form.scale
            X = (data.X - origin) * scale
            data = Data(
                X, X if data.donor is data.X else (data.donor - origin) * scale, data.layout
            )
        self.data, self._origin = data, None if form.curvature is not None else form.origin
        self._curvature = np.zeros(0) if form.curvature is None else form.curvature
        small = data.donor.nbytes <= min(room, _TRANSPOSED_BYTES)
        self._donor = np.array(data.donor.T, order="C") if small else data.donor.T
        self._kept: dict[tuple[str, range], Table] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def wild_rows(self) -> Ints:
        """Rows with a value so large, a no-data code say, that the rest drowns in their sums."""
        if self._form.curvature is not None:  # Such a form has checked its own reach.
            return np.empty(0, dtype=np.intp)
        form, X = self._form, self.data.X
        origin = np.zeros(X.shape[1]) if form.origin is None else form.origin
        sizes = row_sizes(X, origin, np.abs(form.weights).max(axis=1))
        sample = np.sort(sizes[sizes > 0][:: 1 + len(sizes) // 1024])
        return np.flatnonzero(sizes > _WILD * sample[len(sample) // 20] if len(sample) else ())

    def _keep(self, key: tuple[str, range], table: Table) -> Table:
        size = (table.base.nbytes + table.terms.nbytes) * len(self.data.X) / len(key[1])
        if size > self._room / 2:  # Not for all rows, then.
            self._kept = {k: v for k, v in self._kept.copy().items() if k[0] != key[0]}
        self._kept[key] = table
        return table

    def base(self, tile: range) -> Floats:
        """The unmasked sums, shape (H, m)."""
        if (table := self._kept.get(("base", tile))) is None:
            form, rows = self._form, self.data.X[cut(tile)]
            rows = rows if self._origin is None else rows - self._origin
            base = form.weights.T @ rows.T + form.bias[:, None]
            if form.curvature is not None:
                base += form.curvature[:, None] * np.einsum("ij,ij->i", rows, rows)
            table = self._keep(("base", tile), Table(base, np.empty(0), False))
        return table.base

    def of_atoms(self, tile: range) -> Table:
        if (table := self._kept.get(("atoms", tile))) is not None:
            return table
        base, groups = self.base(tile), self.data.layout.atoms.columns
        donors = np.arange(tile.start, tile.stop)[None] % len(self.data.donor)
        terms = self.swapped(groups, tile, donors, np.zeros_like(base)).reshape(-1, base.size)
        table = Table(base.ravel(), terms, False)
        if self._form.exponential:
            reach = np.abs(base).max() + np.maximum(terms.max(axis=1), -terms.min(axis=1)).sum()
            if reach < _SAFE_EXPONENT:
                table = Table(np.exp(table.base), exp_in_place(terms), True)
        return self._keep(("atoms", tile), table)

    def of_pieces(self, tile: range) -> Table:
        layout, atoms = self.data.layout, self.of_atoms(tile)
        if not layout.overlaps:
            return atoms
        if (table := self._kept.get(("pieces", tile))) is None:
            pieces = pieces_of(layout)
            assert pieces is not None
            table = atoms._replace(terms=pieces.combined(atoms.terms, atoms.multiply))
            self._keep(("pieces", tile), table)
        return table

    def row_by_row(self, tile: range) -> Table:
        """The table of pieces with the rows first: shapes (m, H) and (m, pieces, H)."""
        if (table := self._kept.get(("rows", tile))) is None:
            base, terms, multiply = self.of_pieces(tile)
            terms = terms.reshape(len(terms), -1, len(tile)).transpose(2, 0, 1)
            table = Table(base.reshape(-1, len(tile)).T.copy(), terms.copy(), multiply)
            self._keep(("rows", tile), table)
        return table

    def swapped(self, groups: Groups, tile: range, donors: Ints, base: Floats) -> Floats:
        """The sums (G, R, H, m) after each group of columns takes the values of ``donors[r]``."""
        own, weights = self.data.X[cut(tile)], self._form.weights
        out = np.empty((len(groups.starts) - 1, len(donors), *base.shape))
        donors = np.ascontiguousarray(donors)
        if len(groups.members) < _WIDE * len(out) or len(base) < _MANY_SUMS:
            add_columns(own, self._donor, donors, *groups, weights, self._curvature, base, out)
            return out
        for group, sums in enumerate(out):
            columns = groups.get(group)
            # One more column holds the change in the squared length, and has the curvature.
            changes = np.empty((len(donors), len(columns) + 1, len(tile)))
            column_changes(own, self._donor, donors, columns, changes)
            bend = self._curvature if len(self._curvature) else np.zeros(len(base))
            np.matmul(np.vstack([weights[columns], bend]).T, changes, out=sums)
            sums += base
        return out
