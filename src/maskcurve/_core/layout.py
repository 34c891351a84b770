"""Which columns each zone holds, in the forms that kernels read."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maskcurve._types import Bools, Ints


class Groups(NamedTuple):
    """Lists of positions, end to end: group g is ``members[starts[g]:starts[g + 1]]``."""

    starts: Ints
    members: Ints

    @classmethod
    def of(cls, owners: Ints, members: Ints, n_groups: int) -> Groups:
        """Gather each member into the group of its owner."""
        starts = np.zeros(n_groups + 1, dtype=np.intp)
        np.cumsum(np.bincount(owners, minlength=n_groups), out=starts[1:])
        return cls(starts, members[np.argsort(owners, kind="stable")])

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Ints:
        """The group of each entry of `members`."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def owner_of_each(self, n_members: int) -> Ints:
        """For groups that do not overlap: the group of each position, or -1 for none."""
        owners = np.full(n_members, -1)
        owners[self.members] = self.owners
        return owners

    def get(self, group: int) -> Ints:
        return self.members[self.starts[group] : self.starts[group + 1]]

    def part(self, groups: range) -> Groups:
        starts = self.starts[groups.start : groups.stop + 1]
        return Groups(starts - starts[0], self.members[starts[0] : starts[-1]])

    def take(self, groups: Ints) -> Groups:
        sizes = self.sizes[groups]
        starts = np.append(0, np.cumsum(sizes))
        shifts = np.repeat(self.starts[groups] - starts[:-1], sizes)
        return Groups(starts, self.members[np.arange(starts[-1]) + shifts])

    def transposed(self, n_members: int) -> Groups:
        """For each position, the groups that hold it."""
        return Groups.of(self.members, self.owners, n_members)


class Atoms(NamedTuple):
    """The zoned columns, split into parts that every mask takes or leaves whole."""

    columns: Groups
    zones: Groups
    of_zone: Groups


@dataclass(frozen=True, eq=False)
class Layout:
    """Zones without their names."""

    zones: Groups
    n_columns: int

    @property
    def n_zones(self) -> int:
        return len(self.zones.starts) - 1

    @cached_property
    def zoned(self) -> Bools:
        """Whether each column is in any zone."""
        zoned = np.zeros(self.n_columns, dtype=bool)
        zoned[self.zones.members] = True
        return zoned

    @cached_property
    def zones_of_columns(self) -> Groups:
        return self.zones.transposed(self.n_columns)

    @property
    def overlaps(self) -> bool:
        return len(self.zones.members) > int(np.count_nonzero(self.zoned))

    @cached_property
    def atoms(self) -> Atoms:
        zones = self.zones
        if not self.overlaps:
            itself = Groups(np.arange(self.n_zones + 1), np.arange(self.n_zones))
            return Atoms(zones, itself, itself)
        # Refine the partition zone by zone: the columns of a zone leave their parts for new ones.
        part = np.zeros(self.n_columns, dtype=np.intp)
        for zone in range(self.n_zones):
            columns = zones.get(zone)
            part[columns] = zones.starts[zone] + 1 + _first_alike(part[columns])
        columns = np.flatnonzero(part)
        labels, atom = np.unique(part[columns], return_inverse=True)
        n_atoms = len(labels)
        part[columns] = atom
        pairs = np.unique(zones.owners * n_atoms + part[zones.members])
        of_zone = Groups.of(pairs // n_atoms, pairs % n_atoms, self.n_zones)
        return Atoms(Groups.of(atom, columns, n_atoms), of_zone.transposed(n_atoms), of_zone)

    def followed(self, sources: Ints) -> Layout:
        """The same zones on a table whose column j is made from our column ``sources[j]``.

        A zone may end up empty.
        """
        made = Groups.of(sources, np.arange(len(sources)), self.n_columns).take(self.zones.members)
        owners = self.zones.owners[made.owners]
        return Layout(Groups.of(owners, made.members, self.n_zones), len(sources))


def _first_alike(values: Ints) -> Ints:
    """A number below ``len(values)`` for each value, the same for equal values only."""
    return np.searchsorted(np.sort(values), values)
