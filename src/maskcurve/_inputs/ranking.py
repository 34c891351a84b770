"""Rankings, as people hold them, read into orders."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Self, overload

import numpy as np

from maskcurve._inputs.frames import is_frame, is_pandas
from maskcurve._inputs.options import count, listed, plain
from maskcurve._inputs.rows import check_index
from maskcurve._inputs.table import Table, as_floats, read_table
from maskcurve._inputs.zones import Zones
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._types import Floats, Ints, Name

_USE_RANK = "to rank zones by per-column scores, pass maskcurve.rank(scores, zones)"
#: The columns of SMX's ranking table.
SMX_ZONE, SMX_SCORE = "Zone", "Local_Reaching_Centrality"


class Zoned:
    """A list or tuple of names that remembers their zones, and hands them on to its slices.

    If it is `by_position`, the names are positions of columns that had no labels.
    """

    zones: Zones
    by_position: bool

    @classmethod
    def of(cls, names: Iterable[Name], zones: Zones, by_position: bool = False) -> Self:
        made = cls(names)  # type: ignore[call-arg]
        made.zones, made.by_position = zones, by_position
        return made

    def _like(self, names: Iterable[Name]) -> Self:
        return self.of(names, self.zones, self.by_position)

    def __getitem__(self, where: Any) -> Any:
        part = super().__getitem__(where)  # type: ignore[misc]
        return self._like(part) if isinstance(where, slice) else part

    def __add__(self, more: Any) -> Any:
        return self._like(super().__add__(more))  # type: ignore[misc]

    def __reversed__(self) -> Any:
        return _Reversed(self[::-1])


class _Reversed:
    """What ``reversed(ranking)`` gives: an iterator that a study can still find the zones of."""

    def __init__(self, ranking: Any) -> None:
        self.ranking, self._names = ranking, iter(ranking)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._names)


class Ranking(Zoned, list[Name]):
    def copy(self) -> Self:
        return self._like(self)


class FrozenRanking(Zoned, tuple[Name, ...]):
    @classmethod
    def in_order(cls, order: Ints, zones: Zones) -> Self:
        return cls.of(map(zones.names.__getitem__, order.tolist()), zones)


@dataclass(frozen=True, eq=False)
class RowRankings(Sequence[Ranking]):
    """A ranking for each row, as ``rank(..., per_row=True)`` gives them.

    ``rankings[i]`` is row i's names, best first. A slice, positions or booleans pick rows.

    Attributes
    ----------
    orders : integers, shape (n, K)
        Positions in ``zones.names``.
    zones : Zones
    """

    orders: Ints
    zones: Zones
    by_position: bool = False
    row_labels: Any = None

    def __len__(self) -> int:
        return len(self.orders)

    @overload
    def __getitem__(self, rows: int) -> Ranking: ...
    @overload
    def __getitem__(self, rows: slice | Sequence[int] | Ints) -> RowRankings: ...
    def __getitem__(self, rows: Any) -> Ranking | RowRankings:
        orders = self.orders[rows]
        if orders.ndim == 1:
            names = FrozenRanking.in_order(orders, self.zones)
            return Ranking.of(names, self.zones, self.by_position)
        labels = None if self.row_labels is None else self.row_labels[rows]
        return RowRankings(orders, self.zones, self.by_position, labels)

    def __repr__(self) -> str:
        return f"RowRankings({len(self):,} rows, {len(self.zones):,} zones)"


def best_first(scores: Floats) -> Ints:
    """Along the last axis. Equal scores keep the zones' order."""
    return np.argsort(-scores, kind="stable")


def _unwrapped(ranking: Any) -> Any:
    """The ranking of a result that serves as one."""
    inner = vars(ranking).get("ranking") if hasattr(ranking, "__dict__") else None
    return inner if isinstance(inner, Zoned | RowRankings) else ranking


def zones_behind(rankings: Iterable[Any], zones: ZonesLike) -> ZonesLike:
    """The `zones` option, or where it is None, the zones that the rankings were made on."""
    if zones is not None:
        return zones
    knowing = [each for each in map(_unwrapped, rankings) if isinstance(each, Zoned | RowRankings)]
    own = [each.zones for each in knowing if not each.by_position]
    if any(each != own[0] for each in own):
        raise ValueError("rankings were made on different zones; make them all on the same ones")
    return own[0] if own else None


def read_ranking(ranking: Any, zones: Zones, table: Table, name: str = "ranking") -> Ints:
    """The orders (1, k) that a ranking stands for, or (n, k) if each row has its own."""
    ranking = _unwrapped(ranking)
    if isinstance(ranking, Zoned | RowRankings) and ranking.by_position:
        if len(ranking.zones) not in (table.n_columns, len(zones)):
            raise ValueError(
                f"{name} was made from scores of {len(ranking.zones)} columns, but X has "
                f"{table.n_columns}; give rank a score for each column, with the rows first"
            )
        if isinstance(ranking, Zoned) and _one_column_each(zones):
            ranking = [zones.names[j] for j in ranking]  # type: ignore[attr-defined]
    if not isinstance(ranking, RowRankings):
        return read_order(ranking, zones, name)[None]
    if len(ranking) != table.n_rows:
        raise ValueError(
            f"{name} has a ranking for each of {len(ranking)} rows, but X has {table.n_rows}; "
            "pass the rows that were explained"
        )
    check_index(ranking.row_labels, "scores", table)
    if ranking.by_position and _one_column_each(zones):
        return ranking.orders
    return _positions(list(ranking.zones.names), zones, name)[ranking.orders]


