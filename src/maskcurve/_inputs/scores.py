"""Rankings made from a score for each column."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from maskcurve._inputs.frames import is_frame, is_pandas
from maskcurve._inputs.options import choice, listed, plain
from maskcurve._inputs.ranking import FrozenRanking, Ranking, RowRankings, best_first
from maskcurve._inputs.table import are_positions, as_floats, is_tensor, positions_of, read_table
from maskcurve._inputs.zones import Zones, labels_of, layout_of
from maskcurve._inputs.zoning import ZonesLike, as_keys, axis_or_nothing, read_zones
from maskcurve._types import Bools, Floats, Name, Ranks, TableLike

type ScoresLike = TableLike | Mapping[Any, float] | Ranks
type Reduce = Literal["sum", "mean", "max"]


class _Scores(NamedTuple):
    """Values (rows, classes, columns), where the columns are one row of X, flattened."""

    values: Floats
    row_shape: tuple[int, ...]
    labels: list[Name] | None = None
    row_labels: Any = None
    has_rows: bool = True


@overload
def rank(
    scores: ScoresLike,
    zones: ZonesLike = None,
    *,
    reduce: Reduce = "sum",
    absolute: bool = True,
    per_row: Literal[False] = False,
) -> list[Name]: ...
@overload
def rank(
    scores: ScoresLike,
    zones: ZonesLike = None,
    *,
    reduce: Reduce = "sum",
    absolute: bool = True,
    per_row: Literal[True],
) -> RowRankings: ...
def rank(
    scores: ScoresLike,
    zones: ZonesLike = None,
    *,
    reduce: Reduce = "sum",
    absolute: bool = True,
    per_row: bool = False,
) -> list[Name] | RowRankings:
    """Zone names, best first, from a score for each column.

    Parameters
    ----------
    scores : shape (p,), (n, p) or (n, p, classes)
        Coefficients, VIP or the like; SHAP values or their explanation; a Captum tensor, in the
        shape of X; or the result of `shapley_values`. A Series or a frame brings its labels, and
        may then cover only some of the zones' columns, as after a selector.
    zones : Zones, mapping of name to columns, or None
        None makes each column a zone.
    reduce : {"sum", "mean", "max"}
        How a zone's columns combine.
    absolute : bool
        Rank by size, whatever the sign. For a single row of scores the absolute value comes before
        the zone's sum. For a matrix it comes after each row's sum, which is the zone's SHAP value;
        so pass the coefficients of several classes or targets as ``np.abs(coef_)``.
    per_row : bool
        Give each row its own ranking. Otherwise the rows are averaged. Classes always are.

    Returns
    -------
    list of names, or RowRankings
        Either remembers its zones, so a study needs no `zones` of its own.

    Examples
    --------
    >>> from maskcurve import rank
    >>> rank([0.1, -0.9, 0.5, 0.2], {"a": [0, 3], "b": [1], "c": [2]})
    ['b', 'c', 'a']
    >>> list(rank([[0.1, -0.9], [0.5, 0.2]], per_row=True))
    [[1, 0], [0, 1]]
    """
    choice("reduce", reduce, ("sum", "mean", "max"))
    own: Any = getattr(scores, "ranking", None)  # One of our results, whose scores are of zones.
    of_zones = isinstance(own, FrozenRanking) and (zones is None or zones == own.zones)
    zones = None if of_zones else zones
    read = _read_scores(scores, zones, per_row)
    if per_row and not read.has_rows:
        raise ValueError("per_row=True needs scores with an axis of rows, but these have none")
    if per_row and not absolute and read.values.shape[1] > 1:
        raise ValueError(
            f"scores has an axis of {read.values.shape[1]} classes, whose signed values cancel; "
            "pick one class for each row, or use absolute=True"
        )
    by_position = zones is None and read.labels is None and not of_zones
    read, scored = _completed(read, zones)
    laid = read_zones(zones, read.labels, read.row_shape)
    single = read.values.shape[:2] == (1, 1) and not per_row
    by_zone = _by_zone(read, scored, laid, reduce, absolute and (single or reduce == "max"))
    by_zone = (np.abs(by_zone) if absolute else by_zone).mean(axis=1 if per_row else (0, 1))
    orders = best_first(np.nan_to_num(by_zone, nan=-np.inf))
    laid = own.zones if of_zones else laid
    if per_row:
        return RowRankings(orders, laid, by_position, read.row_labels)
    return Ranking.of(FrozenRanking.in_order(orders, laid), laid, by_position)


def _by_zone(read: _Scores, scored: Bools, zones: Zones, reduce: str, absolute: bool) -> Floats:
    """Shape (rows, classes, zones). NaN for a zone with no score at all."""
    starts, columns = layout_of(zones).zones
    values = read.values[..., columns].astype(np.float64)
    if not np.isfinite(values).all():
        row, _, place = np.argwhere(~np.isfinite(values))[0].tolist()
        column = read.labels[columns[place]] if read.labels else int(columns[place])
        where = f"row {row}, " if len(values) > 1 else ""
        raise ValueError(f"scores is NaN or infinite at {where}column {column!r}")
    values = np.abs(values) if absolute else values
    counts = np.add.reduceat(scored[columns].astype(np.intp), starts[:-1])
    by_zone: Floats
    if reduce == "max":
        by_zone = np.fmax.reduceat(np.where(scored[columns], values, np.nan), starts[:-1], axis=2)
    else:
        by_zone = np.add.reduceat(values, starts[:-1], axis=2)
        by_zone /= np.maximum(counts, 1) if reduce == "mean" else 1
    by_zone[..., counts == 0] = np.nan
    return by_zone


def _completed(read: _Scores, zones: ZonesLike) -> tuple[_Scores, Bools]:
    """Scores that cover only some of the zones' labels get zeros for the others."""
    given, width = read.labels, read.values.shape[2]
    every: list[Name] | None = None
    if given and isinstance(zones, Zones) and width < layout_of(zones).n_columns:
        every, axis = labels_of(zones), zones.axis
        if every and axis is not None and not set(given) <= set(every):
            # scikit-learn's x0, x1, ... count columns, and are no places on an axis.
            counted = all(re.fullmatch(r"x\d+", str(label)) for label in given)
            keys = as_keys(np.arange(len(axis), dtype=np.float64) if counted else axis)
            label_at = dict(zip(keys, every, strict=True))
            spelled = as_keys(axis_or_nothing(given))
            if spelled and set(spelled) <= label_at.keys():
                given = [label_at[key] for key in spelled]
        if every and (unknown := set(given) - set(every)):
            zoned = {every[j] for j in np.flatnonzero(layout_of(zones).zoned)}
            if not zoned <= set(given):
                raise ValueError(f"scores has columns that the zones lack: {listed(unknown)}")
            every = None
    elif given and isinstance(zones, Mapping):
        for name, each in zones.items():
            if isinstance(each, slice) and (each.stop or 0) > width:
                raise ValueError(
                    f"zone {name!r} runs to position {each.stop}, but scores has {width} columns; "
                    "for scores of only some columns, give the zones by label, or as Zones"
                )
        held = [c for each in zones.values() for c in _as_list(each) if isinstance(c, str)]
        if set(held) & set(given):
            every = list(dict.fromkeys([*given, *held]))
    if not (given and every) or len(every) == width:
        return read, np.ones(width, dtype=bool)
    places = positions_of(given, every, "the zones' axis")
    values = np.zeros((*read.values.shape[:2], len(every)))
    values[..., places] = read.values
    scored = np.isin(np.arange(len(every)), places)
    return read._replace(values=values, row_shape=(len(every),), labels=every), scored


