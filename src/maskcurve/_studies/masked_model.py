"""A model prepared once, to be scored on many masks."""

import copy
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from maskcurve._core.sets import pack
from maskcurve._core.variants import spans
from maskcurve._inputs import options
from maskcurve._inputs.ranking import read_depth
from maskcurve._inputs.zones import Zones
from maskcurve._studies.masking import Masking
from maskcurve._studies.study import Fill, Measure, Running, Study
from maskcurve._types import Floats, Ints


class MaskedModel:
    """A model, its data and a fill, checked once and then called in a loop.

    It keeps its own copy of X, and the score of each set of zones that it has seen, so no set is
    evaluated twice; they survive Ctrl-C. Past 20 zones it forgets them when they outgrow their
    share of `max_batch_bytes`. Threads may share it, and then take turns. Make a new one if you
    refit the model. The parameters are those of `faithfulness`.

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
        model: Any,
        X: Any,
        *,
        zones: Any = None,
        fill: Any = "mean",
        reference: Any = None,
        metric: Any = "auto",
        y: Any = None,
        sample_weight: Any = None,
        output: Any = None,
        direction: str = "deletion",
        area: str = "trapezoid",
        engine: str = "auto",
        max_batch_bytes: float | None = options.DEFAULT_BUDGET,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        measure = Measure([metric], copy.deepcopy(y), sample_weight, output)
        running = Running(engine, max_batch_bytes, n_jobs, progress)
        self._study = Study(model, copy.deepcopy(X), zones, Fill(fill, reference), measure, running)
        self._study.expected = 2.0 ** min(self._study.layout.n_zones, 20)
        self._masking, self._lock = Masking(self._study, direction, area), threading.RLock()

    @property
    def zones(self) -> Zones:
        """Masks and orders refer to positions in ``zones.names``."""
        return self._study.zones

    @property
    def engine(self) -> str:
        """The engine in use."""
        return self._opened().scorer.engine.name

    @property
    def metric(self) -> str:
        """The metric in use."""
        return self._opened().metric.name

    @property
    def n_variants(self) -> int:
        """Variants evaluated so far, the unmasked one included."""
        return self._study.n_variants

    @property
    def n_calls(self) -> int:
        """Calls of the model so far."""
        return self._study.n_calls

    def scores(self, masks: Any) -> Floats:
        """The score (V,) of each row of booleans (V, K), where True masks a zone."""
        masks, n_zones = np.asarray(masks), len(self.zones)
        if masks.ndim != 2 or masks.shape[1] != n_zones or masks.dtype != bool:
            raise ValueError(
                f"masks must be booleans of shape (V, {n_zones}); "
                f"got {masks.dtype} of shape {masks.shape}"
            )
        with self._lock:
            self._make_room(len(masks))
            return self._masking.scores(pack(masks))

    def curves(self, orders: Any) -> Floats:
        """The curve (R, k) of each row of zone positions (R, k)."""
        orders = self._read(orders)
        return self._by_block(orders, lambda _, curves: curves, np.empty(orders.shape))

    def auc(self, orders: Any) -> Floats:
        """The area (R,) under each order's curve."""
        orders = self._read(orders)
        read_depth(None, orders.shape[1], len(self.zones), self._masking.paths.area)
        return self._by_block(orders, self._masking.paths.areas, np.empty(len(orders)))

    def __repr__(self) -> str:
        return f"MaskedModel({len(self._study.rows)} rows, {len(self.zones)} zones)"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _opened(self) -> Study:
        with self._lock:
            self._masking.open()
        return self._study

    def _read(self, orders: Any) -> Ints:
        return options.distinct_positions("orders", orders, len(self.zones), "(R, k)", "zones")

    def _make_room(self, n_sets: int) -> None:
        masking = self._masking
        if masking.n_zones > 20 and len(masking.table) + n_sets > masking.capacity:
            masking.forget()

    def _by_block(
        self, orders: Ints, keep: Callable[[Ints, Floats], Floats], out: Floats
    ) -> Floats:
        size = self._masking.block_size(orders.shape[1])
        with self._lock:
            for run in spans(range(len(orders)), size):
                block = orders[run.start : run.stop]
                self._make_room(block.size)
                out[run.start : run.stop] = keep(block, self._masking.curves(block))
        return out
