"""The `zones` option, laid over the columns of the data."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from maskcurve._core.layout import Groups, Layout
from maskcurve._inputs.axis import read_axis
from maskcurve._inputs.options import nearest, plain
from maskcurve._inputs.table import as_numpy, is_tensor, positions_of
from maskcurve._inputs.zones import Zones, as_layout, followed, labels_of, layout_of
from maskcurve._types import Floats, Ints, Name

type ZonesLike = Zones | Mapping[Any, Any] | None


def read_zones(zones: ZonesLike, labels: list[Name] | None, row_shape: tuple[int, ...]) -> Zones:
    """The `zones` option, for data with these columns."""
    n_columns = math.prod(row_shape)
    if zones is None:
        if labels and len(set(labels)) < n_columns:
            positions_of(list(dict.fromkeys(labels)), labels, "X")  # Names the repeated label.
        each = Layout(Groups(np.arange(n_columns + 1), np.arange(n_columns)), n_columns)
        zones = Zones(labels or range(n_columns), each, labels)
    elif isinstance(zones, Mapping):
        if not zones:
            raise ValueError("zones is empty; give one zone at least, or None for one a column")
        flat = len(row_shape) == 1
        zones = _from_mapping(zones, labels, n_columns) if flat else _from_indexes(zones, row_shape)
    elif isinstance(zones, Zones):
        if n_columns != layout_of(zones).n_columns == row_shape[-1]:
            zones = followed(zones, np.arange(n_columns) % row_shape[-1])
        zones = _aligned(zones, labels, n_columns)
    else:
        raise TypeError(
            "zones must be Zones, a mapping of name to columns, or None; "
            f"got {type(zones).__name__}. For cuts, use Zones.from_cuts(cuts, axis)"
        )
    return zones


def _aligned(zones: Zones, labels: list[Name] | None, n_columns: int) -> Zones:
    """Follow the labels where the data has the zones' columns elsewhere; else keep positions."""
    layout, own = layout_of(zones), labels_of(zones)
    own_axis = zones.axis
    if labels and own and labels != own:
        zoned = np.flatnonzero(layout.zoned).tolist()
        spellings = [(own, labels)]
        if own_axis is not None and not np.array_equal(own_axis, np.arange(len(own))):
            spellings.append((as_keys(own_axis), as_keys(axis_or_nothing(labels))))
        for ours, theirs in spellings:
            wanted = [ours[column] for column in zoned]
            if ours != theirs and set(wanted) <= set(theirs):
                moved = np.zeros(layout.n_columns, dtype=np.intp)
                moved[zoned] = positions_of(wanted, theirs, "X")
                columns = [moved[layout.zones.get(z)] for z in range(len(zones))]
                axis = None
                if own_axis is not None:
                    place = dict(zip(ours, own_axis, strict=True))
                    axis = np.array([place.get(label, np.nan) for label in theirs])
                return Zones(zones.names, as_layout(columns, n_columns), labels, axis)
    if layout.n_columns != n_columns:
        raise ValueError(
            f"zones were made for an axis of {layout.n_columns} columns, but the data has "
            f"{n_columns}; make them from the data's own axis, or transpose the data"
        )
    return zones


def axis_or_nothing(labels: list[Name]) -> Floats:
    try:
        return read_axis(labels).values
    except ValueError:
        return np.empty(0)


def as_keys(axis: Floats) -> list[Name]:
    """Equal for one place on the axis, whether it came as text, float32 or float64."""
    return [f"{value:.7g}" for value in axis.astype(np.float32).tolist()]


def _from_mapping(mapping: Mapping[Name, Any], labels: list[Name] | None, n_columns: int) -> Zones:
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
    return Zones(given, as_layout(columns, n_columns), labels)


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


def _from_indexes(mapping: Mapping[Name, Any], row_shape: tuple[int, ...]) -> Zones:
    """For X of more dimensions, each zone is whatever NumPy takes as an index into one row."""
    cells, columns = np.arange(math.prod(row_shape)).reshape(row_shape), []
    for name, index in mapping.items():
        try:
            columns.append(np.ravel(cells[as_numpy(index) if is_tensor(index) else index]))
        except (IndexError, TypeError) as error:
            raise ValueError(
                f"zone {name!r} must index one row of X, of shape {row_shape}: {error}"
            ) from None
        if not len(columns[-1]):
            raise ValueError(f"zone {name!r} holds no cell")
    return Zones(map(plain, mapping), as_layout(columns, cells.size))