def _as_list(columns: Any) -> list[Any]:
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    return [plain(column) for column in columns] if several else [columns]


def _read_scores(scores: Any, zones: ZonesLike, per_row: bool) -> _Scores:
    if hasattr(scores, "standard_errors"):  # The result of `shapley_values`.
        # A row that no fold tested has no values, and counts for nothing.
        read = _from_array(np.nan_to_num(scores.values), list(scores.names), classes_last=True)
        return read._replace(row_labels=scores.row_labels)
    if hasattr(scores, "importances_mean"):  # Ours, or scikit-learn's.
        means = scores.importances_mean
        scores = dict(zip(getattr(scores, "names", range(len(means))), means, strict=True))
    if is_frame(scores) and scores.shape[1] == 1 < len(scores) and not per_row:
        scores = scores[scores.columns[0]]
    if is_frame(scores):
        table = read_table(scores, "scores")
        for j in table.form.pools:
            raise ValueError(f"{table.not_numbers(j, 'scores')}; drop it")
        # A default index says nothing about which rows of X these are.
        index = getattr(table.form, "index", None)
        return _Scores(table.values[:, None], table.row_shape, table.labels, index)
    if isinstance(scores, Mapping) or is_pandas(scores):
        keys = list(scores.keys())
        values = as_floats([value for _, value in scores.items()], "scores")
        if are_positions(keys):
            return _from_array(values[np.argsort(keys)])
        return _from_array(values, keys)
    if hasattr(scores, "base_values"):
        return _from_explanation(scores)
    if isinstance(scores, list | tuple) and all(getattr(s, "ndim", 0) == 2 for s in scores):
        raise ValueError(
            "scores is a list of matrices, which may be one for each class or for each row; pass "
            "np.stack(scores, axis=-1) if they are classes, and np.stack(scores) if they are rows"
        )
    values = as_floats(scores, "scores")
    if values.ndim == 2 and values.shape[1] == 1 < len(values) and not per_row:
        values = values[:, 0]  # A column of coefficients.
    classes_last = values.ndim == 3 and _ends_in_classes(values.shape, zones, is_tensor(scores))
    return _from_array(values, classes_last=classes_last)


