"""Named groups of columns."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.layout import Groups, Layout
from maskcurve._inputs.axis import Axis, read_axis
from maskcurve._inputs.options import count, listed, nearest, plain
from maskcurve._inputs.table import positions_of
from maskcurve._types import Floats, Ints, Name


class Zones:
    """Named groups of columns, which may overlap. Make them with `from_cuts` or `equal`.

    For groups that are not ranges of an axis, give a study a mapping of name to columns instead.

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
    def from_cuts(cls, cuts: Iterable[Any], axis: Any) -> "Zones":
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
        for cut in map(_read_cut, cuts):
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
    def equal(cls, axis: Any, n_zones: int) -> "Zones":
        """`n_zones` zones along the axis, lowest first, whose column counts differ by one at most.

        Each is named "start-end". `axis` is as for `from_cuts`, or the number of columns.
        """
        read = read_axis(axis)
        parts = np.array_split(read.rising, count("n_zones", n_zones, 1, len(read.rising)))
        ends = read.values[[[part[0], part[-1]] for part in parts]]
        for digits in (6, 17):
            names = [f"{low:.{digits}g}-{high:.{digits}g}" for low, high in ends]
            if len(set(names)) == len(names):
                return cls._on_axis(names, parts, read)
        raise ValueError("axis repeats values, so that zones would share a name; use fewer zones")

    @classmethod
    def _on_axis(cls, names: Iterable[Name], columns: list[Ints], axis: Axis) -> "Zones":
        return cls(names, _layout(columns, len(axis.values)), axis.labels, axis.values)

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
        return self._names == other._names and all(map(np.array_equal, ours, theirs))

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


class _Cut(NamedTuple):
    name: Name
    low: float
    high: float
    group: Name | None


def _read_cut(cut: Any) -> _Cut:
    keys = {2: ("start", "end"), 3: ("name", "start", "end"), 4: ("name", "start", "end", "group")}
    fields = cut if isinstance(cut, Mapping) else {}
    if not isinstance(cut, str | Mapping) and hasattr(cut, "__len__") and len(cut) in keys:
        fields = dict(zip(keys[len(cut)], cut, strict=True))
    if not set(keys[2]) <= fields.keys() <= set(keys[4]):
        raise ValueError(
            "each of cuts must be (start, end), (name, start, end), (name, start, end, group) "
            f"or a dict with those keys; got {cut!r}"
        )
    try:  # By way of text, so that a float32 0.3 is 0.3.
        low, high = sorted(float(str(fields[key])) for key in keys[2])
    except ValueError:
        low = high = math.nan
    if not low <= high:
        raise ValueError(f"the start and end of a cut must be numbers; got {cut!r}")
    # An empty cell of a table of cuts arrives as NaN.
    name, group = (None if v != v else plain(v) for v in map(fields.get, ("name", "group")))
    return _Cut(f"{fields['start']}-{fields['end']}" if name is None else name, low, high, group)


