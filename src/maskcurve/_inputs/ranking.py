"""Rankings: made from per-column scores, and read into orders."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any, cast

import numpy as np

from maskcurve._inputs.options import choice, count, listed, plain
from maskcurve._inputs.table import are_positions, as_floats, is_frame, library_of, read_table
from maskcurve._inputs.zones import Zones, read_zones
from maskcurve._types import Floats, Ints, Name

_USE_RANK = "to rank zones by per-column scores, pass maskcurve.rank(scores, zones)"


class Ranking(list[Name]):
    """Zone names that remember their zones. With `zones` None they are positions of columns."""

    def __init__(self, names: Iterable[Name], zones: Zones | None) -> None:
        super().__init__(names)
        self.zones = zones


def rank(
    scores: Any, zones: Any = None, *, reduce: str = "sum", absolute: bool = True
) -> list[Name]:
    """Zone names, best first, from a score for each column.

    Parameters
    ----------
    scores : shape (p,), (n, p) or (n, p, classes)
        Coefficients, VIP or the like; or a SHAP matrix or explanation. A Series or a frame brings
        its labels. Each row of a matrix is reduced over the zone first, and the rows are then
        averaged.
    zones : Zones, mapping or None
    reduce : {"sum", "mean", "max"}
        How a zone's columns combine.
    absolute : bool
        Rank by size, whatever the sign. For a single row of scores the absolute value comes before
        the zone's sum. For a matrix it comes after each row's sum, which is the zone's SHAP value;
        so pass the coefficients of several classes or targets as ``np.abs(coef_)``.

    Examples
    --------
    >>> from maskcurve import rank
    >>> rank([0.1, -0.9, 0.5, 0.2], {"a": [0, 3], "b": [1], "c": [2]})
    ['b', 'c', 'a']
    """
    choice("reduce", reduce, ("sum", "mean", "max"))
    values, labels = _read_scores(scores)
    if values.shape[1] == 1 and len(values) > 1 and labels is None:
        values = values.T  # A column of coefficients.
    by_position = zones is None and labels is None
    zones, layout = read_zones(zones, labels, values.shape[1])
    starts, columns = layout.zones
    values = values[:, columns].astype(np.float64)
    if not np.isfinite(values).all():
        column = columns[np.isfinite(values).all(axis=0).argmin()]
        raise ValueError(
            f"scores is NaN or infinite at column {labels[column] if labels else int(column)!r}"
        )
    if absolute and (len(values) == 1 or reduce == "max"):
        values = np.abs(values)
    by_zone = (np.maximum if reduce == "max" else np.add).reduceat(values, starts[:-1], axis=1)
    if reduce == "mean":
        by_zone /= layout.zones.sizes
    names = best_first(zones.names, (np.abs(by_zone) if absolute else by_zone).mean(axis=0))
    return Ranking(names, None if by_position else zones)


def best_first(names: tuple[Name, ...], scores: Floats) -> list[Name]:
    """Equal scores keep the names' order."""
    return [names[z] for z in np.argsort(-scores, kind="stable").tolist()]


def _read_scores(scores: Any) -> tuple[Floats, list[Name] | None]:
    if hasattr(scores, "importances_mean"):  # Ours, or scikit-learn's.
        means = scores.importances_mean
        scores = dict(zip(getattr(scores, "names", range(len(means))), means, strict=True))
    if is_frame(scores) and scores.shape[1] == 1 < len(scores):
        scores = scores[scores.columns[0]]
    if is_frame(scores):
        table = read_table(scores, "scores")
        table.require_numbers(np.ones(table.values.shape[1], bool), "scores", "drop it")
        return table.values, table.labels
    if isinstance(scores, Mapping) or library_of(scores) == "pandas":
        keys = list(scores.keys())
        values = as_floats([value for _, value in scores.items()], "scores")
        return (
            (values[None, np.argsort(keys)], None) if are_positions(keys) else (values[None], keys)
        )
    labels = None
    if hasattr(scores, "base_values"):  # A SHAP explanation.
        names = list(scores.feature_names or ())
        scores, labels = scores.values, None if names[:1] in ([], ["Feature 0"]) else names
    values = as_floats(scores, "scores")
    if not 1 <= values.ndim <= 3 or not values.size:
        raise ValueError(
            f"scores must have shape (p,), (n, p) or (n, p, classes); got {values.shape}"
        )
    if values.ndim == 3:
        values = values.transpose(0, 2, 1)
    return values.reshape(-1, values.shape[-1]), labels


def _is_importance(ranking: Any) -> bool:
    return hasattr(type(ranking), "top_k") and hasattr(ranking, "importances_mean")


def zones_behind(rankings: Iterable[Any], zones: Any) -> Any:
    """The `zones` option, or where it is None, the zones that the rankings were made on."""
    if zones is not None:
        return zones
    own = [each.zones for each in rankings if isinstance(each, Ranking) or _is_importance(each)]
    own = [each for each in own if each is not None]
    if any(each != own[0] for each in own):
        raise ValueError("rankings were made on different zones; make them all on the same ones")
    return own[0] if own else None


def read_ranking(ranking: Any, zones: Zones, name: str = "ranking") -> Ints:
    """The order that a ranking stands for."""
    if isinstance(ranking, Ranking) and ranking.zones is None and _one_column_each(zones):
        ranking = [
            zones.names[j] if j in range(len(zones)) else j for j in cast(list[int], ranking)
        ]
    if _is_importance(ranking):
        ranking = ranking.ranking
    is_series = library_of(ranking) == "pandas" and hasattr(ranking, "items") and ranking.ndim == 1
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
            f"{name} must be a list of zone names, a mapping or Series of name to score, or an "
            f"importance result; got {type(ranking).__name__}"
        )
    names = [plain(item) for item in ranking]
    if any(isinstance(item, list | np.ndarray) for item in names):
        raise ValueError(f"{name} is a matrix, not zone names; {_USE_RANK}")
    floats = [item for item in names if isinstance(item, float)]
    # 2.0 equals 2, but a float is a score unless the zones' own names are floats.
    if any(each not in zones or type(zones.names[zones.position(each)]) is int for each in floats):
        raise ValueError(f"{name} holds numbers ({listed(floats, 3)}), not zone names; {_USE_RANK}")
    return _positions(names, zones, name)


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
