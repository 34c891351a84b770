"""Choose an engine for a problem, check it, and bind the metrics to its unmasked outputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maskcurve._core.batch import Batch, Cells
from maskcurve._core.engine import Traits, counting
from maskcurve._core.rounding import Precision
from maskcurve._engines.choose import shortcut_for
from maskcurve._engines.folded import Folded
from maskcurve._engines.request import Request
from maskcurve._engines.stacked import NotFinite
from maskcurve._engines.trials import (
    FirstBatch,
    Opened,
    open_loop,
    open_shortcut,
    open_stacked,
)
from maskcurve._evaluation.errors import explained
from maskcurve._evaluation.evaluator import Evaluator, paced
from maskcurve._evaluation.parts import Part
from maskcurve._evaluation.problem import Problem
from maskcurve._evaluation.scorer import Scorer, for_engine
from maskcurve._metrics.losses import ALL
from maskcurve._metrics.metric import Metric, Unmasked
from maskcurve._metrics.scorers import NO_METHOD
from maskcurve._models.caller import quick_caller


class Workload(NamedTuple):
    """About how many variants a study will ask for, and its first batch for a given engine.

    That batch checks the engine, and its outputs are kept, which is why one call can be enough.
    """

    variants: float
    first: Callable[[Traits], Batch] | None = None


def open_evaluator(problem: Problem, workload: Workload) -> Evaluator:
    with explained(problem), counting() as tally:
        opened = _open(problem, workload, shortcuts=True)
        metrics = _bind(problem, opened)
        if close := 0 if opened.engine.traits.exact else _share_of_close_calls(metrics):
            if close > 0.5:  # The model would answer for most cells, and is quicker on a stack.
                opened = _open(problem, workload, shortcuts=False)
            else:
                own = opened.engine.cells(Cells.all_unmasked(len(problem.rows)), problem.methods)
                opened = opened._replace(baseline=own)
            metrics = _bind(problem, opened)
    jitter = {}
    for metric in metrics:
        seen = metric.unmasked
        labels = seen.method == "predict" and problem.target.model.gives_labels(seen.dtype)
        jitter[seen.method] = seen.jitter * (not labels)
    jitter.pop(NO_METHOD, None)
    scorer = Scorer(opened.engine, metrics, jitter, problem.n_zones)
    return Evaluator(problem, scorer, workload.variants, opened.first, problem.calls + tally.calls)


def _share_of_close_calls(metrics: tuple[Metric, ...]) -> float:
    """Of the unmasked rows, on which an engine's rounding could decide a metric."""
    shares = (m.close_calls(m.unmasked.values[None], ALL).mean() for m in metrics if m.close_calls)
    return float(max(shares, default=0))


def _open(problem: Problem, workload: Workload, shortcuts: bool) -> Opened:
    if len(problem.parts) == 1:

        def first(traits: Traits) -> Batch:
            assert workload.first is not None
            batch = workload.first(paced(traits, problem, workload.variants))
            return for_engine(batch, traits, problem.n_zones)[0]

        return _open_part(
            problem, problem.parts[0], workload.variants, workload.first and first, shortcuts
        )
    each, sizes = [], [len(part.rows) for part in problem.parts]
    for fold, part in enumerate(problem.parts):
        try:
            each.append(_open_part(problem, part, workload.variants, None, shortcuts))
        except NotFinite as error:
            raise NotFinite(error.args[0], sum(sizes[:fold]) + error.args[1]) from None
    if len({tuple(map(len, opened.baseline.values())) for opened in each}) > 1:
        raise ValueError(
            "the folds' models give different numbers of outputs, and cannot be pooled"
        )
    baseline = {m: np.hstack([opened.baseline[m] for opened in each]) for m in problem.methods}
    folded = Folded([opened.engine for opened in each], sizes, problem.budget)
    return Opened(folded, baseline, each[0].dtypes)


def _open_part(
    problem: Problem, part: Part, variants: float, first: FirstBatch | None, shortcuts: bool
) -> Opened:
    """Fastest first. Each engine is tried until one agrees with the model."""
    budget, methods = problem.budget.shared_by(len(problem.parts)), problem.methods
    request = Request(
        part.model, part.table, part.data, methods, variants, problem.shuffles, budget
    )
    engine = problem.settings.engine
    if engine == "loop" or not methods:
        return open_loop(request, part.caller(), ask_twice=False)
    caller = quick_caller(part.caller(), part.table, part.data.donor)
    if engine == "auto" and shortcuts:
        try:
            shortcut = shortcut_for(request)
            opened = shortcut and open_shortcut(shortcut, request, caller, first)
        except Exception:  # A reader has met a release, or a setting, that it does not know.
            opened = None
        if opened:
            return opened
    one_stack = True if engine == "stacked" else None
    stacked = open_stacked(request, caller, first, one_stack)
    return stacked or open_loop(request, part.caller(), ask_twice=True)


def _bind(problem: Problem, opened: Opened) -> tuple[Metric, ...]:
    target, of_X = problem.target, problem.parts[0].data.X.dtype
    baseline = opened.baseline | {NO_METHOD: np.zeros((1, target.n_rows))}
    seen = {}
    for method in {spec.method for spec in problem.specs}:
        dtype = opened.dtypes.get(method, np.dtype(np.float64))
        values, precision = np.ascontiguousarray(baseline[method]), Precision.of(dtype, of_X)
        noise, jitter = precision.noise(values, target.weights > 0)
        seen[method] = Unmasked(method, values, dtype, precision, noise, jitter)
    return tuple(spec.bind(target, seen[spec.method]) for spec in problem.specs)
