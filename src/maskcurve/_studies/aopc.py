"""Each row's mean drop, scaled between that row's worst and best order."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from maskcurve._core import lattice
from maskcurve._core.paths import Paths
from maskcurve._core.scorer import row_scores
from maskcurve._core.search import Search
from maskcurve._core.sets import n_words
from maskcurve._core.variants import Masked, even_spans, spans
from maskcurve._inputs.options import DEFAULT_BUDGET, choice
from maskcurve._inputs.ranking import read_depth, read_ranking, zones_behind
from maskcurve._results.aopc import NormalizedAOPC
from maskcurve._studies.progress import Progress
from maskcurve._studies.study import Fill, Measure, Running, Study
from maskcurve._types import Floats, Sets

_MAX_SETS = 2**16


def normalized_aopc(
    model: Any,
    X: Any,
    ranking: Any,
    *,
    zones: Any = None,
    fill: Any = "mean",
    reference: Any = None,
    metric: str = "auto",
    sample_weight: Any = None,
    output: Any = None,
    max_k: int | None = None,
    engine: str = "auto",
    max_batch_bytes: float | None = DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> NormalizedAOPC:
    """For each row, the ranking's mean drop on a scale from the worst order (0) to the best (1).

    The bounds are exact while there are 2**16 sets of zones at most: up to 16 zones, or more with a
    small `max_k`. Beyond that a search finds each row's bounds, and ``exact`` is False.

    Parameters
    ----------
    metric : str
        "auto" is "target_drop" for a classifier with scores, "label_flip" for one without, and
        "mean_abs_diff" for anything else. Any metric that needs no y can be named.

    The other parameters are those of `faithfulness`.

    Returns
    -------
    NormalizedAOPC

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import normalized_aopc
    >>> X = np.array([[3.0, 2.0, 1.0], [1.0, 2.0, 3.0]])
    >>> normalized_aopc(lambda X: X.sum(axis=1), X, [0, 1, 2], fill="zero").per_row
    array([1., 0.])
    """
    shifts = "probability_shift", "decision_function_shift", "mean_abs_diff"
    choice("metric", metric, ("auto", "target_drop", "label_flip", *shifts))
    if metric == "auto" and any(hasattr(model, m) for m in ("predict_proba", "decision_function")):
        metric = "target_drop"
    measure = Measure([metric], None, sample_weight, output)
    running = Running(engine, max_batch_bytes, n_jobs, progress)
    study = Study(model, X, zones_behind([ranking], zones), Fill(fill, reference), measure, running)
    order, n_zones = read_ranking(ranking, study.zones), study.layout.n_zones
    depth = read_depth(max_k, len(order), n_zones, "mean")
    paths = Paths(study.layout, "deletion", "mean")

    own = paths.sets(order[None, :depth])
    if exact := lattice.fits(n_zones, depth, _MAX_SETS):
        curves, low, high = _exact_bounds(study, lattice.Lattice(paths, depth), own)
    else:
        curves = _by_row(study, own, study.rows)
        low, high = _searched_bounds(study, paths, depth)

    aopc = curves.mean(axis=0)
    low, high = np.minimum(low, aopc), np.maximum(high, aopc)  # The ranking is an order too.
    apart = high - low > [study.metric.tolerance(size) for size in np.abs(curves).max(axis=0)]
    per_row = np.divide(aopc - low, high - low, out=np.full(len(aopc), np.nan), where=apart)
    weights = study.metric.loss.weights[apart]
    mean = float(np.average(per_row[apart], weights=weights)) if weights.any() else np.nan
    how = study.metric.name, study.scorer.engine.name
    return NormalizedAOPC(mean, per_row, exact, aopc, low, high, *how)


def _by_row(study: Study, sets: Sets, rows: range) -> Floats:
    """Each row's score (V, rows) for each set."""
    # In numeric order each set is one zone more than a recent one, which engines profit from.
    rising = np.lexsort(sets.T)
    scores, done = np.empty((len(sets), len(rows))), 0

    def batches(first: int, size: int) -> Iterator[Masked]:
        for run in spans(range(len(sets)), size, first):
            yield Masked(sets[rising[run.start : run.stop]], rows)

    def collect(batch: Floats) -> None:
        nonlocal done
        scores[rising[done : done + len(batch)]] = batch
        done += len(batch)

    study.evaluate(row_scores, batches, len(sets), collect)
    return scores


def _exact_bounds(study: Study, every: lattice.Lattice, own: Sets) -> tuple[Floats, Floats, Floats]:
    """The ranking's curves (k, n), and the bounds. A few rows at a time, if memory is short."""
    sets = every.chosen
    study.expected = len(sets)
    chunks = even_spans(study.rows, max(1, int(min(study.budget / 4, 2**27) // (16 * len(sets)))))
    if len(chunks) > 1:
        _by_row(study, own, study.rows)  # The engine is chosen and checked on all rows.
    places = [np.flatnonzero((sets == each).all(axis=1))[0] for each in own]
    parts = []
    for rows in chunks:
        points = _by_row(study, sets, rows)
        parts.append(np.vstack([points[places], *every.row_bounds(points)]))
    joined = np.hstack(parts)
    return joined[:-2], joined[-2], joined[-1]


def _searched_bounds(study: Study, paths: Paths, depth: int) -> Floats:
    n_zones = paths.layout.n_zones
    room = min(study.budget / 16, 2**21) // (n_zones * (32 + 8 * n_words(n_zones)))
    bounds = np.empty((2, len(study.rows)))
    with study.named_errors(), Progress(study.running.progress, bounds.size) as bar:
        for rows in even_spans(study.rows, max(1, int(room))):
            search = Search(paths, depth, len(rows), partial(_own_sets, study, rows))
            for side, sign in enumerate((-1, 1)):
                bounds[side, rows.start : rows.stop] = search.run(sign)[1]
                bar.advance(len(rows))
    return bounds


def _own_sets(study: Study, rows: range, sets: Sets) -> Floats:
    """The scores (rows, m) of sets (rows, m, words), each on its own row alone."""
    cells = np.repeat(np.arange(rows.start, rows.stop), sets.shape[1])
    outputs = study.scorer.engine.rowwise(sets, rows)[study.metric.method]
    return study.metric.row_scores(outputs, cells).reshape(len(rows), -1)
