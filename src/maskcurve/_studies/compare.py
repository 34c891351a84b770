"""Is one ranking better than another?"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maskcurve._core.intervals import bootstrap, unit_scores
from maskcurve._inputs import options
from maskcurve._inputs.null import read_null
from maskcurve._inputs.ranking import read_depth, read_ranking, zones_behind
from maskcurve._inputs.table import group_numbers
from maskcurve._results.comparison import Comparison
from maskcurve._studies.masking import Masking
from maskcurve._studies.null import judge
from maskcurve._studies.study import Fill, Measure, Running, Study
from maskcurve._types import Name


def compare(
    model: Any,
    X: Any,
    rankings: Mapping[Name, Any],
    *,
    groups: Any = None,
    zones: Any = None,
    fill: Any = "mean",
    reference: Any = None,
    metric: Any = "auto",
    y: Any = None,
    sample_weight: Any = None,
    output: Any = None,
    max_k: int | None = None,
    direction: str = "deletion",
    area: str = "trapezoid",
    null: Any = 1000,
    rng: Any = None,
    engine: str = "auto",
    max_batch_bytes: float | None = options.DEFAULT_BUDGET,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> Comparison:
    """Judge several rankings on one null and one set of predictions, and bootstrap their gaps.

    Parameters
    ----------
    rankings : mapping of label to ranking
        All are cut to the length of the shortest, or to `max_k`.
    groups : shape (n,), optional
        Rows of one group, such as replicates of a specimen, are resampled together.

    The other parameters are those of `faithfulness`. Beyond its memory, this keeps the model's
    outputs on the rankings' own variants.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import compare
    >>> rankings = {"good": [0, 1, 2, 3], "poor": [3, 2, 1, 0]}
    >>> result = compare(lambda X: X @ [4, 3, 2, 1], np.ones((4, 4)), rankings, fill="zero")
    >>> result.difference("good", "poor").estimate
    8.5
    """
    if not isinstance(rankings, Mapping) or not rankings:
        raise TypeError("rankings must be a mapping of label to ranking, with one ranking at least")
    measure = Measure([metric], y, sample_weight, output)
    running = Running(engine, max_batch_bytes, n_jobs, progress)
    zones = zones_behind(rankings.values(), zones)
    study = Study(model, X, zones, Fill(fill, reference), measure, running)
    masking, n_rows = Masking(study, direction, area), len(study.rows)
    read = [read_ranking(each, study.zones, f"rankings[{key!r}]") for key, each in rankings.items()]
    depth = read_depth(max_k, min(map(len, read)), masking.n_zones, area)
    orders = np.array([order[:depth] for order in read])
    units = np.arange(n_rows) if groups is None else group_numbers(groups, "groups", n_rows)
    generator = options.generator(rng)
    null_orders = read_null(null, masking.n_zones, depth, generator)

    rows = masking.table.add(masking.paths.sets(orders))
    masking.keep = int(rows.max())
    results = judge(masking, orders, null_orders)

    outputs = np.concatenate([study.metric.baseline[None], *masking.kept])
    scores, weights = unit_scores(study.metric, outputs, units, generator)
    points = masking.paths.points(scores[rows]).reshape(len(orders), depth, len(weights))
    areas = [
        masking.paths.areas(order[None], each.T) for order, each in zip(orders, points, strict=True)
    ]
    resampled = bootstrap(np.array(areas), weights, generator)
    return Comparison(tuple(rankings), tuple(results), resampled, len(weights))
