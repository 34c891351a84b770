"""Rankings: made from per-column scores, and read into orders."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from maskcurve._inputs.options import choice, count, listed, plain
from maskcurve._inputs.table import as_floats, is_frame, library_of, read_table
from maskcurve._inputs.zones import Zones, read_zones
from maskcurve._types import Floats, Ints, Name

_USE_RANK = "to rank zones by per-column scores, pass maskcurve.rank(scores, zones)"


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
        the zone's sum. For a matrix it comes after each row's sum, which is the zone's SHAP value.

    Examples
    --------
    >>> from maskcurve import rank
    >>> rank([0.1, -0.9, 0.5, 0.2], {"a": [0, 3], "b": [1], "c": [2]})
    ['b', 'c', 'a']
    """
    choice("reduce", reduce, ("sum", "mean", "max"))
    values, labels = _read_scores(scores)
    if values.shape[1] == 1 and len(values) > 1 and not is_frame(scores):
        values = values.T  # A column of coefficients.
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
    return best_first(zones.names, (np.abs(by_zone) if absolute else by_zone).mean(axis=0))


def best_first(names: tuple[Name, ...], scores: Floats) -> list[Name]:
    """Equal scores keep the names' order."""
    return [names[z] for z in np.argsort(-scores, kind="stable").tolist()]


def _read_scores(scores: Any) -> tuple[Floats, list[Name] | None]:
    if is_frame(scores):
        table = read_table(scores, "scores")
        table.require_numbers(np.ones(table.values.shape[1], bool), "scores", "drop it")
        return table.values, table.labels
    if isinstance(scores, Mapping) or library_of(scores) == "pandas":
        keys = list(scores.keys())
        values = as_floats([value for _, value in scores.items()], "scores")
        return values[None], None if keys == list(range(len(keys))) else keys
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
    """The `zones` option, or where it is None, the zones of an importance result."""
    if zones is not None:
        return zones
    return next((each.zones for each in rankings if _is_importance(each)), None)


def read_ranking(ranking: Any, zones: Zones, name: str = "ranking") -> Ints:
    """The order that a ranking stands for."""
    if _is_importance(ranking):
        ranking = ranking.ranking
    is_series = library_of(ranking) == "pandas" and hasattr(ranking, "items") and ranking.ndim == 1
    if is_series and ranking.dtype == object:
        ranking = ranking.infer_objects()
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


def _positions(names: list[Name], zones: Zones, name: str) -> Ints:
    if not names:
        raise ValueError(f"{name} is empty; give one zone at least")
    numbers = f" (if these are scores: {_USE_RANK})" * all(type(each) is int for each in names)
    try:
        order = [zones.position(each) for each in names]
    except ValueError as error:
        raise ValueError(f"{name}: {error}{numbers}") from None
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
