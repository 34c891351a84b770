"""Named groups of columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from maskcurve._core.layout import Groups, Layout
from maskcurve._inputs import bands
from maskcurve._inputs.axis import Axis, read_axis
from maskcurve._inputs.cuts import read_cut
from maskcurve._inputs.options import count, listed, nearest, plain
from maskcurve._types import Floats, Ints, Name, TableLike


class Zones:
    """Named groups of columns, which may overlap.

    Make them with `from_cuts`, `equal`, `from_peaks` or `from_correlation`. For groups of your own
    that are not ranges of an axis, give a study a mapping of name to columns instead.

    Examples
    --------
    >>> from maskcurve import Zones
    >>> zones = Zones.from_cuts([("low", 1, 2), (3, 4)], axis=["id", "1 nm", "2 nm", "3 nm"])
    >>> zones.names
    ('low', '3-4')
    >>> zones.columns("low")
    array([1, 2])
    """

    def __init__(
        self,
        names: Iterable[Name],
        layout: Layout,
        labels: list[Name] | None = None,
        axis: Floats | None = None,
    ) -> None:
        self._names, self._layout, self._labels, self._axis = tuple(names), layout, labels, axis
        self._positions = {name: z for z, name in enumerate(self._names)}

    @classmethod
    def from_cuts(
        cls, cuts: Iterable[Sequence[Any] | Mapping[str, Any]] | Mapping[Any, Any], axis: TableLike
    ) -> Zones:
        """Zones from ranges of a spectral axis.

        Parameters
        ----------
        cuts : iterable
            Each is ``(start, end)``, named "start-end"; ``(name, start, end)``;
            ``(name, start, end, group)``; or a dict with those keys. Both ends are inclusive, in
            either order. Cuts of one group merge into one zone with the group's name. A mapping of
            name to ``(start, end)`` works too.
        axis : sequence
            One number for each column, in any order, or labels that hold them ("1100 nm").
            Labels of another form ("id") are in no zone.
        """
        read = read_axis(axis)
        rising, slack = read.rising, read.slack
        values = read.values[rising]
        if isinstance(cuts, Mapping):
            cuts = [(name, *np.ravel(ends).tolist()) for name, ends in cuts.items()]
        found: dict[Name, list[Ints]] = {}
        groups = set()
        for cut in map(read_cut, cuts):
            first = np.searchsorted(values, cut.low - slack, side="left")
            last = np.searchsorted(values, cut.high + slack, side="right")
            if first == last:
                raise ValueError(
                    f"cut {cut.name!r} ({cut.low:g} to {cut.high:g}) covers no column; "
                    f"the axis runs from {values[0]:g} to {values[-1]:g}"
                )
            name = cut.name if cut.group is None else cut.group
            if name in found and not (cut.group is not None and name in groups):
                raise ValueError(
                    f"cuts has two zones, or a zone and a group, named {name!r}; "
                    "rename one, or give both cuts one group to merge them"
                )
            if cut.group is not None:
                groups.add(name)
            found.setdefault(name, []).append(rising[first:last])
        if not found:
            raise ValueError("cuts is empty; give one (start, end) at least")
        return cls._on_axis(found, [np.concatenate(parts) for parts in found.values()], read)

    @classmethod
    def equal(cls, axis: TableLike, n_zones: int) -> Zones:
        """Zones along the axis, lowest first, whose column counts differ by one at most.

        Parameters
        ----------
        axis : sequence or int
            One number for each column, labels that hold them, or the number of columns.
        n_zones : int
            Each is named "start-end".
        """
        read = read_axis(axis)
        parts = np.array_split(read.rising, count("n_zones", n_zones, 1, len(read.rising)))
        return cls._of_runs(parts, read)

    @classmethod
    def from_peaks(
        cls, X: TableLike, axis: TableLike | None = None, n_zones: int | None = None
    ) -> Zones:
        """A zone around each prominent peak of the mean spectrum, and zones for what lies between.

        Neighbouring peaks part at the valley between them. Every column on the axis is covered.

        Parameters
        ----------
        X : shape (n, p) or (p,)
            Spectra whose bands point up: for transmittance, pass ``-X``.
        axis : sequence, optional
            One number for each column, or labels that hold them. By default a frame's labels, or
            else the columns' positions.
        n_zones : int, optional
            Exactly this many: the lesser peaks are dropped, or the widest zones are split where
            the spectrum is steepest. By default there are 5 to 31. Each is named "start-end".

        Examples
        --------
        >>> import numpy as np
        >>> from maskcurve import Zones
        >>> x = np.arange(100)
        >>> Zones.from_peaks(np.exp(-((x - 30) ** 2) / 50) + np.exp(-((x - 70) ** 2) / 50)).names
        ('0-17', '18-42', '43-57', '58-82', '83-99')
        """
        rows, read = bands.along_axis(X, axis)
        runs = bands.around_peaks(rows, n_zones)
        return cls._of_runs([read.rising[run] for run in runs], read)

    @classmethod
    def from_correlation(cls, X: TableLike, n_zones: int, axis: TableLike | None = None) -> Zones:
        """Clusters of correlated columns, by Ward's method.

        Parameters
        ----------
        X : shape (n, p)
        n_zones : int
        axis : sequence, optional
            One number for each column, or labels that hold them, such as ``X.columns``. With it,
            the zones are runs of neighbours, named "start-end". Without it, they
            are any columns, correlated with either sign, and named after the first; that
            takes 10,000 columns at most.

        Examples
        --------
        >>> from maskcurve import Zones
        >>> Zones.from_correlation([[1, 5, 2], [2, 0, 4], [3, 6, 6]], 2).names
        ('0 +1', '1')
        """
        if axis is not None:
            rows, read = bands.along_axis(X, axis)
            runs = bands.correlated_runs(rows, n_zones)
            return cls._of_runs([read.rising[run] for run in runs], read)
        names, clusters, labels = bands.correlated_clusters(X, n_zones)
        return cls(names, as_layout(clusters, sum(map(len, clusters))), labels)

    @classmethod
    def _of_runs(cls, parts: list[Ints], axis: Axis) -> Zones:
        ends = axis.values[[[part[0], part[-1]] for part in parts]]
        for digits in (6, 17):
            names = [f"{low:.{digits}g}-{high:.{digits}g}" for low, high in ends]
            if len(set(names)) == len(names):
                return cls._on_axis(names, parts, axis)
        raise ValueError("axis repeats values, so that zones would share a name; use fewer zones")

    @classmethod
    def _on_axis(cls, names: Iterable[Name], columns: list[Ints], axis: Axis) -> Zones:
        return cls(names, as_layout(columns, len(axis.values)), axis.labels, axis.values)

    @property
    def names(self) -> tuple[Name, ...]:
        """The zones' names. An *order* holds positions in this tuple."""
        return self._names

    @property
    def axis(self) -> Floats | None:
        """Each column's place on the axis, NaN if it has none; None for zones with no axis."""
        return None if self._axis is None else self._axis.copy()

    def columns(self, name: Name) -> Ints:
        """The positions of a zone's columns, ascending."""
        return self._layout.zones.get(self.position(name)).copy()

    def position(self, name: Name) -> int:
        """Where a zone is in `names`."""
        if name not in self._positions:
            raise ValueError(f"no zone is named {plain(name)!r}; {nearest(name, self._names)}")
        return self._positions[name]

    def to_arrays(self) -> tuple[Ints, Ints]:
        """``(starts, columns)``, as `kernels.column_masks` takes them."""
        return self._layout.zones.starts.copy(), self._layout.zones.members.copy()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Zones):
            return NotImplemented
        ours, theirs = self._layout.zones, other._layout.zones
        return self._names == other._names and all(map(np.array_equal, ours, theirs, strict=True))

    def __hash__(self) -> int:
        return hash(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Name]:
        return iter(self._names)

    def __contains__(self, name: Name) -> bool:
        return name in self._positions

    def __repr__(self) -> str:
        return f"Zones({listed(self._names)}; {len(self)} over {self._layout.n_columns} columns)"


def as_layout(columns: Sequence[Ints], n_columns: int) -> Layout:
    owners = np.repeat(np.arange(len(columns)), [len(each) for each in columns])
    pairs = np.unique(owners * n_columns + np.concatenate(columns))
    return Layout(Groups.of(pairs // n_columns, pairs % n_columns, len(columns)), n_columns)


def layout_of(zones: Zones) -> Layout:
    return zones._layout


def labels_of(zones: Zones) -> list[Name] | None:
    """Of the columns that the zones were made for."""
    return zones._labels


def followed(zones: Zones, sources: Ints) -> Zones:
    """The same zones on a table whose column j is made from column ``sources[j]`` of theirs."""
    axis = None if zones._axis is None else zones._axis[sources]
    return Zones(zones.names, zones._layout.followed(sources), None, axis)