def _ends_in_classes(shape: tuple[int, ...], zones: ZonesLike, tensor: bool) -> bool:
    """Whether three axes are (n, p, classes), and not X's own (n, channels, length)."""
    if isinstance(zones, Mapping):
        indexes = [each if isinstance(each, tuple) else (each,) for each in zones.values()]
        parts = [part for index in indexes if len(index) > 1 for part in index]
        sliced = any(isinstance(part, slice) or part is Ellipsis for part in parts)
        return not (tensor or sliced or any(getattr(z, "ndim", 1) > 1 for z in zones.values()))
    if zones is None:
        return not tensor
    width = layout_of(zones).n_columns
    if shape[1] == shape[2] == width > 1 and not tensor:
        raise ValueError(
            f"scores has shape {shape}, and either of its last two axes could be the zones'; "
            "reduce the classes or the channels first"
        )
    return shape[1] == width != shape[2]


def _from_explanation(explanation: Any) -> _Scores:
    """SHAP keeps no names for its axes, so after a mean or an index they must be worked out."""
    values = as_floats(explanation.values, "scores")
    names = (
        [] if explanation.feature_names is None else np.ravel(explanation.feature_names).tolist()
    )
    labels = None if names[:1] in ([], ["Feature 0"]) else names
    if values.ndim == 2:
        earlier = [step.prev_shape for step in explanation.op_history if len(step.prev_shape) == 3]
        fits = [size == len(names) for size in values.shape]
        as_classes = fits == [True, False]
        if fits[0] == fits[1] and earlier:  # It had rows, features and classes, and lost one.
            as_classes = values.shape == tuple(earlier[-1][1:])
            if as_classes and values.shape == tuple(earlier[-1][:2]):
                raise ValueError(
                    f"scores has shape {values.shape}, and may have lost its rows or its classes; "
                    "pass the whole explanation, or its .values with the features last"
                )
        if as_classes:
            return _from_array(values[None], labels, classes_last=True)._replace(has_rows=False)
    of_X = values.ndim > 2 and np.shape(explanation.data) == values.shape
    if values.ndim == 1 and names and len(names) != len(values):
        raise ValueError(f"scores has {len(values)} values for {len(names)} features")
    return _from_array(
        values, labels if values.ndim < 4 and not of_X else None, values.ndim > 2 and not of_X
    )


def _from_array(
    values: Floats, labels: list[Name] | None = None, classes_last: bool = False
) -> _Scores:
    if not values.ndim or not values.size:
        raise ValueError(
            f"scores must have shape (p,), (n, p) or (n, p, classes); got {values.shape}"
        )
    if values.ndim == 1:
        return _Scores(values[None, None], values.shape, labels, has_rows=False)
    values = np.moveaxis(values, -1, 1) if classes_last and values.ndim > 2 else values[:, None]
    return _Scores(values.reshape(*values.shape[:2], -1), values.shape[2:], labels)
