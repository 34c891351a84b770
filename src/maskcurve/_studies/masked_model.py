"""A model prepared once, to be scored on many masks."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maskcurve._core.sets import n_words, pack
from maskcurve._core.spans import cut, spans
from maskcurve._evaluation.evaluator import Evaluator
from maskcurve._evaluation.problem import Masks, Measure, Problem, Settings, read_problem
from maskcurve._inputs import options
from maskcurve._inputs.options import DEFAULT_BUDGET
from maskcurve._inputs.ranking import read_depth
from maskcurve._inputs.zones import Zones
from maskcurve._inputs.zoning import ZonesLike
from maskcurve._metrics.spec import read_metric
from maskcurve._studies.known import ALL_SETS_UP_TO, Known, capacity, new_table, open_known
from maskcurve._studies.masking import Masking, block_size, read_paths
from maskcurve._studies.parameters import documented
from maskcurve._types import (
    Area,
    Direction,
    EngineName,
    FillLike,
    Floats,
    Ints,
    MetricLike,
    ModelLike,
    Name,
    Sets,
    Show,
    TableLike,
)


@documented
class MaskedModel:
    """A model, its data and a fill, checked once and then called in a loop.

    Parameters
    ----------
    zones : Zones, mapping of name to columns, or None
        None makes each column a zone.

    Notes
    -----
    It keeps its own copy of X, and what it has found for each set of zones, so no set is evaluated
    twice; that survives Ctrl-C. It forgets outputs, and past 20 zones scores too, when they outgrow
    their share of `max_batch_bytes`. Threads may share it, and then take turns. Make a new one if
    you refit the model.

    Examples
    --------
    >>> import numpy as np
    >>> from maskcurve import MaskedModel
    >>> masked = MaskedModel(lambda X: X @ [4, 3, 2, 1], np.ones((1, 4)), fill="zero")
    >>> masked.scores([[True, False, True, False]])
    array([6.])
    >>> masked.auc([[0, 1, 2, 3], [3, 2, 1, 0]])
    array([23. , 14.5])
    """

    def __init__(
        self,
        model: ModelLike,
        X: TableLike,
        *,
        zones: ZonesLike = None,
        mask_after: str | None = "auto",
        fill: FillLike = "mean",
        reference: TableLike | None = None,
        metric: MetricLike = "auto",
        y: TableLike | None = None,
        sample_weight: ArrayLike | None = None,
        output: Name | None = None,
        direction: Direction = "deletion",
        area: Area = "trapezoid",
        engine: EngineName = "auto",
        max_batch_bytes: float | None = DEFAULT_BUDGET,
        n_jobs: int | None = None,
        progress: Show = "auto",
    ) -> None:
        masks = Masks(zones, mask_after, fill, reference)
        measure = Measure([metric], y, sample_weight, output)
        settings = Settings(engine, max_batch_bytes, n_jobs, progress)
        own = X.detach().clone() if hasattr(X, "detach") else copy.deepcopy(X)
        self._problem = read_problem(model, own, masks, measure, settings)
        self._paths, self._lock = read_paths(self._problem, direction, area), threading.RLock()
        self._masking: Masking | None = None
        self._scores: Known | None = None

    @property
    def zones(self) -> Zones:
        """Masks and orders refer to positions in ``zones.names``."""
        return self._problem.zones

    @property
    def engine(self) -> str:
        """The engine in use."""
        return self._opened().known.evaluator.traits.name

    @property
    def metric(self) -> str:
        """The metric in use."""
        return self._opened().known.evaluator.metric.name

    @property
    def masked_after(self) -> str | None:
        """The step of the pipeline that the masking follows; None for its input."""
        return self._problem.masked_after

    @property
    def n_variants(self) -> int:
        """Variants evaluated so far, the unmasked one included."""
        return sum(each.n_variants for each in self._evaluators)

    @property
    def n_calls(self) -> int:
        """Calls of the model so far."""
        return sum(each.n_calls for each in self._evaluators)

    @property
    def _evaluators(self) -> list[Evaluator]:
        return [
            each.evaluator for each in (self._masking and self._masking.known, self._scores) if each
        ]

    def scores(self, masks: ArrayLike) -> Floats:
        """The metric (V,) of each row of booleans (V, K), where True masks a zone."""
        sets = self._read_masks(masks)
        with self._lock:
            return self._opened(sets).known.scores(sets)

    def outputs(self, masks: ArrayLike) -> Floats:
        """The model's scores (V, n), or (V, n, C), under each row of booleans (V, K).

        They are what "step_shift" reads, whatever the metric.
        """
        sets, problem = self._read_masks(masks), self._problem
        with self._lock:
            known = self._of_scores(sets)
            metric = known.evaluator.metric
            out: Floats = np.empty((len(problem.rows), len(sets), metric.viewed.shape[1]))
            for rows, outputs, places in known.runs(sets):
                out[cut(rows)] = metric.view(outputs[places], cut(rows)).transpose(2, 0, 1)
        out = problem.for_rows_of_X(out).swapaxes(0, 1)
        return out[..., 0] if out.shape[2] == 1 else out

    def curves(self, orders: ArrayLike) -> Floats:
        """The curve (R, k) of each row of zone positions (R, k)."""
        read = self._read_orders(orders)
        return self._by_block(read, lambda _, curves: curves, np.empty(read.shape))

    def auc(self, orders: ArrayLike) -> Floats:
        """The area (R,) under each order's curve."""
        read = self._read_orders(orders)
        read_depth(None, read.shape[1], len(self.zones), self._paths.area)
        return self._by_block(read, self._paths.areas, np.empty(len(read)))

    def __repr__(self) -> str:
        return f"MaskedModel({self._problem.table.n_rows} rows, {len(self.zones)} zones)"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _ready(
        self, problem: Problem, known: Known | None, sets: Sets | None, n_more: int
    ) -> Known:
        """Opened on the first sets that are asked for, and emptied when it grows too large."""
        n_zones = problem.n_zones
        if known is None:
            table = new_table(n_zones)
            if sets is not None:
                table.add(sets)
            return open_known(problem, table, 1, 2.0 ** min(n_zones, ALL_SETS_UP_TO))
        if n_zones > ALL_SETS_UP_TO and len(known.table) + n_more > capacity(
            problem, known.evaluator.traits
        ):
            return Known(known.evaluator, new_table(n_zones))
        return known

    def _opened(self, sets: Sets | None = None, n_more: int = 0) -> Masking:
        with self._lock:
            old = None if self._masking is None else self._masking.known
            known = self._ready(self._problem, old, sets, n_more if sets is None else len(sets))
            if self._masking is None or known is not old:
                self._masking = Masking(known, self._paths)
            return self._masking

    def _of_scores(self, sets: Sets) -> Known:
        problem = self._problem
        spec = read_metric("step_shift", problem.target, "steps")
        if problem.specs[0].stepwise:
            known = self._opened(sets).known
            if known.evaluator.metric.stepwise:
                return known
        self._scores = self._ready(replace(problem, specs=[spec]), self._scores, sets, len(sets))
        return self._scores

    def _read_masks(self, masks: ArrayLike) -> Sets:
        masks, n_zones = np.asarray(masks), len(self.zones)
        if masks.ndim != 2 or masks.shape[1] != n_zones or masks.dtype != bool:
            raise ValueError(
                f"masks must be booleans of shape (V, {n_zones}); "
                f"got {masks.dtype} of shape {masks.shape}"
            )
        return pack(masks)

    def _read_orders(self, orders: ArrayLike) -> Ints:
        return options.distinct_positions("orders", orders, len(self.zones), "(R, k)", "zones")

    def _by_block(
        self, orders: Ints, keep: Callable[[Ints, Floats], Floats], out: Floats
    ) -> Floats:
        with self._lock:
            for run in spans(range(len(orders)), block_size(self._problem, orders.shape[1])):
                block = orders[cut(run)]
                first = (
                    None
                    if self._masking
                    else self._paths.sets(block).reshape(-1, n_words(len(self.zones)))
                )
                out[cut(run)] = keep(block, self._opened(first, block.size).curves(block))
        return out