def _layout(columns: Sequence[Ints], n_columns: int) -> Layout:
    owners = np.repeat(np.arange(len(columns)), [len(each) for each in columns])
    pairs = np.unique(owners * n_columns + np.concatenate(columns))
    return Layout(Groups.of(pairs // n_columns, pairs % n_columns, len(columns)), n_columns)


def read_zones(zones: Any, labels: list[Name] | None, n_columns: int) -> tuple[Zones, Layout]:
    """The `zones` option, for data with these columns."""
    if zones is None:
        if labels and len(set(labels)) < n_columns:
            positions_of(list(dict.fromkeys(labels)), labels, "X")  # Names the repeated label.
        each = Layout(Groups(np.arange(n_columns + 1), np.arange(n_columns)), n_columns)
        zones = Zones(labels or range(n_columns), each, labels)
    elif isinstance(zones, Mapping):
        zones = _from_mapping(zones, labels, n_columns)
    elif isinstance(zones, Zones):
        zones = _aligned(zones, labels, n_columns)
    else:
        raise TypeError(
            "zones must be Zones, a mapping of name to columns, or None; "
            f"got {type(zones).__name__}. For cuts, use Zones.from_cuts(cuts, axis)"
        )
    return zones, zones._layout


def _aligned(zones: Zones, labels: list[Name] | None, n_columns: int) -> Zones:
    """Follow the labels where the data has the zones' columns elsewhere; else keep positions."""
    layout, own = zones._layout, zones._labels
    if labels and own and labels != own:
        zoned = np.flatnonzero(layout.zoned).tolist()
        spellings = [(own, labels)]
        if zones._axis is not None and not np.array_equal(zones._axis, np.arange(len(own))):
            spellings.append((_as_keys(zones._axis), _as_keys(_axis_or_nothing(labels))))
        for ours, theirs in spellings:
            wanted = [ours[column] for column in zoned]
            if ours != theirs and set(wanted) <= set(theirs):
                moved = np.zeros(layout.n_columns, dtype=np.intp)
                moved[zoned] = positions_of(wanted, theirs, "X")
                columns = [moved[layout.zones.get(z)] for z in range(len(zones))]
                axis = None
                if zones._axis is not None:
                    place = dict(zip(ours, zones._axis, strict=True))
                    axis = np.array([place.get(label, np.nan) for label in theirs])
                return Zones(zones.names, _layout(columns, n_columns), labels, axis)
    if layout.n_columns != n_columns:
        raise ValueError(
            f"zones were made for an axis of {layout.n_columns} columns, but the data has "
            f"{n_columns}; make them from the data's own axis, or transpose the data"
        )
    return zones


def _axis_or_nothing(labels: list[Name]) -> Floats:
    try:
        return read_axis(labels).values
    except ValueError:
        return np.empty(0)


def _as_keys(axis: Floats) -> list[Name]:
    """Equal for one place on the axis, whether it came as text, float32 or float64."""
    return [f"{value:.7g}" for value in axis.astype(np.float32).tolist()]


def _from_mapping(mapping: Mapping[Name, Any], labels: list[Name] | None, n_columns: int) -> Zones:
    if not mapping:
        raise ValueError("zones is empty; give one zone at least, or None for one a column")
    given = {plain(name): _as_given(name, each, n_columns) for name, each in mapping.items()}
    position = {label: j for j, label in enumerate(labels or ())}
    numbers = [
        c for each in given.values() if isinstance(each, list) for c in each if type(c) is int
    ]
    as_labels = all(number in position for number in numbers)
    both = as_labels and all(0 <= number < n_columns for number in numbers)
    if both and (clash := [number for number in numbers if position[number] != number]):
        raise ValueError(
            f"zones holds {clash[0]}, which is both a label and a position of X's columns; "
            "use Zones.from_cuts for labels, or slices for positions"
        )
    columns = []
    for name, each in given.items():
        if isinstance(each, list):
            named = [c for c in each if as_labels or type(c) is not int]
            if unknown := [c for c in named if c not in position]:
                hint = nearest(unknown[0], position) if position else "X has no labels"
                raise ValueError(f"zone {name!r} holds the unknown column {unknown[0]!r}; {hint}")
            if labels and len(position) < len(labels):
                positions_of(named, labels, "X")  # Refuses a label that is there twice.
            each = [position[c] if as_labels or type(c) is not int else c for c in each]
        columns.append(np.array(each, dtype=np.intp))
        if not len(each):
            raise ValueError(f"zone {name!r} holds no column")
        if len(outside := columns[-1][(columns[-1] < 0) | (columns[-1] >= n_columns)]):
            raise ValueError(
                f"zone {name!r} holds position {outside[0]}, outside 0..{n_columns - 1}"
            )
    return Zones(given, _layout(columns, n_columns), labels)


def _as_given(name: Name, columns: Any, n_columns: int) -> Ints | list[Any]:
    """An array of what can only be positions, or a list of what may be labels."""
    if isinstance(columns, slice):
        return np.arange(n_columns)[columns]
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return [plain(columns)]
    items = columns.tolist() if hasattr(columns, "tolist") else [plain(c) for c in columns]
    if items and isinstance(items[0], bool):
        if len(items) != n_columns:
            raise ValueError(f"zone {name!r} has {len(items)} booleans for {n_columns} columns")
        return np.flatnonzero(items)
    return list(items)
