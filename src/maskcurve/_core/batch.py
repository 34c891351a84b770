"""The one primitive: variants of X, each of which is ``where(column is masked, donor, X)``."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maskcurve._core.sets import no_zones, pack, prefix_sets, sets_of
from maskcurve._core.spans import cut
from maskcurve._types import Array, Ints, Sets


@dataclass(frozen=True, eq=False)
class ZoneSets:
    """Sets (V, m, words), where m is 1 if all rows share them and else the number of rows."""

    array: Sets

    def __len__(self) -> int:
        return len(self.array)

    def at(self, variants: Ints, rows: Ints, n_zones: int) -> Sets:
        sets: Sets = self.array[variants, rows % self.array.shape[1]]
        return sets


@dataclass(frozen=True, eq=False)
class ZonePaths:
    """Orders (R, m, L) of zones, with m as for sets. Each prefix from `shortest` to L is a set."""

    array: Ints
    shortest: int = 0

    @property
    def n_prefixes(self) -> int:
        return int(self.array.shape[2]) + 1 - self.shortest

    def __len__(self) -> int:
        return len(self.array) * self.n_prefixes

    def at(self, variants: Ints, rows: Ints, n_zones: int) -> Sets:
        path, prefix = np.divmod(variants, self.n_prefixes)
        orders = self.array[path, rows % self.array.shape[1]]
        masks = np.zeros((len(orders), n_zones), dtype=bool)
        reached = np.arange(orders.shape[1]) < self.shortest + prefix[:, None]
        np.put_along_axis(masks, orders, reached, axis=1)
        return pack(masks)

    def as_sets(self, n_zones: int) -> ZoneSets:
        n_paths, m, length = self.array.shape
        sets = prefix_sets(self.array.reshape(-1, length), n_zones, self.shortest)
        by_path = sets.reshape(n_paths, m, self.n_prefixes, -1).swapaxes(1, 2)
        return ZoneSets(np.ascontiguousarray(by_path).reshape(len(self), m, -1))


@dataclass(frozen=True, eq=False)
class Batch:
    """Which rows of X, which zones of them, and whose values those take.

    A range of zones stands for each of them alone. It comes with `donors` (R, rows), the rows of
    the donor that give their values, and then variant ``z * R + r`` is zone z under ``donors[r]``.
    Sets and paths take the fill.
    """

    rows: range
    zones: ZoneSets | ZonePaths | range
    donors: Ints | None = None

    @classmethod
    def of_sets(cls, sets: Sets, rows: range) -> Batch:
        """Sets (V, words) that all rows share."""
        return cls(rows, ZoneSets(sets[:, None]))

    @classmethod
    def unmasked(cls, rows: range, n_zones: int) -> Batch:
        return cls.of_sets(no_zones(n_zones), rows)

    def __len__(self) -> int:
        return len(self.zones) * (1 if self.donors is None else len(self.donors))

    @property
    def n_cells(self) -> int:
        """A cell is one row of one variant."""
        return len(self) * len(self.rows)

    @property
    def per_row(self) -> bool:
        return not isinstance(self.zones, range) and self.zones.array.shape[1] > 1

    def narrowed(self, rows: range, origin: int = 0) -> Batch:
        """The same variants on some of the rows, which are numbered anew from row `origin`."""
        here, zones = cut(rows, self.rows.start), self.zones
        if self.per_row and not isinstance(zones, range):
            zones = replace(zones, array=np.ascontiguousarray(zones.array[:, here]))
        donors = None if self.donors is None else np.ascontiguousarray(self.donors[:, here])
        return Batch(range(rows.start - origin, rows.stop - origin), zones, donors)

    def same_as(self, other: Batch) -> bool:
        ours, theirs = self.zones, other.zones
        if (self.rows, len(self), type(ours)) != (other.rows, len(other), type(theirs)):
            return False
        if isinstance(ours, range) or isinstance(theirs, range):
            return ours == theirs and np.array_equal(self.donors, other.donors)  # type: ignore[arg-type]
        return np.array_equal(ours.array, theirs.array)


#: In place of a variant's number: X as it is.
UNMASKED = -1


class Cells(NamedTuple):
    """Single rows of single variants: row ``rows[m]`` of X, in variant ``variants[m]``."""

    batch: Batch
    variants: Ints
    rows: Ints

    @classmethod
    def all_unmasked(cls, n_rows: int) -> Cells:
        return cls(Batch.unmasked(range(n_rows), 1), np.full(n_rows, UNMASKED), np.arange(n_rows))

    def part(self, which: slice | Array) -> Cells:
        return Cells(self.batch, self.variants[which], self.rows[which])

    def sets(self, n_zones: int) -> Sets:
        """The zones that each cell has masked."""
        batch, variants = self.batch, np.maximum(self.variants, 0)
        if (self.variants == UNMASKED).all():
            return no_zones(n_zones).repeat(len(variants), axis=0)
        if isinstance(batch.zones, range):
            zones = batch.zones.start + variants // (len(batch) // len(batch.zones))
            sets = sets_of(zones[:, None], n_zones)
        else:
            sets = batch.zones.at(variants, self.rows - batch.rows.start, n_zones)
        sets[self.variants == UNMASKED] = 0
        return sets

    def donor_rows(self, n_donors: int) -> Ints:
        donors = self.batch.donors
        if donors is None:
            return self.rows % n_donors
        # Unmasked cells may lie outside the batch's rows, and any donor does for them.
        places = (self.rows - self.batch.rows.start) % donors.shape[1]
        given: Ints = donors[self.variants % len(donors), places]
        return given