def read_order(ranking: Any, zones: Zones, name: str) -> Ints:
    """The order (k,) of a ranking that all rows share."""
    if is_frame(ranking) and {SMX_ZONE, SMX_SCORE} <= set(ranking.columns):
        return _from_smx_table(ranking, zones, name)
    is_series = is_pandas(ranking) and ranking.ndim == 1
    if is_series and ranking.dtype == object:
        ranking = ranking.infer_objects()
    if is_series and ranking.dtype.kind in "fiu" and _holds_names(ranking, zones, name):
        ranking, is_series = ranking.tolist(), False
    if isinstance(ranking, Mapping) or (is_series and ranking.dtype.kind in "fiu"):
        order = _positions(list(ranking.keys()), zones, name)
        scores = as_floats([score for _, score in ranking.items()], f"the scores of {name}")
        if scores.ndim != 1 or np.isnan(scores).any():
            zone = zones.names[order[np.isnan(scores).reshape(len(order), -1).any(axis=1).argmax()]]
            raise ValueError(f"{name} needs one score for each zone, and no NaN; see zone {zone!r}")
        return order[np.lexsort((order, -scores))]
    if isinstance(ranking, str | Set) or not isinstance(ranking, Iterable) or is_frame(ranking):
        raise TypeError(
            f"{name} must be a list of zone names, a mapping or Series of name to score, SMX's "
            f"ranking table, or a result that ranks; got {type(ranking).__name__}"
        )
    names = [plain(item) for item in ranking]
    if any(isinstance(item, list | np.ndarray) for item in names):
        raise ValueError(
            f"{name} is a matrix, not zone names; {_USE_RANK}, with per_row=True if each row is "
            "to have its own"
        )
    floats = [item for item in names if isinstance(item, float)]
    # 2.0 equals 2, but a float is a score unless the zones' own names are floats.
    if any(each not in zones or type(zones.names[zones.position(each)]) is int for each in floats):
        raise ValueError(f"{name} holds numbers ({listed(floats, 3)}), not zone names; {_USE_RANK}")
    return _positions(names, zones, name)


def _from_smx_table(frame: Any, zones: Zones, name: str) -> Ints:
    """It has a row for each rule, and a zone ranks as its best rule does."""
    table = read_table(frame[[SMX_ZONE, SMX_SCORE]], name)
    rules = [rule for rule in zip(*map(table.column, (0, 1)), strict=True) if rule[0] is not None]
    for zone, score in rules:
        if score is None:
            raise ValueError(f"{name} needs a score for each zone, and no NaN; see zone {zone!r}")
    rules.sort(key=lambda rule: -rule[1])
    return _positions(list(dict.fromkeys(zone for zone, _ in rules)), zones, name)


def _one_column_each(zones: Zones) -> bool:
    starts, columns = zones.to_arrays()
    return np.array_equal(starts[:-1], columns) and len(columns) == len(zones)


def _holds_names(series: Any, zones: Zones, name: str) -> bool:
    """Whether a Series of numbers lists zones, and does not score them."""
    values = series.tolist()
    if not series.is_unique or not all(value in zones for value in values):
        return False
    if any(type(zones.names[zones.position(value)]) is not type(value) for value in values):
        return False
    if all(label in zones for label in series.index):
        raise ValueError(
            f"{name} is a Series whose values could be zone names or scores; "
            "pass its .tolist() for names, or its .to_dict() for scores"
        )
    return True


def _positions(names: list[Name], zones: Zones, name: str) -> Ints:
    if not names:
        raise ValueError(f"{name} is empty; give one zone at least")
    numbers = ""
    if len(names) > len(zones) or all(type(each) is int for each in names):
        numbers = f" (if these are scores: {_USE_RANK})"
    try:
        order = [zones.position(each) for each in names]
    except ValueError as error:
        unzoned = len(names) < len(zones) and _one_column_each(zones)
        hint = " (each column is a zone here; for other zones, pass zones=)" if unzoned else numbers
        raise ValueError(f"{name}: {error}{hint}") from None
    if len(set(order)) < len(order):
        twice = zones.names[Counter(order).most_common(1)[0][0]]
        raise ValueError(f"{name} holds zone {twice!r} twice; list each zone once{numbers}")
    return np.array(order, dtype=np.intp)


def read_depth(max_k: Any, n_ranked: int, n_zones: int, area: str) -> int:
    """How many zones a curve masks."""
    depth = n_ranked if max_k is None else count("max_k", max_k, 1)
    if depth > n_ranked:
        raise ValueError(f"max_k is {depth}, but only {n_ranked} zones are ranked; lower it")
    if area == "width" and depth < n_zones:
        raise ValueError(
            f'area="width" needs every zone ranked and masked, but only {depth} of {n_zones} are; '
            "rank them all and leave max_k out"
        )
    return depth
